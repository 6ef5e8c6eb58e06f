/** Follows a run of the Agents SDK. It can hold the run only before a model call, and hears the rest as it happens. */

import {
  type Agent,
  type AgentInputItem,
  assistant,
  type CallModelInputFilter,
  getDefaultModel,
  MaxTurnsExceededError,
  type ModelResponse,
  RunMessageOutputItem,
  type Runner,
  type RunState,
  RunToolApprovalItem,
  type StreamEvent,
} from "@openai/agents";
import { isStep, type Message } from "../../core/message.js";
import { type Fields, objectOrEmpty, objectsIn, word } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { AgentLoop } from "../agent-loop.js";
import { type Exchange, LEAST_RESPONSES_CAP } from "../exchange.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound, which no narrower type satisfies
export type State = RunState<any, Agent<any, any>>;

/** The calls that the application runs. */
export const LOCAL_CALL = /^(function|shell|apply_patch|computer)_call$/;
/** The calls that the provider runs, as its own events name them. */
const HOSTED_CALL = /^(?!function|custom_tool|local_shell|apply_patch|computer)\w+_call$/;
/** The SDK marks a failed call in no other way than by its default wording. */
const TOOL_FAILED = /^(An error occurred while (running the tool|parsing tool)|Tool '.*' timed out after)/;

export class Follower {
  /** The turns of the runs before this one, which `verify` sent back. */
  earlierTurns = 0;

  /** The latest call. */
  #exchange: Exchange | undefined;
  /** What the provider's own events have said of its response, which the SDK's leaves out or never gives. */
  #raw: Fields = {};
  /** Settles when the monitor has taken that response. */
  #ending: Promise<void> | undefined;
  #isCalling = false;
  #hasDroppedCalls = false;
  #notes = "";

  constructor(
    private readonly loop: AgentLoop,
    private readonly runner: Runner,
    private readonly filter: CallModelInputFilter | undefined,
    private readonly maxTurns: number,
  ) {}

  async beforeCall(args: Parameters<CallModelInputFilter>[0], state: State) {
    const [{ loop }, { agent, modelData }] = [this, args];
    await this.#ending;
    if (this.#hasDroppedCalls) await loop.finish();
    await loop.takeTask(() => read(modelData.input));
    const source = this.#exchange?.source ?? agent.name;
    const handoff: Message[] = source === agent.name ? [] : [{ type: "handoff", source, target: agent.name }];
    await loop.endStep(lastStepOf(modelData.input), handoff);
    if (this.earlierTurns + state._currentTurn > this.maxTurns && !loop.run.poll()) {
      throw new MaxTurnsExceededError(`Max turns (${this.maxTurns}) exceeded`, state);
    }

    const data = (!loop.run.poll() && (await this.filter?.(args))) || modelData;
    const instructions = data.instructions ?? modelData.instructions;
    const model = agent.model || this.runner.config.model || getDefaultModel();
    // The settings of this one request. The SDK has no other way to change them between calls.
    const settings = state._lastModelSettings ?? {};
    const exchange = await loop.beginCall(
      {
        source: agent.name,
        model: word(model) || word(objectOrEmpty(model)._model) || undefined,
        prompt: { instructions, input: data.input, tools: agent.tools },
        maxOutputTokens: settings.maxTokens,
      },
      LEAST_RESPONSES_CAP,
    );
    if (!exchange) {
      loop.abort();
      // The SDK looks at its signal before every call but a run's first.
      if (state._modelResponses.length === 0) throw loop.signal.reason;
      return data;
    }
    [this.#exchange, this.#raw, this.#ending, this.#isCalling] = [exchange, {}, undefined, true];

    if (exchange.cap !== undefined) settings.maxTokens = exchange.cap;
    const hasTools = agent.tools.length + agent.handoffs.length + agent.mcpServers.length > 0;
    if (exchange.call.wrapsUp && hasTools) settings.toolChoice = "none";
    // Notes join the instructions, since an item added to the input might be saved in the session. One that may be a
    // rejection stays until the next.
    this.#notes = loop.notesFor(exchange).join("\n\n") || (loop.run.verifier ? this.#notes : "");
    return this.#notes ? { ...data, instructions: [instructions || [], this.#notes].flat().join("\n\n") } : data;
  }

  hear(event: StreamEvent, state: State): void {
    const exchange = this.#exchange;
    if (!exchange || !this.#isCalling) return;
    if (event.type === "output_text_delta") exchange.delta(event.delta, "text");
    else if (event.type === "model") this.#hearProvider(exchange, objectOrEmpty(event.event));
    else if (event.type === "response_done") {
      const { output, usage, providerData } = event.response;
      this.#end(exchange, { output, usage, providerData: { ...this.#raw, ...providerData } });
      if (state._lastTurnResponse) this.#refuseCalls(state._lastTurnResponse, state);
    }
  }

  /** Takes what the SDK's loop left. */
  async afterRun(state: State): Promise<void> {
    const { loop } = this;
    await this.#ending;
    if (this.#isCalling && loop.run.stop) await this.#cut(state);
    // A resumed run may have ended on its tools' results, with no model call.
    await loop.takeTask(() => read(state.history));
    if (state.getInterruptions().length > 0) loop.handOff();
    else await loop.endStep(lastStepOf(state.history));
    this.#notes = "";
  }

  /** Takes what the SDK threw. It may only have refused our cap, or have made an error of a response that was cut. */
  async afterError(error: unknown, state: State): Promise<"retry" | "result" | "error"> {
    const [{ loop }, exchange] = [this, this.#exchange];
    if (exchange && this.#isCalling) {
      const { status, choices } = this.#raw;
      const hasEnded = status === "incomplete" || objectsIn(choices)[0]?.finish_reason;
      const output = exchange.text ? [assistant(exchange.text)] : [];
      const response = hasEnded
        ? { output, usage: this.#raw.usage, providerData: this.#raw }
        : exchange.responseIn(error);
      if (!response) {
        exchange.report(this.#raw.usage);
        const isRetried = exchange.adaptCap(error);
        this.#isCalling = false;
        await exchange.fail();
        if (isRetried) this.earlierTurns--;
        return isRetried ? "retry" : "error";
      }
      this.#end(exchange, response);
      await this.#cut(state);
    }
    await this.#ending?.catch(() => {});
    const step = exchange?.call.step?.response.findLast(isStep);
    const isOfResponse = loop.hasAnswered && !/Guardrail/.test(word(objectOrEmpty(error).name));
    if (isOfResponse && (step?.partial || step?.finishReason === "refusal")) await loop.finish();
    return isOfResponse && step?.partial ? "result" : "error";
  }

  #end(exchange: Exchange, response: unknown): void {
    this.#isCalling = false;
    this.#ending = this.loop.endCall(exchange, toMessages(response, { source: exchange.source }));
    // What it throws is for whoever waits for it next.
    this.#ending.catch(() => {});
  }

  /** The SDK keeps nothing of a response that did not finish, so its text is added to the history here. */
  async #cut(state: State): Promise<void> {
    const exchange = this.#exchange as Exchange;
    await (this.#isCalling ? exchange.cut() : this.#ending);
    const message = { ...assistant(exchange.text), status: "incomplete" as const };
    if (exchange.text) state._generatedItems.push(new RunMessageOutputItem(message, state._currentAgent));
  }

  /** A call that is rejected as if by a person does not run, and the model is told why. */
  #refuseCalls(response: ModelResponse, { _context: context, _currentAgent: agent }: State): void {
    const calls = response.output.filter(({ type = "" }) => LOCAL_CALL.test(type));
    this.#hasDroppedCalls = this.loop.hasAnswered && calls.length > 0;
    if (this.#hasDroppedCalls) response.output = response.output.filter((item) => !calls.includes(item));
    for (const call of this.#hasDroppedCalls ? [] : calls) {
      const { name, callId, type } = call as Fields;
      const tool = word(name) || agent.tools.find((tool) => `${tool.type}_call` === type)?.name;
      const message = this.loop.refusal(tool ?? "", word(callId));
      if (message) context.rejectTool(new RunToolApprovalItem(call as never, agent, tool), { message });
    }
  }

  /** The events of Responses, or of Chat Completions. Reasoning, arguments and the ending are only in these. */
  #hearProvider(exchange: Exchange, event: Fields): void {
    const [type, item, [choice]] = [word(event.type), objectOrEmpty(event.item), objectsIn(event.choices)];
    if (/reasoning.*delta$/.test(type)) exchange.delta(word(event.delta), "reasoning");
    else if (/(arguments|input)[.-]delta$/.test(type)) exchange.delta(word(event.delta), "tool-call");
    else if (HOSTED_CALL.test(word(item.type))) exchange.setProviderTool(item.id, type.endsWith("added"));

    const { model } = objectOrEmpty(event.response ?? event);
    if (word(model) && !this.#raw.model) exchange.call.report({ model: word(model) });
    if (event.response) this.#raw = objectOrEmpty(event.response);
    if (!event.choices) return;
    const { usage, choices, model: named } = this.#raw;
    this.#raw = {
      ...event,
      model: model || named,
      usage: event.usage ?? usage,
      choices: choice?.finish_reason ? [choice] : choices,
    };
    const { reasoning, reasoning_content, tool_calls } = objectOrEmpty(choice?.delta);
    exchange.delta(word(reasoning ?? reasoning_content), "reasoning");
    for (const call of objectsIn(tool_calls)) exchange.delta(word(objectOrEmpty(call.function).arguments), "tool-call");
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
  const sinceLastCall = items.slice(items.findLastIndex(({ type = "" }) => LOCAL_CALL.test(type)) + 1);
  return read(sinceLastCall.filter(({ type = "" }) => /_call_(result|output)$/.test(type)));
}
