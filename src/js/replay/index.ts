/** `haltwise/replay`: try a policy on recorded runs, or find the one that suits them. */

import "../entries/index.js";

export type { Score, Share } from "./engine.js";
export { readRuns } from "./read/index.js";
export { type Replay, type ReplayedRun, replay, type Summary } from "./replay.js";
export { type Tuning, tune } from "./tune.js";
export type { RecordedMessage, Run, RunInput, RunOutcome } from "./types.js";
