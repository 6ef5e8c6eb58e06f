/** How limits, tools and errors end a team's run. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  ChatAgent,
  CostTermination,
  IdleTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TimeoutTermination,
} from "haltwise";
import { instance } from "../../dist/engine/guard.js";
import { engineGeneration } from "../../dist/engine/load.js";
import { parkAll } from "../support/crossings.js";
import { answered, done, failures, responding, resume, steps, tokens } from "../support/endings.js";
import {
  agent,
  calling,
  chatAgent,
  contents,
  never,
  run,
  speakers,
  teamOf,
  tool,
  toolResults,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

describe("a limit", () => {
  test("leaves room for a wrap-up, with or without a tool that costs a little", async () => {
    for (const cost of [0, 0.001]) {
      const usage = { inputTokens: 100, outputTokens: 10, cost: 0.3 };
      const llm = {
        async *stream({ tools, messages }) {
          const calls = [{ id: `call-${messages.length}`, name: "search", arguments: {} }];
          yield { source: "a", usage, ...(tools.length > 0 ? { calls } : { content: "It is 42." }) };
        },
      };
      const search = tool(
        "search",
        (_, { monitor }) => cost && monitor.addUsage({ inputTokens: 0, outputTokens: 0, cost }),
      );
      const result = await run([new ChatAgent({ name: "a", llm, tools: [search] })], new CostTermination(1), {
        wrapUp: true,
      });
      assert.deepEqual([result.answer, result.usage.cost.toFixed(1)], ["It is 42.", "0.9"]);
    }
  });

  test("on tokens holds for a model that reports zeros, while an agent of your own that does is free", async () => {
    const policy = tokens({ maxTotalTokens: 200 }).or(steps(50));
    const usage = { inputTokens: 0, outputTokens: 0 };
    assert.deepEqual(verdict(await run([responding([{ content: "More words", usage }])], policy)), [
      "limit",
      "tokenUsage",
    ]);
    assert.deepEqual(verdict(await run([agent("a", { source: "a", content: "More", usage })], policy)), [
      "limit",
      "maxSteps",
    ]);
    const stated = await run(
      [responding([{ content: "More", usage: { ...usage, cost: 0.5 } }])],
      new CostTermination(1),
    );
    assert.deepEqual([verdict(stated), stated.usage.cost], [["limit", "cost"], 1]);
    assert.deepEqual(
      verdict(await run([responding([{ content: "More", usage }])], new CostTermination(1).or(steps(2)))),
      ["limit", "maxSteps"],
    );
  });

  test("on tool calls allows a final answer only while the team has wrapUp", async () => {
    for (const [wrapUp, calls] of [
      [false, 2],
      [true, 3],
    ]) {
      const a = chatAgent("a", ({ tools }) => (tools.length > 0 ? calling("search") : "42"), {
        tools: [tool("search")],
      });
      const team = (wrapUp) => teamOf([a], new MaxToolCallTermination(2), { wrapUp });
      const first = await watch(team(true), ({ message }, monitor) => message?.results && monitor.cancel());
      await resume(team(wrapUp), first);
      assert.equal(a.requests.length, calls);
    }
  });

  test("on tokens keeps a huge tool result from being sent", async () => {
    for (const [words, calls] of [
      [200_000, 1],
      [200, 2],
    ]) {
      const a = chatAgent("a", [calling("read"), "Read."], { tools: [tool("read", () => "word ".repeat(words))] });
      const { usage } = await run([a], answered.or(tokens({ maxTotalTokens: 10_000 })));
      assert.ok(a.requests.length === calls && usage.inputTokens < 10_000);
    }
  });

  test("of 100 calls ends a run that nothing else would, and gives way to your own", async () => {
    const paid = agent("a", { source: "a", content: "Done.", usage: { inputTokens: 5, outputTokens: 2 } });
    for (const a of [chatAgent("a", ["Done."]), paid, teamOf([chatAgent("a", ["Done."])], steps(1))]) {
      const result = await run([a], done);
      assert.deepEqual([result.stop.outcome, result.messages.length], ["limit", 101]);
      assert.match(result.stopReason, /MaxStepTermination/);
      assert.equal((await run([a], done.or(steps(150)))).messages.length, 151);
    }
  });

  test("of 100 calls leaves alone an agent that shows no sign of a model", async () => {
    const count = ({ length }) => (length < 150 ? "More" : "DONE");
    const usage = { inputTokens: 0, outputTokens: 0 };
    for (const reply of [count, async (messages) => ({ source: "a", content: count(messages), usage })]) {
      assert.equal((await run([agent("a", reply)], done)).stop.outcome, "completed");
    }
  });

  test("of 100 calls counts those of inner teams, unless the outer team has a limit", async () => {
    for (const [innerPolicy, outerPolicy, calls] of [
      [done, done, 100],
      [new MaxStepTermination(30), done, 120],
      [new MaxStepTermination(30), new MaxStepTermination(5), 150],
    ]) {
      const a = chatAgent("a", ["More"]);
      const { stop } = await run([teamOf([teamOf([a], innerPolicy)], new MaxStepTermination(1))], outerPolicy);
      assert.deepEqual([stop.outcome, a.requests.length], ["limit", calls]);
    }
  });

  test("is charged no estimate for a reply that an agent made of its calls' responses", async () => {
    const usage = { inputTokens: 5, outputTokens: 1 };
    const a = agent("a", async (_, { monitor }) => {
      await (await monitor.beginCall()).end({ source: "a", content: '{"city":"Oslo"}', usage });
      return "Oslo. DONE";
    });
    const result = await run([a], done.or(tokens({ maxTotalTokens: 1000 })));
    assert.deepEqual([result.answer, result.usage], ["Oslo.", usage]);
  });

  test("of 100 calls counts the replies of an asynchronous agent that states no usage", async () => {
    const emitting = async (_, { emit }) => {
      await null;
      while (!(await emit({ source: "a", content: "More" })));
    };
    for (const reply of [async () => "Done.", emitting]) {
      const { stop, messages } = await run([agent("a", reply)], done);
      assert.deepEqual([stop.outcome, messages.length], ["limit", 101]);
      assert.match(stop.reason, /MaxStepTermination/);
    }
  });

  test("that cut a reply, or a silence that did, leaves the turn with the same agent", async () => {
    const output = (maxOutputTokens) => tokens({ maxOutputTokens }).or(done);
    const idle = new IdleTermination(0.05).or(done);
    for (const [reply, before, after, next] of [
      [{ hang: true }, idle, idle, "a"],
      ["word ".repeat(100), output(20), output(900), "a"],
      [{ text: "Half", partial: true, usage: [5, 20] }, output(20), output(900), "a"],
      [{ text: "Whole", usage: [5, 20] }, output(20), output(900), "b"],
    ]) {
      const agents = [chatAgent("a", [reply, "DONE"]), agent("b", "DONE")];
      const result = await resume(teamOf(agents, after), await run(agents, before), { parent: virtualTime().parent });
      assert.deepEqual([result.stop.outcome, speakers(result).at(-1)], ["completed", next]);
    }
  });
});

describe("a tool", () => {
  test("that outlasts its timeout is aborted and fails, and the run goes on", async (t) => {
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const signals = {};
    const timed = (name, work) => ({
      name,
      timeoutSeconds: 5,
      execute(_, context) {
        signals[name] = context.signal;
        return work(context);
      },
    });
    const hang = ({ signal, complete }) => {
      signal.addEventListener("abort", () => complete());
      setImmediate(() => t.mock.timers.tick(5000));
      return never();
    };
    const tools = [timed("hang", hang), timed("quick", () => "ok")];
    const result = await run([chatAgent("a", [{ calls: [["hang"], ["quick"]] }, "Sorry"], { tools })], answered);
    assert.deepEqual([result.stop.outcome, failures(result), result.completions], ["completed", [true, false], []]);
    assert.match(toolResults(result)[0].content, /timed out after 5 seconds/);
    assert.deepEqual([signals.hang.reason.name, signals.quick.aborted], ["TimeoutError", false]);
  });

  test("that times out cancels the runs that it started, which free what they reserved", async () => {
    const children = [];
    const execute = (_, { monitor }) => {
      const inner = teamOf([chatAgent("inner", [{ hang: true }])], done);
      children.push(
        monitor.child(done).settled,
        inner.run({ task: "Go", parent: monitor }).then(({ stop }) => stop),
      );
      return children[1];
    };
    const a = chatAgent("a", [calling("ask"), "DONE"], { tools: [{ name: "ask", timeoutSeconds: 0.05, execute }] });
    assert.equal((await run([a], done.or(tokens({ maxTotalTokens: 5000 })))).stop.outcome, "completed");
    for (const { reason } of await Promise.all(children)) assert.match(reason, /timed out/);
  });

  test("with a timeout is aborted with the run too", async () => {
    let signal;
    const hang = tool("hang", (_, context) => {
      ({ signal } = context);
      return context.monitor.cancel() ?? never();
    });
    await run([chatAgent("a", [calling("hang")], { tools: [{ ...hang, timeoutSeconds: 3600 }] })], answered);
    assert.equal(signal.reason.name, "AbortError");
    assert.throws(() => chatAgent("a", [], { tools: [{ ...hang, timeoutSeconds: 0 }] }), {
      path: "tools[0].timeoutSeconds",
    });
  });

  test("holds the clocks only until its call ends, whatever the others do", async () => {
    for (const [pauser, outcome] of [
      [() => Promise.reject(new Error("No")), "limit"],
      [() => "Forgot to resume", "limit"],
      [() => new Promise((resolve) => setImmediate(() => setImmediate(resolve))), "completed"],
    ]) {
      const { parent, pass } = virtualTime();
      const tools = [
        tool("ask", (_, { monitor }) => monitor.pause() ?? pauser()),
        tool("slow", () => new Promise(setImmediate).then(() => pass(60))),
      ];
      const a = chatAgent("a", [{ calls: [["ask"], ["slow"]] }, "Done"], { tools });
      const result = await teamOf([a], answered.or(new TimeoutTermination(10))).run({ task: "Go", parent });
      assert.equal(result.stop.outcome, outcome);
    }
  });

  test("cannot change the arguments in the conversation", async () => {
    const tools = [tool("sort", ({ list }) => list.sort())];
    const { messages } = await run([chatAgent("a", [calling("sort", { list: [2, 1] })], { tools })], steps(1));
    assert.deepEqual(
      [messages[1].calls[0].arguments.list, messages[2].results[0].content],
      [
        [2, 1],
        [1, 2],
      ],
    );
  });
});

describe("an error", () => {
  test("reaches the reason with its control characters escaped, and `error` as it was", async () => {
    const error = new Error("Café \u001b[2J\u202egnp.exe");
    const result = await run([agent("a", () => Promise.reject(error))], done);
    assert.equal(result.error, error);
    assert.match(result.stopReason, /^a failed: Café [ -~]+gnp\.exe$/);
  });

  test("is how a run ends if the engine restarts under it, and the team can run again", async () => {
    const restart = (isParked) => {
      if (isParked) parkAll();
      instance.isBroken = true;
      engineGeneration();
    };
    for (const isParked of [false, true]) {
      for (const member of [
        () => agent("a", () => restart(isParked) ?? "One", "DONE"),
        () => chatAgent("a", (_, index) => (index === 0 && restart(isParked)) || (index ? "DONE" : "One")),
        () => chatAgent("a", [calling("break"), "One", "DONE"], { tools: [tool("break", () => restart(isParked))] }),
      ]) {
        for (const nest of [(one) => one, (one) => teamOf([one], done)]) {
          const team = teamOf([nest(member()), agent("b", "Two")], steps(4));
          const result = await watch(team, () => {});
          assert.deepEqual([result.stop.outcome, contents(result)[0]], ["error", "Go"]);
          assert.match(result.stopReason, /restart/);
          assert.throws(() => result.state, { code: "engine_unavailable" });
          assert.equal((await team.run({ task: "Go" })).stop.outcome, "limit");
        }
      }
    }
  });
});
