/** What a team offers the package's own agents beyond the public `TurnContext`. */

import type { Message } from "../core/message.js";
import type { Turn } from "./turn.js";
import type { TurnContext } from "./types.js";

/** The tool by which a model declares completion. */
export const DECLARE_TOOL = "declare_complete";

/** What the name of a tool that hands off starts with. */
export const HANDOFF_TOOL = "transfer_to_";

/** The key of a context's turn. It is a symbol, so that it survives `{ ...context }` in an agent that wraps another. */
export const TURN = Symbol("turn");

/** Marks an agent that learns of a wrap-up from each of its calls, and so needs no request at the start of its turn. */
export const WRAPS_UP_ITSELF = Symbol("wraps up itself");

/** Absent if the context is not a team's. */
export function turnOf(context: TurnContext): Turn | undefined {
  return (context as { [TURN]?: Turn })[TURN];
}

/** A message from the library to a model. */
export function instruction(content: string): Message {
  return { type: "text", source: "system", role: "system", content };
}
