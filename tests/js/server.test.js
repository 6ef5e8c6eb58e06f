/** A process that runs for months: no run can harm another, and nothing is kept for runs that are over. */

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import * as haltwise from "haltwise";
import { engineMemory } from "../../dist/engine/load.js";
import { tokens } from "../support/call.js";
import { parkAll } from "../support/crossings.js";
import { verdict } from "../support/monitor.js";
import { overflowIn } from "../support/overflow.js";

const { ExternalTermination, IdleTermination, MaxMessageTermination, TimeoutTermination } = haltwise;
const message = { source: "a", content: "Hi.", usage: { inputTokens: 2, outputTokens: 1 } };

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

/** Collects garbage, and lets finalizers run, until `isDone`. */
async function collectUntil(isDone) {
  for (let round = 0; round < 100 && !isDone(); round++) {
    await new Promise(setImmediate);
    gc();
    await new Promise(setImmediate);
  }
  assert.ok(isDone());
}

test("after a stack overflow new runs work, and a live one goes on rightly or ends as an error", async () => {
  const policy = new MaxMessageTermination(1e9).or(tokens(1e15));
  const parked = new MaxMessageTermination(2).start();
  const parent = tokens(1000).start();
  const orphan = parent.child();
  const call = await orphan.beginCall({ inputTokens: 10 });
  const { signal } = call;
  parked.check(message);
  parkAll();
  const bystander = policy.start();
  bystander.check(message);

  const culprit = policy.start();
  overflowIn(() => culprit.check(message));
  assert.deepEqual([verdict(culprit.stop), verdict(bystander.stop)], ["error by end", "error by end"]);
  assert.deepEqual([bystander.signal.aborted, bystander.usage.inputTokens], [true, 2]);
  assert.throws(() => bystander.snapshot(), { code: "engine_unavailable" });
  assert.equal(verdict(parked.check(message)), "limit by maxMessages");
  await call.end(message);
  assert.deepEqual([signal.aborted, parent.usage], [false, message.usage]);
  for (let count = 0; count < 3000; count++) {
    const content = count % 100 ? "Hi." : "x ".repeat(15_000);
    assert.equal(policy.start().check({ ...message, content }), null);
  }
});

test("a run that the engine has lost cuts its calls and settles, as soon as it is used", async () => {
  const waiting = tokens(1000).start();
  const call = await waiting.beginCall({ inputTokens: 10 });
  const [{ settled }, { signal }] = [waiting, call];
  const culprit = new MaxMessageTermination(1e9).start();
  overflowIn(() => culprit.check(message));
  call.delta("Hello");
  assert.equal(verdict(await settled), "error by end");
  assert.equal(signal.aborted, true);
});

test("after the engine runs out of memory, new runs work", () => {
  const live = tokens(1000).start();
  const memory = engineMemory();
  // Address space that the allocator does not know of, which costs no real memory.
  memory.grow(65_536 - memory.buffer.byteLength / 65_536);
  const large = new haltwise.TextMentionTermination("x");
  const policy = { type: "textMention", text: "y".repeat(15 * 2 ** 20) };
  assert.throws(() => Array.from({ length: 40 }, () => haltwise.TerminationCondition.fromJSON(policy).start()));
  assert.equal(verdict(large.start().check({ source: "a", content: "x" })), "completed by textMention");
  assert.equal(verdict(live.stop), "error by end");
});

test("the engine's memory follows live runs, and not past ones", () => {
  const holding = (bytes) => new haltwise.FunctionalTermination(() => false, { state: "x".repeat(bytes) });
  const policy = holding(80 * 1024);
  const slow = Array.from({ length: 100 }, () => policy.start());
  const sizeAfter = (runs) => {
    for (let count = 0; count < runs; count++) {
      policy.start().end();
      assert.equal(slow[count % slow.length].stop, null);
    }
    return engineMemory().buffer.byteLength;
  };
  assert.ok(sizeAfter(500) * 1.25 >= sizeAfter(1500));
  const before = engineMemory().buffer.byteLength;
  const large = holding(2 ** 20);
  for (let count = 0; count < 60; count++) large.start().end();
  assert.ok(engineMemory().buffer.byteLength - before < 32 * 2 ** 20);
});

test("many runs on one signal share a listener, and those that nobody can reach are collected", async () => {
  const controller = new AbortController();
  let now = 0;
  const external = new ExternalTermination();
  const policy = external.or(new TimeoutTermination(5));
  const start = () => policy.start({ signal: controller.signal, clock: () => now });
  const first = new WeakRef(start());
  const [held, watched] = [start(), start().signal];
  for (let count = 0; count < 3000; count++) start();
  assert.equal(getEventListeners(controller.signal, "abort").length, 1);
  await collectUntil(() => first.deref() === undefined);

  controller.abort("Shutting down.");
  assert.deepEqual([watched.aborted, held.stop.reason], [true, "Shutting down."]);
  now = 6;
  external.set();
  assert.equal(verdict(policy.start().check(message)), "cancelled by external");
});

test("a child that is dropped with no deadline frees its parent once it is collected", async () => {
  let now = 0;
  const parent = tokens(1000)
    .or(new IdleTermination(30))
    .start({ clock: () => now });
  await parent
    .child()
    .beginCall({ inputTokens: 10 })
    .then(() => {});
  parent.child().pause();
  let call;
  void parent.beginCall({ inputTokens: 0 }).then((admitted) => {
    call = admitted;
  });
  await collectUntil(() => call?.maxOutputTokens === 1000);
  await collectUntil(() => {
    now += 31;
    return parent.stop?.outcome === "stuck";
  });
});

test("under fake timers, one synchronous advance passes a deadline", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { signal } = new TimeoutTermination(60).start();
  t.mock.timers.tick(59_000);
  assert.equal(signal.aborted, false);
  t.mock.timers.tick(61_000);
  assert.equal(signal.aborted, true);
});

test("a run that was armed under real timers ends cleanly under fake ones", (t) => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const before = timers();
  const monitor = new TimeoutTermination(3600).start();
  assert.deepEqual([monitor.signal.aborted, timers()], [false, before + 1]);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  monitor.end();
  assert.equal(timers(), before);
});

test("a deadline beyond the longest timer is kept", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const day = 86_400_000;
  const { signal } = new TimeoutTermination(40 * 86_400).start();
  for (let days = 0; days < 39; days++) t.mock.timers.tick(day);
  assert.equal(signal.aborted, false);
  for (let days = 0; days < 2; days++) t.mock.timers.tick(day);
  assert.equal(signal.aborted, true);
});

test("a reason cannot control a terminal", () => {
  const text = "red \u001b[31m and \u202ereversed";
  const cancelled = tokens(5).start();
  cancelled.cancel(text);
  const thrower = new haltwise.FunctionalTermination(() => assert.fail(text));
  for (const { reason } of [cancelled.stop, tokens(5).start().end("error", text), thrower.check(message)])
    assert.match(reason, /red \\u001b\[31m and \\u202ereversed/);
});
