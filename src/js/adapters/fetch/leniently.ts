/** A malformed message from a provider or an SDK must not fail the request, so these ignore that error. */

import { HaltwiseError } from "../../core/errors.js";

/** Returns the result of `read`, or undefined if it meets an invalid message or usage figure. */
export function leniently<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    return unlessInvalid(error);
  }
}

/** Rethrows any error except that of an invalid message. */
export function unlessInvalid(error: unknown): undefined {
  if (error instanceof HaltwiseError && error.code === "invalid_message") return undefined;
  throw error;
}
