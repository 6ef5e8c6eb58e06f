/** Finds the policy that suits recorded runs. `src/replay/tune.rs` does the search. */

import type { TerminationCondition } from "../conditions/condition.js";
import {
  LoopTermination,
  MaxStepTermination,
  RepetitionTermination,
  TokenUsageTermination,
  ToolErrorTermination,
} from "../conditions/leaves.js";
import { policyOf, type Tree } from "../conditions/policy.js";
import { expectOptions, type Kind, optional } from "../core/arguments.js";
import { isGood, type Score, scorer } from "./engine.js";
import { at } from "./place.js";
import { play } from "./play.js";
import { runsOf } from "./run.js";
import { type Script, toScript } from "./script.js";
import type { Run, RunInput } from "./types.js";

/** A tuned policy and its evidence. */
export type Tuning = {
  /** Step, token, loop, tool error and repetition conditions, joined by `or`. One that would add no saving is left out. */
  policy: TerminationCondition;
  /** Each run scored by a policy tuned without it, which is what to expect of new runs. Null with only one good run. */
  crossValidated: Score | null;
  /** The policy's score on the runs that it was tuned on, which flatters it. */
  fitted: Score;
  /** Whether there were enough good runs to promise `maxFalseStops`. */
  enoughGoodRuns: boolean;
  /** Some run's tokens are estimated from its text. */
  estimated: boolean;
  /** For people: what the figures do not show. */
  warnings: string[];
};

type Tuned = {
  limits: Record<"maxSteps" | "maxTotalTokens" | "repeats" | "maxToolErrors", number | null> & { repetition: boolean };
  fitted: Score;
  crossValidated: Score | null;
  goodRunsNeeded: number | null;
};

const aShare: Kind = [
  "a share from 0 to 1, such as 0.01",
  (value) => typeof value === "number" && value >= 0 && value <= 1,
];

/** Finds the limits that save most of the failed runs' tokens while sparing good runs. The runs need outcomes. */
export function tune(
  runs: Iterable<RunInput>,
  options: {
    /** The share of new good runs that may be cut. Defaults to 0.01. */
    maxFalseStops?: number;
  } = {},
): Tuning {
  expectOptions(options, { maxFalseStops: optional(aShare) });
  const tuner = new Tuner(options.maxFalseStops);
  for (const [run, place] of runsOf(runs)) at(place, () => tuner.add(run));
  return tuner.finish();
}

/** The step after which each policy stops the run, or -1. The policies go from loose to strict. */
function stopsOf(policies: Tree[], script: Script): Int32Array {
  const stops = new Int32Array(policies.length).fill(-1);
  for (const [index, policy] of [...policies.entries()].reverse()) {
    const { after } = play(policy, script);
    // What a strict limit lets through, so does a looser one.
    if (after === null) break;
    stops[index] = after;
  }
  return stops;
}

/**
 * Takes runs one at a time, and keeps a few numbers a step.
 * @internal
 */
export class Tuner {
  readonly #share: number;
  readonly #samples = new (scorer().Samples)();
  readonly #loops = Array.from(scorer().Samples.loopRepeats(), (repeats) =>
    policyOf(new LoopTermination({ repeats }), ""),
  );
  readonly #toolErrors = Array.from(scorer().Samples.toolErrors(), (max) =>
    policyOf(new ToolErrorTermination(max), ""),
  );
  readonly #repetition = [policyOf(new RepetitionTermination(), "")];
  #estimated = false;

  constructor(maxFalseStops = 0.01) {
    this.#share = maxFalseStops;
  }

  add(run: Run): void {
    const { outcome } = run;
    const script = toScript(run);
    const stops = (policies: Tree[]) => stopsOf(policies, script);
    this.#samples.add(
      isGood(outcome),
      new Float64Array(script.totals),
      new Float64Array(script.needs),
      stops(this.#loops),
      stops(this.#toolErrors),
      stops(this.#repetition),
    );
    this.#estimated ||= script.estimated && outcome !== "unknown";
  }

  finish(): Tuning {
    const tuned = this.#samples.tune(this.#share) as Tuned;
    this.#samples.free();
    const { limits, fitted, crossValidated, goodRunsNeeded } = tuned;
    const { maxSteps, maxTotalTokens, repeats, maxToolErrors, repetition } = limits;
    const parts: TerminationCondition[] = [];
    if (maxSteps) parts.push(new MaxStepTermination(maxSteps));
    if (maxTotalTokens) parts.push(new TokenUsageTermination({ maxTotalTokens }));
    if (repeats) parts.push(new LoopTermination({ repeats }));
    if (maxToolErrors) parts.push(new ToolErrorTermination(maxToolErrors));
    if (repetition) parts.push(new RepetitionTermination());
    const policy = parts.reduce((all, part) => all.or(part));
    const enoughGoodRuns = goodRunsNeeded !== null && fitted.good.runs >= goodRunsNeeded;
    const warnings = this.#warnings(tuned, enoughGoodRuns);
    return { policy, crossValidated, fitted, enoughGoodRuns, estimated: this.#estimated, warnings };
  }

  #warnings({ limits, fitted, crossValidated, goodRunsNeeded }: Tuned, enough: boolean): string[] {
    const share = `${Number((100 * this.#share).toPrecision(6))}%`;
    const { runs } = fitted.good;
    const remedy =
      goodRunsNeeded === null ? "No number of runs can promise none." : `It takes ${goodRunsNeeded} good runs.`;
    const cut = crossValidated?.good.cut ?? 0;
    const notes: [applies: unknown, text: string][] = [
      [
        !enough,
        `Too few good runs to promise that at most ${share} are cut: with ${runs}, even a cap at the longest cuts about 1 in ${runs + 1} new ones. ${remedy}`,
      ],
      [
        enough && cut > this.#share * runs,
        `Cross-validation cut ${cut} of ${runs} good runs, which is more than ${share}.`,
      ],
      [
        !fitted.failed.cut,
        "No limit cuts a failed run and spares the good ones, so the policy only caps steps at the longest good run.",
      ],
      [fitted.unknown.runs, `Runs of unknown outcome played no part in the choice: ${fitted.unknown.runs}.`],
      [
        this.#estimated && limits.maxTotalTokens,
        "The token limit rests on estimates, which leave out whatever the runs do not record, such as tool definitions. Check it against real usage.",
      ],
    ];
    return notes.filter(([applies]) => applies).map(([, text]) => text);
  }
}
