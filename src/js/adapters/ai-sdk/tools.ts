/** The caller's tools and callbacks as the AI SDK is given them: none can hold a run beyond its stop. */

import type { Tool, ToolSet } from "ai";
import { yieldToEventLoop } from "../../core/event-loop.js";
import { toMessages } from "../../formats/index.js";
import { UNFINISHED } from "../../team/refusals.js";
import type { Driver } from "../driver.js";

/** The options that are callbacks, to lay over the caller's. */
export function monitoredCallbacks(options: object, driver: Driver): object {
  const approving = (approval: unknown) => deciding(approval, () => "denied", driver);
  const monitored = Object.entries(options).flatMap(([name, value]) => {
    if (/^(experimental_)?on[A-Z]/.test(name)) return [[name, listening(value, driver)]];
    if (/^(experimental_)?repairToolCall$/.test(name)) return [[name, deciding(value, () => null, driver)]];
    if (name !== "toolApproval" || !value) return [];
    return [[name, typeof value === "object" ? mapValues(value, approving) : approving(value)]];
  });
  return Object.fromEntries(monitored);
}

export function monitoredTools(tools: ToolSet, driver: Driver): ToolSet {
  return mapValues(tools, (tool) => tool && monitoredTool(tool, driver));
}

function monitoredTool(tool: Tool, driver: Driver): Tool {
  const read = (key: string | symbol) => {
    const value = Reflect.get(tool, key);
    // A schema may be a function with properties of its own.
    return typeof value === "function" && !String(key).endsWith("Schema") ? value.bind(tool) : value;
  };
  const monitored = {
    execute: tool.execute && executing(read("execute"), driver),
    // After a stop, "no" lets `execute` refuse the call. But a client would run it, and the SDK would void an approval.
    needsApproval: deciding(read("needsApproval"), () => !tool.execute || !driver.hasTask, driver),
    onInputStart: listening(read("onInputStart"), driver),
    onInputDelta: listening(read("onInputDelta"), driver),
    onInputAvailable: listening(read("onInputAvailable"), driver),
  };
  const changed = Object.fromEntries(Object.entries(monitored).filter(([, value]) => value !== undefined));
  // A copy alone would lose the getters and methods of a class.
  return new Proxy(
    { ...tool, ...changed },
    { get: (copy, key) => (Object.hasOwn(copy, key) ? Reflect.get(copy, key) : read(key)) },
  );
}

/** It does not start once the run has stopped, and fails at a stop even if it ignores its signal. */
function executing(execute: NonNullable<Tool["execute"]>, driver: Driver): Tool["execute"] {
  const wait = async <T>(work: () => T | PromiseLike<T>): Promise<T> => {
    const done = await driver.guard(work);
    if (!done) throw new Error(UNFINISHED);
    return done.value;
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
    const refusal = driver.refusal(context.toolCallId, () => toMessages(context.messages));
    if (refusal) throw new Error(refusal);
    const abortSignal = AbortSignal.any([driver.signal, context.abortSignal ?? []].flat());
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
function deciding(callback: unknown, otherwise: () => unknown, driver: Driver): unknown {
  if (typeof callback !== "function") return callback;
  return async (...args: unknown[]) => {
    const done = await driver.guard(() => callback(...args));
    return done ? done.value : otherwise();
  };
}

/** A callback that hears of the run, and so is called after a stop too. */
function listening(callback: unknown, driver: Driver): unknown {
  if (typeof callback !== "function") return callback;
  return (...args: unknown[]) => {
    const answer = callback(...args);
    return typeof answer?.then === "function" ? driver.unlessInterrupted(answer) : answer;
  };
}

function mapValues<From, To>(record: Record<string, From>, map: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value)]));
}
