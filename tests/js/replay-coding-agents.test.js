/** The saved sessions of Claude Code, Codex and Gemini CLI. The tests vary the fixtures. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LoopTermination, TimeoutTermination } from "haltwise";
import { readRuns, replay } from "haltwise/replay";
import { jsonl, load, read, resultsOf, stepsOf, TOKENS, textOf, tokensOf, total } from "../support/recordings.js";

describe("Claude Code", () => {
  const lines = load("claude-code.jsonl");
  const again = (change) =>
    lines.map((line) => ({
      ...line,
      uuid: line.uuid && `${line.uuid}b`,
      parentUuid: line.parentUuid && `${line.parentUuid}b`,
      ...change,
    }));

  test("a sub-agent is a run of its own", () => {
    const runs = readRuns(jsonl([...lines, ...again({ isSidechain: true, agentId: "helper" })]));
    assert.deepEqual(
      runs.map((run) => [run.id, tokensOf(run)]),
      [
        ["s1", TOKENS],
        ["s1/helper", TOKENS],
      ],
    );
  });

  test("a resumed session is one run, and lines that it repeats count once", () => {
    const resumed = again({ sessionId: "s2" }).slice(3);
    resumed[0].parentUuid = lines.at(-1).uuid;
    const text = `${jsonl([...lines, ...lines])}\n${jsonl(resumed).replaceAll(/"r(\d)"/g, '"q$1"')}`;
    assert.deepEqual(readRuns(text).map(tokensOf), [[...TOKENS, ...TOKENS]]);
  });

  test("a stream's result has the output that its responses left out", () => {
    const result = (output_tokens) => ({ type: "result", sessionId: "s1", usage: { output_tokens } });
    const output = (tokens) => total(readRuns(jsonl([...lines, result(tokens)]))[0], "outputTokens");
    assert.deepEqual([output(500), output(30), output(0)], [500, 30, 30]);
  });

  test("a look-alike whose messages have parts is refused", () => {
    const message = { role: "model", parts: [{ text: "Hello." }] };
    assert.throws(() => readRuns(jsonl([{ type: "assistant", uuid: "a", sessionId: "s", message }])), /is not a run/);
  });

  test("a command that the model responds to is a task, so the wait before it is a person's", () => {
    const timestamp = "2026-01-05T10:00:00Z";
    const command = {
      ...lines.at(-1),
      uuid: "c",
      timestamp,
      message: { content: "<command-name>/review</command-name>" },
    };
    const reply = {
      ...lines.at(-2),
      uuid: "d",
      timestamp,
      message: { id: "r3", content: [{ type: "text", text: "Fine." }] },
    };
    const [run] = replay(new TimeoutTermination(60), [[...lines, command, reply]]).runs;
    assert.deepEqual([run.steps, run.stop], [3, null]);
  });
});

describe("Codex", () => {
  const lines = load("codex.jsonl");
  const [first, , second] = lines.filter(({ payload }) => payload.info);
  const items = lines.filter(({ type }) => type === "response_item");
  const [, task, , thought, text, shell, file, failure, success, answer] = items;

  test("usage may come before a response or after its results, and calls may alternate with results", () => {
    for (const order of [
      [task, first, thought, text, shell, failure, file, success, first, second, answer],
      [task, thought, text, shell, failure, file, success, first, answer, second, second],
    ]) {
      const [run] = readRuns(jsonl(order));
      assert.deepEqual([tokensOf(run), stepsOf(run)[0].calls.length], [TOKENS, 2]);
    }
  });

  const record = (response_id, { payload }) => ({
    type: "token_usage_record",
    payload: { response_id, usage: payload.info.last_token_usage },
  });

  test("usage may come in records, alone or beside the running total", () => {
    const [one, two] = [record("a", first), record("b", second)];
    for (const order of [
      [task, text, shell, one, failure, answer, two],
      [task, text, shell, one, failure, first, answer, two, two, second],
      [task, text, shell, failure, first, answer, two, second],
    ]) {
      const [run] = readRuns(jsonl(order));
      assert.deepEqual([tokensOf(run), total(run, "inputTokens")], [TOKENS, 250]);
    }
  });

  test("a summary of the history is paid for, and is no step", () => {
    const count = (total, input_tokens) => {
      const info = { total_token_usage: { input_tokens: total }, last_token_usage: { input_tokens, output_tokens: 1 } };
      return { type: "event_msg", payload: { type: "token_count", info } };
    };
    const compacted = { type: "compacted", payload: { message: "So far." } };
    const [run] = readRuns(jsonl([task, shell, count(5, 5), failure, count(75, 70), compacted, answer, count(84, 9)]));
    assert.deepEqual([tokensOf(run).map(([input]) => input), total(run, "inputTokens")], [[5, 9], 84]);
  });

  test("what a sub-agent inherits is its prompt", () => {
    const header = { type: "session_meta", payload: { id: "child", subagent_history_start_ordinal: 6 } };
    const order = [header, task, text, shell, failure, first, answer, second];
    const [run] = readRuns(jsonl(order.map((line, ordinal) => ({ ...line, ordinal }))));
    assert.deepEqual(tokensOf(run), TOKENS.slice(1));
  });

  test("a script's failure shows in its header", () => {
    const output = "Script failed\nWall time 0.4 seconds\nOutput:\nNo.";
    const [result] = resultsOf(
      readRuns(jsonl([task, shell, { ...failure, payload: { ...failure.payload, output } }]))[0],
    );
    assert.deepEqual([result.content, result.isError], ["Script failed\nOutput:\nNo.", true]);
  });

  test("the first versions' bare items are read", () => {
    const header = { id: "s1", timestamp: "2025-06-01T00:00:00Z", instructions: null };
    for (const opening of [[header], [header, { record_type: "state" }]]) {
      const [run] = readRuns(jsonl([...opening, ...items.map(({ payload }) => payload)]));
      assert.deepEqual([run.id, tokensOf(run)], ["s1", [undefined, undefined]]);
    }
  });

  test("a command's duration does not hide a loop, and its output does not fake a failure", () => {
    const output = (n) => `Chunk ID: ${n}\nWall time: ${n} seconds\nProcess exited with code 0\nOutput:\nExit code: 1`;
    const steps = [1, 2, 3, 4, 5].flatMap((n) => [
      shell,
      { ...failure, payload: { ...failure.payload, output: output(n) } },
    ]);
    const runs = readRuns(jsonl([task, ...steps]));
    assert.ok(resultsOf(runs[0]).every(({ isError }) => !isError));
    assert.equal(replay(new LoopTermination(), runs).runs[0].stoppedAfterStep, 4);
  });
});

describe("Gemini CLI", () => {
  const { messages, ...header } = load("gemini-cli.json");

  test("a line for each change gives the same run as the document", () => {
    const changes = messages.flatMap((message) => [
      { ...message, tokens: null },
      { $set: { lastUpdated: "" } },
      message,
    ]);
    assert.deepEqual(readRuns(jsonl([header, ...changes])), readRuns(textOf("gemini-cli.json")));
  });

  test("tokens that are all zero are unknown", () => {
    const [run] = read({
      ...header,
      messages: messages.map((message) => ({ ...message, tokens: { input: 0, output: 0 } })),
    });
    assert.deepEqual(tokensOf(run), [undefined, undefined]);
  });
});
