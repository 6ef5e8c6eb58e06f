/** The `wrapUp` option, which teams and adapters share. */

import { aName, type Kind } from "../core/arguments.js";

const WRAP_UP =
  "This is your last response: the budget for this task is nearly spent, and you can call no more tools. " +
  "Give your best final answer from what you have, and say what is left undone.";

export const aWrapUp: Kind = [
  "true, false or the wording of the request",
  (value) => typeof value === "boolean" || aName[1](value),
];

/** The wording of the request for a final answer, if there is to be one. */
export function wordingOf(wrapUp: boolean | string | undefined): string | undefined {
  return wrapUp === true ? WRAP_UP : wrapUp || undefined;
}
