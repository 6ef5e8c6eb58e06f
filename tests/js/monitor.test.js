/** One run: its accounts, advice, children and snapshots. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as haltwise from "haltwise";
import { tokens } from "../support/call.js";
import { answer, call, refuses, say, spend, stored, verdict } from "../support/monitor.js";

const { IdleTermination, MaxStepTermination, TextMentionTermination, TimeoutTermination } = haltwise;
const mention = (text, options) => new TextMentionTermination(text, options);

/** Starts a run on a clock that the test moves. */
function onClock(policy, options) {
  const time = { now: 1000 };
  return [policy.start({ ...options, clock: () => time.now }), time];
}

test("once stopped, a monitor answers with the same stop and still counts usage", () => {
  const monitor = mention("x").or(tokens(5)).start();
  assert.ok(monitor instanceof haltwise.Monitor);
  const stop = monitor.check([spend(0, 0), { ...spend(0, 0), ...say("so x", "b") }]);
  const cause = { condition: "textMention", outcome: "completed", source: "b", messageIndex: 1, excerpt: "so x" };
  assert.deepEqual(stop, { outcome: "completed", reason: stop.reason, causes: [{ ...cause, reason: stop.reason }] });
  const later = [monitor.check(spend(5, 1)), monitor.addUsage({ inputTokens: 1, outputTokens: 1, cost: 0.5 })];
  for (const each of [...later, monitor.delta({ source: "a", text: "" }), monitor.end("failed"), monitor.stop])
    assert.equal(each, stop);
  assert.deepEqual(monitor.usage, { inputTokens: 6, outputTokens: 2, cost: 0.5 });
});

test("a delta's estimate counts until the message's usage replaces it, which undoes no stop", () => {
  const monitor = tokens(10).start();
  for (const text of [null, undefined, ""]) assert.equal(monitor.delta({ source: "a", text }), null);
  assert.deepEqual(monitor.usage, { inputTokens: 0, outputTokens: 0 });
  assert.equal(verdict(monitor.delta({ source: "a", text: "word ".repeat(20) })), "limit by tokenUsage");
  assert.ok(monitor.usage.estimated && monitor.usage.outputTokens >= 10);
  assert.equal(verdict(monitor.check(spend(1, 2))), "limit by tokenUsage");
  assert.deepEqual(monitor.usage, { inputTokens: 1, outputTokens: 2 });
});

test("speakers' deltas may interleave, even in the middle of a character", () => {
  const monitor = mention("🛑", { interrupt: true }).start();
  const pieces = [
    ["a", "\ud83d"],
    ["b", "x\ud83d"],
    ["a", "\uded1"],
  ];
  assert.deepEqual(
    pieces.map(([source, text]) => monitor.delta({ source, text })?.causes[0].source),
    [undefined, undefined, "a"],
  );
});

test("advice caps the output, and foresees the last call", () => {
  const monitor = new haltwise.TokenUsageTermination({ maxOutputTokens: 80 }).start();
  assert.deepEqual(monitor.advise(), { wrapUp: false, maxOutputTokens: 80, warnings: [] });
  monitor.check(spend(5, 30));
  assert.deepEqual(monitor.advise(), { wrapUp: true, maxOutputTokens: 50, warnings: [] });
  assert.deepEqual(tokens(1).and(mention("x")).start().advise(), { wrapUp: false, warnings: [] });
});

test("status is the policy as a tree, as of now", () => {
  const [monitor, time] = onClock(new TimeoutTermination(9).and(mention("x")));
  monitor.check(say("x"));
  time.now += 4;
  const wordless = JSON.stringify(monitor.status(), (key, value) => (key === "description" ? undefined : value));
  const children = [
    { condition: "timeout", fired: false, limit: 9, observed: 4, unit: "seconds" },
    { condition: "textMention", fired: true },
  ];
  assert.deepEqual(JSON.parse(wordless), { condition: "and", fired: false, children });
});

test("a run can end by itself, or be cancelled now or at the next check", () => {
  const start = () => mention("x").start();
  assert.equal(verdict(start().end()), "completed by end");
  assert.deepEqual(start().end("stuck", "why").causes, [{ condition: "end", outcome: "stuck", reason: "why" }]);

  const [now, later] = [start(), start()];
  now.cancel("why");
  later.cancel("why", { graceful: true });
  assert.deepEqual([now.stop.reason, later.stop, later.delta({ source: "a", text: "on" })], ["why", null, null]);
  assert.deepEqual(later.check(say()), now.stop);
});

test("neither the time before the start nor a pause is charged", () => {
  const policy = new TimeoutTermination(5).or(new IdleTermination(3));
  const [monitor, time] = onClock(policy);
  time.now += 2;
  monitor.pause();
  time.now += 600;
  monitor.resume();
  assert.equal(monitor.check(say("Approved", "user")), null);
  time.now += 2.5;
  assert.equal(monitor.check(say()), null);
  time.now += 0.5;
  assert.equal(verdict(monitor.stop), "limit by timeout");
});

describe("a child", () => {
  test("counts its usage in every ancestor, once, and its messages in none", () => {
    const parent = mention("x").or(new MaxStepTermination(1)).start();
    const child = parent.child();
    const [grandchild, sibling] = [child.child(mention("x")), parent.child()];
    grandchild.delta({ source: "a", text: "some words" });
    assert.equal(parent.usage.estimated, true);
    assert.equal(verdict(grandchild.check([spend(3, 2), say("x")])), "completed by textMention");
    sibling.addUsage({ inputTokens: 10, outputTokens: 0 });
    grandchild.check(spend(1, 0));
    assert.deepEqual(
      [parent, child, grandchild].map(({ usage }) => usage.inputTokens + usage.outputTokens),
      [16, 6, 6],
    );
    assert.deepEqual([parent.stop, child.stop], [null, null]);
  });

  test("is cancelled when its parent stops, or has stopped", () => {
    const parent = tokens(10).start();
    const [spender, sibling] = [parent.child(), parent.child().child()];
    const { signal } = sibling;
    const stops = [spender.check(spend(5, 5)), parent.child().stop];
    assert.deepEqual([signal.aborted, parent.signal.aborted], [true, false]);
    for (const stop of [...stops, sibling.stop]) assert.equal(verdict(stop), "cancelled by parent");
  });

  test("is advised by its parent's budget", () => {
    const child = tokens(100).start().child(tokens(500)).child();
    child.check(spend(30, 10));
    assert.deepEqual(child.advise(), { wrapUp: true, maxOutputTokens: 60, warnings: [] });
  });

  test("has its clocks held by its parent's pause", () => {
    const [parent, time] = onClock(mention("x"));
    time.now += 60;
    const child = parent.child(new TimeoutTermination(2));
    parent.pause();
    time.now += 600;
    assert.equal(child.stop, null);
    parent.resume();
    time.now += 2;
    assert.deepEqual([verdict(child.stop), parent.stop], ["limit by timeout", null]);
  });

  test("keeps its parent from going idle", () => {
    const [parent, time] = onClock(new IdleTermination(3));
    const child = parent.child();
    for (const [seconds, message] of [
      [2, say()],
      [2, call()],
      [60, answer("ok")],
    ]) {
      time.now += seconds;
      assert.equal(child.check(message), null);
    }
    time.now += 3;
    assert.equal(verdict(parent.stop), "stuck by idle");
  });
});

describe("a snapshot", () => {
  const resume = (policy, monitor, options) => policy.start({ snapshot: stored(monitor.snapshot()), ...options });

  test("carries the steps that are left, and the half of an and that is met", () => {
    const policy = () => new MaxStepTermination(5).and(mention("x"));
    const first = policy().start();
    first.check([say("x"), say(), say()]);
    const second = resume(policy(), first);
    assert.deepEqual(
      [second.check(say()), verdict(second.check(say()))],
      [null, "completed by maxSteps and textMention"],
    );
  });

  test("holds a page that continues by itself to its limit", () => {
    const policy = new MaxStepTermination(4);
    let [snapshot, modelCalls] = [undefined, 0];
    const request = () => {
      const monitor = policy.start({ snapshot });
      if (monitor.stop) return verdict(monitor.stop);
      modelCalls++;
      monitor.check(call());
      monitor.end("handoff");
      snapshot = stored(monitor.snapshot());
      return "a tool waits on the page";
    };
    assert.deepEqual([1, 2, 3, 4, 5].map(request).slice(3), ["a tool waits on the page", "limit by maxSteps"]);
    assert.equal(modelCalls, 4);
  });

  test("keeps its stop, unless that was cancelled, an error or a handoff", () => {
    const policy = mention("x");
    for (const outcome of ["error", "cancelled", "handoff", "failed", "completed", "stuck", "limit"]) {
      const monitor = policy.start();
      const stop = monitor.end(outcome);
      assert.deepEqual(resume(policy, monitor).stop, /error|cancelled|handoff/.test(outcome) ? null : stop);
    }
  });

  test("is judged afresh under other limits, and refused under another policy", () => {
    const monitor = tokens(10).start();
    monitor.check(spend(6, 6));
    assert.deepEqual([resume(tokens(13), monitor).stop, resume(tokens(12), monitor).stop.causes[0].limit], [null, 12]);
    refuses(() => resume(new MaxStepTermination(10), monitor), "snapshot_mismatch", "snapshot.policy.type");
  });

  test("rearmed, keeps what was spent and forgets the rest; the time between is free", () => {
    const policy = mention("x").or(new TimeoutTermination(5));
    const [first, before] = onClock(policy);
    before.now += 3;
    first.check(say("x"));
    before.now += 3600;
    const [second, after] = onClock(policy, { snapshot: stored(first.snapshot()), rearm: true });
    after.now += 1.5;
    assert.equal(second.stop, null);
    after.now += 0.5;
    assert.equal(verdict(second.stop), "limit by timeout");
  });

  test("is refused by name if it is corrupt or newer", () => {
    const policy = tokens(10);
    const good = policy.start().snapshot();
    const rows = [
      [{ ...good, version: good.version + 1 }, "snapshot_version", "snapshot.version"],
      [{ ...good, extra: 1 }, "invalid_snapshot", "snapshot.extra"],
      [{ version: good.version }, "invalid_snapshot", "snapshot.policy"],
      ...[null, JSON.stringify(good), [], {}, new Map()].map((snapshot) => [snapshot, "invalid_snapshot", "snapshot"]),
      [new haltwise.CompletionTracker().snapshot(), "invalid_snapshot", "snapshot.signals"],
    ];
    for (const [snapshot, code, path] of rows) refuses(() => policy.start({ snapshot }), code, path);
  });

  test("is bounded, however many sources, tools and open calls", () => {
    const size = (count) => {
      const watchers = [mention("x", { interrupt: true }), new haltwise.RepetitionTermination()];
      const monitor = new haltwise.LoopTermination().or(...watchers).start();
      const names = Array.from({ length: count }, (_, index) => `n${index + 1e6}`);
      for (const name of names) monitor.check([{ ...call(name), source: name }, answer(name)]);
      for (const source of names) monitor.delta({ source, text: "Hello" });
      monitor.check({ ...call(), calls: names.map((name) => ({ id: name, name, arguments: {} })) });
      assert.equal(monitor.stop, null);
      return JSON.stringify(monitor.snapshot()).length;
    };
    assert.ok(size(5000) < size(1000) * 1.05);
  });
});
