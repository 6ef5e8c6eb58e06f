/** Runs a policy over recorded runs. */

import type { TerminationCondition } from "../conditions/condition.js";
import { hasLeaf, policyOf, type Tree } from "../conditions/policy.js";
import type { Stop } from "../core/shapes.js";
import { isGood, type Score, scorer } from "./engine.js";
import { at } from "./place.js";
import { play } from "./play.js";
import { runsOf } from "./run.js";
import { toScript } from "./script.js";
import type { Run, RunInput, RunOutcome } from "./types.js";

/** What a policy would have done to one run. */
export type ReplayedRun = {
  id: string;
  /** How the run really ended. */
  outcome: RunOutcome;
  /** The model responses that it took. */
  steps: number;
  /** The stop, or null if the policy lets the whole run through. A cause's `messageIndex` is into the run's messages. */
  stop: Stop | null;
  /** The last step that would have been taken, from 1. It is 0 for a stop before the first. */
  stoppedAfterStep: number | null;
  /** It would have been stopped when another step followed, and not only by an error. */
  cut: boolean;
  /** The tokens that it took. */
  tokens: number;
  /** The tokens of the steps after the cut. */
  tokensSaved: number;
  /** Some of those tokens are estimated from the text. */
  estimated: boolean;
  /** The policy's time conditions, if the run has no timestamps, and its loop condition, if it has no text. */
  notJudged: ("timeout" | "idle" | "loop")[];
};

/** The totals of a replay. */
export type Summary = Score & {
  runs: number;
  /** Some run's tokens are estimated. */
  estimated: boolean;
  /** The runs in which a condition was not judged, or that only an error stopped. */
  notJudged: number;
};

/** What `replay` returns, and `haltwise replay --json` prints. */
export type Replay = { runs: ReplayedRun[]; summary: Summary };

/** Says where `condition` would have stopped each run, and what that would have cut and saved. */
export function replay(condition: TerminationCondition, runs: Iterable<RunInput>): Replay {
  const replayer = new Replayer(condition);
  const replayed = Array.from(runsOf(runs), ([run, place]) => at(place, () => replayer.add(run)));
  return { runs: replayed, summary: replayer.summary() };
}

/**
 * Whether the run was stopped only because the policy could not check it, as when usage has no price.
 * @internal
 */
export function isFault(stop: Stop | null): boolean {
  return stop?.causes.every((cause) => cause.outcome === "error") ?? false;
}

/**
 * A replay that takes runs one at a time, and keeps none.
 * @internal
 */
export class Replayer {
  readonly #policy: Tree;
  readonly #watched: ReplayedRun["notJudged"];
  readonly #tally = new (scorer().Tally)();
  readonly #totals = { runs: 0, estimated: false, notJudged: 0 };

  constructor(condition: TerminationCondition) {
    this.#policy = policyOf(condition, "condition");
    this.#watched = (["timeout", "idle", "loop"] as const).filter((type) => hasLeaf(this.#policy.json, type));
  }

  add(run: Run): ReplayedRun {
    const { id, outcome } = run;
    const script = toScript(run);
    const { totals, estimated, hasTimes, hasText } = script;
    const { stop, after } = play(this.#policy, script);
    const saved = this.#tally.add(isGood(outcome), new Float64Array(totals), isFault(stop) ? null : after);
    const notJudged = this.#watched.filter((type) => !(type === "loop" ? hasText : hasTimes));
    this.#totals.runs++;
    this.#totals.estimated ||= estimated;
    if (notJudged.length || isFault(stop)) this.#totals.notJudged++;
    return {
      id,
      outcome,
      steps: totals.length,
      stop,
      stoppedAfterStep: after,
      cut: saved !== undefined,
      tokens: totals.at(-1) ?? 0,
      tokensSaved: saved ?? 0,
      estimated,
      notJudged,
    };
  }

  summary(): Summary {
    return { ...this.#totals, ...(this.#tally.score() as Score) };
  }
}
