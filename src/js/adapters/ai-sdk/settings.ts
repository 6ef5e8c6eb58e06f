/** How to cap a request to one of the AI SDK's providers, and to turn its tools off. */

import { thinkingWithin } from "../../call/cap.js";
import { objectOrEmpty } from "../../formats/fields.js";
import type { Params } from "./relay.js";

type Settings = Pick<Params, "maxOutputTokens" | "providerOptions">;

/** Anthropic's provider takes this budget if thinking is enabled without one. */
const DEFAULT_THINKING = 1024;

/** All the output that the caller allows, if it has set a cap. */
export function capOf(params: Settings): number | undefined {
  return params.maxOutputTokens && params.maxOutputTokens + (thinkingIn(params)?.budget ?? 0);
}

/** The providers for Claude add the budget for thinking to `maxOutputTokens`, so a cap has to cover both. */
export function withCap<S extends Settings>(params: S, cap: number | undefined): S {
  if (cap === undefined) return params;
  const thinking = thinkingIn(params);
  if (!thinking) return { ...params, maxOutputTokens: cap };
  const { provider, options, key, budget } = thinking;
  const budgetTokens = thinkingWithin(budget, cap);
  const setting = budgetTokens ? { ...objectOrEmpty(options[key]), budgetTokens } : { type: "disabled" };
  const providerOptions = { ...params.providerOptions, [provider]: { ...options, [key]: setting } };
  return { ...params, providerOptions, maxOutputTokens: cap - (budgetTokens ?? 0) };
}

/** Bedrock's provider takes "none" to mean that every call and result is dropped from the conversation. */
export function toolsOff(provider: string): "auto" | "none" {
  return provider === "amazon-bedrock" ? "auto" : "none";
}

function thinkingIn({ providerOptions = {} }: Settings) {
  for (const [provider, options] of Object.entries(providerOptions)) {
    for (const key of ["thinking", "reasoningConfig"]) {
      const { type, budgetTokens = provider === "anthropic" && DEFAULT_THINKING } = objectOrEmpty(options?.[key]);
      if (type === "enabled" && typeof budgetTokens === "number")
        return { provider, options, key, budget: budgetTokens };
    }
  }
  return undefined;
}
