import { beginCall, type CallOptions } from "../call/begin.js";
import type { ModelCall } from "../call/model-call.js";
import type { TerminationCondition } from "../conditions/condition.js";
import { policyOf } from "../conditions/policy.js";
import {
  aBoolean,
  aCount,
  aFunction,
  anything,
  aString,
  expect,
  expectOptions,
  mismatch,
  optional,
} from "../core/arguments.js";
import type { Delta, Message } from "../core/message.js";
import type { Advice, Json, Outcome, Remaining, Status, Stop, Usage } from "../core/shapes.js";
import type { MonitorEvent } from "../run/events.js";
import { Run } from "../run/run.js";
import { SETTINGS, type Settings } from "../run/settings.js";
import type { Policy, RunSetup } from "../run/setup.js";

/** Accepted wherever a run starts. Snapshots contain none of these, so pass them again on resuming. */
export type RunSettings = Settings<Monitor>;

const CALL_OPTIONS = {
  source: optional(aString),
  model: optional(aString),
  prompt: anything,
  inputTokens: optional(aCount),
  maxOutputTokens: optional(aCount),
  minOutputTokens: optional(aCount),
  wrapUp: optional(aBoolean),
};

/** How to start a run. */
export type StartOptions = RunSettings & {
  /**
   * Carries on the run that `Monitor.snapshot()` saved; the time in between is free. Its stop stands, unless it was
   * cancelled, an error, a handoff, a silence or a budget's. The policy may differ only in its prices and its numeric
   * limits, which are checked afresh. Whoever has a snapshot can edit it, so keep it on the server if it guards your
   * money.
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
  /** The runs that were started under it, if it is lent to a tool that may time out. @internal */
  declare children?: Monitor[];

  private constructor(run: Run) {
    this.#run = run;
  }

  /** Starts a run, and passes its monitor to `onStart`. @internal */
  static start(policy: Policy | undefined, { onStart, ...setup }: Omit<RunSetup, "onStart"> & RunSettings): Monitor {
    return Monitor.of(new Run(policy, { ...setup, onStart: onStart && ((run) => onStart(Monitor.of(run))) }));
  }

  /** The one monitor of a run. @internal */
  static of(run: Run): Monitor {
    run.face ??= new Monitor(run);
    return run.face as Monitor;
  }

  /** A monitor of the same run for one tool call, and the function that ends the pauses made through it. @internal */
  static lend(monitor: Monitor): [Monitor, () => void] {
    const lent = new Monitor(monitor.#run);
    let pauses = 0;
    let isOver = false;
    lent.pause = () => {
      if (isOver) return;
      pauses++;
      monitor.pause();
    };
    lent.resume = () => {
      if (pauses === 0) return;
      pauses--;
      monitor.resume();
    };
    const end = () => {
      isOver = true;
      while (pauses > 0) lent.resume();
    };
    return [lent, end];
  }

  /** The run behind a monitor that a user passed at `path`. @internal */
  static runOf(monitor: unknown, path: string): Run {
    if (typeof monitor === "object" && monitor !== null && #run in monitor) return monitor.#run;
    throw mismatch(monitor, "a Monitor, from condition.start()", path);
  }

  /**
   * Asks leave for one model call, and reserves its input and output against the run's limits, its parents' and its
   * budgets. It waits if the call fits only once other calls have ended. It returns null if the run has stopped, or
   * stops now because the call cannot be afforded. Any number of calls may be open at once.
   *
   * @example
   * for (let call; (call = await monitor.beginCall({ model, prompt: messages })); ) {
   *   const reply = await ask(messages, { maxTokens: call.maxOutputTokens, signal: call.signal });
   *   await call.end(reply);
   * }
   */
  beginCall(options: CallOptions & { maxOutputTokens: number }): Promise<ModelCall<number> | null>;
  beginCall(options?: CallOptions): Promise<ModelCall | null>;
  async beginCall(options: CallOptions = {}): Promise<ModelCall | null> {
    expectOptions(options, CALL_OPTIONS);
    return beginCall(this.#run, options);
  }

  /**
   * Says that the model has nothing more to do. `verify` decides, if there is one: after a rejection, give the model
   * the `feedback` and go on. Otherwise the run is `completed`, unless the last response was cut or refused, or the
   * policy waits for a marker or a declaration that has not come.
   */
  tryComplete(): Promise<{ stop: Stop } | { stop: null; feedback: string }> {
    return this.#run.tryComplete();
  }

  /**
   * Takes the messages that are new since the last call. Once stopped it returns the same stop, and still counts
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

  /** Advice for a model call that you make without `beginCall`, which reserves nothing. Only conditions that would stop the whole policy count, and a parent's. */
  advise(): Advice {
    this.#run.setRate();
    return this.#run.read("advice");
  }

  /** What is left of the tightest of the run's limits, its parents' and its budgets as last reported. */
  remaining(): Remaining {
    return this.#run.read("remaining");
  }

  /**
   * Calls `listener` with each event, at once and in order. One that throws is reported with `console.error`, and harms
   * nothing. Returns the function that unsubscribes.
   */
  subscribe(listener: (event: MonitorEvent) => void): () => void {
    expect(listener, aFunction, "listener");
    return this.#run.subscribe(listener);
  }

  /**
   * Resolves when the run has stopped and its budgets are settled, or their store has timed out. It never rejects, so it
   * suits `waitUntil`. Reading it arms the deadline's timer, as `signal` does.
   */
  get settled(): Promise<Stop> {
    return this.#run.settled;
  }

  /** The stop, or null while the run goes on. Reading it checks the deadlines. */
  get stop(): Stop | null {
    return this.#run.tick() ?? this.#run.comingStop;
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
    return this.#run.read("usage");
  }

  /** The policy as a tree, with each condition's figures. */
  status(): Status {
    return this.#run.read("status");
  }

  /** Stops the run now or, if `graceful`, at the next check, so that the step in progress finishes. */
  cancel(reason?: string, options: { graceful?: boolean } = {}): void {
    expect(reason, optional(aString), "reason");
    expectOptions(options, { graceful: optional(aBoolean) });
    this.#run.cancel(reason, options.graceful);
  }

  /** Ends the run, by default as `completed`, and aborts any call that is open. An earlier stop stands. */
  end(outcome?: Outcome, reason?: string): Stop {
    expect(outcome, optional(aString), "outcome");
    expect(reason, optional(aString), "reason");
    return this.#run.end(outcome, reason);
  }

  /** Pauses the clocks, a child's too, as while waiting for a person. Each call needs its own `resume()`. */
  pause(): void {
    this.#run.pause();
  }

  /** Ends a pause. */
  resume(): void {
    this.#run.resume();
  }

  /** Starts a sub-run. Its usage counts here too, once, and its messages do not. It is cancelled when this stops. */
  child(condition?: TerminationCondition, settings: RunSettings = {}): Monitor {
    expectOptions(settings, SETTINGS, "settings");
    const policy = condition === undefined ? undefined : policyOf(condition, "condition");
    const child = Monitor.start(policy, { ...settings, parent: this.#run });
    this.children?.push(child);
    return child;
  }

  /** Versioned JSON of all state, a response in progress included. Its size does not grow with the run. */
  snapshot(): Json {
    return this.#run.snapshot();
  }
}
