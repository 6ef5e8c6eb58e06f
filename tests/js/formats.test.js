import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { HaltwiseError, toMessages } from "haltwise";

const fixture = (name) => JSON.parse(readFileSync(new URL(`../fixtures/formats/${name}.json`, import.meta.url)));
const json = (value) => JSON.stringify(typeof value === "string" ? JSON.parse(value) : value);

/** A message on one line. What a failed tool said is left out, since each framework words it itself. */
function line({ type = "text", source, content, calls = [], results = [], usage, partial }) {
  return [
    `${source} ${type}:`,
    content,
    ...calls.map((call) => `${call.id}=${call.name}${json(call.arguments)}`),
    ...results.map(({ id, name, content, isError }) => `${id}=${name} ${isError ? "failed" : JSON.stringify(content)}`),
    usage && `(${[usage.inputTokens, usage.outputTokens, usage.cachedInputTokens, usage.model].filter(Boolean)})`,
    partial && "partial",
  ]
    .filter(Boolean)
    .join(" ");
}
const lines = (input, options) => toMessages(input, { source: "ada", ...options }).map(line);

describe("each tool's own output", () => {
  const task = "user text: Weather in Paris and Atlantis?";
  const thought = "ada reasoning: Two cities.";
  const calls = 'ada tool-call: Checking. a=weather{"city":"Paris"} b=weather{"city":"Atlantis"}';
  const answer = "ada text: Sunny in Paris.";
  const [paidCalls, paidAnswer] = [`${calls} (10,5,4,scripted)`, `${answer} (20,3,scripted)`];
  const sunny = 'ada tool-result: a=weather {"sky":"sunny"}';
  const sunnyText = `ada tool-result: a=weather ${JSON.stringify('{"sky":"sunny"}')}`;
  const second = (content) => `ada tool-result: b=weather ${content}`;
  const failed = " b=weather failed";
  const oneCall = calls.replace(/ b=.*/, "");
  const bareCalls = calls.replace("Checking. ", "");
  const langchain = [task, thought, paidCalls, sunnyText, second("failed"), paidAnswer];
  const apology = '"An error occurred while running the tool. Please try again."';

  for (const [name, key, expected] of [
    ["openai", "messages", [task, thought, calls, sunnyText, second('"No such city"'), answer]],
    ["openai", "responses", [thought, paidCalls, paidAnswer]],
    ["anthropic", "messages", [task, thought, calls, sunnyText + failed, answer]],
    ["anthropic", "responses", [thought, paidCalls, paidAnswer]],
    ...["ai-sdk-6", "ai-sdk-7"].flatMap((name) => [
      [name, "result", [thought, paidCalls, sunny + failed, paidAnswer]],
      [name, "messages", [thought, calls, sunny + failed, answer]],
      [name, "ui", [thought, calls, sunny + failed, answer]],
    ]),
    ["ai-sdk-4", "steps", [thought, `${oneCall} (10,5,scripted)`, sunny, paidAnswer]],
    ["ai-sdk-4", "messages", [thought, oneCall, sunny, answer]],
    ["ai-sdk-4", "ui", [thought, oneCall, sunny, answer]],
    ...["state", "stored"].map((key) => ["langchain-js", key, langchain]),
    ...["dumped", "serialised", "stored"].map((key) => ["langchain-python", key, langchain]),
    ["openai-agents", "history", [task, thought, calls, sunnyText, second(apology), answer]],
    ["openai-agents", "responses", [thought, `${calls} (10,5,4)`, `${answer} (20,3)`]],
    ["autogen", "context", [task, thought, bareCalls, sunnyText + failed, answer]],
    [
      "autogen",
      "result",
      [
        task,
        thought,
        `${bareCalls} (10,5)`,
        sunnyText + failed,
        'ada data: {"sky":"sunny"}\nNo such city',
        `${answer} (20,3)`,
      ],
    ],
    [
      "autogen",
      "others",
      [
        'ada data: {"sky":"sunny"}',
        "ada data: It is sunny",
        "user data: One\nTwo",
        "ada handoff: Yours",
        "ada stop: Enough",
        'manager event: ["ada"]',
        "user event:",
      ],
    ],
  ]) {
    test(`${name}, ${key}`, () => {
      const input = fixture(name)[key];
      assert.deepEqual(lines(input), expected);
      const messages = toMessages(input, { usage: { inputTokens: 1, outputTokens: 1 } });
      assert.deepEqual(toMessages(messages), messages, "our own form is read back unchanged");
      assert.deepEqual(input, fixture(name)[key], "the input is left alone");
    });
  }

  test("with any one value replaced, it is read or refused by path, and never trips the reader", () => {
    function* damaged(value) {
      yield* [null, 7, "x", [], {}, [null]];
      if (typeof value !== "object" || value === null) return;
      for (const [key, inner] of Object.entries(value)) {
        for (const other of damaged(inner))
          yield Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: other });
      }
    }
    for (const name of ["openai", "anthropic", "ai-sdk-4", "ai-sdk-7", "langchain-js", "openai-agents", "autogen"]) {
      for (const input of Object.values(fixture(name)).flatMap((value) => [...damaged(value)])) {
        let messages = [];
        try {
          messages = toMessages(input);
        } catch (error) {
          assert.ok(error instanceof HaltwiseError && error.path.startsWith("input"), error);
        }
        assert.deepEqual(toMessages(messages), messages);
      }
    }
  });
});

describe("variations", () => {
  const call = (id, name = "f") => ({ id, function: { name, arguments: "" } });
  const said = (content, more) => ({ role: "assistant", content, ...more });
  const output = (text) => ({ type: "message", role: "assistant", content: [{ type: "output_text", text }] });
  const ui = (...parts) => ({ role: "assistant", parts });

  for (const [name, input, expected] of [
    [
      "letter case and null",
      [
        { role: "USER", content: null },
        { role: "Assistant", content: null, name: null, tool_calls: null },
      ],
      ["user text:", "ada text:"],
    ],
    [
      "names",
      [{ role: "user", name: "shell", content: "a" }, said("b", { name: "bo" })],
      ["shell text: a", "bo text: b"],
    ],
    [
      "a system prompt beside the messages",
      { system: [{ type: "text", text: "a" }], messages: [] },
      ["system text: a"],
    ],
    ["a refusal", said(null, { refusal: "No" }), ["ada text: No"]],
    ["a response cut short", { choices: [{ message: said("a"), finish_reason: "length" }] }, ["ada text: a partial"]],
    ["an Anthropic one", said([{ type: "text", text: "a" }], { stop_reason: "max_tokens" }), ["ada text: a partial"]],
    [
      "results with no id answer the calls in order",
      [
        said(null, { name: "bo", tool_calls: [call("a"), call("b", "g")] }),
        { role: "tool", content: 1 },
        { role: "tool", content: [{ type: "text", text: "2" }] },
      ],
      ["bo tool-call: a=f{} b=g{}", "bo tool-result: a=f 1", 'bo tool-result: b=g "2"'],
    ],
    [
      "the legacy function_call",
      [said(null, { function_call: call().function }), { role: "function", name: "f", content: "x" }],
      ["ada tool-call: f=f{}", 'ada tool-result: f=f "x"'],
    ],
    ["a result whose call is not here", { role: "tool", tool_call_id: "a", content: null }, ['ada tool-result: a= ""']],
    [
      "results before the user's own words",
      {
        role: "user",
        content: [
          { type: "tool_result", tool_use_id: "a", content: "x" },
          { type: "text", text: "Go on" },
        ],
      },
      ['ada tool-result: a= "x"', "user text: Go on"],
    ],
    [
      "tools that the provider ran leave an answer an answer",
      [
        said([
          { type: "server_tool_use", id: "a", name: "web_search" },
          { type: "text", text: "a" },
        ]),
        said([
          { type: "tool-call", toolCallId: "a", toolName: "f", providerExecuted: true },
          { type: "text", text: "b" },
        ]),
        { output: [{ type: "web_search_call" }, output("c"), output("d")] },
      ],
      ["ada text: a", "ada text: b", "ada text: cd"],
    ],
    ["two answers in a list of items", [output("a"), output("b")], ["ada text: a", "ada text: b"]],
    [
      "Responses items",
      [
        { type: "reasoning", summary: [{ type: "summary_text", text: "Hm" }] },
        { type: "function_call", call_id: "a", name: "f", arguments: "{}" },
        { type: "function_call_output", call_id: "a", output: "x" },
      ],
      ["ada reasoning: Hm", "ada tool-call: a=f{}", 'ada tool-result: a=f "x"'],
    ],
    [
      "a UI message in progress",
      ui(
        { type: "data-status", data: 1 },
        { type: "step-start" },
        { type: "dynamic-tool", toolName: "f", toolCallId: "a", state: "output-denied", input: {} },
        { type: "tool-g", toolCallId: "b", state: "output-available", preliminary: true, input: {}, output: 1 },
        { type: "tool-h", toolCallId: "c", state: "input-streaming" },
        { type: "step-start" },
      ),
      ["ada event:", "ada tool-call: a=f{} b=g{} partial", "ada tool-result: a=f failed"],
    ],
    [
      "a step's output that only looks wrapped",
      {
        finishReason: "stop",
        content: [{ type: "tool-result", toolCallId: "a", toolName: "f", output: { type: "text", value: 1 } }],
      },
      ["ada text:", 'ada tool-result: a=f {"type":"text","value":1}'],
    ],
    [
      "a LangChain call that is also a content block",
      {
        type: "ai",
        content: [{ type: "tool_use", id: "a", name: "f", input: {} }],
        tool_calls: [{ id: "a", name: "f", args: {} }],
      },
      ["ada tool-call: a=f{}"],
    ],
    [
      "our own, with the source left to the option",
      [
        { type: "reasoning", content: "a" },
        { content: "b" },
        { type: "tool-call", role: "assistant", calls: [{ id: "a", name: "f", arguments: {} }] },
      ],
      ["ada reasoning: a", "ada text: b", "ada tool-call: a=f{}"],
    ],
    ["a LangChain instance before version 1", { _getType: () => "human", content: "a" }, ["user text: a"]],
    [
      "an AutoGen response",
      {
        inner_messages: [{ type: "MyEvent", source: "bo" }],
        chat_message: { type: "MyMessage", source: "bo", content: "a" },
      },
      ["bo event:", "bo data: a"],
    ],
  ]) {
    test(name, () => assert.deepEqual(lines(input), expected));
  }

  test("roles are explicit, and an image is carried along", () => {
    const image = { type: "image_url", image_url: { url: "data:," } };
    const input = [{ role: "developer", content: "a" }, { role: "user", content: [image, "b", "c"] }, said("d")];
    assert.deepEqual(toMessages(input), [
      { type: "text", source: "system", role: "system", content: "a" },
      { type: "data", source: "user", role: "user", content: "b\nc", data: [image] },
      { type: "text", source: "assistant", role: "agent", content: "d" },
    ]);
  });

  test("our own messages keep their keys, and their results gain a name", () => {
    const calls = { type: "tool-call", source: "bo", calls: [{ id: "a", name: "f", arguments: 1n }], mine: 1 };
    const results = { type: "tool-result", source: "bo", role: "Agent", content: null, results: [{ id: "a" }] };
    assert.deepEqual(toMessages([calls, results], { source: "ada" }), [
      calls,
      { type: "tool-result", source: "bo", role: "agent", results: [{ id: "a", name: "f" }] },
    ]);
  });
});

describe("the usage option", () => {
  const usageOf = (usage) => toMessages({ role: "assistant", content: "a" }, { usage })[0].usage;
  const expected = { inputTokens: 10, outputTokens: 5, cachedInputTokens: 4 };

  for (const [name, usage] of Object.entries({
    ours: expected,
    OpenAI: { prompt_tokens: 10, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 4 } },
    Gemini: { prompt_tokens: 10, completion_tokens: 2, total_tokens: 15, prompt_tokens_details: { cached_tokens: 4 } },
    Responses: { input_tokens: 10, output_tokens: 5, input_tokens_details: { cached_tokens: 4 } },
    Anthropic: { input_tokens: 6, output_tokens: 5, cache_read_input_tokens: 4, cache_creation_input_tokens: 0 },
    "Anthropic through a gateway": { prompt_tokens: 10, completion_tokens: 5, cache_read_input_tokens: 4 },
    LangChain: { input_tokens: 10, output_tokens: 5, input_token_details: { cache_read: 4 } },
    "an AI SDK provider": { inputTokens: { total: 10, cacheRead: 4 }, outputTokens: { total: 5 } },
  })) {
    test(name, () => assert.deepEqual(usageOf(usage), expected));
  }

  test("what a tool does not know is not zero", () => {
    for (const usage of [
      null,
      { inputTokenDetails: {} },
      { inputTokens: 3, outputTokens: undefined, totalTokens: 3 },
    ]) {
      assert.equal(usageOf(usage), undefined);
    }
  });

  test("lands once, on the last step, in place of the input's own", () => {
    const usage = { promptTokens: 1, completionTokens: 2, cost: 0.5 };
    const messages = toMessages([...fixture("openai").responses, { role: "user", content: "Thanks" }], { usage });
    assert.deepEqual(
      messages.map((message) => message.usage),
      [undefined, undefined, { inputTokens: 1, outputTokens: 2, cost: 0.5, model: "scripted" }, undefined],
    );
    assert.deepEqual(lines([], { usage }), ["ada event: (1,2)"]);
  });
});

describe("what is broken or ambiguous is refused by path", () => {
  const user = { role: "user", content: "a" };
  const choice = { message: { content: "a" } };
  for (const [path, input, options] of [
    ["input", "Hello"],
    ["input", { content: "Who said this?" }],
    ["input", Promise.resolve(user)],
    ["input", { choices: [{ delta: { content: "a" } }] }],
    ["input", { role: "tool", content: "Whose?" }],
    ["input[0]", [[user]]],
    ["input[0]", [{ messages: [user] }]],
    ["input[1].role", [user, { role: "constructor" }]],
    ["input.messages[0].content", { messages: [{ role: "user", content: 7 }] }],
    ["input.content[0].type", { role: "user", content: [{ text: "a" }] }],
    ["input.content[0]", { role: "user", content: [{ type: "tool_use", id: "a", name: "f" }] }],
    ["input.tool_calls[0].function.name", { role: "assistant", tool_calls: [{ id: "a", function: {} }] }],
    ["input.choices", { choices: [choice, choice] }],
    ["input.usage.prompt_tokens", { choices: [choice], usage: { prompt_tokens: -1, completion_tokens: 1 } }],
    ["input.type", { source: "bo", type: "txt" }],
    ["input.type", { source: "bo", type: "" }],
    ["input.role", { source: "bo", role: "" }],
    ["input.role", { source: "bo", role: { toString: 1 } }],
    ["input.partial", { source: "bo", partial: 1 }],
    ["input.calls", { source: "bo", calls: 0 }],
    ["input.results[0].isError", { source: "bo", results: [{ id: "a", isError: "yes" }] }],
    ["input.completion.agentId", { source: "bo", completion: { step: 0 } }],
    ["input.completion.step", { source: "bo", completion: { agentId: "bo", step: -1 } }],
    ["input.parts[0].type", { role: "assistant", parts: [{ type: { toString: 1 } }] }],
    ["input.content[0].type", { type: "message", role: "assistant", content: [{ type: { toString: 1 } }] }],
    ["input.target", { source: "bo", type: "HandoffMessage", content: "a" }],
    ["usage.outputTokens", user, { usage: { inputTokens: 1 } }],
    ["usage.inputTokens", user, { usage: { inputTokens: Number.NaN, outputTokens: 1 } }],
    ["usage.inputTokens", user, { usage: { tokens: 3 } }],
    ["usage.outputTokens", user, { usage: { inputTokens: 0 } }],
    ["usage.cost", user, { usage: { inputTokens: 1, outputTokens: 1, cost: "1" } }],
    [
      "usage.input_tokens",
      user,
      { usage: { input_tokens: 2 ** 53 - 1, output_tokens: 1, cache_read_input_tokens: 1 } },
    ],
    [
      "usage.cachedInputTokens",
      user,
      { usage: { inputTokens: 1, outputTokens: 1, inputTokensDetails: [{ cached_tokens: { toString: 1 } }] } },
    ],
    ["sauce", user, { sauce: "ada" }],
  ]) {
    test(`${path} in ${JSON.stringify(options ?? input)}`, () => {
      assert.throws(() => toMessages(input, options), { name: "HaltwiseError", path });
    });
  }
});
