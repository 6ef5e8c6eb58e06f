/** What a model is told by the library, in a team, an adapter and a plain loop alike. */

import { aName, type Kind } from "../core/arguments.js";
import type { Refusal } from "../core/shapes.js";

/** In place of the result of a tool call that must not run. */
export const REFUSALS: Record<Refusal, string> = {
  stopped: "Not run: the run has stopped.",
  cutShort: "Not run: the response was cut short, so the arguments may be incomplete.",
  badEnding: "Not run: the response was blocked or malformed, so the arguments cannot be trusted.",
  repeated: "Not run: the response repeats itself.",
  overLimit: "Not run: the limit on tool calls has been reached.",
};

/** In place of a result that never came. */
export const UNFINISHED =
  "This call was not finished: the run stopped or moved on before it had a result. It may have taken effect.";

const WRAP_UP =
  "This is your last response: the budget for this task is nearly spent, and you can call no more tools. " +
  "Give your best final answer from what you have, and say what is left undone.";

/** In place of a result that earlier messages lack. */
export const LEFT_OPEN = "This call was not approved, or not finished, before the conversation moved on.";

/** The `wrapUp` option. */
export const aWrapUp: Kind = [
  "true, false or the wording of the request",
  (value) => typeof value === "boolean" || aName[1](value),
];

/** The wording of the request for a final answer, if there is to be one. */
export function wordingOf(wrapUp: boolean | string | undefined): string | undefined {
  return wrapUp === true ? WRAP_UP : wrapUp || undefined;
}
