/** Anthropic's Messages, also as Vertex and Bedrock serve it. */

import { fitThinking } from "../../../client/quirks.js";
import { AnthropicStreamDecoder, type Block } from "../../../formats/anthropic/stream.js";
import { readChatMessage } from "../../../formats/chat-completions/messages.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";
import { type Changes, hasAny, type Protocol, type ResponseFilter, type Route } from "./protocol.js";
import { madeUpId, namedEvents } from "./write.js";

/** Vertex and Bedrock name the model in the path. */
const HOSTED = /\/models?\/([^/]+?)(?::(?:streamR|r)awPredict|\/invoke(?:-with-response-stream)?)$/;

export const anthropic: Protocol = {
  path: new RegExp(`/messages$|${HOSTED.source}`),

  read(body, path) {
    const [, hosted] = HOSTED.exec(path) ?? [];
    // Many services that are no model take a list of messages at such a path.
    const isModel = hosted ? body.anthropic_version : body.model;
    if (!isModel || !Array.isArray(body.messages) || hosted === "count-tokens") return undefined;
    const model = stringOrEmpty(body.model) || hosted?.replace(/%3A/gi, ":").replace(/%2F/gi, "/");
    const isStream = body.stream === true || path.endsWith("-stream");
    return { model, isStream, cap: body.max_tokens, history: body.messages };
  },

  readEntry: readChatMessage,

  edit(body, { cap, note, forbidsTools }) {
    if (cap === undefined && !note) return body;
    const edited = { ...body };
    if (note) edited.messages = withNote(objectsIn(body.messages), note);
    if (forbidsTools && hasAny(body.tools)) edited.tool_choice = { type: "none" };
    if (cap !== undefined) {
      edited.max_tokens = cap;
      fitThinking(edited, cap);
    }
    return edited;
  },

  filter: ({ model }) => new AnthropicFilter(model),
};

/**
 * Adds the note to the last user message, since an assistant message after that is a prefix for the model to continue.
 */
function withNote(messages: Fields[], text: string): Fields[] {
  const index = messages.findLastIndex(({ role }) => role === "user");
  const turn = messages[index];
  if (!turn) return [{ role: "user", content: text }, ...messages];
  const blocks = Array.isArray(turn.content) ? turn.content : [{ type: "text", text: turn.content }];
  return messages.with(index, { ...turn, content: [...blocks, { type: "text", text }] });
}

const isCall = ({ type }: Fields) => type === "tool_use";
const isServerCall = ({ type }: Fields) => stringOrEmpty(type).endsWith("_tool_use");
/** A call that the provider runs itself, whose input is still coming. */
const isHalfServerCall = (block: Block | undefined) => block?.isOpen && isServerCall(block.fields);

class AnthropicFilter implements ResponseFilter {
  readonly decoder = new AnthropicStreamDecoder();
  isRecognised = false;
  hasCalls = false;
  isRunningTool = false;
  readonly #model: string | undefined;
  #hasStarted = false;

  constructor(model: string | undefined) {
    this.#model = model;
  }

  route({ type, content, content_block, message }: Fields): Route {
    if (type !== "content_block_delta") {
      this.#hasStarted ||= type === "message_start";
      this.isRecognised ||= this.#hasStarted || type === "content_block_start" || Array.isArray(content);
      this.hasCalls ||= objectsIn([content, content_block, objectOrEmpty(message).content].flat()).some(isCall);
      const latest = this.decoder.blocks.at(-1);
      this.isRunningTool = Boolean(latest && !latest.isOpen && isServerCall(latest.fields));
    }
    if (type === "message_stop") return "last";
    const isEnding = type === "message_delta" || this.decoder.finishReason;
    return this.hasCalls || isEnding || isHalfServerCall(this.decoder.blocks.at(-1)) ? "buffer" : "pass";
  }

  rewrite(buffered: readonly Fields[], { allowed, text, abortedUsage }: Changes): string {
    const { blocks, error } = this.decoder;
    const keeps = keepFilter(allowed);
    const kept = blocks.filter((block) => keeps(block.fields) && !isHalfServerCall(block));
    const events: Fields[] = this.#hasStarted || error ? [] : [this.#start(abortedUsage?.inputTokens)];
    const isEnding = ({ type }: Fields) => type === "message_delta" || type === "message_stop";
    for (const event of this.#withoutDropped(buffered, allowed)) if (!isEnding(event)) events.push(event);
    if (error) return namedEvents(events);

    for (const [index, { isOpen }] of kept.entries()) if (isOpen) events.push({ type: "content_block_stop", index });
    if (text) events.push(...textBlock(kept.length, text));
    const last = buffered.findLast(({ type }) => type === "message_delta");
    const stop_reason = abortedUsage ? "max_tokens" : reasonFor(this.decoder.finishReason, allowed);
    const delta = { stop_sequence: null, ...objectOrEmpty(last?.delta), stop_reason };
    const usage = last?.usage ?? { output_tokens: abortedUsage?.outputTokens ?? 0 };
    return namedEvents([...events, { ...last, type: "message_delta", delta, usage }, { type: "message_stop" }]);
  }

  rewriteWhole(response: Fields, { allowed, text }: Changes): Fields {
    const content = objectsIn(response.content).filter(keepFilter(allowed));
    if (text) content.push({ type: "text", text });
    return { ...response, content, stop_reason: reasonFor(stringOrEmpty(response.stop_reason), allowed) };
  }

  /** The events of the blocks that are kept, numbered with no gaps, since clients use the number as a place in a list. */
  *#withoutDropped(buffered: readonly Fields[], allowed: readonly boolean[]): Generator<Fields> {
    const keeps = keepFilter(allowed);
    const halves = new Set(this.decoder.blocks.filter(isHalfServerCall).map(({ index }) => index));
    const places = new Map<unknown, number | undefined>();
    let dropped = 0;
    for (const event of buffered) {
      const { type, index } = event;
      if (type === "message_start") {
        const message = objectOrEmpty(event.message);
        const content = objectsIn(message.content).filter(keeps);
        dropped += objectsIn(message.content).length - content.length;
        yield { ...event, message: { ...message, content } };
        continue;
      }
      if (type === "content_block_start") {
        const isKept = keeps(objectOrEmpty(event.content_block)) && !halves.has(index);
        places.set(index, isKept ? (typeof index === "number" ? index : 0) - dropped : undefined);
        if (!isKept) dropped++;
      }
      if (!places.has(index)) yield event;
      else if (places.get(index) !== undefined) yield { ...event, index: places.get(index) };
    }
  }

  #start(input_tokens = 0): Fields {
    const message = { id: madeUpId("msg_"), type: "message", role: "assistant", model: this.#model, content: [] };
    const usage = { input_tokens, output_tokens: 0 };
    return { type: "message_start", message: { ...message, stop_reason: null, stop_sequence: null, usage } };
  }
}

/** Returns a filter for the blocks that the client may have. It counts, so call it once for each block, in order. */
function keepFilter(allowed: readonly boolean[]): (block: Fields) => boolean {
  let calls = 0;
  return (block) => !isCall(block) || Boolean(allowed[calls++]);
}

function textBlock(index: number, text: string): Fields[] {
  return [
    { type: "content_block_start", index, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index },
  ];
}

function reasonFor(given: string, allowed: readonly boolean[]): string {
  return given === "tool_use" && !allowed.includes(true) ? "end_turn" : given || "end_turn";
}
