/** Other tools' own files. The fixtures hold one run in every format, and the tests vary them. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LoopTermination, MaxStepTermination, TimeoutTermination } from "haltwise";
import { readRuns, replay } from "haltwise/replay";
import { seeded } from "../support/random.js";
import { jsonl, load, read, resultsOf, stepsOf, TOKENS, textOf, tokensOf, total } from "../support/recordings.js";

const FILES = {
  "claude-code.jsonl": {},
  "codex.jsonl": {},
  "gemini-cli.json": {},
  "atif.json": { marksErrors: false },
  "openhands.json": { id: "line 1" },
  "openhands-sdk.jsonl": { id: "run 1", isMetered: false },
  "otel.jsonl": {},
  "otel-tempo.json": { marksErrors: false },
  "otel-openinference.json": {},
  "tau-bench.json": { id: "7/0", outcome: "success", marksErrors: false, isMetered: false, runs: 2 },
  "tau2.json": { outcome: "success" },
  "inspect.json": { outcome: "success" },
};

describe("reads the same run from", () => {
  for (const [file, expected] of Object.entries(FILES)) {
    const { id = "s1", outcome = "unknown", marksErrors = true, isMetered = true, runs = 1 } = expected;
    test(file, () => {
      const found = readRuns(textOf(file));
      const [run] = found;
      assert.deepEqual([found.length, run.id, run.outcome], [runs, id, outcome]);
      const tasks = run.messages.filter(({ role }) => role === "user").map(({ content }) => content);
      assert.deepEqual(tasks, ["Why does the build fail?"]);
      const steps = stepsOf(run);
      assert.deepEqual(
        steps.map(({ source, content }) => `${source}: ${content}`),
        ["assistant: I will run it.", "assistant: The compiler is not installed."],
      );
      const parsed = (value) => (typeof value === "string" ? JSON.parse(value) : value);
      assert.deepEqual(
        steps[0].calls.map((call) => [call.name, parsed(call.arguments)]),
        [
          ["shell", { command: "make" }],
          ["read", { path: "Makefile" }],
        ],
      );
      const [failed, passed, ...others] = resultsOf(run);
      assert.match(failed.content, /cc: not found/);
      assert.deepEqual([failed.name, failed.isError ?? false], ["shell", marksErrors]);
      assert.deepEqual([passed, others], [{ id: "c2", name: "read", content: "all: ; cc main.c" }, []]);

      assert.deepEqual(tokensOf(run), isMetered ? TOKENS : [undefined, undefined]);
      if (!isMetered) return;
      assert.deepEqual(
        [total(run, "inputTokens"), total(run, "cachedInputTokens"), steps[1].usage.model],
        [250, 80, "m"],
      );
      assert.equal(steps[1].timestamp - steps[0].timestamp, file.startsWith("claude") ? 3 : 4);
    });
  }
});

test("every format reads alike on one line, as a list and when passed to replay", () => {
  const policy = new MaxStepTermination(1);
  for (const file of Object.keys(FILES)) {
    const runs = readRuns(textOf(file));
    const unnamed = (runs) => runs.map((run) => ({ ...run, id: run.id.replace("run 1", "line 1") }));
    assert.deepEqual(read(load(file)), unnamed(runs), file);
    assert.deepEqual(replay(policy, [load(file)]).summary, replay(policy, runs).summary, file);
  }
});

test("files of one format that were joined are a run each", () => {
  for (const [file, { runs = 1 }] of Object.entries(FILES)) {
    const second = textOf(file)
      .replaceAll('"s1"', '"s9"')
      .replaceAll(/"u(\d+)"/g, '"v$1"');
    assert.equal(readRuns(textOf(file) + second).length, 2 * runs, file);
  }
});

test("a file with any one value replaced is read or refused, and never crashes", () => {
  const random = seeded(5);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const slots = (value) =>
    Object.entries(Object(value) === value ? value : {}).flatMap(([key, inner]) => [[value, key], ...slots(inner)]);
  for (const file of Object.keys(FILES)) {
    for (let round = 0; round < 150; round++) {
      const value = load(file);
      const [holder, key] = pick(slots(value));
      holder[key] = pick([null, 0, -1, "", "x", true, [], [null], {}, { toString: 1 }]);
      try {
        replay(new LoopTermination(), readRuns(file.endsWith("l") ? jsonl(value) : JSON.stringify(value)));
      } catch (error) {
        assert.equal(error.name, "HaltwiseError", `${file} ${key}: ${error.stack}`);
      }
    }
  }
});

test("ATIF: a result with no call is the environment's, and totals serve where steps have no metrics", () => {
  const { steps, ...rest } = load("atif.json");
  const [run] = read({ ...rest, steps: steps.slice(1).map(({ metrics, tool_calls, ...step }) => step) });
  assert.equal(run.messages.find(({ source }) => source === "environment").content, "all: ; cc main.c");
  assert.deepEqual([total(run, "inputTokens"), total(run, "outputTokens")], [9000, 900]);
});

test("ATIF: an embedded sub-agent is a run of its own", () => {
  const parent = load("atif.json");
  const runs = read({ ...parent, subagent_trajectories: [{ ...parent, trajectory_id: "child" }] });
  assert.deepEqual(
    runs.map((run) => [run.id, tokensOf(run)]),
    [
      ["s1", TOKENS],
      ["child", TOKENS],
    ],
  );
});

test("OpenHands: usage may be only in a running total, or only beside the events", () => {
  const totals = [
    [100, 20],
    [250, 30],
  ].map(([prompt_tokens, completion_tokens]) => ({
    accumulated_token_usage: { prompt_tokens, completion_tokens },
  }));
  const said = totals.map((llm_metrics, id) => ({
    id,
    source: "agent",
    action: "message",
    args: { content: "Hi." },
    llm_metrics,
  }));
  assert.deepEqual(tokensOf(read(said)[0]), TOKENS);
  const [run] = read({ history: load("openhands-sdk.jsonl"), metrics: { ...totals[1], accumulated_cost: 2 } });
  assert.deepEqual(
    ["inputTokens", "outputTokens", "cost"].map((figure) => total(run, figure)),
    [250, 30, 2],
  );
});

test("OpenHands: a history may be a list of pairs", () => {
  const events = load("openhands.json");
  const pairs = events.flatMap((_, index) => (index % 2 ? [] : [events.slice(index, index + 2)]));
  assert.deepEqual(read({ history: pairs }), read({ history: events }));
});

test("OpenHands: an evaluation's line has an id and an outcome, and actions need no tool calls", () => {
  const history = load("openhands.json").map(({ tool_call_metadata, ...event }) => event);
  const [run] = read({ instance_id: "build-1", history, report: { resolved: false } });
  assert.deepEqual([run.id, run.outcome, stepsOf(run).length], ["build-1", "failure", 3]);
  assert.deepEqual(
    resultsOf(run).map(({ name }) => name),
    ["run", "read"],
  );
});

describe("OpenTelemetry", () => {
  const span = (id, second, attributes) => ({
    traceId: "t",
    spanId: id,
    name: id,
    startTime: [1.7e9 + second, 0],
    endTime: [1.7e9 + second + 1, 0],
    attributes,
  });
  const chat = { "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 90, "gen_ai.usage.output_tokens": 10 };
  const tool = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search" };
  const trace = (...attributes) =>
    Array.from({ length: 8 }, (_, step) =>
      attributes.map((one, at) => span(`${step}.${at}`, 10 * step + at, one)),
    ).flat();
  const judge = (policy, spans) => replay(policy, readRuns(jsonl(spans))).runs[0];

  test("a trace with no text is judged on steps and time, and is no loop", () => {
    const asked = { ...chat, "gen_ai.prompt": "Find it." };
    const redacted = { ...chat, "llm.output_messages.0.message.content": "__REDACTED__" };
    const hidden = { ...tool, "gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}" };
    const failed = { ...tool, "error.type": "Error" };
    const shapes = [[chat], [chat, tool], [asked], [asked, tool], [redacted], [chat, hidden], [chat, failed]];
    for (const spans of shapes.map((attributes) => trace(...attributes))) {
      const { stop, notJudged, steps, tokens } = judge(new LoopTermination(), spans);
      assert.deepEqual([stop, notJudged, steps, tokens], [null, ["loop"], 8, 800]);
      assert.equal(judge(new MaxStepTermination(3), spans).stoppedAfterStep, 3);
      assert.equal(judge(new TimeoutTermination(25), spans).stoppedAfterStep, 3);
    }
  });

  test("a trace that has its text is a loop where it repeats itself", () => {
    const spans = trace(chat, { ...tool, "gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": "Nothing." });
    assert.equal(judge(new LoopTermination(), spans).stoppedAfterStep, 4);
  });

  describe("text is found in", () => {
    const json = JSON.stringify;
    const call = { id: "1", name: "search", arguments: { for: "cats" } };
    const events = [
      { name: "gen_ai.user.message", attributes: { content: "Find it." } },
      { name: "gen_ai.choice", attributes: { message: { content: "Looking.", tool_calls: [call] } } },
    ];
    const logRecords = events.map(({ name, attributes }) => {
      const values = Object.entries(attributes).map(([key, value]) => ({ key, value: { anyValue: value } }));
      return { eventName: name, body: { kvlistValue: { values } }, traceId: "t", spanId: "a" };
    });
    const logs = { resourceLogs: [{ scopeLogs: [{ logRecords }] }] };
    const blocks = [{ text: "Looking." }, { toolUse: { toolUseId: "1", name: "search", input: call.arguments } }];
    const parts = [
      { text: "Hm.", thought: true },
      blocks[0],
      { function_call: { name: "search", args: call.arguments } },
    ];
    const inOneAttribute = json(events.map(({ name, attributes }) => ({ "event.name": name, ...attributes })));
    const rows = {
      "a span's events": [{ ...span("a", 0, chat), events }],
      "events with Bedrock's blocks": [
        {
          ...span("a", 0, chat),
          events: [events[0], { name: "gen_ai.choice", attributes: { message: json(blocks) } }],
        },
      ],
      "one attribute of events": [span("a", 0, { ...chat, events: inOneAttribute })],
      "logs, among a collector's other signals": [{ resourceMetrics: [] }, logs, span("a", 0, chat), logs],
      "the ADK's request and response": [
        span("a", 0, {
          ...chat,
          "gcp.vertex.agent.llm_request": json({ contents: [{ role: "user", parts: [{ text: "Find it." }] }] }),
          "gcp.vertex.agent.llm_response": json({ content: { role: "model", parts } }),
        }),
      ],
    };
    for (const [name, records] of Object.entries(rows)) {
      test(name, () => {
        const [task, step, ...others] = readRuns(jsonl(records))[0].messages;
        assert.deepEqual(
          [task.content, step.content, step.calls.map((call) => [call.name, call.arguments]), others],
          ["Find it.", "Looking.", [["search", call.arguments]], []],
        );
      });
    }
  });

  test("calls with no ids get their own results, even where a sub-agent ran between them", () => {
    const saying = (...parts) => ({ ...chat, "gen_ai.output.messages": [{ role: "assistant", parts }] });
    const ran = (name) => ({ ...tool, "gen_ai.tool.name": name, "gen_ai.tool.call.result": `From ${name}.` });
    const calls = ["delegate", "search"].map((name) => ({ type: "tool_call", name, arguments: {} }));
    const spans = [saying(...calls), ran("delegate"), saying({ type: "text", content: "Done." }), ran("search")];
    const [run] = readRuns(jsonl(spans.map((attributes, n) => span(`s${n}`, n, attributes))));
    assert.deepEqual(
      stepsOf(run).map(({ calls }) => calls?.length),
      [2, undefined],
    );
    assert.deepEqual(
      resultsOf(run).map(({ content }) => content),
      ["From delegate.", "From search."],
    );
  });

  test("a quick tool that seems to start with the next call belongs to the one before", () => {
    const quick = { ...span("c", 1, tool), endTime: [1.7e9 + 1, 2e5] };
    const [run] = readRuns(jsonl([span("a", 0, chat), span("b", 1, chat), quick]));
    assert.deepEqual(
      stepsOf(run).map(({ type }) => type),
      ["tool-call", "text"],
    );
  });

  test("an export that was sent twice counts once, and a trace with no model call is no run", () => {
    assert.deepEqual(readRuns(textOf("otel.jsonl").repeat(2)), readRuns(textOf("otel.jsonl")));
    assert.throws(() => read(span("a", 0, {})), /no runs/);
  });

  test("Jaeger's export and the AI SDK's attributes are read", () => {
    const toolCalls = JSON.stringify([{ toolCallId: "1", toolName: "search", input: "{}" }]);
    const spans = [
      { "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20, "ai.response.toolCalls": toolCalls },
      { "ai.toolCall.name": "search", "ai.toolCall.id": "1", "ai.toolCall.result": "Found." },
    ].map((tags, n) => ({
      traceID: "t",
      spanID: `s${n}`,
      operationName: "ai",
      startTime: 1.7e15 + n * 1e6,
      duration: 1e6,
      tags: Object.entries(tags).map(([key, value]) => ({ key, value })),
    }));
    const [run] = read({ data: [{ traceID: "t", spans }] });
    assert.deepEqual(
      [tokensOf(run), resultsOf(run), stepsOf(run)[0].timestamp],
      [[[100, 20]], [{ id: "1", name: "search", content: "Found." }], 1.7e9 + 1],
    );
  });
});

test("tau: trials have ids of their own, and a simulated user's cost is not the agent's", () => {
  assert.deepEqual(
    readRuns(textOf("tau-bench.json")).map(({ id, outcome }) => `${id} ${outcome}`),
    ["7/0 success", "7/1 failure"],
  );
  assert.equal(total(readRuns(textOf("tau2.json"))[0], "cost"), 0.75);
});

test("tau: a run that only shares some of its keys keeps its own outcome", () => {
  const messages = [{ role: "assistant", content: "Done." }];
  assert.equal(read({ task_id: 1, termination_reason: "done", outcome: "success", messages })[0].outcome, "success");
});

describe("Inspect", () => {
  const [sample] = load("inspect.json").samples;

  test("a dataset's worked example is no step", () => {
    const messages = [{ role: "assistant", content: "Four.", source: "input" }, ...sample.messages];
    assert.deepEqual(tokensOf(read({ ...sample, messages })[0]), TOKENS);
  });

  test("only scores that agree are an outcome", () => {
    const outcome = (...values) => read({ ...sample, scores: { ...values.map((value) => ({ value })) } })[0].outcome;
    assert.deepEqual(
      [outcome("I"), outcome(1, "C"), outcome("C", "I"), outcome("P"), outcome(0.5), outcome()],
      ["failure", "success", "unknown", "unknown", "unknown", "unknown"],
    );
  });

  test("the sample's usage is shared out where there are no events, with the cache counted once", () => {
    for (const input_tokens of [170, 250]) {
      const [run] = read({ ...sample, events: [], model_usage: { m: { ...sample.model_usage.m, input_tokens } } });
      assert.deepEqual([total(run, "inputTokens"), total(run, "outputTokens")], [250, 30]);
    }
  });
});
