/** `haltwise/langchain`: a monitor as middleware for LangChain's `createAgent`. */

import { AIMessage, type BaseMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type AgentMiddleware, createMiddleware, ToolInvocationError } from "langchain";
import { aWrapUp, UNFINISHED } from "../../call/wording.js";
import { expectOptions, optional } from "../../core/arguments.js";
import { messageOf } from "../../core/errors.js";
import { type Fields, objectOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { STOPPED } from "../../run/race.js";
import { AgentLoop } from "../agent-loop.js";
import { ModelNode } from "./model-node.js";

/**
 * Puts one invocation of an agent under a monitor, and ends the monitor when it is over. List it first, so that it
 * sees only the errors that other middleware gives up on.
 *
 * A stop is an ordinary result, and `monitor.stop` says why. Middleware cannot lift LangGraph's `recursionLimit`, so
 * pass a high one. A run that comes close to it ends with the outcome `limit`. If another middleware's hook ends
 * or interrupts the run, this one is not told, and `monitor.stop` stays null.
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
  const node = new ModelNode(loop);
  let runningTools = 0;
  let isInterrupted = false;

  /** An interrupt is LangGraph's way to wait for a person. The other tools of its step finish first. */
  const noteThrown = async (error: unknown) => {
    if (objectOrEmpty(error).is_bubble_up === true) isInterrupted = true;
    else await loop.fail(error);
  };
  const handOffIfWaiting = () => isInterrupted && runningTools === 0 && loop.handOff();
  /** A node's own signal lasts for one step. LangGraph keeps the one for the whole invocation beside it. */
  const cancelOnAbort = ({ configurable, signal }: { configurable?: Fields; signal?: AbortSignal }) => {
    const { externalAbortSignal: whole = signal } = objectOrEmpty(configurable?.__pregel_abort_signals);
    if (whole) loop.run.cancelOn(whole as AbortSignal);
  };

  // These two hooks take no step of the graph, as `beforeModel` and `afterModel` would.
  return createMiddleware({
    name: "HaltwiseMonitor",

    async wrapModelCall(request, handler) {
      const config = nodeConfig();
      cancelOnAbort(request.runtime);
      try {
        await loop.checkTask(() => toMessages(request.messages));
        await loop.endStep(lastStepOf(request.state.messages));
        return await node.run(request as never, handler as never, config);
      } catch (error) {
        await noteThrown(error);
        throw error;
      } finally {
        handOffIfWaiting();
      }
    },

    async wrapToolCall(request, handler) {
      const { id = "", name } = request.toolCall;
      const failure = (content: string) => new ToolMessage({ tool_call_id: id, name, content, status: "error" });
      cancelOnAbort(request.runtime);
      const refusal = loop.refusal(name, id);
      if (refusal) return failure(refusal);

      const config = nodeConfig();
      Object.assign(config, mergeConfigs(config, { signal: loop.signal }));
      runningTools++;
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
        runningTools--;
        handOffIfWaiting();
      }
    },

    afterAgent: {
      canJumpTo: ["model"],
      hook: ({ messages }) =>
        loop.failOnError(async () => {
          const last = messages.at(-1);
          if (node.hasForked && !(AIMessage.isInstance(last) && !last.tool_calls?.length)) return undefined;
          // A resumed run may have ended on its tools' results, with no model call.
          await loop.checkTask(() => lastStepOf(messages));
          await loop.endStep(lastStepOf(messages));
          // A tool that returns directly ends the loop with no model node, so completion is checked here.
          const feedback = ToolMessage.isInstance(last) ? await loop.tryComplete() : undefined;
          if (feedback) return { messages: [new HumanMessage(feedback)], jumpTo: "model" as const };
          await loop.finish();
          return undefined;
        }),
    },
  });
}

/**
 * The running node's own copy of the configuration, from which the model or tool gets its signal and callbacks. A host
 * without AsyncLocalStorage has none to show: there, work is abandoned but not aborted, and no deltas are seen.
 */
function nodeConfig(): RunnableConfig {
  return AsyncLocalStorageProviderSingleton.getRunnableConfig() ?? {};
}

function lastStepOf(messages: BaseMessage[]) {
  return toMessages(messages.slice(Math.max(messages.findLastIndex(AIMessage.isInstance), 0)));
}
