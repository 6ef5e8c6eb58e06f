/** The caller's tools and callbacks as the AI SDK is given them: none can hold a run beyond its stop. */

import type { Tool, ToolSet } from "ai";
import { UNFINISHED } from "../../call/wording.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import { raceWithStop, STOPPED } from "../../run/race.js";
import type { AgentLoop } from "../agent-loop.js";
import { isFeedback } from "./feedback.js";

/** The options that are callbacks, to lay over the caller's. */
export function monitoredCallbacks(options: object, loop: AgentLoop): object {
  const approving = (approval: unknown) => deciding(approval, () => "denied", loop);
  const monitored = Object.entries(options).flatMap(([name, value]) => {
    if (/^(experimental_)?on[A-Z]/.test(name)) return [[name, listening(value, loop)]];
    if (/^(experimental_)?repairToolCall$/.test(name)) return [[name, deciding(value, () => null, loop)]];
    if (name !== "toolApproval" || !value) return [];
    if (typeof value === "object") return [[name, mapValues(value, approving)]];
    return [
      [name, approving((event: { toolCall: unknown }) => (isFeedback(event.toolCall) ? undefined : value(event)))],
    ];
  });
  return Object.fromEntries(monitored);
}

export function monitoredTools(tools: ToolSet, loop: AgentLoop): ToolSet {
  return mapValues(tools, (tool, name) => tool && monitoredTool(name, tool, loop));
}

function monitoredTool(name: string, tool: Tool, loop: AgentLoop): Tool {
  const read = (key: string | symbol) => {
    const value = Reflect.get(tool, key);
    // A schema may be a function with properties of its own.
    return typeof value === "function" && !String(key).endsWith("Schema") ? value.bind(tool) : value;
  };
  const monitored = {
    execute: tool.execute && executing(name, read("execute"), loop),
    // After a stop, "no" lets `execute` refuse the call. But a client would run it, and the SDK would void an approval.
    needsApproval: deciding(read("needsApproval"), () => !tool.execute || !loop.hasTask, loop),
    onInputStart: listening(read("onInputStart"), loop),
    onInputDelta: listening(read("onInputDelta"), loop),
    onInputAvailable: listening(read("onInputAvailable"), loop),
  };
  const changed = Object.fromEntries(Object.entries(monitored).filter(([, value]) => value !== undefined));
  // A copy alone would lose the getters and methods of a class.
  return new Proxy(
    { ...tool, ...changed },
    { get: (copy, key) => (Object.hasOwn(copy, key) ? Reflect.get(copy, key) : read(key)) },
  );
}

/** It does not start once the run has stopped, and fails at a stop even if it ignores its signal. */
function executing(name: string, execute: NonNullable<Tool["execute"]>, loop: AgentLoop): Tool["execute"] {
  const wait = async <T>(work: () => T | PromiseLike<T>): Promise<T> => {
    const done = await loop.race(work);
    if (done === STOPPED) throw new Error(UNFINISHED);
    return done;
  };
  async function* each(outputs: Promise<AsyncIterable<unknown>>) {
    const iterator = (await outputs)[Symbol.asyncIterator]();
    try {
      for (let next = await wait(() => iterator.next()); !next.done; next = await wait(() => iterator.next())) {
        yield next.value;
        await yieldToEventLoop();
      }
    } finally {
      Promise.resolve(iterator.return?.()).catch(() => {});
    }
  }
  return (input, context) => {
    const refusal = loop.refusal(name, context.toolCallId);
    if (refusal) throw new Error(refusal);
    const abortSignal = AbortSignal.any([loop.signal, context.abortSignal ?? []].flat());
    // The SDK tells a tool that streams by what it returns at once.
    let isStreaming = false;
    const outcome = wait(() => {
      const output = execute(input, { ...context, abortSignal });
      isStreaming = typeof output?.[Symbol.asyncIterator] === "function";
      return output;
    });
    return isStreaming ? each(outcome) : outcome;
  };
}

/** A callback whose answer leads to more work. Once the run has stopped, `otherwise` answers. */
function deciding(callback: unknown, otherwise: () => unknown, loop: AgentLoop): unknown {
  if (typeof callback !== "function") return callback;
  return async (...args: unknown[]) => {
    const done = await loop.race(() => callback(...args));
    return done === STOPPED ? otherwise() : done;
  };
}

/** A callback that hears of the run, and so is called after a stop too. */
function listening(callback: unknown, loop: AgentLoop): unknown {
  if (typeof callback !== "function") return callback;
  return (...args: unknown[]) => {
    const answer = callback(...args);
    if (typeof answer?.then !== "function" || loop.run.isOver()) return answer;
    return raceWithStop(loop.run, () => answer).then(() => (loop.run.isInterrupted ? undefined : answer));
  };
}

function mapValues<From, To>(record: Record<string, From>, map: (value: From, name: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value, name)]));
}
