/** How servers of Chat Completions differ, and the errors that show it. `OpenAIChat` and the adapters share these. */

import { thinkingWithin } from "../call/cap.js";
import { objectOrEmpty } from "../formats/fields.js";

/** An assistant message for models that need one between a tool's result and a user message, as Mistral's do. */
export const BRIDGE = "I have the results.";

/** The two names that servers have for the output cap. */
export const CAP_FIELDS = ["max_tokens", "max_completion_tokens"] as const;
export type CapField = (typeof CAP_FIELDS)[number];

const FIELD_REFUSED =
  /unsupported|not (supported|permitted)|(unknown|unrecognized|extra) (field|input|param|request arg)/i;
/** Matches an error that refuses `stream_options`. */
export const USAGE_REFUSED =
  /stream_options|include_usage|(unknown|unrecognized|extra) (field|input|param|request arg)/i;
/** Matches an error that refuses a user message directly after a tool's. */
export const ORDER_REFUSED = /user\W+after role\W+tool|roles must alternate/i;
/**
 * Matches an error about a limit that varies with the prompt or the account, and so may not apply to the next request.
 */
export const TEMPORARY_LIMIT = /context|input|credit|per min/i;
/** The most times that one request's cap is changed. */
export const MAX_CAP_CHANGES = 8;

/** The cap fields that a body sets. */
export function capFieldsIn(body: Record<string, unknown>): CapField[] {
  return CAP_FIELDS.filter((field) => typeof body[field] === "number");
}

/** The name of the output cap that a host most likely takes. */
export function capFieldAt(hostname: string): CapField {
  return /(^|\.)(openai\.com|azure\.(com|us|cn))$/.test(hostname) ? "max_completion_tokens" : "max_tokens";
}

/** Whether an error says that the server does not know the cap's field by that name. */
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
