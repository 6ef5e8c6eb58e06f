/** The limits on a condition's and a monitor's input: what is within them is taken, and the rest is refused by name. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as haltwise from "haltwise";
import { answer, call, refuses, say, stored, verdict } from "../support/monitor.js";

const { FunctionalTermination, TerminationCondition } = haltwise;
const mention = (text) => new haltwise.TextMentionTermination(text);
const times = (count, step, first) => Array.from({ length: count }).reduce(step, first);

/** Asserts that the error states `limit`, and that the engine works afterwards. */
function exceeds(action, limit, path) {
  refuses(action, "limit_exceeded", path, new RegExp(`at most ${limit}\\b`));
  assert.equal(verdict(mention("x").check(say("x"))), "completed by textMention");
}

test("10 MB is taken as a message, as arguments, as a result and as a delta", () => {
  const text = `${Array.from({ length: 1_200_000 }, (_, index) => `é${index}`).join(" ")} needle`;
  assert.ok(Buffer.byteLength(text) > 10e6);
  const others = [
    new haltwise.MarkerTermination("DONE"),
    new haltwise.LoopTermination(),
    new haltwise.RepetitionTermination(),
  ];
  const policy = new haltwise.TextMentionTermination("needle", { interrupt: true }).or(...others);
  const stops = [say(text), call({ text }), answer(text)].map((message) => policy.start().check(message));
  for (const stop of [...stops, policy.start().delta({ source: "a", text })])
    assert.equal(verdict(stop), "completed by textMention");
});

test("one call may carry 64 Mi characters", () => {
  const limit = 64 * 2 ** 20;
  const monitor = new haltwise.MaxMessageTermination(1).start();
  const [half, over] = ["y".repeat(limit / 2), "y".repeat(limit + 1)];
  exceeds(() => monitor.check(say(over)), limit, "message");
  exceeds(() => monitor.check([say(half), say(half)]), limit, "messages[1]");
  exceeds(() => monitor.delta({ source: "a", text: over }), limit, "delta");
  for (const content of [over, Array(1e6).fill(half), new Array(2 ** 32 - 1), new Uint8Array(limit)]) {
    exceeds(() => monitor.check(answer(content)), limit, "message.results[0]");
  }
  assert.equal(monitor.stop, null);
});

test("a policy may be 64 deep", () => {
  const deepest = times(63, (inner) => mention("y").or(inner), mention("x"));
  const loaded = TerminationCondition.fromJSON(JSON.stringify(deepest));
  assert.equal(
    verdict(loaded.start({ snapshot: stored(deepest.start().snapshot()) }).check(say("x"))),
    "completed by textMention",
  );
  exceeds(() => mention("y").or(deepest), 64);
  const nested = (depth) => times(depth - 1, (inner) => ({ type: "or", conditions: [inner] }), { type: "external" });
  exceeds(() => TerminationCondition.fromJSON(nested(65)), 64, Array(64).fill("conditions[0]").join("."));
  exceeds(() => TerminationCondition.fromJSON(nested(100_000)), 256);
});

test("a policy may have 10,000 conditions, and a chain is not deep", () => {
  const leaf = mention("x");
  const largest = times(200, (chain) => chain.or(leaf), leaf).or(...Array(9798).fill(leaf));
  assert.equal(largest.check(say("x")).causes.length, 9999);
  exceeds(() => largest.or(leaf), 10_000);
  exceeds(() => times(40, (half) => half.and(half), leaf), 10_000);
  const conditions = Array(10_000).fill(leaf.toJSON());
  exceeds(() => TerminationCondition.fromJSON({ type: "or", conditions }), 10_000, "conditions[9999]");
});

test("a policy's JSON may take 16 Mi characters, however its parts are shared", () => {
  const large = mention("y".repeat(2 ** 20));
  exceeds(() => large.or(...Array(5000).fill(large)), 16 * 2 ** 20);
  exceeds(() => mention("y".repeat(16 * 2 ** 20)), 16 * 2 ** 20);
  const withState = (state) => () => new FunctionalTermination(() => true, { state });
  exceeds(withState(Array(5000).fill({ ["k".repeat(2 ** 20)]: 1 })), 64 * 2 ** 20);
  exceeds(withState(new Array(2 ** 32 - 1)), 1_000_000);
});

test("a reason is cut at 16 Ki characters", () => {
  const reason = "y".repeat(2 ** 20);
  const cancelled = mention("x").start();
  cancelled.cancel(reason);
  const stops = [
    cancelled.stop,
    mention("x").start().end("failed", reason),
    new FunctionalTermination(() => reason).check([]),
  ];
  for (const stop of stops) assert.equal(stop.reason.length, 16 * 2 ** 10);
});

test("runs may be nested 64 deep", () => {
  const outermost = new haltwise.TokenUsageTermination({ maxTotalTokens: 1 }).start();
  const innermost = times(64, (monitor) => monitor.child(), outermost);
  exceeds(() => innermost.child(), 64);
  assert.equal(verdict(innermost.addUsage({ inputTokens: 1, outputTokens: 0 })), "cancelled by parent");
});

test("the error for a policy that is too deep is short", () => {
  const policy = times(64, (inner) => ({ type: "or", conditions: [inner] }), { type: "external" });
  assert.throws(
    () => TerminationCondition.fromJSON(policy),
    ({ message }) => message.length < 160 && /^conditions\[0\].*at most 64 deep$/.test(message),
  );
});

test("a tool may return 40 Mi characters, and a result that does not fit in its step is told the true limit", async () => {
  const content = "y".repeat(40 * 2 ** 20);
  const usage = { inputTokens: 1, outputTokens: 1 };
  const llm = {
    async *stream() {
      yield { source: "a", usage, calls: ["1", "2"].map((id) => ({ id, name: "read", arguments: {} })) };
    },
  };
  const agents = [new haltwise.ChatAgent({ name: "a", llm, tools: [{ name: "read", execute: () => content }] })];
  const team = new haltwise.RoundRobinTeam({ agents, terminationCondition: new haltwise.MaxStepTermination(1) });
  const { stop, messages } = await team.run({ task: "Read it twice." });
  const [first, second] = messages.at(-1).results;
  assert.deepEqual([stop.outcome, first.content === content, second.isError], ["limit", true, true]);
  assert.match(second.content, new RegExp(`at most ${63 * 2 ** 20} characters`));
});
