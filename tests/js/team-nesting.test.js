import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CompletionTermination,
  ExternalTermination,
  IdleTermination,
  MaxMessageTermination,
  TimeoutTermination,
} from "haltwise";
import { tokens } from "../support/call.js";
import { done, steps } from "../support/endings.js";
import { gate, settled } from "../support/runtime.js";
import {
  agent,
  assertAllAnswered,
  calling,
  chatAgent,
  contents,
  person,
  run,
  speakers,
  teamOf,
  tool,
  toolResults,
  types,
  verdict,
  virtualTime,
} from "../support/team.js";

const upTo = (max) => new MaxMessageTermination(max);
const total = ({ usage }) => usage.inputTokens + usage.outputTokens;
const saying = (...texts) => texts.map((text) => ({ text, usage: [10, 10] }));
const inner = (agents, condition, options) => teamOf(agents, condition, { name: "inner", ...options });

describe("a team in a team", () => {
  test("ends on DONE, and the outer team, which also waits for DONE, sees only the answer", async () => {
    const x = chatAgent("x", saying("A draft.", "It is 42.\nDONE"));
    const result = await run([inner([x], done), chatAgent("b", saying("Agreed.\nDONE"))], done.or(tokens(1000)));
    assert.deepEqual(speakers(result), ["user", "inner", "b"]);
    const { id, ...shown } = result.messages[1];
    assert.deepEqual(shown, { type: "text", source: "inner", role: "agent", content: "It is 42." });
    assert.equal(total(result), 60);
    // Each cap is what is left of the outer limit, less the room that the call's own input needs.
    for (const [index, left] of [1000, 980].entries()) {
      const reserved = left - x.requests[index].maxOutputTokens;
      assert.ok(reserved > 0 && reserved < 25, `${reserved}`);
    }
  });

  test("gets the outer conversation as history, and a fresh budget at each turn", async () => {
    const x = agent("x", "Inner");
    await run([agent("a", "Outer"), inner([x], upTo(2))], upTo(5));
    assert.deepEqual(x.turns.map(contents).slice(0, 3), [
      ["Go", "Outer"],
      ["Go", "Outer", "Inner"],
      ["Go", "Outer", "Inner", "Outer"],
    ]);
    assert.equal(x.turns.length, 4);
  });

  test("declares success only if it completed, in a message only if the outer team wants one", async () => {
    const member = (reply) => inner([agent("x", reply)], done.or(steps(1)));
    assert.deepEqual(verdict(await run([member("DONE")], new CompletionTermination())), ["completed", "completion"]);
    assert.deepEqual(verdict(await run([member("More")], new CompletionTermination())), ["failed", "completion"]);
    const required = await run([member("More")], upTo(2), { requireCompletion: true });
    assert.deepEqual(types(required), ["text", "text", "completion"]);
    const quiet = await run([member("More")], upTo(2));
    assert.deepEqual([types(quiet), quiet.completions[0].success], [["text", "text"], false]);
  });

  test("throws its error on to the outer team", async () => {
    const error = new Error("Offline");
    const result = await run([inner([agent("x", () => Promise.reject(error))], done)], done);
    assert.equal(result.error, error);
    assert.equal(result.stopReason, "inner failed: Offline");
  });

  test("is aborted, two levels down, when the outer team is cancelled, and the cut call is counted", async () => {
    const controller = new AbortController();
    const x = chatAgent("x", () => setTimeout(() => controller.abort()) && { hang: true });
    const team = teamOf([inner([inner([x], done)], done)], done);
    const result = await team.run({ task: "Go", signal: controller.signal });
    await settled();
    assert.deepEqual([verdict(result), speakers(result)], [["cancelled", "cancel"], ["user"]]);
    assert.deepEqual([x.requests.length, x.requests[0].signal.aborted], [1, true]);
    assert.ok(result.usage.estimated && result.usage.inputTokens > 0);
  });

  test("starts no request once the outer budget has run out, and shows the answer that it has", async () => {
    const x = chatAgent("x", saying("One", "Two", "Three"));
    const result = await run([inner([x], done)], tokens(40));
    assert.deepEqual([verdict(result), result.answer, x.requests.length], [["limit", "tokenUsage"], "Two", 2]);
  });

  test("that is cut shows what it had as a partial message, and keeps its turn", async () => {
    const controller = new AbortController();
    const cutting = agent("x", "A draft.", () => controller.abort() ?? gate());
    const team = teamOf([inner([cutting], done), agent("b", "Hello")], upTo(9));
    const result = await team.run({ task: "Go", signal: controller.signal });
    const { source, content, partial } = result.messages.at(-1);
    assert.deepEqual([source, content, partial, result.answer], ["inner", "A draft.", true, "A draft."]);
    assert.equal(result.state.turns.speaker, "inner");
    assert.equal(result.status.observed, 1);
  });

  test("inside an agent of your own shows nothing at a cut, and holds no clock beyond that agent's turn", async () => {
    const { parent, pass } = virtualTime();
    const wrapper = agent("wrapper", async (messages, context) => {
      await inner([agent("x", "A secret.\nDONE")], done).reply(messages, context);
      inner([person("ada", gate)], done).reply(messages, { ...context, monitor: context.monitor.child() });
      await settled();
      pass(600);
      return "Nobody answered.";
    });
    const cut = agent("cut", async (messages, context) => {
      await inner([agent("x", "A secret.\nDONE")], done).reply(messages, context);
      pass(600);
      return context.monitor.stop && gate();
    });
    const result = await teamOf([wrapper, cut], new TimeoutTermination(5).or(upTo(3))).run({ task: "Go", parent });
    assert.deepEqual(
      [verdict(result), contents(result)],
      [
        ["limit", "timeout"],
        ["Go", "Nobody answered."],
      ],
    );
  });

  test("ends after its step in progress at the outer team's graceful stop", async () => {
    const external = new ExternalTermination();
    const x = agent("x", () => external.set() ?? "A draft.");
    const result = await run([inner([teamOf([x], steps(50))], steps(50))], external);
    assert.deepEqual([verdict(result), x.turns.length, result.answer], [["cancelled", "external"], 1, "A draft."]);
  });

  test("holds the outer clocks while a tool waits for approval, and lets them go if it never resumes", async () => {
    for (const resumes of [true, false]) {
      const { parent, pass } = virtualTime();
      const approve = tool("approve", (_, { monitor }) => {
        monitor.pause();
        pass(resumes ? 600 : 0);
        if (resumes) monitor.resume();
      });
      const x = chatAgent("x", [calling("approve"), "DONE"], { tools: [approve] });
      const slow = agent("slow", () => pass(600) ?? "Late");
      const team = teamOf([inner([x], done), slow], new TimeoutTermination(5).or(upTo(3)));
      const result = await team.run({ task: "Go", parent });
      assert.deepEqual([verdict(result), slow.turns.length], [["limit", "timeout"], 1]);
    }
  });

  test("that has no answer by then shows nothing, and keeps its turn", async () => {
    const x = chatAgent("x", [{ ...calling("search"), usage: [40, 0] }, "Found.\nDONE"], { tools: [tool("search")] });
    const team = (max) => teamOf([inner([x], done), agent("b", "b")], tokens(max).or(upTo(2)));
    const first = await team(40).run({ task: "Go" });
    assert.deepEqual([speakers(first), first.completions], [["user"], []]);
    assert.equal((await team(900).run({ resume: first.state })).answer, "Found.");
  });

  test("keeps the outer team from idling, and its person holds every clock", async () => {
    const { parent, pass } = virtualTime();
    const members = [agent("x", () => pass(4) ?? "More"), person("ada", () => pass(600) ?? "Go on")];
    const team = teamOf(
      [inner([inner(members, steps(3))], steps(1))],
      new IdleTermination(5).or(new TimeoutTermination(20), upTo(2)),
    );
    const result = await team.run({ task: "Go", parent });
    assert.deepEqual(verdict(result), ["limit", "maxMessages"]);
    assert.equal(result.status.children[1].observed, 12);
  });

  test("wraps up for the outer team when their shared budget is nearly spent", async () => {
    const script = ({ tools }) => ({
      ...(tools.length ? calling("search") : { text: "It is 42." }),
      usage: [1000, 1000],
    });
    const x = chatAgent("x", script, { tools: [tool("search")] });
    const result = await run([inner([x], done)], tokens(9000), { wrapUp: "Sum up." });
    assert.deepEqual([verdict(result), result.answer, result.wrappedUp], [["limit", "tokenUsage"], "It is 42.", true]);
    assert.equal(x.requests.at(-1).messages.at(-1).content, "Sum up.");
  });

  test("works in full when it has only the outer team's last turn", async () => {
    const x = chatAgent("x", [calling("search"), "It is 42.\nDONE"], { tools: [tool("search")] });
    const result = await run([inner([x], done)], upTo(2), { wrapUp: "Sum up." });
    assert.equal(result.answer, "It is 42.");
    assert.deepEqual(contents(x.requests[0]), ["Go"]);
  });
});

describe("a team in a tool", () => {
  const asking = (x) => {
    const ask = tool(
      "ask",
      async (_, { monitor }) => (await inner([x], done).run({ task: "?", parent: monitor })).answer,
    );
    return chatAgent("a", [{ ...calling("ask"), usage: [10, 10] }, ...saying("DONE")], { tools: [ask] });
  };

  test("spends the outer team's budget", async () => {
    const result = await run([asking(chatAgent("x", saying("It is 42.\nDONE")))], done);
    assert.deepEqual([toolResults(result)[0].content, total(result)], ["It is 42.", 60]);
  });

  test("makes no request if the step that called it spent that budget", async () => {
    const x = chatAgent("x", saying("More"));
    const result = await run([asking(x)], tokens(20));
    assert.deepEqual([verdict(result), x.requests.length, total(result)], [["limit", "tokenUsage"], 0, 20]);
    assertAllAnswered(result);
  });
});

describe("runs under one parent", () => {
  test("one after another share its budget, and a run that finds it spent makes no call", async () => {
    const [parent, a] = [tokens(100).start(), chatAgent("a", saying("More"))];
    const outcomes = [];
    for (let index = 0; index < 4; index++) {
      outcomes.push(verdict(await teamOf([a], steps(2)).run({ task: "Go", parent })).join(" "));
    }
    assert.deepEqual(outcomes, ["limit maxSteps", "limit maxSteps", "cancelled parent", "cancelled parent"]);
    assert.deepEqual([a.requests.length, total(parent)], [5, 100]);
  });

  test("at once keep within its limit, and every token is counted once", async () => {
    const [RUNS, CALL, LIMIT] = [25, 100, 6000];
    const parent = tokens(LIMIT).start();
    const a = chatAgent("a", async (_, index) => {
      await new Promise((resolve) => setTimeout(resolve, index % 3));
      return { text: "More", usage: [CALL - 10, 10] };
    });
    const team = teamOf([a], done);
    const results = await Promise.all(Array.from({ length: RUNS }, () => team.run({ task: "Go", parent })));
    await settled();
    assert.equal(parent.stop.outcome, "limit");
    assert.ok(a.requests.length * CALL <= LIMIT, `${a.requests.length} calls`);
    assert.equal(
      results.reduce((sum, result) => sum + total(result), 0),
      total(parent),
    );
  });

  test("are all aborted when it stops, while cancelling one leaves the rest alone", async () => {
    const [parent, controller, allIn] = [tokens(100_000).start(), new AbortController(), gate()];
    const a = chatAgent("a", (_, index) => (index === 2 && allIn.open()) || { hang: true });
    const runs = [controller.signal, undefined, undefined].map((signal) =>
      teamOf([a], done).run({ task: "Go", parent, signal }),
    );
    await allIn;
    controller.abort();
    assert.deepEqual([verdict(await runs[0]), parent.stop], [["cancelled", "cancel"], null]);
    assert.equal(a.requests.filter(({ signal }) => signal.aborted).length, 1);
    parent.cancel();
    for (const result of await Promise.all(runs.slice(1))) assert.deepEqual(verdict(result), ["cancelled", "parent"]);
  });
});
