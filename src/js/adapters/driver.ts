/**
 * What every adapter does with a monitor. An adapter finds the places in its framework's loop where a call begins, a
 * response ends and results come in, and reports them here.
 *
 * The deadline's timer is set only while `guard` waits, so a run that a framework drops without a word leaves none.
 */

import { messageOf } from "../core/errors.js";
import { isStep, type Message, type ToolCall, type ToolResult } from "../core/message.js";
import type { Stop } from "../core/shapes.js";
import { Monitor } from "../monitor/monitor.js";
import { type Feed, Run, reasonOf } from "../run/run.js";
import { ABANDONED, untilAbandoned } from "../team/patience.js";
import { CUT_SHORT, OVER_LIMIT, STOPPED } from "../team/refusals.js";
import { wordingOf } from "../team/wrap-up.js";
import { Call, type CallSetup } from "./call.js";
import { mayFinishStep, wasOverLimit } from "./resumed.js";

/** The latest response, while the verdict on it waits for its tools. */
type OpenStep = { source: string; calls: ToolCall[]; refusals: Map<string, string> };

export class Driver {
  readonly run: Run;
  /** The signal that the caller gave the framework. Aborting it cancels the run. */
  callersSignal: AbortSignal | undefined;

  readonly #wording: string | undefined;
  readonly #controller = new AbortController();
  #open: OpenStep | undefined;
  #hasTask = false;
  /** The run resumed at its limit, and the calls that reached it may still run. It ends as their results are taken. */
  #isFinishingStep: boolean;
  /** A paused child holds its parent's idle clock, and no other. */
  #idleHold: Run | undefined;
  /** The latest response, until another call begins. */
  #last: Message | undefined;

  constructor(monitor: Monitor, wrapUp: boolean | string | undefined) {
    this.run = Monitor.runOf(monitor, "monitor");
    this.#wording = wordingOf(wrapUp);
    if (this.#wording !== undefined) this.run.handle.planToWrapUp();
    this.#isFinishingStep = mayFinishStep(this.run);
  }

  /** For models and tools. It aborts when the run no longer waits for them. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Until it has, a tool call is one from before a resumption. */
  get hasTask(): boolean {
    return this.#hasTask;
  }

  /** The run has stopped, and no tool may start. */
  get isClosed(): boolean {
    this.#heedCaller();
    return this.run.tick() !== null && !this.#isFinishingStep;
  }

  /** The stop, as of now. Ask between steps. */
  poll(): Stop | null {
    this.#heedCaller();
    return this.run.poll();
  }

  /**
   * Checks what follows the last response in the opening conversation: the user's words, and any results that a
   * resumed run is waiting for. The rest is history. Only the first call does anything.
   */
  async takeTask(conversation: () => Message[]): Promise<void> {
    if (this.#hasTask) return;
    this.#hasTask = true;
    if (this.isClosed) return;
    this.#isFinishingStep = false;
    const wantsResults = this.run.handle.awaitsResults();
    const isNew = ({ type, role }: Message) => (type === "tool-result" ? wantsResults : role === "user");
    const task = sinceLastStep(conversation()).filter(isNew);
    if (task.length > 0) await this.#check(task);
  }

  /** Nothing, if the run has stopped or can afford no output. `isLast` says that the framework allows no other. */
  beginCall(setup: CallSetup, isLast = false): Call | undefined {
    this.releaseIdle();
    this.#last = undefined;
    const advice = !this.poll() && this.run.beforeCall(setup.source, setup.model);
    if (!advice) return undefined;
    const wrapUp = advice.wrapUp || isLast ? this.#wording : undefined;
    if (wrapUp !== undefined && advice.wrapUp) this.run.handle.beginWrapUp();
    return new Call(this.run, setup, wrapUp, advice.maxOutputTokens);
  }

  /** Checks a whole response. If it calls tools, the verdict waits for their results. */
  async endCall(call: Call, response: readonly Message[]): Promise<void> {
    const messages = call.metered(response);
    const step = messages.findLast(isStep);
    const calls = call.wrapUp === undefined ? (step?.calls ?? []) : [];
    this.#last = step;
    if (!step || calls.length === 0) return this.#check(messages);

    const admitted = this.run.admit(messages);
    const refusals = new Map<string, string>();
    for (const [index, { id }] of calls.entries()) {
      if (step.partial) refusals.set(id, CUT_SHORT);
      else if (!admitted[index]) refusals.set(id, OVER_LIMIT);
    }
    this.#open = { source: step.source, calls, refusals };
    await this.#check(messages, "beginStep");
  }

  /** Why a call must not run, if it must not. The conversation is read only for a call from before a resumption. */
  refusal(id: string, conversation: () => Message[]): string | undefined {
    if (this.isClosed) return STOPPED;
    if (this.#hasTask) return this.#open?.refusals.get(id);
    return this.run.handle.awaitsResults() && wasOverLimit(this.run, id, conversation) ? OVER_LIMIT : undefined;
  }

  /** Ends the open step if the conversation now has all its results. */
  async offerResults(conversation: readonly Message[]): Promise<void> {
    const results = resultsIn(conversation);
    if (this.#open?.calls.every(({ id }) => results.has(id))) await this.endStep(conversation);
  }

  /** Ends the open step, as the framework moves on. A result that it does not show counts as blank. */
  async endStep(conversation: readonly Message[], after: readonly Message[] = []): Promise<void> {
    const [open, shown] = [this.#open, resultsIn(conversation)];
    this.#open = undefined;
    const results = open?.calls.map(({ id, name }) => ({ content: "", ...shown.get(id), id, name }));
    const answered: Message[] = open ? [{ type: "tool-result", source: open.source, role: "agent", results }] : [];
    if (open || after.length > 0) await this.#check([...answered, ...after]);
  }

  /**
   * What `work` gives, or nothing once the run has stopped waiting for it. As in a team, a stop that interrupts nothing
   * leaves a moment to return what is already in hand. Whatever follows a finished answer is waited for.
   */
  async guard<T>(work: () => T | PromiseLike<T>): Promise<{ value: T } | undefined> {
    if (this.#isFinishingStep && !this.isClosed) return this.#heeding(() => unlessAborted(work, this.signal));
    let working: Promise<T> | undefined;
    const hasAnswered = () => this.#last?.type === "text" && !this.run.handle.isInterrupted();
    const abandon = () => (working && hasAnswered()) || this.abort();
    const start = () => {
      working = Promise.resolve(work());
      return working;
    };
    const value = await this.#heeding(() => untilAbandoned(this.run, start, abandon));
    if (value !== ABANDONED) return { value };
    return working && !this.signal.aborted ? { value: await working } : undefined;
  }

  /** Waits for what has begun, unless the run is interrupted meanwhile. What begins after the stop is waited for. */
  async unlessInterrupted<T>(working: Promise<T>): Promise<T | undefined> {
    if (this.run.tick()) return working;
    const value = await this.#heeding(() => this.run.unlessStopped(working));
    return this.run.handle.isInterrupted() ? value : working;
  }

  /** Holds the idle clock until the next call, while the run waits for its reader and not for a model. */
  holdIdle(): void {
    if (this.run.tick()) return;
    this.#idleHold ??= new Run(undefined, { parent: this.run });
    this.#idleHold.pause();
  }

  releaseIdle(): void {
    this.#idleHold?.end();
    this.#idleHold = undefined;
  }

  /** Stops waiting for whatever is still at work. */
  abort(): void {
    this.#controller.abort(new DOMException(this.run.stop?.reason, "AbortError"));
  }

  /** The framework's loop is over. An earlier stop stands. */
  finish(): void {
    if (this.poll()) return;
    if (this.#last?.partial) this.run.end("limit", "The provider cut the last response short");
    else if (this.#open) this.handOff();
    else this.run.end();
  }

  /** The framework's loop is over until someone else answers or approves a call. */
  handOff(): void {
    if (!this.poll()) this.run.end("handoff", "A tool call is waiting for an answer from outside the run");
  }

  /** Ends the run with what was thrown, unless it has ended. */
  fail(error: unknown): void {
    this.#heedCaller();
    this.run.end("error", messageOf(error));
  }

  /** Runs a hook. What it throws ends the run, and goes on to the framework. */
  async failing<T>(hook: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await hook();
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }

  async #check(messages: readonly Message[], feed?: Feed): Promise<void> {
    await this.#heeding(() => this.run.checkAsync(messages, feed));
  }

  /** Listens to the caller's signal only during a wait, since the signal may long outlive the run. */
  async #heeding<T>(wait: () => Promise<T>): Promise<T> {
    const signal = this.callersSignal;
    const heed = () => this.#heedCaller();
    signal?.addEventListener("abort", heed);
    try {
      heed();
      return await wait();
    } finally {
      signal?.removeEventListener("abort", heed);
    }
  }

  #heedCaller(): void {
    if (!this.callersSignal?.aborted) return;
    this.run.cancel(reasonOf(this.callersSignal));
    // A run that has stopped already tells nobody of a cancellation.
    if (this.#isFinishingStep) this.abort();
    this.#isFinishingStep = false;
  }
}

function unlessAborted<T>(work: () => T | PromiseLike<T>, signal: AbortSignal): Promise<{ value: T } | undefined> {
  let leave = () => {};
  return new Promise<{ value: T } | undefined>((resolve, reject) => {
    leave = () => resolve(undefined);
    signal.addEventListener("abort", leave);
    Promise.resolve(work()).then((value) => resolve({ value }), reject);
  }).finally(() => signal.removeEventListener("abort", leave));
}

function sinceLastStep(conversation: readonly Message[]): Message[] {
  return conversation.slice(conversation.findLastIndex(isStep) + 1);
}

function resultsIn(conversation: readonly Message[]): Map<string, ToolResult> {
  return new Map(sinceLastStep(conversation).flatMap(({ results = [] }) => results.map((one) => [one.id, one])));
}
