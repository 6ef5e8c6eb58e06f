/** The binary that scores and tunes, compiled at first use. The monitors that it scores are the main engine's. */

import { HaltwiseError } from "../core/errors.js";
import { engine } from "../engine/load.js";
import { unpack } from "../engine/unpack.js";
import * as glue from "../generated/replay.js";
import binary from "../generated/replay-packed.js";
import type { RunOutcome } from "./types.js";

/** What a policy did to some runs. A run is cut if it is stopped when another step would have followed. */
export type Share = {
  runs: number;
  cut: number;
  steps: number;
  stepsSaved: number;
  tokens: number;
  tokensSaved: number;
};

/** What a policy did to good runs, to failed runs, and to runs of unknown outcome. */
export type Score = { good: Share; failed: Share; unknown: Share };

let started = false;

/** @internal */
export function scorer(): typeof glue {
  if (started) return glue;
  // Where WebAssembly is forbidden, this is the error that says what to do.
  engine();
  glue.initSync({ module: unpack(binary) });
  glue.setErrorFactory((code, cause, path) => new HaltwiseError(code, cause, { path }));
  started = true;
  return glue;
}

/** @internal */
export const isGood = (outcome: RunOutcome) => (outcome === "unknown" ? undefined : outcome === "success");
