/** Feeds a recorded run to a monitor, in the batches and with the usage that a team would have given it. */

import { isStep } from "../core/message.js";
import type { Cause, Stop } from "../core/shapes.js";
import { Run as LiveRun, type Policy } from "../run/run.js";
import { clockOf } from "./clock.js";
import { withStandIns } from "./stand-ins.js";
import type { RecordedMessage } from "./types.js";
import { estimateMissing } from "./usage.js";

/** Messages that are checked together, and the steps that have been taken once they are. */
type Batch = { messages: RecordedMessage[]; steps: number };

export type Script = {
  batches: Batch[];
  /** The running total of tokens after each step. */
  totals: Float64Array;
  estimated: boolean;
  /** The clock at each message, if time can be judged. */
  times: Map<RecordedMessage, number>;
  /** Where each message that is checked stands among all the run's messages. */
  positions: number[];
  /** What every response said was recorded. */
  hasText: boolean;
};

/** Groups a response with its reasoning and its results, and gives each step that lacks usage an estimate, in place. */
export function toScript(recorded: RecordedMessage[]): Script {
  const batches: Batch[] = [];
  const totals: number[] = [];
  let [total, estimated] = [0, false];
  let previous: RecordedMessage | undefined;
  estimateMissing(recorded);
  const whole = withStandIns(recorded);
  // A live run sends its system prompt to the model, and never shows it to the monitor.
  const positions = [...whole.keys()].filter((index) => whole[index]?.role !== "system" || whole[index].usage);
  const messages = positions.map((index) => whole[index] as RecordedMessage);

  for (const message of messages) {
    const step = isStep(message);
    const followsReasoning = previous?.type === "reasoning" && (step || message.type === "reasoning");
    if (message.usage) total += message.usage.inputTokens + message.usage.outputTokens;
    if (message.usage?.estimated) estimated = true;
    if (step) totals.push(total);
    else if (totals.length && message.type !== "reasoning") totals[totals.length - 1] = total;

    const batch = batches.at(-1);
    const answersCall = message.type === "tool-result" && (previous?.calls || previous?.results);
    if (batch && (followsReasoning || answersCall)) {
      batch.messages.push(message);
      batch.steps = totals.length;
    } else batches.push({ messages: [message], steps: totals.length });
    previous = message;
  }
  return {
    batches,
    totals: Float64Array.from(totals),
    estimated,
    times: clockOf(whole),
    positions,
    hasText: whole === recorded,
  };
}

/** Where the policy stops the run, if it does. Without timestamps the clock stands still. */
export function play(
  policy: Policy,
  { batches, times, positions }: Script,
): { stop: Stop | null; after: number | null } {
  let now = 0;
  const run = new LiveRun(policy, { clock: () => now });
  const isStoppedBy = (message: RecordedMessage | undefined): boolean => {
    const time = message && times.get(message);
    if (time === undefined) return false;
    now = time;
    return run.tick() !== null;
  };

  let taken = 0;
  for (const { messages, steps } of batches) {
    if (run.stop || isStoppedBy(messages[0])) break;
    taken = steps;
    // A deadline may pass while the tools run, so then the calls and their results are fed apart.
    const results = times.size ? messages.findIndex((message) => message.type === "tool-result") : -1;
    if (results <= 0) run.check(messages);
    else if (!run.check(messages.slice(0, results), { awaitsResults: true }) && !isStoppedBy(messages.at(-1))) {
      run.check(messages.slice(results));
    }
  }
  const inRun = (cause: Cause): Cause =>
    cause.messageIndex === undefined ? cause : { ...cause, messageIndex: positions[cause.messageIndex] };
  const stop = run.stop && { ...run.stop, causes: run.stop.causes.map(inRun) };
  run.discard();
  return { stop, after: stop ? taken : null };
}
