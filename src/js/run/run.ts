/**
 * The host's side of one run. The engine makes every decision; this reads the clock, makes each call on the engine and
 * acts on the news. `commands.ts` has what it can be asked to do. Users see it through `Monitor`, and teams, adapters
 * and calls use it directly.
 */

import { HaltwiseError, messageOf } from "../core/errors.js";
import { host } from "../core/host.js";
import type { Admission, Cause, Charge, EngineSettings, Json, News, Stop } from "../core/shapes.js";
import { copyJson } from "../engine/copy.js";
import type { CallRequest, Operation } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import { type Reply, RunHandle } from "../engine/run-handle.js";
import { CallerSignal, reasonOf } from "./caller-signal.js";
import { Clock } from "./clock.js";
import { RunCommands } from "./commands.js";
import { DeadlineWatcher } from "./deadline-watcher.js";
import { Events, type MonitorEvent } from "./events.js";
import { Feed } from "./feed.js";
import { OpenCalls } from "./open-calls.js";
import { accountsOf, type Payer } from "./payer.js";
import { Pricer } from "./pricer.js";
import type { Policy, RunSetup } from "./setup.js";
import { Verifier } from "./verifier.js";

const MAX_NESTING = 64;
/** The policy of a child that was given none. It never fires, since nobody can set its switch. */
const NO_POLICY: Policy = { json: { type: "external" }, hosted: [] };

let runsStarted = 0;

/** Watches only to arm the timer. Being one function, it is added once however often `signal` is read. */
const keepTime = () => {};

/** Frees what a parent holds for a child that was dropped with work in progress, and that has no deadline to end it. */
const dropped =
  globalThis.FinalizationRegistry && new FinalizationRegistry(([parent, id]: [Run, number]) => parent.forgetChild(id));

export class Run extends RunCommands {
  /** Set by the first subscription. */
  events: Events | undefined;
  /** The latest call that was asked for, and the latest charges. A recording needs more of them than events tell. */
  asked: [CallRequest, Admission] | undefined;
  charges: Charge[] | undefined;
  /** Its `Monitor`, once a user has been given one. */
  face: unknown;
  /** The stop that it had reached on resuming, if that waits for the results of its last step's tool calls. */
  readonly comingStop: Stop | null;
  readonly parent: Run | undefined;
  /** This run, and then the runs that it is inside. */
  readonly family: readonly Run[];
  readonly clock: Clock;
  readonly feed: Feed;
  readonly pricer: Pricer | undefined;
  readonly payer: Payer | undefined;
  readonly verifier: Verifier | undefined;

  readonly #id = ++runsStarted;
  readonly #handle: RunHandle;
  readonly #handles: readonly RunHandle[];
  readonly #pricing: RunSetup["pricing"];
  readonly #warnAt: number;
  readonly #pauseOuter: RunSetup["pauseOuter"];
  readonly #outerPauses: (() => void)[] = [];
  #stop: Stop | null = null;
  /** The stop is known, and those who wait for it have yet to be told. */
  #isStopping = false;
  /** Its first news is still to be taken in. */
  #isLaunching = false;
  #isRegistered = false;
  #calls: OpenCalls | undefined;
  #callers: CallerSignal[] | undefined;
  #watcher: DeadlineWatcher | undefined;
  #controller: AbortController | undefined;
  #settled: Promise<Stop> | undefined;

  constructor(policy: Policy = NO_POLICY, setup: RunSetup = {}) {
    super();
    const { snapshot, snapshotPath: path = "snapshot", parent, verify, isTeam, willWrapUp, isRecorded } = setup;
    this.parent = parent;
    this.family = parent ? [this, ...parent.family] : [this];
    if (this.family.length > MAX_NESTING + 1)
      throw new HaltwiseError("limit_exceeded", `Runs may be nested at most ${MAX_NESTING} deep`);
    this.clock = parent?.clock ?? new Clock(setup.clock);
    this.#pauseOuter = setup.pauseOuter;
    this.#warnAt = setup.warnAt ?? 0.8;
    this.#pricing = setup.pricing ?? (parent ? parent.#pricing : undefined);
    if (typeof this.#pricing === "function") this.pricer = new Pricer(this.#pricing, (e) => this.fail(e, "pricing"));
    if (verify) this.verifier = new Verifier(this, verify, setup);
    const accounts = accountsOf(setup.budgets, parent?.payer?.accounts);

    const settings: EngineSettings = {};
    if (isTeam) settings.isTeam = true;
    if (willWrapUp) settings.willWrapUp = true;
    if (isRecorded) settings.isRecorded = true;
    if (typeof setup.pricing === "object") settings.pricing = copyJson(setup.pricing, "pricing") as never;
    if (verify) settings.maxRejections = setup.maxRejections ?? 3;
    const saved =
      snapshot === undefined
        ? undefined
        : { snapshot: copyJson(snapshot, path, "invalid_snapshot"), path, rearm: setup.rearm ?? false };
    this.#handle = new RunHandle(policy, settings, saved);
    this.#handles = this.family.map((run) => run.#handle);
    this.feed = new Feed(this, policy.hosted);

    // What the launch finds waits for `onStart`, so that a subscriber sees even a run that is stopped from the start.
    const launched = this.#cross(operations.launch(this.#id));
    this.#isLaunching = true;
    try {
      for (const number of policy.hosted.keys()) this.feed.restartTest(number);
      this.payer = accounts[0]?.payerFor(this, accounts);
      if (this.payer) this.act(operations.observe(this.#warnAt));
      setup.onStart?.(this);
    } catch (error) {
      this.act(operations.end("end", "error", messageOf(error)));
      throw error;
    } finally {
      this.#isLaunching = false;
      this.#takeIn(launched);
    }
    this.comingStop = saved ? this.read("comingStop") : null;
    if (setup.signal) this.cancelOn(setup.signal);
  }

  /** The stop, without checking the deadlines. */
  get stop(): Stop | null {
    return this.#stop;
  }

  /** Whether the stop came while work was in progress, which must be aborted. */
  get isInterrupted(): boolean {
    return this.#handle.readout.isInterrupted;
  }

  /** The time on the clock at which the run next needs a `tick`. */
  get dueAt(): number {
    return this.#handle.readout.dueAt;
  }

  get calls(): OpenCalls {
    this.#calls ??= new OpenCalls(this);
    return this.#calls;
  }

  get hasOpenCalls(): boolean {
    return this.#calls?.isAnyOpen ?? false;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    this.watch(keepTime);
    if (this.tick() && this.isInterrupted) this.#controller.abort(this.abortReason());
    return this.#controller.signal;
  }

  get settled(): Promise<Stop> {
    if (host.hasRequests) this.#settled = undefined;
    this.#settled ??= new Promise<void>((resolve) => {
      if (this.tick()) resolve();
      else this.watch(() => this.#stop && resolve());
    }).then(async () => {
      await this.#calls?.paid();
      return this.#stop as Stop;
    });
    return this.#settled;
  }

  /** What a signal is aborted with when the run gives up on some work. */
  abortReason(): DOMException {
    return new DOMException(this.#stop?.reason, "AbortError");
  }

  /**
   * Makes a call on the engine. `onResult` may queue events, which come before those of the call's news. Only then does
   * anything run that may be a user's code.
   */
  act<T>(operation: Operation<T>, onResult?: (result: T) => void): T {
    for (const run of this.family) run.payer?.keepCurrent();
    // Subscribers must get any earlier stop before they get this call.
    if (onResult && this.events && !this.#stop) this.isOver();
    const reply = this.#cross(operation);
    const result = (reply?.[0] ?? null) as T;
    onResult?.(result);
    this.#takeIn(reply);
    return result;
  }

  /** Whether the run has stopped, as of now. It crosses into the engine only if something may have stopped it. */
  isOver(): boolean {
    const now = this.clock.now();
    const mayHaveStopped = (run: Run) => run.#stop || now >= run.dueAt || run.#callers?.some((c) => c.signal.aborted);
    return (this.family.some(mayHaveStopped) ? this.tick() : this.#stop) !== null;
  }

  /** Has `signal` cancel the run. */
  cancelOn(signal: AbortSignal): void {
    if (this.#stop || this.#callers?.some((caller) => caller.signal === signal)) return;
    this.#callers ??= [];
    this.#callers.push(CallerSignal.join(signal, this));
    this.#checkCallerSignals();
    this.#updateWatch();
  }

  pause(): void {
    this.act(operations.pause(true));
    if (this.#pauseOuter && !this.#stop) this.#outerPauses.push(this.#pauseOuter());
  }

  resume(): void {
    this.act(operations.pause(false));
    this.#outerPauses.pop()?.();
    this.#watcher?.notify();
  }

  snapshot(): Json {
    const states = this.feed.hosted?.save() ?? [];
    for (const [number, state] of states.entries()) this.act(operations.setHostedState(number, state));
    const snapshot = this.act(operations.read("snapshot"));
    this.#handle.expectWhole();
    return snapshot;
  }

  subscribe(listener: (event: MonitorEvent) => void): () => void {
    if (!this.events) {
      this.act(operations.observe(this.#warnAt));
      this.events = new Events();
      if (this.#stop) this.events.close();
    }
    return this.events.subscribe(listener);
  }

  /** Sends a `warning` event that does not come from the engine. */
  warn(cause: Cause): void {
    this.events?.add({ type: "warning", cause });
    this.events?.deliver();
  }

  /** Arms the timer, and calls `listener` when the run stops or its clock restarts. Returns what ends the watch. */
  watch(listener: () => void): () => void {
    this.#watcher ??= DeadlineWatcher.of(this);
    const remove = this.#watcher.add(listener);
    this.#updateWatch();
    return () => {
      remove();
      this.#updateWatch();
    };
  }

  /** Frees whatever the run holds for a child that nobody can reach any more. */
  forgetChild(id: number): void {
    try {
      this.act(operations.forget(id));
    } catch {
      // Its clock is broken, which is for its own next call to report.
    }
  }

  /** Lets go of a run that has no timer, parent or child, and that nothing will use again. */
  discard(): void {
    if (!this.#stop) this.feed.hosted?.close();
    this.#handle.discard();
  }

  /** Makes the call itself, after any cancellation that came before it. */
  #cross<T>(operation: Operation<T>): Reply<T> | undefined {
    for (const run of this.family) run.#checkCallerSignals();
    return RunHandle.act(this.#handles, this.clock.now(), operation);
  }

  /** Records what every run in the family has learned, and only then tells anyone. */
  #takeIn(reply: Reply<unknown> | undefined): void {
    const { family } = this;
    for (let level = family.length - 1; level >= 0; level--) (family[level] as Run).#record(reply?.[level + 1] as News);
    for (let level = family.length - 1; level >= 0; level--) (family[level] as Run).#react();
  }

  #record(news: News | null | undefined): void {
    const { isStopped, isLost } = this.#handle.readout;
    if (news) {
      this.charges = news.charges;
      for (const charge of news.charges) this.#recordCharge(charge);
      for (const cause of news.warnings ?? []) this.events?.add({ type: "warning", cause });
      if (news.listening) this.feed.hosted?.listen(news.listening);
      if (news.claim && this.verifier) this.verifier.claim = news.claim;
      this.#calls?.hear(news);
    }
    if (!isStopped || this.#stop || (this.#isLaunching && !news?.stop)) return;
    // The news of a stop is missed if the stack overflows just as it arrives.
    const stop = news?.stop ?? (RunHandle.act([this.#handle], 0, operations.read("stop"))?.[0] as Stop);
    if (isLost) this.#calls?.loseAll();
    this.events?.add({ type: "stop", stop });
    this.#stop = stop;
    this.#isStopping = true;
  }

  #recordCharge(charge: Charge): void {
    const { kind, usage } = charge;
    if (charge.call !== undefined) {
      this.#calls?.charge(charge);
      return;
    }
    if (kind !== "child") this.payer?.charge(charge);
    if (kind === "usage" || kind === "child" || this.#stop) this.events?.addUsage(usage);
  }

  #react(): void {
    if (this.parent && this.#isRegistered !== this.#handle.readout.isAwaited) {
      this.#isRegistered = !this.#isRegistered;
      if (this.#isRegistered) dropped?.register(this, [this.parent, this.#id], this);
      else dropped?.unregister(this);
    }
    const hasJustStopped = this.#isStopping;
    this.#isStopping = false;
    if (hasJustStopped) this.#release();
    this.#watcher?.update();
    this.events?.deliver();
    this.#calls?.react();
    if (!hasJustStopped) return;
    if (this.isInterrupted) this.#controller?.abort(this.abortReason());
    this.#watcher?.notify();
    for (const resume of this.#outerPauses.splice(0)) resume();
    if (this.#handle.readout.isLost) this.parent?.forgetChild(this.#id);
  }

  #release(): void {
    this.feed.hosted?.close();
    for (const caller of this.#callers ?? []) caller.leave(this);
    this.#callers = undefined;
    this.#handle.retire();
  }

  #updateWatch(): void {
    for (const caller of this.#callers ?? []) caller.setWatched(this, this.#watcher?.isWatching ?? false);
    this.#watcher?.update();
  }

  /** Cancels the run as of the moment when a caller's signal aborted, if one has. */
  #checkCallerSignals(): void {
    const caller = this.#callers?.find(({ signal }) => signal.aborted);
    if (!caller) return;
    const { signal, abortedAt } = caller;
    const time = abortedAt !== undefined && this.clock.hasTimers ? this.clock.at(abortedAt) : this.clock.now();
    this.#takeIn(RunHandle.act(this.#handles, time, operations.cancel(reasonOf(signal), false)));
  }
}
