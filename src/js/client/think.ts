/** Tells `<think>…</think>` from visible text, with the same result however the text is cut into deltas. */

const OPEN = "<think>";
const CLOSE = "</think>";

export type Piece = { kind: "text" | "reasoning"; text: string };

export class ThinkSplitter {
  #text = "";
  #reasoning = "";
  /** The block that is open now. */
  #block: string | undefined;
  /** The end of the input, while it might be the start of a tag. */
  #held = "";
  #sawTag = false;
  /** After an odd number of backticks a tag is being quoted, not used. */
  #inCode = false;
  #atLineStart = true;

  push(text: string): Piece[] {
    const input = this.#held + text;
    const tail = input.slice(Math.max(input.lastIndexOf("<"), 0));
    this.#held = [OPEN, CLOSE].some((tag) => tag !== tail && tag.startsWith(tail)) ? tail : "";
    const parts = input.slice(0, input.length - this.#held.length).split(/(<\/?think>)/);
    return parts.flatMap((part) => (this.#takeTag(part) ? [] : this.#add(part)));
  }

  /** Releases what was held back. */
  flush(): Piece[] {
    const held = this.#held;
    this.#held = "";
    return this.#add(held);
  }

  /** A tag in mid-text that a whole response never closes was only mentioned, so what follows it is text after all. */
  result(partial: boolean): { text: string; reasoning: string } {
    const mentioned = this.#block !== undefined && this.#text !== "" && !partial;
    if (mentioned) return { text: this.#text + OPEN + this.#block, reasoning: this.#reasoning };
    return { text: this.#text, reasoning: this.#reasoning + (this.#block ?? "") };
  }

  #takeTag(part: string): boolean {
    if (this.#block !== undefined) {
      if (part !== CLOSE) return false;
      this.#reasoning += this.#block;
      this.#block = undefined;
    } else if (part === OPEN && !this.#inCode) {
      this.#block = "";
      if (!this.#sawTag && !this.#text.trim()) this.#text = "";
    } else if (part === CLOSE && !this.#inCode && !this.#sawTag && this.#atLineStart) {
      // Some chat templates put the opening tag in the prompt.
      this.#reasoning = this.#text;
      this.#text = "";
    } else return false;
    this.#sawTag = true;
    return true;
  }

  #add(part: string): Piece[] {
    if (this.#block !== undefined) {
      this.#block += part;
      return part ? [{ kind: "reasoning", text: part }] : [];
    }
    const text = this.#sawTag && !this.#text ? part.trimStart() : part;
    if (!text) return [];
    this.#text += text;
    this.#atLineStart = text.endsWith("\n");
    if (text.split("`").length % 2 === 0) this.#inCode = !this.#inCode;
    return [{ kind: "text", text }];
  }
}
