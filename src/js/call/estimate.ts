/** Usage for the calls whose provider reported none. The engine estimates text; this says which text a call holds. */

import type { Message } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import { toText } from "../core/stringify.js";
import { writeText } from "../engine/frame.js";
import { engine } from "../engine/load.js";

/** The tokens that a chat template puts around a message or a tool's definition: a role and its delimiters. */
const FRAMING = 4;

/** What a model is sent. @internal */
export type Prompt = {
  systemMessage?: string | undefined;
  messages: readonly Message[];
  tools?: readonly { name: string; description?: string | undefined; parameters?: object | undefined }[] | undefined;
};

/** By request, what its provider has reported so far. If the response is cut, that improves the estimate. @internal */
export const reportedSoFar = new WeakMap<object, Partial<Usage>>();

/** The estimated tokens in a message's content, calls and results, without framing. @internal */
export function messageTokens({ content, calls, results }: Message): number {
  return (
    tokens(content) +
    sum(calls, (call) => tokens(call.name) + tokens(call.arguments)) +
    sum(results, (result) => tokens(result.content))
  );
}

/** The tokens around a message in a request, where each tool result is a message of its own. @internal */
export function framingTokens({ results }: Message): number {
  return FRAMING * (results?.length || 1);
}

/** The estimated input tokens of a request. The estimates of its parts add up to that of the whole. @internal */
export function promptTokens({ systemMessage, messages, tools }: Prompt): number {
  return (
    (systemMessage ? FRAMING + tokens(systemMessage) : 0) +
    sum(messages, (message) => framingTokens(message) + messageTokens(message)) +
    sum(tools, (tool) => FRAMING + tokens(tool.name) + tokens(tool.description) + tokens(tool.parameters))
  );
}

/** The usage of one model call, flagged as estimated. @internal */
export function estimateUsage(request: Prompt, response: readonly Message[], model?: string): Usage {
  return {
    inputTokens: promptTokens(request),
    outputTokens: sum(response, messageTokens),
    ...(model === undefined ? {} : { model }),
    estimated: true,
  };
}

function tokens(value: unknown): number {
  if (value === undefined || value === null) return 0;
  writeText(toText(value));
  return engine().estimateTokens();
}

/** @internal */
export function sum<T>(items: readonly T[] | undefined, count: (item: T) => number): number {
  return items?.reduce((total, item) => total + count(item), 0) ?? 0;
}
