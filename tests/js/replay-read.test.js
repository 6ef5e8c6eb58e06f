import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { MaxStepTermination, RoundRobinTeam, toMessages } from "haltwise";
import { readRuns, replay } from "haltwise/replay";
import { seeded } from "../support/random.js";

const chat = [
  { role: "user", content: "Café? 😀" },
  { role: "assistant", content: null, tool_calls: [{ id: "1", function: { name: "menu", arguments: "{}" } }] },
  { role: "tool", tool_call_id: "1", content: "tea" },
  { role: "assistant", content: "Only tea." },
];
const messages = toMessages(chat);
const good = { id: "a", outcome: "success", messages: chat };
const failed = { id: "b", outcome: "failure", messages: chat };
const json = (value) => JSON.stringify(value, null, 2);
const lines = (...values) =>
  values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join("\n");
const utf16 = (text) => Buffer.from(text, "utf16le");

describe("reads two runs from", () => {
  const rows = {
    "JSON Lines": lines(good, failed),
    "a list": json([good, failed]),
    "a list with a run to a line": lines("[", `${JSON.stringify(good)},`, failed, "]"),
    "an object that holds a list": json({ version: 1, runs: [good, failed] }),
    "documents one after another": lines(json(good), json(failed)),
    "CRLF, blank lines and byte-order marks": `\uFEFF\r\n${lines(good)}\r\n \r\n\uFEFF${lines(failed)}\r\n`,
    "lines that end in CR alone": lines(good, failed).replace("\n", "\r"),
    "UTF-8 with a mark": Buffer.from(`\uFEFF${lines(good, failed)}`),
    "UTF-16": utf16(`\uFEFF${lines(good, failed)}`),
    "UTF-16, big-endian": utf16(`\uFEFF${json([good, failed])}`).swap16(),
    "UTF-16 with no mark": utf16(lines(good, failed)),
    "an ArrayBuffer": new TextEncoder().encode(lines(good, failed)).buffer,
    "other letter cases": lines(good, failed).replace(/"(user|assistant|tool|success)"/g, (word) => word.toUpperCase()),
    "lists that are JSON text": lines(...[good, failed].map((run) => ({ ...run, messages: json(chat) }))),
    "other keys": lines(
      { task_id: "a", resolved: true, traj: chat },
      { run_id: "b", success: false, result: { messages: chat } },
    ),
    "runs beside their tools": lines(
      ...[good, failed].map((run) => ({ ...run, tools: [{ type: "function", function: {} }] })),
    ),
  };
  for (const [name, input] of Object.entries(rows)) {
    test(name, () =>
      assert.deepEqual(readRuns(input), [
        { ...good, messages },
        { ...failed, messages },
      ]),
    );
  }
});

test("Python's NaN and Infinity are null, except in a string", () => {
  const run = '{"id":"NaN","outcome":NaN,"range":[-Infinity,Infinity],"messages":[{"role":"user","content":"[NaN]"}]}';
  const expected = { id: "NaN", outcome: "unknown", messages: toMessages({ role: "user", content: "[NaN]" }) };
  for (const text of [lines(run, run), `[\n${run},\n${run}]`]) assert.deepEqual(readRuns(text), [expected, expected]);
});

test("a run with no id is named after its place", () => {
  const rows = [
    [json(chat), ["log"]],
    [lines(...chat), ["log"]],
    [lines(chat, { messages: chat }), ["log:1", "log:2"]],
    [json([chat, chat]), ["log:1#1", "log:1#2"]],
    [lines(...chat.flatMap((message) => ["x", "y"].map((session_id) => ({ ...message, session_id })))), ["x", "y"]],
  ];
  for (const [text, ids] of rows) {
    assert.deepEqual(
      readRuns(text, { file: "log" }),
      ids.map((id) => ({ id, outcome: "unknown", messages })),
    );
  }
});

describe("tells conversations apart", () => {
  const tagged = (tag) => ["x", "y"].flatMap((id) => chat.map((message) => ({ ...message, ...tag(id) })));
  const layouts = (items) => [lines(...items), json(items), lines(items), json({ data: items })];
  const read = (text) => readRuns(text, { file: "log" }).map((run) => [run.id, run.messages]);
  const withRunIds = (...ids) => chat.map((message, n) => ({ ...message, run_id: ids[n] }));

  test("by an id in any spelling and any layout", () => {
    const keys = ["session_id", "sessionId", "chatId", "ConversationID", "thread-id", "run_id", "traceId"];
    const tags = [
      ...keys.map((key) => (id) => ({ [key]: id })),
      (id) => ({ metadata: { thread_id: id } }),
      (id) => ({ session_id: "shared", chat_id: id }),
      (id) => ({ run_id: "shared", task_id: id }),
    ];
    for (const text of tags.flatMap((tag) => layouts(tagged(tag)))) {
      assert.deepEqual(
        read(text),
        [
          ["x", messages],
          ["y", messages],
        ],
        text,
      );
    }
    assert.equal(replay(new MaxStepTermination(9), [tagged(tags[0])]).runs.length, 2);
  });

  test("but not by the id of a message, or of a turn in a named conversation or run", () => {
    const texts = [
      ...layouts(withRunIds("a", "b", "c", "d")),
      ...layouts(withRunIds(null, "a", "a", "b").map((message) => ({ ...message, thread_id: "t" }))),
      ...layouts(chat.map((message, n) => (n ? { ...message, session_id: "s" } : message))),
      json({ id: "a", messages: withRunIds("a", "a", "a", "b") }),
    ];
    for (const text of texts)
      assert.deepEqual(
        read(text).map(([, found]) => found),
        [messages],
        text,
      );
  });

  test("or says where it cannot", () => {
    const sessions = tagged((sessionId) => ({ sessionId }));
    const rows = [
      [lines(...withRunIds("a", "a", "a", "b")), /^log:4: is ambiguous: run_id "b" is not a whole run/],
      [json(withRunIds(null, "a", "a", "b")), /^log:2: \[0\]: is ambiguous: it has no run_id/],
      [lines(...sessions, chat[0]), /^log:9: is ambiguous: it has no sessionId/],
      [lines({ outcome: "success", messages: sessions }), /^log:1: is ambiguous: .*messages\[4\] starts another/],
    ];
    for (const [text, message] of rows) assert.throws(() => read(text), { message });
  });
});

describe("saved steps and responses", () => {
  const fixture = (tool) => JSON.parse(readFileSync(new URL(`../fixtures/formats/${tool}.json`, import.meta.url)));
  const [six, seven] = ["ai-sdk-6", "ai-sdk-7"].map((tool) => fixture(tool).result.steps);
  const versions = [fixture("ai-sdk-4").steps, six.map(({ stepNumber, ...step }) => step), six, seven];
  const read = (text) => readRuns(text).map((run) => run.messages);

  test("are one run, with their own usage", () => {
    for (const steps of [...versions, fixture("openai-agents").responses]) {
      for (const text of [json(steps), lines(...steps), json({ id: "a", steps })]) {
        assert.deepEqual(read(text), [toMessages(steps)]);
      }
    }
  });

  test("of several calls are a run each", () => {
    for (const steps of versions) {
      for (const text of [lines(...steps, ...steps), lines(steps, steps), json([steps, steps])]) {
        assert.deepEqual(read(text), [toMessages(steps), toMessages(steps)]);
      }
    }
    const mixed = seven.flatMap((step) => ["x", "y"].map((callId) => ({ ...step, callId })));
    assert.deepEqual(read(lines(...mixed)), [toMessages(seven), toMessages(seven)]);
    assert.throws(() => read(lines(six[0], six[0], six[1], six[1])), /line 4: is ambiguous: step 1 follows step 1/);
  });
});

test("reads what each framework saves", () => {
  const rows = {
    openai: "messages",
    anthropic: "messages",
    "ai-sdk-4": "messages",
    "ai-sdk-6": "result",
    "ai-sdk-7": "messages",
    autogen: "result",
    "langchain-js": "state",
    "langchain-python": "serialised",
    "openai-agents": "history",
  };
  for (const [tool, key] of Object.entries(rows)) {
    const saved = JSON.parse(readFileSync(new URL(`../fixtures/formats/${tool}.json`, import.meta.url)))[key];
    const expected = JSON.parse(json(toMessages(saved)));
    for (const text of [json(saved), ...(Array.isArray(saved) ? [lines(...saved)] : [])]) {
      const read = readRuns(text).map((run) => run.messages.map(({ timestamp, ...message }) => message));
      assert.deepEqual(JSON.parse(json(read)), [expected], tool);
    }
  }
});

test("reads a team's own result and state, and replays them to the same stop", async () => {
  const terminationCondition = new MaxStepTermination(3);
  const agents = [{ name: "ada", reply: (seen) => `Reply ${seen.length}` }];
  const result = await new RoundRobinTeam({ agents, terminationCondition }).run({ task: "Go" });
  for (const saved of [result, result.state, { type: "result", result }]) {
    const [run] = replay(terminationCondition, readRuns(json(saved))).runs;
    assert.deepEqual([run.steps, run.stop], [3, result.stop]);
  }
});

test("reads mini-swe-agent's usage, times and exit", () => {
  const response = { model: "m", created: 1700000000, usage: { prompt_tokens: 9, completion_tokens: 2 } };
  const [run] = readRuns(
    json({
      instance_id: "task-1",
      messages: [
        { role: "assistant", content: "ls", extra: { response, cost: 0.5 } },
        { role: "user", content: "a.txt", extra: { timestamp: 1700000002.5 } },
        { role: "exit", content: "diff", extra: { exit_status: "Submitted" } },
      ],
    }),
  );
  assert.deepEqual([run.id, run.outcome], ["task-1", "unknown"]);
  assert.deepEqual(run.messages[0].usage, { inputTokens: 9, outputTokens: 2, cost: 0.5, model: "m" });
  const seen = run.messages.map(({ type, timestamp }) => [type, timestamp]);
  assert.deepEqual(seen, [
    ["text", 1700000000],
    ["text", 1700000002.5],
    ["event", undefined],
  ]);
});

test("reads SWE-agent's steps, without its demonstration and with the last one", () => {
  const trajectory = [
    { action: "menu", observation: "tea" },
    { action: "submit", observation: "", response: "Done." },
  ];
  const history = [
    { role: "assistant", content: "An example", is_demo: true },
    ...chat.slice(0, 2),
    { role: "tool", content: "tea", tool_call_ids: ["1"] },
  ];
  const runs = readRuns(lines({ history, trajectory }, { trajectory }, { history }));
  assert.deepEqual(
    replay(new MaxStepTermination(9), runs).runs.map((run) => run.steps),
    [2, 2, 1],
  );
  assert.deepEqual(runs[0].messages[3].results, [{ id: "1", name: "menu", content: "tea" }]);
});

test("keeps a SWE-agent action that its response only mentions", () => {
  const step = (response) => readRuns(json({ trajectory: [{ action: "submit\n", observation: "diff", response }] }))[0];
  const [call, result] = step("I will submit it.").messages;
  assert.deepEqual(
    [call.content, call.calls[0].name, result.results[0].content],
    ["I will submit it.", "submit", "diff"],
  );
  assert.equal(step("Done.\n```\nsubmit\n```").messages[0].calls, undefined);
});

describe("reads what is kept beside the messages:", () => {
  const usage = { prompt_tokens: 9000, completion_tokens: 100 };
  const read = (run) => readRuns(json(run))[0].messages;
  const usages = (run) => read(run).flatMap((message) => message.usage ?? []);
  const total = (run, figure) => usages(run).reduce((sum, usage) => sum + usage[figure], 0);

  test("a response, once", () => {
    const [request, reply] = [chat.slice(0, 3), chat[3]];
    const response = { choices: [{ message: reply }], usage };
    for (const run of [
      { messages: request, ...response },
      { messages: chat, ...response },
      { request: { messages: request }, ...response },
      { messages: chat, response },
      { messages: request, ...reply, usage },
      { messages: request, completion: response },
      { request: { messages: request }, response: { status_code: 200, body: response } },
    ]) {
      assert.deepEqual(read(run), toMessages([...request, response]));
    }
    assert.deepEqual(read({ messages: request, response: reply.content }), messages);
    assert.throws(() => read({ messages: request, response: { messages: chat } }), /"messages" and "response"/);
  });

  test("a request's system prompt", () => {
    assert.equal(read({ request: { system: "Be brief.", messages: chat } })[0].content, "Be brief.");
  });

  test("the AI SDK's steps", () => {
    const steps = [{ content: [{ type: "text", text: "Only tea." }], finishReason: "stop", usage }];
    for (const given of [[chat[0]], [chat[0], chat[3]]]) {
      assert.deepEqual(read({ messages: given, steps }), toMessages([chat[0], ...steps]));
    }
  });

  test("the run's totals, shared among the steps that lack usage", () => {
    for (const run of [
      { messages: chat, usage: { ...usage, cost: 2 } },
      { history: chat, info: { model_stats: { tokens_sent: 9000, tokens_received: 100, instance_cost: 2 } } },
    ]) {
      assert.deepEqual(
        ["inputTokens", "outputTokens", "cost"].map((figure) => total(run, figure)),
        [9000, 100, 2],
      );
      const [first, second] = usages(run);
      assert.ok(first.estimated && first.inputTokens < second.inputTokens);
    }
    const own = { prompt_tokens: 1000, completion_tokens: 10 };
    const [known, rest] = [
      { inputTokens: 1000, outputTokens: 10 },
      { inputTokens: 8000, outputTokens: 90 },
    ];
    assert.deepEqual(usages({ messages: [{ ...chat[3], usage: own }, chat[3]], usage }), [known, rest]);
    assert.deepEqual(usages({ messages: [{ ...chat[3], usage: own }], usage }), [known, rest]);
    assert.deepEqual(usages({ messages: [{ ...chat[3], usage: own }], usage: own }), [known]);
    assert.deepEqual(
      usages({ messages: chat, model: "m" }).map(({ model }) => model),
      ["m", "m"],
    );
    for (const usage of [{ totalTokens: 9 }, { total_tokens: 9 }, "many"]) {
      assert.throws(() => read({ messages: chat, usage }), { message: /^line 1: usage/ });
    }
  });
});

describe("names the line and the cause of", () => {
  const rows = {
    "a first line that is cut short": [lines('{"messages":[', good, good), /^log:1: not valid JSON: the text ends/],
    "a middle line that is cut short": [lines(good, '{"messages":[', good), /^log:2: not valid JSON: the text ends/],
    "a last line that is cut short": [lines(good, "", '{"id":"b'), /^log:3: .*ends inside a string/],
    "a trailing comma": ['[\n{"role":"user"},\n]', /^log:3: .*expected a value, found "]"/],
    "a word that is no value": ['{\n"cost": None}', /^log:2: .*found "None}"/],
    "an unknown role": [lines(good, { messages: [{ role: "critic" }] }), /^log:2: messages\[0\]\.role: must be one of/],
    "an unknown role on a line of its own": [lines(chat[0], { role: "critic" }), /^log:2: role: must be one of/],
    "a bad message in a list": [json([chat[0], 7]), /^log:6: \[1\]: must be an object/],
    "an unknown outcome": [lines({ ...good, outcome: "meh" }), /^log:1: outcome: must be/],
    "outcomes that disagree": [lines({ ...good, resolved: false }), /^log:1: resolved: contradicts/],
    "two lists of messages": [json({ chosen: chat, rejected: chat }), /^log:1: is ambiguous: "chosen" and "rejected"/],
    "runs among single messages": [lines(good, chat[0]), /^log:2: is ambiguous/],
    "a line that is no run": [lines(good, { note: 1 }), /^log:2: is not a run/],
    "an empty list among runs": [lines(good, []), /^log:2: /],
    "messages that are no list": [lines({ messages: "hi" }), /^log:1: messages: must be a list/],
    "Latin-1": [Buffer.from(lines({ messages: [] }, good), "latin1"), /^log:2: the text is not UTF-8/],
    "a message whose text is under an unknown key": [
      json([chat[0], { role: "assistant", text: "Hi" }]),
      /\[1\]: is in no known format: it has "text"/,
    ],
    "objects that only happen to have a source": [
      json({ messages: [{ source: "agent", said: "Hi" }] }),
      /messages\[0\]: is in no known format: it has "said"/,
    ],
    "parts whose text is a value": [
      json([{ role: "assistant", content: [{ type: "text", value: "Hi" }] }]),
      /content\[0\]: is in no known format: it has "value"/,
    ],
    "events of an unknown tool": [json([{ source: "agent", kind: "Step" }]), /^log:1: is not a run/],
    nothing: [" \n", /^log: there are no runs/],
  };
  for (const [name, [input, message]] of Object.entries(rows)) {
    test(name, () => assert.throws(() => readRuns(input, { file: "log" }), { name: "HaltwiseError", message }));
  }
});

test("an object that cannot become a string is no role, and may be an id", () => {
  const odd = { toString: 1 };
  assert.equal(readRuns(lines({ ...chat[0], session_id: odd }))[0].id, JSON.stringify(odd));
  const history = [chat[0], { type: "human", content: "a", role: odd }];
  assert.equal(readRuns(lines({ history, trajectory: [] }))[0].messages.length, 2);
});

test("damaged text is either read or refused with a line", () => {
  const random = seeded(3);
  const below = (limit) => Math.floor(random() * limit);
  for (let round = 0; round < 2000; round++) {
    const text = round % 2 ? json([good, failed]) : lines(good, failed);
    const at = below(text.length);
    const damaged = text.slice(0, at) + '{}[]",:\\\n0 '[below(11)] + text.slice(at + below(3));
    let runs;
    try {
      runs = readRuns(damaged);
    } catch (error) {
      assert.match(`${error.name} ${error.message}`, /^HaltwiseError line \d+: /, damaged);
      continue;
    }
    assert.equal(runs.length, 2, damaged);
  }
});
