/** `haltwise/record`. The table in adapters.test.js replays every host's runs, and record-agreement.test.js random ones. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import * as h from "haltwise";
import { record } from "haltwise/record";
import { readRuns, replay, tune } from "haltwise/replay";
import { answer, call, refuses, say, spend, stored, verdict, virtualTime } from "../support/monitor.js";
import { assertReplaysAlike } from "../support/recorded.js";
import { calling, chatAgent, teamOf, tool } from "../support/team.js";

const steps = (max) => new h.MaxStepTermination(max);

/** Records a run that checks these batches and then ends. */
function recordingOf(batches, options, policy = steps(99)) {
  const monitor = policy.start();
  const recording = record(monitor, options);
  for (const batch of batches) monitor.check(batch);
  monitor.end();
  return recording;
}

describe("a recording", () => {
  test("has the task, each response with its usage, and each result, and is plain JSON", async () => {
    const script = [
      { ...calling("search"), usage: [10, 2] },
      { text: "It is 42.", usage: [20, 3] },
    ];
    const ada = chatAgent("ada", script, { tools: [tool("search", () => ({ count: 7n }))] });
    let recording;
    const onStart = (monitor) => {
      recording = record(monitor, {
        id: "first",
        outcome: (stop) => (stop.outcome === "limit" ? "failure" : "success"),
      });
    };
    await teamOf([ada], steps(2)).run({ task: "Go", onStart });
    const run = await recording;
    assert.deepEqual(stored(run), run);
    assert.deepEqual([run.id, run.outcome], ["first", "failure"]);
    assert.deepEqual(
      run.messages.map(({ type, source, usage }) => [type, source, usage?.inputTokens]),
      [
        ["text", "user", undefined],
        ["tool-call", "ada", 10],
        ["tool-result", "ada", undefined],
        ["text", "ada", 20],
      ],
    );
    assert.ok(run.messages.every(({ timestamp }) => Math.abs(timestamp - Date.now() / 1000) < 600));
  });

  test("has an id of its own and an unknown outcome by default, even if the run completed", async () => {
    const [one, other] = [await recordingOf([say("Hi")]), await recordingOf([])];
    assert.notEqual(one.id, other.id);
    assert.deepEqual([one.outcome, other.messages], ["unknown", []]);
    assert.equal(replay(steps(1), [other]).runs[0].stop, null);
  });

  test("resolves at a deadline that nobody else waits for, and for a run that has stopped already", async (t) => {
    const time = virtualTime(t);
    const policy = new h.TimeoutTermination(5);
    const monitor = policy.start();
    const recording = record(monitor);
    monitor.check(say("Hi"));
    await time.pass(5);
    assertReplaysAlike(policy, await recording, monitor.stop);
    assert.deepEqual((await record(monitor)).messages, []);
    assert.equal(await time.pending(), 0);
  });

  test("keeps each message as it was when it came", async () => {
    const [monitor, message] = [steps(9).start(), call({ page: 1 })];
    const recording = record(monitor);
    monitor.check(message);
    message.calls[0].arguments.page = 2;
    monitor.end();
    assert.deepEqual((await recording).messages[0].calls[0].arguments, { page: 1 });
  });

  test("redact changes a copy, and neither the run nor another recording", async () => {
    const monitor = new h.TextMentionTermination("secret").start();
    const redact = (message) => {
      message.results[0].content = "hidden";
      return message;
    };
    const [redacted, whole, message] = [record(monitor, { redact }), record(monitor), answer("a secret")];
    assert.equal(verdict(monitor.check(message)), "completed by textMention");
    assert.doesNotMatch(JSON.stringify(await redacted), /secret/);
    assert.deepEqual(
      [message.results[0].content, (await whole).messages[0].results[0].content],
      Array(2).fill("a secret"),
    );
  });

  test("a redact that fails leaks nothing, and an outcome that fails loses nothing", async (t) => {
    const logged = t.mock.method(console, "error", () => {});
    for (const broken of [() => assert.fail("Broken"), () => undefined]) {
      const batches = [{ ...spend(5, 1), content: "a secret" }, call("a secret"), answer("a secret")];
      const run = await recordingOf(batches, { redact: broken, outcome: broken });
      assert.doesNotMatch(JSON.stringify(run), /secret/);
      assert.deepEqual([run.outcome, run.messages.length, replay(steps(9), [run]).runs[0].steps], ["unknown", 3, 2]);
    }
    assert.equal(logged.mock.callCount(), 8);
  });

  test("bad arguments are refused at once", () => {
    refuses(() => record({}), "invalid_argument", "monitor");
    refuses(() => record(steps(1).start(), { redact: true }), "invalid_argument", "redact");
  });
});

describe("replaying a recording", () => {
  test("another policy sees its calls, its prices and its side spending", async () => {
    const monitor = steps(9).start({ pricing: { small: { input: 1e6, output: 1e6 } } });
    const recording = record(monitor);
    for (let step = 0; step < 4; step++) {
      const begun = await monitor.beginCall({ model: "small", inputTokens: 90 });
      await begun.end({ ...spend(90, 10), content: `Step ${step}` });
      monitor.addUsage({ inputTokens: 0, outputTokens: 0, cost: 50 });
    }
    monitor.end();
    const [run] = replay(new h.CostTermination(380), [await recording]).runs;
    assert.deepEqual([run.stoppedAfterStep, run.stop.causes[0].observed, run.tokensSaved], [2, 300, 200]);
  });

  test("streaming, verifying and pausing are not idle, and a silence in mid-stream is", async () => {
    let now = 0;
    const verify = () => {
      now += 60;
      return "Not yet.";
    };
    const monitor = steps(9).start({ clock: () => now, verify });
    const recording = record(monitor);
    for (const waits of [[1, 1, 1, 1, 1], [1, 3, 1], [1]]) {
      const begun = await monitor.beginCall();
      for (const seconds of waits) {
        now += seconds;
        begun.delta("word ");
      }
      await begun.end(spend(10, 5));
      await monitor.tryComplete();
      monitor.pause();
      now += 1000;
      monitor.resume();
    }
    monitor.end();
    const after = async (policy) => replay(policy, [await recording]).runs[0].stoppedAfterStep;
    assert.deepEqual(await Promise.all([4, 3, 0.5].map((most) => after(new h.IdleTermination(most)))), [null, 1, 0]);
    assert.deepEqual(await Promise.all([200, 100].map((most) => after(new h.TimeoutTermination(most)))), [null, 2]);
  });

  test("one whose messages were added to is replayed from the messages alone", async () => {
    const run = await recordingOf([say("One"), say("Two")]);
    run.messages.push(say("Three"));
    assert.equal(replay(steps(3), [run]).runs[0].stoppedAfterStep, 3);
  });

  test("a timeline that is damaged, or from a later release, is refused with its place", async () => {
    const run = await recordingOf([say("One")]);
    const read = (haltwise) => () => readRuns(JSON.stringify({ ...run, haltwise }));
    assert.throws(read({ version: 2, moments: [], more: true }), /haltwise\.version.*a later haltwise/);
    assert.throws(read({ version: 1, moments: [{ at: "soon" }] }), /haltwise\.moments\[0\]\.at/);
    assert.equal(read({ note: "Not a timeline" })()[0].haltwise, undefined);
  });

  test("tune finds a policy that scores as it replays", async () => {
    const runOf = (length, outcome) =>
      recordingOf(
        Array.from({ length }, (_, step) => ({ ...spend(90, 10), content: `Step ${step}` })),
        { outcome: () => outcome },
      );
    const runs = await Promise.all([runOf(2, "success"), runOf(3, "success"), runOf(9, "failure")]);
    const { policy, fitted } = tune(runs);
    assert.deepEqual([fitted.good.cut, fitted.failed.stepsSaved], [0, 6]);
    assert.deepEqual(replay(policy, runs).summary.failed, fitted.failed);
  });
});

describe("what each version of record wrote", () => {
  const folder = new URL("../fixtures/recorded/", import.meta.url);

  test("includes the current version", async () => {
    assert.ok(readdirSync(folder).includes(`${(await recordingOf([])).haltwise.version}.json`));
  });

  for (const file of readdirSync(folder)) {
    for (const { policy, stop, usage, run } of JSON.parse(readFileSync(new URL(file, folder), "utf8"))) {
      test(`${file}: ${run.id}`, () => {
        assert.ok(assertReplaysAlike(h.TerminationCondition.fromJSON(policy), run, stop, usage).stop);
      });
    }
  }
});
