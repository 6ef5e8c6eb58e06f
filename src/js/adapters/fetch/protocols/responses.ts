/** OpenAI's Responses. */

import { isObject } from "../../../core/arguments.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";
import { readAnyMessage } from "../../../formats/index.js";
import { answeredIn, isCall } from "../../../formats/responses/messages.js";
import { itemSoFar, LAST_EVENT, ResponsesStreamDecoder } from "../../../formats/responses/stream.js";
import { LEAST_RESPONSES_CAP } from "../../exchange.js";
import { type Changes, hasAny, type Protocol, type ResponseFilter, type Route } from "./protocol.js";
import { madeUpId, namedEvents } from "./write.js";

export const responses: Protocol = {
  path: /\/responses$/,

  read(body) {
    const isContinued = Boolean(body.previous_response_id ?? body.conversation);
    if (!(body.input ?? body.prompt) && !isContinued) return undefined;
    const { model, stream, max_output_tokens: cap, input: history } = body;
    return { model: stringOrEmpty(model), isStream: stream === true, cap, history, isContinued };
  },

  readEntry: readAnyMessage,

  edit(body, { cap, note, forbidsTools }) {
    if (cap === undefined && !note) return body;
    const edited = { ...body };
    const { input } = body;
    const items = typeof input === "string" ? [{ role: "user", content: input }] : objectsIn(input);
    if (note) edited.input = [...items, { role: "user", content: note }];
    // A stored prompt may bring tools of its own.
    if (forbidsTools && (hasAny(body.tools) || body.prompt)) edited.tool_choice = "none";
    if (cap !== undefined) edited.max_output_tokens = Math.max(cap, LEAST_RESPONSES_CAP);
    return edited;
  },

  filter: ({ model }, _, sent) => new ResponsesFilter(model, sent.max_output_tokens),
};

class ResponsesFilter implements ResponseFilter {
  readonly decoder: ResponsesStreamDecoder;
  isRecognised = false;
  hasCalls = false;
  isRunningTool = false;
  readonly #model: string | undefined;
  /** The `sequence_number` of the first event that the client has not been sent. */
  #sequence = 0;

  constructor(model: string | undefined, cap: unknown) {
    this.decoder = new ResponsesStreamDecoder(cap);
    this.#model = model;
  }

  route(event: Fields): Route {
    const type = stringOrEmpty(event.type);
    if (type !== "response.output_text.delta") {
      const items = objectsIn([event.item, event.output, objectOrEmpty(event.response).output].flat());
      this.hasCalls ||= items.some(isCall) || type.startsWith("response.function_call");
    }
    if (isObject(event.item)) {
      this.isRunningTool = this.decoder.entries.some(({ item, isOpen }) => isOpen && isProvidersCall(item));
    }
    // A background response is only accepted here, and its output is fetched later.
    const isWhole = Array.isArray(event.output) && !/^(queued|in_progress)$/.test(stringOrEmpty(event.status));
    this.isRecognised ||= isWhole || type.startsWith("response.");
    if (LAST_EVENT.test(type)) return "last";
    if (this.hasCalls) return "buffer";
    this.#sequence++;
    return "pass";
  }

  rewrite(buffered: readonly Fields[], { allowed, text, abortedUsage }: Changes): string {
    const { decoder } = this;
    const items = decoder.output;
    const keeps = keepFilter(items, allowed);
    const kept = decoder.entries.filter(({ item }) => keeps(item));
    const places = new Map(kept.map((entry, place) => [entry, place]));
    const output = items.filter(keepFilter(items, allowed));
    const last = buffered.find(({ type }) => LAST_EVENT.test(stringOrEmpty(type)));
    const response = decoder.response ?? this.#emptyResponse();

    const events: Fields[] = decoder.response || decoder.error ? [] : [{ type: "response.created", response }];
    for (const event of buffered) {
      const entry = decoder.entryOf(event);
      if (entry) {
        if (places.has(entry)) events.push({ ...event, output_index: places.get(entry) });
      } else if (isObject(event.response)) {
        if (event !== last) events.push({ ...event, response: { ...event.response, output: [] } });
      } else if (event.type === "error" || event.error) events.push(event);
    }

    if (!decoder.error) {
      for (const [entry, output_index] of places) {
        if (!entry.isOpen) continue;
        events.push({ type: "response.output_item.done", output_index, item: closed(itemSoFar(entry)) });
      }
      if (text) {
        const item = messageItem(text);
        events.push(...messageEvents(kept.length, item));
        output.push(item);
      }
    }
    if (last) events.push({ ...last, response: { ...response, output, output_text: undefined } });
    else if (abortedUsage) {
      const { inputTokens: input_tokens, outputTokens: output_tokens, cachedInputTokens = 0 } = abortedUsage;
      const usage = {
        ...{ input_tokens, output_tokens, total_tokens: input_tokens + output_tokens },
        input_tokens_details: { cached_tokens: cachedInputTokens },
        output_tokens_details: { reasoning_tokens: 0 },
      };
      // The Agents SDK throws on `response.incomplete`.
      const ended = { ...response, status: "completed", output: output.map(closed), usage };
      events.push({ type: "response.completed", response: ended });
    }
    return namedEvents(events.map((event, index) => ({ ...event, sequence_number: this.#sequence + index })));
  }

  rewriteWhole(response: Fields, { allowed, text }: Changes): Fields {
    const output = objectsIn(response.output).filter(keepFilter(response.output, allowed));
    return { ...response, output: text ? [...output, messageItem(text)] : output, output_text: undefined };
  }

  #emptyResponse(): Fields {
    const [id, created_at] = [madeUpId("resp_"), Math.floor(Date.now() / 1000)];
    return { id, object: "response", created_at, model: this.#model, status: "in_progress", output: [] };
  }
}

/** Returns a filter for the items that the client may have. It counts, so call it once for each item, in order. */
function keepFilter(output: unknown, allowed: readonly boolean[]): (item: Fields) => boolean {
  const answered = answeredIn(output);
  let calls = 0;
  return (item) => !isCall(item) || answered.has(item.call_id) || Boolean(allowed[calls++]);
}

function isProvidersCall(item: Fields): boolean {
  return stringOrEmpty(item.type).endsWith("_call") && !isCall(item);
}

function closed(item: Fields): Fields {
  return item.status === "in_progress" ? { ...item, status: "incomplete" } : item;
}

function messageItem(text: string) {
  const content = [{ type: "output_text", text, annotations: [] }] as const;
  return { type: "message", id: madeUpId("msg_"), role: "assistant", status: "completed", content };
}

function messageEvents(output_index: number, item: ReturnType<typeof messageItem>): Fields[] {
  const [part] = item.content;
  const at = { item_id: item.id, output_index, content_index: 0 };
  return [
    { type: "response.output_item.added", output_index, item: { ...item, status: "in_progress", content: [] } },
    { type: "response.content_part.added", ...at, part: { ...part, text: "" } },
    { type: "response.output_text.delta", ...at, delta: part.text, logprobs: [] },
    { type: "response.output_text.done", ...at, text: part.text, logprobs: [] },
    { type: "response.content_part.done", ...at, part },
    { type: "response.output_item.done", output_index, item },
  ];
}
