/** Tells reasoning in tags from visible text, with the same result however the text is split into deltas. */

import { isTagMentioned, reasoningTags, TAG_LOOKAHEAD } from "../engine/text.js";
import { GrowingText, type Piece } from "./decoder.js";

/** No tag is longer than this. */
const LONGEST_TAG = 40;
const TAG_START = /[<[◁]/g;

/** Splits streamed content at tags such as `<think>`. */
export class ThinkSplitter {
  /** In lower case. An opening tag has an even index, and its closing tag comes next. */
  readonly #tags = reasoningTags().map((tag) => tag.toLowerCase());
  #text = new GrowingText();
  /** The last few characters of the text, or nothing while it is blank. */
  #tail = "";
  #reasoning = "";
  /** The block that is open now. */
  #block: { opening: string; closing: string; text: GrowingText } | undefined;
  /** The end of the input, while more is needed to tell whether a tag is used there. */
  #pending = "";
  #sawBlock = false;
  /** After an odd number of backticks a tag is being quoted, not used. */
  #inCode = false;

  push(text: string): Piece[] {
    if (this.#pending || text.search(TAG_START) >= 0) return this.#split(this.#pending + text, false);
    const pieces: Piece[] = [];
    this.#add(text, pieces);
    return pieces;
  }

  /** Releases what was kept back. */
  flush(): Piece[] {
    return this.#split(this.#pending, true);
  }

  /** A tag in mid-text that a whole response never closes was only mentioned, so what follows it is text after all. */
  result(partial: boolean): { text: string; reasoning: string } {
    const [block, text, reasoning] = [this.#block, this.#text.value, this.#reasoning];
    if (block && text && !partial) return { text: text + block.opening + block.text.value, reasoning };
    return { text, reasoning: reasoning + (block?.text.value ?? "") };
  }

  #split(input: string, isLast: boolean): Piece[] {
    const pieces: Piece[] = [];
    let [start, end] = [0, input.length];
    for (const { index } of input.matchAll(TAG_START)) {
      if (index < start) continue;
      const ahead = input.slice(index, index + LONGEST_TAG).toLowerCase();
      const tag = this.#tags.find((tag) => ahead.startsWith(tag) || (!isLast && tag.startsWith(ahead)));
      if (!tag) continue;
      const next = index + tag.length;
      this.#add(input.slice(start, index), pieces);
      start = index;
      if (!isLast && input.length < next + (this.#block ? 0 : TAG_LOOKAHEAD)) {
        end = index;
        break;
      }
      if (this.#takeTag(tag, input.slice(index, next), input.slice(next, next + TAG_LOOKAHEAD))) start = next;
    }
    this.#add(input.slice(start, end), pieces);
    this.#pending = input.slice(end);
    return pieces;
  }

  /** Opens or closes a block, and returns false if the tag does neither. */
  #takeTag(tag: string, written: string, after: string): boolean {
    const index = this.#tags.indexOf(tag);
    if (this.#block) {
      // Models mix up `</think>` and `</thinking>`.
      if (tag.replace("ing>", ">") !== this.#block.closing.replace("ing>", ">")) return false;
      this.#reasoning += this.#block.text.value;
      this.#block = undefined;
    } else if (this.#inCode || isTagMentioned(written, this.#tail, after)) {
      return false;
    } else if (index % 2 === 0) {
      this.#block = { opening: written, closing: this.#tags[index + 1] as string, text: new GrowingText() };
      if (!this.#tail) this.#text = new GrowingText();
    } else if (!this.#sawBlock && (!this.#tail || this.#tail.endsWith("\n"))) {
      // Some chat templates put the opening tag in the prompt.
      this.#reasoning = this.#text.value;
      this.#text = new GrowingText();
      this.#tail = "";
    } else return false;
    this.#sawBlock = true;
    return true;
  }

  #add(part: string, pieces: Piece[]): void {
    const text = !this.#block && this.#sawBlock && this.#text.isEmpty ? part.trimStart() : part;
    if (!text) return;
    pieces.push({ kind: this.#block ? "reasoning" : "text", text });
    if (this.#block) {
      this.#block.text.add(text);
      return;
    }
    this.#text.add(text);
    this.#tail = (this.#tail ? this.#tail + text : text.trimStart()).slice(-4);
    if (text.includes("`") && text.split("`").length % 2 === 0) this.#inCode = !this.#inCode;
  }
}
