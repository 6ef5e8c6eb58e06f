import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CompletionTermination,
  CostTermination,
  MarkerTermination,
  MaxMessageTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TimeoutTermination,
  ToolErrorTermination,
} from "haltwise";
import { tokens } from "../support/endings.js";
import {
  agent,
  assertAllAnswered,
  calling,
  chatAgent,
  contents,
  run,
  teamOf,
  tool,
  toolResults,
  types,
  verdict,
  virtualTime,
} from "../support/team.js";

/** A hundredth for each token, in or out. */
const cost = (max) => new CostTermination(max, { prices: { scripted: { input: 10_000, output: 10_000 } } });
const caps = ({ requests }) => requests.map(({ maxOutputTokens }) => maxOutputTokens);

describe("steps and tools", () => {
  test("the last step's tools run, and no model call follows", async () => {
    const search = tool("search");
    const a = chatAgent("a", [calling("search")], { tools: [search] });
    const result = await run([a], new MaxStepTermination(3));
    assert.deepEqual(verdict(result), ["limit", "maxSteps"]);
    assert.deepEqual([a.requests.length, search.runs.length], [3, 3]);
    assertAllAnswered(result);
  });

  test("calls beyond the limit are answered with an error and not run", async () => {
    const [search, read] = [tool("search"), tool("read")];
    const a = chatAgent("a", [{ calls: [["search"], ["search"], ["read"]] }], { tools: [search, read] });
    const result = await run([a], new MaxToolCallTermination(3, { tools: ["search"] }));
    assert.deepEqual(verdict(result), ["limit", "maxToolCalls"]);
    assert.deepEqual([search.runs.length, read.runs.length], [3, 2]);
    assert.match(toolResults(result)[4].content, /limit on tool calls/);
  });

  test("failed tools in a row end the run, and a success starts the count again", async () => {
    const flaky = tool("flaky", () => flaky.runs.length === 3 || Promise.reject(new Error("No")));
    const result = await run([chatAgent("a", [calling("flaky")], { tools: [flaky] })], new ToolErrorTermination(3));
    assert.deepEqual(verdict(result), ["stuck", "toolErrors"]);
    assert.equal(flaky.runs.length, 6);
  });
});

describe("tokens and cost", () => {
  test("a request is capped at the price of its own model, in a child too", async () => {
    const prices = { scripted: { input: 0, output: 1e4 }, cheap: { input: 0, output: 1 } };
    const policy = new CostTermination(1, { prices }).or(new MaxMessageTermination(3));
    const usage = { inputTokens: 1, outputTokens: 0, model: "cheap" };
    for (const wrap of [(a) => a, (a) => teamOf([a], new MaxStepTermination(1))]) {
      const dear = chatAgent("dear", ["Hello"]);
      await run([agent("cheap", { source: "cheap", content: "Hi", usage }), wrap(dear)], policy);
      assert.deepEqual(caps(dear), [100]);
    }
  });

  test("streamed text counts once, however its usage comes", async () => {
    const [text, usage] = [" tide".repeat(50), { inputTokens: 1, outputTokens: 50 }];
    const replies = [
      () => ({ source: "another name", content: text, usage }),
      (monitor) => monitor.addUsage(usage) ?? text,
      (monitor) => monitor.child().addUsage(usage) ?? text,
    ];
    for (const reply of replies) {
      const a = agent("a", (_, { delta, monitor }) => delta(text) ?? reply(monitor));
      assert.deepEqual((await run([a], new MaxStepTermination(2))).usage, { inputTokens: 2, outputTokens: 100 });
    }
  });

  test("a child's streamed text counts once while an agent relays it", async () => {
    const relay = agent("relay", async (_, { monitor, delta }) => {
      const call = await monitor.child().beginCall({ inputTokens: 10 });
      for (let count = 0; count < 80; count++) {
        call.delta(" word");
        delta(" word");
      }
      await call.end({ source: "inner", content: "Done", usage: { inputTokens: 10, outputTokens: 80 } });
      return "DONE";
    });
    const { stop, usage } = await run([relay], new MarkerTermination("DONE").or(tokens({ maxOutputTokens: 100 })));
    assert.deepEqual([stop.outcome, usage.outputTokens], ["completed", 80]);
  });

  test("streamed text still counts after a child has done its work", async () => {
    const a = agent("a", (_, { delta, monitor }) => {
      monitor.child().addUsage({ inputTokens: 0, outputTokens: 1 });
      return delta(" tide".repeat(50)) ?? "Done";
    });
    assert.ok((await run([a], new MaxStepTermination(1))).usage.outputTokens > 25);
  });

  test("streamed text still counts beside a paid tool's usage", async () => {
    const fee = { inputTokens: 0, outputTokens: 0, cost: 1 };
    const a = agent("a", (_, { delta, monitor }) => delta(" tide".repeat(50)) ?? monitor.addUsage(fee) ?? "Done");
    assert.ok((await run([a], new MaxStepTermination(1))).usage.outputTokens > 25);
  });

  test("each request is capped at what is left after its input, and with nothing left none is made", async () => {
    for (const policy of [tokens({ maxTotalTokens: 150 }), cost(1.5)]) {
      const a = chatAgent("a", [{ text: "More", usage: [30, 20] }]);
      const { stop, usage } = await run([a], policy);
      const reserved = caps(a).map((cap, index) => 150 - 50 * index - cap);
      assert.equal(reserved.length, 3);
      // The first input is estimated. Later ones go by the 30 tokens that were reported, and what has been added.
      assert.ok(reserved[0] > 0 && reserved.slice(1).every((input) => input >= 30 && input < 45), `${reserved}`);
      assert.deepEqual([stop.outcome, usage.inputTokens, usage.outputTokens], ["limit", 90, 60]);
      assert.ok(!usage.estimated);
    }
  });

  test("a model that ignores the cap is cut near it, and its text is kept", async () => {
    for (const policy of [tokens({ maxOutputTokens: 50 }), cost(0.5)]) {
      const a = chatAgent("a", ["word ".repeat(1000)]);
      const { stop, usage, messages } = await run([a], policy);
      assert.equal(stop.outcome, "limit");
      const counted = usage.outputTokens + (usage.cost ? usage.inputTokens : 0);
      assert.ok(usage.estimated && counted >= 50 && counted <= 52, `${counted}`);
      assert.equal(messages[1].partial, true);
      assert.match(messages[1].content, /^word( word){30,60}$/);
      assert.equal(a.requests[0].signal.aborted, true);
    }
  });

  test("missing usage is estimated from all that was sent, and flagged", async () => {
    const usageOf = async (a) => (await run([a], new MaxStepTermination(1))).messages.at(-1).usage;
    const bare = await usageOf(chatAgent("a", ["A short reply"]));
    const long = "Be careful and be brief. ".repeat(20);
    const instructed = await usageOf(chatAgent("a", ["A short reply"], { systemMessage: long }));
    const thoughtful = await usageOf(chatAgent("a", [{ reasoning: long, text: "A short reply" }]));
    assert.ok(bare.estimated && bare.inputTokens > 0 && bare.outputTokens > 0);
    assert.ok(instructed.inputTokens > bare.inputTokens + 80);
    assert.ok(thoughtful.outputTokens > bare.outputTokens + 80);
    assert.equal((await usageOf(agent("a", "A short reply"))).outputTokens, bare.outputTokens);
  });

  test("an estimate leaves out reasoning and other agents' tool results, which a model is not sent", async () => {
    const long = "A long page of results. ".repeat(200);
    const a = chatAgent("a", [{ reasoning: long, ...calling("read") }, "Read it"], {
      tools: [tool("read", () => long)],
    });
    const { messages } = await run([a, chatAgent("b", ["Good"])], new MaxStepTermination(3));
    const [own, other] = messages.slice(-2).map(({ usage }) => usage.inputTokens);
    assert.ok(own > 1000 && own < 1800 && other < 50, `${own} and ${other}`);
  });

  test("an estimate is priced by the model's name, and reaches a limit", async () => {
    const result = await run([chatAgent("a", ["Some words"])], cost(1));
    assert.deepEqual(verdict(result), ["limit", "cost"]);
    assert.equal(result.usage.estimated, true);
  });

  test("usage that has no price ends the run with an error", async () => {
    assert.deepEqual(verdict(await run([agent("a", "Some words")], cost(1))), ["error", "cost"]);
  });

  test("a paid tool that spends the budget keeps its result", async () => {
    const buy = tool("buy", (_, { monitor }) => {
      monitor.addUsage({ inputTokens: 0, outputTokens: 0, cost: 5 });
      return "Bought";
    });
    const a = chatAgent("a", [{ ...calling("buy"), usage: [1, 1] }], { tools: [buy] });
    const result = await run([a], cost(1));
    assert.deepEqual(verdict(result), ["limit", "cost"]);
    assert.equal(toolResults(result)[0].content, "Bought");
    assert.equal(a.requests.length, 1);
  });

  test("an agent that adds its own usage keeps its answer, and gets no estimate on top", async () => {
    const a = agent("a", async (_, { monitor }) => {
      monitor.addUsage({ inputTokens: 70, outputTokens: 30 });
      return "It is 42.";
    });
    const { answer, usage } = await run([a], tokens({ maxTotalTokens: 100 }));
    assert.deepEqual([answer, usage.inputTokens, usage.outputTokens], ["It is 42.", 70, 30]);
  });

  test("an agent that returns nothing after the stop leaves nothing, and keeps its turn", async () => {
    const spend = (_, { monitor }) => monitor.addUsage({ inputTokens: 100, outputTokens: 0 }) && [];
    const agents = [agent("a", spend, "Mine"), agent("b", "Not yet")];
    const policy = (max) => tokens({ maxTotalTokens: max }).or(new MaxMessageTermination(2));
    const first = await run(agents, policy(100));
    assert.deepEqual(contents(first), ["Go"]);
    assert.deepEqual(contents(await teamOf(agents, policy(900)).run({ resume: first.state })), ["Go", "Mine"]);
  });
});

describe("wrapUp", () => {
  test("keeps room for an answer that is longer than the tool calls before it", async () => {
    for (const policy of [tokens({ maxOutputTokens: 1000 }), tokens({ maxTotalTokens: 1000 }), cost(10)]) {
      const script = ({ tools }) => ({ ...(tools.length ? calling("search") : { text: "42" }), usage: [0, 20] });
      const a = chatAgent("a", script, { tools: [tool("search")] });
      const result = await run([a], policy, { wrapUp: true });
      assert.equal(result.answer, "42");
      assert.ok(caps(a).at(-1) >= 200, `${caps(a)}`);
    }
  });

  /** Searches for as long as it may. */
  const searcher = (final = "It is 42.", execute = undefined) =>
    chatAgent("a", ({ tools }) => ({ ...(tools.length ? calling("search") : { text: final }), usage: [1950, 50] }), {
      tools: [tool("search", execute)],
    });

  for (const [kind, policy, requests] of [
    ["maxSteps", new MaxStepTermination(3), 3],
    ["maxToolCalls", new MaxToolCallTermination(3), 4],
    ["maxMessages", new MaxMessageTermination(7, { includeAgentEvent: true }), 3],
    ["tokenUsage", tokens({ maxTotalTokens: 9000 }), 4],
    ["cost", cost(90), 4],
  ]) {
    test(`spends the last call under ${kind} on an answer`, async () => {
      const bare = await run([searcher()], policy);
      assert.deepEqual([bare.answer, bare.wrappedUp], [null, false]);
      const a = searcher();
      const result = await run([a], policy, { wrapUp: true });
      assert.deepEqual(verdict(result), ["limit", kind]);
      assert.deepEqual([result.answer, result.wrappedUp, a.requests.length], ["It is 42.", true, requests]);
      assert.ok(result.stop.causes[0].observed <= result.stop.causes[0].limit);
    });
  }

  test("reaches an agent of your own in the middle of its turn, through its calls", async () => {
    const own = agent("own", async (_, { monitor }) => {
      for (;;) {
        const call = await monitor.beginCall({ wrapUp: true });
        if (call.wrapUp) return "It is 42.";
        const search = { id: "1", name: "search" };
        const step = await call.end({ source: "own", calls: [{ ...search, arguments: {} }] });
        await step.end({ source: "own", results: [{ ...search, content: "ok" }] });
      }
    });
    const result = await run([own], new MaxStepTermination(3), { wrapUp: true });
    assert.deepEqual([verdict(result), result.answer, result.wrappedUp], [["limit", "maxSteps"], "It is 42.", true]);
  });

  test("answers before a timeout", async () => {
    const { parent, pass } = virtualTime();
    const team = teamOf([searcher("It is 42.", () => pass(10))], new TimeoutTermination(45), { wrapUp: true });
    const result = await team.run({ task: "Go", parent });
    assert.deepEqual(verdict(result), ["limit", "timeout"]);
    assert.deepEqual([result.answer, result.stop.causes[0].observed], ["It is 42.", 30]);
  });

  test("answers within a parent's limit", async () => {
    const parent = tokens({ maxTotalTokens: 9000 }).start();
    const result = await teamOf([searcher()], new MaxStepTermination(50), { wrapUp: true }).run({ task: "Go", parent });
    assert.deepEqual(verdict(result), ["limit", "parent"]);
    assert.deepEqual([result.answer, parent.stop], ["It is 42.", null]);
  });

  test("asks once, in your words, and keeps the request out of the transcript", async () => {
    for (const steps of [1, 2]) {
      const a = searcher();
      const result = await run([a], new MaxStepTermination(steps), { wrapUp: "Sum up." });
      const asked = contents(a.requests.at(-1));
      assert.equal(asked.indexOf("Sum up."), asked.length - 1);
      assert.equal(contents(result).includes("Sum up."), false);
    }
  });

  test("a marker or a declaration in that answer is not a cause", async () => {
    const a = agent("a", (_, { complete }) => complete() ?? "It is 42.\nDONE");
    const policy = new MaxStepTermination(1).or(new MarkerTermination("DONE"), new CompletionTermination());
    const result = await run([a], policy, { wrapUp: "Sum up.", requireCompletion: true });
    assert.deepEqual(verdict(result), ["limit", "maxSteps"]);
    assert.deepEqual([result.answer, a.turns[0].messages.at(-1).content], ["It is 42.", "Sum up."]);
  });

  test("calls that the model makes regardless are dropped", async () => {
    const search = tool("search");
    const a = chatAgent("a", [{ text: "So far, 42.", ...calling("search") }], { tools: [search] });
    const result = await run([a], new MaxStepTermination(1), { wrapUp: true });
    assert.deepEqual([types(result), search.runs, result.answer], [["text", "text"], [], "So far, 42."]);
  });

  test("stays out of a run that finishes in time, and out of half an `and`", async () => {
    const done = new MarkerTermination("DONE");
    for (const policy of [new MaxStepTermination(5).or(done), new MaxStepTermination(1).and(done)]) {
      const result = await run([agent("a", "Working", "DONE")], policy, { wrapUp: true });
      assert.deepEqual([result.stop.outcome, result.wrappedUp], ["completed", false]);
    }
  });
});
