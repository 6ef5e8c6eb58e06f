/** Encodes input straight into the engine's memory. `src/wasm/frame.rs` reads it, and describes the format. */

import type { Usage } from "../core/shapes.js";
import { type Batch, OVERHEAD, type PlainDelta, type PlainMessage, USAGE_NAMES, USAGE_NUMBERS } from "./batch.js";
import { engine, engineMemory } from "./load.js";

/** The buffer returns to this size after a larger input. */
const USUAL_BYTES = 64 * 1024;
/** Up to this length, a loop is faster than a call to the encoder. */
const SHORT_TEXT = 32;
const ABSENT = 0xffff_ffff;

class Frame {
  readonly #encoder = new TextEncoder();
  #bytes = new Uint8Array(0);
  #view = new DataView(this.#bytes.buffer);
  #end = 0;

  /** Starts a frame of at most this many characters. A character takes at most three bytes. */
  begin(characters: number): this {
    const size = Math.max(USUAL_BYTES, 3 * characters);
    // A view's length falls to 0 when the engine's memory grows.
    if (size > this.#bytes.length || 16 * size < this.#bytes.length) {
      const address = engine().resizeFrame(size);
      const { buffer } = engineMemory();
      this.#bytes = new Uint8Array(buffer, address, size);
      this.#view = new DataView(buffer, address, size);
    }
    this.#end = 0;
    return this;
  }

  message(message: PlainMessage): void {
    const { source, type, role, content, target, partial, hasUnread, calls, results, completion, usage } = message;
    this.text(source).text(type).text(role).text(content).text(target).flag(partial).flag(hasUnread);
    this.length(calls.length);
    for (const { id, name, text } of calls) this.text(id).text(name).text(text);
    this.length(results.length);
    for (const { id, name, isError, isText, text } of results)
      this.text(id).text(name).flag(isError).flag(isText).text(text);
    this.flag(completion !== undefined);
    if (completion) {
      const { step, agentId, success, outputSummary, nextAgent } = completion;
      this.#number(step).text(agentId).flag(success).text(outputSummary).text(nextAgent);
    }
    this.flag(usage !== undefined);
    if (usage) this.usage(usage);
  }

  usage(usage: Usage): void {
    this.#number(usage.inputTokens).#number(usage.outputTokens);
    for (const key of USAGE_NUMBERS) this.#optionalNumber(usage[key]);
    for (const key of USAGE_NAMES) this.text(usage[key]);
    this.flag(usage.estimated === true);
  }

  text(text: string | undefined): this {
    if (text === undefined) return this.length(ABSENT);
    const start = this.#end + 4;
    const written = this.#shortAscii(text, start)
      ? text.length
      : this.#encoder.encodeInto(text, this.#bytes.subarray(start)).written;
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

  #number(number: number): this {
    this.#view.setFloat64(this.#end, number, true);
    this.#end += 8;
    return this;
  }

  #optionalNumber(number: number | undefined): this {
    return number === undefined ? this.flag(false) : this.flag(true).#number(number);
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

// A frame is good until the next is written, so no user's code may run between one of these and the engine's call.
function begin(characters: number): Frame {
  shared ??= new Frame();
  return shared.begin(characters);
}

export function writeBatch({ name, isList, messages, weight }: Batch): void {
  const frame = begin(weight + name.length)
    .text(name)
    .flag(isList)
    .length(messages.length);
  for (const message of messages) frame.message(message);
}

export function writeDelta({ source, kind, text }: PlainDelta): void {
  begin(OVERHEAD + source.length + (kind?.length ?? 0) + text.length)
    .text(source)
    .text(kind)
    .text(text);
}

export function writeText(text: string): void {
  begin(OVERHEAD + text.length).text(text);
}

export function writeUsage(usage: Usage): void {
  begin(USAGE_NAMES.reduce((length, key) => length + (usage[key]?.length ?? 0), 2 * OVERHEAD)).usage(usage);
}

/** Throws unless the engine would accept the batch. */
export function checkBatch(batch: Batch): Batch {
  writeBatch(batch);
  engine().checkMessages();
  return batch;
}
