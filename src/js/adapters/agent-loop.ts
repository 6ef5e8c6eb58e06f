/**
 * A framework's loop, as the monitor follows it. A loop of your own has its call and its step in local variables. A
 * framework reports them from separate hooks, so this keeps them in between.
 *
 * The deadline's timer is set only during a wait, so a run that a framework drops without a word leaves none.
 */

import { beginCall, type CallOptions } from "../call/begin.js";
import type { ModelCall } from "../call/model-call.js";
import { type Step, toolCallsIn } from "../call/step.js";
import { REFUSALS, wordingOf } from "../call/wording.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { isStep, type Message, type ToolResult } from "../core/message.js";
import * as operations from "../engine/operations.js";
import { Monitor } from "../monitor/monitor.js";
import { GRACE_SECONDS, raceWithStop, STOPPED } from "../run/race.js";
import type { Run } from "../run/run.js";

export class AgentLoop {
  readonly run: Run;
  /** The request for a final answer, if the caller wants one. */
  readonly wrapUp: string | undefined;

  readonly #controller = new AbortController();
  #hasTask = false;
  /** The latest response, while its tool calls have no results. */
  #step: Step | undefined;
  #hasAnswered = false;
  #releaseIdle: (() => void) | undefined;

  constructor(monitor: Monitor, wrapUp: boolean | string | undefined) {
    this.run = Monitor.runOf(monitor, "monitor");
    this.wrapUp = wordingOf(wrapUp);
    // The calls that a resumed run was waiting for may run before any hook does.
    if (this.run.read("awaitsResults")) this.holdIdle();
  }

  /** For models and tools. It aborts when the run no longer waits for them. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Until it has, a tool call is one from before the run was resumed. */
  get hasTask(): boolean {
    return this.#hasTask;
  }

  /**
   * Checks what follows the last response in the opening conversation: the user's words, and any results that a
   * resumed run is waiting for. The rest is history. Only the first call does anything.
   */
  async takeTask(conversation: () => Message[]): Promise<void> {
    this.#releaseIdle?.();
    if (this.#hasTask) return;
    this.#hasTask = true;
    if (this.run.isOver()) return;
    const wantsResults = this.run.read("awaitsResults");
    const isNew = ({ type, role }: Message) => (type === "tool-result" ? wantsResults : role === "user");
    await this.run.checkAsync(sinceLastStep(conversation()).filter(isNew));
  }

  /** Null if the run has stopped, or cannot afford the call. */
  async beginCall(options: CallOptions): Promise<ModelCall | null> {
    this.#releaseIdle?.();
    this.#hasAnswered = false;
    await yieldToEventLoop();
    return beginCall(this.run, { ...options, wrapUp: this.wrapUp !== undefined });
  }

  /** What the model must be told with this call, or "". */
  notesFor({ notes, wrapsUp }: ModelCall, isLast = wrapsUp): string {
    return [...notes, (isLast && this.wrapUp) || []].flat().join("\n\n");
  }

  /** Takes a whole response. If it calls tools, the verdict waits for their results. */
  async endCall(call: ModelCall, response: readonly Message[]): Promise<void> {
    this.#hasAnswered = toolCallsIn(response).length === 0;
    const step = await call.end(response);
    this.#step = step.refusals.length > 0 ? step : undefined;
  }

  /** Ends a call that the run stopped in the middle of, with the text that it had streamed. */
  async cutCall(call: ModelCall, source: string, text: string): Promise<void> {
    this.run.end();
    if (text) await call.end({ source, role: "agent", content: text, partial: true });
  }

  /** Why a tool call must not run, if it must not. */
  refusal(tool: string, id: string): string | undefined {
    if (this.#step) return this.#step.refusal(id);
    const refusal = this.run.act(operations.refusal(tool, id));
    return refusal ? REFUSALS[refusal] : undefined;
  }

  /** Ends the open step if the conversation now has all its results. */
  async offerResults(conversation: readonly Message[]): Promise<void> {
    const results = resultsIn(conversation);
    if (toolCallsIn(this.#step?.response ?? []).every(({ id }) => results.has(id))) await this.endStep(conversation);
  }

  /** Ends the open step, as the framework moves on. `after` is checked with its results. */
  async endStep(conversation: readonly Message[], after: readonly Message[] = []): Promise<void> {
    const [step, shown] = [this.#step, resultsIn(conversation)];
    this.#step = undefined;
    const source = step?.response.findLast(isStep)?.source;
    if (!step || !source) return void (after.length > 0 && (await this.run.checkAsync(after)));
    const results = toolCallsIn(step.response).flatMap(({ id, name }) => {
      const result = shown.get(id);
      return result ? { ...result, name } : [];
    });
    await step.end(results.length > 0 ? [{ type: "tool-result", source, role: "agent", results }, ...after] : after);
  }

  /**
   * What `work` gives, or `STOPPED` once the run no longer waits for it. A stop that interrupts nothing leaves a moment
   * to return what is already in hand, and waits for whatever follows a finished answer.
   */
  async race<T>(work: () => T | PromiseLike<T>): Promise<T | typeof STOPPED> {
    let working: T | PromiseLike<T> | typeof STOPPED = STOPPED;
    const onStop = () => {
      if (working === STOPPED || !this.#hasAnswered || this.run.isInterrupted) this.abort();
    };
    const start = () => {
      working = work();
      return working;
    };
    const value = await raceWithStop(this.run, start, { graceSeconds: GRACE_SECONDS, onStop });
    return value === STOPPED && !this.signal.aborted ? working : value;
  }

  /** Holds the idle clock until the next step begins, while the run waits for something other than a model. */
  holdIdle(): void {
    this.#releaseIdle?.();
    this.#releaseIdle = this.run.holdIdle();
  }

  /** Stops waiting for whatever is still at work. */
  abort(): void {
    this.#controller.abort(this.run.abortReason());
  }

  /** The framework's loop is over, and cannot go on. An earlier stop stands. */
  async finish(): Promise<void> {
    if (this.#step) this.handOff();
    const { stop } = await this.run.tryComplete();
    if (!stop) this.run.end("failed", "The work is not done, and the framework's loop cannot go on");
    await this.run.settled;
  }

  /** The framework's loop is over until someone else answers or approves a call. */
  handOff(): void {
    this.run.end("handoff", "A tool call is waiting for an answer from outside the run");
  }

  /** Ends the run with what was thrown, unless it has ended. */
  async fail(error: unknown): Promise<void> {
    this.run.fail(error);
    this.run.end();
    await this.run.settled;
  }

  /** Runs a hook. What it throws ends the run, and goes on to the framework. */
  async failing<T>(hook: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await hook();
    } catch (error) {
      await this.fail(error);
      throw error;
    }
  }
}

function sinceLastStep(conversation: readonly Message[]): Message[] {
  return conversation.slice(conversation.findLastIndex(isStep) + 1);
}

function resultsIn(conversation: readonly Message[]): Map<string, ToolResult> {
  return new Map(sinceLastStep(conversation).flatMap(({ results = [] }) => results.map((one) => [one.id, one])));
}
