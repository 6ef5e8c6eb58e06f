/** The three things that a budget counts, as users see them and as a store keeps them. */

import type { Usage } from "../core/shapes.js";

/** The most that an account may spend in a period. With none of these, it only counts. */
export type Limits = { maxCost?: number; maxTokens?: number; maxCalls?: number };

/** Money in the currency of your prices, input and output tokens together, and model calls. */
export type Amounts = { cost: number; tokens: number; calls: number };

/** Amounts as whole numbers, with money in billionths, so that ten charges of 0.1 add up to exactly 1. */
export type Units = readonly [nanoCost: number, tokens: number, calls: number];

/** No money, tokens or calls. */
export const NOTHING: Units = [0, 0, 0];

const NANO = 1e9;

/** Without the trimming, the error of floating point in 0.1 + 0.2 would round up to a further unit. */
const nanos = (cost: number) => Number((cost * NANO).toPrecision(15));

/** Rounds up. */
export function toUnits({ cost, tokens, calls }: Amounts): Units {
  return [Math.ceil(nanos(cost)), Math.ceil(tokens), calls];
}

/** What a store is charged for usage. */
export function unitsOf({ inputTokens, outputTokens, cost = 0 }: Usage, calls: number): Units {
  return toUnits({ cost, tokens: inputTokens + outputTokens, calls });
}

/** A store's figures as users see them. */
export function toAmounts([cost, tokens, calls]: Units): Amounts {
  return { cost: cost / NANO, tokens, calls };
}

/** A limit that is not set is `Infinity`. */
export function limitsToUnits({ maxCost = Infinity, maxTokens = Infinity, maxCalls = Infinity }: Limits): Units {
  return [Math.floor(nanos(maxCost)), maxTokens, maxCalls];
}

/** Applies `operator` to each of the three units. */
export function combine(a: Units, b: Units, operator: (a: number, b: number) => number): Units {
  return [operator(a[0], b[0]), operator(a[1], b[1]), operator(a[2], b[2])];
}

/** The sum, unit by unit. */
export const plus = (a: Units, b: Units): Units => combine(a, b, (x, y) => x + y);

/** Never below zero. */
export const minus = (a: Units, b: Units): Units => combine(a, b, (x, y) => Math.max(0, x - y));
