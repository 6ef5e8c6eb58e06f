import { setAlarm } from "../core/alarm.js";
import {
  aFunction,
  aName,
  aString,
  expect,
  expectOptions,
  hasMethod,
  type Kind,
  mismatch,
  optional,
} from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { Message } from "../core/message.js";
import { stringify } from "../core/stringify.js";
import type { RunSettings } from "../monitor/monitor.js";
import { SETTINGS } from "../run/settings.js";
import { type Plan, plans } from "../team/plan.js";
import { openRun, saveRun, withoutApprovals } from "../team/state.js";
import type { RoundRobinTeam } from "../team/team.js";
import type { RunOptions, RunResult } from "../team/types.js";
import { LiveRun } from "./live-run.js";
import { Log, newId } from "./log.js";
import { isFirstTab } from "./tab-lock.js";
import type { ConversationOptions, ConversationSnapshot } from "./types.js";
import { cancelled, viewOf } from "./view.js";

const aStorage: Kind = [
  "a storage, such as localStorage",
  (value) => ["getItem", "setItem", "removeItem"].every((name) => hasMethod(value, name)),
];
const aTask: Kind = ["a string, a message or a list of messages", (value) => value !== undefined];
const aDecision: Kind = ["true, false or a string", (value) => ["boolean", "string"].includes(typeof value)];

/**
 * A chat with a team: the state behind a page, for any UI framework. Its methods are bound, so they can be passed as
 * they are. With `storage` it saves after every step and decision, and comes back after a reload.
 *
 * @example
 * const chat = new Conversation(team, { storage: localStorage });
 * const { messages, draft, status } = useSyncExternalStore(chat.subscribe, chat.getSnapshot);
 */
export class Conversation {
  readonly #team: RoundRobinTeam;
  readonly #plan: Plan;
  readonly #settings: RunSettings;
  readonly #log: Log;
  readonly #listeners = new Set<{ listener(): void }>();
  #snapshot: ConversationSnapshot;
  /** What the log last showed. Its list of messages is a new object whenever anything in it has changed. */
  #saved: { source: readonly Message[]; view: ConversationSnapshot };
  /** The run in progress, and a promise that resolves when it is over. */
  #live: { run: LiveRun; ended: Promise<unknown> } | undefined;
  #stopWatching: (() => void) | undefined;
  #stopTicking: (() => void) | undefined;

  /** Starts no run. One that a reload interrupted comes back as `cancelled`, ready for `continue`. */
  constructor(team: RoundRobinTeam, options: ConversationOptions = {}) {
    const plan = plans.get(team);
    if (!plan) throw mismatch(team, "a RoundRobinTeam", "team");
    expectOptions(options, { ...SETTINGS, storage: optional(aStorage), key: optional(aName) });
    const { storage, key = "haltwise-conversation", ...settings } = options;
    this.#team = team;
    this.#plan = plan;
    this.#settings = settings;
    this.#log = new Log(storage, key);
    this.#saved = this.#viewLog();
    this.#snapshot = this.#saved.view;
  }

  /**
   * Asks a new question. It has fresh limits, begins with the first agent, and sees all earlier messages, another tab's
   * too. Calls that wait for approval are denied. It rejects while a run is in progress.
   */
  readonly send = async (task: string | Message | readonly Message[]): Promise<RunResult> => {
    expect(task, aTask, "task");
    if (this.#live?.run.isStopping) await this.#live.ended;
    this.#prepare();
    return this.#run((run) => this.#play(run, { task }));
  };

  /** Cancels the run in progress, or the one that waits. Calls that were waiting for approval then never run. */
  readonly stop = (): void => {
    if (this.#live) {
      this.#live.run.stop();
      return;
    }
    this.#log.refresh();
    this.#denyWaitingCalls();
    this.#showSaved();
  };

  /** Takes up the last run with what it had left. If the team or its policy has changed, it goes on from the messages. */
  readonly continue = async (): Promise<RunResult> => {
    if (this.#live?.run.isStopping) await this.#live.ended;
    this.#prepare();
    if (!this.#log.last) throw new HaltwiseError("not_running", "There is no run to continue; call send() first");
    return this.#run((run) => this.#play(run, {}));
  };

  /**
   * Decides one of `approvals`, and goes on. True runs the call. False or a string denies it, and the model is told the
   * string. It rejects if the call no longer waits, as when another tab has decided it.
   */
  readonly decide = async (callId: string, decision: boolean | string): Promise<RunResult> => {
    expect(callId, aString, "callId");
    expect(decision, aDecision, "decision");
    const shown = this.#snapshot.approvals.find(({ id }) => id === callId);
    // Several calls may be decided at once, and each then waits for the one before.
    while (shown && this.#live) await this.#live.ended;
    if (!shown) throw notWaiting();
    const expectWaiting = (): string => {
      this.#log.refresh();
      const { id = "", progress } = this.#log.last ?? {};
      // Models repeat ids, so the call must also be the one that the user saw.
      if (progress?.ending?.approvals.some((call) => stringify(call) === stringify(shown))) return id;
      this.#showSaved();
      throw notWaiting();
    };
    const waiting = expectWaiting();
    const others = this.#snapshot.approvals.filter(({ id }) => id !== callId);
    return this.#run(async (run) => {
      const isFirst = this.#log.isStored ? isFirstTab(waiting) : undefined;
      if (isFirst && (!(await isFirst) || expectWaiting() !== waiting)) throw notWaiting();
      return this.#play(run, { decisions: { [callId]: decision } });
    }, others);
  };

  /** Cancels any run, and deletes the conversation here and in the storage. */
  readonly clear = (): void => {
    this.#live?.run.discard();
    this.#live = undefined;
    this.#log.clear();
    this.#showSaved();
  };

  /** Calls `listener` after each change, another tab's too. Returns the function that unsubscribes. */
  readonly subscribe = (listener: () => void): (() => void) => {
    expect(listener, aFunction, "listener");
    if (!this.#stopWatching) {
      this.#stopWatching = this.#log.watch(() => (this.#live ? this.#live.run.stopIfContinued() : this.#showSaved()));
      this.#log.refresh();
      this.#showSaved();
    }
    const subscription = { listener };
    this.#listeners.add(subscription);
    this.#keepTicking();
    return () => {
      if (!this.#listeners.delete(subscription) || this.#listeners.size > 0) return;
      this.#stopWatching?.();
      this.#stopWatching = undefined;
      this.#keepTicking();
    };
  };

  /** All that the page shows. It is the same object until something changes. */
  readonly getSnapshot = (): ConversationSnapshot => this.#snapshot;

  #prepare(): void {
    if (this.#live) throw new HaltwiseError("invalid_argument", "A run is in progress; wait for it, or call stop()");
    this.#log.refresh();
  }

  #run(work: (run: LiveRun) => Promise<RunResult>, approvals: ConversationSnapshot["approvals"] = []) {
    const run = new LiveRun(this.#log, (changes) => this.#show(changes));
    const result = work(run).finally(() => {
      if (this.#live?.run !== run) return;
      this.#live = undefined;
      // Stop may have come just as the run began to wait.
      if (run.isStopping && this.#log.last?.id === run.id) this.#denyWaitingCalls();
      this.#showSaved();
    });
    this.#live = { run, ended: result.catch(() => {}) };
    const { messages } = this.#log;
    this.#show({ status: "running", messages, approvals, stop: null, answer: null, canContinue: false });
    return result;
  }

  #play(run: LiveRun, options: RunOptions): Promise<RunResult> {
    return run.play(this.#team, this.#log, { ...this.#settings, ...options });
  }

  #denyWaitingCalls(): void {
    const { id: continues, progress } = this.#log.last ?? {};
    if (!progress?.ending?.approvals.length) return;
    const state = progress.state && saveRun(withoutApprovals(openRun(progress.state)));
    const ending = { ...progress.ending, stop: cancelled(), approvals: [] };
    this.#log.put({ id: newId(), continues, messages: [], progress: { ...progress, state, ending } });
  }

  /** Between runs, shows what is in the log. */
  #showSaved(): void {
    if (this.#live) return;
    if (this.#saved.source !== this.#log.messages) this.#saved = this.#viewLog();
    this.#show(this.#saved.view);
  }

  #viewLog() {
    return { source: this.#log.messages, view: viewOf(this.#log, this.#plan) };
  }

  #show(changes: Partial<ConversationSnapshot>): void {
    const before = this.#snapshot;
    const changed = Object.entries({ ...changes, storageError: this.#log.error }).filter(
      ([name, value]) => !isSame(before[name as keyof ConversationSnapshot], value),
    );
    if (changed.length > 0) this.#snapshot = { ...before, ...Object.fromEntries(changed) };
    this.#keepTicking();
    for (const subscription of changed.length > 0 ? [...this.#listeners] : []) {
      try {
        if (this.#listeners.has(subscription)) subscription.listener();
      } catch (error) {
        console.error(error);
      }
    }
  }

  /** Keeps a timer for `remaining.seconds` only while someone watches it run down. */
  #keepTicking(): void {
    const run = this.#live?.run;
    if (!run || this.#listeners.size === 0 || this.#snapshot.remaining.seconds === undefined) {
      this.#stopTicking?.();
      this.#stopTicking = undefined;
      return;
    }
    this.#stopTicking ??= setAlarm(0.25, () => {
      this.#stopTicking = undefined;
      this.#show({ remaining: this.#live?.run.remaining ?? this.#snapshot.remaining });
    });
  }
}

function notWaiting(): HaltwiseError {
  const cause = "is not a call that waits for approval; it may have been decided or cancelled, in another tab too";
  return new HaltwiseError("invalid_argument", cause, { path: "callId" });
}

/** Whether two values of a snapshot's field show the same. Messages are compared by identity, which is quick. */
function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!a || !b || typeof a !== "object" || typeof b !== "object" || a instanceof Error) return false;
  const entries = Object.entries(a);
  return entries.length === Object.keys(b).length && entries.every(([key, value]) => value === (b as never)[key]);
}
