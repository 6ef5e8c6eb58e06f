/**
 * A framework's loop, as the monitor follows it. A loop of your own has its call and its step in local variables. A
 * framework reports them from separate hooks, so this keeps them in between.
 *
 * The deadline's timer is set only during a wait, so a run that a framework drops without a word leaves none.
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

/** Anthropic's words for a response that it wants sent back as it is, so that the model can carry on. */
const PAUSED = /^(pause_turn|compaction)$/;

export class AgentLoop {
  readonly run: Run;
  /** The request for a final answer, if the caller wants one. */
  readonly wrapUp: string | undefined;

  readonly #controller = new AbortController();
  readonly #capRanges = new Map<string | undefined, CapRange>();
  /** Rejections that the next request must carry. */
  readonly #unsaid: string[] = [];
  #hasTask = false;
  /** The latest response, while its tool calls have no results. */
  #step: Step | undefined;
  #hasAnswered = false;
  #isPaused = false;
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

  /** The latest response calls no tool, or none that may run. */
  get hasAnswered(): boolean {
    return this.#hasAnswered;
  }

  /** The latest response is one that the model would carry on from. Nothing may be said in between. */
  get isPaused(): boolean {
    return this.#isPaused;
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
  async beginCall(options: CallOptions & { source: string }, leastCap = 1): Promise<Exchange | null> {
    this.#releaseIdle?.();
    this.#hasAnswered = false;
    await yieldToEventLoop();
    const call = await beginCall(this.run, { ...options, wrapUp: this.wrapUp !== undefined });
    const range = this.#capRanges.get(options.model) ?? { least: leastCap, most: Infinity };
    this.#capRanges.set(options.model, range);
    return call && new Exchange(this.run, call, options.source, options.maxOutputTokens, range);
  }

  /** What the model must be told with this call. */
  notesFor({ call }: Exchange, wrapsUp = call.wrapsUp): string[] {
    return [...this.#unsaid.splice(0), ...call.notes, ...(wrapsUp && this.wrapUp ? [this.wrapUp] : [])];
  }

  /**
   * Takes a whole response. If it calls tools, the verdict waits for their results. But a wrap-up's calls, and those of a
   * blocked or malformed response, get none: then `hasAnswered` is true, and the framework must not see them.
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
    const results = toolCallsIn(step.response).flatMap(({ id, name }, index) => {
      const result = shown.get(id);
      return result ? { ...result, name, ...(step.refusals[index] && { isError: true }) } : [];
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

  /** Says that the model has nothing more to do. Returns what to tell it, if it must go on. */
  async tryComplete(): Promise<string | undefined> {
    const verdict = await this.run.tryComplete();
    if (!verdict.stop) return verdict.feedback;
    await this.run.settled;
    return undefined;
  }

  /** Like `tryComplete`, where tool results would end the loop. If it must go on, the model is told with the next call. */
  async goesOn(): Promise<boolean> {
    const feedback = await this.tryComplete();
    if (feedback) this.#unsaid.push(feedback);
    return Boolean(feedback);
  }

  /** The framework's loop is over, and cannot go on. An earlier stop stands. */
  async finish(): Promise<void> {
    if (this.#step?.refusals.includes(null)) this.handOff();
    else await this.endStep([]);
    if (await this.tryComplete()) this.run.end("failed", "The work is not done, and the agent's loop has ended");
    await this.run.settled;
  }

  /** The framework's loop is over until someone else answers or approves a call. */
  handOff(): void {
    this.run.end("handoff", "A tool call is waiting for an answer from outside the run");
  }

  /** Ends the run for what was thrown, unless it has ended. */
  async fail(error: unknown): Promise<void> {
    if (objectOrEmpty(error).name === "AbortError") this.run.cancel();
    else this.run.end("error", reasonFor(error));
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

/** What `work` gives, or undefined if that takes more than a moment. */
export function briefly<T>(work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const clear = setAlarm(GRACE_SECONDS, () => resolve(undefined));
    work.finally(clear).then(resolve, reject);
  });
}

/** Reasons get shown in pages, and a framework's error may repeat a key or a prompt. So only its kind is told. */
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
