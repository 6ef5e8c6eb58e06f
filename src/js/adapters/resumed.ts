/** The calls that a resumed run's last step left waiting, for approval or for an answer. */

import { isStep, type Message } from "../core/message.js";
import type { Status } from "../core/shapes.js";
import type { Run } from "../run/run.js";

/**
 * Whether all that stops the run is a count that those calls are already in. The engine shows such a limit as soon as
 * the run resumes, although the step that reached it is still to be finished.
 */
export function mayFinishStep(run: Run): boolean {
  const isCounted = run
    .tick()
    ?.causes.every(({ condition, observed, limit }) =>
      condition === "maxSteps" ? observed === limit : condition === "maxToolCalls",
    );
  return isCounted === true && run.handle.awaitsResults();
}

/** Whether a call of the conversation's last step, which the run has counted, went beyond a limit on tool calls. */
export function wasOverLimit(run: Run, id: string, conversation: () => Message[]): boolean {
  const [excess = 0, ...others] = excessesIn(run.handle.status()).sort((a, b) => b - a);
  const step = excess > 0 && conversation().findLast(isStep);
  if (!step) return false;
  const limited = (step.calls ?? []).filter((call) => !run.admit({ ...step, calls: [call] })[0]);
  // With several limits spent, nothing tells which calls each one counted.
  return limited.slice(others.length > 0 ? 0 : -excess).some((call) => call.id === id);
}

/** For each limit on tool calls that is spent, the calls beyond it. */
function excessesIn({ condition, observed = 0, limit = 0, children = [] }: Status): number[] {
  return condition === "maxToolCalls" && observed >= limit ? [observed - limit] : children.flatMap(excessesIn);
}
