/** What a run is told each time that it starts or resumes. */

import { aCount, aFunction, aList, isObject, type Kind, optional } from "../core/arguments.js";
import type { Cause, CompletionSignal, Price, Usage } from "../core/shapes.js";

/** Prices by the name of a model. An entry also serves that model's dated releases, and routers' names for it. */
export type Prices = Record<string, Price>;

/**
 * What usage costs: a table, or a function that returns null for a cost that it does not know. Under a limit or a
 * budget on cost, an unknown cost ends the run as `error`. A function is also asked at the start of each call, for no
 * output and for the cap, which gives the rate in mid-stream.
 */
export type Pricing = ((usage: Usage) => number | null) | Prices;

/** A claim that the work is done, as `verify` receives it. */
export type Claim = {
  /** The latest reply that says something, less its marker. */
  answer: string | null;
  /** What proposes completion. A model that just stopped gives the one cause `end`. */
  causes: Cause[];
  /** The latest declaration, if an agent made one. */
  completion?: CompletionSignal;
  /** Aborts if the run stops meanwhile, as at a timeout. */
  signal: AbortSignal;
};

/** An account from `budget.for(id)`, in `haltwise/budget`. */
export type BudgetAccount = { read(): Promise<unknown> };

/** The settings of a run whose monitor is an `M`. Users know this as `RunSettings`. */
export type Settings<M> = {
  /** Fills `usage.cost` where the provider states none, ahead of a `CostTermination`'s prices. Children inherit it. */
  pricing?: Pricing;
  /**
   * Every model call of the run and of its children is paid from all of these, which must share one store. A child's
   * add to its parent's. An account that refuses a call stops only the run that asked, and resuming lifts that stop.
   */
  budgets?: readonly BudgetAccount[];
  /**
   * Your own check of each claim that the work is done. Return true to accept it. Return a string, or false, to send it
   * back: the model is told, and the run goes on within its limits. If it throws, the outcome is `error`. To ask a
   * model from here, use a child monitor. Children do not inherit it.
   *
   * @example
   * verify: async () => (await runTests()).failures.join("\n") || true
   */
  verify?(claim: Claim): boolean | string | Promise<boolean | string>;
  /** How many rejections the model may answer. The next ends the run as `failed`, with the cause `verify`. Default 3. */
  maxRejections?: number;
  /** The share of a limit or a budget at which one `warning` event is sent for it. Default 0.8. */
  warnAt?: number;
  /** Called before the run sees anything. It is the place to subscribe, record and instrument. */
  onStart?(monitor: M): void;
};

/** For `expectOptions`. @internal */
export const SETTINGS: Record<keyof Settings<never>, Kind> = {
  pricing: optional(["a function or a table of prices", (value) => typeof value === "function" || isObject(value)]),
  budgets: optional(aList),
  verify: optional(aFunction),
  maxRejections: optional(aCount),
  warnAt: optional([
    "a number above 0, and at most 1",
    (value) => typeof value === "number" && value > 0 && value <= 1,
  ]),
  onStart: optional(aFunction),
};
