/** `haltwise/openai-agents`: a monitor for a run of the OpenAI Agents SDK. */

import {
  type Agent,
  type AgentInputItem,
  type CallModelInputFilter,
  getDefaultModel,
  MaxTurnsExceededError,
  type ModelResponse,
  Runner,
  type RunState,
  type RunStreamEvent,
  type StreamEvent,
  type StreamedRunResult,
  type StreamRunOptions,
} from "@openai/agents";
import type { ModelCall } from "../../call/model-call.js";
import { aWrapUp } from "../../call/wording.js";
import { aFunction, anObject, aSignal, expect, hasMethod, type Kind, optional } from "../../core/arguments.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import type { Message } from "../../core/message.js";
import { objectOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { AgentLoop } from "../agent-loop.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound, which no narrower type satisfies
type AnyAgent = Agent<any, any>;

/** The SDK's options for a run, and three more. */
type Options<TContext, TAgent extends AnyAgent> = Omit<StreamRunOptions<TContext, TAgent>, "stream"> & {
  /** Spend the last affordable call on a final answer, with tools off. A string is the wording of the request. */
  wrapUp?: boolean | string;
  /** Runs the agent. Defaults to a `new Runner()`. */
  runner?: Runner;
  /** Hears each of the run's stream events. */
  onEvent?(event: RunStreamEvent): void;
};

/** The least cap that OpenAI's Responses API takes. */
const LEAST_RESPONSES_CAP = 16;
const aRunner: Kind = ["a Runner", (value) => hasMethod(value, "run")];
const noStream: Kind = ["left out, since onEvent hears the stream", (value) => !value];
/** The SDK marks a failed call in no other way than by its default wording. */
const TOOL_FAILED = /^(An error occurred while (running the tool|parsing tool)|Tool '.*' timed out after)/;

/**
 * Runs an agent, and those that it hands off to, under a monitor. It resolves when the run is over and the monitor has
 * ended.
 *
 * A stop is an ordinary result, and `monitor.stop` says why. The result has a `finalOutput` only if an agent gave one.
 * There is no limit on turns but the policy, unless you pass `maxTurns`.
 */
export async function runWithMonitor<TAgent extends AnyAgent, TContext = undefined>(
  monitor: Monitor,
  agent: TAgent,
  input: string | AgentInputItem[] | RunState<TContext, TAgent>,
  options: Options<TContext, TAgent> = {},
): Promise<StreamedRunResult<TContext, TAgent>> {
  expect(options, anObject, "options");
  const kinds = { wrapUp: aWrapUp, runner: aRunner, onEvent: aFunction, signal: aSignal, stream: noStream };
  for (const [key, kind] of Object.entries(kinds)) expect(objectOrEmpty(options)[key], optional(kind), key);
  const { wrapUp, runner = new Runner(), onEvent, signal, maxTurns, ...rest } = options;
  const loop = new AgentLoop(monitor, wrapUp);
  if (signal) loop.run.cancelOn(signal);
  // The SDK runs a resumed state's approved calls before any hook.
  if (loop.run.isOver()) loop.abort();

  const filter = rest.callModelInputFilter ?? runner.config.callModelInputFilter;
  const follower = new Follower(loop, runner, filter, maxTurns ?? Infinity);
  const callModelInputFilter: CallModelInputFilter = async (args) => follower.beforeCall(args, (await started).state);
  const started: Promise<StreamedRunResult<TContext, TAgent>> = runner.run(agent, input, {
    ...rest,
    // The SDK would throw before the policy had its say on the last turn, so the follower keeps this limit.
    maxTurns: null,
    stream: true,
    signal: loop.signal,
    callModelInputFilter,
  });

  try {
    const result = await started;
    await loop.race(async () => {
      for await (const event of result) {
        if (event.type === "raw_model_stream_event") await follower.hear(event.data);
        onEvent?.(event);
      }
      await result.completed.catch((error) => {
        if (!loop.signal.aborted) throw error;
      });
    });
    await follower.afterRun(result.history, result.interruptions.length > 0);
    return result;
  } catch (error) {
    await follower.fail(error);
    throw error;
  }
}

// biome-ignore lint/suspicious/noExplicitAny: as for the agent
type State = RunState<any, AnyAgent>;

/** Follows a run by its stream, which only reports, and holds it before each model call, where it can be ended. */
class Follower {
  readonly #loop: AgentLoop;
  readonly #runner: Runner;
  readonly #filter: CallModelInputFilter | undefined;
  readonly #maxTurns: number;
  #call: ModelCall | undefined;
  #ended: ModelCall | undefined;
  #source = "";
  /** The response to that call, once the SDK has it. */
  #response: (() => ModelResponse | undefined) | undefined;
  /** Settles when the stream has been read to the end of the latest response. */
  #caughtUp: Promise<void> | undefined;
  #catchUp: (() => void) | undefined;
  /** The model that the provider's own events name. */
  #model: unknown;

  constructor(loop: AgentLoop, runner: Runner, filter: CallModelInputFilter | undefined, maxTurns: number) {
    this.#loop = loop;
    this.#runner = runner;
    this.#filter = filter;
    this.#maxTurns = maxTurns;
  }

  async beforeCall(args: Parameters<CallModelInputFilter>[0], state: State) {
    const [loop, { agent, modelData }] = [this.#loop, args];
    await this.#caughtUp;
    await loop.takeTask(() => read(modelData.input));
    const source = this.#source || agent.name;
    const handoff: Message[] = source === agent.name ? [] : [{ type: "handoff", source, target: agent.name }];
    await loop.endStep(lastStepOf(modelData.input), handoff);
    if (state._currentTurn > this.#maxTurns && !loop.run.poll()) {
      throw new MaxTurnsExceededError(`Max turns (${this.#maxTurns}) exceeded`, state);
    }

    const data = (!loop.run.poll() && (await this.#filter?.(args))) || modelData;
    const instructions = data.instructions ?? modelData.instructions;
    const model = agent.model || this.#runner.config.model || getDefaultModel();
    const call = await loop.beginCall({
      source: agent.name,
      model: typeof model === "string" ? model : undefined,
      prompt: { instructions, input: data.input, tools: agent.tools },
      maxOutputTokens: state._lastModelSettings?.maxTokens,
    });
    if (!call) {
      loop.abort();
      // The SDK looks at its signal before every call but a run's first.
      if (!this.#call) throw loop.signal.reason;
      return data;
    }
    const previous = state._lastTurnResponse;
    this.#call = call;
    this.#source = agent.name;
    this.#response = () => (state._lastTurnResponse === previous ? undefined : state._lastTurnResponse);
    this.#caughtUp = new Promise((resolve) => {
      this.#catchUp = resolve;
    });

    // The settings of this one request. The SDK has no other way to change them between calls.
    const settings = state._lastModelSettings ?? {};
    if (call.maxOutputTokens !== undefined) settings.maxTokens = Math.max(call.maxOutputTokens, LEAST_RESPONSES_CAP);
    const notes = loop.notesFor(call);
    if (!notes) return data;
    if (call.wrapsUp && agent.tools.length + agent.handoffs.length + agent.mcpServers.length > 0)
      settings.toolChoice = "none";
    // An item added to the input might be saved in the session.
    return { ...data, instructions: instructions ? `${instructions}\n\n${notes}` : notes };
  }

  async hear(event: StreamEvent): Promise<void> {
    const call = this.#call;
    if (!call) return;
    if (event.type === "output_text_delta") call.delta(event.delta, "text");
    else if (event.type === "model") this.#hearProvider(call, objectOrEmpty(event.event));
    else if (event.type === "response_done") {
      await this.#endCall(event.response);
      this.#catchUp?.();
    }
    await yieldToEventLoop();
  }

  async afterRun(history: AgentInputItem[], isInterrupted: boolean): Promise<void> {
    await this.#endCall(this.#response?.());
    this.#catchUp?.();
    if (this.#loop.run.stop) this.#loop.run.end();
    // A resumed run may have ended on its tools' results, with no model call.
    await this.#loop.takeTask(() => read(history));
    if (isInterrupted) this.#loop.handOff();
    else await this.#loop.endStep(lastStepOf(history));
    await this.#loop.finish();
  }

  async fail(error: unknown): Promise<void> {
    this.#catchUp?.();
    const response = this.#response?.();
    if (!response) await this.#call?.fail();
    const failing = this.#loop.fail(error);
    this.#loop.abort();
    await Promise.all([this.#endCall(response), failing]);
  }

  /** An error or an abort empties the stream, so a response that was never heard is taken from the run's state. */
  async #endCall(
    done: (Pick<ModelResponse, "output" | "providerData"> & { usage: unknown }) | undefined,
  ): Promise<void> {
    const call = this.#call;
    if (!done || !call || call === this.#ended) return;
    this.#ended = call;
    const { output, usage, providerData } = done;
    const response = { output, usage, status: providerData?.status, model: providerData?.model ?? this.#model };
    await this.#loop.endCall(call, toMessages(response, { source: this.#source }));
  }

  /** Reasoning and arguments stream only in the provider's own events: those of Responses, or of Chat Completions. */
  #hearProvider(call: ModelCall, { type, delta, choices, model }: Record<string, unknown>): void {
    const text = (value: unknown) => (typeof value === "string" ? value : "");
    if (/reasoning.*delta$/.test(text(type))) call.delta(text(delta), "reasoning");
    else if (/(arguments|input)[.-]delta$/.test(text(type))) call.delta(text(delta), "tool-call");
    if (!Array.isArray(choices)) return;
    this.#model = model;
    const { reasoning, reasoning_content, tool_calls: calls } = objectOrEmpty(objectOrEmpty(choices[0]).delta);
    call.delta(text(reasoning ?? reasoning_content), "reasoning");
    for (const one of Array.isArray(calls) ? calls : [])
      call.delta(text(objectOrEmpty(one.function).arguments), "tool-call");
  }
}

function read(items: AgentInputItem[]): Message[] {
  const messages = toMessages(items);
  for (const result of messages.flatMap(({ results }) => results ?? [])) {
    if (typeof result.content === "string" && TOOL_FAILED.test(result.content)) result.isError = true;
  }
  return messages;
}

function lastStepOf(items: AgentInputItem[]): Message[] {
  return read(items.slice(items.findLastIndex(({ type }) => type === "function_call") + 1));
}
