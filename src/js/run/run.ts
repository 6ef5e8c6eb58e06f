/**
 * The host's side of one run. The engine makes every decision; this reads the clock, makes each call on the engine and
 * acts on the news. Users see it through `Monitor`. Teams, adapters and calls use it directly.
 */

import { HaltwiseError, messageOf } from "../core/errors.js";
import { host } from "../core/host.js";
import type { Delta, Message } from "../core/message.js";
import type { Admission, Cause, Charge, EngineSettings, Json, News, Outcome, Stop, Usage } from "../core/shapes.js";
import { readBatch, readUsage } from "../engine/batch.js";
import { copyJson } from "../engine/copy.js";
import type { CallRequest, Operation } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import { type Reply, RunHandle } from "../engine/run-handle.js";
import { CallerSignal, reasonOf } from "./caller-signal.js";
import { Clock } from "./clock.js";
import { DeadlineWatcher } from "./deadline-watcher.js";
import { Events, type MonitorEvent } from "./events.js";
import { type CheckOptions, Feed } from "./feed.js";
import type { HostedLeaf } from "./hosted.js";
import { OpenCalls } from "./open-calls.js";
import { accountsOf, type Payer } from "./payer.js";
import { Pricer } from "./pricer.js";
import type { Settings } from "./settings.js";
import { Verifier } from "./verifier.js";

/** What a run needs of a condition. `characters` is the length of its JSON. */
export type Policy = { json: Json; hosted: readonly HostedLeaf[]; characters?: number };

export type RunSetup = Omit<Settings<never>, "onStart"> &
  Pick<EngineSettings, "isTeam" | "willWrapUp" | "isRecorded"> & {
    snapshot?: unknown;
    /** Where the snapshot was among the user's arguments, for errors. */
    snapshotPath?: string;
    rearm?: boolean | undefined;
    signal?: AbortSignal | undefined;
    clock?: (() => number) | undefined;
    parent?: Run | undefined;
    /** Pauses the outer run, and returns a function that resumes it. It is called for each pause of this run. */
    pauseOuter?: (() => () => void) | undefined;
    /** The answer that `verify` is shown, if the host has its own rule for that. */
    findAnswer?: () => string | null;
    /** Hears what the model must be told when `verify` rejects a claim. */
    onRejection?: (feedback: string) => void;
    /** Called with the run before it has checked its deadlines or its signal. */
    onStart?: ((run: Run) => void) | undefined;
  };

const MAX_NESTING = 64;
/** The policy of a child that was given none. It never fires, since nobody holds its switch. */
const NO_POLICY: Policy = { json: { type: "external" }, hosted: [] };

let runsStarted = 0;

/** Watches only to arm the timer. Being one function, it is added once however often `signal` is read. */
const keepTime = () => {};

/** Frees what a parent holds for a child that was dropped with work in progress, and that has no deadline to end it. */
const dropped = globalThis.FinalizationRegistry
  ? new FinalizationRegistry(([parent, id]: [Run, number]) => parent.forgetChild(id))
  : undefined;

export class Run {
  /** What a user's code threw, if that ended the run. */
  thrown: { error: unknown } | undefined;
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
  #outerPauses: (() => void)[] | undefined;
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
    if (typeof setup.pricing === "object") settings.pricing = copyJson(setup.pricing, "pricing") as never;
    if (verify) settings.maxRejections = setup.maxRejections ?? 3;
    if (isTeam || willWrapUp || isRecorded) Object.assign(settings, copyJson({ isTeam, willWrapUp, isRecorded }, ""));
    const saved =
      snapshot === undefined
        ? undefined
        : { snapshot: copyJson(snapshot, path, "invalid_snapshot"), path, rearm: setup.rearm ?? false };
    this.#handle = new RunHandle(policy, settings, saved);
    this.#handles = this.family.map((run) => run.#handle);
    this.feed = new Feed(this, policy.hosted);

    // What the launch finds waits for `onStart`, so that a subscriber hears even of a run that is stopped from the start.
    for (const run of this.family) run.#checkCallerSignals();
    const launched = RunHandle.act(this.#handles, this.clock.now(), operations.launch(this.#id));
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
    // Subscribers must hear of a stop that came before this call before they hear of the call.
    if (onResult && this.events && !this.#stop) this.isOver();
    for (const run of this.family) run.#checkCallerSignals();
    const reply = RunHandle.act(this.#handles, this.clock.now(), operation);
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

  /** Checks the deadlines. */
  tick(): Stop | null {
    this.act(operations.tick);
    return this.#stop;
  }

  check(input: Message | readonly Message[], options?: CheckOptions): Stop | null {
    if (this.feed.isPlain) this.act(operations.check(readBatch(input), options?.author, options?.awaitsResults));
    else this.feed.submit(this.feed.toCheck(input, options));
    return this.#stop;
  }

  async checkAsync(input: Message | readonly Message[], options?: CheckOptions): Promise<Stop | null> {
    await this.feed.submitAsync(this.feed.toCheck(input, options));
    return this.#stop;
  }

  /** A check between steps, which runs no user's test. It notices switches, and gives any verdict that was waiting. */
  poll(): Stop | null {
    this.feed.hearSwitches();
    this.act(operations.check(readBatch([])));
    return this.#stop;
  }

  delta(delta: Delta): Stop | null {
    this.feed.delta(delta);
    return this.#stop;
  }

  addUsage(input: Usage): Stop | null {
    const usage = readUsage(input);
    this.act(operations.addUsage(this.pricer?.price(usage) ?? usage));
    return this.#stop;
  }

  async tryComplete(): Promise<{ stop: Stop } | { stop: null; feedback: string }> {
    for (;;) {
      this.feed.hearSwitches();
      const feedback = this.act(operations.tryComplete);
      if (this.#stop) return { stop: this.#stop };
      if (feedback) return { stop: null, feedback };
      await this.verifier?.settle();
    }
  }

  cancel(reason?: string, isGraceful = false): void {
    this.act(operations.cancel(reason, isGraceful));
  }

  /** Has `signal` cancel the run. */
  cancelOn(signal: AbortSignal): void {
    if (this.#stop || this.#callers?.some((caller) => caller.signal === signal)) return;
    this.#callers = [...(this.#callers ?? []), CallerSignal.join(signal, this)];
    this.#checkCallerSignals();
    this.#updateWatch();
  }

  /** Ends the run, unless it has stopped, and cuts any call that is open. */
  end(outcome?: Outcome, reason?: string, origin: Cause["condition"] = "end"): Stop {
    this.act(operations.end(origin, outcome, reason));
    return this.#stop as Stop;
  }

  /** Ends the run with what `culprit` threw, unless it has stopped. */
  fail(error: unknown, culprit?: string, origin?: Cause["condition"]): void {
    if (this.tick()) return;
    this.thrown = { error };
    this.end("error", culprit ? `${culprit} failed: ${messageOf(error)}` : messageOf(error), origin);
  }

  pause(): void {
    this.act(operations.pause(true));
    if (this.#pauseOuter && !this.#stop) this.#outerPauses = [...(this.#outerPauses ?? []), this.#pauseOuter()];
  }

  resume(): void {
    this.act(operations.pause(false));
    this.#outerPauses?.pop()?.();
    this.#watcher?.notify();
  }

  /** Holds the idle clock, here and in the runs that this is inside. Returns the function that lets it go. */
  holdIdle(): () => void {
    let isHeld = true;
    this.act(operations.holdIdle(true));
    return () => {
      if (isHeld) this.act(operations.holdIdle(false));
      isHeld = false;
    };
  }

  /** Checks the deadlines, and reads a part of the run, such as "usage" or "status". */
  read<Part extends Exclude<keyof operations.Readable, "snapshot">>(part: Part): operations.Readable[Part] {
    return this.act(operations.read(part));
  }

  /** What a reply offers as the answer: its text less any thinking and the stop phrase, unless that is small talk. */
  answerIn(reply: string): string | undefined {
    return this.act(operations.answerIn(reply, false)) ?? undefined;
  }

  /** The same, even if it is small talk. */
  wordsIn(reply: string): string {
    return this.act(operations.answerIn(reply, true)) ?? "";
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
    for (const resume of this.#outerPauses?.splice(0) ?? []) resume();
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
