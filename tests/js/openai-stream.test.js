import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { ask, connect, replaying, request } from "../support/chat-client.js";
import { chunk, DONE, sse, usageChunk } from "../support/chat-server.js";
import { seeded } from "../support/random.js";

const capture = (name) => readFileSync(new URL(`../fixtures/wire/${name}.sse`, import.meta.url));
const say = (content) => chunk({ content });
const STOP = chunk({}, "stop");
const read = (...events) => ask(replaying([sse(...events)]));

test("a response is deltas, then reasoning, then one step with the usage", async (t) => {
  const { llm } = await connect(t, [{ reasoning: "Let me see", text: "Hi there", usage: [12, 5] }]);
  const { deltas, messages } = await ask(llm);
  assert.deepEqual(deltas.slice(2), [
    { source: "ada", kind: "reasoning", text: " see" },
    { source: "ada", kind: "text", text: "Hi" },
    { source: "ada", kind: "text", text: " there" },
  ]);
  const usage = { inputTokens: 12, outputTokens: 5, model: "scripted" };
  assert.deepEqual(messages, [
    { type: "reasoning", source: "ada", role: "agent", content: "Let me see" },
    { type: "text", source: "ada", role: "agent", content: "Hi there", finishReason: "stop", usage },
  ]);
  assert.equal(llm.model, "scripted");
});

describe("llama.cpp's own output", () => {
  const replay = (name) => ask(replaying([capture(name)]));

  test("text", async () => {
    const { step, said } = await replay("text");
    assert.equal(step.content, said.text);
    assert.ok(step.content && !step.partial && !step.usage.estimated);
  });

  test("a tool call", async () => {
    const { step, said } = await replay("tool-call");
    const call = { id: "sHWiaWtD9zXnjgv0vNGmJi6O68uRgkqs", name: "get_weather", arguments: '{"city": "Paris"}' };
    assert.deepEqual(step.calls, [call]);
    assert.deepEqual(step.usage, { inputTokens: 280, outputTokens: 31, cachedInputTokens: 279, model: "scripted" });
    assert.deepEqual(said, { "tool-call": call.name + call.arguments });
  });

  test("text cut by the cap", async () => assert.equal((await replay("length")).step.partial, true));

  test("a call cut by the cap", async () => {
    const { step } = await replay("tool-call-length");
    assert.deepEqual([step.type, step.calls, step.partial], ["text", undefined, true]);
  });

  test("no usage", async () => {
    const { usage } = (await replay("no-usage")).step;
    assert.ok(usage.estimated && usage.inputTokens > 0 && usage.outputTokens > 0);
  });

  test("an error after some text", async () => {
    const { error, said, messages } = await replay("error-in-stream");
    assert.match(error.message, /Context size has been exceeded/);
    assert.ok(said.text.endsWith(" Earth"));
    assert.deepEqual(messages, []);
  });
});

describe("framing", () => {
  const call = { index: 0, id: "c", function: { name: "f", arguments: '{"é":"😀"}' } };
  const body = sse(
    "\ufeff: a comment\n\n",
    { choices: [], prompt_filter_results: [] },
    say("<think>思</think>a😀"),
    'data:{"choices":\ndata: [{"delta":{"content":"é"}}]}\n\n',
    "event: ping\ndata: hello\n\ndata:\n\n",
    { choices: [{ delta: null }] },
    chunk({ tool_calls: [call] }, "tool_calls"),
    usageChunk(3, 4),
    DONE,
  );

  for (const ending of ["\n", "\r\n", "\r"]) {
    test(`lines that end in ${JSON.stringify(ending)}, split at every byte`, async () => {
      const bytes = Buffer.from(body.replaceAll("\n", ending));
      const whole = await ask(replaying([bytes]));
      assert.deepEqual(whole.said, { reasoning: "思", text: "a😀é", "tool-call": 'f{"é":"😀"}' });
      assert.equal(whole.step.usage.outputTokens, 4);
      for (let at = 1; at < bytes.length; at++) {
        assert.deepEqual(await ask(replaying([bytes.subarray(0, at), bytes.subarray(at)])), whole, `at ${at}`);
      }
    });
  }

  test("a byte to a write, over a socket", async (t) => {
    const splitAt = Array.from({ length: Buffer.byteLength(body) - 1 }, (_, at) => at + 1);
    const { llm } = await connect(t, [{ body, splitAt }]);
    assert.deepEqual(await ask(llm), await ask(replaying([body])));
  });

  test("a body that ends at any byte before its finish reason is an error, with no message", async () => {
    const bytes = Buffer.from(body);
    for (let at = 0; at < bytes.indexOf('"tool_calls"}]}') + 15; at++) {
      const { error, messages } = await ask(replaying([bytes.subarray(0, at)]));
      assert.deepEqual([error?.code, messages], ["model_response", []], `at ${at}`);
    }
  });

  for (const [name, events] of Object.entries({
    "a finish reason without [DONE]": [say("Hi"), STOP],
    "[DONE] without a finish reason": [say("Hi"), DONE],
    "no blank line at the end": [say("Hi"), sse(STOP).trimEnd()],
    "a usage event that is cut": [say("Hi"), STOP, 'data: {"usage":{"pro'],
    "rubbish after [DONE]": [say("Hi"), DONE, "data: <<<\n\n"],
    "a second choice": [say("Hi"), { choices: [{ index: 1, delta: { content: "No" } }] }, STOP],
    "a refusal": [chunk({ content: null, refusal: "Hi" }), STOP],
    "content in parts": [say([{ type: "text", text: "Hi" }]), STOP],
    "a null error": [{ ...say("Hi"), error: null }, STOP],
  })) {
    test(`${name} is accepted`, async () => assert.equal((await read(...events)).step.content, "Hi"));
  }

  test("[DONE] ends the response though the connection stays open", async (t) => {
    const { llm, server } = await connect(t, [{ events: [say("Hi"), DONE], end: "hang" }]);
    assert.equal((await ask(llm)).step.content, "Hi");
    assert.equal((await server.requests[0].closed).early, true);
  });

  test("a server that does not stream", async (t) => {
    const tool_calls = ["a", "b"].map((name) => ({ function: { name, arguments: "" } }));
    const body = { ...usageChunk(3, 4), choices: [{ message: { content: "Hi", tool_calls } }] };
    const { step } = await ask((await connect(t, [{ body }])).llm);
    assert.deepEqual(
      [step.content, step.calls.map((call) => call.name), step.usage.inputTokens],
      ["Hi", ["a", "b"], 3],
    );
  });

  test("a message of 10 MB in one event", async (t) => {
    const text = "line\n".repeat(2 ** 21);
    const { step } = await ask((await connect(t, [{ text: [text] }])).llm);
    assert.ok(step.content === text);
  });

  for (const [name, opening, piece] of [
    ["event", "data: ", "x".repeat(2 ** 20)],
    ["document", '{"choices":"', "x".repeat(2 ** 20)],
    ["response", "", sse(say("x".repeat(2 ** 20)))],
  ]) {
    test(`an endless ${name} is refused at the limit`, async (t) => {
      function* events() {
        for (yield opening; ; ) yield piece;
      }
      const { llm, server } = await connect(t, [{ events: events() }]);
      const { error } = await ask(llm);
      assert.equal(error.code, "limit_exceeded");
      assert.match(error.message, /33554432 characters/);
      assert.equal((await server.requests[0].closed).early, true);
    });
  }
});

describe("tool calls", () => {
  const piece = (index, id, name, text) => ({ index, id, function: { name, arguments: text } });
  const _ = undefined;
  const assemble = (fragments, finish = "stop") =>
    read(...fragments.map((fragment) => chunk({ tool_calls: [fragment] })), chunk({}, finish));

  for (const [name, fragments] of Object.entries({
    interleaved: [piece(0, "a", "f", "{"), piece(1, "b", "g", ""), piece(0, _, _, '"x":1}'), piece(1, _, _, "{}")],
    "all at index 0": [piece(0, "a", "f", "{"), piece(0, _, _, '"x":1}'), piece(0, "b", "g", "{}")],
    "with no index": [piece(_, "a", "f", "{"), piece(null, _, _, '"x":1}'), piece(_, "b", "g", "")],
    "with no id": [piece(0, _, "f", "{"), piece(1, _, "g", ""), piece(0, _, _, '"x":1}')],
    "with neither": [piece(_, "", "f", '{"x":1}'), piece(_, "", "g", "{}")],
    "with one id for all": [piece(0, "a", "f", '{"x":1}'), piece(1, "a", "g", "{"), piece(1, "a", _, "}")],
    "repeating id and name": [piece(0, "a", "f", "{"), piece(0, "a", "f", '"x":1}'), piece(1, "b", "g", "")],
    "with empty ids and names later": [piece(0, "a", "f", ""), piece(0, "", "", '{"x":1}'), piece(1, "b", "g", _)],
    "with a late name and id": [piece(0, _, _, "{"), piece(0, "a", "f", '"x":1}'), piece(1, "b", "g", "")],
    "with objects for arguments": [piece(0, "a", "f", { x: 1 }), piece(1, "b", "g", {})],
  })) {
    test(name, async () => {
      const { step } = await assemble(fragments);
      assert.equal(step.type, "tool-call");
      assert.deepEqual(
        step.calls.map((call) => call.name + call.arguments),
        ['f{"x":1}', "g{}"],
      );
      assert.equal(new Set(step.calls.map((call) => call.id).filter(Boolean)).size, 2);
    });
  }

  test("the legacy function_call", async () => {
    const fragments = [{ name: "f" }, { arguments: "{}" }].map((function_call) => chunk({ function_call }));
    const [call] = (await read(...fragments, chunk({}, "function_call"))).step.calls;
    assert.deepEqual([call.name, call.arguments], ["f", "{}"]);
  });

  test("the finish reason alone makes no call", async () => {
    assert.equal((await read(say("Hi"), chunk({}, "tool_calls"))).step.type, "text");
  });

  test("arguments that are not JSON arrive as they were written", async () => {
    assert.equal((await assemble([piece(0, "a", "f", "{oops")])).step.calls[0].arguments, "{oops");
  });

  test("a call with no name is an error", async () => {
    assert.equal((await assemble([piece(0, "a", _, "{}")])).error.code, "model_response");
  });

  for (const finish of ["length", "content_filter", "MAX_TOKENS"]) {
    test(`after ${finish} only whole calls are kept`, async () => {
      const fragments = [piece(0, "a", "f", "{}"), piece(1, "b", "f", '{"x":{}'), piece(2, "c", "f", "")];
      const { step } = await assemble(fragments, finish);
      assert.deepEqual([step.calls, step.partial], [[{ id: "a", name: "f", arguments: "{}" }], true]);
    });
  }
});

describe("reasoning", () => {
  test("is read from one field, never both", async () => {
    const { said } = await read(chunk({ reasoning: "a", reasoning_content: "a" }), chunk({ reasoning: "b" }), STOP);
    assert.deepEqual(said, { reasoning: "ab" });
  });

  test("may use the whole cap", async () => {
    const { messages, step } = await read(chunk({ reasoning_content: "Hmm" }), chunk({}, "length"));
    assert.deepEqual([messages[0].content, step.content, step.partial], ["Hmm", "", true]);
  });

  for (const [content, reasoning, text] of [
    ["<think>DONE?</think>\n\nNot yet", "DONE?", "Not yet"],
    ["\n<think>a < b</think>Yes", "a < b", "Yes"],
    ["A<think>b</think>C<think>d</think>E", "bd", "ACE"],
    ["<think>never closed </thi", "never closed </thi", ""],
    ["<think>\n\n</think>\n\nHi", undefined, "Hi"],
    ["opened by the template\n</think>\nHi", "opened by the template\n", "Hi"],
    ["1 <t 2 <<thinking> <thin", undefined, "1 <t 2 <<thinking> <thin"],
    ["Write `<think>` and `</think>`.", undefined, "Write `<think>` and `</think>`."],
    ["```\n<think>a\n</think>\n```", undefined, "```\n<think>a\n</think>\n```"],
    ["[THINK]a[1][/THINK]b[2]", "a[1]", "b[2]"],
    ["<|channel>thought\na<channel|>b", "\na", "b"],
    ["◁think▷a◁/think▷b", "a", "b"],
    ["<thinking>a</think>b", "a", "b"],
    ["<reasoning>a</reasoning>b", "a", "b"],
    ["<a><reasoning>b</reasoning></a>", undefined, "<a><reasoning>b</reasoning></a>"],
    ["Models use <think> and </think> tags", undefined, "Models use <think> and </think> tags"],
    ["It writes <think>this</think> first", undefined, "It writes <think>this</think> first"],
    ["The <think> tag opens it.", undefined, "The <think> tag opens it."],
    ["The </think> tag closes it.", undefined, "The </think> tag closes it."],
  ]) {
    test(`${JSON.stringify(content)}, in deltas of every size`, async () => {
      for (let size = 1; size <= content.length; size++) {
        const { messages, step } = await read(...content.match(new RegExp(`.{1,${size}}`, "gs")).map(say), STOP);
        assert.deepEqual([messages.at(-2)?.content, step.content], [reasoning, text], `size ${size}`);
      }
    });
  }

  test("is the same however a random mix of tags and words is cut", async () => {
    const tags = [
      "<think>",
      "</think>",
      "</thinking>",
      "[THINK]",
      "[/THINK]",
      "<reasoning>",
      "</reasoning>",
      "◁think▷",
    ];
    const parts = [...tags, "<", "<thi", " tag", " and ", "word ", "Word", " ", "\n", "`", '"', "(", "😀", "好"];
    const random = seeded(1);
    const below = (count) => Math.floor(random() * count);
    const split = async (deltas) => {
      const { messages, said } = await read(...deltas.map(say), STOP);
      return { contents: messages.map(({ content }) => content), said };
    };
    for (let round = 0; round < 300; round++) {
      const content = Array.from({ length: 8 }, () => parts[below(parts.length)]).join("");
      const deltas = content.match(new RegExp(`.{1,${1 + below(6)}}`, "gsu"));
      assert.deepEqual(await split(deltas), await split([content]), JSON.stringify(deltas));
    }
  });

  test("in tags never shows in a text delta", async () => {
    const { said } = await read(...[..."<think>DONE</think>Hi"].map(say), STOP);
    assert.deepEqual(said, { reasoning: "DONE", text: "Hi" });
  });
});

describe("usage", () => {
  const figures = (usage) => ({ usage });
  const usageOf = async (...events) => (await read(say("Hello there"), STOP, ...events)).step.usage;

  for (const [name, events, expected] of [
    ["running totals", [usageChunk(9, 1), usageChunk(9, 2), figures(null), figures({})], {}],
    ["zeros after the figures", [usageChunk(9, 2), usageChunk(0, 0)], {}],
    ["Groq's field", [{ x_groq: usageChunk(9, 2) }], {}],
    ["thinking in the total only", [figures({ prompt_tokens: 9, completion_tokens: 1, total_tokens: 11 })], {}],
    ["fractions and strings", [figures({ prompt_tokens: "9", completion_tokens: 1.5, cost: -1 })], {}],
    ["a cost", [figures({ prompt_tokens: 9, completion_tokens: 2, cost: 0.25 })], { cost: 0.25 }],
    [
      "more cached than sent",
      [figures({ prompt_tokens: 9, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 50 } })],
      { cachedInputTokens: 9 },
    ],
  ]) {
    test(name, async () => {
      assert.deepEqual(await usageOf(...events), { inputTokens: 9, outputTokens: 2, model: "scripted", ...expected });
    });
  }

  test("figures are reported as they come, before the text that follows them", async () => {
    const seen = [];
    const early = { prompt_tokens: 9000, prompt_tokens_details: { cached_tokens: 8000 } };
    const llm = replaying([sse(figures(early), say("a"), say("b"), STOP, usageChunk(9000, 2))]);
    for await (const item of llm.stream(request({ report: (usage) => seen.push(usage) }))) seen.push(item.text);
    const input = { inputTokens: 9000, cachedInputTokens: 8000 };
    assert.deepEqual(seen, [input, "a", "b", { ...input, outputTokens: 2 }, undefined]);
  });

  test("names the tier, and a host that sets its own prices", async () => {
    const reads = [sse(say("Hi"), STOP, { ...usageChunk(9, 2), service_tier: "flex" })];
    const { usage } = (await ask(replaying(reads, { baseUrl: "https://api.groq.com/openai/v1" }))).step;
    assert.deepEqual([usage.serviceTier, usage.provider], ["flex", "groq"]);
  });

  test("figures that cannot be true are estimated, and flagged", async () => {
    const estimate = await usageOf();
    assert.ok(estimate.estimated && estimate.inputTokens > 0 && estimate.outputTokens > 0);
    for (const bad of [0, -1, "many", null, 1e300, {}]) {
      assert.deepEqual(await usageOf(figures({ prompt_tokens: bad, completion_tokens: bad })), estimate);
      const half = await usageOf(figures({ prompt_tokens: 900, completion_tokens: bad }));
      assert.deepEqual(half, { ...estimate, inputTokens: 900 });
    }
  });

  test("the estimate counts only what was sent", async () => {
    const long = "word ".repeat(500);
    const inputFor = async (...more) => {
      const messages = [{ source: "user", content: "Hello" }, ...more];
      return (await ask(replaying([sse(say("Hi"), STOP)]), { messages })).step.usage.inputTokens;
    };
    const work = (source) => [
      { type: "reasoning", source, content: long },
      { type: "tool-call", source, calls: [{ id: "a", name: "f", arguments: { long } }] },
      { type: "tool-result", source, results: [{ id: "a", name: "f", content: long }] },
    ];
    assert.equal(await inputFor(...work("bo")), await inputFor());
    const own = await inputFor(...work("ada"));
    assert.ok(own > 800 && own < 1300, `${own}`);
  });

  test("a dropped call counts in the estimate", async () => {
    const cut = { index: 0, id: "a", function: { name: "f", arguments: `{"text":"${"word ".repeat(200)}` } };
    assert.ok((await read(chunk({ tool_calls: [cut] }, "length"))).step.usage.outputTokens > 100);
  });
});

test("a refusal is the finish reason, though the server says stop", async () => {
  const { step } = await read(chunk({ refusal: "No." }), STOP);
  assert.deepEqual([step.content, step.finishReason], ["No.", "refusal"]);
});

describe("what is kept for the provider counts towards a response's size", () => {
  const data = "x".repeat(2 ** 20);
  for (const [name, delta] of Object.entries({
    "encrypted reasoning": () => ({ reasoning_details: [{ type: "reasoning.encrypted", data }] }),
    "reasoning in pieces": () => ({ reasoning_details: [{ type: "reasoning.text", text: data }] }),
    "calls' signatures": (index) => ({ tool_calls: [{ index, function: { name: "f" }, extra_content: { data } }] }),
    "calls' ids": (index) => ({ tool_calls: [{ index, id: data + index, function: { name: "f" } }] }),
  })) {
    test(name, async (t) => {
      function* megabytes(count) {
        for (let index = 0; index < count; index++) yield chunk(delta(index));
        yield STOP;
      }
      const { llm, server } = await connect(t, [{ events: megabytes(200) }, { events: megabytes(2) }]);
      assert.equal((await ask(llm)).error.code, "limit_exceeded");
      assert.equal((await server.requests[0].closed).early, true);
      assert.ifError((await ask(llm)).error);
    });
  }
});
