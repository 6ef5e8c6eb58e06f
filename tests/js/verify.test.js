/** A user's own check of each claim that the work is done, in a plain loop. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as haltwise from "haltwise";
import { stored, verdict } from "../support/monitor.js";

const { IdleTermination, MarkerTermination, MaxStepTermination, TimeoutTermination } = haltwise;
const marker = new MarkerTermination("DONE");
const reply = (content) => ({ source: "assistant", content });
const never = () => new Promise(() => {});

/** Has the model give these replies in turn, and returns what it was told before each. */
async function play(monitor, replies) {
  const told = [];
  let feedback;
  for (const content of replies) {
    const call = await monitor.beginCall();
    if (!call) break;
    told.push([feedback, ...call.notes].filter(Boolean).join());
    await call.end(reply(content));
    ({ feedback } = await monitor.tryComplete());
  }
  return told;
}

test("a rejection goes back to the model, once, and the run goes on", async () => {
  const claims = [];
  const verify = ({ answer, causes }) => {
    claims.push([answer, causes.map(({ condition }) => condition).join()]);
    return answer === "It is 4." || "Two tests fail.";
  };
  const monitor = marker.start({ verify });
  const told = await play(monitor, ["It is 5.\nDONE", "I will look again.", "It is 4.\nDONE", "Never asked."]);
  assert.deepEqual(told, ["", "Two tests fail.", "Two tests fail."]);
  assert.deepEqual(claims, [
    ["It is 5.", "marker"],
    ["I will look again.", "end"],
    ["It is 4.", "marker"],
  ]);
  assert.equal(verdict(monitor.stop), "completed by marker");
});

test("a rejection that tryComplete has not returned is a note of the next call", async () => {
  const monitor = marker.start({ verify: () => false });
  await (await monitor.beginCall()).end(reply("DONE"));
  assert.match((await monitor.beginCall()).notes.join(), /not done yet/);
});

test("one rejection too many has failed, and a snapshot keeps the count", async () => {
  const settings = { verify: () => "No.", maxRejections: 2 };
  const first = marker.start(settings);
  await play(first, ["DONE", "DONE"]);
  const second = marker.start({ ...settings, snapshot: stored(first.snapshot()) });
  assert.equal((await play(second, ["DONE", "DONE"])).length, 1);
  assert.equal(verdict(second.stop), "failed by verify");
});

test("on the last step, an accepted claim is completed and a rejected one is the limit", async () => {
  for (const [answer, expected] of [
    [true, "completed by marker and maxSteps"],
    ["No.", "limit by maxSteps"],
  ]) {
    const monitor = marker.or(new MaxStepTermination(1)).start({ verify: () => answer });
    await play(monitor, ["DONE", "DONE"]);
    assert.equal(verdict(monitor.stop), expected);
  }
});

test("a check that throws is an error, and only true accepts", async () => {
  const throwing = marker.start({ verify: () => assert.fail("No test runner.") });
  await play(throwing, ["DONE"]);
  assert.equal(verdict(throwing.stop), "error by verify");
  for (const answer of [undefined, "", 1, {}]) {
    const monitor = marker.start({ verify: () => answer });
    await play(monitor, ["DONE"]);
    assert.equal(monitor.stop, null);
  }
});

test("a password in an error's address stays out of the reason", async () => {
  const monitor = marker.start({
    verify: () => assert.fail("Cannot reach postgres://app:p@ss@db/x for ada@example.com"),
  });
  await play(monitor, ["DONE"]);
  assert.equal(monitor.stop.reason, "verify failed: Cannot reach postgres://…@db/x for ada@example.com");
});

test("the idle clock is held meanwhile, and a timeout aborts the check and is not completion", async () => {
  let [now, signal] = [0, undefined];
  const verify = (claim) => {
    signal = claim.signal;
    return never();
  };
  const monitor = marker.or(new IdleTermination(5), new TimeoutTermination(60)).start({ verify, clock: () => now });
  const checked = monitor.checkAsync(reply("DONE"));
  await new Promise(setImmediate);
  now = 59;
  assert.deepEqual([monitor.stop, signal.aborted], [null, false]);
  now = 60;
  assert.deepEqual([verdict(monitor.stop), signal.aborted], ["limit by timeout", true]);
  assert.equal(await checked, monitor.stop);
});

test("a synchronous check leaves the claim for the next asynchronous call, even across a snapshot", async () => {
  const monitor = marker.start({ verify: () => true });
  assert.equal(monitor.check(reply("DONE")), null);
  const resumed = marker.start({ verify: () => true, snapshot: stored(monitor.snapshot()) });
  for (const each of [monitor, resumed]) {
    assert.equal(await each.beginCall(), null);
    assert.equal(verdict(each.stop), "completed by marker");
  }
});

test("a test of your own that proposed completion starts anew", async () => {
  const second = new haltwise.FunctionalTermination((_, state) => ++state.count >= 2, { state: { count: 0 } });
  let asked = 0;
  const monitor = second.start({ verify: () => ++asked > 1 });
  const stops = [];
  for (let step = 0; step < 4; step++) stops.push(verdict(await monitor.checkAsync(reply("More."))));
  assert.deepEqual([stops, asked], [[null, null, null, "completed by functional"], 2]);
});

test("it is not asked by end(), on the task, in mid-stream, after a wrap-up, for a failure or by a child", async () => {
  const verify = () => assert.fail("It was asked.");
  const mention = new haltwise.TextMentionTermination("DONE", { interrupt: true });
  const wrapping = marker.or(new MaxStepTermination(1)).start({ verify });
  await (await wrapping.beginCall({ wrapUp: true })).end(reply("DONE"));
  const failure = { type: "completion", source: "a", completion: { agentId: "a", step: 0, success: false } };
  const stops = [
    marker.start({ verify }).end(),
    await mention.start({ verify }).checkAsync({ source: "user", content: "Say DONE." }),
    mention.start({ verify }).delta({ source: "a", text: "DONE" }),
    await marker.start({ verify }).child(marker).checkAsync(reply("DONE")),
    wrapping.stop,
    await new haltwise.CompletionTermination().start({ verify }).checkAsync(failure),
  ];
  assert.deepEqual(
    stops.map(({ outcome }) => outcome),
    ["completed", "completed", "completed", "completed", "limit", "failed"],
  );
});

test("a check that asks its own run for a call is an error and no deadlock, and a child may make one", async () => {
  const monitor = marker.start({ verify: async () => Boolean(await monitor.beginCall()) });
  const stop = await monitor.checkAsync(reply("It is 42.\nDONE"));
  assert.equal(verdict(stop), "error by verify");
  assert.match(stop.reason, /monitor\.child\(\)/);

  const parent = marker.start({ verify: async () => Boolean(await parent.child().beginCall()) });
  assert.equal(verdict(await parent.checkAsync(reply("It is 42.\nDONE"))), "completed by marker");
});
