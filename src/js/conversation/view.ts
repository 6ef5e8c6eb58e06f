/** What a page shows between runs. */

import { LEFT_OPEN } from "../call/wording.js";
import type { Message, ToolCall } from "../core/message.js";
import type { Stop } from "../core/shapes.js";
import { Monitor } from "../monitor/monitor.js";
import { refuse } from "../team/hooks.js";
import type { Plan } from "../team/plan.js";
import { openRun } from "../team/state.js";
import { Transcript } from "../team/transcript.js";
import type { RunState } from "../team/types.js";
import type { Log } from "./log.js";
import { inspect, isMisfit } from "./refit.js";
import type { ConversationSnapshot } from "./types.js";

const INTERRUPTED = "The page was reloaded or closed during the run, or another tab is still running it";

export function viewOf({ last, messages, error }: Log, plan: Plan): ConversationSnapshot {
  const { state, remaining = {}, ending } = last?.progress ?? {};
  const stop = ending?.stop ?? (last ? cancelled(INTERRUPTED) : null);
  const approvals = ending?.approvals ?? [];
  const isWaiting = approvals.length > 0;
  return {
    status: isWaiting ? "waiting" : "idle",
    messages: withAnswers(messages, approvals),
    draft: null,
    approvals,
    remaining,
    stop,
    answer: ending?.answer ?? null,
    canContinue: stop !== null && canContinue(stop, state, plan),
    storageError: error,
  };
}

/** The stop of a run that was cancelled for this reason. */
export function cancelled(reason?: string): Stop {
  const monitor = Monitor.start(undefined, {});
  monitor.cancel(reason);
  return monitor.end();
}

/** Shows the result that the next run will give to each call that was left open, and does not wait. */
function withAnswers(messages: readonly Message[], approvals: readonly ToolCall[]): Message[] {
  // Models use ids again, so only the latest step with this id can be the one that waits.
  const waits = (call: ToolCall) => {
    const hasId = ({ id }: ToolCall) => id === call.id;
    return approvals.some(hasId) && messages.findLast(({ calls }) => calls?.some(hasId))?.calls?.includes(call);
  };
  return new Transcript()
    .withResults(messages, (call) => (waits(call) ? undefined : refuse(call, LEFT_OPEN)))
    .map((message, index) => (message.id === undefined ? { ...message, id: `left-open-${index}` } : message));
}

function canContinue({ outcome }: Stop, state: RunState | undefined, plan: Plan): boolean {
  if (outcome === "cancelled" || outcome === "error") return true;
  // A handoff waits for the user's next message or decision.
  if (outcome !== "limit" && outcome !== "stuck") return false;
  if (!state) return true;
  try {
    return inspect(plan, openRun(state).monitor, ({ stop }) => stop === null);
  } catch (error) {
    return isMisfit(error);
  }
}
