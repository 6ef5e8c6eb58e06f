/** The agent's model node under a monitor. It makes one call, or more if an answer is sent back. */

import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import type { ModelRequest } from "langchain";
import { isStep, type Message } from "../../core/message.js";
import { type Fields, stringOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import { STOPPED } from "../../run/race.js";
import type { AgentLoop } from "../agent-loop.js";
import type { Exchange } from "../exchange.js";
import { isMistral, Notes } from "../notes.js";
import { callbacksFor, type Observed } from "./callbacks.js";
import { capOf, isBedrock, modelFor, nameOf, resolveModel } from "./model.js";

/** A structured response comes with its messages: the call that carried it, a result, and a line of LangChain's own. */
type NodeOutput = AIMessage & { messages?: BaseMessage[]; structuredResponse?: unknown };
type Handler = (request: ModelRequest) => NodeOutput | Promise<NodeOutput>;

/** The body of `wrapModelCall`, with the state that it keeps from one step to the next. */
export class ModelNode {
  /** To retry a structured response, LangChain forks: one branch calls the model, and the other runs `afterAgent`. */
  hasForked = false;

  readonly #notes = new Notes<BaseMessage>(
    (message) => (ToolMessage.isInstance(message) ? message.tool_call_id : undefined),
    (role, text) => (role === "user" ? new HumanMessage(text) : new AIMessage(text)),
  );
  #firstStep: number | undefined;
  #previousStep: number | undefined;

  constructor(private readonly loop: AgentLoop) {}

  async run(request: ModelRequest, handler: Handler, config: RunnableConfig): Promise<NodeOutput> {
    const { loop } = this;
    const isLast = this.#isLastStep(config);
    const earlier: BaseMessage[] = [];
    for (;;) {
      const reply = await this.#callModel(
        { ...request, messages: [...request.messages, ...earlier] },
        handler,
        config,
        isLast,
      );
      // Otherwise completion is checked in `afterAgent`, since other middleware may send the model back too.
      const isClaim = loop.hasAnswered && (loop.run.verifier || loop.isPaused);
      const feedback = isClaim ? await loop.tryComplete() : undefined;
      if (feedback === undefined) return earlier.length > 0 && !this.hasForked ? withEarlier(earlier, reply) : reply;
      // Providers refuse an empty message.
      earlier.push(...(reply.messages ?? [reply.content.length > 0 ? reply : new AIMessage("(no reply)")]));
      if (!loop.isPaused) earlier.push(new HumanMessage(feedback));
    }
  }

  async #callModel(
    request: ModelRequest,
    handler: Handler,
    config: RunnableConfig,
    isLast: boolean,
  ): Promise<NodeOutput> {
    const { loop } = this;
    const { systemMessage: system, messages, tools, modelSettings } = request;
    const model = await resolveModel(request.model, config);
    const source = stringOrEmpty(config.metadata?.lc_agent_name) || "assistant";
    const prompt = { system, messages, tools, cache_control: modelSettings?.cache_control };
    const exchange = await loop.beginCall({ source, model: nameOf(model), prompt, maxOutputTokens: capOf(model) });
    if (!exchange) return this.#stopMessage("");

    const wrapsUp = exchange.call.wrapsUp || (isLast && loop.wrapUp !== undefined);
    const needsBridge = isBedrock(model) || isMistral(nameOf(model));
    const sent = { ...request, messages: this.#notes.addTo(messages, loop.notesFor(exchange, wrapsUp), needsBridge) };
    // With a response format, the one tool that LangChain adds for it is how the model answers.
    if (wrapsUp && !isBedrock(model))
      Object.assign(sent, request.responseFormat || tools.length === 0 ? { tools: [] } : { toolChoice: "none" });
    const observed: Observed = {};
    const attempt = async (): Promise<NodeOutput> => {
      const copy = modelFor(exchange, model);
      try {
        return await handler(copy === model ? sent : { ...sent, model: copy as never });
      } catch (error) {
        if (exchange.adaptCap(error)) return attempt();
        throw error;
      }
    };

    const { signal, callbacks } = config;
    Object.assign(
      config,
      mergeConfigs(config, { signal: loop.signal, callbacks: [callbacksFor(exchange, loop, observed)] }),
    );
    let reply: NodeOutput | typeof STOPPED;
    try {
      reply = await loop.race(attempt);
    } catch (error) {
      return this.#recover(error, exchange, observed);
    } finally {
      // After a stop, the callbacks must stay to keep other middleware from trying again.
      if (!loop.signal.aborted) Object.assign(config, { signal, callbacks });
    }
    if (reply === STOPPED) return exchange.endPartial().then(() => this.#stopMessage(exchange.text));

    const calls = reply.tool_calls ?? [];
    const isOffered = ({ name }: { name: string }) => tools.some((tool) => tool.name === name);
    if (request.responseFormat && !calls.every(isOffered)) this.hasForked = true;
    // This comes first, since an answer that was forced must not count as completion.
    if (isLast && (calls.length > 0 || wrapsUp) && !exchange.call.wrapsUp) {
      loop.run.end("limit", `The run came close to LangGraph's recursionLimit of ${config.recursionLimit}`);
    }
    await loop.endCall(exchange, read(reply, source, observed));
    if (calls.length === 0 || !(loop.hasAnswered || isLast)) return reply;
    const { id, text, usage_metadata, response_metadata } = reply;
    return text || !loop.run.stop
      ? new AIMessage({ id, content: text, usage_metadata, response_metadata })
      : this.#stopMessage("");
  }

  /** A response that reached its cap is a result, even if LangChain or the provider made an error of it. */
  async #recover(error: unknown, exchange: Exchange, observed: Observed): Promise<NodeOutput> {
    const response = observed.response
      ? read(observed.response, exchange.source, observed)
      : exchange.responseIn(error);
    await (response ? this.loop.endCall(exchange, response) : exchange.fail());
    const step = response?.findLast(isStep);
    if (!step?.partial) throw error;
    await this.loop.finish();
    return this.#stopMessage(step.content ?? "");
  }

  /**
   * A model node must return a message. If a stop left no text, this uses the stop's reason, as LangChain's own limits
   * do.
   */
  async #stopMessage(text: string): Promise<AIMessage> {
    const stop = await this.loop.run.settled;
    return new AIMessage({ content: text || stop.reason, response_metadata: { haltwise: stop } });
  }

  /** Whether the graph has too few steps for this call's tools and another call, where it would throw and return nothing. */
  #isLastStep({ metadata, recursionLimit = Infinity }: RunnableConfig): boolean {
    const step = Number(metadata?.langgraph_step);
    const round = Math.max(step - (this.#previousStep ?? step), 2);
    this.#firstStep ??= step;
    this.#previousStep = step;
    // One more round, the hooks on either side of the first and last model node, and `afterAgent`.
    return step - this.#firstStep + 1 + round + (round - 2) + 1 >= recursionLimit;
  }
}

function read(reply: NodeOutput, source: string, { model, info }: Observed): Message[] {
  const { messages: [said = reply, result] = [], structuredResponse, tool_calls, invalid_tool_calls } = reply;
  const response_metadata: Fields = { ...info, ...said.response_metadata };
  return toMessages({ ...said, type: said.type, response_metadata } as never, { source }).map((message) => {
    if (!isStep(message)) return { ...message, source };
    const step = { ...message, source, usage: message.usage && { model, ...message.usage } };
    // The call that carries a structured response is an answer, and no tool's.
    if (result) return { ...step, type: "text", calls: undefined, content: JSON.stringify(structuredResponse) };
    // LangChain passes over the event with which OpenAI's Responses fails a stream, and so is left with no ending.
    if (
      /^resp_/.test(stringOrEmpty(response_metadata.id)) &&
      !step.usage &&
      !response_metadata.status &&
      !response_metadata.finish_reason
    )
      return { ...step, finishReason: "failed" };
    // LangChain ends the run on calls that it could not parse.
    const isMalformed = step.calls?.length && invalid_tool_calls?.length && !tool_calls?.length && !step.partial;
    return isMalformed ? { ...step, finishReason: "malformed_function_call" } : step;
  });
}

/** What a node returns to add `earlier` messages to the conversation, and then its reply. */
function withEarlier(earlier: BaseMessage[], reply: NodeOutput): NodeOutput {
  return {
    structuredResponse: reply.structuredResponse,
    messages: [...earlier, ...(reply.messages ?? [reply])],
  } as NodeOutput;
}
