/** Deadlines, budgets and Stop, through a team, its agents and OpenAIChat to a real socket. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import {
  CostTermination,
  IdleTermination,
  MaxMessageTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  RoundRobinTeam,
  TextMentionTermination,
  TimeoutTermination,
  TokenUsageTermination,
} from "haltwise";
import { chunk, DONE, usageChunk } from "../support/chat-server.js";
import { chatTeam, endless, never, resultsOf, runUntil, spoken, verdict } from "../support/chat-team.js";
import { virtualTime } from "../support/team.js";

const task = { task: "Go" };
const closedEarly = async (server) => (await server.requests.at(-1).closed).early;
const lookUp = { name: "look_up", execute: ({ n }) => `Fact ${n}` };
const keepsCalling = (body, n) => (body.tools ? { calls: [{ name: "look_up", arguments: { n } }] } : "My best answer");

describe("a deadline", () => {
  /** Runs a team with its clocks paused until `reached()`, so that a slow machine cannot end the run too soon. */
  async function runPaused(team, reached) {
    for await (const event of team.runStream(task)) {
      if (event.type === "result") return event.result;
      if (event.type !== "start") continue;
      event.monitor.pause();
      (async () => {
        while (!reached() && !event.monitor.stop) await tick();
        event.monitor.resume();
      })();
    }
  }

  for (const [name, reply] of Object.entries({
    "a request that is never answered": { before: "hang" },
    "a response that never starts": { end: "hang" },
    "a wait for a retry": { status: 429, headers: { "retry-after": "60" } },
  })) {
    test(`ends ${name}, and keeps the reply before it`, async (t) => {
      const { team, server } = await chatTeam(t, ["First", reply], new TimeoutTermination(0.3));
      const result = await runPaused(team, () => server.requests.length === 2);
      assert.equal(verdict(result), "limit timeout");
      assert.deepEqual([spoken(result), result.answer], [["user: Go", "ada: First"], "First"]);
      assert.equal(await closedEarly(server), !reply.status);
      assert.equal(server.requests.length, 2);
    });
  }

  test("ends a tool that ignores its signal, and the call has a result", async (t) => {
    let signal;
    const execute = (_, context) => {
      signal = context.signal;
      return never();
    };
    const script = ["First", { calls: [{ name: "wait" }] }];
    const { team } = await chatTeam(t, script, new TimeoutTermination(0.3), { tools: [{ name: "wait", execute }] });
    const result = await runPaused(team, () => signal);
    assert.deepEqual([verdict(result), signal.aborted], ["limit timeout", true]);
    assert.deepEqual(
      resultsOf(result).map(({ name, isError }) => [name, isError]),
      [["wait", true]],
    );
  });

  /** Runs a team on a virtual clock, which `onDelta` may move. */
  function runOnClock(team, onDelta) {
    const time = virtualTime();
    const onStart = (monitor) => monitor.subscribe(({ type }) => type === "delta" && onDelta(time, monitor));
    return team.run({ ...task, parent: time.parent, onStart });
  }

  function* emptyDeltas() {
    for (yield chunk({ content: "So far" }); ; ) yield chunk({ content: "", tool_calls: [{ index: 0 }] });
  }
  for (const [name, reply] of Object.entries({
    comments: { text: "So far", end: "comments" },
    "empty deltas": { events: emptyDeltas(), gapMs: 5 },
  })) {
    test(`for idleness is not put off by ${name}`, async (t) => {
      const { team, server } = await chatTeam(t, [reply], new IdleTermination(0.5));
      const result = await runOnClock(team, async (time, monitor) => {
        while (!monitor.stop) time.pass(await sleep(10, 0.1));
      });
      assert.deepEqual([verdict(result), spoken(result).at(-1)], ["stuck idle", "ada: So far…"]);
      assert.ok(await closedEarly(server));
    });
  }

  for (const [name, reply] of Object.entries({
    "a call's arguments": { calls: [{ name: "look_up", arguments: { n: "x".repeat(240) } }] },
    reasoning: { reasoning: "Hmm ".repeat(30), calls: [{ name: "look_up" }] },
  })) {
    test(`for idleness is put off by ${name}`, async (t) => {
      const policy = new IdleTermination(1).or(new MaxStepTermination(1));
      const { team } = await chatTeam(t, [reply], policy, { tools: [lookUp] });
      let deltas = 0;
      const result = await runOnClock(team, (time) => {
        deltas++;
        time.pass(0.6);
      });
      assert.equal(verdict(result), "limit maxSteps");
      assert.ok(deltas > 2, "the response took longer than the limit");
    });
  }
});

describe("a token limit", () => {
  const reply = "A few words of reply";
  const refusal = { status: 400, body: { error: { message: "Unknown parameter: stream_options" } } };
  const totals = [{ ...usageChunk(60, 1), ...chunk({ content: "A" }) }, usageChunk(60, 5), chunk({}, "stop"), DONE];

  for (const [name, script, estimated] of [
    ["usage in a last chunk", [{ text: reply, usage: [60, 5] }], undefined],
    ["running totals", [{ events: totals }], undefined],
    ["no usage", [{ text: reply, usage: null }], true],
    ["zeros", [{ text: reply, usage: [0, 0] }], true],
    ["a server that refuses stream_options", (body) => (body.stream_options ? refusal : reply), true],
  ]) {
    test(`fires with ${name}`, async (t) => {
      const policy = new TokenUsageTermination({ maxTotalTokens: 195 }).or(new MaxStepTermination(30));
      const { team, server } = await chatTeam(t, script, policy);
      const result = await team.run(task);
      assert.deepEqual([verdict(result), result.usage.estimated], ["limit tokenUsage", estimated]);
      // The 65 tokens that are left do not hold a third prompt, which is longer than the last.
      if (!estimated) assert.deepEqual(result.usage, { inputTokens: 120, outputTokens: 10 });
      if (typeof script === "function")
        assert.equal(server.requests.filter(({ body }) => body.stream_options).length, 1);
    });
  }

  test("is passed on as what is left, and with none left nothing is sent", async (t) => {
    const script = [
      { text: "One", usage: [9, 50] },
      { text: "Two", usage: [9, 50], finish: "length" },
    ];
    const { team, server } = await chatTeam(t, script, new TokenUsageTermination({ maxOutputTokens: 100 }));
    const result = await team.run(task);
    assert.deepEqual([verdict(result), spoken(result).at(-1)], ["limit tokenUsage", "bo: Two…"]);
    assert.equal(verdict(await team.run({ resume: result.state })), "limit tokenUsage");
    assert.deepEqual(
      server.requests.map(({ body }) => body.max_tokens),
      [100, 50],
    );
  });

  function* endlessCall() {
    yield chunk({ tool_calls: [{ index: 0, id: "a", function: { name: "look_up", arguments: '{"n":"' } }] });
    for (const text of endless()) yield chunk({ tool_calls: [{ index: 0, function: { arguments: text } }] });
  }
  for (const [name, reply] of Object.entries({
    text: { text: endless() },
    reasoning: { reasoning: endless() },
    arguments: { events: endlessCall() },
  })) {
    test(`cuts endless ${name} from a server that ignores the cap`, async (t) => {
      const policy = new TokenUsageTermination({ maxOutputTokens: 50 });
      const { team, server } = await chatTeam(t, [reply], policy, { tools: [lookUp] });
      const result = await team.run(task);
      const { inputTokens, outputTokens, estimated } = result.usage;
      assert.deepEqual([verdict(result), resultsOf(result)], ["limit tokenUsage", []]);
      assert.ok(estimated && inputTokens > 0 && outputTokens >= 50 && outputTokens <= 70, JSON.stringify(result.usage));
      assert.ok(await closedEarly(server));
    });
  }

  test("far above the model's own maximum does no harm", async (t) => {
    const tooLarge = { status: 400, body: { error: { message: "max_tokens is too large" } } };
    const policy = new TokenUsageTermination({ maxTotalTokens: 100_000 }).or(new MaxStepTermination(3));
    const { team, server } = await chatTeam(t, (body) => (body.max_tokens > 8192 ? tooLarge : "Hi"), policy);
    assert.equal(verdict(await team.run(task)), "limit maxSteps");
    assert.deepEqual(
      server.requests.slice(1).map(({ body }) => body.max_tokens),
      [32_000, 16_000, 8000, 8000, 8000],
    );
  });
});

describe("a cost limit", () => {
  const policy = new CostTermination(1, { prices: { scripted: { input: 1000, output: 10_000 } } });

  test("finds prices by the configured model", async (t) => {
    const { team, server } = await chatTeam(t, [{ text: "Hi", usage: [400, 10] }], policy);
    assert.deepEqual([verdict(await team.run(task)), server.requests.length], ["limit cost", 2]);
  });

  test("cuts an endless response", async (t) => {
    const { team, server } = await chatTeam(
      t,
      [{ text: endless() }],
      policy.or(new TokenUsageTermination({ maxOutputTokens: 5000 })),
    );
    assert.equal(verdict(await team.run(task)), "limit cost");
    assert.ok(await closedEarly(server));
  });

  test("does not turn Stop into an error for want of a price", async (t) => {
    const { team } = await chatTeam(t, [{ text: "So far", end: "hang" }], policy);
    assert.equal(verdict(await runUntil(team, (event) => event.type === "delta")), "cancelled cancel");
  });
});

describe("Stop", () => {
  const policy = new MaxStepTermination(3);

  test("in mid-stream keeps the text, exact usage for what finished and an estimate for the rest", async (t) => {
    const script = [{ text: "First", usage: [100, 7] }, { reasoning: "Hmm", text: "So far", end: "hang" }, "Third"];
    const { team, server } = await chatTeam(t, script, policy);
    const result = await runUntil(team, (event) => event.text === " far");
    assert.deepEqual(
      [verdict(result), spoken(result)],
      ["cancelled cancel", ["user: Go", "ada: First", "bo: So far…"]],
    );
    const [exact, cut] = result.messages.flatMap((message) => message.usage ?? []);
    assert.deepEqual(exact, { inputTokens: 100, outputTokens: 7, model: "scripted" });
    assert.ok(cut.estimated && cut.inputTokens > 0 && cut.outputTokens > 0);
    assert.deepEqual(result.usage, {
      inputTokens: 100 + cut.inputTokens,
      outputTokens: 7 + cut.outputTokens,
      estimated: true,
    });
    assert.ok(await closedEarly(server));
    assert.equal(verdict(await team.run({ resume: JSON.parse(JSON.stringify(result.state)) })), "limit maxSteps");
  });

  test("while one of two tools runs answers both calls, and ignores the late result", async (t) => {
    const controller = new AbortController();
    let finish;
    const slow = async () => {
      await tick();
      controller.abort();
      return new Promise((resolve) => {
        finish = resolve;
      });
    };
    const tools = [
      { name: "fast", execute: () => "Quick" },
      { name: "slow", execute: slow },
    ];
    const { team, server } = await chatTeam(t, [{ calls: tools.map(({ name }) => ({ name })) }, "Fine"], policy, {
      tools,
    });
    const result = await team.run({ ...task, signal: controller.signal });
    finish("Too late");
    await tick();
    const [first, second, ...others] = resultsOf(result);
    assert.deepEqual([verdict(result), first.content, second.isError, others], ["cancelled cancel", "Quick", true, []]);

    for (const followUp of [{ history: result.messages, task: "Go on" }, { resume: result.state }]) {
      assert.equal(verdict(await team.run(followUp)), "limit maxSteps");
    }
    assert.doesNotMatch(JSON.stringify([result, server.requests]), /Too late/);
  });

  test("by leaving the loop closes the connection", async (t) => {
    const { team, server } = await chatTeam(t, [{ text: endless() }], policy);
    for await (const event of team.runStream(task)) if (event.type === "delta") break;
    assert.deepEqual([await closedEarly(server), server.requests.length], [true, 1]);
  });

  test("by a phrase in mid-stream, but not by one in <think>", async (t) => {
    const text = ["<thi", "nk>ALL DONE?</think>Well, ALL D", "ONE"];
    const { team, server } = await chatTeam(
      t,
      [{ text, end: "hang" }],
      new TextMentionTermination("ALL DONE", { interrupt: true }),
    );
    const result = await team.run(task);
    assert.deepEqual([verdict(result), spoken(result).at(-1)], ["completed textMention", "ada: Well, ALL DONE…"]);
    assert.ok(await closedEarly(server));
  });
});

describe("a limit reached while an agent still uses tools", () => {
  for (const [cause, policy] of [
    ["maxSteps", new MaxStepTermination(3)],
    ["maxToolCalls", new MaxToolCallTermination(3)],
    ["tokenUsage", new TokenUsageTermination({ maxTotalTokens: 2000 })],
  ]) {
    const script = (body, n) => {
      const reply = keepsCalling(body, n);
      return { ...(body.tools ? reply : { text: reply }), usage: [400, 10] };
    };

    test(`${cause} is a result in which every call is answered`, async (t) => {
      const { team, server } = await chatTeam(t, script, policy, { tools: [lookUp] });
      const result = await team.run(task);
      assert.deepEqual([verdict(result), result.answer, result.wrappedUp], [`limit ${cause}`, null, false]);
      assert.equal(resultsOf(result).length, server.requests.length);
    });

    test(`${cause} with wrapUp has an answer too`, async (t) => {
      const { team, server } = await chatTeam(t, script, policy, { tools: [lookUp], wrapUp: "Answer now." });
      const result = await team.run(task);
      assert.deepEqual([verdict(result), result.answer, result.wrappedUp], [`limit ${cause}`, "My best answer", true]);
      assert.deepEqual(server.requests.at(-1).body.messages.at(-1), { role: "user", content: "Answer now." });
      assert.equal(server.requests.filter(({ body }) => !body.tools).length, 1);
      if (cause === "maxSteps") assert.equal(server.requests.length, 3);
    });
  }

  test("a model that calls a tool in its wrap-up does not get it run", async (t) => {
    const execute = t.mock.fn(() => "Fact");
    const options = { tools: [{ name: "look_up", execute }], wrapUp: true };
    const { team, server } = await chatTeam(t, [{ calls: [{ name: "look_up" }] }], new MaxStepTermination(2), options);
    const result = await team.run(task);
    assert.deepEqual([verdict(result), server.requests.length, execute.mock.callCount()], ["limit maxSteps", 2, 1]);
  });
});

describe("an inner team's request is aborted, and no other starts, when the outer team", () => {
  async function nested(t, terminationCondition, reply) {
    const { team, server } = await chatTeam(t, ["First", reply], new MaxMessageTermination(50), { name: "inner" });
    return { server, outer: new RoundRobinTeam({ agents: [team], terminationCondition }) };
  }

  test("is cancelled", async (t) => {
    const controller = new AbortController();
    async function* events() {
      yield chunk({ content: "So far" });
      controller.abort();
    }
    const { outer, server } = await nested(t, new MaxMessageTermination(9), { events: events(), end: "hang" });
    const result = await outer.run({ ...task, signal: controller.signal });
    assert.deepEqual(
      [verdict(result), await closedEarly(server), server.requests.length],
      ["cancelled cancel", true, 2],
    );
    assert.ok(result.usage.inputTokens >= 10);
  });

  test("runs out of tokens", async (t) => {
    const { outer, server } = await nested(t, new TokenUsageTermination({ maxOutputTokens: 50 }), { text: endless() });
    const result = await outer.run(task);
    assert.deepEqual([verdict(result), await closedEarly(server)], ["limit tokenUsage", true]);
    assert.ok(result.usage.outputTokens >= 50 && result.usage.outputTokens <= 70, `${result.usage.outputTokens}`);
    assert.deepEqual(
      server.requests.map(({ body }) => body.max_tokens),
      [50, 49],
    );
  });

  test("runs out of time", async (t) => {
    const { outer, server } = await nested(t, new TimeoutTermination(1), { before: "hang" });
    assert.equal(verdict(await outer.run(task)), "limit timeout");
    await Promise.all(server.requests.map((request) => request.closed));
    assert.ok(server.requests.length <= 2);
  });
});
