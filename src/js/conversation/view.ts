/** What a page shows between runs. */

import { LEFT_OPEN } from "../call/wording.js";
import type { Message } from "../core/message.js";
import type { Stop } from "../core/shapes.js";
import { Monitor } from "../monitor/monitor.js";
import type { HostedLeaf } from "../run/hosted.js";
import { refuse } from "../team/hooks.js";
import type { Plan } from "../team/plan.js";
import { openRun } from "../team/state.js";
import { Transcript } from "../team/transcript.js";
import type { RunState } from "../team/types.js";
import type { Log } from "./log.js";
import type { ConversationSnapshot } from "./types.js";

const INTERRUPTED = "The page was reloaded or closed during the run, or another tab is still running it";

/** Stands in for users' tests and switches, which asking about a saved run must neither call nor use up. */
const INERT: HostedLeaf = { open: (state) => ({ test: () => false, save: () => state }) };

export function viewOf({ last, messages, error }: Log, plan: Plan): ConversationSnapshot {
  const { state, remaining = {}, ending } = last?.progress ?? {};
  const stop = ending?.stop ?? (last ? cancelled(INTERRUPTED) : null);
  const approvals = ending?.approvals ?? [];
  const isWaiting = approvals.length > 0;
  return {
    status: isWaiting ? "waiting" : "idle",
    messages: isWaiting ? messages : withAllAnswered(messages),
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

/** Whether an error says that a saved run does not fit the team or its policy, so that only its messages can go on. */
export function isMisfit(error: unknown): boolean {
  const code = (error as { code?: unknown } | null)?.code;
  return code === "snapshot_mismatch" || code === "invalid_snapshot";
}

/** Shows the result that the next run will give to each call that was left open. */
function withAllAnswered(messages: readonly Message[]): Message[] {
  return new Transcript()
    .withResults(messages, (call) => refuse(call, LEFT_OPEN))
    .map((message, index) => (message.id === undefined ? { ...message, id: `left-open-${index}` } : message));
}

function canContinue({ outcome }: Stop, state: RunState | undefined, { policy, wrapUp }: Plan): boolean {
  if (outcome === "cancelled" || outcome === "error") return true;
  // A handoff waits for the user's next message or decision.
  if (outcome !== "limit" && outcome !== "stuck") return false;
  if (!state) return true;
  try {
    const setup = { snapshot: openRun(state).monitor, isTeam: true, willWrapUp: wrapUp !== undefined };
    const monitor = Monitor.start({ ...policy, hosted: policy.hosted.map(() => INERT) }, setup);
    const isLifted = monitor.stop === null;
    monitor.end();
    return isLifted;
  } catch (error) {
    return isMisfit(error);
  }
}
