/**
 * Splits a stream of server-sent events into its events, and keeps each one's text so that it can be passed on
 * unchanged.
 */

import { createParser, type EventSourceMessage } from "../../vendor/eventsource-parser.js";

const [LF, CR] = [10, 13];
const BLANK_LINE = /\n\r?\n|\r\r/g;

/** Bytes that wait for the rest of their event or document. */
export class PendingBytes {
  length = 0;
  #chunks: Uint8Array[] = [];
  /** The last two bytes, since a blank line may span reads. */
  #last = 0;
  #beforeLast = 0;

  add(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    this.#chunks.push(bytes);
    this.length += bytes.length;
    this.#beforeLast = bytes[bytes.length - 2] ?? this.#last;
    this.#last = bytes[bytes.length - 1] as number;
  }

  /** Adds bytes, and returns all the whole events that there now are, if any. */
  addAndTakeEvents(bytes: Uint8Array): Uint8Array | undefined {
    const at = (index: number) => (index >= 0 ? bytes[index] : index === -1 ? this.#last : this.#beforeLast);
    for (let end = bytes.length; end > 0; end--) {
      const byte = bytes[end - 1];
      if (byte !== LF && byte !== CR) continue;
      const before = at(end - 2);
      if (before !== byte && !(byte === LF && before === CR && at(end - 3) === LF)) continue;
      if (end === bytes.length && this.length === 0) return bytes;
      this.add(bytes.subarray(0, end));
      const events = this.take();
      this.add(bytes.subarray(end));
      return events;
    }
    this.add(bytes);
    return undefined;
  }

  take(): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(this.length);
    let offset = 0;
    for (const chunk of this.#chunks) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    this.#chunks = [];
    this.length = this.#last = this.#beforeLast = 0;
    return bytes;
  }
}

/** The text of each event, with its blank line. The last may lack one. */
export function splitEvents(text: string): string[] {
  const events: string[] = [];
  for (let start = 0; start < text.length; ) {
    BLANK_LINE.lastIndex = start;
    const end = BLANK_LINE.test(text) ? BLANK_LINE.lastIndex : text.length;
    events.push(text.slice(start, end));
    start = end;
  }
  return events;
}

/** Returns a function that reads the text of one event. A comment gives nothing. */
export function eventReader(): (text: string) => EventSourceMessage | undefined {
  let latest: EventSourceMessage | undefined;
  const parser = createParser({
    onEvent(event) {
      latest = event;
    },
  });
  return (text) => {
    latest = undefined;
    parser.feed(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);
    if (!latest) parser.feed("\n\n");
    return latest;
  };
}
