/** Decodes one response of Gemini, whose every event is a small response. */

import { isObject } from "../../core/arguments.js";
import type { Message } from "../../core/message.js";
import type { Usage } from "../../core/shapes.js";
import { GrowingText, type Piece, type StreamDecoder } from "../decoder.js";
import { type Fields, firstChoice, objectOrEmpty, objectsIn, stringOrEmpty } from "../fields.js";
import { readUsage, searchesIn } from "../usage.js";
import { MessageWriter } from "../writer.js";
import { readCandidates } from "./messages.js";

/** Joins the parts of the first candidate across events. */
export class GeminiStreamDecoder implements StreamDecoder {
  usage: Partial<Usage> = {};
  finishReason = "";
  error: unknown;
  size = 0;
  readonly #text = new GrowingText();
  readonly #thought = new GrowingText();
  /** The calls, and the parts that no condition reads. */
  readonly #others: Fields[] = [];
  /** The pieces of the latest call's arguments, where those are streamed. */
  #partialArgs: Fields[] = [];
  #figures: Fields = {};
  #grounding: unknown;

  push(event: Fields): Piece[] {
    const candidate = firstChoice(event.candidates);
    const { blockReason } = objectOrEmpty(event.promptFeedback);
    this.finishReason = stringOrEmpty(blockReason) || stringOrEmpty(candidate.finishReason) || this.finishReason;
    this.error ||= event.error;
    this.#count(objectOrEmpty(event.usageMetadata), candidate.groundingMetadata);

    const pieces: Piece[] = [];
    for (const part of objectsIn(objectOrEmpty(candidate.content).parts)) {
      const piece = this.#read(part);
      this.size += piece.text.length;
      if (piece.text) pieces.push(piece);
    }
    return pieces;
  }

  messages(source: string): Message[] {
    const out = new MessageWriter(source);
    const parts = [{ text: this.#thought.value, thought: true }, { text: this.#text.value }, ...this.#others];
    readCandidates({ candidates: [{ content: { parts }, finishReason: this.finishReason }] }, out, "response");
    return out.end();
  }

  /** Every event repeats the usage, so it is read only when more than the visible output has changed, and at the end. */
  #count(figures: Fields, grounding: unknown): void {
    const before = this.#figures;
    if (figures.totalTokenCount || figures.promptTokenCount) this.#figures = figures;
    this.#grounding = grounding ?? this.#grounding;
    const { promptTokenCount, thoughtsTokenCount } = this.#figures;
    const isNews = promptTokenCount !== before.promptTokenCount || thoughtsTokenCount !== before.thoughtsTokenCount;
    if (isNews || this.finishReason) this.usage = readUsage(this.#figures, searchesIn([], this.#grounding));
  }

  #read(part: Fields): Piece {
    if (isObject(part.functionCall)) return { kind: "tool-call", text: this.#readCall(part.functionCall) };
    const text = stringOrEmpty(part.text);
    if ("text" in part) (part.thought ? this.#thought : this.#text).add(text);
    else {
      this.#others.push(part);
      this.size += JSON.stringify(part).length;
    }
    return { kind: part.thought ? "reasoning" : "text", text };
  }

  /** With `streamFunctionCallArguments`, parts that have no name continue the call before them. */
  #readCall(call: Fields): string {
    const pieces = objectsIn(call.partialArgs);
    if (call.name) {
      this.#partialArgs = [];
      this.#others.push({ functionCall: call.willContinue ? { ...call, args: this.#partialArgs } : call });
    }
    for (const piece of pieces) this.#partialArgs.push(piece);
    const values = pieces.map((piece) => stringOrEmpty(piece.stringValue) || JSON.stringify(piece));
    return stringOrEmpty(call.name) + (call.args ? JSON.stringify(call.args) : "") + values.join("");
  }
}
