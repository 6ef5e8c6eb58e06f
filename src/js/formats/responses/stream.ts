/** Decodes one response of OpenAI's Responses. */

import { isObject } from "../../core/arguments.js";
import type { Message } from "../../core/message.js";
import type { DeltaKind, Usage } from "../../core/shapes.js";
import { GrowingText, type Piece, type StreamDecoder } from "../decoder.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../fields.js";
import { readUsage, searchesIn } from "../usage.js";
import { MessageWriter } from "../writer.js";
import { readResponse } from "./messages.js";

/** Where a delta's text goes: into a field of its item, or into a part, of this type, in a list of that name. */
type Target = { kind: DeltaKind; field: string; part?: string };

const TARGETS = new Map<unknown, Target>([
  ["response.output_text.delta", { kind: "text", field: "content", part: "output_text" }],
  ["response.refusal.delta", { kind: "text", field: "content", part: "refusal" }],
  ["response.reasoning_text.delta", { kind: "reasoning", field: "content", part: "reasoning_text" }],
  ["response.reasoning_summary_text.delta", { kind: "reasoning", field: "summary", part: "summary_text" }],
  ["response.function_call_arguments.delta", { kind: "tool-call", field: "arguments" }],
  ["response.mcp_call_arguments.delta", { kind: "tool-call", field: "arguments" }],
  ["response.custom_tool_call_input.delta", { kind: "tool-call", field: "input" }],
  ["response.code_interpreter_call_code.delta", { kind: "tool-call", field: "code" }],
]);
/** Other deltas are of built-in tools, whose items come whole in the end, or of audio. */
const BUILT_IN = /^response\.\w+_call_(command|operation)\w*\.delta$/;

export const LAST_EVENT = /^response\.(completed|incomplete|failed)$/;

/** An item of the output, and the stretches of text that have been streamed for it while it is open. */
export type Entry = { item: Fields; isOpen: boolean; texts: { target: Target; at: unknown; text: GrowingText }[] };

/** Puts output items together from their events. */
export class ResponsesStreamDecoder implements StreamDecoder {
  usage: Partial<Usage> = {};
  finishReason = "";
  error: unknown;
  size = 0;
  /** The `response` of the latest event that had one. */
  response: Fields | undefined;
  readonly entries: Entry[] = [];
  /** By `output_index`, and by the item's id. */
  readonly #byKey = new Map<unknown, Entry>();
  readonly #cap: unknown;

  /** `cap` is the request's `max_output_tokens`. */
  constructor(cap: unknown) {
    this.#cap = cap;
  }

  push(event: Fields): Piece[] {
    const target = TARGETS.get(event.type);
    if (target) return this.#extend(event, target);
    const type = stringOrEmpty(event.type);
    if (isObject(event.item) && type.startsWith("response.output_item.")) return this.#setItem(event, event.item);
    if (BUILT_IN.test(type) && stringOrEmpty(event.delta))
      return [{ kind: "tool-call", text: stringOrEmpty(event.delta) }];

    if (Array.isArray(event.output)) this.#finish(event, "completed");
    else if (LAST_EVENT.test(type)) this.#finish(objectOrEmpty(event.response), type.slice("response.".length));
    else if (isObject(event.response)) this.response = event.response;
    else this.error ||= event.error || (type === "error" && event);
    return [];
  }

  /** The item that an event is about. Some servers give only its index, and some only its id. */
  entryOf({ output_index, item_id, item }: Fields): Entry | undefined {
    const { id, call_id } = objectOrEmpty(item);
    return this.#byKey.get(output_index ?? item_id ?? id ?? call_id);
  }

  /** The items so far. The last event repeats them, except on servers that leave its `output` empty. */
  get output(): Fields[] {
    const repeated = this.finishReason ? objectsIn(this.response?.output) : [];
    return repeated.length ? repeated : this.entries.map(itemSoFar);
  }

  messages(source: string): Message[] {
    const out = new MessageWriter(source);
    readResponse({ output: this.output, status: this.finishReason }, out, "response");
    return out.end();
  }

  #finish(response: Fields, status: string): void {
    this.response = response;
    this.finishReason =
      stringOrEmpty(objectOrEmpty(response.incomplete_details).reason) || stringOrEmpty(response.status) || status;
    if (this.finishReason === "failed") this.error ||= response.error || "no cause was given";
    this.usage = readUsage(response.usage, { serviceTier: response.service_tier }, searchesIn(this.output));
    // llama.cpp has no `incomplete_details`, and calls a response completed even if the cap truncated it.
    const isAtCap = typeof this.#cap === "number" && this.usage.outputTokens === this.#cap;
    if (isAtCap && this.finishReason === "completed" && !("incomplete_details" in response)) {
      this.finishReason = "max_output_tokens";
    }
  }

  #setItem(event: Fields, item: Fields): Piece[] {
    const isOpen = event.type === "response.output_item.added";
    this.size += JSON.stringify(item).length;
    const known = isOpen ? undefined : this.entryOf(event);
    if (known) Object.assign(known, { item, isOpen, texts: [] });
    else this.#add(event.output_index, item, isOpen);
    return !known && stringOrEmpty(item.name) ? [{ kind: "tool-call", text: stringOrEmpty(item.name) }] : [];
  }

  #add(index: unknown, item: Fields, isOpen: boolean): Entry {
    const entry = { item, isOpen, texts: [] };
    this.entries.push(entry);
    for (const key of [index, item.id, item.call_id])
      if (key !== undefined && key !== null) this.#byKey.set(key, entry);
    return entry;
  }

  #extend(event: Fields, target: Target): Piece[] {
    const { kind } = target;
    const text = stringOrEmpty(event.delta);
    if (!text) return [];
    const { texts } = this.entryOf(event) ?? this.#unannounced(event, kind);
    const at = event.content_index ?? event.summary_index;
    let latest = texts.at(-1);
    if (latest?.target !== target || latest.at !== at) {
      latest = { target, at, text: new GrowingText() };
      texts.push(latest);
    }
    latest.text.add(text);
    this.size += text.length;
    return [{ kind, text }];
  }

  /** The item for a delta that names none that is known: the open one of its type, or a new one. */
  #unannounced({ output_index, item_id }: Fields, kind: DeltaKind): Entry {
    const type = { text: "message", reasoning: "reasoning", "tool-call": "function_call" }[kind];
    const latest = this.entries.at(-1);
    if (latest?.isOpen && latest.item.type === type) return latest;
    return this.#add(output_index, { type, id: item_id, ...(kind === "text" && { role: "assistant" }) }, true);
  }
}

/** An item with all that has been streamed for it. */
export function itemSoFar({ item, texts }: Entry): Fields {
  const streamed: Fields = {};
  for (const { target, text } of texts) {
    const { field, part: type } = target;
    if (!type) {
      streamed[field] = stringOrEmpty(streamed[field]) + text.value;
      continue;
    }
    const part = type === "refusal" ? { type, refusal: text.value } : { type, text: text.value };
    streamed[field] ??= [];
    (streamed[field] as Fields[]).push(type === "output_text" ? { ...part, annotations: [] } : part);
  }
  return { ...item, ...streamed };
}
