/** The runs that `replay` and `tune` are given. */

import { type Place, unreadable } from "./place.js";
import { runOrThrow } from "./read/found.js";
import { notARun, readValue } from "./read/value.js";
import type { Run, RunInput } from "./types.js";

/** The runs that a caller passes, one at a time, each with its place for errors. */
export function* runsOf(runs: Iterable<RunInput>): Generator<[Run, Place]> {
  if (typeof runs !== "object" || typeof runs?.[Symbol.iterator] !== "function") {
    throw unreadable({ file: "", path: "runs" }, "must be a list of runs, as readRuns gives", "invalid_argument");
  }
  let index = 0;
  for (const run of runs) {
    const place = { file: "", path: `runs[${index++}]` };
    // A file's empty list is no run, but a caller's is one with no messages.
    const value = Array.isArray(run) && !run.length ? { messages: run } : run;
    for (const found of readValue(value, place, `run ${index}`) ?? [notARun(place)]) yield [runOrThrow(found), place];
  }
}
