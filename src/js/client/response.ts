/** One response, from chunks to deltas and then to messages. */

import { isObject } from "../core/arguments.js";
import type { Delta, Message } from "../core/message.js";
import type { DeltaKind, Usage } from "../core/shapes.js";
import { isCut } from "../formats/fields.js";
import { type Call, CallAssembly } from "./calls.js";
import { type Chunk, MAX_RESPONSE, tooLarge } from "./events.js";
import { reported } from "./failure.js";
import type { Echo } from "./history.js";
import { ThinkSplitter } from "./think.js";
import { completeUsage, readUsage } from "./usage.js";

type Piece = { kind: DeltaKind; text: string };

export class Assembly {
  /** What the provider has reported so far. */
  readonly usage: Partial<Usage> = {};
  readonly #source: string;
  readonly #content = new ThinkSplitter();
  readonly #calls = new CallAssembly();
  #reasoning = "";
  /** The reasoning came as `reasoning_content`, which DeepSeek wants back with the calls that it led to. */
  #echoReasoning = false;
  readonly #details: Chunk[] = [];
  #signature: unknown;
  #finishReason = "";

  constructor(source: string) {
    this.#source = source;
  }

  get finished(): boolean {
    return this.#finishReason !== "";
  }

  async *read(chunks: AsyncIterable<Chunk>): AsyncGenerator<Delta> {
    let length = 0;
    for await (const chunk of chunks) {
      for (const piece of this.#add(chunk)) {
        length += piece.text.length;
        if (length > MAX_RESPONSE) throw tooLarge();
        if (piece.text) yield { source: this.#source, ...piece };
      }
    }
    for (const piece of this.#content.flush()) yield { source: this.#source, ...piece };
  }

  messages(model: string, estimate: (response: Message[]) => Usage): Message[] {
    const partial = isCut(this.#finishReason);
    const { text, reasoning } = this.#content.result(partial);
    const calls = this.#calls.result(partial);
    const from = { source: this.#source, role: "agent" } as const;

    const step: Message = { type: calls.length ? "tool-call" : "text", ...from };
    if (text || !calls.length) step.content = text;
    if (calls.length) step.calls = calls.map(({ signature: _, ...call }) => call);
    if (partial) step.partial = true;
    const echo = this.#echo(calls);
    if (echo) step.data = { echo };

    const thought = this.#reasoning + reasoning;
    const messages: Message[] = thought.trim() ? [{ type: "reasoning", ...from, content: thought }, step] : [step];
    // Calls that were dropped were generated all the same.
    const generated = () => messages.map((each) => (each === step ? { ...step, calls: this.#calls.all } : each));
    step.usage = completeUsage(this.usage, model, () => estimate(generated()));
    return messages;
  }

  *#add(chunk: Chunk): Generator<Piece> {
    const groq = isObject(chunk.x_groq) ? chunk.x_groq : {};
    const choice = objects(chunk.choices).find(({ index }) => !index) ?? {};
    for (const usage of [groq.usage, choice.usage, chunk.usage]) Object.assign(this.usage, readUsage(usage));

    const delta = choice.delta ?? choice.message;
    if (isObject(delta)) yield* this.#addDelta(delta, delta === choice.message);

    this.#finishReason = textOf(choice.finish_reason).toLowerCase() || this.#finishReason;
    const error = chunk.error || choice.error || groq.error || (chunk.object === "error" && chunk);
    if (error) throw reported(error);
    if (this.#finishReason === "error") throw reported(textOf(choice.native_finish_reason) || "no cause was given");
  }

  *#addDelta(delta: Chunk, isWholeMessage: boolean): Generator<Piece> {
    if (delta.reasoning_content) this.#echoReasoning = true;
    yield this.#think(textOf(delta.reasoning_content) || textOf(delta.reasoning));
    for (const detail of objects(delta.reasoning_details)) this.#addDetail(detail);
    if (delta.extra_content) this.#signature = delta.extra_content;

    for (const part of objects(delta.content)) {
      for (const thought of objects(part.thinking)) yield this.#think(textOf(thought.text));
      yield* this.#content.push(textOf(part.text));
    }
    yield* this.#content.push(textOf(delta.content) + textOf(delta.refusal));

    const legacy = isObject(delta.function_call) ? [{ function: delta.function_call }] : [];
    const fragments = objects(delta.tool_calls);
    for (const [index, fragment] of (fragments.length ? fragments : legacy).entries()) {
      yield { kind: "tool-call", text: this.#calls.add(isWholeMessage ? { ...fragment, index } : fragment) };
    }
  }

  #think(text: string): Piece {
    this.#reasoning += text;
    return { kind: "reasoning", text };
  }

  /** OpenRouter streams a block of reasoning in pieces, and its signature holds only for the whole. */
  #addDetail(detail: Chunk): void {
    const last = this.#details.at(-1);
    const key = detail.type === "reasoning.text" ? "text" : detail.type === "reasoning.summary" && "summary";
    if (!key || !last || last.type !== detail.type || last.index !== detail.index) {
      this.#details.push(detail);
      return;
    }
    const joined = textOf(last[key]) + textOf(detail[key]);
    Object.assign(last, Object.fromEntries(Object.entries(detail).filter(([, value]) => value)), { [key]: joined });
  }

  #echo(calls: Call[]): Echo | undefined {
    const echo: Echo = {};
    if (this.#echoReasoning && calls.length) echo.reasoning_content = this.#reasoning;
    if (this.#details.length) echo.reasoning_details = this.#details;
    if (this.#signature) echo.extra_content = this.#signature;
    const signed = calls.filter((call) => call.signature);
    if (signed.length) echo.calls = Object.fromEntries(signed.map((call) => [call.id, call.signature]));
    return Object.keys(echo).length ? echo : undefined;
  }
}

function objects(list: unknown): Chunk[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
