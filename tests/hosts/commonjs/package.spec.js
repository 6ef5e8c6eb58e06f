/** Jest runs this in its default environment and in jsdom. */

const { readFileSync } = require("node:fs");
const { inspect } = require("node:util");
const haltwise = require("haltwise");
const { Budget, memoryStore } = require("haltwise/budget");
const { readRuns, replay } = require("haltwise/replay");
const { scriptedFetch } = require("./scripted.js");

const { ChatAgent, LoopTermination, MarkerTermination, MaxMessageTermination, OpenAIChat, RoundRobinTeam } = haltwise;

// The jsdom of Jest 29 lacks this.
if (globalThis.document) delete AbortSignal.prototype.throwIfAborted;

afterEach(() => jest.useRealTimers());

function teamOf(llm, terminationCondition) {
  const agents = ["writer", "critic"].map((name) => new ChatAgent({ name, llm }));
  return new RoundRobinTeam({ agents, terminationCondition });
}

test("a team talks until a marker stops it", async () => {
  const replies = ["A line, 更好.", "Not APPROVED yet.", "A better line.", "APPROVED"];
  const llm = new OpenAIChat({ model: "scripted", apiKey: "none", fetch: scriptedFetch(replies) });
  const { messages, stop } = await teamOf(llm, new MarkerTermination("APPROVED")).run({ task: "Write." });
  expect(messages.slice(1).map(({ content }) => content)).toEqual(replies);
  expect(stop.outcome).toBe("completed");
});

test("a client with no fetch asks for one", async () => {
  const { fetch } = globalThis;
  globalThis.fetch = undefined;
  const team = teamOf(new OpenAIChat({ model: "scripted", baseUrl: "http://127.0.0.1/v1" }), new LoopTermination());
  const ending = await team.run({ task: "Write." }).catch((error) => error);
  globalThis.fetch = fetch;
  expect(inspect(ending)).toContain("this host has no fetch. Pass one as `fetch`.");
});

test("a long run needs no timer, so fake ones do not hold it up", async () => {
  jest.useFakeTimers();
  const llm = new OpenAIChat({ model: "scripted", fetch: scriptedFetch(Array(300).fill("More.")) });
  const { messages } = await teamOf(llm, new MaxMessageTermination(300)).run({ task: "Write." });
  expect(messages).toHaveLength(300);
}, 60_000);

test("a deadline follows fake timers", async () => {
  jest.useFakeTimers();
  const monitor = new haltwise.TimeoutTermination(60).start();
  const { signal } = monitor;
  await jest.advanceTimersByTimeAsync(59_000);
  expect(signal.aborted).toBe(false);
  await jest.advanceTimersByTimeAsync(2_000);
  expect([signal.aborted, monitor.stop.outcome]).toEqual([true, "limit"]);
});

test("an error from Node's own modules keeps its message, though Jest gives tests another Error", async () => {
  const error = await require("node:fs/promises")
    .readFile("missing.txt")
    .catch((error) => error);
  const monitor = new haltwise.TextMentionTermination("no such file").start();
  const results = [{ id: "1", name: "read", content: error, isError: true }];
  expect(monitor.check({ source: "reader", results })?.causes[0].condition).toBe("textMention");
});

test("runs are read from a Buffer and replayed", () => {
  const messages = Array(10).fill({ role: "assistant", content: "Let me look again." });
  const runs = readRuns(Buffer.from(JSON.stringify({ id: "stuck", outcome: "failure", messages })));
  expect(replay(new LoopTermination(), runs).runs[0].stoppedAfterStep).toBe(4);
});

test("a budget's account can be read", async () => {
  const account = new Budget({ name: "daily", store: memoryStore(), per: "day", maxCalls: 3 }).for("user");
  expect(await account.read()).toMatchObject({ spent: { calls: 0 }, limits: { maxCalls: 3 } });
});

test("haltwise/slim starts from the binary's bytes", async () => {
  jest.resetModules();
  const slim = require("haltwise/slim");
  expect(() => new slim.MaxMessageTermination(1).start()).toThrow("await init()");
  await slim.init(Uint8Array.from(readFileSync(require.resolve("haltwise/engine.wasm"))).buffer);
  expect(new slim.MaxMessageTermination(1).check({ source: "user", content: "Hello" }).outcome).toBe("limit");
});
