/** What a team offers the package's own agents beyond the public `TurnContext`. */

import type { ChatRequest, ToolDefinition } from "../core/chat-model.js";
import type { Message, ToolCall, ToolResult } from "../core/message.js";
import type { Declaration } from "../core/shapes.js";
import type { Agent, TurnContext } from "./types.js";

/** The tool by which a model declares completion. */
export const DECLARE_TOOL = "declare_complete";

/** What the name of a tool that hands off starts with. */
export const HANDOFF_TOOL = "transfer_to_";

/** A symbol, so that it survives `{ ...context }` in an agent that wraps another. */
export const HOOKS = Symbol("hooks");

/** What a model is sent besides the conversation. */
export type ModelCall = {
  systemMessage: string | undefined;
  tools: readonly ToolDefinition[];
  model: string | undefined;
  request?: ChatRequest;
};

export type TurnHooks = {
  /** The team requires completion, or its policy waits for it. */
  readonly wantsDeclaration: boolean;
  /** The names of the team's members. */
  readonly members: readonly string[];
  /** The agents whose models have been told of the loop that the run is in now. */
  readonly warned: Set<string>;
  /** An inner team is between steps, so a graceful stop may take effect. */
  poll(): void;
  /** Holds the clocks, until the answer is called or the turn is over. */
  hold(): () => void;
  /**
   * What `team` will have to show if it is cut. Its run always resolves, so this is waited for. It counts only if the
   * team is the member itself, since an agent that wraps one may not want its answer shown.
   */
  leaveBehind(team: Agent, remains: Promise<Message[]>): void;
  /** The request for a final answer, if the next model call is the last affordable one. */
  wrapUp(): Message | undefined;
  /** A model call starts. If it is cut, or reports no usage, the team estimates it from this. */
  beginCall(call: ModelCall): void;
  /** For each call of a response that is about to be emitted, whether the policy leaves room for it. */
  admit(response: readonly Message[]): boolean[];
  /** One of several tools has finished. Its result is kept if the run stops before the others do. */
  keep(call: ToolCall, result: ToolResult): void;
  /** Like `complete`, but the transcript shows the declaration only if the team wants one. */
  completeQuietly(declaration: Declaration): void;
};

/** Absent if the context is not a team's. */
export function hooksOf(context: TurnContext): TurnHooks | undefined {
  return (context as { [HOOKS]?: TurnHooks })[HOOKS];
}

/** A message from the library to a model. */
export function instruction(content: string): Message {
  return { type: "text", source: "system", role: "system", content };
}
