import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { CompletionNotDeclaredError, CompletionTracker, HaltwiseError } from "haltwise";
import { throughJson } from "../support/team.js";

const keys = (tracker) => tracker.getAllCompletions().map(({ agentId, step }) => `${agentId} ${step}`);
const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

describe("declaring", () => {
  test("fills in the defaults and the time", () => {
    const before = Date.now();
    const { timestamp, ...rest } = new CompletionTracker().declareComplete({ agentId: "a", step: 0 });
    assert.deepEqual(rest, {
      agentId: "a",
      step: 0,
      success: true,
      outputSummary: null,
      nextAgent: null,
      metadata: {},
    });
    assert.ok(before <= timestamp && timestamp <= Date.now());
  });

  test("keeps every field, for that agent and step alone", () => {
    const tracker = new CompletionTracker();
    const metadata = JSON.parse('{ "files": ["é.txt", null], "__proto__": { "score": 0.5 } }');
    const fields = { agentId: "a", step: 2 ** 40, success: false, outputSummary: "No 🔑", nextAgent: "b", metadata };
    const signal = tracker.declareComplete(fields);
    assert.deepEqual(signal, { ...fields, timestamp: signal.timestamp });
    assert.deepEqual(tracker.getCompletion("a", 2 ** 40), signal);
    assert.equal(tracker.isComplete("a", 2 ** 40), true);
    assert.equal(tracker.isComplete("a", 0), false);
    assert.equal(tracker.getCompletion("b", 2 ** 40), null);
  });

  test("again replaces the signal, in its place", () => {
    const tracker = new CompletionTracker();
    tracker.declareComplete({ agentId: "b", step: 5, success: false });
    tracker.declareComplete({ agentId: "a", step: 1 });
    tracker.declareComplete({ agentId: "b", step: 5, outputSummary: "Second try" });
    assert.deepEqual(keys(tracker), ["b 5", "a 1"]);
    assert.equal(tracker.getCompletion("b", 5).success, true);
  });

  test("returns every kind of number, string and key exactly", () => {
    const numbers = [0, -1, 2 ** 53 - 1, 2 ** 53, 0.1 + 0.2, -1e-7, 1e21, Number.MIN_VALUE, Number.MAX_VALUE];
    const ascii = Array.from({ length: 128 }, (_, code) => `a${String.fromCharCode(code)}`);
    const texts = ["", "\uFEFF", "\u2028", "語🔑", ...ascii];
    const metadata = { numbers, empty: [[], {}], texts: Object.fromEntries(texts.map((text) => [text, text])) };
    assert.deepEqual(new CompletionTracker().declareComplete({ agentId: "a", step: 0, metadata }).metadata, metadata);
  });

  test("shares no object with the caller", () => {
    const tracker = new CompletionTracker();
    const metadata = { tags: ["kept"] };
    tracker.declareComplete({ agentId: "a", step: 0, metadata }).metadata.tags.push("returned");
    metadata.tags.push("given");
    tracker.getAllCompletions()[0].metadata.tags.push("listed");
    assert.deepEqual(tracker.getCompletion("a", 0).metadata, { tags: ["kept"] });
  });

  const cyclic = {};
  cyclic.self = cyclic;
  for (const [path, fields] of [
    ["agentId", { agentId: "" }],
    ["step", { step: -1 }],
    ["step", { step: 0.5 }],
    ["step", { step: undefined }],
    ["success", { success: "yes" }],
    ["sucess", { sucess: false }],
    ["outputSummary", { outputSummary: 7 }],
    ["metadata", { metadata: [] }],
    ["metadata.self", { metadata: cyclic }],
    ["metadata.size", { metadata: { size: 1n } }],
  ]) {
    test(`refuses a bad ${path}, and stores nothing`, () => {
      const tracker = new CompletionTracker();
      assert.throws(() => tracker.declareComplete({ agentId: "a", step: 0, ...fields }), {
        name: "HaltwiseError",
        path,
      });
      assert.deepEqual(keys(tracker), []);
    });
  }

  test("refuses bad options and bad questions", async () => {
    assert.throws(() => new CompletionTracker({ requireExplict: false }), { path: "requireExplict" });
    assert.throws(() => new CompletionTracker({ onCompletion: "log" }), { path: "onCompletion" });
    const tracker = new CompletionTracker();
    assert.throws(() => tracker.declareComplete(), { path: "signal" });
    assert.throws(() => tracker.isComplete("a", "0"), { path: "step" });
    await assert.rejects(tracker.waitFor("a", 0, { timeoutSeconds: Number.NaN }), { path: "timeoutSeconds" });
    await assert.rejects(tracker.waitFor("a", 0, { timeout: 1 }), { path: "timeout" });
  });
});

describe("requireCompletion", () => {
  test("throws an error that names the agent and the step, until any declaration", () => {
    const tracker = new CompletionTracker();
    const demand = () => tracker.requireCompletion("writer", 3);
    assert.throws(demand, CompletionNotDeclaredError);
    assert.throws(demand, HaltwiseError);
    assert.throws(demand, { code: "completion_not_declared", agentId: "writer", step: 3, message: /"writer".* 3/ });
    tracker.declareComplete({ agentId: "writer", step: 3, success: false });
    assert.doesNotThrow(demand);
  });

  test("lets it pass when requireExplicit is off", () => {
    const tracker = new CompletionTracker({ requireExplicit: false });
    assert.doesNotThrow(() => tracker.requireCompletion("a", 0));
    assert.equal(tracker.isComplete("a", 0), false);
  });
});

describe("onCompletion", () => {
  test("runs after the signal is stored, and may declare", () => {
    const stored = [];
    const tracker = new CompletionTracker({
      onCompletion({ agentId, step }) {
        stored.push(tracker.isComplete(agentId, step));
        if (step < 2) tracker.declareComplete({ agentId, step: step + 1 });
      },
    });
    tracker.declareComplete({ agentId: "a", step: 0 });
    assert.deepEqual(stored, [true, true, true]);
    assert.deepEqual(keys(tracker), ["a 0", "a 1", "a 2"]);
  });

  test("throws to whoever declared, and the signal stands", async () => {
    const tracker = new CompletionTracker({ onCompletion: () => assert.fail("in the callback") });
    const waiting = tracker.waitFor("a", 0);
    assert.throws(() => tracker.declareComplete({ agentId: "a", step: 0 }), /in the callback/);
    assert.deepEqual(await waiting, tracker.getCompletion("a", 0));
  });
});

describe("waitFor", () => {
  test("answers at once for a signal that is there", async () => {
    const tracker = new CompletionTracker();
    const signal = tracker.declareComplete({ agentId: "a", step: 0 });
    assert.deepEqual(await tracker.waitFor("a", 0, { timeoutSeconds: 0 }), signal);
  });

  test("wakes every waiter of that step and no other, and leaves no timer or listener", async () => {
    const [tracker, { signal }, before] = [new CompletionTracker(), new AbortController(), timers()];
    const waits = [1, 2].map(() => tracker.waitFor("a", 1, { timeoutSeconds: 600, signal }));
    const other = tracker.waitFor("a", 2);
    assert.equal(timers(), before + 2);
    const declared = tracker.declareComplete({ agentId: "a", step: 1 });
    assert.deepEqual(await Promise.all(waits), [declared, declared]);
    assert.equal(await Promise.race([other, sleep(1, "waiting")]), "waiting");
    assert.equal(timers(), before);
    assert.equal(getEventListeners(signal, "abort").length, 0);
  });

  test("rejects at the timeout, and other waiters go on", async () => {
    const tracker = new CompletionTracker({ requireExplicit: false });
    const patient = tracker.waitFor("a", 4);
    const expected = { name: "CompletionNotDeclaredError", agentId: "a", step: 4 };
    await assert.rejects(tracker.waitFor("a", 4, { timeoutSeconds: 0.005 }), expected);
    tracker.declareComplete({ agentId: "a", step: 4 });
    assert.equal((await patient).step, 4);
  });

  test("does not fire early for a timeout longer than a host's timer", async () => {
    const tracker = new CompletionTracker();
    const waiting = tracker.waitFor("a", 0, { timeoutSeconds: 2 ** 32 });
    await sleep(10);
    tracker.declareComplete({ agentId: "a", step: 0 });
    assert.equal((await waiting).agentId, "a");
  });

  test("rejects with the reason of an abort, before or during the wait", async () => {
    const [tracker, controller] = [new CompletionTracker(), new AbortController()];
    const waiting = tracker.waitFor("a", 0, { signal: controller.signal });
    controller.abort(new Error("Left the page"));
    await assert.rejects(waiting, /Left the page/);
    await assert.rejects(tracker.waitFor("a", 0, { signal: controller.signal }), /Left the page/);
  });
});

describe("snapshots", () => {
  const saved = () => {
    const tracker = new CompletionTracker();
    for (const step of [3, 1, 2]) tracker.declareComplete({ agentId: "a", step, metadata: { step } });
    return { tracker, snapshot: throughJson(tracker.snapshot()) };
  };

  test("restore every signal in order, and call no callback", () => {
    const { tracker, snapshot } = saved();
    const restored = new CompletionTracker({ snapshot, onCompletion: () => assert.fail("called") });
    assert.deepEqual(restored.getAllCompletions(), tracker.getAllCompletions());
    assert.equal(restored.isComplete("a", 1), true);
  });

  test("are refused when corrupt or newer", () => {
    const { snapshot } = saved();
    for (const corrupt of [null, "text", {}, { ...snapshot, signals: [{ agentId: "a" }] }]) {
      assert.throws(() => new CompletionTracker({ snapshot: corrupt }), { code: "invalid_snapshot" });
    }
    assert.throws(() => new CompletionTracker({ snapshot: { ...snapshot, version: 99 } }), {
      code: "snapshot_version",
    });
  });
});

test("thousands of trackers in use at once each keep their own signals", () => {
  const trackers = Array.from({ length: 3000 }, () => new CompletionTracker());
  for (const [step, tracker] of trackers.entries()) tracker.declareComplete({ agentId: "a", step });
  for (const [step, tracker] of trackers.entries()) assert.deepEqual(keys(tracker), [`a ${step}`]);
});
