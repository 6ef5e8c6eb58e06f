/** What a monitor tells its subscribers, and in which order. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as haltwise from "haltwise";
import { tokens } from "../support/call.js";
import { verdict } from "../support/monitor.js";

const { MarkerTermination, MaxStepTermination, TimeoutTermination } = haltwise;
const used = (inputTokens, outputTokens) => ({ inputTokens, outputTokens });
const reply = (content, usage) => ({ source: "assistant", content, usage });

function observed(policy, settings) {
  const events = [];
  const monitor = policy.start({ ...settings, onStart: (monitor) => monitor.subscribe((event) => events.push(event)) });
  return { monitor, events, types: () => events.map(({ type }) => type).join(" ") };
}

test("a step's events come in order, each with its time", async () => {
  const before = Date.now();
  let claims = 0;
  const { monitor, events, types } = observed(new MarkerTermination("DONE"), { verify: () => ++claims > 1 });
  const call = await monitor.beginCall({ model: "small" });
  call.delta("Look");
  call.delta("");
  const calls = [{ id: "a", name: "search", arguments: {} }];
  const step = await call.end({ type: "tool-call", source: "assistant", calls, usage: used(5, 2) });
  await step.end({ type: "tool-result", source: "assistant", results: [{ id: "a", name: "search", content: "" }] });
  while (!monitor.stop) await (await monitor.beginCall()).end(reply("DONE", used(1, 1)));
  const answer = "call-start messages call-end";
  assert.equal(types(), `call-start delta messages call-end messages ${answer} rejection ${answer} stop`);
  assert.deepEqual(
    [events[0], events[1], events[3]].map(({ time, ...event }) => event),
    [
      { type: "call-start", call: 1, source: "assistant", model: "small" },
      { type: "delta", source: "assistant", text: "Look", kind: "text" },
      { type: "call-end", call: 1, ending: "finished", usage: { ...used(5, 2), model: "small" } },
    ],
  );
  assert.ok(events.every(({ time }) => time >= before && time <= Date.now()));
});

test("calls that a stop cuts end before it, and only usage follows it", async () => {
  let now = 0;
  const { monitor, events, types } = observed(new TimeoutTermination(5), { clock: () => now, warnAt: 1 });
  const call = await monitor.beginCall({ inputTokens: 10 });
  now = 6;
  await call.end(reply("Late.", used(12, 3)));
  monitor.check(reply("Later.", used(1, 1)));
  assert.equal(types(), "call-start call-end warning stop usage usage");
  assert.equal(events[1].ending, "cut");
  const sum = (key) => events.reduce((total, { usage }) => total + (usage?.[key] ?? 0), 0);
  assert.deepEqual([sum("inputTokens"), sum("outputTokens")], [13, 4]);
  assert.deepEqual(monitor.usage, used(13, 4));
});

test("a child and a paid tool cause usage, and nothing else", async () => {
  const { monitor, events, types } = observed(tokens(1e6));
  const child = monitor.child();
  await (await child.beginCall()).fail();
  await (await child.beginCall()).end(reply("Hi.", used(5, 1)));
  monitor.addUsage(used(2, 0));
  assert.equal(types(), "usage usage");
  assert.deepEqual(
    events.map(({ usage }) => usage),
    [used(5, 1), used(2, 0)],
  );
});

test("each limit warns once, at the share that was asked for", () => {
  for (const [warnAt, at] of [
    [undefined, 8],
    [0.5, 5],
  ]) {
    const { monitor, events } = observed(new MaxStepTermination(10).or(tokens(1e6)), { warnAt });
    while (!monitor.check(reply("More.", used(1, 1))));
    const warnings = events.filter(({ type }) => type === "warning");
    assert.deepEqual(
      warnings.map(({ cause }) => [cause.condition, cause.observed, cause.limit]),
      [["maxSteps", at, 10]],
    );
  }
  assert.throws(() => tokens(5).start({ warnAt: 80 }), { code: "invalid_argument", path: "warnAt" });
});

test("settled arms the timers, for the warning too", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { monitor, types } = observed(new TimeoutTermination(60));
  const { settled } = monitor;
  t.mock.timers.tick(49_000);
  assert.equal(types(), "warning");
  t.mock.timers.tick(12_000);
  assert.equal(verdict(await settled), "limit by timeout");
});

test("onStart hears of a run that is stopped from the start", () => {
  assert.equal(observed(new MaxStepTermination(0)).types(), "stop");
  assert.equal(observed(new MaxStepTermination(1), { signal: AbortSignal.abort() }).types(), "stop");
});

test("events that a listener causes are queued, and one that throws harms nothing", (t) => {
  const reported = t.mock.method(console, "error", () => {}).mock;
  const monitor = new MaxStepTermination(5).start();
  const heard = [];
  monitor.subscribe(({ type }) => type === "messages" && monitor.cancel());
  monitor.subscribe(() => assert.fail("A broken listener."));
  monitor.subscribe(({ type }) => heard.push(type));
  monitor.subscribe(() => heard.push("never"))();
  assert.equal(verdict(monitor.check(reply("Hi."))), "cancelled by cancel");
  assert.deepEqual([heard, reported.callCount()], [["messages", "stop"], 2]);
});

test("bad input sends no event", () => {
  const { monitor, types } = observed(new MaxStepTermination(5));
  assert.throws(() => monitor.check({ source: "a", type: "nonsense" }));
  assert.throws(() => monitor.delta({ source: "a", text: "Hi", kind: "nonsense" }));
  assert.equal(types(), "");
});

test("an asynchronous listener that rejects is reported, like one that throws", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const monitor = new MaxStepTermination(5).start();
  const error = new Error("The database is down");
  monitor.subscribe(() => Promise.reject(error));
  monitor.check(reply("Hello."));
  await new Promise(setImmediate);
  assert.equal(logged.mock.calls.filter((call) => call.arguments[1] === error).length, 1);
});

test("tryComplete cuts a call that is still open, with or without verify", async () => {
  for (const verify of [undefined, () => true]) {
    const { monitor, events, types } = observed(new MaxStepTermination(5), { verify });
    const call = await monitor.beginCall({ inputTokens: 10 });
    await monitor.tryComplete();
    assert.deepEqual([types(), events[1].ending, call.signal.aborted], ["call-start call-end stop", "cut", true]);
  }
});
