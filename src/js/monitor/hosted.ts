/** The leaves that only JavaScript can test: a user's function, and an external switch. */

import { messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { Json } from "../core/shapes.js";
import { copyJson } from "../engine/copy.js";

/**
 * The test of a `FunctionalTermination`. It gets the new messages and this run's state, which it may change. It
 * answers true or a reason to stop, and false to go on.
 */
export type Predicate<S> = (messages: readonly Message[], state: S) => boolean | string | Promise<boolean | string>;

/** What a condition holds for such a leaf, to be shared by all runs. @internal */
export interface HostedLeaf {
  /** `state` is the initial one or a snapshot's. */
  open(state: Json, run: Ticking): OpenLeaf;
}

/** A run, as far as its leaves know it. @internal */
export type Ticking = { tick(): unknown };

/** The most runs that a switch holds on to, so that abandoned ones can be collected. */
const MAX_RECENT = 64;

/** Such a leaf in one run. @internal */
export interface OpenLeaf {
  /** With no messages, nothing was said and only switches are looked at. */
  test(messages: readonly Message[] | undefined): unknown;
  save(): Json;
  close?(): void;
}

/** What a leaf found, if not "go on". @internal */
export type Verdict = { number: number; reason: string | undefined; isBroken: boolean; error?: unknown };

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
  #runs = 0;
  readonly #recent = new Set<Ticking>();
  #sets = 0;
  /** It was set while no run was using it. */
  #isWaiting = false;
  #isWaking = false;
  #claimedBy: object | undefined;

  set(): void {
    if (!this.#isWaking) this.#wake();
    this.#sets++;
    this.#isWaiting ||= this.#runs === 0;
  }

  /** A run that nobody waits on learns only now of a deadline or a parent's stop, and then is using this no more. */
  #wake(): void {
    this.#isWaking = true;
    for (const run of [...this.#recent]) {
      try {
        run.tick();
      } catch {
        // Its clock is broken, which is for its own next call to report.
      }
    }
    this.#isWaking = false;
  }

  reset(): void {
    this.#isWaiting = false;
  }

  open(wasSet: Json, run: Ticking): OpenLeaf {
    if (this.#isWaiting) this.#claimedBy = run;
    this.#isWaiting = false;
    this.#runs++;
    const [oldest = run] = this.#recent.add(run);
    if (this.#recent.size > MAX_RECENT) this.#recent.delete(oldest);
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
        this.#runs--;
        this.#recent.delete(run);
      },
    };
  }
}

/** A run's hosted leaves, numbered as the engine numbers them. @internal */
export class Hosted {
  readonly leaves: readonly OpenLeaf[];
  /** Tests that are on the stack. A check that one of them makes does not run it again. */
  readonly #running = new Set<OpenLeaf>();

  constructor(leaves: readonly HostedLeaf[], run: Ticking, stateOf: (number: number) => Json) {
    this.leaves = leaves.map((leaf, number) => leaf.open(stateOf(number), run));
  }

  get isTesting(): boolean {
    return this.#running.size > 0;
  }

  /** Runs the tests of the leaves that listen. A promise stands for a test that has not answered yet. */
  test(messages: readonly Message[] | undefined, isListening: (number: number) => boolean): Answer[] {
    return this.leaves.map((leaf, number) => {
      if (this.#running.has(leaf) || !isListening(number)) return undefined;
      const broken = (error: unknown): Verdict => ({ number, reason: messageOf(error), isBroken: true, error });
      const judge = (found: unknown): Verdict | undefined =>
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
export type Answer = Verdict | undefined | Promise<Verdict | undefined>;

/** The verdicts for a check that cannot wait. @internal */
export function withoutWaiting(answers: Answer[]): (Verdict | undefined)[] {
  const reason = "it returned a promise, which needs checkAsync() in place of check()";
  return answers.map((answer, number) => (answer instanceof Promise ? { number, reason, isBroken: true } : answer));
}
