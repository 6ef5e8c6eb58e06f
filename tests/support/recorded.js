/** Scripted runs for the tests of replay and tuning. */

import assert from "node:assert/strict";
import { readRuns, replay } from "haltwise/replay";
import { isStep } from "../../dist/core/message.js";

/**
 * Saves a recording as a line of JSON, replays it, and expects the live run's stop and tokens. An ending that did not
 * come from the policy is no stop in a replay. Returns the replayed run.
 */
export function assertReplaysAlike(policy, recording, stop, usage) {
  const [run] = replay(policy, readRuns(`${JSON.stringify(recording)}\n`)).runs;
  // A team's transcript has the words of a rejection, and a recording does not, so their indexes differ after one.
  const hasRejection = recording.haltwise.moments.some(({ rejected }) => rejected);
  const gist = (stop) =>
    stop && { ...stop, causes: stop.causes.map((cause) => (hasRejection ? { ...cause, messageIndex: 0 } : cause)) };
  const isPolicys = !["end", "cancel", "verify", "budget", "approval"].includes(stop.causes[0].condition);
  assert.deepEqual(gist(run.stop), isPolicys ? gist(stop) : null);
  // A live run with no limit on tokens estimates nothing.
  const isCounted = run.steps > 0 && recording.messages.every((message) => message.usage || !isStep(message));
  if (usage && isCounted) assert.equal(run.tokens, usage.inputTokens + usage.outputTokens);
  return run;
}

/** A run of `steps` searches at 100 tokens each. From step `loopFrom` on, counted from 0, they are all the same. */
export function recorded(id, outcome, steps, loopFrom = steps) {
  const messages = Array.from({ length: steps }, (_, step) => {
    const call = { id: `c${step}`, function: { name: "search", arguments: `{"page":${Math.min(step, loopFrom)}}` } };
    return [
      { role: "assistant", tool_calls: [call], usage: { prompt_tokens: 90, completion_tokens: 10 } },
      { role: "tool", tool_call_id: call.id, content: "nothing" },
    ];
  });
  return { id, outcome, messages: [{ role: "user", content: "Find it." }, ...messages.flat()] };
}

/** Good runs of 1 to 10 steps, failed runs that loop from the start, and failed runs that wander. */
export function tunable(good) {
  return [
    ...Array.from({ length: good }, (_, n) => recorded(`good-${n}`, "success", 1 + ((n * 7) % 10))),
    ...Array.from({ length: 20 }, (_, n) => recorded(`failed-${n}`, "failure", 30, n % 2 ? 0 : 30)),
  ];
}
