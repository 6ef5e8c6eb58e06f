/** A team's ending is true to what happened. Each rule is tested beside a case that only looks like it. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CompletionTermination,
  FunctionCallTermination,
  HandoffTermination,
  MarkerTermination,
  MaxStepTermination,
  RepetitionTermination,
  TextMessageTermination,
} from "haltwise";
import { chatTeam } from "../support/chat-team.js";
import { answered, broken, declared, done, failures, responding, resume, steps, tokens } from "../support/endings.js";
import { agent, calling, chatAgent, person, run, speakers, teamOf, tool, verdict } from "../support/team.js";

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
