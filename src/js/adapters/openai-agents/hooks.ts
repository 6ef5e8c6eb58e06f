/** Hooks into a run of the Agents SDK. Only the hook before a model call can delay the run; the others just observe. */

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
import { toolCallsIn } from "../../call/step.js";
import { isStep, type Message } from "../../core/message.js";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { AgentLoop } from "../agent-loop.js";
import { capOf, toolsOff, withCap } from "../ai-sdk/settings.js";
import { type Exchange, LEAST_RESPONSES_CAP } from "../exchange.js";
import { aiSdkModelIn, StreamedResponse } from "./response.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound, which no narrower type satisfies
export type State = RunState<any, Agent<any, any>>;

/** The calls that the application runs. */
export const LOCAL_CALL = /^(function|shell|apply_patch|computer)_call$/;
/** The SDK marks a failed call in no other way than by its default wording. */
const TOOL_FAILED = /^(An error occurred while (running the tool|parsing tool)|Tool '.*' timed out after)/;

/** Reports the SDK's calls, steps and errors to the monitor. One instance also serves the reruns after a rejection. */
export class RunHooks {
  /** The turns of the runs before this one, which `verify` sent back. */
  earlierTurns = 0;

  #response: StreamedResponse | undefined;
  #ending: Promise<void> | undefined;
  /** An answer that waits for its guardrails, since the monitor could not take back a `completed`. */
  #unguarded: Message[] | undefined;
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
    await this.#checked();
    if (this.#hasDroppedCalls) await loop.finish();
    await loop.checkTask(() => read(modelData.input, state));
    const source = this.#response?.exchange.source ?? agent.name;
    const handoff: Message[] = source === agent.name ? [] : [{ type: "handoff", source, target: agent.name }];
    await loop.endStep(lastStepOf(modelData.input, state), handoff);
    if (this.earlierTurns + state._currentTurn > this.maxTurns && !loop.run.poll()) {
      throw new MaxTurnsExceededError(`Max turns (${this.maxTurns}) exceeded`, state);
    }

    const data = (!loop.run.poll() && (await this.filter?.(args))) || modelData;
    const instructions = data.instructions ?? modelData.instructions;
    const model = agent.model || this.runner.config.model || getDefaultModel();
    // The settings of this one request. The SDK has no other way to change them between calls.
    const settings = state._lastModelSettings ?? {};
    const own = { maxOutputTokens: settings.maxTokens, providerOptions: settings.providerData?.providerOptions };
    const exchange = await loop.beginCall(
      {
        source: agent.name,
        model: stringOrEmpty(model) || stringOrEmpty(objectOrEmpty(model)._model) || undefined,
        prompt: { instructions, input: data.input, tools: agent.tools },
        maxOutputTokens: capOf(own),
      },
      LEAST_RESPONSES_CAP,
    );
    if (!exchange) {
      loop.abort();
      // The SDK looks at its signal before every call but a run's first.
      if (state._modelResponses.length === 0) throw loop.signal.reason;
      return data;
    }
    [this.#response, this.#ending, this.#isCalling] = [new StreamedResponse(exchange), undefined, true];

    const { maxOutputTokens, providerOptions } = withCap(own, exchange.cap);
    if (maxOutputTokens !== undefined) settings.maxTokens = maxOutputTokens;
    if (providerOptions) settings.providerData = { ...settings.providerData, providerOptions };
    if (model.constructor.name === "AiSdkModel")
      settings.providerData = { includeRawChunks: true, ...settings.providerData };
    const hasTools = agent.tools.length + agent.handoffs.length + agent.mcpServers.length > 0;
    if (exchange.call.wrapsUp && hasTools) settings.toolChoice = toolsOff(aiSdkModelIn(data.input)?.provider ?? "");
    // Notes join the instructions, since an item added to the input might be saved in the session. One that may be a
    // rejection stays until the next.
    this.#notes = loop.notesFor(exchange).join("\n\n") || (loop.run.verifier ? this.#notes : "");
    return this.#notes ? { ...data, instructions: [instructions || [], this.#notes].flat().join("\n\n") } : data;
  }

  onEvent(event: StreamEvent, state: State): void {
    const response = this.#response;
    if (!response || !this.#isCalling) return;
    if (event.type === "output_text_delta") response.exchange.delta(event.delta, "text");
    else if (event.type === "model") response.onEvent(objectOrEmpty(event.event));
    else if (event.type === "response_done") {
      const messages = response.read(event.response);
      const isGuarded = state._currentAgent.outputGuardrails.length > 0 || this.runner.config.outputGuardrails?.length;
      if (isGuarded && toolCallsIn(messages).length === 0) {
        [this.#unguarded, this.#isCalling] = [messages, false];
        this.loop.pauseIdle();
      } else this.#end(response.exchange, messages);
      if (state._lastTurnResponse) this.#refuseCalls(state._lastTurnResponse, state);
    }
  }

  /** Ends the open call or step, once the SDK's loop is over. */
  async afterRun(state: State): Promise<void> {
    const { loop } = this;
    await this.#checked();
    if (this.#isCalling && loop.run.stop) await this.#endPartial(state);
    // A resumed run may have ended on its tools' results, with no model call.
    await loop.checkTask(() => read(state.history, state));
    if (state.getInterruptions().length > 0) loop.handOff();
    else await loop.endStep(lastStepOf(state.history, state));
    this.#notes = "";
  }

  /**
   * Decides what to do about an error of the SDK's. It may only mean that our cap was refused, or a response truncated.
   */
  async afterError(error: unknown, state: State): Promise<"retry" | "result" | "error"> {
    const [{ loop }, exchange] = [this, this.#response?.exchange];
    if (exchange && this.#isCalling) {
      const response = this.#response?.readFailed(error);
      if (!response) {
        const isRetried = exchange.adaptCap(error);
        this.#isCalling = false;
        await exchange.fail();
        if (isRetried) this.earlierTurns--;
        return isRetried ? "retry" : "error";
      }
      this.#end(exchange, response);
      await this.#endPartial(state);
    }
    if (this.#unguarded && isFromGuardrail(error)) await loop.fail(error);
    await this.#checked()?.catch(() => {});
    const step = exchange?.call.step?.response.findLast(isStep);
    const isOfResponse = loop.hasAnswered && !isFromGuardrail(error);
    if (isOfResponse && (step?.partial || step?.finishReason === "refusal")) await loop.finish();
    return isOfResponse && step?.partial ? "result" : "error";
  }

  /** Settles when the monitor has the latest response, if that is whole. */
  #checked(): Promise<void> | undefined {
    if (this.#unguarded && this.#response) this.#end(this.#response.exchange, this.#unguarded);
    return this.#ending;
  }

  #end(exchange: Exchange, response: Message[]): void {
    [this.#unguarded, this.#isCalling] = [undefined, false];
    this.#ending = this.loop.endCall(exchange, response);
    // A rejection is handled by whoever awaits it next.
    this.#ending.catch(() => {});
  }

  /** The SDK keeps nothing of a response that did not finish, so its text is added to the history here. */
  async #endPartial(state: State): Promise<void> {
    const exchange = this.#response?.exchange as Exchange;
    await (this.#isCalling ? exchange.endPartial() : this.#ending);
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
      const tool = stringOrEmpty(name) || agent.tools.find((tool) => `${tool.type}_call` === type)?.name;
      const message = this.loop.refusal(tool ?? "", stringOrEmpty(callId));
      if (message) context.rejectTool(new RunToolApprovalItem(call as never, agent, tool), { message });
    }
  }
}

/** Whether one of the SDK's guardrails threw this. */
export function isFromGuardrail(error: unknown): boolean {
  return /Guardrail/.test(stringOrEmpty(objectOrEmpty(error).name));
}

function read(items: AgentInputItem[], { _context: context }: State): Message[] {
  const messages = toMessages(items);
  for (const result of messages.flatMap(({ results }) => results ?? [])) {
    const isRejected = context.isToolApproved({ toolName: result.name ?? "", callId: result.id }) === false;
    if (isRejected || TOOL_FAILED.test(stringOrEmpty(result.content))) result.isError = true;
  }
  return messages;
}

function lastStepOf(items: AgentInputItem[], state: State): Message[] {
  const sinceLastCall = items.slice(items.findLastIndex(({ type = "" }) => LOCAL_CALL.test(type)) + 1);
  return read(
    sinceLastCall.filter(({ type = "" }) => /_call_(result|output)$/.test(type)),
    state,
  );
}
