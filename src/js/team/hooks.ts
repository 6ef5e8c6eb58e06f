/** What a team and the package's own agents share beyond the public `TurnContext`. */

import type { Message, ToolCall, ToolResult } from "../core/message.js";
import type { Turn } from "./turn.js";
import type { TurnContext } from "./types.js";

/** The tool by which a model declares completion. */
export const DECLARE_TOOL = "declare_complete";

/** What the name of a tool that hands off starts with. */
export const HANDOFF_TOOL = "transfer_to_";

/** The key of a context's turn. It is a symbol, so that it survives `{ ...context }` in an agent that wraps another. */
export const TURN = Symbol("turn");

/** Marks a `ChatAgent`. It learns of a wrap-up from each of its calls, and emits its tool calls once it has screened them. */
export const IS_CHAT_AGENT = Symbol("is a ChatAgent");

/** A tool call that is to be run, or to be answered with `refusal`. */
export type Order = { call: ToolCall; refusal?: string | undefined };

/** Absent if the context is not a team's. */
export function turnOf(context: TurnContext): Turn | undefined {
  return (context as { [TURN]?: Turn })[TURN];
}

/** A message from the library to a model. */
export function instruction(content: string): Message {
  return { type: "text", source: "system", role: "system", content };
}

/** A failed result. */
export function refuse({ id, name }: ToolCall, content: string): ToolResult {
  return { id, name, content, isError: true };
}

/** The words of a `ChatAgent`'s handoff. */
export function handedTo(target: string | undefined): string {
  return `Handed to ${target}.`;
}
