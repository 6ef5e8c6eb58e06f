/** The one reader of usage, however a provider, a framework or we ourselves write it. */

import { aBoolean, aCount, expect, isAmount, isObject, optional } from "../core/arguments.js";
import type { Usage } from "../core/shapes.js";
import { type Fields, invalidField, objectAt, objectOrEmpty, objectsIn, stringAt, stringOrEmpty } from "./fields.js";

/** The names of the input, output and total figures. The AI SDK's providers use the first. */
const SPELLINGS = [
  ["inputTokens.total", "outputTokens.total", "totalTokens"],
  ["inputTokens", "outputTokens", "totalTokens"],
  ["prompt_tokens", "completion_tokens", "total_tokens"],
  ["input_tokens", "output_tokens", "total_tokens"],
  ["promptTokens", "completionTokens", "totalTokens"],
  ["promptTokenCount", "candidatesTokenCount", "totalTokenCount"],
] as const;

/** Where else each part of the input or output may be, besides under our own name for it. See {@link valuesAt}. */
const PARTS = {
  cachedInputTokens: [
    "cache_read_input_tokens",
    "cacheReadInputTokens",
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "inputTokensDetails.cached_tokens",
    "inputTokenDetails.cacheReadTokens",
    "inputTokens.cacheRead",
    "input_token_details.cache_read",
    "prompt_cache_hit_tokens",
    "cachedContentTokenCount",
  ],
  cacheWriteTokens: [
    "cache_creation_input_tokens",
    "cacheWriteInputTokens",
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "inputTokensDetails.cache_write_tokens",
    "inputTokenDetails.cacheWriteTokens",
    "inputTokens.cacheWrite",
    "input_token_details.cache_creation",
  ],
  cacheWrite1hTokens: ["cache_creation.ephemeral_1h_input_tokens", "cacheDetails.1h.inputTokens"],
  audioInputTokens: [
    "prompt_tokens_details.audio_tokens",
    "inputTokensDetails.audio_tokens",
    "input_token_details.audio",
    "promptTokensDetails.AUDIO.tokenCount",
  ],
  audioOutputTokens: [
    "completion_tokens_details.audio_tokens",
    "outputTokensDetails.audio_tokens",
    "output_token_details.audio",
    "candidatesTokensDetails.AUDIO.tokenCount",
  ],
  webSearches: ["server_tool_use.web_search_requests"],
};
const COUNTS = ["inputTokens", "outputTokens", ...Object.keys(PARTS)] as ("inputTokens" | keyof typeof PARTS)[];
const NO_PARTS = Object.fromEntries(Object.keys(PARTS).map((key) => [key, 0]));

/** Each part and path, by the field that the path starts at. A usage has few fields, so only those are looked up. */
const PARTS_BY_FIELD = new Map<string, [key: string, path: string][]>();
/** Each path's keys, split once. */
const KEYS = new Map<string, string[]>();
for (const [key, paths] of Object.entries(PARTS)) {
  for (const path of [key, ...paths]) {
    const [field = ""] = keysOf(path);
    PARTS_BY_FIELD.set(field, [...(PARTS_BY_FIELD.get(field) ?? []), [key, path]]);
  }
}

const STANDARD_TIER = /^(default|standard|auto|on.demand|.*unspecified)$/i;
/** Those who serve other makers' models at prices of their own. */
const RESELLER = /azure|bedrock|vertex|openrouter|groq|together|fireworks|cerebras|novita|baseten|ovh/i;

/** Turns the value at `key` into a count of tokens. */
type Counter = (value: unknown, key: string) => number;

/**
 * The usable figures in some reports of one call, such as a framework's usage and the provider's own. Each figure is
 * the largest that any of them gives. One that is zero or impossible is left out, so this never throws.
 * @internal
 */
export function readUsage(...reports: unknown[]): Partial<Usage> {
  const usage: Partial<Usage> = {};
  for (const report of objectsIn(reports)) addReport(usage, report, countLeniently);
  return usage;
}

function addReport(usage: Partial<Usage>, report: Fields, count: Counter): void {
  addFields(usage, report, count);
  // The AI SDK keeps the provider's own usage in `raw`.
  if (isObject(report.raw)) addFields(usage, report.raw, countLeniently);
}

function addFields(usage: Partial<Usage>, fields: Fields, count: Counter): void {
  const counts = countsIn(fields, count);
  for (const key of COUNTS) {
    const figure = counts[key];
    if (figure && figure > (usage[key] ?? 0)) usage[key] = figure;
  }
  const cost = costIn(fields);
  if (cost !== undefined) usage.cost ??= cost;
  const tiers = [fields.speed, fields.serviceTier, fields.service_tier, fields.trafficType].map(stringOrEmpty);
  const tier = tiers.find((name) => name && !STANDARD_TIER.test(name));
  if (tier) usage.serviceTier ??= tier;
  if (stringOrEmpty(fields.provider)) usage.provider ??= stringOrEmpty(fields.provider);
}

/**
 * Returns `undefined` where the tool says that it does not know, and throws for a figure that cannot be true.
 * `model` is used if it is a string and the usage names none. `more` adds to it, as in {@link readUsage}.
 * @internal
 */
export function toUsage(value: unknown, path = "usage", model?: unknown, ...more: unknown[]): Usage | undefined {
  if (value === undefined || value === null) return undefined;
  const fields = objectAt(value, path);
  const [input, output] = spellingOf(fields);
  const count: Counter = (figure, key) => {
    expect(figure, aCount, `${path}.${key}`, "invalid_message");
    return figure as number;
  };
  // Gemini leaves out a figure that is zero, and the AI SDK one that its provider did not report.
  const missing = [input, output].find((key) => key !== "candidatesTokenCount" && !valuesAt(fields, key).length);
  if (missing) {
    const isEmpty = Object.values(fields).every((figure) => isObject(figure ?? {}));
    if (isEmpty || "totalTokens" in fields || "trafficType" in fields) return undefined;
    count(fields[missing], missing);
  }
  const usage: Usage = { inputTokens: 0, outputTokens: 0 };
  addReport(usage, fields, count);
  const { cost, estimated } = fields;
  if (!isObject(cost ?? {}) && !isAmount(cost)) throw invalidField(cost, "a number, 0 or more", `${path}.cost`);
  expect(estimated ?? undefined, optional(aBoolean), `${path}.estimated`, "invalid_message");

  for (const report of objectsIn(more)) addReport(usage, report, countLeniently);
  const named = stringAt(fields, "model", path) || stringOrEmpty(model);
  if (named) usage.model = named;
  if (estimated) usage.estimated = true;
  return usage;
}

/** A report that names the provider, if this host's or framework's name for it shows that it sets its own prices. @internal */
export function servedBy(name: unknown): { provider?: string } {
  const provider = RESELLER.exec(stringOrEmpty(name))?.[0].toLowerCase();
  return provider ? { provider } : {};
}

/** A report of the web searches that were billed, among Responses items or in Gemini's metadata. @internal */
export function searchesIn(items: unknown, grounding?: unknown): { webSearches: number } {
  // Opening a page, or finding something in it, is free.
  const isSearch = ({ type, status, action }: Fields) =>
    type === "web_search_call" && status !== "failed" && (objectOrEmpty(action).type ?? "search") === "search";
  const queries = valuesAt(grounding, "webSearchQueries").flat();
  return { webSearches: objectsIn(items).filter(isSearch).length + queries.length };
}

function spellingOf(fields: Fields): (typeof SPELLINGS)[number] {
  if (isObject(fields.inputTokens)) return SPELLINGS[0];
  const isStated = (key: string) => valuesAt(fields, key).length > 0;
  return SPELLINGS.find(([input, output]) => isStated(input) || isStated(output)) ?? SPELLINGS[1];
}

function countsIn(fields: Fields, count: Counter): Record<string, number> {
  const figure = (path: string, key = path) =>
    valuesAt(fields, path).reduce(
      (sum: number, value) => (sum ? count(sum + count(value, key), key) : count(value, key)),
      0,
    );
  const counts: Record<string, number> = { ...NO_PARTS };
  for (const field in fields) {
    for (const [key, path] of PARTS_BY_FIELD.get(field) ?? [])
      counts[key] = Math.max(Number(counts[key]), figure(path, key));
  }

  const [inputKey, outputKey, totalKey] = spellingOf(fields);
  let input = figure(inputKey) + figure("toolUsePromptTokenCount");
  const output = figure(outputKey) + figure("thoughtsTokenCount");
  const total = figure(totalKey);
  // Anthropic and Bedrock leave the cache out of their input figure. Where it has been passed on so, the total shows it.
  const cache = Number(counts.cachedInputTokens) + Number(counts.cacheWriteTokens);
  const isCacheApart =
    (inputKey === "input_tokens" && figure("cache_read_input_tokens") + figure("cache_creation_input_tokens") > 0) ||
    figure("cacheReadInputTokens") + figure("cacheWriteInputTokens") > 0;
  if (isCacheApart || input + output + cache === total) input = count(input + cache, inputKey);
  counts.inputTokens = input;
  // Some count thinking in the total only.
  counts.outputTokens = Math.max(output, figure(inputKey) && total - input);

  // Anthropic bills these on top of the figures above.
  for (const { type, iterations: _, ...iteration } of objectsIn(fields.iterations)) {
    if (type !== "compaction" && type !== "advisor_message") continue;
    for (const [key, extra] of Object.entries(countsIn(iteration, count))) counts[key] = Number(counts[key]) + extra;
  }
  // The last event of a stream may repeat the parts of the input without the whole.
  return valuesAt(fields, inputKey).length ? counts : { ...counts, inputTokens: 0 };
}

/** With the user's own key, OpenRouter's `cost` is only its fee, and the provider bills the rest. */
function costIn({ cost, is_byok, cost_details }: Fields): number | undefined {
  const charged = isObject(cost) ? cost.total_cost : cost;
  const upstream = is_byok === true ? objectOrEmpty(cost_details).upstream_inference_cost : 0;
  return isAmount(charged) && isAmount(upstream) ? charged + upstream : undefined;
}

/**
 * What a dotted path leads to. In a list, a key reads each entry, as the Agents SDK has one for each request, or picks
 * the entries that are labelled with it, as `AUDIO` picks `{ modality: "AUDIO", tokenCount: 9 }`.
 */
function valuesAt(root: unknown, path: string): unknown[] {
  const keys = keysOf(path);
  if (isObject(root) && root[keys[0] ?? ""] === undefined) return [];
  let values = [root];
  for (const key of keys) {
    const next: unknown[] = [];
    for (const value of values) {
      for (const entry of Array.isArray(value) ? value : [value]) {
        const found = (entry?.modality ?? entry?.ttl) === key ? entry : entry?.[key];
        if (found !== undefined && found !== null) next.push(found);
      }
    }
    values = next;
  }
  return values;
}

function keysOf(path: string): string[] {
  const known = KEYS.get(path);
  if (known) return known;
  const keys = path.split(".");
  KEYS.set(path, keys);
  return keys;
}

function countLeniently(value: unknown): number {
  const whole = typeof value === "number" || typeof value === "string" ? Math.ceil(Number(value)) : 0;
  return Number.isSafeInteger(whole) && whole > 0 ? whole : 0;
}
