import type { Delta, Message } from "./message.js";
import type { Usage } from "./shapes.js";

/** One call to a model. */
export type ChatRequest = {
  /** The name of the agent that is asking. Its own messages are the assistant's; everyone else's are the user's. */
  agent: string;
  /** The agent's instructions. */
  systemMessage?: string;
  /** The conversation so far. */
  messages: readonly Message[];
  /** The tools that the model may call. Empty for a wrap-up. */
  tools: readonly ToolDefinition[];
  /** The most output that the run's budget still allows. */
  maxOutputTokens?: number;
  /** Takes the usage that the provider has reported so far, by which the call is charged if it is aborted. */
  report?(usage: Partial<Usage>): void;
  /** Aborts when the run is interrupted. */
  signal: AbortSignal;
};

/** A model that a `ChatAgent` can talk to. */
export interface ChatModel {
  /** Yields deltas, then the response as messages. */
  stream(request: ChatRequest): AsyncIterable<Delta | Message>;
}

/** What a model is told about a function that it may call. */
export type ToolDefinition = {
  /** What the model calls it. Providers want letters, digits, `_` and `-`, at most 64. */
  name: string;
  /** Tells the model when to call it. */
  description?: string;
  /** A JSON Schema of its arguments. The model sees it; nothing enforces it. */
  parameters?: object;
};
