import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ChatAgent, FunctionCallTermination, LoopTermination, MaxMessageTermination } from "haltwise";
import { gate } from "../support/runtime.js";
import {
  agent,
  assertAllAnswered,
  calling,
  chatAgent,
  run,
  speakers,
  throughJson,
  tool,
  toolResults,
  types,
  verdict,
} from "../support/team.js";

const upTo = (max) => new MaxMessageTermination(max);

describe("a ChatAgent", () => {
  test("keeps a result as it was when the tool answered", async () => {
    for (const cart of [[], new Proxy([], {})]) {
      const add = tool("add", () => cart.push(cart.length) && cart);
      const result = await run([chatAgent("a", [calling("add"), calling("add"), "Done"], { tools: [add] })], upTo(2));
      cart.length = 0;
      for (const kept of [result, result.state]) {
        assert.deepEqual(
          toolResults(kept).map(({ content }) => content),
          [[0], [0, 1]],
        );
      }
    }
  });

  test("calls its tools until the model answers in text", async () => {
    const add = tool("add", ({ a, b }) => a + b);
    const script = [calling("add", '{"a":1,"b":2}'), calling("add", { a: 3, b: 4 }), "It is 7."];
    const a = chatAgent("a", script, { tools: [add], systemMessage: "Add." });
    const result = await run([a], upTo(2));
    assert.deepEqual(types(result), ["text", "tool-call", "tool-result", "tool-call", "tool-result", "text"]);
    assert.deepEqual(
      toolResults(result).map(({ content }) => content),
      [3, 7],
    );
    assert.deepEqual(
      a.requests.map(({ messages }) => messages.length),
      [1, 3, 5],
    );
    const { messages, signal, report, ...request } = a.requests[0];
    assert.deepEqual(request, { agent: "a", systemMessage: "Add.", tools: [add] });
    assert.equal(result.answer, "It is 7.");
  });

  test("runs the calls of a step at once, and lists the results in their order", async () => {
    const second = gate();
    const tools = [tool("slow", () => second), tool("quick", () => second.open("slow") ?? "quick")];
    const result = await run([chatAgent("a", [{ calls: [["slow"], ["quick"]] }, "Done"], { tools })], upTo(2));
    assertAllAnswered(result);
    assert.deepEqual(
      toolResults(result).map(({ content }) => content),
      ["slow", "quick"],
    );
  });

  for (const [name, reply, expected] of [
    ["a tool that throws", calling("save", { fail: true }), /The disk is full/],
    ["an unknown tool", calling("safe"), /no such tool.*save/],
    ["arguments that are not JSON", calling("save", '{"fail'), /not valid JSON/],
    ["a call that was cut short", { ...calling("save"), partial: true }, /cut short/],
  ]) {
    test(`sends back ${name} as a failed result, and goes on`, async () => {
      const save = tool("save", ({ fail }) => fail && Promise.reject(new Error("The disk is full")));
      const a = chatAgent("a", [reply, "Sorry"], { tools: [save] });
      await run([a], upTo(2));
      const [{ content, isError }] = toolResults(a.requests[1]);
      assert.match(content, expected);
      assert.equal(isError, true);
    });
  }

  test("takes any value from a tool, and the state is still JSON", async () => {
    const value = { size: 1n, when: new Date(0) };
    value.self = value;
    const result = await run(
      [chatAgent("a", [calling("get"), "Done"], { tools: [tool("get", () => value)] })],
      upTo(2),
    );
    assert.deepEqual(toolResults(result)[0].content, value);
    assert.equal(toolResults(throughJson(result.state))[0].content.when, "1970-01-01T00:00:00.000Z");
  });

  test("yields after maxStepsPerTurn, so a limit on messages bounds a tool loop", async () => {
    const looper = (options) => chatAgent("a", [calling("search")], { tools: [tool("search")], ...options });
    const [plain, brief] = [looper(), looper({ maxStepsPerTurn: 2 })];
    assert.equal((await run([plain], upTo(2))).messages.at(-1).type, "data");
    await run([brief], upTo(4));
    assert.deepEqual([plain.requests.length, brief.requests.length], [100, 6]);
  });

  test("hands off by a tool whose name any provider accepts", async () => {
    const a = chatAgent("a", ({ tools }) => calling(tools[1].name), { handoffs: ["b", "Dr. Ünal"] });
    const result = await run([a, agent("b", "b"), agent("Dr. Ünal", "Hello")], upTo(3));
    assert.equal(a.requests[0].tools[0].name, "transfer_to_b");
    assert.match(a.requests[0].tools[1].name, /^[\w-]{1,64}$/);
    assert.deepEqual(types(result), ["text", "tool-call", "tool-result", "handoff", "text"]);
    assert.equal(speakers(result).at(-1), "Dr. Ünal");
  });

  test("makes the message of a model that yields only deltas", async () => {
    const llm = {
      async *stream() {
        for (const text of ["Hel", null, "lo"]) yield { source: "model", text };
      },
    };
    const { source, content } = (await run([new ChatAgent({ name: "a", llm })], upTo(2))).messages[1];
    assert.deepEqual([source, content], ["a", "Hello"]);
  });

  test("keeps a tool's progress out of the model's next response", async () => {
    const stop = new Error("The model is down");
    const build = tool("build", (_, { delta }) => delta("Compiling"));
    const a = chatAgent("a", (_, index) => (index ? Promise.reject(stop) : calling("build")), { tools: [build] });
    assert.deepEqual(types(await run([a], upTo(2))), ["text", "tool-call", "tool-result"]);
  });

  test("tells the model once that it is looping, outside the transcript", async () => {
    const a = chatAgent("a", [calling("search", { q: "same" })], { tools: [tool("search")] });
    const result = await run([a], new LoopTermination({ repeats: 6 }));
    const notes = ({ messages }) => messages.filter(({ role }) => role === "system");
    assert.deepEqual(verdict(result), ["stuck", "loop"]);
    assert.equal(a.requests.flatMap(notes).length, 1);
    assert.match(a.requests.flatMap(notes)[0].content, /search/);
    assert.deepEqual(notes(result), []);
  });
});

test("a finishing tool is called with bad arguments, then good ones: requireSuccess stops at the second", async () => {
  const finish = tool("finish", ({ answer }) => answer ?? Promise.reject(new Error("answer is required")));
  const a = chatAgent("a", [calling("finish"), calling("finish", { answer: 42 }), "More"], { tools: [finish] });
  const result = await run([a], new FunctionCallTermination("finish", { requireSuccess: true }));
  assert.deepEqual(verdict(result), ["completed", "functionCall"]);
  assert.equal(a.requests.length, 2);
});
