import type { TerminationCondition } from "../conditions/condition.js";
import { policyOf } from "../conditions/policy.js";
import { aBoolean, aString, expect, expectOptions, mismatch, optional } from "../core/arguments.js";
import type { Delta, Message } from "../core/message.js";
import type { Advice, Json, Outcome, Status, Stop, Usage } from "../core/shapes.js";
import { Run } from "./run.js";

/** How to start a run. */
export type StartOptions = {
  /**
   * Carries on the run that `Monitor.snapshot()` saved; the time in between is free. Its stop holds, unless it was
   * cancelled, an error or a handoff. The policy may differ in its numeric limits, which are judged afresh, and in
   * nothing else. Whoever holds a snapshot can edit it, so keep it on the server if it guards your money.
   */
  snapshot?: Json;
  /**
   * With a snapshot: a new request on the same budget. It keeps the messages, steps, calls, tokens, cost and time that
   * were spent, and forgets every other condition's state.
   */
  rearm?: boolean;
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
  /** Seconds on a monotonic clock. Given one, the monitor sets no timers. */
  clock?: () => number;
};

/** A policy's state for one run. Get one from `condition.start()`. */
export class Monitor {
  readonly #run: Run;

  private constructor(run: Run) {
    this.#run = run;
  }

  /** @internal */
  static of(run: Run): Monitor {
    return new Monitor(run);
  }

  /** The run behind a monitor that a user passed at `path`. @internal */
  static runOf(monitor: unknown, path: string): Run {
    if (typeof monitor === "object" && monitor !== null && #run in monitor) return monitor.#run;
    throw mismatch(monitor, "a Monitor, from condition.start()", path);
  }

  /**
   * Takes the messages that are new since the last call. Once stopped it answers with the same stop, and still counts
   * usage. Bad input throws and changes nothing.
   */
  check(messages: Message | readonly Message[]): Stop | null {
    return this.#run.check(messages);
  }

  /** Like `check`, for a policy with an asynchronous test. A deadline or `cancel()` ends the wait for it. */
  checkAsync(messages: Message | readonly Message[]): Promise<Stop | null> {
    return this.#run.checkAsync(messages);
  }

  /**
   * Takes a piece of the response in progress. Its estimated tokens count until a message from the same source brings
   * the real usage, which undoes no stop.
   */
  delta(delta: Delta): Stop | null {
    return this.#run.delta(delta);
  }

  /** Counts spending that has no message, as by a paid tool. */
  addUsage(usage: Usage): Stop | null {
    return this.#run.addUsage(usage);
  }

  /** Ask this before a model call. Only conditions that would stop the whole policy count, and a parent's. */
  advise(): Advice {
    return this.#run.advise();
  }

  /** The stop, or null while the run goes on. Reading it judges the deadlines. */
  get stop(): Stop | null {
    return this.#run.tick();
  }

  /**
   * Aborts, with a `DOMException` named `AbortError`, only when work must be interrupted: at a deadline, by `cancel()`,
   * by a stop in `delta()` or by a parent's stop. A stop in `check()` leaves it alone, so a finished answer is never
   * lost. Reading it arms the deadline's timer, which keeps Node alive until the run stops.
   */
  get signal(): AbortSignal {
    return this.#run.signal;
  }

  /** All that the run and its children have spent, a response in progress included. */
  get usage(): Usage {
    return this.#run.handle.usage();
  }

  /** The policy as a tree, with each condition's figures. */
  status(): Status {
    this.#run.tick();
    return this.#run.handle.status();
  }

  /** Stops the run now or, if `graceful`, at the next check, so that the step in progress finishes. */
  cancel(reason?: string, options: { graceful?: boolean } = {}): void {
    expect(reason, optional(aString), "reason");
    expectOptions(options, { graceful: optional(aBoolean) });
    this.#run.cancel(reason, options.graceful);
  }

  /** Says that the run ended by itself, by default as `completed`. An earlier stop stands. */
  end(outcome?: Outcome, reason?: string): Stop {
    expect(outcome, optional(aString), "outcome");
    expect(reason, optional(aString), "reason");
    return this.#run.end(outcome, reason);
  }

  /** Holds the clocks, a child's too, as while waiting for a person. Each call needs its own `resume()`. */
  pause(): void {
    this.#run.pause();
  }

  /** Ends a pause. */
  resume(): void {
    this.#run.resume();
  }

  /** Starts a sub-run. Its usage counts here too, once, and its messages do not. It is cancelled when this stops. */
  child(condition?: TerminationCondition): Monitor {
    const policy = condition === undefined ? undefined : policyOf(condition, "condition");
    return new Monitor(new Run(policy, { parent: this.#run }));
  }

  /** Versioned JSON of all state, a response in progress included. Its size does not grow with the run. */
  snapshot(): Json {
    return this.#run.snapshot();
  }
}
