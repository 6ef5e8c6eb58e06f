/** Wraps the caller's tools and callbacks for the AI SDK, so that none can keep a run waiting after its stop. */

import type { Tool, ToolSet } from "ai";
import { UNFINISHED } from "../../call/wording.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import { raceWithStop, STOPPED } from "../../run/race.js";
import type { AgentLoop } from "../agent-loop.js";
import { isFeedback } from "./feedback.js";

/** Returns wrapped versions of the options that are callbacks, to spread over the caller's. */
export function monitoredCallbacks(options: object, loop: AgentLoop): object {
  const wrapApproval = (approval: unknown) => wrapDecision(approval, () => "denied", loop);
  const monitored = Object.entries(options).flatMap(([name, value]) => {
    if (/^(experimental_)?on[A-Z]/.test(name)) return [[name, wrapListener(value, loop)]];
    if (/^(experimental_)?repairToolCall$/.test(name)) return [[name, wrapDecision(value, () => null, loop)]];
    if (name !== "toolApproval" || !value) return [];
    if (typeof value === "object") return [[name, mapValues(value, wrapApproval)]];
    return [
      [name, wrapApproval((event: { toolCall: unknown }) => (isFeedback(event.toolCall) ? undefined : value(event)))],
    ];
  });
  return Object.fromEntries(monitored);
}

/** Returns the tools, each wrapped so that the monitor can refuse or abort it. */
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
    execute: tool.execute && wrapExecute(name, read("execute"), loop),
    // After a stop, `false` sends the call on to `execute`, which refuses it. But it must be `true` for a tool that the
    // browser would run, and for a call approved before a resume, whose approval the SDK would discard.
    needsApproval: wrapDecision(read("needsApproval"), () => !tool.execute || !loop.hasCheckedTask, loop),
    onInputStart: wrapListener(read("onInputStart"), loop),
    onInputDelta: wrapListener(read("onInputDelta"), loop),
    onInputAvailable: wrapListener(read("onInputAvailable"), loop),
  };
  const changed = Object.fromEntries(Object.entries(monitored).filter(([, value]) => value !== undefined));
  // A copy alone would lose the getters and methods of a class.
  return new Proxy(
    { ...tool, ...changed },
    { get: (copy, key) => (Object.hasOwn(copy, key) ? Reflect.get(copy, key) : read(key)) },
  );
}

/** Wraps `execute`. It does not start once the run has stopped, and fails at a stop even if it ignores its signal. */
function wrapExecute(name: string, execute: NonNullable<Tool["execute"]>, loop: AgentLoop): Tool["execute"] {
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
    const abortSignal = loop.signalWith(context.abortSignal);
    // The SDK recognises a streaming tool by what it returns synchronously.
    let isStreaming = false;
    const outcome = wait(() => {
      const output = execute(input, { ...context, abortSignal });
      isStreaming = typeof output?.[Symbol.asyncIterator] === "function";
      return output;
    });
    return isStreaming ? each(outcome) : outcome;
  };
}

/** Wraps a callback whose result leads to more work. Once the run has stopped, it returns `otherwise()`. */
function wrapDecision(callback: unknown, otherwise: () => unknown, loop: AgentLoop): unknown {
  if (typeof callback !== "function") return callback;
  return async (...args: unknown[]) => {
    const done = await loop.race(() => callback(...args));
    return done === STOPPED ? otherwise() : done;
  };
}

/** Wraps a callback that only observes the run, and so is called after a stop too. */
function wrapListener(callback: unknown, loop: AgentLoop): unknown {
  if (typeof callback !== "function") return callback;
  return (...args: unknown[]) => {
    const result = callback(...args);
    if (typeof result?.then !== "function" || loop.run.isOver()) return result;
    return raceWithStop(loop.run, () => result).then(() => (loop.run.isInterrupted ? undefined : result));
  };
}

function mapValues<From, To>(record: Record<string, From>, map: (value: From, name: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value, name)]));
}
