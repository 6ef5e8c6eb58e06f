/** Whatever keeps state in the engine either goes on after a restart, or says clearly that it was lost. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CompletionTracker, DropMessage, MaxMessageTermination, Termination, TerminationHandler } from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";
import { replay } from "haltwise/replay";
import { begin, response, start } from "../support/budget.js";
import { tokensOf } from "../support/budget-store.js";
import { isPending } from "../support/call.js";
import { parkAll } from "../support/crossings.js";
import { verdict } from "../support/monitor.js";
import { overflowIn } from "../support/overflow.js";
import { seeded } from "../support/random.js";
import { gate, runtimeWith, settled } from "../support/runtime.js";
import { agent, contents, teamOf } from "../support/team.js";

const message = { source: "a", content: "Hi." };
const LOST = /engine (had to restart|restarted)/;

/** Overflows the stack in a run that has nothing to do with the test. */
function restart() {
  const culprit = new MaxMessageTermination(1e9).start();
  overflowIn(() => culprit.check(message));
}

test("a tracker keeps its signals, their order and those who wait", async () => {
  const first = new CompletionTracker();
  first.declareComplete({ agentId: "a", step: 1, success: true });
  const tracker = new CompletionTracker({ snapshot: first.snapshot() });
  tracker.declareComplete({ agentId: "b", step: 1, success: true, metadata: { files: ["x"] } }).metadata.files.pop();
  tracker.declareComplete({ agentId: "a", step: 1, success: false });
  const [before, waiting] = [tracker.snapshot(), tracker.waitFor("c", 1)];
  restart();
  assert.deepEqual(tracker.snapshot(), before);
  restart();
  assert.deepEqual(tracker.declareComplete({ agentId: "c", step: 1, success: true }), await waiting);
  assert.deepEqual(new CompletionTracker().getAllCompletions(), []);
});

test("a condition starts new runs, and its own monitor ends as an error until it is reset", () => {
  const condition = new MaxMessageTermination(2);
  condition.check(message);
  restart();
  assert.match(condition.check(message).reason, LOST);
  assert.equal(verdict(condition.start().check([message, message])), "limit by maxMessages");
  condition.reset();
  assert.deepEqual([condition.check(message), verdict(condition.check(message))], [null, "limit by maxMessages"]);
});

test("a lost run's budget is charged for the call that was open, and serves new runs", async () => {
  const account = new Budget({ name: "daily", store: memoryStore(), maxTokens: 10_000 }).for("ada");
  const monitor = start([account]);
  const call = await begin(monitor);
  restart();
  await call.end(response(1000, 10));
  assert.match((await monitor.settled).reason, LOST);
  assert.deepEqual(await tokensOf(account), [1010, 0]);
  await (await begin(start([account]))).end(response(1000, 10));
  assert.deepEqual(await tokensOf(account), [2020, 0]);
});

test("replay gives the same report as before", async () => {
  const play = () => replay(new MaxMessageTermination(2), [{ messages: [message, message, message] }]);
  const before = await play();
  restart();
  assert.deepEqual(await play(), before);
});

describe("a team", () => {
  for (const isParked of [false, true]) {
    test(`its ${isParked ? "parked" : "live"} run ends as an error with its messages, and harms no new run`, async () => {
      // From a fresh engine, so that a new run's objects are where the lost run's were.
      restart();
      const gates = [gate(), gate()];
      const waits = [...gates];
      const handoff = { type: "handoff", source: "b", target: "a", content: "Two." };
      const slow = agent("b", () => waits.shift().then(() => handoff));
      const team = teamOf([agent("a", "One."), slow], new MaxMessageTermination(4));
      const lost = team.run({ task: "Go" });
      await settled();
      if (isParked) parkAll();
      restart();
      const next = team.run({ task: "Go" });
      await settled();
      gates[0].open();
      const result = await lost;
      assert.equal(result.stop.outcome, "error");
      assert.match(result.stopReason, LOST);
      assert.deepEqual(contents(result), ["Go", "One.", "Two."]);
      assert.throws(() => result.state, { code: "engine_unavailable" });
      gates[1].open();
      assert.deepEqual(contents(await next), ["Go", "One.", "Two.", "One."]);
    });
  }
});

describe("a runtime", () => {
  test("one that was idle, or not yet started, delivers its messages", async () => {
    const { runtime } = runtimeWith({ echo: ({ text }) => text });
    const early = runtime.sendMessage({ text: "early" }, "echo");
    restart();
    runtime.start();
    assert.equal(await early, "early");
    restart();
    assert.equal(await runtime.sendMessage({ text: "late" }, "echo"), "late");
    await runtime.stop();
  });

  test("it is not idle while a handler from before is running", async () => {
    const release = gate();
    const { runtime } = runtimeWith({ slow: () => release.then(() => "done") });
    runtime.start();
    const answer = runtime.sendMessage({}, "slow");
    await settled();
    restart();
    const stopped = runtime.stopWhenIdle();
    assert.equal(await isPending(stopped), true);
    release.open();
    assert.deepEqual([await answer, await stopped], ["done", { undelivered: [] }]);
  });

  test("a stop returns what was undelivered", async () => {
    const { runtime } = runtimeWith({}, { onPublish: gate });
    runtime.start();
    for (const number of [1, 2, 3]) await runtime.publishMessage(number);
    restart();
    assert.deepEqual(await runtime.stop(), { undelivered: [1, 2, 3] });
  });

  test("restarts inside handlers and interventions change nothing that they see", async () => {
    async function play(disturb) {
      const log = [];
      const note = async (who, { id }) => {
        log.push(`${who} ${id}`);
        disturb();
        if (id % 2) await undefined;
        disturb();
      };
      const intervention = (name) => {
        const look = (seen) => note(name, seen).then(() => (name === "second" && seen.id === 3 ? DropMessage : seen));
        return { onPublish: look, onSend: look, onResponse: look };
      };
      const handlers = {
        async asker(seen) {
          await note("asker", seen);
          if (seen.id < 10) await note("answer", await this.sendMessage({ id: seen.id + 10 }, "helper"));
        },
        helper: (seen) => note("helper", seen).then(() => ({ id: seen.id + 10 })),
      };
      const { runtime, errors } = runtimeWith(handlers, intervention("first"), intervention("second"));
      for (const id of [1, 2, 3, 4]) await runtime.publishMessage({ id });
      runtime.start();
      return { ...(await runtime.stopWhenIdle()), errors, log: log.sort() };
    }
    const calm = await play(() => {});
    assert.equal(calm.log.length, 32);
    const random = seeded(1);
    assert.deepEqual(await play(() => random() < 0.5 && restart()), calm);
  });

  test("a TerminationHandler whose condition was lost fires as an error, and the others go on", async () => {
    const [lost, resting] = [1, 2].map(() => new TerminationHandler(new MaxMessageTermination(2)));
    const plain = new TerminationHandler();
    const [running, stopped] = [runtimeWith({}, lost, plain).runtime, runtimeWith({}, resting).runtime];
    for (const runtime of [running, stopped]) {
      runtime.start();
      await runtime.publishMessage(message);
    }
    await stopped.stopWhenIdle();
    const stopping = running.stopWhen(() => lost.hasTerminated);
    restart();
    await stopping;
    assert.equal(lost.stop.outcome, "error");
    assert.match(lost.terminationValue.reason, LOST);

    for (const runtime of [running, stopped]) runtime.start();
    await Promise.all([running.publishMessage(new Termination("Done")), stopped.publishMessage(message)]);
    await Promise.all([running.stopWhenIdle(), stopped.stopWhenIdle()]);
    assert.deepEqual([plain.stop.reason, verdict(resting.stop)], ["Done", "limit by maxMessages"]);
  });
});
