/** Encodes input straight into the engine's memory. `src/wasm/frame.rs` reads it, and describes the format. */

import type { Spend, Usage } from "../core/shapes.js";
import type { Batch, PlainDelta, PlainMessage } from "./batch.js";
import { engine, engineGeneration, engineMemory } from "./load.js";

/** The buffer returns to this size after a larger input. */
const USUAL_BYTES = 64 * 1024;
/** Up to this length, a loop is faster than a call to the encoder. */
const SHORT_TEXT = 32;
/** The buffer starts with the board, which `run-handle.ts` uses. */
const BOARD_BYTES = 4096;
/** Room for a frame's fixed fields. */
const SPARE_BYTES = 256;
const ABSENT = 0xffff_ffff;

class Frame {
  readonly #encoder = new TextEncoder();
  #bytes = new Uint8Array(0);
  #view = new DataView(this.#bytes.buffer);
  #rests: Uint8Array[] = [];
  #end = 0;
  #generation = 0;

  /** Starts a frame of at most this many characters. A character takes at most three bytes. */
  begin(characters: number): this {
    const size = Math.max(USUAL_BYTES, BOARD_BYTES + SPARE_BYTES + 3 * characters);
    if (size > this.#bytes.length || 16 * size < this.#bytes.length || this.#generation !== engineGeneration()) {
      this.#resize(size);
    }
    this.#end = BOARD_BYTES;
    return this;
  }

  board(): DataView {
    // A view's length falls to 0 when the engine's memory grows.
    if (this.#bytes.length === 0 || this.#generation !== engineGeneration()) this.#resize(USUAL_BYTES);
    return this.#view;
  }

  #resize(size: number): void {
    const address = engine().resizeFrame(size);
    const { buffer } = engineMemory();
    this.#bytes = new Uint8Array(buffer, address, size);
    this.#view = new DataView(buffer, address, size);
    this.#rests = [];
    this.#generation = engineGeneration();
  }

  message(message: PlainMessage): void {
    const { type, role, target, finishReason, partial, hasUnread, calls, results, completion, usage } = message;
    this.text(message.source).text(message.content);
    if (this.#opens((type ?? role ?? target ?? finishReason) !== undefined || partial || hasUnread))
      this.text(type).text(role).text(target).text(finishReason).flag(partial).flag(hasUnread);
    if (this.#opens(calls.length > 0 || results.length > 0 || completion !== undefined)) this.#attachments(message);
    this.flag(usage !== undefined);
    if (usage) this.usage(usage);
  }

  #attachments({ calls, results, completion }: PlainMessage): void {
    this.length(calls.length);
    for (const { id, name, text } of calls) this.text(id).text(name).text(text);
    this.length(results.length);
    for (const { id, name, isError, isText, text } of results)
      this.text(id).text(name).flag(isError).flag(isText).text(text);
    this.flag(completion !== undefined);
    if (completion) {
      const { step, agentId, success, outputSummary, nextAgent } = completion;
      this.number(step).text(agentId).flag(success).text(outputSummary).text(nextAgent);
    }
  }

  usage(usage: Usage): this {
    const { cachedInputTokens: cached, cacheWriteTokens: written, cacheWrite1hTokens: writtenForAnHour } = usage;
    const { audioInputTokens: heard, audioOutputTokens: spoken, webSearches: searches } = usage;
    const { cost, model, provider, serviceTier, estimated } = usage;
    this.number(usage.inputTokens).number(usage.outputTokens);
    if (this.#opens((cached ?? written ?? writtenForAnHour ?? heard ?? spoken ?? searches) !== undefined))
      for (const part of [cached, written, writtenForAnHour, heard, spoken, searches]) this.optionalNumber(part);
    if (this.#opens((cost ?? model ?? provider ?? serviceTier ?? estimated) !== undefined))
      this.optionalNumber(cost)
        .text(model)
        .text(provider)
        .text(serviceTier)
        .flag(estimated === true);
    return this;
  }

  /** Writes the flag before a group of fields, which is left out if it would be empty. Returns that flag. */
  #opens(hasAny: boolean): boolean {
    this.flag(hasAny);
    return hasAny;
  }

  spend({ input, output, cost }: Spend): this {
    return this.number(input).number(output).number(cost);
  }

  quote(quote: { input: number; rate: number } | undefined): this {
    return quote ? this.flag(true).number(quote.input).number(quote.rate) : this.flag(false);
  }

  text(text: string | undefined): this {
    if (text === undefined) return this.length(ABSENT);
    const start = this.#end + 4;
    const written = this.#shortAscii(text, start)
      ? text.length
      : this.#encoder.encodeInto(text, this.#restFrom(start)).written;
    this.length(written);
    this.#end += written;
    return this;
  }

  flag(flag: boolean): this {
    this.#bytes[this.#end++] = flag ? 1 : 0;
    return this;
  }

  length(length: number): this {
    this.#view.setUint32(this.#end, length, true);
    this.#end += 4;
    return this;
  }

  number(number: number): this {
    this.#view.setFloat64(this.#end, number, true);
    this.#end += 8;
    return this;
  }

  optionalNumber(number: number | undefined): this {
    return number === undefined ? this.flag(false) : this.flag(true).number(number);
  }

  /** Making a view takes as long as encoding a page of text, so those near the frame's start are kept. */
  #restFrom(start: number): Uint8Array {
    const offset = start - BOARD_BYTES;
    if (offset >= SPARE_BYTES) return this.#bytes.subarray(start);
    this.#rests[offset] ??= this.#bytes.subarray(start);
    return this.#rests[offset];
  }

  #shortAscii(text: string, start: number): boolean {
    if (text.length > SHORT_TEXT) return false;
    const bytes = this.#bytes;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code > 0x7f) return false;
      bytes[start + index] = code;
    }
    return true;
  }
}

let shared: Frame | undefined;

/** A frame is good until the next is written, so no user's code may run between this and the engine's call. */
export function newFrame(characters: number): Frame {
  shared ??= new Frame();
  return shared.begin(characters);
}

export function board(): DataView {
  shared ??= new Frame();
  return shared.board();
}

/** `more` is the characters that will follow it. */
export function writeBatch({ name, isList, messages, weight }: Batch, more = 0): Frame {
  const frame = newFrame(weight + name.length + more)
    .text(name === (isList ? "messages" : "message") ? undefined : name)
    .flag(isList)
    .length(messages.length);
  for (const message of messages) frame.message(message);
  return frame;
}

export function writeDelta({ source, kind, text }: PlainDelta): void {
  newFrame(source.length + (kind?.length ?? 0) + text.length)
    .text(source)
    .text(kind)
    .text(text);
}

export function writeUsage(usage: Usage): Frame {
  const { model = "", provider = "", serviceTier = "" } = usage;
  return newFrame(model.length + provider.length + serviceTier.length).usage(usage);
}

/** The estimated tokens in some texts. */
export function estimateTokens(texts: readonly string[]): number {
  const frame = newFrame(texts.reduce((length, text) => length + text.length + 2, 0)).length(texts.length);
  for (const text of texts) frame.text(text);
  return engine().estimateTokens();
}

/** Throws unless the engine would accept the batch. */
export function checkBatch(batch: Batch): Batch {
  writeBatch(batch);
  engine().checkMessages();
  return batch;
}
