/** `haltwise/langchain`: a monitor as middleware for LangChain's `createAgent`. */

import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { isLangChainTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { type AgentMiddleware, createMiddleware, type ModelRequest, ToolInvocationError } from "langchain";
import { expectOptions, optional } from "../../core/arguments.js";
import { messageOf } from "../../core/errors.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import { objectOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { UNFINISHED } from "../../team/refusals.js";
import { aWrapUp } from "../../team/wrap-up.js";
import type { Call, CallSetup } from "../call.js";
import { Driver } from "../driver.js";
import { deltasTo, gateOf } from "./callbacks.js";

/**
 * Puts one invocation of an agent under a monitor, and ends the monitor when it is over. List it first, so that it
 * sees only the errors that other middleware gives up on.
 *
 * A stop is an ordinary result, and `monitor.stop` says why. Middleware cannot lift LangGraph's `recursionLimit`, so
 * pass a high one. A run that comes close to it ends with the outcome `limit`. Nor does it hear of a `beforeModel`
 * hook's jump to the end, or of an abort between steps, so read the stop with `monitor.end()`.
 *
 * ```js
 * const agent = createAgent({ model, tools, middleware: [monitorMiddleware(monitor)] });
 * const result = await agent.invoke({ messages }, { recursionLimit: Infinity });
 * ```
 */
export function monitorMiddleware(
  monitor: Monitor,
  options: {
    /** Spend the last affordable call on a final answer, with tools off. A string is the wording of the request. */
    wrapUp?: boolean | string;
  } = {},
): AgentMiddleware<undefined, undefined, unknown, readonly []> {
  expectOptions(options, { wrapUp: optional(aWrapUp) });
  const driver = new Driver(monitor, options.wrapUp);
  const headroom = new Headroom();
  let toolsAtWork = 0;
  let isInterrupted = false;
  /** To retry a structured response, LangChain forks: one branch calls the model, and the other runs `afterAgent`. */
  let hasForked = false;

  /** An interrupt is LangGraph's way to wait for a person. The other tools of its step finish first. */
  const noteThrown = (error: unknown) => {
    if (objectOrEmpty(error).is_bubble_up === true) isInterrupted = true;
    else driver.fail(error);
  };
  const handOffIfWaiting = () => isInterrupted && toolsAtWork === 0 && driver.handOff();

  // These two hooks take no step of the graph, as `beforeModel` and `afterModel` would.
  return createMiddleware({
    name: "HaltwiseMonitor",

    async wrapModelCall(request, handler) {
      const config = nodeConfig();
      driver.callersSignal = request.runtime.signal;
      let call: Call | undefined;
      try {
        await driver.takeTask(() => toMessages(request.messages));
        await driver.endStep(lastStepOf(request.state.messages));
        await yieldToEventLoop();
        const isLast = headroom.isSpent(config);
        call = driver.beginCall(setupOf(request, config), isLast);
        if (!call) return closingMessage(driver, "");

        const { source, wrapUp } = call;
        Object.assign(
          config,
          mergeConfigs(config, { signal: driver.signal, callbacks: [gateOf(call, driver), deltasTo(call)] }),
        );
        const done = await driver.guard(() => handler(wrapUp === undefined ? request : lastRequest(request, wrapUp)));
        if (!done) return closingMessage(driver, call.cut());

        const response = wrapUp === undefined ? done.value : withoutCalls(done.value);
        const calls = response.tool_calls ?? [];
        const isOffered = ({ name }: { name: string }) => request.tools.some((tool) => tool.name === name);
        if (request.responseFormat && !calls.every(isOffered)) hasForked = true;
        if (isLast && (calls.length > 0 || wrapUp !== undefined)) {
          driver.run.end("limit", `The run came close to LangGraph's recursionLimit of ${config.recursionLimit}`);
        }
        // A structured response comes with the result of the call that carried it.
        const [said = response, ...results] = (response as { messages?: BaseMessage[] }).messages ?? [];
        await driver.endCall(
          call,
          toMessages(said, { source }).map((message) => ({ ...message, source })),
        );
        await driver.offerResults(toMessages(results.filter(ToolMessage.isInstance)));
        return isLast && calls.length > 0 ? closingMessage(driver, response.text) : response;
      } catch (error) {
        noteThrown(error);
        call?.fail();
        throw error;
      } finally {
        handOffIfWaiting();
      }
    },

    async wrapToolCall(request, handler) {
      const { id = "", name } = request.toolCall;
      const failure = (content: string) => new ToolMessage({ tool_call_id: id, name, content, status: "error" });
      driver.callersSignal = request.runtime.signal;
      const refusal = driver.refusal(id, () => lastStepOf(request.state.messages));
      if (refusal) return failure(refusal);

      const config = nodeConfig();
      Object.assign(config, mergeConfigs(config, { signal: driver.signal }));
      toolsAtWork++;
      try {
        return (await driver.guard(() => handler(request)))?.value ?? failure(UNFINISHED);
      } catch (error) {
        // LangChain tells the model of a tool's error unless some middleware wraps tools. This one must not change that.
        // Before langchain 1.5.3, ToolInvocationError has no brand and no `isInstance`.
        const { "~brand": brand, is_bubble_up } = objectOrEmpty(error);
        if (brand === "ToolInvocationError" || error instanceof ToolInvocationError) return failure(messageOf(error));
        const isTools = brand !== "MiddlewareError" && is_bubble_up !== true;
        if (isTools) return failure(`${error}\n Please fix your mistakes.`);
        noteThrown(error);
        throw error;
      } finally {
        toolsAtWork--;
        handOffIfWaiting();
      }
    },

    afterAgent: ({ messages }) =>
      driver.failing(async () => {
        const last = messages.at(-1);
        if (hasForked && !(AIMessage.isInstance(last) && !last.tool_calls?.length)) return undefined;
        // A resumed run may have ended on its tools' results, with no model call.
        await driver.takeTask(() => lastStepOf(messages));
        await driver.offerResults(lastStepOf(messages));
        driver.finish();
        return undefined;
      }),
  });
}

/**
 * The running node's own copy of the configuration, from which the model or tool gets its signal and callbacks. A host
 * without AsyncLocalStorage has none to show: there, work is abandoned but not aborted, and no deltas are seen.
 */
function nodeConfig(): RunnableConfig {
  return AsyncLocalStorageProviderSingleton.getRunnableConfig() ?? {};
}

/** Tells when the graph has too few steps for this call's tools and another call, where it would throw and return nothing. */
class Headroom {
  #first: number | undefined;
  #previous: number | undefined;

  isSpent({ metadata, recursionLimit = Infinity }: RunnableConfig): boolean {
    const step = Number(metadata?.langgraph_step);
    const round = Math.max(step - (this.#previous ?? step), 2);
    this.#first ??= step;
    this.#previous = step;
    // One more round, the hooks on either side of the first and last model node, and `afterAgent`.
    return step - this.#first + 1 + round + (round - 2) + 1 >= recursionLimit;
  }
}

function lastStepOf(messages: BaseMessage[]) {
  return toMessages(messages.slice(Math.max(messages.findLastIndex(AIMessage.isInstance), 0)));
}

function setupOf({ model, messages, systemMessage, tools }: ModelRequest, { metadata }: RunnableConfig): CallSetup {
  const name = (value: unknown) => (typeof value === "string" && value ? value : undefined);
  return {
    source: name(metadata?.lc_agent_name) ?? "assistant",
    model: name(objectOrEmpty(model).model) ?? name(objectOrEmpty(objectOrEmpty(model)._defaultConfig).model),
    prompt: () => ({
      systemMessage: systemMessage.text,
      messages: toMessages(messages),
      tools: (tools.filter(isLangChainTool) as StructuredToolInterface[]).map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: toJsonSchema(tool.schema),
      })),
    }),
  };
}

/** With a response format, the one tool that LangChain adds for it is how the model answers. */
function lastRequest<Request extends ModelRequest>(request: Request, wording: string): Request {
  const toolsOff = request.responseFormat || request.tools.length === 0 ? { tools: [] } : { toolChoice: "none" };
  return { ...request, ...toolsOff, messages: [...request.messages, new HumanMessage(wording)] };
}

/** For a model that calls tools although it was told not to. */
function withoutCalls(response: AIMessage): AIMessage {
  if (!response.tool_calls?.length) return response;
  const { id, text, usage_metadata, response_metadata } = response;
  return new AIMessage({ id, content: text, usage_metadata, response_metadata });
}

/** A model node must answer. Where a stop left it no text, it gives the reason, as LangChain's own limits do. */
function closingMessage({ run }: Driver, text: string): AIMessage {
  return new AIMessage({ content: text || (run.stop?.reason ?? ""), response_metadata: { haltwise: run.stop } });
}
