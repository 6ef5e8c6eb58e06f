/** Usage as OpenAI, Anthropic, the AI SDK, LangChain, AutoGen or we ourselves write it. */

import { aBoolean, aCount, expect, isObject, optional } from "../core/arguments.js";
import type { Usage } from "../core/shapes.js";
import { annex, type Fields, objectAt, text, wrong } from "./fields.js";

/** The names of the input, output and total figures. */
const SPELLINGS = [
  ["inputTokens", "outputTokens", "totalTokens"],
  ["prompt_tokens", "completion_tokens", "total_tokens"],
  ["input_tokens", "output_tokens", "total_tokens"],
  ["promptTokens", "completionTokens", "totalTokens"],
] as const;

/**
 * Answers `undefined` where the tool says that it does not know, and throws for a figure that cannot be true.
 * `model` is used if it is a string and the usage names none.
 * @internal
 */
export function toUsage(value: unknown, path = "usage", model?: unknown): Usage | undefined {
  if (value === undefined || value === null) return undefined;
  const fields = flatten(objectAt(value, path));
  const stated = (key: string) => fields[key] !== undefined && fields[key] !== null;
  const [input, output, total] = SPELLINGS.find((keys) => stated(keys[0]) || stated(keys[1])) ?? SPELLINGS[0];
  // The AI SDK leaves out whatever its provider did not report.
  const isUnknown =
    "totalTokens" in fields || Object.keys(fields).every((key) => !stated(key) || isObject(fields[key]));
  if (isUnknown && !(stated(input) && stated(output))) return undefined;

  const count = (figure: unknown, key: string): number => {
    expect(figure, aCount, `${path}.${key}`, "invalid_message");
    return figure as number;
  };
  const extra = (key: string) => count(fields[key] ?? 0, key);
  const usage: Usage = { inputTokens: count(fields[input], input), outputTokens: count(fields[output], output) };
  // Gemini counts thinking in the total only.
  usage.outputTokens = Math.max(usage.outputTokens, input === "prompt_tokens" ? extra(total) - usage.inputTokens : 0);
  // Only Anthropic leaves the cache out of its input figure.
  if (input === "input_tokens") {
    const cache = extra("cache_read_input_tokens") + extra("cache_creation_input_tokens");
    usage.inputTokens = count(usage.inputTokens + cache, input);
  }
  const countCached = (figure: unknown) => count(figure ?? 0, "cachedInputTokens");
  const cached = cachedIn(fields).reduce((sum: number, figure) => countCached(sum + countCached(figure)), 0);
  if (cached) usage.cachedInputTokens = cached;

  const { cost, estimated } = fields;
  if (typeof cost === "number" && cost >= 0 && cost < Infinity) usage.cost = cost;
  else if (stated("cost") && !isObject(cost)) throw wrong(cost, "a number, 0 or more", `${path}.cost`);
  const named = text(fields, "model", path) || model;
  if (named && typeof named === "string") usage.model = named;
  expect(estimated ?? undefined, optional(aBoolean), `${path}.estimated`, "invalid_message");
  if (estimated) usage.estimated = true;
  return usage;
}

/** The AI SDK's providers nest each figure beside its parts. */
function flatten(fields: Fields): Fields {
  const { inputTokens: input, outputTokens: output } = fields;
  if (!isObject(input) || !isObject(output)) return fields;
  return { inputTokens: input.total, outputTokens: output.total, totalTokens: 0, cachedInputTokens: input.cacheRead };
}

function cachedIn(fields: Fields): unknown[] {
  const details = fields.prompt_tokens_details ?? fields.input_tokens_details ?? fields.inputTokensDetails;
  // OpenAI Agents has a list, with an entry for each request.
  if (Array.isArray(details)) return details.map((entry) => annex(entry).cached_tokens);
  return [
    fields.cachedInputTokens ??
      fields.cache_read_input_tokens ??
      annex(details).cached_tokens ??
      annex(fields.inputTokenDetails).cacheReadTokens ??
      annex(fields.input_token_details).cache_read,
  ];
}
