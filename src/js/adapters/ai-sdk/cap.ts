/** The AI SDK's providers for Claude add the budget for thinking to `maxOutputTokens`, so a cap has to cover both. */

import { thinkingWithin } from "../../call/cap.js";
import { objectOrEmpty } from "../../formats/fields.js";
import type { Params } from "./relay.js";

/** Anthropic's provider takes this budget if thinking is enabled without one. */
const DEFAULT_THINKING = 1024;

/** All the output that the caller allows, if it has set a cap. */
export function capOf(params: Params): number | undefined {
  return params.maxOutputTokens && params.maxOutputTokens + (thinkingIn(params)?.budget ?? 0);
}

export function withCap(params: Params, cap: number | undefined): Params {
  if (cap === undefined) return params;
  const thinking = thinkingIn(params);
  if (!thinking) return { ...params, maxOutputTokens: cap };
  const { provider, options, key, budget } = thinking;
  const budgetTokens = thinkingWithin(budget, cap);
  const setting = budgetTokens ? { ...objectOrEmpty(options[key]), budgetTokens } : { type: "disabled" };
  const providerOptions = { ...params.providerOptions, [provider]: { ...options, [key]: setting } };
  return { ...params, providerOptions, maxOutputTokens: cap - (budgetTokens ?? 0) };
}

function thinkingIn({ providerOptions = {} }: Params) {
  for (const [provider, options] of Object.entries(providerOptions)) {
    for (const key of ["thinking", "reasoningConfig"]) {
      const { type, budgetTokens = provider === "anthropic" && DEFAULT_THINKING } = objectOrEmpty(options?.[key]);
      if (type === "enabled" && typeof budgetTokens === "number")
        return { provider, options, key, budget: budgetTokens };
    }
  }
  return undefined;
}
