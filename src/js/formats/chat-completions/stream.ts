/** Decodes one streamed response of Chat Completions, from chunks to deltas and then to messages. It does no I/O. */

import { isObject } from "../../core/arguments.js";
import type { Message } from "../../core/message.js";
import type { Usage } from "../../core/shapes.js";
import { GrowingText, type Piece, type StreamDecoder } from "../decoder.js";
import { type Fields, firstChoice, isTruncated, objectOrEmpty, objectsIn, stringOrEmpty } from "../fields.js";
import { ThinkSplitter } from "../think.js";
import { readUsage } from "../usage.js";
import { thinkingIn } from "../writer.js";
import { CallAssembly, type StreamedToolCall } from "./calls.js";

/** What a provider wants back with a response of its own, kept in the message as `data.echo`. */
export type Echo = {
  reasoning_content?: string;
  reasoning_details?: unknown[];
  extra_content?: unknown;
  /** Each call's `extra_content`, by id. */
  calls?: Record<string, unknown>;
};

/** Puts a response together from its chunks, with the variations of the servers that copy OpenAI's API. */
export class ChatStreamDecoder implements StreamDecoder {
  usage: Partial<Usage> = {};
  finishReason = "";
  error: unknown;
  size = 0;
  readonly calls = new CallAssembly();
  readonly #content = new ThinkSplitter();
  readonly #details: Fields[] = [];
  readonly #reasoning = new GrowingText();
  #hasReasoningContent = false;
  #hasRefused = false;
  #signature: unknown;

  /** Returns the deltas in a chunk, or in a whole completion. */
  push(chunk: Fields): Piece[] {
    const choice = firstChoice(chunk.choices);
    const groq = objectOrEmpty(chunk.x_groq);
    if (chunk.usage || choice.usage || groq.usage) {
      const reports = objectsIn([chunk.usage, choice.usage, groq.usage]);
      this.usage = { ...this.usage, ...readUsage(...reports, { serviceTier: chunk.service_tier }) };
    }

    this.error ||= chunk.error || choice.error || groq.error || (chunk.object === "error" && chunk);
    if (choice.finish_reason) {
      this.finishReason = stringOrEmpty(choice.finish_reason) || this.finishReason;
      if (/^error$/i.test(this.finishReason))
        this.error ||= stringOrEmpty(choice.native_finish_reason) || "no cause was given";
    }

    const delta = objectOrEmpty(choice.delta ?? choice.message);
    const pieces = isOnlyText(delta)
      ? this.#content.push(stringOrEmpty(delta.content))
      : [...this.#read(delta, !choice.delta)].filter(({ text }) => text);
    for (const { text } of pieces) this.size += text.length;
    return pieces;
  }

  /** Returns the deltas that were kept back in case they began a tag. */
  flush(): Piece[] {
    return this.#content.flush();
  }

  /**
   * Any reasoning as a message, then the text or tool-call message, without usage. `usesTools` says that the speaker
   * has tools: DeepSeek then wants its `reasoning_content` back with every reply, and not only with calls.
   */
  messages(source: string, usesTools = false): Message[] {
    const partial = isTruncated(this.finishReason);
    const { text, reasoning } = this.#content.result(partial);
    const calls = this.calls.result(partial);
    const from = { source, role: "agent" } as const;

    const step = { type: calls.length ? "tool-call" : "text", ...from } as Message;
    if (text || !calls.length) step.content = text;
    if (calls.length) step.calls = calls.map(({ signature: _, ...call }) => call);
    if (partial) step.partial = true;
    if (this.#hasRefused || this.finishReason) step.finishReason = this.#hasRefused ? "refusal" : this.finishReason;
    const echo = this.#echo(calls, usesTools);
    if (Object.keys(echo).length) step.data = { echo };

    const thought = this.#reasoning.value + reasoning;
    return thought.trim() ? [{ type: "reasoning", ...from, content: thought }, step] : [step];
  }

  *#read(delta: Fields, isWholeMessage: boolean): Generator<Piece> {
    if (delta.reasoning_content) this.#hasReasoningContent = true;
    yield this.#think(stringOrEmpty(delta.reasoning_content) || stringOrEmpty(delta.reasoning));
    for (const detail of objectsIn(delta.reasoning_details)) this.#addDetail(detail);
    if (delta.extra_content) this.#signature = delta.extra_content;

    for (const part of objectsIn(delta.content)) {
      yield this.#think(thinkingIn(part));
      yield* this.#content.push(stringOrEmpty(part.text));
    }
    if (stringOrEmpty(delta.refusal)) this.#hasRefused = true;
    yield* this.#content.push(stringOrEmpty(delta.content) + stringOrEmpty(delta.refusal));

    const legacy: Fields[] = isObject(delta.function_call) ? [{ function: delta.function_call }] : [];
    const fragments = objectsIn(delta.tool_calls);
    for (const [index, fragment] of (fragments.length ? fragments : legacy).entries()) {
      this.size += JSON.stringify([fragment.id, fragment.index, fragment.extra_content]).length;
      yield { kind: "tool-call", text: this.calls.add(isWholeMessage ? { ...fragment, index } : fragment) };
    }
  }

  #think(text: string): Piece {
    this.#reasoning.add(text);
    return { kind: "reasoning", text };
  }

  /** OpenRouter streams a block of reasoning in pieces, and its signature is valid only for the whole. */
  #addDetail(detail: Fields): void {
    this.size += JSON.stringify(detail).length;
    const last = this.#details.at(-1);
    const key = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" && "summary";
    if (!key || !last || last.type !== detail.type || last.index !== detail.index) {
      this.#details.push(detail);
      return;
    }
    const joined = stringOrEmpty(last[key]) + stringOrEmpty(detail[key]);
    Object.assign(last, Object.fromEntries(Object.entries(detail).filter(([, value]) => value)), { [key]: joined });
  }

  #echo(calls: StreamedToolCall[], usesTools: boolean): Echo {
    const echo: Echo = {};
    if (this.#hasReasoningContent && (calls.length || usesTools)) echo.reasoning_content = this.#reasoning.value;
    if (this.#details.length) echo.reasoning_details = this.#details;
    if (this.#signature) echo.extra_content = this.#signature;
    const signed = calls.filter((call) => call.signature);
    if (signed.length) echo.calls = Object.fromEntries(signed.map((call) => [call.id, call.signature]));
    return echo;
  }
}

/** Nearly every delta has only text, so that case has a fast path. */
function isOnlyText(delta: Fields): boolean {
  for (const key in delta) if (delta[key] && key !== "content" && key !== "role") return false;
  return typeof delta.content === "string";
}
