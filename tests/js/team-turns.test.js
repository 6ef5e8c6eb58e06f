import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  FunctionalTermination,
  HandoffTermination,
  IdleTermination,
  MarkerTermination,
  MaxMessageTermination,
  MaxStepTermination,
  TextMentionTermination,
  TimeoutTermination,
} from "haltwise";
import { crossings } from "../support/crossings.js";
import { gate } from "../support/runtime.js";
import {
  agent,
  assertAllAnswered,
  calling,
  chatAgent,
  contents,
  never,
  person,
  run,
  speakers,
  teamOf,
  tool,
  types,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

const upTo = (max) => new MaxMessageTermination(max);
const handoff = (source, target) => ({ type: "handoff", source, target });

describe("the order of turns", () => {
  test("goes round, and the task counts as a message", async () => {
    const [a, b] = [agent("a", "one", "three"), agent("b", "two")];
    const result = await run([a, b], upTo(4));
    assert.deepEqual(speakers(result), ["user", "a", "b", "a"]);
    assert.deepEqual(verdict(result), ["limit", "maxMessages"]);
    assert.equal(result.stopReason, result.stop.reason);
    assert.equal(result.status.observed, 4);
    assert.equal("error" in result, false);
    assert.equal(new Set(result.messages.map(({ id }) => id)).size, 4);
    assert.deepEqual(a.turns.map(contents), [["Go"], ["Go", "one", "two"]]);
    assert.deepEqual([a.turns[1].context.turn, b.turns[0].context.turn], [2, 1]);
  });

  test("a task that meets the policy gets no turn", async () => {
    const result = await run([agent("a", "one")], new TextMentionTermination("Go"));
    assert.deepEqual(speakers(result), ["user"]);
    assert.equal(result.answer, null);
  });

  test("history is shown, and neither checked nor counted", async () => {
    const a = agent("a", "one");
    const history = [{ source: "a", content: "DONE", usage: { inputTokens: 1000, outputTokens: 1000 } }];
    const result = await teamOf([a], upTo(2).or(new TextMentionTermination("DONE"))).run({ history, task: "Go" });
    assert.deepEqual(contents(a.turns[0]), ["DONE", "Go"]);
    assert.deepEqual(verdict(result), ["limit", "maxMessages"]);
    assert.ok(result.usage.outputTokens < 1000);
    assert.equal("id" in history[0], false);
  });

  test("a call that history left open gets a result before the task", async () => {
    const history = [{ type: "tool-call", source: "a", calls: [{ id: "1", name: "search", arguments: {} }] }];
    const result = await teamOf([agent("a", "one")], upTo(2)).run({ history, task: "Go" });
    assert.deepEqual(types(result), ["tool-call", "tool-result", "text", "text"]);
  });

  test("a handoff's target speaks next, and the order goes on from there", async () => {
    const agents = [agent("a", handoff("a", "c")), agent("b", "b"), agent("c", "c"), agent("d", "d")];
    assert.deepEqual(speakers(await run(agents, upTo(5))), ["user", "a", "c", "d", "a"]);
  });

  test("a task that is a handoff picks the first speaker", async () => {
    const result = await teamOf([agent("a", "a"), agent("b", "b")], upTo(3)).run({ task: handoff("user", "b") });
    assert.deepEqual(speakers(result), ["user", "b", "a"]);
  });

  test("a signal's nextAgent speaks next", async () => {
    const a = agent("a", (_, { complete }) => complete({ nextAgent: "c" }) ?? "Over to you");
    const result = await run([a, agent("b", "b"), agent("c", "c")], upTo(3));
    assert.deepEqual(speakers(result), ["user", "a", "a", "c"]);
    assert.deepEqual(types(result), ["text", "text", "completion", "text"]);
  });
});

describe("an agent of your own", () => {
  const call = (id) => ({ type: "tool-call", source: "a", calls: [{ id, name: "search", arguments: id }] });
  const answer = (id) => ({ type: "tool-result", source: "a", results: [{ id, name: "search", content: "found" }] });

  for (const reply of ["", [], undefined]) {
    test(`that answers ${JSON.stringify(reply)} leaves a blank text message`, async () => {
      const { type, source, content } = (await run([agent("a", reply)], upTo(2))).messages[1];
      assert.deepEqual([type, source, content], ["text", "a", ""]);
    });
  }

  test("that only emits events still leaves a chat message, so a limit on messages ends the run", async () => {
    const result = await run([agent("a", { type: "event", source: "a", content: "Working" })], upTo(3));
    assert.deepEqual(types(result), ["text", "event", "data", "event", "data"]);
  });

  test("gets the verdict on a step once its results are in", async () => {
    const stops = [];
    const a = agent("a", async (_, { emit }) => {
      stops.push(await emit(call("1")), await emit(answer("1")));
      return "Too late";
    });
    const result = await run([a], new MaxStepTermination(1));
    assert.deepEqual(stops, [null, result.stop]);
    assert.deepEqual(types(result), ["text", "tool-call", "tool-result"]);
  });

  test("that returns with a call open has it answered", async () => {
    const a = agent("a", async (_, { emit }) => (await emit(call("1"))) ?? "Never mind");
    const result = await run([a], upTo(2));
    assertAllAnswered(result);
    assert.equal(result.messages[2].results[0].isError, true);
  });

  test("that never answers its calls is stopped all the same", async () => {
    const a = agent("a", async (_, { emit }) => {
      for (let step = 0; step < 50 && !(await emit(call(String(step)))); step++);
    });
    const { stop, messages } = await run([a], new MaxStepTermination(3));
    assert.equal(stop.causes[0].observed, 4);
    assert.deepEqual(messages.flatMap(({ results }) => results ?? []).length, 4);
  });

  test("that does not wait for emit cannot talk past a stop", async () => {
    const a = agent("a", (_, { emit }) => {
      for (const content of ["one", "two", "three"]) emit({ source: "a", content });
      return "four";
    });
    assert.deepEqual(contents(await run([a], upTo(3))), ["Go", "one", "two"]);
  });

  test("cannot speak or declare in another's turn", async () => {
    const a = agent("a", "one");
    const b = agent("b", async () => {
      const { emit, delta, complete } = a.turns[0].context;
      delta("late");
      complete();
      await emit({ source: "a", content: "late" });
      return "two";
    });
    const result = await run([a, b], upTo(3));
    assert.deepEqual(contents(result), ["Go", "one", "two"]);
    assert.deepEqual(result.completions, []);
  });
});

describe("a person", () => {
  const clocks = () => new TimeoutTermination(60).or(new IdleTermination(30));

  test("speaks as the user, and is neither a step nor a cost", async () => {
    const result = await run(
      [person("ada", "Try again"), chatAgent("a", [{ usage: [7, 3] }])],
      new MaxStepTermination(1),
    );
    assert.deepEqual(speakers(result), ["user", "ada", "a"]);
    assert.equal(result.messages[1].role, "user");
    assert.deepEqual([result.usage.inputTokens, result.usage.outputTokens], [7, 3]);
  });

  test("takes ten minutes to approve, long after the team was built: neither wait is charged", async () => {
    const { parent, pass } = virtualTime();
    const agents = [agent("a", () => pass(20) ?? "A draft"), person("ada", () => pass(600) ?? "More")];
    const team = teamOf(agents, clocks());
    pass(3600);
    const result = await team.run({ task: "Go", parent });
    assert.deepEqual(speakers(result), ["user", "a", "ada", "a", "ada", "a"]);
    assert.deepEqual(verdict(result), ["limit", "timeout"]);
    assert.equal(result.stop.causes[0].observed, 60);
  });

  test("has the clocks held from the turn event on", async () => {
    const { parent, pass } = virtualTime();
    const team = teamOf([person("ada", "Yes")], clocks().or(upTo(2)));
    const result = await watch(team, ({ type }) => type === "turn" && pass(600), { task: "Go", parent });
    assert.deepEqual(verdict(result), ["limit", "maxMessages"]);
  });

  test("who never answers can be cancelled, and is asked again on resuming with the clocks running", async () => {
    const [{ parent, pass }, controller] = [virtualTime(), new AbortController()];
    const ada = person("ada", () => controller.abort() ?? never(), "Yes");
    const team = teamOf([ada, agent("a", () => pass(25) ?? "Slow")], clocks());
    const { state } = await team.run({ task: "Go", parent, signal: controller.signal });
    assert.equal(ada.turns[0].context.signal.aborted, true);
    const result = await team.run({ resume: state, parent });
    assert.equal(result.messages[1].content, "Yes");
    assert.deepEqual(verdict(result), ["limit", "timeout"]);
  });

  test("can approve a tool call while the tool holds the clocks", async () => {
    const { parent, pass } = virtualTime();
    const approve = tool("approve", (_, { monitor }) => {
      monitor.pause();
      pass(600);
      monitor.resume();
    });
    const a = chatAgent("a", [calling("approve"), "Done"], { tools: [approve] });
    const result = await teamOf([a], clocks().or(upTo(2))).run({ task: "Go", parent });
    assert.deepEqual(verdict(result), ["limit", "maxMessages"]);
  });
});

describe("runStream", () => {
  test("yields the start, each turn, delta and message, and the result last", async () => {
    const events = [];
    const team = teamOf([chatAgent("a", [{ reasoning: "Hm", text: "Hello there" }])], upTo(2));
    for await (const event of team.runStream({ task: "Go" })) events.push(event);
    const of = (kind) => events.filter(({ type }) => type === kind);
    assert.equal(
      events.map(({ type }) => type).join(" "),
      "start message turn delta delta delta message message result",
    );
    const { state, ...delta } = of("delta")[0];
    assert.deepEqual(delta, { type: "delta", source: "a", text: "Hm", kind: "reasoning" });
    assert.deepEqual(
      of("message").map(({ message }) => message),
      events.at(-1).result.messages,
    );
  });

  test("begins no step until the reader has dealt with the one before", async () => {
    const a = agent("a", "one");
    const turnsSeen = [];
    await watch(teamOf([a], upTo(4)), async ({ type }) => {
      await new Promise((resolve) => setTimeout(resolve));
      if (type === "message") turnsSeen.push(a.turns.length);
    });
    assert.deepEqual(turnsSeen, [0, 1, 2, 3]);
  });
});

describe("an asynchronous condition", () => {
  test("is awaited before the next turn, and sees each message once", async () => {
    const seen = [];
    const judge = new FunctionalTermination(async (messages) => {
      await new Promise((resolve) => setTimeout(resolve));
      seen.push(...contents({ messages }));
      return seen.includes("two") && "Good enough";
    });
    const result = await run([agent("a", "one", "two", "three")], judge);
    assert.deepEqual(seen, ["Go", "one", "two"]);
    assert.deepEqual(contents(result), seen);
    assert.match(result.stopReason, /Good enough/);
  });

  test("that rejects ends the run with its error", async () => {
    const error = new Error("The judge is down");
    const result = await run([agent("a", "one")], new FunctionalTermination(() => Promise.reject(error)));
    assert.deepEqual(verdict(result), ["error", "functional"]);
    assert.equal(result.error, error);
  });

  test("that never answers does not outlast a deadline", async () => {
    const result = await run([agent("a", "one")], new FunctionalTermination(never).or(new TimeoutTermination(0.02)));
    assert.deepEqual(verdict(result), ["limit", "timeout"]);
  });
});

describe("the answer", () => {
  const answerOf = async (...replies) =>
    (await run([agent("a", ...replies)], upTo(replies.length + 1).or(new MarkerTermination("DONE")))).answer;

  test("is the last reply, less its marker", async () => {
    assert.equal(await answerOf("A draft.", "It is 42.\n\nDONE"), "It is 42.");
  });

  test("loses a marker that comes twice, and a mention that opens it", async () => {
    assert.equal(await answerOf("It is 42. DONE\n\nDONE"), "It is 42.");
    const mentioned = async (reply) => (await run([agent("a", reply)], new TextMentionTermination("DONE"))).answer;
    assert.equal(await mentioned("DONE: it is 42."), "it is 42.");
    assert.equal(await mentioned("DONE.md has it."), "DONE.md has it.");
  });

  test("is, failing all else, the question that came with a handoff", async () => {
    const asking = (text) => chatAgent("a", [{ text, ...calling("transfer_to_user") }], { handoffs: ["user"] });
    assert.equal((await run([asking("Which order?")], new HandoffTermination("user"))).answer, "Which order?");
    assert.equal((await run([asking("")], new HandoffTermination("user"))).answer, null);
  });

  test("passes over blanks, thanks, farewells and a bare marker", async () => {
    assert.equal(await answerOf("It is 42.", "", "Thank you!", "Goodbye!", "DONE"), "It is 42.");
    assert.equal(await answerOf("Thanks!", " "), "Thanks!");
  });

  test("is never a person's words, history or the announcement of a call", async () => {
    const a = chatAgent("a", [{ text: "Let me look.", ...calling("search") }], { tools: [tool("search")] });
    const team = teamOf([person("ada", "Is it 41?"), a], new MaxStepTermination(1));
    assert.equal((await team.run({ history: [{ source: "a", content: "It is 40." }], task: "Go" })).answer, null);
  });
});

test("one team serves concurrent runs, each with its own turns and budget", async () => {
  const allIn = gate();
  let waiting = 0;
  const echo = async ({ messages }) => {
    if (++waiting === 20) allIn.open();
    await allIn;
    return `${messages[0].content} ${messages.length}`;
  };
  const team = teamOf([chatAgent("a", echo), chatAgent("b", echo)], upTo(4));
  const tasks = Array.from({ length: 20 }, (_, index) => `task${index}`);
  const results = await Promise.all(tasks.map((task) => team.run({ task })));
  assert.deepEqual(
    results.map(contents),
    tasks.map((task) => [task, `${task} 1`, `${task} 2`, `${task} 3`]),
  );
  for (const result of results) assert.deepEqual(speakers(result), ["user", "a", "b", "a"]);
});

test("the work on a message does not grow with the length of the run", async () => {
  const readsOfFirstResult = async (steps) => {
    const reads = [];
    const search = tool("search", () => {
      const index = reads.push(0) - 1;
      return { toJSON: () => reads[index]++ && "found" };
    });
    const a = chatAgent("a", (_, index) => (index % 2 ? "Found it" : calling("search")), { tools: [search] });
    await watch(teamOf([a], new MaxStepTermination(steps)), () => {});
    assert.equal(reads.length, steps / 2);
    return reads[0];
  };
  assert.equal(await readsOfFirstResult(1000), await readsOfFirstResult(10));
});

test("the work on a message does not grow with the length of the run around an inner team", async () => {
  const readsOfFirstReply = async (steps) => {
    let reads = 0;
    const first = { source: "user", content: "Go", data: { toJSON: () => ++reads } };
    const inner = teamOf([chatAgent("a", ["More"])], new MaxStepTermination(1));
    const before = crossings.get("checkMessages");
    await watch(teamOf([inner], new MaxStepTermination(steps)), () => {}, { task: first });
    return [reads, Math.round((crossings.get("checkMessages") - before) / steps)];
  };
  assert.deepEqual(await readsOfFirstReply(300), await readsOfFirstReply(30));
});
