/** `genaiPricing`, against what its library works out from the provider's raw response. The responses are scripted. */

import assert from "node:assert/strict";
import { describe, mock, test } from "node:test";
import { calcPrice, extractUsage, findProvider } from "@pydantic/genai-prices";
import { toMessages } from "haltwise";
import { genaiPricing } from "haltwise/prices";
import { ask, replaying } from "../support/chat-client.js";
import { chunk, sse } from "../support/chat-server.js";
import { BEDROCK_MODEL, clients, outputText, wire } from "../support/provider-clients.js";

// Prices go by the date, and some by the hour.
mock.timers.enable({ apis: ["Date"], now: Date.UTC(2026, 11, 1, 12) });

/** By protocol, the library's names for the provider and for its format. */
const SOURCES = {
  chat: ["openai", "chat"],
  responses: ["openai", "responses"],
  anthropic: ["anthropic"],
  gemini: ["google"],
  converse: ["aws"],
};
const tokens = { inputTokens: 10_000, outputTokens: 1000 };
const units = { input_tokens: 10_000, output_tokens: 1000 };

function assertClose(actual, expected) {
  assert.ok(expected > 0 && Math.abs(actual - expected) <= expected / 100, `${actual} is not within 1% of ${expected}`);
}

describe("the cost is the bill", () => {
  const chat = { prompt_tokens: 10_000, completion_tokens: 1000, total_tokens: 11_000 };
  const responses = { ...units, total_tokens: 11_000 };
  const gemini = { promptTokenCount: 10_000, candidatesTokenCount: 1000, totalTokenCount: 11_000 };
  const written = (minutes, hour) => ({
    ...units,
    cache_creation_input_tokens: minutes + hour,
    cache_creation: { ephemeral_5m_input_tokens: minutes, ephemeral_1h_input_tokens: hour },
  });
  const audio = { prompt_tokens_details: { audio_tokens: 9000 }, completion_tokens_details: { audio_tokens: 800 } };
  const search = (id) => ({ type: "web_search_call", id, status: "completed", action: { type: "search", query: id } });
  const searches = { output: [search("a"), search("b"), outputText("Hello")] };
  const cached = { cacheReadInputTokens: 50_000, cacheWriteInputTokens: 20_000 };

  // The library reads neither a tier nor OpenAI's searches from a response, so it is told of them.
  for (const [title, protocol, usage, more, told] of [
    ["plain tokens", "chat", chat],
    ["cache reads", "chat", { ...chat, prompt_tokens_details: { cached_tokens: 8000 } }],
    ["audio", "chat", { ...chat, ...audio }, { model: "gpt-audio" }],
    ["the priority tier", "responses", responses, { service_tier: "priority" }],
    ["the flex tier", "responses", responses, { service_tier: "flex" }],
    ["searches", "responses", responses, searches, { web_searches: 2 }],
    ["cache reads", "anthropic", { ...units, cache_read_input_tokens: 100_000 }],
    ["writes for five minutes", "anthropic", written(100_000, 0)],
    ["writes for an hour", "anthropic", written(20_000, 80_000)],
    ["a prompt that is long only with its cache", "anthropic", { ...units, cache_read_input_tokens: 195_000 }],
    ["a long prompt", "anthropic", { ...units, input_tokens: 300_000 }],
    ["five searches", "anthropic", { ...units, server_tool_use: { web_search_requests: 5 } }],
    [
      "thoughts",
      "gemini",
      { ...gemini, thoughtsTokenCount: 8000, cachedContentTokenCount: 6000, totalTokenCount: 19_000 },
    ],
    ["the cache", "converse", { inputTokens: 10_000, outputTokens: 1000, totalTokens: 81_000, ...cached }],
  ]) {
    const body = wire[protocol](usage, undefined, more);
    const [providerId, format] = SOURCES[protocol];
    const raw = extractUsage(findProvider({ providerId }), body, format);
    const model = raw.model ?? BEDROCK_MODEL;
    const priceContext = body.service_tier && { service_tier: body.service_tier };
    const bill = calcPrice({ ...raw.usage, ...told }, model, { providerId, priceContext }).total_price;

    for (const [library, answer] of Object.entries(clients[protocol])) {
      test(`${title} (${protocol}, ${library})`, async () => {
        const [step] = toMessages(await answer(body));
        // LangChain's messages from Gemini and Bedrock do not name the model.
        assertClose(genaiPricing({ ...(!body.model && { model }), ...step.usage }), bill);
      });
    }
    if (protocol !== "chat") continue;
    test(`${title} (OpenAIChat)`, async () => {
      const { step } = await ask(replaying([sse(chunk({ content: "Hello" }, "stop"), { usage })], { model }));
      assertClose(genaiPricing(step.usage), bill);
    });
  }

  test("Gemini's audio", () => {
    const body = wire.gemini({ ...gemini, promptTokensDetails: [{ modality: "AUDIO", tokenCount: 9000 }] });
    const raw = extractUsage(findProvider({ providerId: "google" }), body);
    const [{ usage }] = toMessages([], { usage: body.usageMetadata });
    for (const model of ["gemini-2.5-flash", "gemini-2.5-pro"]) {
      assertClose(genaiPricing({ ...usage, model }), calcPrice(raw.usage, model).total_price);
    }
  });

  test("a tier changes it", () => {
    const [batch, standard, priority] = ["batch", undefined, "priority"].map((serviceTier) =>
      genaiPricing({ ...tokens, model: "gpt-5", serviceTier }),
    );
    assert.ok(batch < standard && standard < priority);
  });
});

describe("a model is known by the name that its router or cloud gives it", () => {
  for (const [model, listed, providerId, provider] of [
    ["claude-sonnet-4-5@20250929", "claude-sonnet-4-5", "google"],
    ["openai/gpt-4o", "gpt-4o", "openai"],
    ["openrouter/openai/gpt-4o", "openai/gpt-4o", "openrouter"],
    ["models/gemini-2.5-pro", "gemini-2.5-pro", "google"],
    ["google/gemma-3-27b-it", "google/gemma-3-27b-it", "openrouter"],
    [BEDROCK_MODEL, BEDROCK_MODEL, "aws"],
    [`bedrock/${BEDROCK_MODEL}`, BEDROCK_MODEL, "aws"],
    [`arn:aws:bedrock:us-east-1:1:inference-profile/${BEDROCK_MODEL}`, BEDROCK_MODEL, "aws"],
    ["@cf/deepseek-ai/deepseek-r1-distill-qwen-32b", "@cf/deepseek-ai/deepseek-r1-distill-qwen-32b", "cloudflare"],
    ["codex-mini-latest", "codex-mini", "openai"],
    ["sonar-pro", "sonar-pro", "perplexity"],
    ["openai/gpt-oss-120b", "openai/gpt-oss-120b", "groq", "groq"],
    ["gpt-4o", "gpt-4o", "azure", "azure"],
  ]) {
    test(`${model} from ${providerId}`, () =>
      assertClose(genaiPricing({ ...tokens, model, provider }), calcPrice(units, listed, { providerId }).total_price));
  }

  test("a dated release may be dearer", () => {
    const cost = (model) => genaiPricing({ ...tokens, model });
    assert.ok(cost("gpt-4o-2024-05-13") > cost("gpt-4o"));
    assert.equal(cost("gpt-4o-2024-08-06"), cost("gpt-4o"));
  });
});

describe("a cost that cannot be known is null, never a low figure", () => {
  for (const [title, known, unknown] of [
    ["no model", { model: "gpt-4o" }, { model: undefined }],
    ["a model that is not listed", { model: "gpt-4o" }, { model: "llama3.2" }],
    ["a host that does not list the model", { model: "gpt-4o" }, { provider: "groq" }],
    ["searches", { model: "deepseek-chat" }, { webSearches: 1 }],
    ["audio that is listed only as text", { model: "gpt-4o-audio-preview" }, { audioInputTokens: 9000 }],
    ["writes for an hour", { model: "claude-3-opus@20240229", cacheWriteTokens: 9 }, { cacheWrite1hTokens: 9 }],
    ["a premium tier", { model: "gpt-4o", provider: "azure" }, { serviceTier: "priority" }],
    ["output that may be pictures", { model: "gemini-2.5-flash" }, { model: "gemini-2.5-flash-image" }],
  ]) {
    test(title, () => {
      assert.ok(genaiPricing({ ...tokens, ...known }) > 0);
      assert.equal(genaiPricing({ ...tokens, ...known, ...unknown }), null);
    });
  }
});

test("parts that overlap, or exceed their whole, still have a price", () => {
  for (const [model, parts] of [
    ["gemini-2.5-flash", ["cachedInputTokens", "cacheWriteTokens", "audioInputTokens"]],
    ["gpt-audio", ["cachedInputTokens", "audioInputTokens", "audioOutputTokens"]],
    ["claude-sonnet-4-5", ["cachedInputTokens", "cacheWriteTokens", "cacheWrite1hTokens"]],
  ]) {
    let usages = [{ ...tokens, model }];
    for (const part of parts)
      usages = usages.flatMap((usage) => [0, 6000, 20_000].map((count) => ({ ...usage, [part]: count })));
    for (const usage of usages) assert.ok(genaiPricing(usage) > 0, JSON.stringify(usage));
  }
});
