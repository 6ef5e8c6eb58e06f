/** A team's ending is true to what happened. Each rule is tested beside a case that only looks like it. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  ChatAgent,
  CompletionTermination,
  CostTermination,
  FunctionCallTermination,
  HandoffTermination,
  IdleTermination,
  MarkerTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  RepetitionTermination,
  TextMessageTermination,
  TimeoutTermination,
  TokenUsageTermination,
} from "haltwise";
import { instance } from "../../dist/engine/guard.js";
import { engineGeneration } from "../../dist/engine/load.js";
import { chatTeam } from "../support/chat-team.js";
import { parkAll } from "../support/crossings.js";
import {
  agent,
  calling,
  chatAgent,
  contents,
  never,
  person,
  run,
  speakers,
  teamOf,
  throughJson,
  tool,
  toolResults,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

const steps = (max) => new MaxStepTermination(max);
const tokens = (limits) => new TokenUsageTermination(limits);
const done = new MarkerTermination("DONE");
const answered = new TextMessageTermination({ source: "a" });
const declared = new CompletionTermination().or(steps(5));
const broken = (name) => tool(name, () => Promise.reject(new Error("Disk full")));
const failures = (result) => toolResults(result).map(({ isError }) => isError === true);
const resume = (team, { state }, options) => team.run({ resume: throughJson(state), ...options });

/** An agent "a" whose model always gives these messages. */
function responding(messages, options) {
  const llm = {
    async *stream() {
      for (const message of messages) yield { source: "a", ...message };
    },
  };
  return new ChatAgent({ name: "a", llm, ...options });
}

describe("completion", () => {
  test("needs a finishing tool that worked", async () => {
    const policy = new FunctionCallTermination("submit");
    const ending = async (submit, limit = steps(2)) =>
      verdict(await run([chatAgent("a", [calling("submit")], { tools: [submit] })], policy.or(limit)));
    assert.deepEqual(await ending(tool("submit")), ["completed", "functionCall"]);
    assert.deepEqual(await ending(broken("submit")), ["limit", "maxSteps"]);
  });

  test("is not declared beside a call that failed, in either order, and the model sees why", async () => {
    const declare = ["declare_complete", { outputSummary: "Saved." }];
    for (const calls of [
      [["save"], declare],
      [declare, ["save"]],
    ]) {
      const script = [{ calls }, calling("declare_complete", { success: false })];
      const a = chatAgent("a", script, { tools: [broken("save")] });
      const result = await run([a], declared);
      assert.deepEqual([result.stop.outcome, result.completions.length, result.answer], ["failed", 1, null]);
      assert.match(JSON.stringify(a.requests[1].messages.at(-1)), /Disk full/);
      assert.deepEqual(failures(result), [true, true, false]);

      const saved = await run([chatAgent("a", script, { tools: [tool("save")] })], declared);
      assert.deepEqual([saved.stop.outcome, saved.answer], ["completed", "Saved."]);
    }
  });

  test("by a tool of your own is held to the same rule, and to its own result", async () => {
    const finish = tool("finish", (_, { complete }) => complete());
    const crash = tool("crash", (_, { complete }) => complete() ?? Promise.reject(new Error("No")));
    for (const calls of [[["finish"], ["save"]], [["crash"]]]) {
      const result = await run([chatAgent("a", [{ calls }], { tools: [finish, crash, broken("save")] })], declared);
      assert.deepEqual([result.stop.outcome, result.completions], ["limit", []]);
    }
  });

  test("of failure stands beside a call that failed, and beside a success", async () => {
    const [success, failure] = [true, false].map((success) => ["declare_complete", { success }]);
    for (const calls of [
      [["save"], failure],
      [success, failure],
      [failure, success],
    ]) {
      const result = await run([chatAgent("a", [{ calls }], { tools: [broken("save")] })], declared);
      assert.deepEqual(verdict(result), ["failed", "completion"]);
    }
  });

  test("is withdrawn by a later failure that passes the work on", async () => {
    const declaring = (name, ...declarations) =>
      chatAgent(
        name,
        declarations.map((one) => calling("declare_complete", one)),
      );
    const ending = async (second) => {
      const agents = [declaring("a", {}, second), declaring("b", { nextAgent: "a" }, {})];
      return (await run(agents, new CompletionTermination({ agents: ["a", "b"] }).or(steps(4)))).stop.outcome;
    };
    assert.equal(await ending({ success: false, nextAgent: "b" }), "limit");
    assert.equal(await ending({ nextAgent: "b" }), "completed");
  });

  test("is read from a small model's strings and placeholders", async () => {
    const ending = async (args) =>
      (await run([chatAgent("a", [calling("declare_complete", args)]), agent("b", "b")], declared)).stop.outcome;
    for (const args of [{ nextAgent: "null" }, { nextAgent: "None" }, { success: "True" }]) {
      assert.equal(await ending(args), "completed");
    }
    assert.deepEqual([await ending({ success: "False" }), await ending({ nextAgent: "B" })], ["failed", "limit"]);
  });

  test("is not claimed for an inner team that ran out with no answer", async () => {
    const ending = async (reply) => {
      const inner = teamOf([chatAgent("x", [reply], { tools: [tool("search")] })], steps(1), { name: "a" });
      return (await run([inner], answered)).stop.outcome;
    };
    assert.deepEqual([await ending(calling("search")), await ending("42")], ["limit", "completed"]);
  });

  test("comes from a person only if the marker names them", async () => {
    const agents = [agent("a", "Draft"), person("p", "DONE")];
    assert.equal(
      (await run(agents, new MarkerTermination("DONE", { sources: ["p"] }).or(steps(3)))).stop.outcome,
      "completed",
    );
    assert.equal((await run(agents, done.or(steps(3)))).stop.outcome, "limit");
  });
});

describe("a response that", () => {
  for (const [finishReason, outcome] of [
    ["stop", "completed"],
    ["length", "limit"],
    ["abort", "error"],
    ["failed", "error"],
    ...[
      "refusal",
      "content_filter",
      "SAFETY",
      "RECITATION",
      "MALFORMED_FUNCTION_CALL",
      "schema_enforcement_failed",
    ].map((word) => [word, "failed"]),
  ]) {
    test(`ends with ${finishReason} gives the outcome ${outcome}, and runs its calls only if it is whole`, async () => {
      const isWhole = outcome === "completed";
      const result = await run([responding([{ content: "It is", finishReason }])], answered);
      assert.deepEqual([result.stop.outcome, result.answerIsPartial], [outcome, !isWhole]);
      assert.equal(result.stopReason.includes(`"${finishReason}"`), !isWhole);

      const remove = tool("remove");
      const calls = [{ id: "1", name: "remove", arguments: { path: "/data/ol" } }];
      await run([responding([{ calls, finishReason }], { tools: [remove] })], steps(1));
      assert.equal(remove.runs.length, isWhole ? 1 : 0);
    });
  }

  test("is refused leaves the next agent its turn, if the run would go on", async () => {
    const result = await run(
      [responding([{ content: "No.", finishReason: "refusal" }]), agent("b", "Yes.\nDONE")],
      done,
    );
    assert.deepEqual([result.stop.outcome, result.answer], ["completed", "Yes."]);
  });

  test("is only reasoning, or is paused, is not completion", async () => {
    for (const message of [
      { type: "reasoning", content: "Hm" },
      { content: "<think>Hm</think>" },
      { content: "Searching", finishReason: "pause_turn" },
    ]) {
      assert.equal((await run([responding([message])], answered.or(steps(2)))).stop.outcome, "limit", message.content);
    }
    assert.equal((await run([chatAgent("a", [{ reasoning: "Hm", text: "42" }])], answered)).stop.outcome, "completed");
  });

  test("writes a call as text is told so and asked again", async (t) => {
    for (const markup of [
      "<function=stock>\n<parameter=item>nails</parameter>\n</function>\n</tool_call>",
      '<tool_call>{"name": "stock", "arguments": {}}</tool_call>',
    ]) {
      const stock = tool("stock");
      const script = [markup, { calls: [{ name: "stock", arguments: {} }] }, "We have 7."];
      const { team, server } = await chatTeam(t, script, new TextMessageTermination({ source: "ada" }), {
        tools: [stock],
      });
      const result = await team.run({ task: "Go" });
      assert.deepEqual([result.stop.outcome, result.answer, stock.runs.length], ["completed", "We have 7.", 1]);
      assert.match(server.requests[1].body.messages.at(-1).content, /call was not made/);
    }
  });

  test("writes a call as text in a wrap-up is no answer", async () => {
    const a = chatAgent("a", ["<function=stock></function>"], { tools: [tool("stock")] });
    const result = await run([a], steps(1), { wrapUp: true });
    assert.deepEqual([result.stop.outcome, result.answer], ["limit", null]);
  });

  test("only mentions a call, or names a tool that is not on offer, is an answer", async () => {
    for (const text of ["Models write `<function=stock>` to call it.", "<function=weather></function>"]) {
      assert.equal((await run([chatAgent("a", [text], { tools: [tool("stock")] })], answered)).answer, text);
    }
  });

  test("holds sixty copies of a call runs none, but sixty different calls or three rolls all run", async () => {
    const runs = async (length, argumentsOf) => {
      const roll = tool("roll");
      const calls = Array.from({ length }, (_, index) => ["roll", argumentsOf(index)]);
      await run([chatAgent("a", [{ calls }], { tools: [roll] })], new RepetitionTermination().or(steps(1)));
      return roll.runs.length;
    };
    assert.deepEqual(
      [await runs(60, () => ({})), await runs(60, (n) => ({ n })), await runs(3, () => ({}))],
      [0, 60, 3],
    );
  });
});

describe("a handoff", () => {
  const asking = (target = "user") =>
    chatAgent("a", [{ text: "Refund it?", ...calling(`transfer_to_${target}`) }, "Thanks\nDONE"], {
      handoffs: [target],
    });

  test("to an outsider ends the run, with one cause whatever the policy, until a task answers it", async () => {
    for (const policy of [done, done.or(new HandoffTermination("user"))]) {
      const team = teamOf([asking(), agent("payer", "Paid\nDONE")], policy);
      const first = await team.run({ task: "Go" });
      assert.deepEqual([verdict(first), first.answer], [["handoff", "handoff"], "Refund it?"]);
      assert.deepEqual(verdict(await resume(team, first)), ["handoff", "handoff"]);
      assert.equal((await resume(team, first, { task: "Yes" })).answer, "Paid");
    }
  });

  test("to an outsider is not hidden by a limit, or by the agent's further words", async () => {
    assert.deepEqual(verdict(await run([asking()], steps(1))), ["handoff", "maxSteps", "handoff"]);
    const reply = [
      { type: "handoff", source: "a", target: "support" },
      { source: "a", content: "Over to you" },
    ];
    assert.equal((await run([agent("a", reply), agent("b", "DONE")], done)).stop.outcome, "handoff");
  });

  test("to a person in the team, or in the task, does not end it", async () => {
    assert.equal((await run([asking(), person("user", "Yes")], done)).stop.outcome, "completed");
    const task = { type: "handoff", source: "triage", target: "billing" };
    assert.equal((await teamOf([agent("a", "DONE")], done).run({ task })).stop.outcome, "completed");
  });

  test("from an inner team ends every run up to the team that has the target", async () => {
    const inner = (target) => teamOf([asking(target), agent("payer", "Paid\nDONE")], done, { name: "inner" });
    const middle = (target) => teamOf([inner(target), agent("payer", "Paid\nDONE")], done, { name: "middle" });
    const asked = await run([middle("user"), agent("payer", "Paid\nDONE")], done);
    assert.deepEqual([verdict(asked), asked.answer], [["handoff", "handoff"], "Refund it?"]);
    assert.equal(asked.messages.at(-1).target, "user");
    const passed = await run([middle("boss"), agent("payer", "Paid\nDONE"), agent("boss", "No\nDONE")], done);
    assert.deepEqual([passed.stop.outcome, passed.answer], ["completed", "No"]);
  });

  test("happens once in a response, and the second gets a failed result", async () => {
    const a = chatAgent("a", [{ calls: [["transfer_to_c"], ["look"], ["transfer_to_b"]] }], {
      handoffs: ["b", "c"],
      tools: [tool("look")],
    });
    const result = await run([a, agent("b", "b"), agent("c", "DONE")], done);
    assert.deepEqual(
      [failures(result), speakers(result).slice(-2)],
      [
        [false, false, true],
        ["a", "c"],
      ],
    );
  });
});

describe("the answer", () => {
  test("is small talk if that is all, and keeps tags that are only mentioned", async () => {
    for (const text of ["Merci beaucoup.", "Models use <think> and </think> tags."]) {
      assert.equal((await run([chatAgent("a", [text])], answered)).answer, text);
    }
    assert.equal(
      (await run([agent("a", "<think>Hm</think>42"), agent("b", "Merci beaucoup.")], steps(2))).answer,
      "42",
    );
  });

  test("of a wrap-up that was cut says so, in an inner team too", async () => {
    for (const partial of [true, false]) {
      const a = chatAgent("a", [{ text: "The four main causes", partial }]);
      const result = await run([a], steps(1), { wrapUp: true });
      assert.deepEqual([result.wrappedUp, result.answerIsPartial], [true, partial]);
      assert.equal((await run([teamOf([a], steps(1))], steps(1))).answerIsPartial, partial);
    }
  });

  test("of a wrap-up still says so on resuming, until the run goes on", async () => {
    const a = chatAgent("a", ["Final", "DONE"]);
    const team = (max) => teamOf([a], new MaxStepTermination(max).or(done), { wrapUp: true });
    const first = await team(1).run({ task: "Go" });
    const results = [first, await resume(team(1), first), await resume(team(9), first)];
    assert.deepEqual(
      results.map(({ wrappedUp }) => wrappedUp),
      [true, true, false],
    );
  });

  test("comes from answerFrom even if that is small talk", async () => {
    const agents = [agent("a", "Merci beaucoup."), agent("b", "The translation is accurate. DONE")];
    assert.equal((await run(agents, done, { answerFrom: "a" })).answer, "Merci beaucoup.");
  });

  test("of an inner team that was refused fails the outer run too", async () => {
    const answered = () => new TextMessageTermination({ source: "a" });
    const a = agent("a", { source: "a", content: "I cannot help with that.", finishReason: "refusal" });
    const { stop } = await run([teamOf([a], answered(), { name: "a" })], answered());
    assert.equal(stop.outcome, "failed");
    assert.match(stop.reason, /refusal/);
  });

  test("comes from answerFrom, if that member has one", async () => {
    const agents = (draft) => [agent("writer", draft), agent("editor", "The draft holds up well.\nDONE")];
    assert.equal(
      (await run(agents("Tides follow the moon."), done, { answerFrom: "writer" })).answer,
      "Tides follow the moon.",
    );
    assert.equal((await run(agents(""), done, { answerFrom: "writer" })).answer, "The draft holds up well.");
    for (const answerFrom of ["nobody", "p"]) {
      assert.throws(() => teamOf([agent("a", ""), person("p", "")], done, { answerFrom }), { path: "answerFrom" });
    }
  });

  const researcher = () =>
    chatAgent("researcher", [{ ...calling("search"), usage: [1950, 50] }], {
      tools: [tool("search", () => "The moon")],
    });
  for (const [when, first, policy] of [
    ["at the start of a turn", () => agent("researcher", "search: The moon"), steps(2)],
    ["in the middle of a turn", researcher, steps(3)],
    ["in the middle of a turn under a token limit", researcher, tokens({ maxTotalTokens: 9000 })],
  ]) {
    test(`in a wrap-up ${when} is asked of answerFrom, who sees the findings`, async () => {
      const writer = chatAgent("writer", ["It is the moon."], { tools: [tool("save")] });
      const agents = [first(), agent("critic", "Hm"), writer];
      const result = await run(agents, policy, { wrapUp: "Sum up.", answerFrom: "writer" });
      assert.deepEqual([result.stop.outcome, result.answer, result.wrappedUp], ["limit", "It is the moon.", true]);
      const [{ messages, tools }, ...others] = writer.requests;
      assert.deepEqual([messages.at(-1).content, tools, others], ["Sum up.", [], []]);
      assert.match(messages.at(-2).content, /^search: The moon/);
    });
  }

  test("in a wrap-up inside an inner team is asked of the outer team's answerFrom", async () => {
    const agents = [teamOf([researcher()], done), chatAgent("writer", ["It is the moon."])];
    const result = await run(agents, tokens({ maxTotalTokens: 9000 }), { wrapUp: true, answerFrom: "writer" });
    assert.deepEqual([result.answer, result.wrappedUp], ["It is the moon.", true]);
    assert.match(agents[1].requests[0].messages.at(-2).content, /^search: The moon/);
  });
});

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
      const result = await resume(teamOf(agents, after), await run(agents, before));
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
