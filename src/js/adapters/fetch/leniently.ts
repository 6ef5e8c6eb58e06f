/** What a provider or an SDK writes is not ours to refuse. */

import { HaltwiseError } from "../../core/errors.js";

/** What `read` returns, or undefined if it meets a message or a figure that cannot be so. */
export function leniently<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    return unlessInvalid(error);
  }
}

/** Throws any error but that of an invalid message. */
export function unlessInvalid(error: unknown): undefined {
  if (error instanceof HaltwiseError && error.code === "invalid_message") return undefined;
  throw error;
}
