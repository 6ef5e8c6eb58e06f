/** The leaves that only JavaScript can test: a user's function, and an external switch. */

import { messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { Json } from "../core/shapes.js";
import { copyJson } from "../engine/copy.js";
import { tickQuietly } from "./caller-signal.js";
import type { Clock } from "./clock.js";

/**
 * The test of a `FunctionalTermination`. It gets the new messages and this run's state, which it may change. It
 * returns true or a reason to stop, and false to go on.
 */
export type Predicate<S> = (messages: readonly Message[], state: S) => boolean | string | Promise<boolean | string>;

/** What a condition keeps for such a leaf, to be shared by all runs. @internal */
export interface HostedLeaf {
  /** `state` is the initial one or a snapshot's. */
  open(state: Json, run: Ticking): OpenLeaf;
}

/** A run, as far as its leaves know it. @internal */
export type Ticking = {
  readonly clock: Clock;
  tick(): unknown;
  read(part: "secondsToLive"): number | null;
};

/** The most runs that a switch keeps, so that abandoned ones can be collected. */
const MAX_RECENT = 64;

/** Such a leaf in one run. @internal */
export interface OpenLeaf {
  /** With no messages, nothing was said and only switches are looked at. */
  test(messages: readonly Message[] | undefined): unknown;
  save(): Json;
  close?(): void;
}

/** What a leaf found, if not "go on". @internal */
export type TestResult = { number: number; reason: string | undefined; isBroken: boolean; error?: unknown };

/** @internal */
export function hostedTest(predicate: Predicate<never>): HostedLeaf {
  return {
    open: (state) => ({
      test: (messages) => messages !== undefined && predicate(messages, state as never),
      save: () => copyJson(state, "state"),
    }),
  };
}

/** The switch of an `ExternalTermination`. @internal */
export class Switch implements HostedLeaf {
  readonly #recent = new Set<Ticking>();
  /** Runs that are too old to be kept, and are not known to have stopped. */
  #older = 0;
  /** Those of them that have no deadline, which alone may last for ever. */
  readonly #endless = new WeakSet<Ticking>();
  #endlessCount = 0;
  /** When the last of the others' deadlines passes. */
  #lastDeadline: { clock: Clock; time: number } | undefined;
  readonly #closed = new WeakSet<Ticking>();
  #sets = 0;
  /** It was set while no run was using it. */
  #isWaiting = false;
  #isWaking = false;
  #claimedBy: object | undefined;

  set(): void {
    if (!this.#isWaking) this.#wake();
    this.#sets++;
    const last = this.#older > 0 ? this.#lastDeadline : undefined;
    const isInUse = this.#recent.size > 0 || this.#endlessCount > 0 || (last && last.clock.now() < last.time);
    this.#isWaiting ||= !isInUse;
  }

  /** A run that nobody waits on learns only now of a deadline or a parent's stop, and then is using this no more. */
  #wake(): void {
    this.#isWaking = true;
    for (const run of [...this.#recent]) tickQuietly(run);
    this.#isWaking = false;
  }

  reset(): void {
    this.#isWaiting = false;
  }

  open(wasSet: Json, run: Ticking): OpenLeaf {
    if (this.#isWaiting) this.#claimedBy = run;
    this.#isWaiting = false;
    const [oldest = run] = this.#recent.add(run);
    if (this.#recent.size > MAX_RECENT) this.#letGoOf(oldest);
    let seen = wasSet === true || this.#claimedBy === run ? -1 : this.#sets;
    let setsAtClose: number | undefined;
    return {
      test: () => {
        const isSet = seen !== this.#sets;
        seen = this.#sets;
        return isSet;
      },
      save: () => seen !== (setsAtClose ?? this.#sets),
      close: () => {
        setsAtClose = this.#sets;
        // A policy may have the same switch twice.
        if (this.#closed.has(run)) return;
        this.#closed.add(run);
        if (!this.#recent.delete(run)) this.#older--;
        if (this.#endless.delete(run)) this.#endlessCount--;
      },
    };
  }

  #letGoOf(run: Ticking): void {
    let deadline: { clock: Clock; time: number } | undefined;
    try {
      const seconds = run.read("secondsToLive");
      if (typeof seconds === "number") deadline = { clock: run.clock, time: run.clock.now() + seconds };
    } catch {
      // Its clock is broken, which is for its own next call to report.
    }
    // Reading it may have shown that it has stopped.
    if (!this.#recent.delete(run)) return;
    this.#older++;
    if (!deadline) {
      this.#endless.add(run);
      this.#endlessCount++;
    } else if (deadline.time > (this.#lastDeadline?.time ?? Number.NEGATIVE_INFINITY) || this.#older === 1) {
      this.#lastDeadline = deadline;
    }
  }
}

/** A run's hosted leaves, numbered as the engine numbers them. @internal */
export class Hosted {
  readonly #leaves: readonly HostedLeaf[];
  readonly #run: Ticking;
  readonly #open: OpenLeaf[] = [];
  /** For each leaf, whether it should still be tested, once the engine has said. */
  #listening: readonly boolean[] | undefined;
  /** Tests that are on the stack. A check that one of them makes does not run it again. */
  readonly #running = new Set<OpenLeaf>();

  constructor(leaves: readonly HostedLeaf[], run: Ticking) {
    this.#leaves = leaves;
    this.#run = run;
  }

  get isTesting(): boolean {
    return this.#running.size > 0;
  }

  /** Starts a leaf with its first state, or with a snapshot's. */
  open(number: number, state: Json): void {
    this.#open[number] = (this.#leaves[number] as HostedLeaf).open(state, this.#run);
  }

  listen(listening: readonly boolean[]): void {
    this.#listening = listening;
  }

  save(): Json[] {
    return this.#open.map((leaf) => leaf.save());
  }

  close(): void {
    for (const leaf of this.#open) leaf.close?.();
  }

  /** Runs the tests of the leaves that listen. A promise stands for a test that has not finished yet. */
  test(messages: readonly Message[] | undefined): Answer[] {
    return this.#open.map((leaf, number) => {
      if (this.#running.has(leaf) || this.#listening?.[number] === false) return undefined;
      const broken = (error: unknown): TestResult => ({ number, reason: messageOf(error), isBroken: true, error });
      const judge = (found: unknown): TestResult | undefined =>
        found ? { number, reason: typeof found === "string" ? found : undefined, isBroken: false } : undefined;
      this.#running.add(leaf);
      try {
        const found = leaf.test(messages);
        const isPromise = typeof (found as PromiseLike<unknown> | null)?.then === "function";
        return isPromise ? Promise.resolve(found).then(judge, broken) : judge(found);
      } catch (error) {
        return broken(error);
      } finally {
        this.#running.delete(leaf);
      }
    });
  }
}

/** @internal */
export type Answer = TestResult | undefined | Promise<TestResult | undefined>;

/** The results for a check that cannot wait. @internal */
export function withoutWaiting(answers: Answer[]): (TestResult | undefined)[] {
  const reason = "it returned a promise, which needs checkAsync() in place of check()";
  return answers.map((answer, number) => (answer instanceof Promise ? { number, reason, isBroken: true } : answer));
}
