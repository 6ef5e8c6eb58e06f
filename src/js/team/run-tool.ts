/** One call of one tool: its arguments, its time and its pauses. */

import { setAlarm } from "../core/alarm.js";
import { isObject, isPlain } from "../core/arguments.js";
import { messageOf } from "../core/errors.js";
import type { ToolCall } from "../core/message.js";
import { Monitor } from "../monitor/monitor.js";
import type { Tool, ToolContext } from "./types.js";

/** Resolves with a copy of the tool's answer. It rejects at the tool's timeout, whether or not the tool takes notice. */
export async function runTool(tool: Tool, call: ToolCall, context: ToolContext): Promise<unknown> {
  const { timeoutSeconds } = tool;
  const [monitor, endPauses] = Monitor.lend(context.monitor);
  if (timeoutSeconds !== undefined) monitor.children = [];
  const controller = timeoutSeconds === undefined ? undefined : new AbortController();
  const signal = controller?.signal ?? context.signal;
  let clearAlarm: (() => void) | undefined;
  const passOnAbort = () => {
    clearAlarm?.();
    controller?.abort(context.signal.reason);
  };
  try {
    const answer = await new Promise((resolve, reject) => {
      if (timeoutSeconds !== undefined) {
        context.signal.addEventListener("abort", passOnAbort);
        clearAlarm = setAlarm(timeoutSeconds, () => {
          const message = `The tool timed out after ${timeoutSeconds} seconds. It may have taken effect.`;
          reject(new Error(message));
          controller?.abort(new DOMException(message, "TimeoutError"));
          // They would go on spending, and keep what they have reserved from the run.
          for (const child of monitor.children ?? []) child.cancel(message);
        });
      }
      Promise.resolve(tool.execute(argumentsOf(call), { ...context, monitor, signal })).then(resolve, reject);
    });
    return asItIsNow(answer ?? null);
  } finally {
    clearAlarm?.();
    context.signal.removeEventListener("abort", passOnAbort);
    endPauses();
  }
}

/** A copy, so that a tool which changes its arguments changes neither the conversation nor what was approved. */
export function argumentsOf({ arguments: value }: ToolCall): unknown {
  if (typeof value !== "string") return asItIsNow(value ?? {});
  try {
    return value.trim() ? JSON.parse(value) : {};
  } catch (cause) {
    throw new Error(`The arguments are not valid JSON: ${messageOf(cause)}`, { cause });
  }
}

/** A tool may answer with a list or an object that it goes on changing, which would rewrite the conversation. */
function asItIsNow(content: unknown): unknown {
  const copies = new Map<unknown, object>();
  const copyOf = (value: unknown): unknown => {
    if (!Array.isArray(value) && !(isObject(value) && isPlain(value))) return value;
    if (copies.has(value)) return copies.get(value);
    // Spreading makes `__proto__` a key of the copy's own, which is then safe to assign to.
    const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copies.set(value, copy);
    for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key]);
    return copy;
  };
  try {
    return copyOf(content);
  } catch {
    // It has a getter that throws, or is very deep.
    return content;
  }
}
