/** Lines of text as JSON values: one a line, which streams, or a document that spans lines. */

import { HaltwiseError } from "../core/errors.js";
import { MAX_DOCUMENT, TOO_LARGE } from "./lines.js";
import { outline } from "./outline.js";
import { unreadable } from "./place.js";

/** A value, the line on which it starts and, for a list that spans lines, those of its items. */
export type Value = { value: unknown; line: number; itemLines?: number[] };

/** Tells JSON Lines from a JSON document, and parses either. A broken line is an error among the values. */
export class Values {
  readonly #file: string;
  #line = 0;
  #begun = false;
  #streaming = false;
  /** The lines so far, while they may be one document. */
  #held: string[] = [];
  #length = 0;
  #wholeInARow = 0;

  constructor(file: string) {
    this.#file = file;
  }

  push(text: string): (Value | HaltwiseError)[] {
    this.#line++;
    if (this.#streaming) return this.#parse(text, this.#line);
    this.#held.push(text);
    this.#length += text.length + 1;
    if (this.#length > MAX_DOCUMENT)
      throw unreadable({ file: this.#file, line: this.#line }, TOO_LARGE, "limit_exceeded");
    if (!text.trim()) return [];
    this.#wholeInARow = isWhole(text) ? this.#wholeInARow + 1 : 0;
    // No document has two whole values in a row, so they show JSON Lines even when the first line is broken.
    this.#streaming = this.#wholeInARow >= (this.#begun ? 2 : 1);
    this.#begun = true;
    return this.#streaming ? this.flush() : [];
  }

  /** The values of the lines that are held. Call it at the end of the text. */
  flush(): (Value | HaltwiseError)[] {
    const held = this.#held.splice(0);
    const together = this.#parse(held.join("\n").trimEnd(), 1);
    const lineByLine = this.#wholeInARow > 0 && together.some((item) => item instanceof HaltwiseError);
    return lineByLine ? held.flatMap((text, index) => this.#parse(text, index + 1)) : together;
  }

  #parse(text: string, line: number): (Value | HaltwiseError)[] {
    if (!text.includes("\n")) {
      try {
        return [{ value: JSON.parse(text), line }];
      } catch {
        // The line is blank, holds several values or a NaN, or is broken. Its outline tells which.
      }
    }
    const { spans, fault } = outline(text, line);
    const values = spans.map(({ json, ...lines }) => ({ value: JSON.parse(json), ...lines }));
    if (!fault) return values;
    const sound = values.filter((value) => value.line < fault.line);
    return [...sound, unreadable({ file: this.#file, line: fault.line }, fault.cause)];
  }
}

function isWhole(line: string): boolean {
  return /^[[{]/.test(line) && /[\]}]$/.test(line.trimEnd()) && !outline(line, 1).fault;
}
