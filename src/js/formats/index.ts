/** Tells the formats apart. Each message of a list is read by itself, so a list may mix them. */

import { aName, anything, expectOptions, isObject, optional } from "../core/arguments.js";
import { isStep, type Message } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import { readStep, readUiMessage } from "./ai-sdk.js";
import { readAutoGen } from "./autogen.js";
import { readChatMessage, readCompletion } from "./chat-completions/messages.js";
import { type Fields, invalidField, invalidMessage, mapObjectsAt, objectAt, objectOrEmpty } from "./fields.js";
import { readLangChain } from "./langchain.js";
import { isOwn, readOwn } from "./own.js";
import { isItem, isUnknownItem, readItem, readResponse } from "./responses/messages.js";
import { toUsage } from "./usage.js";
import { MessageWriter } from "./writer.js";

/**
 * Reads a message, a list or a whole response, in our own, OpenAI, Anthropic, AI SDK, LangChain or AutoGen form.
 * One model response becomes one text or tool-call message, after its reasoning. Nameless tool results take their
 * call's name. What is ambiguous or broken throws a `HaltwiseError` with a `path`.
 */
export function toMessages(
  input: unknown,
  options: {
    /** The assistant's name, where the input gives none. Defaults to "assistant". */
    source?: string;
    /** What the whole input cost, in any of those tools' forms. It replaces the input's own, on the last step. */
    usage?: unknown;
  } = {},
): Message[] {
  expectOptions(options, { source: optional(aName), usage: anything });
  const usage = toUsage(options.usage ?? usageOfRun(input));
  const out = new MessageWriter(options.source);
  readInput(input, out, "input");
  return usage ? withUsage(out.end(), usage, options.source) : out.end();
}

/** The result of OpenAI's Agents SDK has its usage apart from its history. */
function usageOfRun(input: unknown): unknown {
  const { rawResponses, state } = objectOrEmpty(input);
  return rawResponses && objectOrEmpty(state).usage;
}

function readInput(input: unknown, out: MessageWriter, path: string): void {
  const read = (fields: Fields, at: string) => readAnyMessage(fields, out, at);
  if (Array.isArray(input)) {
    for (const [index, item] of input.entries()) read(objectAt(item, `${path}[${index}]`), `${path}[${index}]`);
  } else if (!isObject(input)) throw invalidField(input, "a message, a list of messages or a response", path);
  else if (input.role || input.source || input.choices || Array.isArray(input.steps)) read(input, path);
  else if (input.chat_message) {
    mapObjectsAt(input, "inner_messages", path, read);
    read(objectAt(input.chat_message, `${path}.chat_message`), `${path}.chat_message`);
  } else if (input.messages || input.history) {
    // Anthropic keeps the system prompt beside the messages.
    if (input.system) out.begin("system").read(input.system, `${path}.system`);
    mapObjectsAt(input, input.messages ? "messages" : "history", path, read);
  } else read(input, path);
}

/** @internal */
export function readAnyMessage(fields: Fields, out: MessageWriter, path: string): void {
  const { type, role } = fields;
  const isTagged = type !== undefined || "models_usage" in fields || "_getType" in fields;
  if (isTagged && (readAutoGen(fields, out, path) || readLangChain(fields, out, path))) return;
  if (isOwn(fields)) readOwn(fields, out, path);
  else if (isItem(fields)) readItem(fields, out, path);
  else if (role && fields.parts) readUiMessage(fields, out, path);
  else if (role) readChatMessage(fields, out, path);
  else if (fields.choices) readCompletion(fields, out, path);
  else if (Array.isArray(fields.steps)) mapObjectsAt(fields, "steps", path, (step, at) => readStep(step, out, at));
  else if (fields.then || fields.steps)
    throw invalidMessage(path, "is a promise or a stream; await the response first");
  else if (fields.finishReason) readStep(fields, out, path);
  else if (Array.isArray(fields.output)) readResponse(fields, out, path);
  else if (out.source && typeof fields.content === "string") readOwn(fields, out, path);
  else if (isUnknownItem(fields, out)) readItem(fields, out, path);
  else
    throw invalidMessage(
      path,
      "is not a message or a response in any known form: it has no source, role or known type",
    );
}

function withUsage(messages: Message[], usage: Usage, source = "assistant"): Message[] {
  const last = messages.findLast(isStep) ?? messages.at(-1);
  if (!last) return [{ type: "event", source, usage }];
  const model = last.usage?.model;
  for (const message of messages) delete message.usage;
  last.usage = model ? { model, ...usage } : usage;
  return messages;
}
