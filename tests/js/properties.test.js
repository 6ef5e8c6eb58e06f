/** The random cases of tests/engine/properties, with the naive model's verdicts, through the package. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as haltwise from "haltwise";
import { crossings, parkAll } from "../support/crossings.js";
import { readLines, stored, verdict } from "../support/monitor.js";
import { seeded } from "../support/random.js";

const cases = readLines("model-cases.jsonl");
const functions = {
  third(_, state) {
    state.batches = (state.batches ?? 0) + 1;
    return state.batches >= 3;
  },
  fragile(messages) {
    if (messages.some(({ type }) => type === "stop")) throw new Error("it broke");
    return false;
  },
};

/** A run on a clock of its own. With `withHeuristics`, it also has the leaves that the model leaves out. */
function start(json, withHeuristics = true) {
  const heuristics = [
    new haltwise.TokenUsageTermination({ maxOutputTokens: 12 }).and(new haltwise.MaxStepTermination(1)),
    new haltwise.LoopTermination({ repeats: 1 }),
    new haltwise.RepetitionTermination(),
  ];
  const loaded = haltwise.TerminationCondition.fromJSON(json, { functions });
  const policy = withHeuristics ? loaded.or(...heuristics) : loaded;
  let now = 100;
  let monitor = policy.start({ clock: () => now });
  return {
    play([method, ...args]) {
      if (method === "wait") now += args[0];
      else monitor[method](...args);
    },
    reload() {
      const snapshot = stored(monitor.snapshot());
      now += 3600;
      monitor = haltwise.TerminationCondition.fromJSON(stored(policy), { functions }).start({
        snapshot,
        clock: () => now,
      });
    },
    verdict: () => monitor.stop && `${verdict(monitor.stop)}${monitor.signal.aborted ? ", interrupting" : ""}`,
    view: () => [monitor.stop, monitor.signal.aborted, monitor.status(), monitor.usage, monitor.advise()],
  };
}

/** Plays each case plainly, and again through `vary`. */
function assertSameRun(vary) {
  for (const [line, { policy, events }] of cases.entries()) {
    const [plain, varied] = [start(policy), start(policy)];
    for (const event of events) {
      plain.play(event);
      vary(varied, event);
      assert.deepEqual(varied.view(), plain.view(), `line ${line + 1}, after ${JSON.stringify(event)}`);
    }
  }
}

test("the package agrees with the naive model", () => {
  assert.ok(cases.length >= 100);
  for (const [line, { policy, events, verdict }] of cases.entries()) {
    const run = start(policy, false);
    for (const event of events) {
      assert.equal(run.verdict(), null, `line ${line + 1}`);
      run.play(event);
    }
    assert.equal(run.verdict(), verdict, `line ${line + 1}`);
  }
});

test("any chunking of a stream gives one verdict, even through the middle of a character", () => {
  const random = seeded(1);
  assertSameRun((run, [method, ...args]) => {
    if (method !== "delta") return run.play([method, ...args]);
    const { text } = args[0];
    for (let from = 0, to = 0; from < text.length; from = to) {
      to += Math.floor(random() * 3);
      run.play([method, { ...args[0], text: text.slice(from, to) }]);
    }
  });
});

test("saving and restoring at any point changes nothing", () => {
  assertSameRun((run, event) => {
    run.play(event);
    if (!/^(error|cancelled|handoff|stuck by idle)/.test(run.verdict())) run.reload();
  });
});

test("a monitor that was parked behaves like one that was not", () => {
  const sample = cases.slice(0, 60);
  const expected = sample.map(({ policy, events }) => {
    const run = start(policy);
    return events.map((event) => {
      run.play(event);
      return run.view();
    });
  });

  const runs = sample.map(({ policy }) => start(policy));
  for (let step = 0; expected.some((views) => step < views.length); step++) {
    parkAll();
    for (const [line, { events }] of sample.entries()) {
      if (step >= events.length) continue;
      runs[line].play(events[step]);
      assert.deepEqual(runs[line].view(), expected[line][step], `line ${line + 1}, event ${step}`);
    }
  }
  assert.ok(crossings.get("reviveRun") >= expected.flat().length);
});
