import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  ChatAgent,
  CompletionTermination,
  ExternalTermination,
  FunctionCallTermination,
  IdleTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TextMessageTermination,
  TokenUsageTermination,
} from "haltwise";
import { chatTeam } from "../support/chat-team.js";
import { resume } from "../support/endings.js";
import {
  agent,
  calling,
  chatAgent,
  never,
  scriptedModel,
  teamOf,
  tool,
  toolResults,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

const guarded = (name, needsApproval = true, execute = undefined) => ({ ...tool(name, execute), needsApproval });
const answered = (source) => new TextMessageTermination({ source }).or(new MaxStepTermination(20));
const all = ({ approvals }, decision) => ({ decisions: Object.fromEntries(approvals.map(({ id }) => [id, decision])) });
const outcomes = (result) => toolResults(result).map(({ name, content }) => `${name}: ${content}`);

/** A clerk whose first response makes these calls, and whose second is text. */
function shop(calls = [["refund", { dollars: 50 }]], { policy = answered("clerk"), ...options } = {}) {
  const [refund, look] = [guarded("refund", ({ dollars }) => dollars > 20), tool("look")];
  const script = ({ messages }) => (messages.some((message) => message.calls) ? "All settled." : { calls });
  const clerk = chatAgent("clerk", script, { tools: [refund, look], handoffs: ["user"] });
  return { refund, look, clerk, team: teamOf([clerk], policy, { name: "shop", ...options }) };
}

describe("a call that needs approval", () => {
  test("waits while the response's other calls run, and runs once when approved", async () => {
    const { team, refund, look, clerk } = shop([["look"], ["refund", { dollars: 50 }], ["refund", { dollars: 5 }]]);
    const first = await team.run({ task: "Go" });
    assert.deepEqual(verdict(first), ["handoff", "approval"]);
    assert.deepEqual(first.approvals, [first.messages[1].calls[1]]);
    assert.deepEqual([look.runs.length, refund.runs, toolResults(first).length], [1, [{ dollars: 5 }], 2]);

    const second = await resume(team, first, all(first, true));
    assert.deepEqual([second.stop.outcome, second.answer, second.approvals], ["completed", "All settled.", []]);
    assert.deepEqual([look.runs.length, refund.runs.slice(1), clerk.requests.length], [1, [{ dollars: 50 }], 2]);
    assert.equal(second.stop.causes[0].messageIndex, second.messages.length - 1);
    await resume(team, second, all(first, true));
    assert.equal(refund.runs.length, 2);
  });

  for (const [decision, told] of [
    [false, /denied\.$/],
    ["", /denied\.$/],
    ["Too much", /denied\. Too much$/],
  ]) {
    test(`never runs if the decision is ${JSON.stringify(decision)}, and the model is told`, async () => {
      const { team, refund, clerk } = shop();
      const first = await team.run({ task: "Go" });
      const second = await resume(team, first, all(first, decision));
      assert.deepEqual([second.stop.outcome, refund.runs], ["completed", []]);
      assert.match(clerk.requests[1].messages.at(-1).results[0].content, told);
    });
  }

  test("stops the run again while any is undecided, even at the last step that a limit allows", async () => {
    const calls = [30, 40].map((dollars) => ["refund", { dollars }]);
    for (const policy of [new MaxStepTermination(1), new MaxToolCallTermination(2)]) {
      const { team, refund, clerk } = shop(calls, { policy });
      const first = await resume(team, await team.run({ task: "Go" }), { decisions: { other: true } });
      const [one, two] = first.approvals;
      const second = await resume(team, first, { decisions: { [two.id]: true } });
      assert.deepEqual([verdict(second), second.approvals], [["handoff", "approval"], [one]]);
      const third = await resume(team, second, all(first, true));
      assert.deepEqual([third.stop.outcome, clerk.requests.length], ["limit", 1]);
      assert.deepEqual(refund.runs, [{ dollars: 40 }, { dollars: 30 }]);
    }
  });

  test("is denied by a new task, which waits only for the calls that were approved", async () => {
    const { team, refund } = shop([30, 40].map((dollars) => ["refund", { dollars }]));
    const first = await team.run({ task: "Go" });
    const denied = await resume(team, first, { task: "Forget it" });
    assert.deepEqual(outcomes(denied), Array(2).fill("refund: Not run: approval was denied."));
    const mixed = await resume(team, first, { task: "Only one", decisions: { [first.approvals[0].id]: true } });
    assert.deepEqual(outcomes(mixed), ["refund: ok", "refund: Not run: approval was denied."]);
    assert.deepEqual(
      mixed.messages.slice(2).map(({ type, content }) => content ?? type),
      ["tool-result", "Only one", "All settled."],
    );
    assert.equal(refund.runs.length, 1);
  });

  test("is denied by passing the messages as history", async () => {
    const { team, refund } = shop();
    const second = await team.run({ history: (await team.run({ task: "Go" })).messages, task: "Next" });
    assert.match(outcomes(second)[0], /not approved/);
    assert.deepEqual([second.approvals, refund.runs], [[], []]);
  });

  test("never runs once the run has been cancelled, before or after the wait", async () => {
    const { team, refund } = shop();
    const first = await team.run({ task: "Go" });
    for (const cancelled of [
      await watch(team, ({ message }, monitor) => message?.calls && monitor.cancel()),
      await resume(team, first, { ...all(first, true), signal: AbortSignal.abort() }),
    ]) {
      assert.deepEqual([cancelled.stop.outcome, cancelled.approvals], ["cancelled", []]);
      assert.deepEqual(outcomes(cancelled), ["refund: Not run: the run has stopped."]);
      assert.equal((await resume(team, cancelled, all(first, true))).stop.outcome, "completed");
    }
    assert.deepEqual(refund.runs, []);
  });

  test("is dropped by a graceful stop during its step, in an inner team too", async () => {
    const external = new ExternalTermination();
    for (const stop of [(monitor) => monitor.cancel("Stop", { graceful: true }), () => external.set()]) {
      for (const isNested of [false, true]) {
        let monitor;
        const [pay, look] = [guarded("pay"), tool("look", () => stop(monitor))];
        const a = chatAgent("a", [{ calls: [["pay"], ["look"]] }, "Unpaid"], { tools: [pay, look] });
        const team = teamOf([isNested ? teamOf([a], answered("a"), { name: "a" }) : a], answered("a").or(external));
        const first = await team.run({ task: "Go", onStart: (started) => (monitor = started) });
        assert.deepEqual([first.stop.outcome, first.approvals], ["cancelled", []]);
        const second = await resume(team, first, { decisions: { "call-1-0": true } });
        assert.deepEqual([second.answer, pay.runs], ["Unpaid", []]);
      }
    }
  });

  test("never runs if a switch was set during the wait, in an inner team too", async () => {
    for (const where of ["flat", "outer", "inner"]) {
      const [external, pay] = [new ExternalTermination(), guarded("pay")];
      const a = chatAgent("a", [calling("pay"), "Unpaid"], { tools: [pay] });
      const policy = (isSwitched) => (isSwitched ? answered("a").or(external) : answered("a"));
      const member = where === "flat" ? a : teamOf([a], policy(where === "inner"), { name: "a" });
      const team = teamOf([member], policy(where !== "inner"));
      const first = await team.run({ task: "Go" });
      external.set();
      const second = await resume(team, first, all(first, true));
      if (where !== "inner") assert.deepEqual(verdict(second), ["cancelled", "external"]);
      const third = await resume(team, second, all(first, true));
      assert.deepEqual([second.approvals, third.approvals, pay.runs], [[], [], []], where);
    }
  });

  test("may take its time once approved, and runs although its response used up the tokens", async () => {
    const { parent, pass } = virtualTime();
    const pay = guarded("pay", true, () => pass(60));
    const a = chatAgent("a", [{ ...calling("pay"), usage: [90, 10] }], { tools: [pay] });
    const team = teamOf([a], new IdleTermination(10).or(new TokenUsageTermination({ maxTotalTokens: 100 })));
    const first = await team.run({ task: "Go", parent });
    const second = await resume(team, first, { ...all(first, true), parent });
    assert.deepEqual([verdict(second), outcomes(second)], [["limit", "tokenUsage"], ["pay: null"]]);
  });

  test("is asked about again when the model uses its id again", async () => {
    const pay = guarded("pay");
    const llm = {
      async *stream() {
        yield { source: "a", calls: [{ id: "constructor", name: "pay", arguments: {} }] };
      },
    };
    const team = teamOf([new ChatAgent({ name: "a", llm, tools: [pay] })], answered("a"));
    const first = await resume(team, await team.run({ task: "Go" }), { decisions: {} });
    const second = await resume(team, first, all(first, true));
    assert.deepEqual([second.approvals.length, pay.runs.length], [1, 1]);
  });

  test("holds up a declaration and a handoff in the same response", async () => {
    const calls = [["refund", { dollars: 50 }], ["declare_complete"], ["transfer_to_user"]];
    const { team } = shop(calls, { policy: new CompletionTermination().or(answered("clerk")) });
    const first = await team.run({ task: "Go" });
    const second = await resume(team, first, all(first, false));
    assert.deepEqual([verdict(second), second.completions], [["completed", "textMessage"], []]);
  });

  test("can finish the run", async () => {
    const { team, clerk } = shop(undefined, { policy: new FunctionCallTermination("refund") });
    const first = await team.run({ task: "Go" });
    const second = await resume(team, first, all(first, true));
    assert.deepEqual([verdict(second), clerk.requests.length], [["completed", "functionCall"], 1]);
  });

  test("fails unrun if the rule throws, if its arguments are no JSON, or if there is no team to ask", async () => {
    const [pay, odd] = [guarded("pay"), guarded("odd", () => Promise.reject(new Error("No rule")))];
    const a = chatAgent("a", [{ calls: [["pay", "{oops"], ["odd"]] }, "Sorry"], { tools: [pay, odd] });
    const result = await teamOf([a], answered("a")).run({ task: "Go" });
    assert.match(outcomes(result).join(), /pay: Not run: The arguments are not valid JSON.*odd: Not run: No rule/);

    const alone = chatAgent("a", [calling("pay"), "Sorry"], { tools: [pay] });
    const { signal } = new AbortController();
    await alone.reply([], { signal, turn: 0, monitor: answered("a").start(), emit: async () => null });
    assert.match(alone.requests[1].messages.at(-1).results[0].content, /needs approval/);
    assert.deepEqual([pay.runs, odd.runs], [[], []]);
  });

  test("whose rule never answers does not outlast Stop", async () => {
    const controller = new AbortController();
    const pay = guarded("pay", () => controller.abort() ?? never());
    const a = chatAgent("a", [calling("pay")], { tools: [pay] });
    const result = await teamOf([a], answered("a")).run({ task: "Go", signal: controller.signal });
    assert.deepEqual([result.stop.outcome, outcomes(result)], ["cancelled", ["pay: Not run: the run has stopped."]]);
  });

  test("leaves a conversation that a strict provider accepts", async (t) => {
    const tools = [guarded("pay"), tool("look")];
    const calls = ["pay", "look", "pay"].map((name, index) => ({ name, arguments: { index } }));
    const { team } = await chatTeam(t, [{ calls }, "Paid one."], answered("ada"), { tools });
    const first = await team.run({ task: "Go" });
    const second = await resume(team, first, { decisions: { [first.approvals[1].id]: true } });
    assert.equal((await resume(team, second, all(second, "No"))).answer, "Paid one.");
  });

  test("takes only true, false or a string for a decision, and only with a state", async () => {
    const { team } = shop();
    const first = await team.run({ task: "Go" });
    await assert.rejects(resume(team, first, { decisions: { a: 1 } }), { path: 'decisions["a"]' });
    await assert.rejects(team.run({ task: "Go", ...all(first, true) }), { path: "decisions" });
  });
});

describe("approval inside", () => {
  const wrapping = (member) => ({
    name: member.name,
    reply: (messages, context) => member.reply(messages, { ...context }),
  });
  const office = (member) => teamOf([agent("greeter", "Hello"), member], answered(member.name), { name: "office" });

  for (const [where, nest] of [
    ["a team in a team", ({ team }) => office(team)],
    ["a team two levels down", ({ team }) => teamOf([office(team)], answered("office"))],
    ["a team that an agent wraps", ({ team }) => office(wrapping(team))],
    ["a ChatAgent that an agent wraps", ({ clerk }) => office(wrapping(clerk))],
  ]) {
    const start = async () => {
      const inner = shop([["look"], ["refund", { dollars: 50 }]]);
      const team = nest(inner);
      return { ...inner, team, first: await team.run({ task: "Go" }) };
    };

    test(`${where} stops the outer run, and goes on from there`, async () => {
      const { team, first, refund, look, clerk } = await start();
      assert.deepEqual(
        [verdict(first), first.approvals.map(({ name }) => name)],
        [["handoff", "approval"], ["refund"]],
      );
      const again = await resume(team, first);
      assert.deepEqual([again.approvals, again.usage], [first.approvals, first.usage]);
      const second = await resume(team, again, all(first, true));
      assert.deepEqual([second.stop.outcome, second.answer], ["completed", "All settled."]);
      assert.deepEqual([look.runs.length, refund.runs.length, clerk.requests.length], [1, 1, 2]);
    });

    test(`${where} never runs after a cancellation`, async () => {
      const { team, first, refund } = await start();
      const cancelled = await resume(team, first, { signal: AbortSignal.abort() });
      const last = await resume(team, cancelled, all(first, true));
      assert.deepEqual([cancelled.approvals, last.stop.outcome, refund.runs], [[], "completed", []]);
    });

    test(`${where} runs before a new task only if it was approved`, async () => {
      const { team, first, refund } = await start();
      await resume(team, first, { task: "Next" });
      assert.deepEqual(refund.runs, []);
      await resume(team, first, { task: "Next", ...all(first, true) });
      assert.equal(refund.runs.length, 1);
    });
  }

  test("a team charges its calls to the outer run once", async () => {
    const llm = scriptedModel([
      { ...calling("pay"), usage: [100, 10] },
      { text: "Paid.", usage: [200, 20] },
    ]);
    const inner = teamOf([new ChatAgent({ name: "a", llm, tools: [guarded("pay")] })], answered("a"));
    const team = teamOf([inner], answered("team").or(new TokenUsageTermination({ maxTotalTokens: 1000 })));
    const first = await team.run({ task: "Go" });
    const { usage } = await resume(team, first, all(first, true));
    assert.deepEqual([usage.inputTokens, usage.outputTokens], [300, 30]);
  });

  test("a team whose policy has changed is refused before anything runs", async () => {
    const first = await office(shop().team).run({ task: "Go" });
    const changed = office(shop(undefined, { policy: new MaxStepTermination(5) }).team);
    await assert.rejects(resume(changed, first), { code: "snapshot_mismatch", path: /^resume\.inner\[0\]\.monitor/ });
  });
});
