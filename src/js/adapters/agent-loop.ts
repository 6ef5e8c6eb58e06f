/**
 * Connects a framework's agent loop to a monitor. A loop of your own keeps its call and its step in local variables. A
 * framework reports them from separate hooks, so this class keeps them in between.
 *
 * The deadline's timer is set only during a wait, so a run that a framework abandons leaves no timer behind.
 */

import { beginCall, type CallOptions } from "../call/begin.js";
import { type Step, toolCallsIn, withoutCalls } from "../call/step.js";
import { REFUSALS, wordingOf } from "../call/wording.js";
import { setAlarm } from "../core/alarm.js";
import { HaltwiseError } from "../core/errors.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { isStep, type Message, type ToolResult } from "../core/message.js";
import * as operations from "../engine/operations.js";
import { objectOrEmpty } from "../formats/fields.js";
import { Monitor } from "../monitor/monitor.js";
import { GRACE_SECONDS, raceWithStop, STOPPED } from "../run/race.js";
import type { Run } from "../run/run.js";
import { type CapRange, Exchange } from "./exchange.js";

/** Anthropic's finish reasons for a response that must be sent back as it is, so that the model can carry on. */
const PAUSED = /^(pause_turn|compaction)$/;

/** The state of one monitored run that every framework's adapter needs. */
export class AgentLoop {
  readonly run: Run;
  /** The request for a final answer, if the caller wants one. */
  readonly wrapUp: string | undefined;

  readonly #controller = new AbortController();
  readonly #capRanges = new Map<string | undefined, CapRange>();
  /** Feedback from `verify` that the next request must carry. */
  readonly #pendingFeedback: string[] = [];
  #hasCheckedTask = false;
  /** The latest response, while its tool calls have no results. */
  #step: Step | undefined;
  #hasAnswered = false;
  #isPaused = false;
  #resumeIdle: (() => void) | undefined;

  constructor(monitor: Monitor, wrapUp: boolean | string | undefined) {
    this.run = Monitor.runOf(monitor, "monitor");
    this.wrapUp = wordingOf(wrapUp);
    // The calls that a resumed run was waiting for may run before any hook does.
    if (this.run.read("awaitsResults")) this.pauseIdle();
  }

  /** For models and tools. It aborts when the run no longer waits for them. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Returns a signal that aborts when `signal` does, or the framework's own. */
  signalWith(other: AbortSignal | undefined): AbortSignal {
    return AbortSignal.any(other ? [this.signal, other] : [this.signal]);
  }

  /** Whether `checkTask` has run. A tool call that comes before then is left over from before the run was resumed. */
  get hasCheckedTask(): boolean {
    return this.#hasCheckedTask;
  }

  /** Whether the latest response is a final one: it calls no tool, or none that may run. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  /** Whether the provider paused the latest response. It must be sent back with no message after it. */
  get isPaused(): boolean {
    return this.#isPaused;
  }

  /**
   * Checks what follows the last response in the opening conversation: the user's words, and any results that a
   * resumed run is waiting for. The rest is history. Only the first call does anything.
   */
  async checkTask(conversation: () => Message[]): Promise<void> {
    this.#resumeIdle?.();
    if (this.#hasCheckedTask) return;
    this.#hasCheckedTask = true;
    if (this.run.isOver()) return;
    const wantsResults = this.run.read("awaitsResults");
    const isNew = ({ type, role }: Message) => (type === "tool-result" ? wantsResults : role === "user");
    await this.run.checkAsync(sinceLastStep(conversation()).filter(isNew));
  }

  /** Starts a model call. Returns null if the run has stopped, or cannot afford the call. */
  async beginCall(options: CallOptions & { source: string }, leastCap = 1): Promise<Exchange | null> {
    this.#resumeIdle?.();
    this.#hasAnswered = false;
    await yieldToEventLoop();
    const call = await beginCall(this.run, { ...options, wrapUp: this.wrapUp !== undefined });
    const range = this.#capRanges.get(options.model) ?? { least: leastCap, most: Infinity };
    this.#capRanges.set(options.model, range);
    return call && new Exchange(this.run, call, options.source, options.maxOutputTokens, range);
  }

  /** Returns the notes to send with this call: feedback, warnings, and any request to wrap up. */
  notesFor({ call }: Exchange, wrapsUp = call.wrapsUp): string[] {
    return [...this.#pendingFeedback.splice(0), ...call.notes, ...(wrapsUp && this.wrapUp ? [this.wrapUp] : [])];
  }

  /**
   * Ends a call with its whole response. If that calls tools, the step stays open for their results. But the tool calls
   * of a wrap-up, or of a blocked or malformed response, never run: then `hasAnswered` is true, and the adapter must
   * hide them from the framework.
   */
  async endCall(exchange: Exchange, response: readonly Message[]): Promise<void> {
    const { call } = exchange;
    exchange.close();
    const ending = call.end(call.wrapsUp ? response.map(withoutCalls) : response);
    // The Agents SDK starts its tools without waiting for this, so all that they need is known before the first await.
    const step = call.step;
    this.#step = step;
    this.#hasAnswered = !step?.refusals.length || step.refusals.includes("badEnding");
    this.#isPaused = PAUSED.test(response.findLast(isStep)?.finishReason ?? "");
    await ending;
    if (this.#hasAnswered && this.#step === step) await this.endStep([]);
  }

  /** Returns why a tool call must not run, or undefined if it may. */
  refusal(tool: string, id: string): string | undefined {
    if (this.#step) return this.#step.refusal(id);
    const refusal = this.run.act(operations.refusal(tool, id));
    return refusal ? REFUSALS[refusal] : undefined;
  }

  /** Ends the open step if the conversation now has all its results. */
  async endStepIfComplete(conversation: readonly Message[]): Promise<void> {
    const results = resultsIn(conversation);
    if (toolCallsIn(this.#step?.response ?? []).every(({ id }) => results.has(id))) await this.endStep(conversation);
  }

  /** Ends the open step, as the framework moves on. `after` is checked with its results. */
  async endStep(conversation: readonly Message[], after: readonly Message[] = []): Promise<void> {
    const [step, shown] = [this.#step, resultsIn(conversation)];
    this.#step = undefined;
    const source = step?.response.findLast(isStep)?.source;
    if (!step || !source) return void (after.length > 0 && (await this.run.checkAsync(after)));
    const results = toolCallsIn(step.response).flatMap(({ id, name }, index) => {
      const result = shown.get(id);
      return result ? { ...result, name, ...(step.refusals[index] && { isError: true }) } : [];
    });
    await step.end(results.length > 0 ? [{ type: "tool-result", source, role: "agent", results }, ...after] : after);
  }

  /**
   * Resolves with the result of `work`, or with `STOPPED` if the run stops first. Unless the stop is an interruption,
   * work in progress gets a grace period, and work that follows a final response is awaited in full.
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

  /** Pauses the idle clock until the next step begins, while the run waits for something other than a model. */
  pauseIdle(): void {
    this.#resumeIdle?.();
    this.#resumeIdle = this.run.pauseIdle();
  }

  /** Aborts any model request or tool that is still running. */
  abort(): void {
    this.#controller.abort(this.run.abortReason());
  }

  /** Reports that the model has nothing more to do. Returns the feedback to send it, if it must go on. */
  async tryComplete(): Promise<string | undefined> {
    const verdict = await this.run.tryComplete();
    if (!verdict.stop) return verdict.feedback;
    await this.run.settled;
    return undefined;
  }

  /** Like `tryComplete`, for a loop that would end on tool results. Any feedback is sent with the next call. */
  async tryCompleteAfterTools(): Promise<boolean> {
    const feedback = await this.tryComplete();
    if (feedback) this.#pendingFeedback.push(feedback);
    return Boolean(feedback);
  }

  /** Ends the run because the framework's loop has ended for good. An earlier stop stands. */
  async finish(): Promise<void> {
    if (this.#step?.refusals.includes(null)) this.handOff();
    else await this.endStep([]);
    if (await this.tryComplete()) this.run.end("failed", "The work is not done, and the agent's loop has ended");
    await this.run.settled;
  }

  /** Ends the run as `handoff`, because a tool call needs a result or an approval from outside. */
  handOff(): void {
    this.run.end("handoff", "A tool call is waiting for an answer from outside the run");
  }

  /** Ends the run for what was thrown, unless it has ended. */
  async fail(error: unknown): Promise<void> {
    if (objectOrEmpty(error).name === "AbortError") this.run.cancel();
    else this.run.end("error", reasonFor(error));
    await this.run.settled;
  }

  /** Runs a hook. If it throws, the run ends, and the error is rethrown to the framework. */
  async failOnError<T>(hook: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await hook();
    } catch (error) {
      await this.fail(error);
      throw error;
    }
  }
}

/** Resolves with the result of `work`, or with undefined if that takes longer than the grace period. */
export function withinGrace<T>(work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const clear = setAlarm(GRACE_SECONDS, () => resolve(undefined));
    work.finally(clear).then(resolve, reject);
  });
}

/** Reasons get shown in pages, and a framework's error may contain a key or a prompt. So only its name is used. */
function reasonFor(error: unknown): string {
  if (error instanceof HaltwiseError) return error.message;
  const { name, status, statusCode = status } = objectOrEmpty(error);
  const kind = typeof name === "string" && /^\w{1,60}Error$/.test(name) ? name : "an error";
  return `The run failed with ${kind}${typeof statusCode === "number" ? ` (status ${statusCode})` : ""}`;
}

function sinceLastStep(conversation: readonly Message[]): Message[] {
  return conversation.slice(conversation.findLastIndex(isStep) + 1);
}

function resultsIn(conversation: readonly Message[]): Map<string, ToolResult> {
  return new Map(sinceLastStep(conversation).flatMap(({ results = [] }) => results.map((one) => [one.id, one])));
}
