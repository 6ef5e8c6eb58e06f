/** The cap that a budget puts on a request. The servers are scripted, after the errors that providers send. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { TokenUsageTermination } from "haltwise";
import { ask, connect, refusal, sent } from "../support/chat-client.js";
import { chunk, DONE } from "../support/chat-server.js";
import { chatTeam, verdict } from "../support/chat-team.js";

const caps = (server) => server.requests.map(({ body }) => body.max_tokens ?? body.max_completion_tokens);

describe("the output cap", () => {
  const local = "http://127.0.0.1/v1";
  for (const [name, options, left, expected] of [
    ["has the newer name for OpenAI", {}, 50, { max_completion_tokens: 50 }],
    ["and for Azure", { baseUrl: "https://x.openai.azure.com/openai/v1" }, 50, { max_completion_tokens: 50 }],
    ["and the older elsewhere", { baseUrl: local }, 50, { max_tokens: 50 }],
    ["or the name given", { maxTokensField: "max_tokens" }, 50, { max_tokens: 50 }],
    ["is the budget if that is smaller", { body: { max_tokens: 99 } }, 50, { max_tokens: 50 }],
    ["or else body's", { baseUrl: local, body: { max_completion_tokens: 9 } }, 50, { max_completion_tokens: 9 }],
    ["is body's without a budget", { body: { max_tokens: 99 } }, undefined, { max_tokens: 99 }],
    ["is the budget if body has -1", { body: { max_tokens: -1 } }, 50, { max_tokens: 50 }],
    ["can be removed", { baseUrl: local, body: { max_tokens: null } }, 50, {}],
  ]) {
    test(name, async () => {
      const { body } = await sent(options, { maxOutputTokens: left });
      assert.deepEqual(Object.fromEntries(Object.entries(body).filter(([key]) => key.startsWith("max"))), expected);
    });
  }
});

describe("a cap that is refused as too large is lowered", () => {
  const context = "This model's maximum context length is 16384 tokens.";
  const inStream = (message) => ({ events: [{ error: { message, code: 400 } }, DONE] });
  const inErrorEvent = (message) => ({ events: [`event: error\ndata: ${message}\n\n`] });

  // Each server takes at most `most`, and the prompt has 1,000 tokens.
  for (const [name, most, refuse, expected] of [
    [
      "OpenAI's model",
      16_384,
      () => refusal("max_tokens is too large. This model supports at most 16384 completion tokens"),
      [16_384],
    ],
    ["Groq's model", 8192, () => refusal("`max_tokens` must be less than or equal to `8192`"), [8192]],
    ["DeepSeek's model", 8192, () => refusal("the valid range of max_tokens is [1, 8192]", 422), [8192]],
    ["Anthropic's model", 8192, (cap) => refusal(`max_tokens: ${cap} > 8192, which is the maximum allowed`), [8192]],
    ["a range with both ends", 8192, () => refusal("max_tokens must be at least 1 and at most 8192"), [8192]],
    ["an unsupported value", 8192, () => refusal("This max_tokens is not supported: the limit is 8192"), [8192]],
    ["no stated limit", 8192, () => refusal("max_tokens is limited for this model", 416), [32_000, 16_000, 8000]],
    [
      "OpenAI's rate",
      29_000,
      (cap) => refusal(`Request too large for m on tokens per min (TPM): Limit 30000, Requested ${cap + 1000}.`, 429),
      [7500],
    ],
    [
      "Groq's rate",
      5000,
      (cap) => refusal(`Request too large for m on tokens per minute (TPM): Limit 6000, Requested ${cap + 1000}`, 413),
      [4000],
    ],
    [
      "OpenRouter's credit",
      3284,
      (cap) =>
        refusal(
          `This request requires more credits, or fewer max_tokens. You requested up to ${cap} tokens, but can only afford 3284.`,
          402,
        ),
      [3284],
    ],
    ["the context", 15_384, (cap) => refusal(`${context} However, you requested ${cap + 1000} tokens`), [15_384]],
    [
      "Anthropic's context",
      15_384,
      (cap) => refusal(`input length and max_tokens exceed context limit: 1000 + ${cap} > 16384`),
      [15_384],
    ],
    ["vLLM's context", 15_384, () => refusal(`${context} Your request has 1000 input tokens`), [15_384]],
    [
      "a prompt that vLLM did not count to its end",
      15_384,
      (cap) =>
        refusal(
          `${context} However, you requested ${cap} output tokens and your prompt contains at least ${Math.max(16_385 - cap, 1)} input tokens`,
        ),
      [16_384, 16_000, 8000],
    ],
    [
      "SGLang's context, inside a 200",
      15_384,
      (cap) =>
        inStream(
          `Requested token count exceeds the model's maximum context length of 16384 tokens. You requested a total of ${cap + 1000} tokens`,
        ),
      [15_384],
    ],
    ["an error event inside a 200", 8192, () => inErrorEvent("max_tokens must be at most 8192"), [8192]],
  ]) {
    test(name, async (t) => {
      const script = ({ max_tokens: cap }) => (cap > most ? refuse(cap) : "Hi");
      const { llm, server } = await connect(t, script, { maxRetries: 0 });
      for (const maxOutputTokens of [50_000, 50]) assert.ifError((await ask(llm, { maxOutputTokens })).error);
      assert.deepEqual(
        server.requests.map(({ body }) => body.max_tokens),
        [50_000, ...expected, 50],
      );
    });
  }

  test("for good if the model set the limit, but not if the prompt did", async (t) => {
    for (const [message, expected] of [
      ["max_tokens must be at most 16384", [50_000, 16_384, 16_384, undefined]],
      [context, [50_000, 16_384, 40_000, undefined]],
    ]) {
      const { llm, server } = await connect(t, [refusal(message), "Hi"]);
      for (const maxOutputTokens of [50_000, 40_000, undefined]) await ask(llm, { maxOutputTokens });
      assert.deepEqual(caps(server), expected);
    }
  });

  for (const [name, reply, code] of [
    [
      "a prompt that is too long by itself",
      refusal(`${context} However, your messages resulted in 20000 tokens. Please reduce them.`),
      "model_error",
    ],
    [
      "a prompt that is over the rate by itself",
      refusal("Request too large on tokens per min (TPM): Limit 30000, Requested 65000", 429),
      "model_rate_limit",
    ],
    [
      "a rate that other calls have used up",
      refusal("Rate limit reached on tokens per min (TPM): Limit 200000, Used 199000, Requested 6000", 429),
      "model_rate_limit",
    ],
    ["an empty account", refusal("Insufficient credits", 402), "model_quota"],
    ["another field", refusal("temperature is too high: the maximum is 2"), "model_error"],
    ["an error after some output", { events: [chunk({ content: "So far" }), { error: context }] }, "model_error"],
  ]) {
    test(`but not for ${name}`, async (t) => {
      const { llm, server } = await connect(t, [reply], { maxRetries: 0 });
      assert.equal((await ask(llm, { maxOutputTokens: 5000 })).error.code, code);
      assert.deepEqual(caps(server), [5000]);
    });
  }

  test("a few times at most, and a failure teaches nothing", async (t) => {
    const { llm, server } = await connect(t, ({ max_tokens: cap }) => refusal(`max_tokens must be at most ${cap - 1}`));
    for (const _ of [1, 2]) assert.equal((await ask(llm, { maxOutputTokens: 500 })).error.code, "model_error");
    assert.deepEqual([caps(server).length, caps(server)[9]], [18, 500]);
  });

  test("unless it is the cap in body", async (t) => {
    const { llm, server } = await connect(t, [refusal("max_tokens is too large")], { body: { max_tokens: 99_999 } });
    assert.match((await ask(llm, { maxOutputTokens: 900_000 })).error.message, /too large/);
    assert.deepEqual(caps(server), [99_999]);
  });
});

for (const [least, message] of [
  [16, "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got 5 instead."],
  [16, "max_tokens is too small"],
  [32, "max_tokens must be at least 32"],
]) {
  test(`a cap that is too small is raised, for that request alone: ${message}`, async (t) => {
    const { llm, server } = await connect(t, (body) => (body.max_tokens < least ? refusal(message) : "Hi"));
    for (const maxOutputTokens of [5, 9000]) assert.ifError((await ask(llm, { maxOutputTokens })).error);
    assert.deepEqual(caps(server), [5, least, 9000]);
  });
}

for (const [refused, taken, message] of [
  ["max_tokens", "max_completion_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."],
  ["max_completion_tokens", "max_tokens", "Unrecognized request argument supplied: max_completion_tokens"],
]) {
  test(`where ${refused} is refused, the cap is ${taken} from then on`, async (t) => {
    const script = (body) => (body[refused] ? refusal(message) : "Hi");
    const { llm, server } = await connect(t, script, { maxTokensField: refused });
    for (const maxOutputTokens of [5, 40])
      assert.equal((await ask(llm, { maxOutputTokens })).step.usage.estimated, undefined);
    assert.deepEqual(
      server.requests.map(({ body }) => body[taken]),
      [undefined, 5, 40],
    );
  });
}

test("a budget for thinking is lowered to fit under the cap, or left out", async () => {
  const thinking = (budget_tokens) => ({ type: "enabled", budget_tokens });
  const body = { max_tokens: 32_000, thinking: thinking(30_000), reasoning: { max_tokens: 30_000 } };
  for (const [maxOutputTokens, budget] of [[undefined, 30_000], [31_000, 30_000], [8000, 4000], [2000, 1024], [1024]]) {
    const fields = (await sent({ body }, { maxOutputTokens })).body;
    assert.deepEqual([fields.thinking, fields.reasoning?.max_tokens], [budget && thinking(budget), budget]);
  }
});

test("OpenAI's 400 for a response that reached the cap is a cut response, which is paid for", async (t) => {
  const reached = refusal("Could not finish the message because max_tokens or model output limit was reached.");
  const { team, server } = await chatTeam(t, [reached], new TokenUsageTermination({ maxOutputTokens: 300 }));
  const result = await team.run({ task: "Go" });
  assert.deepEqual([verdict(result), result.error, caps(server)], ["limit tokenUsage", undefined, [300]]);
  assert.deepEqual([result.usage.outputTokens, result.usage.inputTokens > 0], [300, true]);
});
