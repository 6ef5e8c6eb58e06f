/** `haltwise/langchain`: a monitor as middleware for LangChain's `createAgent`. */

import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type AgentMiddleware, createMiddleware, type ModelRequest, ToolInvocationError } from "langchain";
import type { ModelCall } from "../../call/model-call.js";
import { aWrapUp, UNFINISHED } from "../../call/wording.js";
import { expectOptions, optional } from "../../core/arguments.js";
import { messageOf } from "../../core/errors.js";
import { objectOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { STOPPED } from "../../run/race.js";
import { AgentLoop } from "../agent-loop.js";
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
  const loop = new AgentLoop(monitor, options.wrapUp);
  const headroom = new Headroom();
  let toolsAtWork = 0;
  let isInterrupted = false;
  /** To retry a structured response, LangChain forks: one branch calls the model, and the other runs `afterAgent`. */
  let hasForked = false;

  /** An interrupt is LangGraph's way to wait for a person. The other tools of its step finish first. */
  const noteThrown = async (error: unknown) => {
    if (objectOrEmpty(error).is_bubble_up === true) isInterrupted = true;
    else await loop.fail(error);
  };
  const handOffIfWaiting = () => isInterrupted && toolsAtWork === 0 && loop.handOff();

  // These two hooks take no step of the graph, as `beforeModel` and `afterModel` would.
  return createMiddleware({
    name: "HaltwiseMonitor",

    async wrapModelCall(request, handler) {
      const config = nodeConfig();
      if (request.runtime.signal) loop.run.cancelOn(request.runtime.signal);
      let call: ModelCall | null = null;
      try {
        await loop.takeTask(() => toMessages(request.messages));
        await loop.endStep(lastStepOf(request.state.messages));
        const isLast = headroom.isSpent(config);
        const { source, ...setup } = setupOf(request, config);
        call = await loop.beginCall({ source, ...setup });
        if (!call) return await closingMessage(loop, "");

        const wrapsUp = call.wrapsUp || (isLast && loop.wrapUp !== undefined);
        let text = "";
        const delta: ModelCall["delta"] = (piece, kind) => {
          if (kind === "text" && !loop.signal.aborted) text += piece ?? "";
          call?.delta(piece, kind);
        };
        Object.assign(
          config,
          mergeConfigs(config, { signal: loop.signal, callbacks: [gateOf(call, loop), deltasTo({ delta })] }),
        );
        const notes = loop.notesFor(call, wrapsUp);
        const noted = notes ? { ...request, messages: [...request.messages, new HumanMessage(notes)] } : request;
        const done = await loop.race(() => handler(wrapsUp ? withToolsOff(noted) : noted));
        if (done === STOPPED) {
          await loop.cutCall(call, source, text);
          return await closingMessage(loop, text);
        }

        const response = wrapsUp ? withoutCalls(done) : done;
        const calls = response.tool_calls ?? [];
        const isOffered = ({ name }: { name: string }) => request.tools.some((tool) => tool.name === name);
        if (request.responseFormat && !calls.every(isOffered)) hasForked = true;
        // A structured response comes with the result of the call that carried it.
        const [said = response, ...results] = (response as { messages?: BaseMessage[] }).messages ?? [];
        const ending = loop.endCall(
          call,
          toMessages(said, { source }).map((message) => ({ ...message, source })),
        );
        if (isLast && (calls.length > 0 || wrapsUp)) {
          loop.run.end("limit", `The run came close to LangGraph's recursionLimit of ${config.recursionLimit}`);
        }
        await ending;
        await loop.offerResults(toMessages(results.filter(ToolMessage.isInstance)));
        return isLast && calls.length > 0 ? await closingMessage(loop, response.text) : response;
      } catch (error) {
        await call?.fail();
        await noteThrown(error);
        throw error;
      } finally {
        handOffIfWaiting();
      }
    },

    async wrapToolCall(request, handler) {
      const { id = "", name } = request.toolCall;
      const failure = (content: string) => new ToolMessage({ tool_call_id: id, name, content, status: "error" });
      if (request.runtime.signal) loop.run.cancelOn(request.runtime.signal);
      const refusal = loop.refusal(name, id);
      if (refusal) return failure(refusal);

      const config = nodeConfig();
      Object.assign(config, mergeConfigs(config, { signal: loop.signal }));
      toolsAtWork++;
      try {
        const result = await loop.race(() => handler(request));
        return result === STOPPED ? failure(UNFINISHED) : result;
      } catch (error) {
        // LangChain tells the model of a tool's error unless some middleware wraps tools. This one must not change that.
        // Before langchain 1.5.3, ToolInvocationError has no brand and no `isInstance`.
        const { "~brand": brand, is_bubble_up } = objectOrEmpty(error);
        if (brand === "ToolInvocationError" || error instanceof ToolInvocationError) return failure(messageOf(error));
        const isTools = brand !== "MiddlewareError" && is_bubble_up !== true;
        if (isTools) return failure(`${error}\n Please fix your mistakes.`);
        await noteThrown(error);
        throw error;
      } finally {
        toolsAtWork--;
        handOffIfWaiting();
      }
    },

    afterAgent: ({ messages }) =>
      loop.failing(async () => {
        const last = messages.at(-1);
        if (hasForked && !(AIMessage.isInstance(last) && !last.tool_calls?.length)) return undefined;
        // A resumed run may have ended on its tools' results, with no model call.
        await loop.takeTask(() => lastStepOf(messages));
        await loop.offerResults(lastStepOf(messages));
        await loop.finish();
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

function setupOf({ model, messages, systemMessage, tools }: ModelRequest, { metadata }: RunnableConfig) {
  const name = (value: unknown) => (typeof value === "string" && value ? value : undefined);
  return {
    source: name(metadata?.lc_agent_name) ?? "assistant",
    model: name(objectOrEmpty(model).model) ?? name(objectOrEmpty(objectOrEmpty(model)._defaultConfig).model),
    prompt: { systemMessage, messages, tools },
  };
}

/** With a response format, the one tool that LangChain adds for it is how the model answers. */
function withToolsOff<Request extends ModelRequest>(request: Request): Request {
  const toolsOff = request.responseFormat || request.tools.length === 0 ? { tools: [] } : { toolChoice: "none" };
  return { ...request, ...toolsOff };
}

/** For a model that calls tools although it was told not to. */
function withoutCalls(response: AIMessage): AIMessage {
  if (!response.tool_calls?.length) return response;
  const { id, text, usage_metadata, response_metadata } = response;
  return new AIMessage({ id, content: text, usage_metadata, response_metadata });
}

/** A model node must answer. Where a stop left it no text, it gives the reason, as LangChain's own limits do. */
async function closingMessage({ run }: AgentLoop, text: string): Promise<AIMessage> {
  await run.settled;
  return new AIMessage({ content: text || (run.stop?.reason ?? ""), response_metadata: { haltwise: run.stop } });
}
