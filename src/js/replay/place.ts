/** Where in a recording something is, for errors and for the names of runs that have none. */

import { type ErrorCode, HaltwiseError } from "../core/errors.js";

/** `file` is empty for text that came from no file. */
export type Place = { file: string; line?: number; path?: string };

/** The error for a recording that is broken or ambiguous. */
export function unreadable(place: Place, cause: string, code: ErrorCode = "invalid_run"): HaltwiseError {
  const line = place.line === undefined ? "" : `${place.file ? ":" : "line "}${place.line}`;
  const path = [place.file + line, place.path].filter(Boolean).join(": ");
  return new HaltwiseError(code, cause, { path });
}

/** The place of a key, or of a path such as `[2].role`, inside the value at `place`. */
export function inside(place: Place, path: string): Place {
  const dot = place.path && path && !path.startsWith("[") ? "." : "";
  return { ...place, path: (place.path ?? "") + dot + path };
}

/** Runs `work`, and puts `place` in front of the place that its error names. */
export function at<T>(place: Place, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof HaltwiseError)) throw error;
    const cause = error.path ? error.message.slice(error.path.length + 2) : error.message;
    throw unreadable(inside(place, error.path?.replace(/^\./, "") ?? ""), cause, error.code);
  }
}
