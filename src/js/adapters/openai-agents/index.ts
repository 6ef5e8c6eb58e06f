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
import { aFunction, anObject, aSignal, expect, hasMethod, type Kind, optional } from "../../core/arguments.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import type { Message } from "../../core/message.js";
import { objectOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { aWrapUp } from "../../team/wrap-up.js";
import { type Call, LEAST_RESPONSES_CAP } from "../call.js";
import { Driver } from "../driver.js";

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
  const driver = new Driver(monitor, wrapUp);
  driver.callersSignal = signal;
  // The SDK runs a resumed state's approved calls before any hook.
  if (driver.isClosed) driver.abort();

  const filter = rest.callModelInputFilter ?? runner.config.callModelInputFilter;
  const follower = new Follower(driver, runner, filter, maxTurns ?? Infinity);
  const callModelInputFilter: CallModelInputFilter = async (args) => follower.beforeCall(args, (await started).state);
  const started: Promise<StreamedRunResult<TContext, TAgent>> = runner.run(agent, input, {
    ...rest,
    // The SDK would throw before the policy had its say on the last turn, so the follower keeps this limit.
    maxTurns: null,
    stream: true,
    signal: driver.signal,
    callModelInputFilter,
  });

  try {
    const result = await started;
    await driver.guard(async () => {
      for await (const event of result) {
        if (event.type === "raw_model_stream_event") await follower.hear(event.data);
        onEvent?.(event);
      }
      await result.completed.catch((error) => {
        if (!driver.signal.aborted) throw error;
      });
    });
    await follower.afterRun(result.history, result.interruptions.length > 0);
    return result;
  } catch (error) {
    driver.fail(error);
    driver.abort();
    await follower.fail();
    throw error;
  }
}

// biome-ignore lint/suspicious/noExplicitAny: as for the agent
type State = RunState<any, AnyAgent>;

/** Follows a run by its stream, which only reports, and holds it before each model call, where it can be ended. */
class Follower {
  readonly #driver: Driver;
  readonly #runner: Runner;
  readonly #filter: CallModelInputFilter | undefined;
  readonly #maxTurns: number;
  #call: Call | undefined;
  /** The response to that call, once the SDK has it. */
  #response: (() => ModelResponse | undefined) | undefined;
  /** Settles when the stream has been read to the end of the latest response. */
  #caughtUp: Promise<void> | undefined;
  #catchUp: (() => void) | undefined;
  /** The model that the provider's own events name. */
  #model: unknown;

  constructor(driver: Driver, runner: Runner, filter: CallModelInputFilter | undefined, maxTurns: number) {
    this.#driver = driver;
    this.#runner = runner;
    this.#filter = filter;
    this.#maxTurns = maxTurns;
  }

  async beforeCall(args: Parameters<CallModelInputFilter>[0], state: State) {
    const [driver, { agent, modelData }] = [this.#driver, args];
    await this.#caughtUp;
    await driver.takeTask(() => read(modelData.input));
    const source = this.#call?.source ?? agent.name;
    const handoff: Message[] = source === agent.name ? [] : [{ type: "handoff", source, target: agent.name }];
    await driver.endStep(lastStepOf(modelData.input), handoff);
    await yieldToEventLoop();
    if (state._currentTurn > this.#maxTurns && !driver.poll()) {
      throw new MaxTurnsExceededError(`Max turns (${this.#maxTurns}) exceeded`, state);
    }

    const data = (!driver.poll() && (await this.#filter?.(args))) || modelData;
    const instructions = data.instructions ?? modelData.instructions;
    const model = agent.model || this.#runner.config.model || getDefaultModel();
    const call = driver.beginCall({
      source: agent.name,
      model: typeof model === "string" ? model : undefined,
      prompt: () => ({
        systemMessage: instructions,
        messages: read(data.input),
        tools: agent.tools.filter((tool) => tool.type === "function"),
      }),
    });
    if (!call) {
      driver.abort();
      // The SDK looks at its signal before every call but a run's first.
      if (!this.#call) throw driver.signal.reason;
      return data;
    }
    const previous = state._lastTurnResponse;
    this.#call = call;
    this.#response = () => (state._lastTurnResponse === previous ? undefined : state._lastTurnResponse);
    this.#caughtUp = new Promise((resolve) => {
      this.#catchUp = resolve;
    });

    // The settings of this one request. The SDK has no other way to change them between calls.
    const settings = state._lastModelSettings ?? {};
    const cap = call.cap(settings.maxTokens, LEAST_RESPONSES_CAP);
    if (cap !== undefined) settings.maxTokens = cap;
    if (call.wrapUp === undefined) return data;
    if (agent.tools.length + agent.handoffs.length + agent.mcpServers.length > 0) settings.toolChoice = "none";
    // An item added to the input might be saved in the session.
    return { ...data, instructions: instructions ? `${instructions}\n\n${call.wrapUp}` : call.wrapUp };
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
    if (this.#driver.run.stop) this.#call?.cut();
    // A resumed run may have ended on its tools' results, with no model call.
    await this.#driver.takeTask(() => read(history));
    if (isInterrupted) return this.#driver.handOff();
    await this.#driver.endStep(lastStepOf(history));
    this.#driver.finish();
  }

  async fail(): Promise<void> {
    this.#catchUp?.();
    await this.#endCall(this.#response?.());
    this.#call?.fail();
  }

  /** An error or an abort empties the stream, so a response that was never heard is taken from the run's state. */
  async #endCall(
    done: (Pick<ModelResponse, "output" | "providerData"> & { usage: unknown }) | undefined,
  ): Promise<void> {
    const call = this.#call;
    if (!done || !call || call.isOver) return;
    const { output, usage, providerData } = done;
    const response = { output, usage, status: providerData?.status, model: providerData?.model ?? this.#model };
    await this.#driver.endCall(call, toMessages(response, { source: call.source }));
  }

  /** Reasoning and arguments stream only in the provider's own events: those of Responses, or of Chat Completions. */
  #hearProvider(call: Call, { type, delta, choices, model }: Record<string, unknown>): void {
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
