/** The body of a request, and what a server's refusals teach about the fields that it takes. */

import { expect, type Kind, optional } from "../core/arguments.js";
import type { ChatRequest, ToolDefinition } from "../core/chat-model.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import type { OpenAIChatOptions } from "./chat.js";
import { bridged, renderHistory } from "./history.js";

const CAP_FIELDS = ["max_tokens", "max_completion_tokens"] as const;
type CapField = (typeof CAP_FIELDS)[number];

export const aCapField: Kind = [CAP_FIELDS.join(" or "), (value) => CAP_FIELDS.some((field) => field === value)];
const aCap: Kind = ["a whole number, 1 or more", (value) => Number.isSafeInteger(value) && Number(value) > 0];
const aToolName: Kind = [
  "1 to 64 ASCII letters, digits, underscores or hyphens",
  (value) => typeof value === "string" && /^[\w-]{1,64}$/.test(value),
];

/** A cap this small is worth sending even to a server that has refused a larger one. */
const MODEST_CAP = 4096;
const USAGE_REFUSED = /stream_options|include_usage|(unknown|unrecognized|extra) (field|input|param|request arg)/i;
const CAP_NAMED = /max\w*[ _]?(tokens|len)|(completion|output) tokens|context (length|size|window)|request too large/i;
const TOO_LARGE = /too (large|big|high|many)|at most|less than|greater than|maximum|exceed|range|between|[<>]/i;
const CAP_RENAMED = /(unsupported|not supported).*max_completion_tokens/is;
const ORDER_REFUSED = /user\W+after role\W+tool|roles must alternate/i;

/** What a server takes. */
type Tolerance = { capField: CapField; largestCap: number; streamOptions: boolean; userAfterTool: boolean };

/** One request on its way to being accepted. */
export type Draft = {
  body(): string;
  /** Gives up what this refusal blames, each at most once. False if there is none. */
  concede(status: number, text: string): boolean;
  /** The concessions worked, so later requests start with them. */
  accepted(): void;
};

export class Dialect {
  readonly #model: string;
  readonly #extra: Record<string, unknown>;
  /** The cap in the `body` option, which is never given up. */
  readonly #ownCap: number;
  #tolerance: Tolerance;

  constructor({ model, body = {}, maxTokensField }: OpenAIChatOptions, hostname: string) {
    this.#model = model;
    this.#extra = copyOf(body);
    const stated = CAP_FIELDS.filter((field) => typeof body[field] === "number");
    // To llama.cpp a cap of -1 means none.
    this.#ownCap = Math.min(...stated.map((field) => Number(body[field])).filter((cap) => cap > 0));
    const isOpenAI = /(^|\.)(openai\.com|azure\.(com|us|cn))$/.test(hostname);
    const capField = maxTokensField ?? stated[0] ?? (isOpenAI ? "max_completion_tokens" : "max_tokens");
    this.#tolerance = { capField, largestCap: Infinity, streamOptions: true, userAfterTool: true };
    for (const field of stated) delete this.#extra[field];
  }

  draft(request: ChatRequest): Draft {
    expect(request.maxOutputTokens, optional(aCap), "request.maxOutputTokens");
    const left = request.maxOutputTokens ?? Infinity;
    const turns = renderHistory(request);
    const fields = this.#fields(request);
    const conceded: Partial<Tolerance> = {};
    let sent: Record<string, unknown> = {};

    return {
      body: () => {
        const { capField, largestCap, streamOptions, userAfterTool } = { ...this.#tolerance, ...conceded };
        const cap = Math.min(this.#ownCap, left <= largestCap ? left : Infinity);
        const messages = userAfterTool ? turns : bridged(turns);
        sent = { model: this.#model, messages, ...(cap < Infinity && { [capField]: cap }), ...fields };
        if (!streamOptions || !sent.stream) sent.stream_options = null;
        return JSON.stringify(
          Object.fromEntries(Object.entries(sent).filter(([, value]) => value !== null)),
          wellFormed,
        );
      },
      concede: (status, text) => {
        if (![400, 413, 422, 500].includes(status)) return false;
        const budgetSent = left < this.#ownCap && CAP_FIELDS.some((field) => sent[field] === left);
        if (sent.max_tokens && !conceded.capField && CAP_RENAMED.test(text)) {
          conceded.capField = "max_completion_tokens";
        } else if (sent.stream_options && USAGE_REFUSED.test(text)) {
          conceded.streamOptions = false;
        } else if (sent.messages === turns && ORDER_REFUSED.test(text)) {
          conceded.userAfterTool = false;
        } else if (budgetSent && conceded.largestCap === undefined && CAP_NAMED.test(text) && TOO_LARGE.test(text)) {
          conceded.largestCap = Math.min(left / 2, MODEST_CAP);
        } else return false;
        return true;
      },
      accepted: () => {
        this.#tolerance = { ...this.#tolerance, ...conceded };
      },
    };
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

function copyOf(value: object, path = "body"): Record<string, unknown> {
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
