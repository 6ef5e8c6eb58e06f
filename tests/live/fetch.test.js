/** `monitoredFetch` against the real model that the environment names, through each provider's own client. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MaxStepTermination, TokenUsageTermination } from "haltwise";
import { monitoredFetch } from "haltwise/fetch";
import OpenAI from "openai";
import { CLIENTS } from "../support/protocol-clients.js";
import { apiKey, baseUrl, model, protocols } from "./environment.js";
import { assertServerStopped } from "./slots.js";

const task = "Write a story of at least three thousand words about a lighthouse keeper. Begin at once.";
const CAPS = { chat: "max_tokens", responses: "max_output_tokens", anthropic: "max_tokens" };

const clients = {
  ...CLIENTS,
  // llama.cpp's events have no `output_index`, without which the client's `responses.stream()` throws.
  responses:
    (fetch, { task: input, ...options }) =>
    async (fields) => {
      const reply = await new OpenAI({ fetch, ...options }).responses.create({ input, ...fields });
      if (!fields.stream) return { text: reply.output_text };
      let [text, last] = [""];
      for await (last of reply) if (last.type === "response.output_text.delta") text += last.delta;
      assert.equal(last.response.output.at(-1).content[0].text, text, "the last event repeats the text");
      return { text };
    },
};

for (const protocol of protocols) {
  const baseURL = protocol === "anthropic" ? baseUrl.replace(/\/v1\/?$/, "") : baseUrl;

  async function tellStory(t, policy, fields, options) {
    const monitor = policy.start();
    const warnings = [];
    monitor.subscribe(({ type, cause }) => type === "warning" && cause.name && warnings.push(cause.reason));
    const ask = clients[protocol](monitoredFetch(monitor, options), { task, apiKey: apiKey ?? "none", baseURL });
    const { text } = await ask({ model, temperature: 0, tools: undefined, ...fields });
    t.diagnostic(`${JSON.stringify(monitor.usage)}; ${JSON.stringify(text.slice(0, 80))}`);
    assert.deepEqual(warnings, []);
    assert.match(text, /^\s*[^[\s].*\s/s, "the model's own words reach the client");
    return { monitor, ask };
  }

  describe(protocol, () => {
    for (const stream of [true, false]) {
      test(`a ${stream ? "streamed" : "whole"} response is charged what the server reports`, async (t) => {
        const { monitor } = await tellStory(t, new MaxStepTermination(5), { stream, [CAPS[protocol]]: 16 });
        const { inputTokens, outputTokens, estimated } = monitor.usage;
        assert.ok(inputTokens > 15 && outputTokens === 16 && !estimated);
      });
    }

    test("a token limit is passed on as the request's cap", async (t) => {
      const { monitor } = await tellStory(t, new TokenUsageTermination({ maxOutputTokens: 20 }), { stream: true });
      assert.equal((await monitor.tryComplete()).stop.causes[0].condition, "tokenUsage");
      assert.ok(monitor.usage.outputTokens <= 25);
    });

    test("a token limit cuts a response whose cap is ignored, and the next request is refused", async (t) => {
      const uncapped = (url, init) =>
        fetch(url, { ...init, body: JSON.stringify({ ...JSON.parse(init.body), [CAPS[protocol]]: 2000 }) });
      const policy = new TokenUsageTermination({ maxOutputTokens: 20 });
      const fields = { stream: true, [CAPS[protocol]]: 2000 };
      const { monitor, ask } = await tellStory(t, policy, fields, { fetch: uncapped });
      assert.deepEqual([monitor.stop.outcome, monitor.stop.causes[0].condition], ["limit", "tokenUsage"]);
      assert.ok(
        monitor.usage.estimated && monitor.usage.outputTokens <= 25,
        "the stream was cut before its usage came",
      );
      await assertServerStopped(t, monitor.usage);
      await assert.rejects(ask({ model }), { status: 402 });
    });
  });
}
