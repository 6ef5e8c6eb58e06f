/** A conversation of many speakers, as one agent's side of a two-party chat that strict providers accept. */

import type { Prompt } from "../call/estimate.js";
import { isObject } from "../core/arguments.js";
import type { ChatRequest } from "../core/chat-model.js";
import { type Message, roleIn, type ToolCall, type ToolResult, typeIn } from "../core/message.js";
import { toText } from "../core/stringify.js";
import { isWhole } from "./calls.js";

/** What a provider wants back with a response of its own, kept in the message as `data.echo`. */
export type Echo = {
  reasoning_content?: string;
  reasoning_details?: unknown[];
  extra_content?: unknown;
  /** Each call's `extra_content`, by id. */
  calls?: Record<string, unknown>;
};

type Turn = {
  role: "system" | "user" | "assistant" | "tool";
  content: string | null;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  [field: string]: unknown;
};

/** Said for the user where the agent would otherwise speak first, or twice running. */
const BEGIN = "Begin.";
const CONTINUE = "Continue.";
const BRIDGE = "I have the results.";
const NO_RESULT = "Error: this call has no result.";
const SPOKEN = ["text", "data", "stop", "handoff", "tool-call"];

export function renderHistory({ agent, systemMessage, messages }: ChatRequest): Turn[] {
  const instructions = systemMessage?.trim() ? [systemMessage] : [];
  const turns: Turn[] = [];
  /** The answers that await a result, by call id. Some providers use the same ids in every response. */
  const open = new Map<string, Turn[]>();

  const giveFloor = (): void => {
    const last = turns.at(-1);
    if (!last || last.role === "assistant") turns.push({ role: "user", content: last ? CONTINUE : BEGIN });
  };

  const hear = (speaker: string, text: string): void => {
    const last = turns.at(-1);
    if (last?.role === "user") last.content += `\n\n${speaker && `${speaker}: `}${text}`;
    else turns.push({ role: "user", content: speaker && speaker !== "user" ? `${speaker}: ${text}` : text });
  };

  const speak = (text: string, calls: ToolCall[], data: unknown): void => {
    const echo: Echo = isObject(data) && isObject(data.echo) ? data.echo : {};
    const { reasoning_content, reasoning_details, extra_content } = echo;
    const turn: Turn = {
      role: "assistant",
      content: text || null,
      reasoning_content,
      reasoning_details,
      extra_content,
    };
    giveFloor();
    turns.push(turn);
    if (!calls.length) return;
    turn.tool_calls = calls.map((call, index) => {
      const namesakes = open.get(call.id) ?? [];
      const id = call.id && !namesakes.length ? call.id : `call_${turns.length}_${index}`;
      const answer: Turn = { role: "tool", tool_call_id: id, content: NO_RESULT };
      open.set(call.id, [...namesakes, answer]);
      turns.push(answer);
      return { id, type: "function", function: renderFunction(call), extra_content: echo.calls?.[call.id] };
    });
  };

  for (const message of messages) {
    const { source } = message;
    const type = typeIn(message);
    const role = roleIn(message);
    for (const result of (type === "tool-result" && message.results) || []) {
      const answer = open.get(result.id)?.shift();
      if (answer) answer.content = renderResult(result);
    }
    if (!SPOKEN.includes(type)) continue;

    const calls = (type === "tool-call" && message.calls) || [];
    for (const call of calls) open.delete(call.id);
    const text = visibleText(message);
    if (role === "agent" && source === agent) {
      if (text || calls.length) speak(text, calls, message.data);
    } else if (!text) continue;
    else if (role !== "system") hear(source, text);
    else if (turns.length) hear("", text);
    else instructions.push(text);
  }

  giveFloor();
  return instructions.length ? [{ role: "system", content: instructions.join("\n\n") }, ...turns] : turns;
}

/** The request less what the model is not shown, which an estimate of its tokens must not count. @internal */
export function asShown(request: ChatRequest): Prompt {
  const messages = renderHistory(request).map(({ content, tool_calls = [] }) => ({
    source: request.agent,
    content: content ?? "",
    calls: tool_calls.map((call) => ({ id: call.id, ...call.function })),
  }));
  return { messages, tools: request.tools };
}

/** Mistral's models want the assistant to speak between a tool's result and the user. */
export function bridged(turns: Turn[]): Turn[] {
  return turns.flatMap((turn, index) =>
    turn.role === "user" && turns[index - 1]?.role === "tool" ? [{ role: "assistant", content: BRIDGE }, turn] : turn,
  );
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

/** The format has no flag for a failure, so the text must say so. */
function renderResult({ content, isError }: ToolResult): string {
  const text = toText(content);
  return isError && !/^\w*error\b/i.test(text) ? `Error: ${text}` : text;
}
