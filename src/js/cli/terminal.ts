/** Output for people and programs: safe text, progress, and writing at the reader's pace. */

import { once } from "node:events";

/** Characters with which a transcript could drive a terminal or reorder what it shows. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** `text` on one line, with control characters as escapes. JSON text keeps its meaning. */
export function safe(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const number = (value: number): string => value.toLocaleString("en-US");
export const count = (value: number, noun: string): string => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part: number, whole: number): string => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** The command's two output streams. Progress shares a screen with both, so they go through one place. */
export class Terminal {
  #pending = "";
  #progressShown = false;
  readonly #progressEvery = process.stderr.isTTY ? 500 : 5000;
  #progressDue = performance.now() + this.#progressEvery;

  /** Adds to standard output, as of the next {@link Terminal.flush}. */
  print(text: string): void {
    this.#pending += text;
  }

  async flush(): Promise<void> {
    if (!this.#pending) return;
    this.#clearProgress();
    const text = this.#pending;
    this.#pending = "";
    if (!process.stdout.write(text)) await once(process.stdout, "drain");
  }

  /** Writes lines to standard error. */
  printError(...lines: string[]): void {
    this.#clearProgress();
    process.stderr.write(lines.map((line) => `${safe(line)}\n`).join(""));
  }

  /** Says how far a long job has come: in place on a terminal, and now and then in a log. */
  progress(text: () => string): void {
    if (performance.now() < this.#progressDue) return;
    this.#progressDue = performance.now() + this.#progressEvery;
    this.#progressShown = process.stderr.isTTY;
    process.stderr.write(this.#progressShown ? `\r${text()}\x1b[K` : `${text()}\n`);
  }

  #clearProgress(): void {
    if (this.#progressShown) process.stderr.write("\r\x1b[K");
    this.#progressShown = false;
  }
}
