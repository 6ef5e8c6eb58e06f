/** What the stream decoders of all protocols have in common. */

import type { Message } from "../core/message.js";
import type { DeltaKind, Usage } from "../core/shapes.js";
import type { Fields } from "./fields.js";

/** A delta, without its source. */
export type Piece = { kind: DeltaKind; text: string };

/** Decodes one response, from events to deltas and then to messages. It does no I/O. */
export interface StreamDecoder {
  /** What the provider has reported so far. It is a new object after each event that changes it. */
  readonly usage: Partial<Usage>;
  /** The provider's word for how the response ended, or empty until it has. */
  readonly finishReason: string;
  /** The error that the provider sent in place of the rest of the response. */
  readonly error: unknown;
  /** About how many characters are kept. */
  readonly size: number;
  /** Returns the deltas in an event. It also takes a whole response. */
  push(event: Fields): Piece[];
  /** Returns the deltas that were kept back, once there are no more events. */
  flush?(): Piece[];
  /** Any reasoning as a message, then the text or tool-call message, without usage. */
  messages(source: string): Message[];
}

/** How many pieces are joined at a time. */
const BATCH_SIZE = 256;

/** Text that grows a few characters at a time. With `+=`, a JavaScript engine keeps some 50 bytes for each piece. */
export class GrowingText {
  #joined = "";
  readonly #pieces: string[] = [];

  add(piece: string): void {
    if (piece && this.#pieces.push(piece) === BATCH_SIZE) this.#joined += this.#pieces.splice(0).join("");
  }

  get isEmpty(): boolean {
    return !this.#joined && !this.#pieces.length;
  }

  get value(): string {
    return this.#joined + this.#pieces.join("");
  }
}
