/** Lines of text as JSON values: one a line, which streams, or a document that spans lines. */

import type { HaltwiseError } from "../../../core/errors.js";
import { type Place, unreadable } from "../../place.js";
import { outline } from "./outline.js";

/** A value, the line on which it starts and, for a list that spans lines, those of its items. */
export type Value = { value: unknown; line: number; itemLines?: number[] };
/** Text that could not be parsed. */
export type Broken = { error: HaltwiseError; line: number; text: string };

/** The most bytes of one line, or of one JSON document that spans lines. */
export const MAX_DOCUMENT = 256 * 2 ** 20;

export function tooLarge(place: Place): HaltwiseError {
  const cause = `one JSON value may take at most ${MAX_DOCUMENT / 2 ** 20} MiB; write one run a line instead`;
  return unreadable(place, cause, "limit_exceeded");
}

/** Tells JSON Lines from a JSON document, and parses either. */
export class Values {
  readonly #file: string;
  #line = 0;
  #begun = false;
  #streaming = false;
  /** The lines so far, while they may be one document, and the numbers of those whose bytes were not text. */
  readonly #buffered: string[] = [];
  readonly #invalid = new Set<number>();
  #length = 0;
  #wholeInARow = 0;

  constructor(file: string) {
    this.#file = file;
  }

  push(line: string, isValidText: boolean): (Value | Broken)[] {
    // Files that were joined have a byte-order mark where each began.
    const text = line.startsWith("\uFEFF") ? line.slice(1) : line;
    this.#line++;
    if (this.#streaming) return this.#parse(text, this.#line, isValidText ? undefined : this.#line);
    this.#buffered.push(text);
    if (!isValidText) this.#invalid.add(this.#line);
    this.#length += text.length + 1;
    if (this.#length > MAX_DOCUMENT) throw tooLarge({ file: this.#file, line: this.#line });
    if (!text.trim()) return [];
    this.#wholeInARow = isWhole(text) ? this.#wholeInARow + 1 : 0;
    // No document has two whole values in a row, so they show JSON Lines even when the first line is broken.
    this.#streaming = this.#begun ? this.#wholeInARow >= 2 : this.#wholeInARow > 0 || !/^\s*[[{]/.test(text);
    this.#begun = true;
    return this.#streaming ? this.flush() : [];
  }

  /** The values of the buffered lines. Call it at the end of the text. */
  flush(): (Value | Broken)[] {
    const lines = this.#buffered.splice(0);
    const [invalid] = lines.length ? this.#invalid : [];
    const together = this.#parse(lines.join("\n").trimEnd(), 1, invalid);
    if (!this.#wholeInARow || together.every((item) => "value" in item)) return together;
    return lines.flatMap((text, at) => this.#parse(text, at + 1, this.#invalid.has(at + 1) ? at + 1 : undefined));
  }

  /** `invalid` is the first of the text's lines whose bytes were not text. */
  #parse(text: string, line: number, invalid: number | undefined): (Value | Broken)[] {
    const broken = (at: number, cause: string): Broken => {
      return { error: unreadable({ file: this.#file, line: at }, cause), line: at, text };
    };
    if (invalid) return [broken(invalid, "the text is not UTF-8 or UTF-16; save it as UTF-8")];
    if (!text.includes("\n")) {
      try {
        return [{ value: JSON.parse(text), line }];
      } catch {
        // The line is blank, holds several values or a NaN, or is broken. Its outline tells which.
      }
    }
    const { spans, fault } = outline(text, line);
    const values = spans.map(({ json, ...lines }) => ({ value: JSON.parse(json), ...lines }));
    return fault ? [...values.filter((value) => value.line < fault.line), broken(fault.line, fault.cause)] : values;
  }
}

function isWhole(line: string): boolean {
  return /^[[{]/.test(line) && /[\]}]$/.test(line.trimEnd()) && !outline(line, 1).fault;
}
