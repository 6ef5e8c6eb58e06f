/** Whether ten times the input takes ten times as long, on the inputs most likely to break that. */

import * as haltwise from "haltwise";
import { figure, median, prose, table } from "./measure.js";

const reader = new haltwise.TextMentionTermination("TASK COMPLETE", { interrupt: true }).or(
  new haltwise.MarkerTermination("DONE", { ignoreCase: true }),
  new haltwise.LoopTermination({ ignoreFields: ["id"] }),
  new haltwise.RepetitionTermination({ repeats: 1e9 }),
  new haltwise.TokenUsageTermination({ maxTotalTokens: 1e15 }),
);
const text = (unit, size) => unit.repeat(size / unit.length);
const list = (length, item) => Array.from({ length }, (_, index) => item(index));

/** Each makes its input, and returns the work to time. */
const cases = {
  "A message of prose, 1 MB": (times) => checking({ content: text(prose, times * 1e6) }),
  "A message of fences, tags and near misses, 1 MB": (times) =>
    checking({ content: text("<think> ``` * TASK COMPLET. done ", times * 1e6) }),
  "A tool result of 10,000 objects": (times) => {
    const content = list(times * 10_000, (id) => ({ id, tags: ["a", "b"], note: `Row ${id}` }));
    return checking({ type: "tool-result", results: [{ id: "1", name: "query", content }] });
  },
  "A delta of 1 MB": (times) => {
    const delta = { source: "ada", text: text(prose, times * 1e6) };
    return () => reader.start().delta(delta);
  },
  "A policy of 900 conditions, loaded, started and saved": (times) => {
    const json = {
      type: "or",
      conditions: list(times * 900, (index) => ({ type: "textMention", text: `phrase ${index}` })),
    };
    return () => haltwise.TerminationCondition.fromJSON(json).start().snapshot();
  },
  "10,000 declarations": (times) => () => {
    const tracker = new haltwise.CompletionTracker();
    for (let step = 0; step < times * 10_000; step++) tracker.declareComplete({ agentId: "ada", step });
  },
};

function checking(message) {
  return () => reader.start().check({ source: "ada", ...message });
}

function milliseconds(work) {
  const once = () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  };
  return median(list(5, once));
}

const row = ([name, prepare]) => [name, ...[1, 10].map((times) => `${figure(milliseconds(prepare(times)))} ms`)];
table(["Input", "As stated", "Ten times as much"], ...Object.entries(cases).map(row));
