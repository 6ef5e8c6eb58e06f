/** A monitor's signal, the caller's signal, and timers. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { promisify } from "node:util";
import { IdleTermination, TextMentionTermination, TimeoutTermination, TokenUsageTermination } from "haltwise";
import { root } from "../../scripts/shell.js";
import { answer, call, say, verdict, virtualTime } from "../support/monitor.js";

const policy = new TextMentionTermination("x", { interrupt: true }).or(
  new TokenUsageTermination({ maxInputTokens: 1 }),
  new TimeoutTermination(10),
);

/** Each way that a run stops, and whether it interrupts the work. */
const endings = {
  "a deadline": [true, (_, time) => time.pass(10)],
  "cancel()": [true, (monitor) => monitor.cancel()],
  "a stop in delta()": [true, (monitor) => monitor.delta({ source: "a", text: "x" })],
  "a stop in check()": [false, (monitor) => monitor.check(say("x"))],
  "a stop in addUsage()": [false, (monitor) => monitor.addUsage({ inputTokens: 1, outputTokens: 0 })],
  "a graceful cancel()": [false, (monitor) => monitor.cancel("", { graceful: true }) ?? monitor.check([])],
  "end()": [false, (monitor) => monitor.end()],
};

for (const [name, [interrupts, end]] of Object.entries(endings)) {
  test(`${name} ${interrupts ? "aborts" : "spares"} the signal, and leaves no timer or listener`, async (t) => {
    const time = virtualTime(t);
    const outer = new AbortController().signal;
    const [early, late] = [policy.start({ signal: outer }), policy.start()];
    const [{ signal }, child] = [early, early.child(new TimeoutTermination(99)).signal];
    assert.deepEqual([await time.pending(), getEventListeners(outer, "abort").length], [2, 1]);
    for (const monitor of [early, late]) await end(monitor, time);

    assert.deepEqual([await time.pending(), getEventListeners(outer, "abort").length], [0, 0]);
    await time.pass(60);
    assert.deepEqual([signal.aborted, late.signal.aborted, child.aborted], [interrupts, interrupts, true]);
    assert.equal(early.signal, signal);
    const { reason } = interrupts ? signal : child;
    assert.ok(
      reason instanceof DOMException && reason.name === "AbortError" && reason.message.includes(early.stop.reason),
    );
  });
}

test("subscribing does not put a deadline off, in a run or in its child", async (t) => {
  const time = virtualTime(t);
  const runs = [policy.start(), policy.start().child()];
  const signals = runs.map((monitor) => monitor.signal);
  await time.pass(9);
  for (const monitor of runs) monitor.subscribe(() => {});
  await time.pass(1);
  assert.deepEqual([signals[0].aborted, signals[1].aborted], [true, true]);
});

test("a deadline that has passed at the start aborts the signal", () => {
  let now = 0;
  const spent = new TimeoutTermination(5).start({ clock: () => now });
  now = 5;
  assert.ok(new TimeoutTermination(0).start().signal.aborted);
  assert.ok(new TimeoutTermination(5).start({ snapshot: spent.snapshot(), rearm: true }).signal.aborted);
});

test("the caller's signal cancels the run, before or after its start, in its own words", () => {
  const controller = new AbortController();
  const monitor = policy.start({ signal: controller.signal });
  const { signal } = monitor;
  controller.abort(new Error("The tab closed"));
  assert.deepEqual(
    [signal.aborted, verdict(monitor.stop), monitor.stop.reason],
    [true, "cancelled by cancel", "The tab closed"],
  );
  assert.equal(policy.start({ signal: AbortSignal.abort("Too late") }).stop.reason, "Too late");
});

test("only reading the signal sets a timer, and never with a clock of your own", async (t) => {
  const time = virtualTime(t);
  const monitor = policy.start();
  monitor.child(policy).check(say());
  const clocked = policy.start({ clock: () => 0 });
  const signals = [clocked.signal, clocked.child(policy).signal, new TextMentionTermination("x").start().signal];
  assert.equal(await time.pending(), 0);
  time.skip(10);
  assert.deepEqual([verdict(monitor.stop), signals.some(({ aborted }) => aborted)], ["limit by timeout", false]);
});

/** Asserts that `signal` aborts in this many seconds from now, and not a second sooner. */
async function assertAbortsIn(seconds, signal, time) {
  await time.pass(seconds - 1);
  assert.equal(signal.aborted, false);
  await time.pass(1.01);
  assert.equal(signal.aborted, true);
}

test("the idle timer follows deltas, sets no timer for each, and waits for tools", async (t) => {
  const time = virtualTime(t);
  const monitor = new IdleTermination(3).start();
  const { signal } = monitor;
  for (let count = 0; count < 40; count++) {
    await time.pass(0.25);
    monitor.delta({ source: "a", text: "on", kind: "tool-call" });
  }
  assert.ok(setTimeout.mock.callCount() <= 5);
  monitor.check(call());
  await time.pass(600);
  monitor.check(answer("ok"));
  await assertAbortsIn(3, signal, time);
});

test("a pause holds the timer, a grandchild's too", async (t) => {
  const time = virtualTime(t);
  const monitor = policy.start();
  const signals = [monitor.child().child(new TimeoutTermination(5)).signal, monitor.signal];
  await time.pass(2);
  monitor.pause();
  await time.pass(600);
  monitor.resume();
  await assertAbortsIn(3, signals[0], time);
  await assertAbortsIn(5, signals[1], time);
});

test("a child's signal keeps its parent's deadline, and lets go of it at the child's end", async (t) => {
  const time = virtualTime(t);
  const parent = policy.start();
  const ended = parent.child();
  assert.deepEqual([ended.signal.aborted, await time.pending()], [false, 1]);
  ended.end();
  assert.equal(await time.pending(), 0);
  await assertAbortsIn(10, parent.child().signal, time);
});

test("a timer that comes late gives the verdict of a punctual one", async (t) => {
  const time = virtualTime(t);
  const monitor = new IdleTermination(5).or(new TimeoutTermination(2)).start();
  const { signal } = monitor;
  time.skip(60);
  await time.pass(0);
  assert.deepEqual(
    [signal.aborted, verdict(monitor.stop), monitor.stop.causes[0].observed],
    [true, "limit by timeout", 2],
  );
});

test("a wait of more than 2^31 ms does not fire early", async (t) => {
  const time = virtualTime(t);
  const days = 60 * 86_400;
  await assertAbortsIn(days, new TimeoutTermination(days).start().signal, time);
  assert.ok(setTimeout.mock.callCount() <= 4);
});

test("a timer keeps Node alive until its run stops, and no longer", async () => {
  const code = `
    import { TimeoutTermination } from "haltwise";
    new TimeoutTermination(3600).start().check([]);
    const long = new TimeoutTermination(1e9).start();
    long.child(new TimeoutTermination(3600)).signal.onabort = () => console.log("child");
    const { signal } = new TimeoutTermination(0.3).start();
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    long.end();`;
  const options = { cwd: root, timeout: 120_000 };
  const output = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", code], options);
  assert.deepEqual({ ...output }, { stdout: "child\n", stderr: "" });
});
