/** The body of a request, and what a server's refusals teach about the fields that it takes. */

import { lowerCap, raiseCap, thinkingWithin } from "../call/cap.js";
import { expect, type Kind, optional } from "../core/arguments.js";
import type { ChatRequest, ToolDefinition } from "../core/chat-model.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import type { Json } from "../core/shapes.js";
import { objectOrEmpty } from "../formats/fields.js";
import type { OpenAIChatOptions } from "./chat.js";
import { type HistoryQuirks, renderHistory } from "./history.js";

export const CAP_FIELDS = ["max_tokens", "max_completion_tokens"] as const;
type CapField = (typeof CAP_FIELDS)[number];

export const aCapField: Kind = [CAP_FIELDS.join(" or "), (value) => CAP_FIELDS.some((field) => field === value)];
const aCap: Kind = ["a whole number, 1 or more", (value) => Number.isSafeInteger(value) && Number(value) > 0];
const aToolName: Kind = [
  "1 to 64 ASCII letters, digits, underscores or hyphens",
  (value) => typeof value === "string" && /^[\w-]{1,64}$/.test(value),
];

const FIELD_REFUSED =
  /unsupported|not (supported|permitted)|(unknown|unrecognized|extra) (field|input|param|request arg)/i;
export const USAGE_REFUSED =
  /stream_options|include_usage|(unknown|unrecognized|extra) (field|input|param|request arg)/i;
export const ORDER_REFUSED = /user\W+after role\W+tool|roles must alternate/i;
/** A limit on the cap that moves with the prompt or the account, and so says nothing of the next request. */
export const PASSING_LIMIT = /context|input|credit|per min/i;
/** The most times that one request's cap is changed. */
export const MAX_CAP_CHANGES = 8;

/** What a server has been found to need. */
type ServerQuirks = HistoryQuirks & { capField: CapField; largestCap: number; refusesStreamOptions?: boolean };

/** One request on its way to being accepted. */
export type Draft = {
  /** The fields of the latest body. */
  sent: Record<string, unknown>;
  /** The cap in the latest body, or infinity. */
  cap: number;
  body(): string;
  /** Changes what this rejection blames, and returns false if there is nothing to change. */
  adaptToRejection(text: string): boolean;
  /** The changes worked, so later requests start with them. */
  accepted(): void;
};

export class Dialect {
  readonly #model: string;
  readonly #extra: Record<string, unknown>;
  /** The cap in the `body` option, which is never lowered. */
  readonly #ownCap: number;
  readonly #quirks: ServerQuirks;

  constructor({ model, body = {}, maxTokensField }: OpenAIChatOptions, hostname: string) {
    this.#model = model;
    this.#extra = { ...body };
    const stated = CAP_FIELDS.filter((field) => typeof body[field] === "number");
    // To llama.cpp a cap of -1 means none.
    this.#ownCap = Math.min(...stated.map((field) => Number(body[field])).filter((cap) => cap > 0));
    const capField = maxTokensField ?? stated[0] ?? capFieldAt(hostname);
    this.#quirks = { capField, largestCap: Infinity };
    for (const field of stated) delete this.#extra[field];
  }

  draft(request: ChatRequest): Draft {
    expect(request.maxOutputTokens, optional(aCap), "request.maxOutputTokens");
    const { maxOutputTokens } = request;
    const fields = this.#fields(request);
    const found: Partial<ServerQuirks> = {};
    let capChanges = 0;

    const changeCap = (change: typeof lowerCap, text: string): boolean => {
      const cap = draft.cap < this.#ownCap && change(text, draft.cap);
      if (!cap || capChanges++ >= MAX_CAP_CHANGES) return false;
      if (cap < draft.cap && !PASSING_LIMIT.test(text)) found.largestCap = cap;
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

/** The name of the output cap that a host most likely takes. */
export function capFieldAt(hostname: string): CapField {
  return /(^|\.)(openai\.com|azure\.(com|us|cn))$/.test(hostname) ? "max_completion_tokens" : "max_tokens";
}

export function isCapFieldRefused(error: string): boolean {
  return /max_(completion_)?tokens/.test(error) && FIELD_REFUSED.test(error);
}

/** Anthropic refuses a budget for thinking that is not under the cap. OpenRouter has its own name for that budget. */
export function fitThinking(body: Record<string, unknown>, cap: number): void {
  for (const [field, key] of Object.entries({ thinking: "budget_tokens", reasoning: "max_tokens" })) {
    const options = objectOrEmpty(body[field]);
    const budget = options[key];
    if (typeof budget !== "number") continue;
    const fitted = thinkingWithin(budget, cap);
    body[field] = fitted === undefined ? undefined : { ...options, [key]: fitted };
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

export function copyOf(value: object, path = "body"): Record<string, Json> {
  try {
    return JSON.parse(JSON.stringify(value));
  } catch (thrown) {
    throw new HaltwiseError("invalid_argument", `must be JSON: ${messageOf(thrown)}`, { path });
  }
}

/** Text that was cut may end in half a surrogate pair, which strict JSON parsers refuse. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.replace(/\p{Cs}/gu, "\ufffd") : value;
}
