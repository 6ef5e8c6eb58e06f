/**
 * Reads users' messages into plain records. Every getter runs here, before the engine is entered, so that one which
 * throws or calls back in can spoil nothing. Only types are checked here; the engine checks the values.
 */

import { isObject, mismatch } from "../core/arguments.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import { type Delta, typeIn } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import { MAX_CHARACTERS, stringify, tooLong, toText } from "../core/stringify.js";

export type Batch = {
  /** The argument's name, for errors. */
  name: string;
  isList: boolean;
  messages: PlainMessage[];
  /** At least a third of the bytes that it takes in a frame. */
  weight: number;
};

export type PlainMessage = {
  source: string;
  type: string | undefined;
  role: string | undefined;
  content: string | undefined;
  target: string | undefined;
  finishReason: string | undefined;
  partial: boolean;
  /** Its `data` is a list of parts. */
  hasUnread: boolean;
  calls: readonly { id: string; name: string; text: string }[];
  results: readonly { id: string; name: string; isError: boolean; isText: boolean; text: string }[];
  completion: PlainCompletion | undefined;
  usage: Usage | undefined;
};

export type PlainCompletion = {
  step: number;
  agentId: string;
  success: boolean;
  outputSummary: string | undefined;
  nextAgent: string | undefined;
};

export type PlainDelta = { source: string; kind: string | undefined; text: string };

/** What the fixed fields of a message, a call or a result weigh. */
const OVERHEAD = 32;
const NONE: readonly never[] = [];

/** A message or a list of them. */
export function readBatch(input: unknown, name = Array.isArray(input) ? "messages" : "message"): Batch {
  const reader = new Reader(name);
  const isList = Array.isArray(input);
  try {
    const messages = isList ? reader.list(input, "", reader.message) : [reader.message(input)];
    return { name, isList, messages, weight: reader.weight };
  } catch (error) {
    throw reader.explain(error);
  }
}

export function readUsage(usage: unknown): Usage {
  const reader = new Reader("");
  try {
    return reader.usage(usage);
  } catch (error) {
    throw reader.explain(error);
  }
}

export function readDelta(input: Delta): PlainDelta {
  const reader = new Reader("delta");
  try {
    const { source, kind, text } = reader.object(input, "");
    return {
      source: reader.text(source, "source"),
      kind: reader.optionalText(kind, "kind"),
      text: reader.optionalText(text, "text") ?? "",
    };
  } catch (error) {
    throw reader.explain(error);
  }
}

class Reader {
  weight = OVERHEAD;
  readonly #name: string;
  /** The lists that the value in hand is inside, as key and index in turn. Paths are only spelt out for an error. */
  readonly #trail: (string | number)[] = [];

  constructor(name: string) {
    this.#name = name;
  }

  message(input: unknown): PlainMessage {
    const given = this.object(input, "");
    const { source, type, role, content, target, finishReason, partial, data, calls, results, completion, usage } =
      given;
    const message: PlainMessage = {
      source: this.text(source, "source"),
      type: this.optionalText(type, "type"),
      role: this.optionalText(role, "role"),
      content: this.optionalText(content, "content"),
      target: this.optionalText(target, "target"),
      finishReason: typeof finishReason === "string" ? this.text(finishReason, "finishReason") : undefined,
      partial: this.#flag(partial, "partial") ?? false,
      hasUnread: Array.isArray(data) && data.length > 0,
      calls: isAbsent(calls) ? NONE : this.list(calls, "calls", this.#call),
      results: isAbsent(results) ? NONE : this.list(results, "results", this.#result),
      completion: isAbsent(completion) ? undefined : this.#completion(completion),
      usage: isAbsent(usage) ? undefined : this.usage(usage),
    };
    if (message.type !== undefined) return message;
    if (message.calls.length && message.results.length)
      throw this.#mismatch(undefined, "stated when a message has both calls and results", "type");
    // Text stays unstated, which is quicker to encode.
    const implied = typeIn(message as Omit<PlainMessage, "type">);
    if (implied !== "text") message.type = implied;
    return message;
  }

  usage(input: unknown): Usage {
    const given = this.object(input, "usage");
    // Field by field, since a loop over their names would make a check a fifth slower.
    const usage: Usage = {
      inputTokens: this.#number(given.inputTokens, "usage.inputTokens"),
      outputTokens: this.#number(given.outputTokens, "usage.outputTokens"),
      cachedInputTokens: this.#optionalNumber(given.cachedInputTokens, "usage.cachedInputTokens"),
      cacheWriteTokens: this.#optionalNumber(given.cacheWriteTokens, "usage.cacheWriteTokens"),
      cacheWrite1hTokens: this.#optionalNumber(given.cacheWrite1hTokens, "usage.cacheWrite1hTokens"),
      audioInputTokens: this.#optionalNumber(given.audioInputTokens, "usage.audioInputTokens"),
      audioOutputTokens: this.#optionalNumber(given.audioOutputTokens, "usage.audioOutputTokens"),
      webSearches: this.#optionalNumber(given.webSearches, "usage.webSearches"),
      cost: this.#optionalNumber(given.cost, "usage.cost"),
      model: this.optionalText(given.model, "usage.model"),
      provider: this.optionalText(given.provider, "usage.provider"),
      serviceTier: this.optionalText(given.serviceTier, "usage.serviceTier"),
      estimated: this.#flag(given.estimated, "usage.estimated"),
    };
    this.weight += OVERHEAD;
    return usage;
  }

  #call(input: unknown): PlainMessage["calls"][number] {
    const { id, name, arguments: value } = this.object(input, "");
    return { id: this.text(id, "id"), name: this.text(name, "name"), text: this.text(toText(value), "arguments") };
  }

  #result(input: unknown): PlainMessage["results"][number] {
    const { id, name, content, isError } = this.object(input, "");
    // A lone surrogate would cross as U+FFFD, and different results would look alike. As JSON it is an escape.
    const isText = typeof content === "string" && isWellFormed(content);
    return {
      id: this.text(id, "id"),
      name: this.text(name, "name"),
      isError: this.#flag(isError, "isError") ?? false,
      isText,
      text: this.text(isText ? content : stringify(content), "content"),
    };
  }

  #completion(input: unknown): PlainCompletion {
    const { step, agentId, success, outputSummary, nextAgent } = this.object(input, "completion");
    return {
      step: this.#number(step, "completion.step"),
      agentId: this.text(agentId, "completion.agentId"),
      success: this.#flag(success, "completion.success") ?? true,
      outputSummary: this.optionalText(outputSummary, "completion.outputSummary"),
      nextAgent: this.optionalText(nextAgent, "completion.nextAgent"),
    };
  }

  list<T>(input: unknown, key: string, read: (this: Reader, item: unknown) => T): T[] {
    if (!Array.isArray(input)) throw this.#mismatch(input, "a list", key);
    const items: T[] = [];
    for (let index = 0; index < input.length; index++) {
      this.#trail.push(key, index);
      items.push(read.call(this, input[index]));
      this.#trail.pop();
      this.#trail.pop();
    }
    return items;
  }

  object(input: unknown, key: string): Record<string, unknown> {
    if (!isObject(input)) throw this.#mismatch(input, "an object", key);
    this.weight += OVERHEAD;
    return input;
  }

  text(input: unknown, key: string): string {
    if (typeof input !== "string") throw this.#mismatch(input, "a string", key);
    this.weight += input.length;
    if (this.weight > MAX_CHARACTERS) throw tooLong(`, counting ${OVERHEAD} for each object`);
    return input;
  }

  optionalText(input: unknown, key: string): string | undefined {
    return isAbsent(input) ? undefined : this.text(input, key);
  }

  #number(input: unknown, key: string): number {
    if (typeof input !== "number") throw this.#mismatch(input, "a number", key);
    return input;
  }

  #optionalNumber(input: unknown, key: string): number | undefined {
    return isAbsent(input) ? undefined : this.#number(input, key);
  }

  #flag(input: unknown, key: string): boolean | undefined {
    if (isAbsent(input)) return undefined;
    if (typeof input !== "boolean") throw this.#mismatch(input, "true or false", key);
    return input;
  }

  /** Whatever was thrown while reading, as an error that names the place. */
  explain(cause: unknown): HaltwiseError {
    const path = this.#path("");
    if (!(cause instanceof HaltwiseError)) {
      return new HaltwiseError("invalid_message", `could not be read: ${messageOf(cause)}`, { path, cause });
    }
    return cause.path ? cause : new HaltwiseError(cause.code, cause.message, { path });
  }

  #mismatch(input: unknown, expected: string, key: string): HaltwiseError {
    return mismatch(input, expected, this.#path(key), "invalid_message");
  }

  #path(key: string): string {
    const parts = [this.#name, ...this.#trail, key].filter((part) => part !== "");
    return parts.map((part, index) => (typeof part === "number" ? `[${part}]` : index ? `.${part}` : part)).join("");
  }
}

function isAbsent(value: unknown): value is null | undefined {
  return value === undefined || value === null;
}

function isWellFormed(text: string): boolean {
  return (text as { isWellFormed?: () => boolean }).isWellFormed?.() ?? true;
}
