/** A provider's usage figures, read leniently: a bad one must not cost the response, so it counts as missing. */

import { isObject } from "../core/arguments.js";
import type { Usage } from "../core/shapes.js";

/** The usable figures of a `usage` object. The others are left out. */
export function readUsage(usage: unknown): Partial<Usage> {
  if (!isObject(usage)) return {};
  const details = isObject(usage.prompt_tokens_details) ? usage.prompt_tokens_details : {};
  const inputTokens = count(usage.prompt_tokens ?? usage.input_tokens);
  // Gemini counts thinking in the total only.
  const rest = inputTokens ? count(usage.total_tokens) - inputTokens : 0;
  const outputTokens = Math.max(count(usage.completion_tokens ?? usage.output_tokens), rest);
  const cachedInputTokens = count(details.cached_tokens ?? usage.prompt_cache_hit_tokens);
  const { cost } = usage;
  return {
    ...(inputTokens ? { inputTokens } : {}),
    ...(outputTokens ? { outputTokens } : {}),
    ...(cachedInputTokens ? { cachedInputTokens } : {}),
    ...(typeof cost === "number" && cost >= 0 && cost < Infinity ? { cost } : {}),
  };
}

/** Fills the gaps from an estimate. Zero is a gap too, since servers that do not count send zeros. */
export function completeUsage(reported: Partial<Usage>, model: string, estimate: () => Usage): Usage {
  const { inputTokens, outputTokens } = reported;
  const usage = { ...(inputTokens && outputTokens ? { inputTokens, outputTokens } : estimate()), ...reported, model };
  if (usage.cachedInputTokens) usage.cachedInputTokens = Math.min(usage.cachedInputTokens, usage.inputTokens);
  return usage;
}

function count(value: unknown): number {
  const whole = typeof value === "number" || typeof value === "string" ? Math.ceil(Number(value)) : 0;
  return Number.isSafeInteger(whole) && whole > 0 ? whole : 0;
}
