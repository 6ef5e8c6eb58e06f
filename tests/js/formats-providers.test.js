import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { GoogleGenAI } from "@google/genai";
import { Agent, Runner } from "@openai/agents";
import { LoopTermination, MaxToolCallTermination, toMessages } from "haltwise";
import { estimateInput } from "../../dist/call/estimate.js";
import { readCandidates, readGeminiContent } from "../../dist/formats/gemini/messages.js";
import { readUsage } from "../../dist/formats/usage.js";
import { MessageWriter } from "../../dist/formats/writer.js";
import { agentsModel } from "../support/framework-models.js";
import { clients, outputText, wire } from "../support/provider-clients.js";

const tokens = (inputTokens, outputTokens, more) => ({ inputTokens, outputTokens, ...more });
const chat = { prompt_tokens: 100, completion_tokens: 50, total_tokens: 150 };
const plain = { input_tokens: 100, output_tokens: 50 };
const responses = { ...plain, total_tokens: 150 };
const gemini = { promptTokenCount: 100, candidatesTokenCount: 50, totalTokenCount: 150 };
const converse = { inputTokens: 100, outputTokens: 50, totalTokens: 150 };

/** Runs `check` on the step that each library makes of the response. */
function throughEachClient(title, protocol, body, check, libraries = Object.keys(clients[protocol])) {
  for (const library of libraries) {
    const ask = clients[protocol][library];
    test(`${title} (${protocol}, ${library})`, async () => check(toMessages(await ask(body))[0]));
  }
}

describe("usage is what the provider bills", () => {
  const upstream = { cost_details: { upstream_inference_cost: 0.036 } };
  const iteration = (type, input_tokens, output_tokens) => ({ type, input_tokens, output_tokens });
  const web = (id, action) => ({ type: "web_search_call", id, status: "completed", action });
  const browsing = [
    web("a", { type: "search", query: "a" }),
    web("b", { type: "open_page", url: "https://example.com" }),
    web("c", { type: "search", query: "c" }),
    outputText("Hello"),
  ];

  for (const [title, protocol, usage, expected, more] of [
    ["nothing special", "chat", chat, tokens(100, 50), { service_tier: "default" }],
    ["thinking in the total only", "chat", { ...chat, total_tokens: 8150 }, tokens(100, 8050)],
    ["DeepSeek's cache", "chat", { ...chat, prompt_cache_hit_tokens: 60 }, tokens(100, 50, { cachedInputTokens: 60 })],
    ["the user's own key", "chat", { ...chat, cost: 0, is_byok: true, ...upstream }, tokens(100, 50, { cost: 0.036 })],
    ["the router's key", "chat", { ...chat, cost: 0.04, is_byok: false, ...upstream }, tokens(100, 50, { cost: 0.04 })],
    ["a fee alone is no cost", "chat", { ...chat, cost: 0, is_byok: true }, tokens(100, 50)],
    ["a cost in parts", "chat", { ...chat, cost: { total_cost: 0.02 } }, tokens(100, 50, { cost: 0.02 })],
    [
      "audio and cache writes",
      "chat",
      {
        ...chat,
        prompt_tokens_details: { audio_tokens: 70, cache_write_tokens: 10 },
        completion_tokens_details: { audio_tokens: 40 },
      },
      tokens(100, 50, { audioInputTokens: 70, audioOutputTokens: 40, cacheWriteTokens: 10 }),
    ],
    ["a tier", "responses", responses, tokens(100, 50, { serviceTier: "priority" }), { service_tier: "priority" }],
    ["searches, but not pages", "responses", responses, tokens(100, 50, { webSearches: 2 }), { output: browsing }],
    [
      "the cache and searches",
      "anthropic",
      {
        ...plain,
        cache_read_input_tokens: 1000,
        cache_creation_input_tokens: 300,
        cache_creation: { ephemeral_5m_input_tokens: 100, ephemeral_1h_input_tokens: 200 },
        server_tool_use: { web_search_requests: 5 },
        service_tier: "standard",
      },
      tokens(1400, 50, { cachedInputTokens: 1000, cacheWriteTokens: 300, cacheWrite1hTokens: 200, webSearches: 5 }),
    ],
    [
      "a compaction",
      "anthropic",
      { ...plain, iterations: [iteration("compaction", 9000, 700), iteration("message", 100, 50)] },
      tokens(9100, 750),
    ],
    [
      "iterations that the total has",
      "anthropic",
      { ...plain, iterations: [iteration("message", 40, 20), iteration("message", 60, 30)] },
      tokens(100, 50),
    ],
    [
      "thoughts",
      "gemini",
      { ...gemini, thoughtsTokenCount: 8000, cachedContentTokenCount: 60, totalTokenCount: 8150 },
      tokens(100, 8050, { cachedInputTokens: 60 }),
    ],
    [
      "grounding",
      "gemini",
      gemini,
      tokens(100, 50, { webSearches: 2 }),
      { groundingMetadata: { webSearchQueries: ["a", "b"] } },
    ],
    [
      "the cache",
      "converse",
      {
        ...converse,
        totalTokens: 1450,
        cacheReadInputTokens: 1000,
        cacheWriteInputTokens: 300,
        cacheDetails: [
          { ttl: "1h", inputTokens: 200 },
          { ttl: "5m", inputTokens: 100 },
        ],
      },
      tokens(1400, 50, {
        cachedInputTokens: 1000,
        cacheWriteTokens: 300,
        cacheWrite1hTokens: 200,
        provider: "bedrock",
      }),
    ],
  ]) {
    const body = wire[protocol](usage, undefined, more);
    throughEachClient(title, protocol, body, ({ usage: { model, ...figures } }) => {
      assert.deepEqual(figures, expected);
      // LangChain's messages from Gemini and Bedrock do not name the model.
      if (body.model) assert.equal(model, body.model);
    });
    if (!more) {
      test(`${title} (${protocol}, as the usage option)`, () => {
        const { provider: _, ...figures } = expected;
        assert.deepEqual(toMessages([], { usage })[0].usage, figures);
      });
    }
  }

  test("a cache that only the total includes is input, not thinking", () => {
    const usage = { ...plain, total_tokens: 1150, input_token_details: { cache_read: 1000 } };
    assert.deepEqual(toMessages([], { usage })[0].usage, tokens(1100, 50, { cachedInputTokens: 1000 }));
  });

  test("our own usage keeps every field", () => {
    const parts = { cachedInputTokens: 1, cacheWriteTokens: 3, cacheWrite1hTokens: 2, audioInputTokens: 4 };
    const names = { model: "m", provider: "mine", serviceTier: "flex" };
    const usage = tokens(10, 9, { ...parts, audioOutputTokens: 5, webSearches: 6, cost: 0, ...names, estimated: true });
    assert.deepEqual(toMessages({ source: "ada", content: "a", usage })[0].usage, usage);
  });

  test("the events of a stream give the figures that they have, and no others", () => {
    const start = { input_tokens: 4, cache_read_input_tokens: 100_000, output_tokens: 1 };
    assert.deepEqual(readUsage(start), tokens(100_004, 1, { cachedInputTokens: 100_000 }));
    const end = { ...start, input_tokens: null, output_tokens: 9 };
    assert.deepEqual(readUsage(end), { outputTokens: 9, cachedInputTokens: 100_000 });
    assert.deepEqual(readUsage({ prompt_tokens: Number.NaN, completion_tokens: "7", total_tokens: 90 }, null), {
      outputTokens: 7,
    });
  });
});

describe("finishReason is the provider's own word", () => {
  for (const [protocol, usage, ending, partial] of [
    ["chat", chat, "stop", undefined],
    ["chat", chat, "content_filter", true],
    ["anthropic", plain, "refusal"],
    ["anthropic", plain, "pause_turn"],
    ["anthropic", plain, "max_tokens", true],
    ["gemini", gemini, "RECITATION"],
    ["gemini", gemini, "MAX_TOKENS", true],
    ["converse", converse, "guardrail_intervened"],
  ]) {
    throughEachClient(ending, protocol, wire[protocol](usage, ending), (step) => {
      assert.equal(step.finishReason, ending);
      if (partial) assert.ok(step.partial);
    });
  }

  test("in Responses it is why the response is incomplete, or else its status", async () => {
    // The Agents SDK throws on these.
    for (const library of ["openai", "AI SDK 6", "AI SDK 7", "LangChain"]) {
      const [step] = toMessages(await clients.responses[library](wire.responses(responses, "max_output_tokens")));
      assert.deepEqual([step.finishReason, step.partial], ["max_output_tokens", true], library);
    }
    assert.equal(toMessages(wire.responses(responses, undefined, { status: "failed" }))[0].finishReason, "failed");
  });

  test("OpenAI's refusal is one, though it finishes as any reply does", () => {
    const choices = (refusal) => [{ message: { role: "assistant", content: null, refusal }, finish_reason: "stop" }];
    assert.equal(toMessages({ choices: choices("No.") })[0].finishReason, "refusal");
    assert.equal(toMessages({ choices: choices(null) })[0].finishReason, "stop");
    const output = [{ ...outputText(""), content: [{ type: "refusal", refusal: "No." }] }];
    assert.equal(toMessages({ output, status: "completed" })[0].finishReason, "refusal");
  });
});

describe("Responses items", () => {
  const call = (type, more) => ({ type, id: `${type}_1`, call_id: "a", status: "completed", ...more });
  // The AI SDK turns items into parts of its own, by the tools that it was given.
  const throughItemClients = (title, output, check) =>
    throughEachClient(title, "responses", wire.responses(responses, undefined, { output }), check, [
      "openai",
      "LangChain",
      "Agents SDK",
    ]);
  const action = { commands: ["ls"] };
  const operation = { type: "delete_file", path: "a.txt" };
  const output = [{ stdout: "a.txt", stderr: "", outcome: { type: "exit", exit_code: 0 } }];
  const hosted = call("shell_call", { action, environment: { type: "container_reference", container_id: "c" } });

  for (const [name, item, input] of [
    ["shell", call("shell_call", { action }), action],
    ["apply_patch", call("apply_patch_call", { operation }), operation],
    ["computer", call("computer_call", { action: { type: "wait" }, pending_safety_checks: [] }), { type: "wait" }],
  ]) {
    throughItemClients(`${name} is a tool call`, [item], (step) =>
      assert.match(`${step.type} ${step.calls[0].name}`, new RegExp(`^tool-call ${name}`)),
    );
    test(`${name} has its arguments and its result`, () => {
      const [step, answer] = toMessages([item, call(`${item.type}_output`, { output })]);
      assert.deepEqual(step.calls, [{ id: "a", name, arguments: input }]);
      assert.deepEqual(answer.results, [{ id: "a", name, content: output }]);
    });
  }

  test("a failed patch is an error, and a local shell's result has its call's id", () => {
    const [failed, local] = toMessages([
      call("apply_patch_call_output", { status: "failed", output: "No such file" }),
      { type: "local_shell_call_output", id: "b", output: "ok" },
    ]);
    assert.equal(failed.results[0].isError, true);
    assert.deepEqual(local.results, [{ id: "b", name: "local_shell", content: "ok" }]);
  });

  const items = [hosted, call("shell_call_output", { output }), outputText("Hello")];
  throughItemClients("a shell in the provider's container is no tool call", items, (step) =>
    assert.deepEqual([step.type, step.content], ["text", "Hello"]),
  );

  test("nor is it in a list", () => {
    assert.deepEqual(toMessages(items), [
      { type: "text", source: "assistant", role: "agent", content: "Hello", data: items.slice(0, 2) },
    ]);
  });

  test("an item of an unknown type is carried", () => {
    for (const item of [{ type: "program", code: "1" }, { type: "hologram", id: "holo_1" }, call("next_thing")]) {
      for (const input of [[item], { output: [item] }]) assert.deepEqual(toMessages(input)[0].data, [item]);
    }
    assert.deepEqual(toMessages([outputText("a"), { type: "hologram" }])[0].data, [{ type: "hologram" }]);
    assert.throws(() => toMessages([{ type: "invoice", total: 3 }]), { path: "input[0]" });
  });

  /** The outcome after each of these responses has been checked in turn, if there is one. */
  function outcomeOf(policy, outputs) {
    const monitor = policy.start();
    monitor.check({ source: "user", content: "Fix it" });
    for (const items of outputs) monitor.check(toMessages(items));
    return monitor.stop?.outcome;
  }
  const runs = (command, id) => [
    call("shell_call", { call_id: `${id}`, action: { commands: [command] } }),
    call("shell_call_output", { call_id: `${id}`, output }),
  ];
  const work = ["ls", "cat a.txt", "sed -i s/a/b/ a.txt", "npm test", "git diff", "git status"].map(runs);

  test("shell calls count as tool calls, and are a loop only if they repeat", () => {
    assert.equal(outcomeOf(new MaxToolCallTermination(2), work.slice(0, 2)), "limit");
    assert.equal(outcomeOf(new LoopTermination(), work), undefined);
    assert.equal(outcomeOf(new LoopTermination(), Array(6).fill("ls").map(runs)), "stuck");
  });

  test("a response that we cannot read is not a blank reply", () => {
    const sixOf = (make) => Array.from({ length: 6 }, (_, n) => [make(n)]);
    assert.equal(
      outcomeOf(
        new LoopTermination(),
        sixOf((n) => ({ type: "program", code: `step(${n})` })),
      ),
      undefined,
    );
    assert.equal(
      outcomeOf(
        new LoopTermination(),
        sixOf(() => outputText("")),
      ),
      "stuck",
    );
  });
});

describe("a screenshot of 500 kB in a tool's result is estimated as a picture", () => {
  const data = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(500_000, "pixels!")]).toString(
    "base64",
  );
  const image_url = `data:image/png;base64,${data}`;
  const block = { type: "image", source: { type: "base64", media_type: "image/png", data } };
  const output = { type: "content", value: [{ type: "image-data", mediaType: "image/png", data }] };
  for (const [name, result] of Object.entries({
    Anthropic: { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content: [block] }] },
    Responses: { type: "computer_call_output", call_id: "a", output: { type: "computer_screenshot", image_url } },
    "AI SDK": { role: "tool", content: [{ type: "tool-result", toolCallId: "a", toolName: "look", output }] },
    LangChain: { type: "tool", tool_call_id: "a", content: [{ type: "image_url", image_url: { url: image_url } }] },
  })) {
    test(name, () => {
      const estimate = estimateInput(toMessages([result]));
      assert.ok(estimate > 1000 && estimate < 5000, `${estimate}`);
    });
  }
});

test("an Agents SDK result brings its own usage, unless another is given", async () => {
  const { model } = agentsModel([{ text: "Hi.", usage: [12, 3] }]);
  const runner = new Runner({ tracingDisabled: true });
  const result = await runner.run(new Agent({ name: "a", model }), "Go.", { stream: true });
  await result.completed;
  assert.deepEqual(toMessages(result).at(-1).usage, { inputTokens: 12, outputTokens: 3 });
  const usage = { inputTokens: 1, outputTokens: 1 };
  assert.deepEqual(toMessages(result, { usage }).at(-1).usage, usage);
});

test("Mistral's thinking is a list", () => {
  const thinking = [
    { type: "text", text: "H" },
    { type: "text", text: "m" },
  ];
  const messages = toMessages({ role: "assistant", content: [{ type: "thinking", thinking }, "Yes"] });
  assert.deepEqual(
    messages.map(({ type, content }) => `${type} ${content}`),
    ["reasoning Hm", "text Yes"],
  );
});

test("Gemini's own responses and contents", async () => {
  const parts = [{ text: "Hm", thought: true }, { text: "Looking." }, { functionCall: { name: "f", args: { a: 1 } } }];
  const audio = [
    { modality: "TEXT", tokenCount: 10 },
    { modality: "AUDIO", tokenCount: 90 },
  ];
  const usage = { ...gemini, promptTokensDetails: audio, toolUsePromptTokenCount: 20, totalTokenCount: 170 };
  const fetch = async () => Response.json(wire.gemini(usage, "STOP", { content: { role: "model", parts } }));
  const { models } = new GoogleGenAI({ apiKey: "scripted", httpOptions: { fetch } });

  const out = new MessageWriter("ada");
  readCandidates(await models.generateContent({ model: "m", contents: "Hi" }), out, "response");
  readGeminiContent(
    { role: "user", parts: [{ functionResponse: { name: "f", response: { error: "No" } } }] },
    out,
    "content",
  );
  readCandidates(
    { promptFeedback: { blockReason: "SAFETY" }, usageMetadata: { promptTokenCount: 7 } },
    out,
    "response",
  );
  const [thought, step, answer, blocked] = out.end();
  assert.deepEqual(
    [thought.content, step.content, step.calls],
    ["Hm", "Looking.", [{ id: "f", name: "f", arguments: { a: 1 } }]],
  );
  assert.deepEqual(step.usage, tokens(120, 50, { audioInputTokens: 90, model: "gemini-2.5-flash" }));
  assert.deepEqual(answer.results, [{ id: "f", name: "f", content: { error: "No" }, isError: true }]);
  assert.deepEqual([blocked.finishReason, blocked.usage], ["SAFETY", tokens(7, 0)]);
});
