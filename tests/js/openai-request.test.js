import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { OpenAIChat } from "haltwise";
import { ask, connect, refusal, sent } from "../support/chat-client.js";
import { chunk, faultIn } from "../support/chat-server.js";

const tool = { name: "search", description: "Finds pages", parameters: { type: "object" }, execute() {} };

test("a request has two headers and no field to spare", async () => {
  assert.deepEqual(await sent({ apiKey: "key\n" }, { systemMessage: "Be brief." }), {
    url: "https://api.openai.com/v1/chat/completions",
    headers: { authorization: "Bearer key", "content-type": "application/json" },
    body: {
      model: "m",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hello" },
      ],
      stream: true,
      stream_options: { include_usage: true },
    },
  });
  assert.deepEqual((await sent({ apiKey: "" })).headers, { "content-type": "application/json" });
  assert.equal((await sent({ apiKey: "a", headers: { Authorization: "b" } })).headers.authorization, "b");
});

test("baseUrl keeps its query, whatever it ends in", async () => {
  for (const path of ["/v1", "/v1/", "/v1/chat/completions"]) {
    const { url } = await sent({ baseUrl: `http://127.0.0.1${path}?v=1` });
    assert.equal(url, "http://127.0.0.1/v1/chat/completions?v=1");
  }
});

test("body adds fields and removes them, and options about tools go only with tools", async () => {
  const body = { temperature: 0, stream_options: null, tool_choice: "auto", parallel_tool_calls: false };
  assert.deepEqual(Object.keys((await sent({ body })).body), ["model", "messages", "stream", "temperature"]);
  const { tools, tool_choice } = (await sent({ body }, { tools: [tool] })).body;
  const { execute: _, ...declared } = tool;
  assert.deepEqual([tools, tool_choice], [[{ type: "function", function: declared }], "auto"]);
});

describe("bad input names its place", () => {
  const cycle = {};
  cycle.self = cycle;
  for (const [path, options] of [
    ["model", { model: "" }],
    ["baseURL", { baseURL: "http://127.0.0.1" }],
    ["baseUrl", { baseUrl: "127.0.0.1:8080/v1" }],
    ["baseUrl", { baseUrl: "http://me:secret@127.0.0.1" }],
    ["apiKey", { apiKey: 7 }],
    ["headers.a", { headers: { a: 1 } }],
    ["headers.a b", { headers: { "a b": "c" } }],
    ["body", { body: cycle }],
    ["maxTokensField", { maxTokensField: "tokens" }],
    ["maxRetries", { maxRetries: -1 }],
  ]) {
    test(path, () =>
      assert.throws(() => new OpenAIChat({ model: "m", ...options }), { code: "invalid_argument", path }),
    );
  }

  for (const [path, fields] of [
    ["request.maxOutputTokens", { maxOutputTokens: 0 }],
    ["request.signal", { signal: undefined }],
    ["tools[0].name", { tools: [{ ...tool, name: "web search" }] }],
    ["tools[0].parameters", { tools: [{ ...tool, parameters: cycle }] }],
  ]) {
    test(path, async (t) => {
      const { llm, server } = await connect(t, ["Hi"]);
      assert.deepEqual([(await ask(llm, fields)).error.path, server.requests], [path, []]);
    });
  }
});

describe("a field that the server refuses", () => {
  test("stream_options is left out from then on, and usage is estimated", async (t) => {
    const unknown = { status: 422, body: { detail: [{ loc: ["body", "stream_options"], msg: "Not permitted" }] } };
    const { llm, server } = await connect(t, (body) => (body.stream_options ? unknown : "Hi"), { maxRetries: 0 });
    for (const _ of [1, 2]) assert.equal((await ask(llm)).step.usage.estimated, true);
    assert.deepEqual(
      server.requests.map(({ body }) => "stream_options" in body),
      [true, false, false],
    );
  });

  test("the user after a tool gets the assistant in between", async (t) => {
    const roles = ({ messages }) => messages.map(({ role }) => role).join(" ");
    const order = refusal("Unexpected role 'user' after role 'tool'");
    const { llm, server } = await connect(t, (body) => (roles(body).includes("tool user") ? order : "Hi"));
    const call = { type: "tool-call", source: "ada", calls: [{ id: "a", name: "f", arguments: {} }] };
    for (const _ of [1, 2]) await ask(llm, { messages: [call, { source: "user", content: "Finish" }] });
    assert.deepEqual(
      server.requests.map(({ body }) => roles(body)),
      ["user assistant tool user", "user assistant tool assistant user", "user assistant tool assistant user"],
    );
  });

  test("each is changed once", async (t) => {
    const { llm, server } = await connect(t, [refusal("stream_options and max_tokens are not supported")]);
    assert.equal((await ask(llm, { maxOutputTokens: 50 })).error.code, "model_error");
    assert.equal(server.requests.length, 3);
  });

  const task = { source: "user", content: "Go" };
  const answered = (step) => [
    step,
    { type: "tool-result", source: "ada", results: step.calls.map(({ id }) => ({ id })) },
  ];
  const calling = (ids) => ({ type: "tool-call", source: "ada", calls: ids.map((id) => ({ id, name: "f" })) });
  const assistant = (body) => body.messages.filter(({ role }) => role === "assistant");

  describe("Mistral takes only ids of nine letters or digits", () => {
    const ids = (body) => assistant(body).flatMap(({ tool_calls }) => tool_calls.map(({ id }) => id));
    const mistral = (body) => {
      const bad = ids(body).find((id) => !/^[a-zA-Z0-9]{9}$/.test(id));
      if (bad) return refusal(`Tool call id was ${bad} but must be a-z, A-Z, 0-9, with a length of 9.`);
      return { calls: ["", ""].map((id) => ({ id, name: "f" })) };
    };

    test("which those that we invent are", async (t) => {
      const { llm, server } = await connect(t, mistral);
      const { step } = await ask(llm);
      const messages = [task, ...answered(step), ...answered(calling(["", "abcdefghi", "abcdefghi"]))];
      assert.ifError((await ask(llm, { messages })).error);
      assert.deepEqual([server.requests.length, new Set(ids(server.requests[1].body)).size], [2, 5]);
    });

    test("and another provider's are replaced once it has refused one", async (t) => {
      const { llm, server } = await connect(t, mistral);
      const messages = [task, ...answered(calling(["call_from_elsewhere", "abcdefghi"]))];
      for (const _ of [1, 2]) assert.ifError((await ask(llm, { messages })).error);
      assert.deepEqual([server.requests.length, ids(server.requests[2].body)[1]], [3, "abcdefghi"]);
    });
  });

  describe("reasoning_content", () => {
    const thinks = (delta) => ({ events: [chunk({ reasoning_content: "Hmm" }), chunk(delta, "stop")] });
    const [calls, says] = [thinks({ tool_calls: [{ id: "a", function: { name: "f" } }] }), thinks({ content: "Hi" })];
    const echoed = ({ body }) => assistant(body).map((turn) => turn.reasoning_content);

    for (const [name, script, tools, expected] of [
      ["goes back with the text that follows a call", [calls, says], [], ["Hmm", "Hmm"]],
      ["goes back with any text of an agent that has tools", [says, says], [tool], ["Hmm", "Hmm"]],
      ["stays out of a plain chat", [says, says], [], [undefined, undefined]],
    ]) {
      test(name, async (t) => {
        const { llm, server } = await connect(t, script);
        const messages = [task];
        for (const _ of [1, 2, 3]) {
          const { step } = await ask(llm, { messages, tools });
          messages.push(...(step.calls ? answered(step) : [step, task]));
        }
        assert.deepEqual(echoed(server.requests[2]), expected);
      });
    }

    test("is sent empty where DeepSeek demands it and there was none", async (t) => {
      const demand = refusal("The `reasoning_content` in the thinking mode must be passed back to the API.");
      const { llm, server } = await connect(t, (body) => (echoed({ body }).includes(undefined) ? demand : "Hi"));
      for (const _ of [1, 2]) assert.ifError((await ask(llm, { messages: [task, ...answered(calling(["a"]))] })).error);
      assert.deepEqual(server.requests.map(echoed), [[undefined], [""], [""]]);
    });

    test("is left out where Groq refuses it", async (t) => {
      const unsupported = refusal("'messages.1' : property 'reasoning_content' is unsupported");
      const { llm, server } = await connect(t, (body) => (echoed({ body }).some(Boolean) ? unsupported : calls));
      const messages = [task, ...answered((await ask(llm)).step)];
      for (const _ of [1, 2]) assert.ifError((await ask(llm, { messages })).error);
      assert.deepEqual(server.requests.map(echoed), [[], ["Hmm"], [undefined], [undefined]]);
    });
  });
});

describe("the history", () => {
  const text = (source, content, more) => ({ source, content, ...more });
  const task = text("user", "Task");
  const calls = (source, ids, content) => {
    return { type: "tool-call", source, content, calls: ids.map((id) => ({ id, name: "f", arguments: "{}" })) };
  };
  const result = (source, id, content, isError) => {
    return { type: "tool-result", source, results: [{ id, name: "f", content, isError }] };
  };
  const rendered = async (messages) => (await sent({}, { messages })).body.messages;
  const line = ({ role, content, tool_calls, tool_call_id }) =>
    [role, tool_call_id ?? tool_calls?.map((call) => call.id), content].filter(Boolean).join(" ");

  for (const [name, messages, expected] of [
    ["is never empty", [], ["user Begin."]],
    [
      "has others as the user, by name",
      [task, text("bo", "One"), text("ada", "Two"), text("bo", "Three"), text("user", "Four")],
      ["user Task\n\nbo: One", "assistant Two", "user bo: Three\n\nuser: Four"],
    ],
    [
      "never starts or ends with the agent, nor has it twice running",
      [text("ada", "One"), text("ada", "Tw", { partial: true })],
      ["user Begin.", "assistant One", "user Continue.", "assistant Tw", "user Continue."],
    ],
    ["leaves out blanks", [task, text("ada", " "), text("bo", ""), text("ada")], ["user Task"]],
    [
      "shows what others said, not what they did or thought",
      [
        task,
        ...["reasoning", "event", "completion"].flatMap((type) => [
          text("bo", "x", { type }),
          text("ada", "x", { type }),
        ]),
        calls("bo", ["a"], "Looking"),
        result("bo", "a", "x"),
        { type: "handoff", source: "bo", target: "ada" },
      ],
      ["user Task\n\nbo: Looking\n\nbo: Over to ada."],
    ],
    [
      "has system messages as the user's, unless they come first",
      [text("system", "Rules", { role: "system" }), task, text("ada", "Hi"), text("ada", "Finish", { role: "system" })],
      ["system Rules", "user Task", "assistant Hi", "user Finish"],
    ],
    [
      "puts each result after its call, as text",
      [
        task,
        calls("ada", ["a", "b"]),
        result("ada", "b", { n: 1n }),
        text("bo", "Hm"),
        result("ada", "a", "Gone", true),
      ],
      ["user Task", "assistant a,b", "tool a Error: Gone", 'tool b {"n":1}', "user bo: Hm"],
    ],
    [
      "answers a call that has no result, and drops a result that has no call",
      [result("ada", "z", "x"), task, calls("ada", ["a"], "Wait")],
      ["user Task", "assistant a Wait", "tool a Error: this call has no result."],
    ],
    [
      "pairs ids that are used again",
      [
        task,
        calls("ada", ["a"]),
        calls("bo", ["a"]),
        result("bo", "a", "x"),
        calls("ada", ["a"]),
        result("ada", "a", "2"),
      ],
      ["user Task", "assistant a", "tool a Error: this call has no result.", "assistant a", "tool a 2"],
    ],
    ["mends half a character", [text("user", "😀\ud83d")], ["user 😀\ufffd"]],
  ]) {
    test(name, async () => assert.deepEqual((await rendered(messages)).map(line), expected));
  }

  test("has only calls that a server can parse", async () => {
    const made = [{ x: 1 }, '{"x": 1}', "{oops", undefined].map((value, id) => {
      return { id: `${id}`, name: "web.search", arguments: value };
    });
    const [, { tool_calls }] = await rendered([task, { type: "tool-call", source: "ada", calls: made }]);
    assert.deepEqual(
      tool_calls.map((call) => call.function.name + call.function.arguments),
      ['web_search{"x":1}', 'web_search{"x": 1}', "web_search{}", "web_search{}"],
    );
  });

  test("satisfies a strict server for every sequence of up to four messages", async () => {
    const kinds = [
      ...["ada", "bo"].flatMap((source) => [text(source, "Hi"), calls(source, ["a", "a"]), result(source, "a", "x")]),
      text("ada", ""),
      text("system", "Note", { role: "system" }),
    ];
    let histories = [[]];
    for (let length = 1; length <= 4; length++) {
      histories = histories.flatMap((history) => kinds.map((kind) => [...history, kind]));
      for (const history of histories) {
        assert.equal(faultIn({ messages: await rendered(history) }), null, JSON.stringify(history));
      }
    }
  });

  test("carries a provider's signatures back, through JSON", async (t) => {
    const extra_content = { google: { thought_signature: "c2ln" } };
    const detail = (fields) => chunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
    const events = [
      chunk({ reasoning_content: "Hmm" }),
      ...[{ text: "H", signature: "" }, { text: "mm" }, { signature: "abc" }].map(detail),
      chunk({ tool_calls: [{ id: "a", function: { name: "f", arguments: "{}" }, extra_content }] }, "stop"),
    ];
    const { llm, server } = await connect(t, [{ events }, "Done"]);
    const { messages } = await ask(llm);
    await ask(llm, { messages: JSON.parse(JSON.stringify([task, ...messages, result("ada", "a", "x")])) });
    assert.deepEqual(server.requests[1].body.messages[1], {
      role: "assistant",
      content: null,
      reasoning_content: "Hmm",
      reasoning_details: [{ type: "reasoning.text", index: 0, text: "Hmm", signature: "abc" }],
      tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: "{}" }, extra_content }],
    });
  });
});
