import type { CompletionSignal, DeltaKind, MessageType, Role, Usage } from "./shapes.js";

/**
 * One message of a conversation. Checking its `type` narrows it, so that a `tool-call` message has `calls`. Keys of your
 * own are allowed, and ignored.
 */
export type Message = MessageFields &
  (
    | { type?: undefined }
    | { type: "text" | "reasoning"; content: string }
    | { type: "data" | "stop" | "event" }
    | { type: "handoff"; target: string }
    | { type: "tool-call"; calls: ToolCall[] }
    | { type: "tool-result"; results: ToolResult[] }
    | { type: "completion"; completion: NonNullable<MessageFields["completion"]> }
  );

/** What a message of any type may have. */
type MessageFields = {
  /**
   * Chat messages are `text` (the default), `data` (structured, multimodal or a summary of tool calls), `stop` and
   * `handoff`. The others are events inside an agent's turn. Without a type, a message that has `calls`, `results` or
   * a `completion` is a `tool-call`, a `tool-result` or a `completion`.
   */
  type?: MessageType;
  /** A team gives every message one. */
  id?: string;
  /** The name of the sender. */
  source: string;
  /** Defaults to `user` when the source is "user", and to `agent` otherwise. */
  role?: Role;
  /** The text. On a tool-call message, the visible text that came with the calls. */
  content?: string;
  /** Whom a handoff is for. */
  target?: string;
  /** The tools that a tool-call message calls. */
  calls?: ToolCall[];
  /** The results that a tool-result message carries. */
  results?: ToolResult[];
  /** What a completion message declares. */
  completion?: Pick<CompletionSignal, "agentId" | "step"> & Partial<CompletionSignal>;
  /** What producing the message cost. */
  usage?: Usage;
  /** It was cut short by a stop, an error or the output cap. */
  partial?: boolean;
  /** The provider's own word for how the response ended, such as `length` or `content_filter`. */
  finishReason?: string;
  /** Carried along unread: images, a provider's signatures, notes of your own. */
  data?: unknown;
};

/** A model's request to run a tool. */
export type ToolCall = {
  /** Pairs the call with its result. */
  id: string;
  /** The tool. */
  name: string;
  /** A value or its JSON text. Any value is safe here, cycles and BigInts included. */
  arguments: unknown;
};

/** What a tool returned. */
export type ToolResult = {
  /** The id of the call. */
  id: string;
  /** The tool. */
  name: string;
  /** The tool's output. Any value is safe here, cycles and BigInts included. */
  content: unknown;
  /** The tool failed. */
  isError?: boolean;
};

/** A piece of the response in progress. */
export type Delta = {
  /** The name of the agent that is speaking. */
  source: string;
  /** The new text. A provider's empty chunk may be passed as it is, and is not progress. */
  text: string | null | undefined;
  /** The part of the response that it extends. Defaults to `text`. */
  kind?: DeltaKind;
};

/** The role of a message, which need not state one. @internal */
export function roleIn({ role, source }: Message): Role {
  return role ?? (source === "user" ? "user" : "agent");
}

/** The type of a message, which need not state one. @internal */
export function typeIn({ type, calls, results, completion }: Untyped): MessageType {
  return type ?? (calls?.length ? "tool-call" : results?.length ? "tool-result" : completion ? "completion" : "text");
}

type Untyped = { type?: MessageType; calls?: readonly unknown[]; results?: readonly unknown[]; completion?: unknown };

/** The message, or a copy that states its type if it has none and is not text. @internal */
export function withType(message: Message): Message {
  const type = typeIn(message);
  return message.type || type === "text" ? message : ({ ...message, type } as Message);
}

/** Whether a message is part of the conversation, not an event inside a turn. @internal */
export function isChat(message: Message): boolean {
  const type = typeIn(message);
  return type === "text" || type === "data" || type === "stop" || type === "handoff";
}

/** Whether a message is one model response. @internal */
export function isStep(message: Message): boolean {
  const type = typeIn(message);
  return (type === "text" || type === "tool-call") && roleIn(message) === "agent";
}

/** One or several as a list of their own. @internal */
export function asList<T>(input: T | readonly T[]): readonly T[] {
  return Array.isArray(input) ? [...input] : [input as T];
}
