/** `haltwise/prices`: what a model call costs, from the price list that ships in `@pydantic/genai-prices`. */

import { calcPrice, findProvider, type PriceCalculation, type PriceContext } from "@pydantic/genai-prices";
import type { Usage } from "./core/shapes.js";

/** A model and its provider as the price list names them. With no provider, it goes by the model's maker. */
type Listing = [model: string, providerId?: string];

/** A model on Bedrock, such as `us.anthropic.claude-…-v1:0`, alone or at the end of an ARN. */
const BEDROCK_ID = /(?:^|^arn:aws.*\/)((?:[a-z-]+\.)+[a-z][^/]*)$/;
/** Makers with models that the library does not know for theirs by name, such as `codex-mini` and `sonar`. */
const UNMATCHED_MAKERS = ["openai", "perplexity"];
/** Prices for kinds of output that usage does not tell apart from text, such as pictures. */
const UNCOUNTED_OUTPUT = /^output_(?!mtok|audio)/;

/**
 * What usage costs in US dollars, or null if that is unknown. It makes no request: prices are those of the installed
 * version of `@pydantic/genai-prices`.
 *
 * @example
 * const monitor = new CostTermination(0.5).start({ pricing: genaiPricing });
 */
export function genaiPricing(usage: Usage): number | null {
  const tier = usage.serviceTier?.toLowerCase().replace("on_demand_", "");
  const priceContext: PriceContext = !tier ? {} : tier === "batch" ? { processing: tier } : { service_tier: tier };
  for (const [model, providerId] of listingsOf(usage)) {
    const price = calcPrice(unitsOf(usage), model, { priceContext, ...(providerId && { providerId }) });
    if (price) return coversAll(price, usage, tier) ? price.total_price : null;
  }
  return null;
}

/** Where the model may be listed, with the best place first. */
function listingsOf({ model, provider }: Usage): Listing[] {
  if (!model) return [];
  const bedrockId = BEDROCK_ID.exec(model)?.[1];
  if (bedrockId) return [[bedrockId, "aws"]];
  const providerId = provider && findProvider({ providerId: provider.replace(/^ovh$/, "ovhcloud") })?.id;
  // Without a router's or Google's prefix, as in `openai/gpt-4o` and `models/gemini-2.5-pro`.
  const bare = model.slice(model.lastIndexOf("/") + 1);
  // A host has prices of its own, so what the model's maker charges is no substitute. A router passes that on.
  if (providerId) return [[model, providerId], providerId === "openrouter" ? [bare] : [bare, providerId]];
  // Vertex writes a model's version after an at sign.
  if (bare === model && model.includes("@")) return [[model, "google"]];
  if (bare === model) return [[model], ...UNMATCHED_MAKERS.map((maker): Listing => [model, maker])];

  // The prefix names who serves the model, or else who made it.
  const prefix = model.slice(0, model.indexOf("/"));
  const routed: Listing[] = [[model, "openrouter"], [model], [bare]];
  // Google serves Gemma for nothing, but others who serve it under Google's name do not.
  return model.startsWith("google/gemma") ? routed : [[model.slice(prefix.length + 1), prefix], ...routed];
}

/** The library refuses parts that add up to more than their whole, so each is kept within what is left. */
function unitsOf(usage: Usage): Record<string, number> {
  const { inputTokens, outputTokens, webSearches = 0 } = usage;
  const read = Math.min(usage.cachedInputTokens ?? 0, inputTokens);
  const written = Math.min(usage.cacheWriteTokens ?? 0, inputTokens - read);
  const writtenForAnHour = Math.min(usage.cacheWrite1hTokens ?? 0, written);
  const audio = Math.min(usage.audioInputTokens ?? 0, inputTokens - written);
  return {
    input_tokens: inputTokens,
    cache_read_tokens: read,
    cache_write_tokens: written,
    cache_write_5m_tokens: written - writtenForAnHour,
    cache_write_1h_tokens: writtenForAnHour,
    input_audio_tokens: audio,
    // Usage does not say how much of the audio was cached. The least that can have been gives the highest cost.
    cache_audio_read_tokens: Math.max(audio + read + written - inputTokens, 0),
    output_tokens: outputTokens,
    output_audio_tokens: Math.min(usage.audioOutputTokens ?? 0, outputTokens),
    // Before version 3, Gemini bills for a grounded prompt, however many searches it took.
    web_searches: /gemini-[12]/.test(usage.model ?? "") ? Math.min(webSearches, 1) : webSearches,
  };
}

/** The library counts what it has no price for as free, or as text at the standard tier, and that would be too low. */
function coversAll({ model, model_price: prices, provider }: PriceCalculation, usage: Usage, tier = ""): boolean {
  const needed = {
    web_searches_kcount: usage.webSearches,
    cache_write_1h_mtok: usage.cacheWrite1hTokens,
    // Several of Google's models do charge the same for audio as for text.
    ...(provider.id !== "google" && {
      input_audio_mtok: usage.audioInputTokens,
      output_audio_mtok: usage.audioOutputTokens,
    }),
  };
  if (Object.entries(needed).some(([key, count]) => count && prices[key] === undefined)) return false;
  if (Object.keys(prices).some((key) => UNCOUNTED_OUTPUT.test(key))) return false;
  // Anthropic's priority tier is capacity bought in advance, with no price of its own for a token.
  const isPremium = /fast|priority/.test(tier) && !(tier === "priority" && provider.id === "anthropic");
  const variants = provider.models.includes(model) ? model.price_variants : [];
  return !isPremium || Boolean(variants?.some(({ when }) => when.service_tier === tier));
}
