/**
 * The host's side of one run: it reads the clock, runs users' tests and makes the calls on the engine.
 * The engine makes every decision. Users see this through `Monitor`; teams and adapters use it directly.
 */

import { mismatch } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { Delta, Message } from "../core/message.js";
import type { Advice, Json, Outcome, Stop, Usage } from "../core/shapes.js";
import { type Batch, type PlainMessage, readBatch, readDelta, readUsage } from "../engine/batch.js";
import { copyJson } from "../engine/copy.js";
import { EvictableHandle } from "../engine/evictable.js";
import { checkBatch, writeBatch, writeDelta, writeUsage } from "../engine/frame.js";
import { engine } from "../engine/load.js";
import type { MonitorHandle } from "../generated/engine.js";
import { DeadlineWatcher } from "./deadline-watcher.js";
import { type Action, actInFamily } from "./family.js";
import { Hosted, type HostedLeaf, type Verdict, withoutWaiting } from "./hosted.js";

/** What a run needs of a condition. */
export type Policy = { json: Json; hosted: readonly HostedLeaf[] };

export type RunSetup = {
  snapshot?: unknown;
  /** Where the snapshot was among the user's arguments, for errors. */
  snapshotPath?: string;
  rearm?: boolean | undefined;
  signal?: AbortSignal | undefined;
  clock?: (() => number) | undefined;
  parent?: Run | undefined;
  /** Holds the clocks of whoever waits for this run, during each pause, until the answer is called. */
  holdOuter?: (() => () => void) | undefined;
};

/**
 * `beginStep` holds the verdict on tool calls until the check that brings their results. A function is a check that,
 * if it is to be the last, asks for more messages to judge with it.
 */
export type Feed = "check" | "beginStep" | (() => Message[]);

const MAX_NESTING = 64;
/** A longer reason is cut, since the engine keeps it and every snapshot repeats it. */
const MAX_REASON = 16_384;
/** The policy of a child that was given none. It never fires, since nobody holds its switch. */
const NO_POLICY: Policy = { json: { type: "external" }, hosted: [] };

export class Run {
  /** What a user's test threw, if one did. */
  thrown: { error: unknown } | undefined;
  /** How often usage was added or a child started: spending that comes with no message. */
  sideSpends = 0;
  /** How often output tokens were added, or reported by a child. */
  sideOutputs = 0;
  /** The runs that this one is inside, outermost first. */
  readonly ancestors: readonly Run[];

  readonly #evictable: EvictableHandle<MonitorHandle>;
  readonly #clock: (() => number) | undefined;
  readonly #hosted: Hosted | undefined;
  readonly #holdOuter: RunSetup["holdOuter"];
  readonly #outerHolds: (() => void)[] = [];
  #stop: Stop | null = null;
  /** The end of the line of asynchronous checks. */
  #queue: Promise<unknown> | undefined;
  /** By source, the first half of a surrogate pair that a delta ended on. */
  #halfCharacters: Map<string, string> | undefined;

  #watcher: DeadlineWatcher | undefined;
  #unlisten: (() => void) | undefined;

  constructor(
    policy: Policy = NO_POLICY,
    { snapshot, snapshotPath = "snapshot", rearm, signal, clock, parent, holdOuter }: RunSetup = {},
  ) {
    this.ancestors = parent ? parent.#family : [];
    if (this.ancestors.length > MAX_NESTING)
      throw new HaltwiseError("limit_exceeded", `Runs may be nested at most ${MAX_NESTING} deep`);
    this.#holdOuter = holdOuter;
    this.#clock = parent ? parent.#clock : clock;

    const saved = snapshot === undefined ? undefined : copyJson(snapshot, snapshotPath, "invalid_snapshot");
    parent?.tick();
    const now = parent ? parent.handle.elapsed() : this.#hostTime();
    const { MonitorHandle } = engine();
    const handle =
      saved === undefined
        ? MonitorHandle.start(policy.json, now)
        : MonitorHandle.fromSnapshot(policy.json, saved, snapshotPath, rearm ?? false, now);
    if (parent) {
      handle.becomeChild();
      parent.sideSpends++;
    }
    this.#evictable = new EvictableHandle(handle, park);
    if (policy.hosted.length > 0)
      this.#hosted = new Hosted(policy.hosted, this, (number) => handle.hostedState(number));
    if (!this.tick() && signal) this.#cancelOn(signal);
  }

  /** The engine's side. Use it at once, and only for calls that cannot stop the run. */
  get handle(): MonitorHandle {
    return this.#evictable.get();
  }

  /** The stop, without judging deadlines. */
  get stop(): Stop | null {
    return this.#stop;
  }

  get signal(): AbortSignal {
    this.#watcher ??= new DeadlineWatcher(this);
    return this.#watcher.signal;
  }

  /** Judges the deadlines. */
  tick(): Stop | null {
    return this.#act((handle, now) => handle.tick(now));
  }

  check(input: Message | readonly Message[], feed: Feed = "check"): Stop | null {
    const batch = readBatch(input);
    if (!this.#hosted) return this.#feed(batch, feed);
    checkBatch(batch);
    return this.#feed(batch, feed, withoutWaiting(this.#test(asList(input))));
  }

  /** Checks are applied in the order they were made. One whose tests never answer ends when the run does. */
  async checkAsync(input: Message | readonly Message[], feed: Feed = "check"): Promise<Stop | null> {
    const batch = readBatch(input);
    if (!this.#hosted) return this.#feed(batch, feed);
    checkBatch(batch);
    const messages = asList(input);
    const run = async () => {
      const answers = this.#test(messages);
      const mustWait = answers.some((answer) => answer instanceof Promise);
      return this.#feed(
        batch,
        feed,
        mustWait ? await this.unlessStopped(Promise.all(answers)) : withoutWaiting(answers),
      );
    };
    const checked = this.#queue && !this.#hosted.isTesting ? this.#queue.then(run, run) : run();
    this.#queue = checked;
    try {
      return await checked;
    } finally {
      if (this.#queue === checked) this.#queue = undefined;
    }
  }

  /** A check between steps: it notices switches and a graceful cancellation, and runs no user's test. */
  poll(): Stop | null {
    return this.#feed(readBatch([]), "check", withoutWaiting(this.#test(undefined)));
  }

  delta(input: Delta): Stop | null {
    const delta = readDelta(input);
    const text = (this.#halfCharacters?.get(delta.source) ?? "") + delta.text;
    const endsInHalf = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    delta.text = endsInHalf ? text.slice(0, -1) : text;
    return this.#act((handle, now) => {
      writeDelta(delta);
      const isStopped = handle.delta(now);
      if (endsInHalf) this.#halfCharacters = (this.#halfCharacters ?? new Map()).set(delta.source, text.slice(-1));
      else this.#halfCharacters?.delete(delta.source);
      return isStopped;
    });
  }

  addUsage(input: Usage): Stop | null {
    const usage = readUsage(input);
    return this.#act((handle, now) => {
      writeUsage(usage);
      const isStopped = handle.addUsage(now);
      this.sideSpends++;
      if (usage.outputTokens > 0) for (const run of this.#family) run.sideOutputs++;
      return isStopped;
    });
  }

  /** Takes back the estimate for a response whose usage comes under another name. */
  withdrawStream(source: string): void {
    this.#act((handle) => void handle.withdrawStream(source));
  }

  advise(): Advice {
    this.tick();
    const advice = this.handle.advise();
    for (const ancestor of this.ancestors) ancestor.handle.adviseChild(advice);
    return advice.finish();
  }

  /** The advice for a model call, or nothing if the run has stopped or can afford no output. */
  beforeCall(source: string, model: string | undefined): Advice | undefined {
    for (const run of this.#family) run.handle.foresee(source, model);
    const advice = this.advise();
    // A parent that is waiting for its tools puts off its verdict until more is spent, so spend nothing to get it.
    if (advice.maxOutputTokens === 0) this.addUsage({ inputTokens: 0, outputTokens: 0 });
    return this.#stop ? undefined : advice;
  }

  /** For each call in these messages, which have not been checked yet, whether the policy leaves room for it. */
  admit(messages: Message | readonly Message[]): boolean[] {
    writeBatch(readBatch(messages));
    return this.handle.admit();
  }

  cancel(reason?: string, graceful = false): void {
    this.#act((handle, now) => void handle.cancel(reason?.slice(0, MAX_REASON), graceful, now));
  }

  end(outcome?: Outcome, reason?: string): Stop {
    return this.#act((handle, now) => void handle.end(outcome, reason?.slice(0, MAX_REASON), now)) as Stop;
  }

  /** Lets go of a run that has no timer, parent or child, and that nothing will use again. */
  discard(): void {
    if (!this.#stop) for (const leaf of this.#hosted?.leaves ?? []) leaf.close?.();
    this.#evictable.discard();
  }

  pause(): void {
    this.#act((handle, now) => void handle.pause(now));
    if (this.#holdOuter && !this.#stop) this.#outerHolds.push(this.#holdOuter());
  }

  resume(): void {
    this.#act((handle, now) => void handle.resume(now));
    this.#outerHolds.pop()?.();
    this.#watcher?.notify();
  }

  snapshot(): Json {
    const states = this.#hosted?.leaves.map((leaf) => leaf.save()) ?? [];
    this.tick();
    const handle = this.handle;
    for (const [number, state] of states.entries()) handle.setHostedState(number, state);
    return handle.snapshot();
  }

  /** Arms the timer, and calls `listener` when the run stops or its clock restarts, until the answer is called. */
  watch(listener: () => void): () => void {
    this.#watcher ??= new DeadlineWatcher(this);
    return this.#watcher.watch(listener);
  }

  /** What `work` gives, or undefined as soon as the run stops. */
  async unlessStopped<T>(work: Promise<T>): Promise<T | undefined> {
    let unwatch: (() => void) | undefined;
    const stopped = new Promise<undefined>((resolve) => {
      const look = () => this.#stop && resolve(undefined);
      unwatch = this.watch(look);
      look();
    });
    return Promise.race([work, stopped]).finally(unwatch);
  }

  /** Its ancestors, and then itself. */
  get #family(): Run[] {
    return [...this.ancestors, this];
  }

  #test(messages: readonly Message[] | undefined) {
    this.tick();
    return this.#hosted?.test(messages, (number) => this.handle.isListening(number)) ?? [];
  }

  #feed(batch: Batch, feed: Feed, verdicts?: (Verdict | undefined)[]): Stop | null {
    if (typeof feed === "function") {
      this.#feed(batch, "beginStep", verdicts);
      return this.#feed(readBatch(this.handle.status().fired ? feed() : []), "check");
    }
    return this.#act((handle, now) => {
      writeBatch(batch);
      for (const verdict of verdicts ?? []) {
        if (!verdict) continue;
        handle.hear(verdict.number, verdict.isBroken, verdict.reason?.slice(0, MAX_REASON), now);
        if ("error" in verdict && !handle.tick(now)) this.thrown ??= { error: verdict.error };
      }
      if (this.ancestors.length > 0 && batch.messages.some(hasOutput))
        for (const ancestor of this.ancestors) ancestor.sideOutputs++;
      return feed === "check" ? handle.check(now) : handle.beginStep(now);
    });
  }

  /** Makes a call on the engine, and only then runs what follows from it, which may be a user's code. */
  #act(action: Action): Stop | null {
    const now = this.#hostTime();
    if (this.ancestors.length > 0) {
      const family = this.#family;
      const stopped = actInFamily(
        family.map((run) => run.handle),
        action,
        now,
      );
      for (const [index, run] of family.entries()) run.#react(stopped[index] === true, now);
    } else {
      const handle = this.handle;
      this.#react(action(handle, now) ?? handle.tick(now), now);
    }
    return this.#stop;
  }

  #react(isStopped: boolean, hostTime: number): void {
    if (this.#stop) return;
    if (isStopped) this.#finish();
    else this.#watcher?.update(this.#clock ? undefined : hostTime);
  }

  #finish(): void {
    this.#stop = this.handle.stop();
    for (const leaf of this.#hosted?.leaves ?? []) leaf.close?.();
    this.#unlisten?.();
    this.#watcher?.finish();
    for (const release of this.#outerHolds.splice(0)) release();
  }

  #cancelOn(signal: AbortSignal): void {
    const cancel = () => this.cancel(reasonOf(signal));
    if (signal.aborted) {
      cancel();
    } else {
      signal.addEventListener("abort", cancel);
      this.#unlisten = () => signal.removeEventListener("abort", cancel);
    }
  }

  #hostTime(): number {
    const clock = this.#clock;
    if (!clock) return performance.now() / 1000;
    const now = clock();
    if (!Number.isFinite(now)) throw mismatch(now, "a finite number of seconds", "clock()");
    return now;
  }
}

function hasOutput({ usage }: PlainMessage): boolean {
  return Boolean(usage?.outputTokens);
}

function park(handle: MonitorHandle): () => MonitorHandle {
  const [parked, then] = [handle.park(), handle.lastTick()];
  return () => engine().MonitorHandle.revive(parked, then);
}

export function asList<T>(input: T | readonly T[]): readonly T[] {
  return Array.isArray(input) ? [...input] : [input as T];
}

/** The words that a signal was aborted with, unless they are only the host's default. */
export function reasonOf({ reason }: AbortSignal): string | undefined {
  if (typeof reason === "string") return reason;
  return reason instanceof Error && reason.name !== "AbortError" ? reason.message : undefined;
}
