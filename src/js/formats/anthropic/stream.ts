/** Decodes one response of Anthropic's Messages. */

import type { Message } from "../../core/message.js";
import type { DeltaKind, Usage } from "../../core/shapes.js";
import { parsedIfJson } from "../../core/stringify.js";
import { readChatMessage } from "../chat-completions/messages.js";
import { GrowingText, type Piece, type StreamDecoder } from "../decoder.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../fields.js";
import { readUsage } from "../usage.js";
import { MessageWriter } from "../writer.js";

/** A content block: its fields as it started, and the text, thinking or JSON that its deltas have added. */
export type Block = { index: unknown; fields: Fields; added: GrowingText; isOpen: boolean };

/** By type of delta, the field that holds its text, and what kind of text that is. */
const DELTAS = new Map<unknown, [field: string, kind: DeltaKind]>([
  ["text_delta", ["text", "text"]],
  ["thinking_delta", ["thinking", "reasoning"]],
  ["input_json_delta", ["partial_json", "tool-call"]],
]);

/** Puts content blocks together from their events. */
export class AnthropicStreamDecoder implements StreamDecoder {
  usage: Partial<Usage> = {};
  finishReason = "";
  error: unknown;
  size = 0;
  readonly blocks: Block[] = [];
  readonly #byIndex = new Map<unknown, Block>();
  #figures: Fields = {};

  push(event: Fields): Piece[] {
    switch (event.type) {
      case "content_block_delta":
        return this.#extend(event.index, objectOrEmpty(event.delta));
      case "content_block_start":
        return this.#start(event.index, objectOrEmpty(event.content_block), true);
      case "content_block_stop": {
        const block = this.#byIndex.get(event.index);
        if (block) block.isOpen = false;
        return [];
      }
      case "message_start": {
        const message = objectOrEmpty(event.message);
        // Its count of output is a placeholder, which must not stand if the real one never comes.
        return this.#readMessage({ ...message, usage: { ...objectOrEmpty(message.usage), output_tokens: null } });
      }
      case "message_delta":
        return this.#readMessage({ stop_reason: objectOrEmpty(event.delta).stop_reason, usage: event.usage });
      default:
        this.error ||= event.error;
        return Array.isArray(event.content) ? this.#readMessage(event) : [];
    }
  }

  messages(source: string): Message[] {
    const out = new MessageWriter(source);
    const content = this.blocks.map(wholeBlock);
    readChatMessage({ role: "assistant", content, stop_reason: this.finishReason }, out, "response");
    return out.end();
  }

  #readMessage({ content, stop_reason, usage }: Fields): Piece[] {
    // Later figures are totals, and null where they are unchanged.
    const stated = Object.entries(objectOrEmpty(usage)).filter(([, figure]) => figure !== null);
    this.#figures = { ...this.#figures, ...Object.fromEntries(stated) };
    this.usage = readUsage(this.#figures);
    this.finishReason = stringOrEmpty(stop_reason) || this.finishReason;
    return objectsIn(content).flatMap((fields, index) => this.#start(index, fields, false));
  }

  #start(index: unknown, fields: Fields, isOpen: boolean): Piece[] {
    const block = { index, fields, added: new GrowingText(), isOpen };
    this.blocks.push(block);
    this.#byIndex.set(index, block);
    this.size += JSON.stringify(fields).length;
    const pieces: Piece[] = [
      { kind: "text", text: stringOrEmpty(fields.text) },
      { kind: "reasoning", text: stringOrEmpty(fields.thinking) },
      { kind: "tool-call", text: stringOrEmpty(fields.name) },
    ];
    return pieces.filter(({ text }) => text);
  }

  #extend(index: unknown, delta: Fields): Piece[] {
    const known = DELTAS.get(delta.type);
    const text = known && stringOrEmpty(delta[known[0]]);
    if (!known || !text) return [];
    // Some servers start no block for their text.
    if (!this.#byIndex.has(index)) this.#start(index, { type: known[0] }, true);
    this.#byIndex.get(index)?.added.add(text);
    this.size += text.length;
    return [{ kind: known[1], text }];
  }
}

function wholeBlock({ fields, added }: Block): Fields {
  const { type } = fields;
  if (added.isEmpty) return fields;
  if (type === "text" || type === "thinking") return { ...fields, [type]: stringOrEmpty(fields[type]) + added.value };
  return { ...fields, input: parsedIfJson(added.value) };
}
