/** What every reader writes to. It gathers a response's parts into one step, and pairs results with their calls. */

import { isObject } from "../core/arguments.js";
import type { Message, ToolCall, ToolResult } from "../core/message.js";
import type { Role, Usage } from "../core/shapes.js";
import { broken, type Fields, isCut, name, objectsIn, text, word, wrong } from "./fields.js";

const ROLES: Record<string, Turn["role"]> = {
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
export type PartReader = (part: Fields, turn: Turn, path: string) => boolean;

/** One message or response of another tool, while it is being read. */
export class Turn {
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
    if (typeof content === "string") this.#say(content);
    else if (Array.isArray(content)) {
      for (const [index, part] of content.entries()) this.readPart(part, `${path}[${index}]`, readPart);
    } else if (content !== undefined && content !== null) throw wrong(content, "a string or a list of parts", path);
  }

  readPart(part: unknown, path: string, readOther?: PartReader): void {
    if (typeof part === "string") this.#say(part);
    else if (!isObject(part)) throw wrong(part, "a string or an object", path);
    else if (isTextPart(name(part, "type", path))) this.#say(text(part, "text", path));
    else if (part.type === "refusal") this.refuse(text(part, "refusal", path));
    else if (part.type === "reasoning") this.reasoning += text(part, "text", path) || text(part, "reasoning", path);
    else if (!readOther?.(part, this, path)) this.unread.push(part);
  }

  /** OpenAI marks a refusal by the field that holds its words, and gives it an ordinary finish reason. */
  refuse(words: string): void {
    this.text += words;
    if (words) this.finishReason = "refusal";
  }

  /** Takes the words that may say how the response ended, with the provider's own first. */
  finish(...reasons: unknown[]): void {
    this.finishReason ||= reasons.map(word).find(Boolean) ?? "";
    this.partial ||= reasons.some(isCut);
  }

  /** A call that has no id goes by its tool's name, as its result will. */
  call(id: string, tool: string, input: unknown, path: string): void {
    if (this.role !== "agent") throw broken(path, "is a tool call in a message that is not the assistant's");
    const invented = this.calls.length ? `${tool}_${this.calls.length}` : tool;
    this.calls.push({ id: id || invented, name: tool, arguments: input === "" ? "{}" : (input ?? {}) });
  }

  result(id: string, tool: string, content: unknown, isError: boolean, path: string): void {
    const result: ToolResult = { id, name: tool, content: content ?? "" };
    if (isError) result.isError = true;
    this.results.push([result, path]);
  }

  /** A model's text is cut into parts anywhere, as at a citation. Other people's parts are paragraphs. */
  #say(piece: string): void {
    this.text += this.text && piece && this.role !== "agent" ? `\n${piece}` : piece;
  }
}

export class Transcript {
  readonly #messages: Message[] = [];
  readonly #calls = new Map<string, { name: string; source: string }>();
  /** The calls of the latest step that have no result yet. */
  readonly #open = new Map<string, ToolCall>();
  /** The turn being read, which the next turn or message ends. */
  turn: Turn | undefined;

  /** @param source The caller's name for an assistant that the input does not name. */
  constructor(readonly source: string | undefined) {}

  begin(role: Turn["role"], speaker = ""): Turn {
    this.end();
    this.turn = new Turn(role, speaker || (role === "user" || role === "system" ? role : (this.source ?? "assistant")));
    return this.turn;
  }

  /** Adds a message that is already in our form. Its results are completed in place. */
  add(message: Message, path: string): void {
    this.end();
    message.results?.forEach((result, index) => void this.#pair(result, `${path}.results[${index}]`));
    this.#push(message);
  }

  /** Ends the turn being read, and returns all messages so far. */
  end(): Message[] {
    const { turn } = this;
    this.turn = undefined;
    if (turn?.role === "agent") {
      if (turn.reasoning)
        this.#push({ type: "reasoning", source: turn.source, role: "agent", content: turn.reasoning });
      this.#pushSpeech(turn, turn.calls.length ? "tool-call" : "text");
      this.#pushResults(turn);
    } else if (turn) {
      this.#pushResults(turn);
      const type = turn.role === "tool" ? "event" : turn.unread.length ? "data" : "text";
      if (turn.text || turn.unread.length || turn.usage || !turn.results.length) this.#pushSpeech(turn, type);
    }
    return this.#messages;
  }

  #pushSpeech({ source, role, text, calls, usage, partial, finishReason, unread }: Turn, type: Message["type"]): void {
    const message = { type, source, role: role === "tool" ? "agent" : role } as Message;
    if (text || !calls.length) message.content = text;
    if (calls.length) message.calls = calls;
    if (usage) message.usage = usage;
    if (partial) message.partial = true;
    if (finishReason) message.finishReason = finishReason;
    if (unread.length) message.data = unread;
    this.#push(message);
  }

  #pushResults({ results }: Turn): void {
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
      if (!result.id) throw broken(path, "is a tool result with no id, no name and no call before it");
    }
    this.#open.delete(result.id);
    const call = this.#calls.get(result.id);
    result.name ||= call?.name ?? "";
    return call?.source;
  }
}

export function roleOf(fields: Fields, path: string): Turn["role"] {
  const written = name(fields, "role", path).toLowerCase();
  const role = Object.hasOwn(ROLES, written) && ROLES[written];
  if (!role) throw broken(`${path}.role`, `must be one of ${Object.keys(ROLES).join(", ")}`);
  return role;
}

/** A tool's output as a string if it is only parts of text, and otherwise as it is. */
export function plain(output: unknown): unknown {
  const isText = (part: unknown) => isObject(part) && isTextPart(part.type) && typeof part.text === "string";
  if (!Array.isArray(output) || !output.length || !output.every(isText)) return output;
  return output.map((part) => part.text).join("\n");
}

/** The text of a part of thinking, which Mistral gives as a list of parts. */
export function thinkingIn({ thinking }: Fields): string {
  return objectsIn(thinking).reduce((thought, part) => thought + word(part.text), word(thinking));
}

function isTextPart(type: unknown): boolean {
  return type === "text" || type === "input_text" || type === "output_text";
}
