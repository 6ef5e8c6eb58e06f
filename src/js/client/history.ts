/** A conversation of many speakers, as one agent's side of a two-party chat that strict providers accept. */

import type { ChatRequest } from "../core/chat-model.js";
import { type Message, roleIn, type ToolCall, type ToolResult, typeIn } from "../core/message.js";
import { toText } from "../core/stringify.js";
import { inventedId, isWhole } from "../formats/chat-completions/calls.js";
import type { Echo } from "../formats/chat-completions/stream.js";
import { type Fields, objectOrEmpty, objectsIn } from "../formats/fields.js";
import { mediaOf } from "../formats/media.js";
import { mediaParts, toPart } from "./parts.js";
import { BRIDGE } from "./quirks.js";

/** What some servers demand of a history. */
export type HistoryQuirks = {
  /** Mistral's models want the assistant to speak between a tool's result and the user. */
  needsBridge?: boolean;
  /** Mistral takes only ids of nine letters or digits. */
  needsShortIds?: boolean;
  /** DeepSeek wants `reasoning_content` on replies that had none too, and Groq refuses it, as it does signatures. */
  echo?: "required" | "refused";
};

type ChatMessage = {
  role: "system" | "user" | "assistant" | "tool";
  content: string | null | Fields[];
  [field: string]: unknown;
};

/** Stand-ins for the user's message, where the agent would otherwise speak first or twice in a row. */
const BEGIN = "Begin.";
const CONTINUE = "Continue.";
const NO_RESULT = "Error: this call has no result.";
const SPOKEN = ["text", "data", "stop", "handoff", "tool-call"];

/** Returns the request's conversation as the `messages` of Chat Completions. */
export function renderHistory({ agent, systemMessage, messages }: ChatRequest, quirks: HistoryQuirks): ChatMessage[] {
  const instructions = systemMessage?.trim() ? [systemMessage] : [];
  const rendered: ChatMessage[] = [];
  /** The tool messages that await a result, by call id. Some providers use the same ids in every response. */
  const open = new Map<string, ChatMessage[]>();

  const ensureUserSpoke = (): void => {
    const last = rendered.at(-1);
    if (!last || last.role === "assistant") rendered.push({ role: "user", content: last ? CONTINUE : BEGIN });
  };

  const addUserMessage = (speaker: string, text: string, media: Fields[]): void => {
    let last = rendered.at(-1);
    if (quirks.needsBridge && last?.role === "tool")
      rendered.push({ role: "assistant", content: BRIDGE, ...echoOf({}) });
    const isJoined = last?.role === "user";
    const said = speaker && (isJoined || speaker !== "user") ? `${speaker}: ${text}` : text;
    if (!last || !isJoined) {
      last = { role: "user", content: said };
      rendered.push(last);
    } else if (Array.isArray(last.content)) last.content.push(...textParts(said));
    else last.content += `\n\n${said}`;
    if (media.length)
      last.content = [...(Array.isArray(last.content) ? last.content : textParts(last.content)), ...media];
  };

  const echoOf = ({ reasoning_content, reasoning_details, extra_content }: Echo) => ({
    reasoning_content: reasoning_content ?? (quirks.echo === "required" ? "" : undefined),
    reasoning_details,
    extra_content,
  });

  const addAssistantMessage = (text: string, calls: ToolCall[], data: unknown): void => {
    const echo: Echo = quirks.echo === "refused" ? {} : objectOrEmpty(objectOrEmpty(data).echo);
    const reply: ChatMessage = { role: "assistant", content: text || null, ...echoOf(echo) };
    ensureUserSpoke();
    rendered.push(reply);
    if (!calls.length) return;
    reply.tool_calls = calls.map((call) => {
      const withSameId = open.get(call.id) ?? [];
      const isUsable = !withSameId.length && (quirks.needsShortIds ? /^[a-z\d]{9}$/i.test(call.id) : call.id);
      const id = isUsable ? call.id : inventedId(rendered.length);
      const toolMessage: ChatMessage = { role: "tool", tool_call_id: id, content: NO_RESULT };
      open.set(call.id, [...withSameId, toolMessage]);
      rendered.push(toolMessage);
      return { id, type: "function", function: renderFunction(call), extra_content: echo.calls?.[call.id] };
    });
  };

  for (const [index, message] of messages.entries()) {
    const { source } = message;
    const type = typeIn(message);
    const role = roleIn(message);
    for (const result of (type === "tool-result" && message.results) || []) {
      const toolMessage = open.get(result.id)?.shift();
      if (!toolMessage) continue;
      const media: Fields[] = [];
      toolMessage.content = renderResult(result, media);
      if (media.length) addUserMessage("", `Attached to the result of ${result.name}:`, media);
    }
    if (!SPOKEN.includes(type)) continue;

    const calls = (type === "tool-call" && message.calls) || [];
    for (const call of calls) open.delete(call.id);
    const text = visibleText(message);
    if (role === "agent" && source === agent) {
      if (text || calls.length) addAssistantMessage(text, calls, message.data);
      continue;
    }
    // Another agent's `data` also has the items of tools that its provider ran.
    const media = mediaParts(message.data, role === "agent" ? undefined : `messages[${index}].data`);
    if (!text && !media.length) continue;
    if (role === "system" && !rendered.length && !media.length) instructions.push(text);
    else addUserMessage(role === "system" ? "" : source, text, media);
  }

  ensureUserSpoke();
  return instructions.length ? [{ role: "system", content: instructions.join("\n\n") }, ...rendered] : rendered;
}

function textParts(text: string | null): Fields[] {
  return text ? [{ type: "text", text }] : [];
}

function visibleText({ type, content, target }: Message): string {
  if (content?.trim()) return content;
  return type === "handoff" && target ? `Over to ${target}.` : "";
}

/** Servers parse the calls in a history, and refuse the whole request over one that a model once got wrong. */
function renderFunction(call: ToolCall) {
  const text = toText(call.arguments);
  return { name: call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "_", arguments: isWhole(text) ? text : "{}" };
}

/** A result can only be text, so its parts of media are moved to `media`, and the text must say if it is a failure. */
function renderResult({ content, isError }: ToolResult, media: Fields[]): string {
  // MCP's results have their parts in `content`.
  const parts = new Set<unknown>(
    objectsIn([objectOrEmpty(content).content ?? content].flat()).filter(({ type }) => type),
  );
  const text = toText(content, (item) => {
    const part = parts.has(item) && mediaOf(item)?.isInline && toPart(item);
    if (part) media.push(part);
    return part ? "(attached below)" : item;
  });
  return isError && !/^\w*error\b/i.test(text) ? `Error: ${text}` : text;
}
