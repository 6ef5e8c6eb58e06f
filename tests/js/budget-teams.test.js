/** Budgets through teams: every member's calls are paid once, at any depth, and a refusal is the team's stop. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { MaxMessageTermination, MaxStepTermination, TextMentionTermination } from "haltwise";
import { pricing } from "../support/budget.js";
import { down, tokensOf, watchedStore } from "../support/budget-store.js";
import { agent, calling, chatAgent, contents, teamOf, throughJson, tool, verdict } from "../support/team.js";

const MORE = { text: "More.", usage: [100, 50] };
const talker = (name) => chatAgent(name, [MORE]);
const endless = (agents, options) => teamOf(agents, new MaxStepTermination(1000), options);
const callsBy = (...agents) => agents.reduce((sum, { requests }) => sum + requests.length, 0);

test("overlapping runs of a team make just the calls that the account allows", async () => {
  const { account } = watchedStore({ maxCalls: 4 });
  const agents = [talker("a"), talker("b")];
  const team = endless(agents);
  const results = await Promise.all(Array.from({ length: 10 }, () => team.run({ task: "Go", budgets: [account] })));
  assert.equal(callsBy(...agents), 4);
  for (const result of results)
    assert.deepEqual([...verdict(result), result.stop.causes[0].name], ["limit", "budget", "daily"]);
  assert.deepEqual(await tokensOf(account), [600, 0]);
});

test("overlapping runs whose model uses its whole cap spend most of a limit on cost, and no more", async () => {
  const { account } = watchedStore({ maxCost: 0.2 });
  const greedy = chatAgent("a", ({ maxOutputTokens }) => ({
    text: "More.",
    usage: [5, Math.min(maxOutputTokens, 2000)],
  }));
  const run = () => endless([greedy]).run({ task: "Go", pricing, budgets: [account] });
  const results = await Promise.all(Array.from({ length: 20 }, run));
  const bill = results.reduce((sum, { usage }) => sum + (usage.cost ?? 0), 0);
  const { spent, held } = await account.read();
  assert.deepEqual([spent.cost.toFixed(9), held.cost], [bill.toFixed(9), 0]);
  assert.ok(bill > 0.16 && bill <= 0.2 + 1e-9, `spent ${bill}`);
});

test("the calls of a nested team, and of a team in a tool, are each charged once", async () => {
  const { account } = watchedStore({ maxTokens: 100_000 });
  const [deep, helper] = [talker("deep"), talker("helper")];
  const innermost = teamOf([deep], new MaxMessageTermination(2), { name: "innermost" });
  const inner = teamOf([innermost], new MaxMessageTermination(1), { name: "inner" });
  const ask = tool("ask", async (_, { monitor }) => {
    return (await teamOf([helper], new MaxMessageTermination(2)).run({ task: "Help", parent: monitor })).answer;
  });
  const lead = chatAgent(
    "lead",
    [
      { ...MORE, ...calling("ask") },
      { ...MORE, text: "DONE" },
    ],
    { tools: [ask] },
  );
  const result = await teamOf([inner, lead], new TextMentionTermination("DONE")).run({
    task: "Go",
    pricing,
    budgets: [account],
  });
  assert.deepEqual([result.stop.outcome, callsBy(deep), callsBy(helper), callsBy(lead)], ["completed", 2, 1, 2]);
  assert.deepEqual((await account.read()).spent, { cost: 0.0015, tokens: 750, calls: 5 });
});

test("an account that runs out inside a nested team stops the outer team too, until it resumes with more", async () => {
  const { budget, account } = watchedStore({ maxCalls: 3 });
  const deep = talker("deep");
  const team = endless([endless([deep], { name: "inner" })]);
  const result = await team.run({ task: "Go", budgets: [account] });
  assert.deepEqual([verdict(result), callsBy(deep), result.answer], [["limit", "budget"], 3, "More."]);
  assert.deepEqual([contents(result), result.stop.causes[0].name], [["Go", "More."], "daily"]);
  const resumed = await team.run({ resume: throughJson(result.state), budgets: [budget.for("ada", { maxCalls: 5 })] });
  assert.deepEqual([verdict(resumed), callsBy(deep)], [["limit", "budget"], 5]);
  assert.deepEqual(await tokensOf(account), [750, 0]);
});

test("a nested team that cannot afford its first call costs nothing, and gets no further turn", async () => {
  const { account } = watchedStore({ maxTokens: 200 });
  const inner = endless([endless([talker("deep")], { name: "innermost" })], { name: "inner" });
  const result = await endless([inner]).run({ task: "Go", budgets: [account] });
  assert.deepEqual([verdict(result), contents(result), await tokensOf(account)], [["limit", "budget"], ["Go"], [0, 0]]);
});

test("the last affordable call is the wrap-up, in a nested team too", async () => {
  for (const nest of [(member) => member, (member) => endless([member], { name: "inner" })]) {
    const { account } = watchedStore({ maxCalls: 3 });
    const member = chatAgent("a", (_, index) => ({ ...MORE, text: `Reply ${index + 1}.` }));
    const result = await endless([nest(member)], { wrapUp: true }).run({ task: "Go", budgets: [account] });
    assert.deepEqual([verdict(result), result.wrappedUp, result.answer], [["limit", "budget"], true, "Reply 3."]);
  }
});

test("a hand-written agent's usage is charged afterwards, and stops the team", async () => {
  const { account } = watchedStore({ maxTokens: 400 });
  const own = agent("own", { source: "own", content: "More.", usage: { inputTokens: 100, outputTokens: 50 } });
  const result = await endless([own]).run({ task: "Go", budgets: [account] });
  assert.deepEqual(
    [verdict(result), await tokensOf(account)],
    [
      ["limit", "budget"],
      [450, 0],
    ],
  );
});

test("while the store is down, a nested team makes no call and the outer team says why", async () => {
  const { account, network } = watchedStore({ maxCalls: 3 });
  network.carry = down;
  const deep = talker("deep");
  const result = await endless([endless([deep], { name: "inner" })]).run({ task: "Go", budgets: [account] });
  assert.deepEqual([result.stop.outcome, result.error.code, callsBy(deep)], ["error", "store_unavailable", 0]);
});
