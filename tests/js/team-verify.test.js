/** A run's settings in a team: `verify`, budgets, prices and events. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CompletionTermination,
  FunctionCallTermination,
  MarkerTermination,
  TextMessageTermination,
  TimeoutTermination,
} from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";
import { chatTeam } from "../support/chat-team.js";
import { done, steps } from "../support/endings.js";
import { virtualTime } from "../support/monitor.js";
import {
  agent,
  calling,
  chatAgent,
  contents,
  never,
  person,
  speakers,
  teamOf,
  throughJson,
  tool,
  verdict,
  watch,
} from "../support/team.js";

const FAILING = "Two tests fail.";
const timesTold = ({ messages }) => messages.filter(({ content }) => content === FAILING).length;

/** A `verify` that gives these answers in turn, and notes its `claims`. */
function judge(...answers) {
  const claims = [];
  return Object.assign((claim) => answers[Math.min(claims.push(claim), answers.length) - 1], { claims });
}

describe("verify", () => {
  for (const [what, policy, claim, cause] of [
    ["a marker", done, "Fixed.\nDONE", "marker"],
    [
      "a declaration",
      new CompletionTermination(),
      calling("declare_complete", { outputSummary: "Fixed." }),
      "completion",
    ],
    ["a finishing tool", new FunctionCallTermination("submit"), calling("submit"), "functionCall"],
    ["a text reply", new TextMessageTermination({ source: "a" }), "Fixed.", "textMessage"],
  ]) {
    test(`sends ${what} back to the agent that made the claim, and tells it once`, async () => {
      const a = chatAgent("a", [claim, calling("edit"), claim], { tools: [tool("edit"), tool("submit")] });
      const [b, verify] = [agent("b", "Not my turn"), judge(FAILING, true)];
      const result = await teamOf([a, b], policy.or(steps(9))).run({ task: "Go", verify });
      assert.deepEqual([verdict(result), b.turns.length], [["completed", cause], 0]);
      assert.deepEqual(a.requests.map(timesTold), [0, 1, 1]);
      assert.equal(a.requests[1].messages.at(-1).content, FAILING);
      assert.deepEqual(
        verify.claims.map(({ answer }) => answer),
        Array(2).fill(cause === "functionCall" ? null : "Fixed."),
      );
      assert.equal(result.messages[result.stop.causes[0].messageIndex].source, "a");
    });
  }

  test("leaves a conversation that a strict provider accepts", async (t) => {
    const call = (name) => ({ calls: [{ name, arguments: {} }] });
    const script = ["Done.\nDONE", call("submit"), call("declare_complete"), "Now.\nDONE"];
    const policy = done.or(new FunctionCallTermination("submit"), new CompletionTermination());
    const { team, server } = await chatTeam(t, script, policy, { tools: [tool("submit")] });
    const result = await team.run({ task: "Go", verify: judge(FAILING, FAILING, false, true) });
    assert.deepEqual([result.stop.outcome, result.answer], ["completed", "Now."]);
    for (const { body } of server.requests.slice(1)) assert.equal(body.messages.at(-1).role, "user");
  });

  test("tells an agent of your own, and after a person's claim the next agent", async () => {
    const a = agent("a", "DONE", "Again\nDONE");
    await teamOf([a], done).run({ task: "Go", verify: judge(FAILING, true) });
    assert.deepEqual(a.turns.map(timesTold), [0, 1]);

    const team = teamOf([agent("a", "Draft"), person("p", "OK")], new MarkerTermination("OK", { sources: ["p"] }));
    const result = await team.run({ task: "Go", verify: judge(FAILING, true) });
    assert.deepEqual(speakers(result), ["user", "a", "p", "system", "a", "p"]);
  });

  test("fails the run after maxRejections, and a saved state keeps the count", async () => {
    const team = teamOf([chatAgent("a", ["DONE"])], done);
    const states = [];
    const options = { verify: () => FAILING, maxRejections: 2 };
    const whole = await watch(team, (event) => states.push(throughJson(event.state())), { task: "Go", ...options });
    assert.deepEqual([verdict(whole), timesTold(whole)], [["failed", "verify"], 3]);
    for (const resume of states) {
      const resumed = await team.run({ resume, ...options });
      assert.deepEqual([verdict(resumed), timesTold(resumed)], [["failed", "verify"], 3]);
    }
  });

  test("gives `limit` if no call is left for a rejection, and the model hears it on resuming", async () => {
    const [a, verify] = [chatAgent("a", ["DONE"]), judge(FAILING, true)];
    const first = await teamOf([a], done.or(steps(1))).run({ task: "Go", verify });
    assert.deepEqual(verdict(first), ["limit", "maxSteps"]);
    const second = await teamOf([a], done.or(steps(5))).run({ resume: first.state, verify });
    assert.deepEqual([second.stop.outcome, a.requests.map(timesTold)], ["completed", [0, 1]]);
  });

  test("that throws is an error, and one that hangs is aborted at the timeout", async (t) => {
    const [team, error] = [teamOf([agent("a", "DONE")], done.or(new TimeoutTermination(600))), new Error("No tests")];
    const thrown = await team.run({ task: "Go", verify: () => Promise.reject(error) });
    assert.deepEqual([verdict(thrown), thrown.error], [["error", "verify"], error]);
    const verify = judge(never());
    const time = virtualTime(t);
    const running = team.run({ task: "Go", verify });
    while (verify.claims.length === 0) await time.pass(0);
    await time.pass(600);
    assert.deepEqual(verdict(await running), ["limit", "timeout"]);
    assert.equal(verify.claims[0].signal.aborted, true);
  });

  test("is not asked about an inner team's claim, a limit or a wrap-up", async () => {
    const verify = judge(FAILING);
    const inner = teamOf([agent("x", "Inside\nDONE")], done);
    const team = teamOf([inner, chatAgent("a", ["Last\nDONE"])], done.or(steps(2)), { wrapUp: true });
    const result = await team.run({ task: "Go", verify });
    assert.deepEqual([result.stop.outcome, contents(result).length, verify.claims], ["limit", 3, []]);
  });
});

describe("a team's run", () => {
  const pricing = { scripted: { input: 1000, output: 1000 } };
  const talker = () => chatAgent("a", [{ text: "More", usage: [90, 10] }]);

  test("pays for its calls and an inner team's from its budgets, and goes on when they allow", async () => {
    const budget = new Budget({ name: "daily", store: memoryStore() });
    const team = teamOf([teamOf([talker()], steps(2)), talker()], steps(4));
    const play = (maxCalls, options) => team.run({ ...options, pricing, budgets: [budget.for("ann", { maxCalls })] });
    const first = await play(4, { task: "Go" });
    assert.deepEqual(verdict(first), ["limit", "budget"]);
    assert.deepEqual((await budget.for("ann").read()).spent, { calls: 4, tokens: 400, cost: 0.4 });
    const second = await play(99, { resume: throughJson(first.state) });
    assert.deepEqual(verdict(second), ["limit", "maxSteps"]);
    assert.deepEqual((await budget.for("ann").read()).spent, { calls: 6, tokens: 600, cost: 0.6 });
    assert.equal(second.usage.cost.toFixed(6), "0.600000");
  });

  test("sends its events to a listener from onStart, with a warning at warnAt", async () => {
    const events = [];
    const a = chatAgent("a", [calling("search"), "Found"], { tools: [tool("search")] });
    const onStart = (monitor) => monitor.subscribe(({ type }) => events.push(type));
    await teamOf([a], steps(2)).run({ task: "Go", warnAt: 0.5, onStart });
    assert.equal(
      events.join(" "),
      "messages call-start messages call-end warning messages call-start delta messages call-end stop",
    );
  });
});
