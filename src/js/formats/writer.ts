/** What every reader writes to. It gathers a response's parts into one step, and pairs results with their calls. */

import { isObject } from "../core/arguments.js";
import type { Message, ToolCall, ToolResult } from "../core/message.js";
import type { Role, Usage } from "../core/shapes.js";
import {
  type Fields,
  invalidField,
  invalidMessage,
  isTruncated,
  nameAt,
  objectsIn,
  stringAt,
  stringOrEmpty,
} from "./fields.js";

const ROLES: Record<string, MessageBuilder["role"]> = {
  user: "user",
  human: "user",
  assistant: "agent",
  agent: "agent",
  ai: "agent",
  model: "agent",
  system: "system",
  developer: "system",
  tool: "tool",
  function: "tool",
};

/** Reads a part that is more than text, and says whether it knew the kind. */
export type PartReader = (part: Fields, builder: MessageBuilder, path: string) => boolean;

/** Collects the parts of one message or response in another tool's format. */
export class MessageBuilder {
  text = "";
  reasoning = "";
  readonly calls: ToolCall[] = [];
  readonly results: [ToolResult, path: string][] = [];
  /** Parts that no condition reads: images, files, sources, tools that the provider ran itself. */
  readonly unread: unknown[] = [];
  usage: Usage | undefined;
  partial = false;
  finishReason = "";

  constructor(
    readonly role: Role | "tool",
    readonly source: string,
  ) {}

  /** Reads a string, or a list of strings and parts. */
  read(content: unknown, path: string, readPart?: PartReader): void {
    if (typeof content === "string") this.#addText(content);
    else if (Array.isArray(content)) {
      for (const [index, part] of content.entries()) this.readPart(part, `${path}[${index}]`, readPart);
    } else if (content !== undefined && content !== null)
      throw invalidField(content, "a string or a list of parts", path);
  }

  readPart(part: unknown, path: string, readOther?: PartReader): void {
    if (typeof part === "string") this.#addText(part);
    else if (!isObject(part)) throw invalidField(part, "a string or an object", path);
    else if (isTextPart(nameAt(part, "type", path))) this.#addText(stringAt(part, "text", path));
    else if (part.type === "refusal") this.refuse(stringAt(part, "refusal", path));
    else if (part.type === "reasoning")
      this.reasoning += stringAt(part, "text", path) || stringAt(part, "reasoning", path);
    else if (!readOther?.(part, this, path)) this.unread.push(part);
  }

  /** OpenAI marks a refusal by the field that its text is in, and gives it an ordinary finish reason. */
  refuse(words: string): void {
    this.text += words;
    if (words) this.finishReason = "refusal";
  }

  /** Sets the finish reason from the first of these that is given. Pass the provider's own first. */
  finish(...reasons: unknown[]): void {
    this.finishReason ||= reasons.map(stringOrEmpty).find(Boolean) ?? "";
    this.partial ||= reasons.some(isTruncated);
  }

  /** A call that has no id goes by its tool's name, as its result will. */
  call(id: string, tool: string, input: unknown, path: string): void {
    if (this.role !== "agent") throw invalidMessage(path, "is a tool call in a message that is not the assistant's");
    const invented = this.calls.length ? `${tool}_${this.calls.length}` : tool;
    this.calls.push({ id: id || invented, name: tool, arguments: input === "" ? "{}" : (input ?? {}) });
  }

  result(id: string, tool: string, content: unknown, isError: boolean, path: string): void {
    const result: ToolResult = { id, name: tool, content: content ?? "" };
    if (isError) result.isError = true;
    this.results.push([result, path]);
  }

  /** A model's text is split into parts anywhere, as at a citation. Other people's parts are paragraphs. */
  #addText(piece: string): void {
    this.text += this.text && piece && this.role !== "agent" ? `\n${piece}` : piece;
  }
}

/** The list of messages that the readers build. */
export class MessageWriter {
  readonly #messages: Message[] = [];
  readonly #calls = new Map<string, { name: string; source: string }>();
  /** The calls of the latest step that have no result yet. */
  readonly #open = new Map<string, ToolCall>();
  /** The message being read, which ends when the next one begins. */
  builder: MessageBuilder | undefined;

  /** @param source The caller's name for an assistant that the input does not name. */
  constructor(readonly source: string | undefined) {}

  begin(role: MessageBuilder["role"], speaker = ""): MessageBuilder {
    this.end();
    this.builder = new MessageBuilder(
      role,
      speaker || (role === "user" || role === "system" ? role : (this.source ?? "assistant")),
    );
    return this.builder;
  }

  /** Adds a message that is already in our form. Its results are completed in place. */
  add(message: Message, path: string): void {
    this.end();
    message.results?.forEach((result, index) => void this.#pair(result, `${path}.results[${index}]`));
    this.#push(message);
  }

  /** Ends the message being read, and returns all messages so far. */
  end(): Message[] {
    const { builder } = this;
    this.builder = undefined;
    if (builder?.role === "agent") {
      if (builder.reasoning)
        this.#push({ type: "reasoning", source: builder.source, role: "agent", content: builder.reasoning });
      this.#pushMessage(builder, builder.calls.length ? "tool-call" : "text");
      this.#pushResults(builder);
    } else if (builder) {
      this.#pushResults(builder);
      const type = builder.role === "tool" ? "event" : builder.unread.length ? "data" : "text";
      if (builder.text || builder.unread.length || builder.usage || !builder.results.length)
        this.#pushMessage(builder, type);
    }
    return this.#messages;
  }

  #pushMessage(
    { source, role, text, calls, usage, partial, finishReason, unread }: MessageBuilder,
    type: Message["type"],
  ): void {
    const message = { type, source, role: role === "tool" ? "agent" : role } as Message;
    if (text || !calls.length) message.content = text;
    if (calls.length) message.calls = calls;
    if (usage) message.usage = usage;
    if (partial) message.partial = true;
    if (finishReason) message.finishReason = finishReason;
    if (unread.length) message.data = unread;
    this.#push(message);
  }

  #pushResults({ results }: MessageBuilder): void {
    if (!results.length) return;
    const callers = results.map(([result, path]) => this.#pair(result, path));
    const source = callers[0] ?? this.source ?? "assistant";
    this.#push({ type: "tool-result", source, role: "agent", results: results.map(([result]) => result) });
  }

  #push(message: Message): void {
    this.#messages.push(message);
    if (message.type !== "tool-call") return;
    this.#open.clear();
    for (const call of message.calls ?? []) {
      this.#calls.set(call.id, { name: call.name, source: message.source });
      this.#open.set(call.id, call);
    }
  }

  /** Gives a result the id or name that it lacks, and returns who made the call. */
  #pair(result: ToolResult, path: string): string | undefined {
    if (!result.id) {
      for (const call of this.#open.values()) {
        if (result.name && result.name !== call.name) continue;
        result.id = call.id;
        break;
      }
      result.id ||= result.name;
      if (!result.id) throw invalidMessage(path, "is a tool result with no id, no name and no call before it");
    }
    this.#open.delete(result.id);
    const call = this.#calls.get(result.id);
    result.name ||= call?.name ?? "";
    return call?.source;
  }
}

/** Returns our name for a message's role, or throws if it is unknown. */
export function roleOf(fields: Fields, path: string): MessageBuilder["role"] {
  const written = nameAt(fields, "role", path).toLowerCase();
  const role = Object.hasOwn(ROLES, written) && ROLES[written];
  if (!role) throw invalidMessage(`${path}.role`, `must be one of ${Object.keys(ROLES).join(", ")}`);
  return role;
}

/** A tool's output as a string if it is only parts of text, and otherwise as it is. */
export function flattenText(output: unknown): unknown {
  const isText = (part: unknown) => isObject(part) && isTextPart(part.type) && typeof part.text === "string";
  if (!Array.isArray(output) || !output.length || !output.every(isText)) return output;
  return output.map((part) => part.text).join("\n");
}

/** The text of a part of thinking, which Mistral gives as a list of parts. */
export function thinkingIn({ thinking }: Fields): string {
  return objectsIn(thinking).reduce((thought, part) => thought + stringOrEmpty(part.text), stringOrEmpty(thinking));
}

function isTextPart(type: unknown): boolean {
  return type === "text" || type === "input_text" || type === "output_text";
}
