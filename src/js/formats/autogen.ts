/** AutoGen's dumped messages and events. Each becomes exactly one of ours, so that conditions count as AutoGen's do. */

import { isStep, type Message, type ToolCall, type ToolResult } from "../core/message.js";
import type { MessageType } from "../core/shapes.js";
import { toText } from "../core/stringify.js";
import { type Fields, invalidField, mapObjectsAt, nameAt, objectOrEmpty, stringAt, stringOrEmpty } from "./fields.js";
import { toUsage } from "./usage.js";
import type { MessageWriter } from "./writer.js";

const TYPES: Record<string, MessageType> = {
  TextMessage: "text",
  StopMessage: "stop",
  HandoffMessage: "handoff",
  ThoughtEvent: "reasoning",
  ToolCallRequestEvent: "tool-call",
  ToolCallExecutionEvent: "tool-result",
};

/** Reads the message if it is AutoGen's, and says whether it was. */
export function readAutoGen(fields: Fields, out: MessageWriter, path: string): boolean {
  const kind = stringOrEmpty(fields.type);
  if (readModelMessage(kind, fields, out, path)) return true;
  if (!("models_usage" in fields || (fields.source !== undefined && /^[A-Z]\w*(Message|Event)\b/.test(kind)))) {
    return false;
  }

  nameAt(fields, "type", path);
  const type = (Object.hasOwn(TYPES, kind) && TYPES[kind]) || (kind.endsWith("Event") ? "event" : "data");
  const message = { type, source: nameAt(fields, "source", path) } as Message;
  if (typeof fields.id === "string") message.id = fields.id;
  if (type === "tool-call") message.calls = mapObjectsAt(fields, "content", path, callOf);
  else if (type === "tool-result") message.results = mapObjectsAt(fields, "content", path, resultOf);
  else if (type === "data" || type === "event") {
    const content = fields.content ?? fields.result ?? "";
    message.content = kind === "MultiModalMessage" ? multimodalText(content, path) : formatted(fields, content);
    if (typeof content !== "string") message.data = content;
  } else message.content = stringAt(fields, "content", path);
  if (type === "handoff") message.target = nameAt(fields, "target", path);
  const usage = toUsage(fields.models_usage, `${path}.models_usage`);
  if (usage) message.usage = usage;
  // In AutoGen, a reply with no usage came from no model. Without the zeros, a limit on tokens would estimate it.
  else if (isStep(message)) message.usage = { inputTokens: 0, outputTokens: 0 };
  out.add(message, path);
  return true;
}

/** The messages of a model's context, as in an agent's saved state. Its system message reads as LangChain's. */
function readModelMessage(kind: string, fields: Fields, out: MessageWriter, path: string): boolean {
  if (kind === "UserMessage") {
    out.begin("user", stringAt(fields, "source", path)).text = multimodalText(fields.content, path);
  } else if (kind === "AssistantMessage") {
    const builder = out.begin("agent", stringAt(fields, "source", path));
    builder.reasoning = stringAt(fields, "thought", path);
    if (Array.isArray(fields.content))
      mapObjectsAt(fields, "content", path, (call, at) => builder.calls.push(callOf(call, at)));
    else builder.text = stringAt(fields, "content", path);
  } else if (kind === "FunctionExecutionResultMessage") {
    const builder = out.begin("tool");
    mapObjectsAt(fields, "content", path, (result, at) => builder.results.push([resultOf(result, at), at]));
  } else return false;
  return true;
}

function callOf(call: Fields, path: string): ToolCall {
  const tool = nameAt(call, "name", path);
  return { id: stringAt(call, "id", path) || tool, name: tool, arguments: call.arguments ?? {} };
}

function resultOf(result: Fields, path: string): ToolResult {
  const paired = {
    id: stringAt(result, "call_id", path),
    name: stringAt(result, "name", path),
    content: result.content ?? "",
  };
  return result.is_error ? { ...paired, isError: true } : paired;
}

function multimodalText(content: unknown, path: string): string {
  if (Array.isArray(content)) return content.map((part) => (typeof part === "string" ? part : "<image>")).join("\n");
  if (typeof (content ?? "") !== "string") throw invalidField(content, "a string or a list", `${path}.content`);
  return toText(content ?? "");
}

/** A structured message's `format_string` with its plain fields filled in, or else its content as text. */
function formatted({ format_string: format }: Fields, content: unknown): string {
  if (typeof format !== "string") return toText(content);
  return format.replace(
    /\{(\w+)(?:[!:][^{}]*)?\}|([{}])\2/g,
    (_, key, brace) => brace ?? toText(objectOrEmpty(content)[key]),
  );
}
