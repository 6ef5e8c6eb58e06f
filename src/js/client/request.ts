/** Builds the body of a request, and adjusts it to what a server's rejections show about the fields that it accepts. */

import { lowerCap, raiseCap } from "../call/cap.js";
import { aPositiveCount, expect, type Kind, optional } from "../core/arguments.js";
import type { ChatRequest, ToolDefinition } from "../core/chat-model.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import type { Json } from "../core/shapes.js";
import type { OpenAIChatOptions } from "./chat.js";
import { type HistoryQuirks, renderHistory } from "./history.js";
import {
  CAP_FIELDS,
  type CapField,
  capFieldAt,
  capFieldsIn,
  fitThinking,
  isCapFieldRefused,
  MAX_CAP_CHANGES,
  ORDER_REFUSED,
  TEMPORARY_LIMIT,
  USAGE_REFUSED,
} from "./quirks.js";

export const aCapField: Kind = [CAP_FIELDS.join(" or "), (value) => CAP_FIELDS.includes(value as CapField)];
const aToolName: Kind = [
  "1 to 64 ASCII letters, digits, underscores or hyphens",
  (value) => typeof value === "string" && /^[\w-]{1,64}$/.test(value),
];

/** What a server has been found to need. */
type ServerQuirks = HistoryQuirks & { capField: CapField; largestCap: number; refusesStreamOptions?: boolean };

/** One request on its way to being accepted. */
export type Draft = {
  /** The fields of the latest body. */
  sent: Record<string, unknown>;
  /** The cap in the latest body, or infinity. */
  cap: number;
  body(): string;
  /** Changes whatever the rejection is about, and returns false if there is nothing to change. */
  adaptToRejection(text: string): boolean;
  /** The changes worked, so later requests start with them. */
  accepted(): void;
};

/** Builds the requests for one model on one server, and remembers that server's quirks. */
export class RequestBuilder {
  readonly #model: string;
  readonly #extra: Record<string, unknown>;
  /** The cap in the `body` option, which is never lowered. */
  readonly #ownCap: number;
  readonly #quirks: ServerQuirks;

  constructor({ model, body = {}, maxTokensField }: OpenAIChatOptions, hostname: string) {
    this.#model = model;
    this.#extra = { ...body };
    const stated = capFieldsIn(body);
    // To llama.cpp a cap of -1 means none.
    this.#ownCap = Math.min(...stated.map((field) => Number(body[field])).filter((cap) => cap > 0));
    const capField = maxTokensField ?? stated[0] ?? capFieldAt(hostname);
    this.#quirks = { capField, largestCap: Infinity };
    for (const field of stated) delete this.#extra[field];
  }

  draft(request: ChatRequest): Draft {
    expect(request.maxOutputTokens, optional(aPositiveCount), "request.maxOutputTokens");
    const { maxOutputTokens } = request;
    const fields = this.#fields(request);
    const found: Partial<ServerQuirks> = {};
    let capChanges = 0;

    const changeCap = (change: typeof lowerCap, text: string): boolean => {
      const cap = draft.cap < this.#ownCap && change(text, draft.cap);
      if (!cap || capChanges++ >= MAX_CAP_CHANGES) return false;
      if (cap < draft.cap && !TEMPORARY_LIMIT.test(text)) found.largestCap = cap;
      draft.cap = Math.min(cap, this.#ownCap);
      return true;
    };

    const draft: Draft = {
      sent: {},
      cap: Math.min(this.#ownCap, maxOutputTokens ? Math.min(maxOutputTokens, this.#quirks.largestCap) : Infinity),
      body: () => {
        const quirks = { ...this.#quirks, ...found };
        const cap = draft.cap < Infinity && { [quirks.capField]: draft.cap };
        const all: Record<string, unknown> = {
          model: this.#model,
          messages: renderHistory(request, quirks),
          ...cap,
          ...fields,
        };
        if (draft.cap < this.#ownCap) fitThinking(all, draft.cap);
        if (quirks.refusesStreamOptions || !all.stream) all.stream_options = null;
        draft.sent = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
        return JSON.stringify(draft.sent, wellFormed);
      },
      adaptToRejection: (text) => {
        // This comes before the other name, which a server that only dislikes the value might ignore.
        if (changeCap(lowerCap, text)) return true;
        const { sent } = draft;
        const [otherName, neither] = CAP_FIELDS.filter((field) => !sent[field]);
        if (isCapFieldRefused(text) && otherName && !neither && !found.capField) {
          found.capField = otherName;
        } else if (!found.echo && /reasoning_(content|details)|extra_content/.test(text)) {
          found.echo = /missing|passed back/i.test(text) ? "required" : "refused";
        } else if (sent.stream_options && USAGE_REFUSED.test(text)) found.refusesStreamOptions = true;
        else if (!found.needsBridge && ORDER_REFUSED.test(text)) found.needsBridge = true;
        else if (!found.needsShortIds && /tool call id.*length (of )?9/i.test(text)) found.needsShortIds = true;
        else return changeCap(raiseCap, text);
        return true;
      },
      accepted: () => {
        Object.assign(this.#quirks, found);
      },
    };
    return draft;
  }

  #fields(request: ChatRequest): Record<string, unknown> {
    const { tools: ownTools } = this.#extra;
    const tools = [...request.tools.map(renderTool), ...(Array.isArray(ownTools) ? ownTools : [])];
    return {
      stream: true,
      stream_options: { include_usage: true },
      ...this.#extra,
      // Servers refuse an empty list, and options about tools when there are none.
      ...(tools.length ? { tools } : { tools: null, tool_choice: null, parallel_tool_calls: null }),
    };
  }
}

function renderTool(
  { name, description, parameters = { type: "object", properties: {} } }: ToolDefinition,
  index: number,
) {
  expect(name, aToolName, `tools[${index}].name`);
  return {
    type: "function",
    function: { name, description, parameters: copyOf(parameters, `tools[${index}].parameters`) },
  };
}

/** Returns a deep copy, or throws if the value is not JSON. */
export function copyOf(value: object, path = "body"): Record<string, Json> {
  try {
    return JSON.parse(JSON.stringify(value));
  } catch (thrown) {
    throw new HaltwiseError("invalid_argument", `must be JSON: ${messageOf(thrown)}`, { path });
  }
}

/** Truncated text may end in half a surrogate pair, which strict JSON parsers refuse. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.replace(/\p{Cs}/gu, "\ufffd") : value;
}
