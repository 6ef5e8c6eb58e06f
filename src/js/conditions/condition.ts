import { aBoolean, aFunction, anObject, anything, aSignal, expectOptions, optional } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { Json, Stop } from "../core/shapes.js";
import { Monitor, type StartOptions } from "../monitor/monitor.js";
import { type Predicate, Switch } from "../run/hosted.js";
import { Run } from "../run/run.js";
import { SETTINGS } from "../run/settings.js";
import { combine, leaf, load, policyOf, TREE, type Tree } from "./policy.js";

/**
 * When to stop. A condition is only a description, so one can serve many runs at once.
 *
 * It is not for subclassing: a condition of your own is a `FunctionalTermination`.
 */
export abstract class TerminationCondition {
  /** @internal */
  readonly [TREE]: Tree;
  #own: Run | undefined;

  /** @internal */
  protected constructor(tree: Tree, extra: readonly unknown[] = []) {
    if (!tree?.json)
      throw new HaltwiseError("invalid_policy", "A condition of your own is a FunctionalTermination, not a subclass");
    if (extra.some((argument) => argument !== undefined))
      throw new HaltwiseError("invalid_policy", `Too many arguments for a ${tree.json.type} condition`);
    this[TREE] = tree;
  }

  /** Fires when any of them does. No operand is changed, and each can be used again elsewhere. */
  or(...others: TerminationCondition[]): TerminationCondition {
    return new Combined(combine("or", this[TREE], others));
  }

  /**
   * Fires when all of them have, not necessarily on the same message: a part that has fired stays fired, and is fed no
   * more. A condition that cannot do its job, such as a test that throws, stops the run even inside an unmet `and`.
   */
  and(...others: TerminationCondition[]): TerminationCondition {
    return new Combined(combine("and", this[TREE], others));
  }

  /** Starts a run, with state of its own. The clocks start now. */
  start(options: StartOptions = {}): Monitor {
    const kinds = {
      snapshot: anything,
      rearm: optional(aBoolean),
      signal: optional(aSignal),
      clock: optional(aFunction),
      ...SETTINGS,
    };
    expectOptions(options, kinds);
    return Monitor.start(policyOf(this, "this"), options);
  }

  /** Uses the condition as a stateful object: `check` on a monitor of its own, which starts at first use. */
  check(messages: Message | readonly Message[]): Stop | null {
    return this.#ownRun().check(messages);
  }

  /** Like `check`, for a policy with an asynchronous test. */
  checkAsync(messages: Message | readonly Message[]): Promise<Stop | null> {
    return this.#ownRun().checkAsync(messages);
  }

  /** Whether the condition's own monitor has stopped. Runs from `start()` do not affect it. */
  get terminated(): boolean {
    return Boolean(this.#own?.tick());
  }

  /** Discards the condition's own monitor. */
  reset(): void {
    this.#own?.end();
    this.#own = undefined;
    for (const hosted of this[TREE].hosted) if (hosted instanceof Switch) hosted.reset();
  }

  /**
   * The policy, whole. Keys are the constructors' parameter and option names, and defaults are left out:
   * `{ type: "or", conditions: [{ type: "maxMessages", max: 10 }, { type: "marker", marker: "DONE" }] }`.
   */
  toJSON(): Json {
    return JSON.parse(JSON.stringify(this[TREE].json));
  }

  /**
   * Reads `toJSON()`'s form, or an AutoGen or AgentOpera component, as a value or as text. `functions` supplies the
   * test of each functional condition by its name.
   */
  static fromJSON(
    json: unknown,
    // biome-ignore lint/suspicious/noExplicitAny: each test has a state of its own type
    options: { functions?: Record<string, Predicate<any>> } = {},
  ): TerminationCondition {
    expectOptions(options, { functions: optional(anObject) });
    const tree = load(json, options.functions ?? {});
    return tree.json.type === "external" ? new ExternalTermination() : new Combined(tree);
  }

  #ownRun(): Run {
    this.#own ??= new Run(this[TREE]);
    return this.#own;
  }
}

class Combined extends TerminationCondition {
  constructor(tree: Tree) {
    super(tree);
  }
}

/** Stops when `set()` is called. To stop one run of many, cancel its monitor instead. Outcome: `cancelled`. */
export class ExternalTermination extends TerminationCondition {
  readonly #switch: Switch;

  constructor(...extra: []) {
    const created = new Switch();
    super(leaf("external", {}, {}, created), extra);
    this.#switch = created;
  }

  /** Fires at the next check of every run that is using this condition or, if there is none, of the next run. */
  set(): void {
    this.#switch.set();
  }
}
