/** A run is `completed` only if the work was done, whatever a small model writes around it. Models are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  ChatAgent,
  CompletionTermination,
  FunctionCallTermination,
  MarkerTermination,
  MaxStepTermination,
  RoundRobinTeam,
  TerminationCondition,
  TextMessageTermination,
} from "haltwise";
import { toolCallAsText } from "../../dist/engine/text.js";

const runTeam = (agents, condition, task = "Go.") =>
  new RoundRobinTeam({ agents, terminationCondition: condition.or(new MaxStepTermination(3)) }).run({ task });
const saying = (name, text, role) => ({ name, role, reply: () => text });
const autogen = (name, config) =>
  TerminationCondition.fromJSON({ provider: `autogen_agentchat.conditions.${name}`, config });

describe("a finishing tool", () => {
  const result = (isError) => ({ source: "a", results: [{ id: "1", name: "submit", content: "", isError }] });
  const imported = () => autogen("FunctionCallTermination", { function_name: "submit" });

  test("must succeed, unless the policy is AutoGen's", () => {
    const monitor = new FunctionCallTermination("submit").start();
    assert.equal(monitor.check(result(true)), null);
    assert.equal(monitor.check(result(false)).outcome, "completed");
    const reloaded = TerminationCondition.fromJSON(JSON.stringify(imported()));
    assert.equal(reloaded.check(result(true)).outcome, "completed");
  });

  test("opens a snapshot that leaves the option out, and keeps its stop", () => {
    const stopped = new FunctionCallTermination("submit").start();
    stopped.check(result(false));
    const given = (requireSuccess) => new FunctionCallTermination("submit", { requireSuccess });
    for (const condition of [given(undefined), given(true), given(false), imported()])
      assert.equal(condition.start({ snapshot: stopped.snapshot() }).stop?.outcome, "completed");
    assert.throws(() => given(false).start({ snapshot: given(true).start().snapshot() }), {
      code: "snapshot_mismatch",
    });
  });
});

test("a reply that was cut or is only reasoning stops the run where AutoGen would, but as a limit", () => {
  const reply = (content, more) => ({ source: "a", content, ...more });
  const thought = reply("Hm.", { type: "reasoning" });
  const rows = [[reply("It is", { partial: true })], [thought, reply("")], [reply("<think>Hm.</think>\n")]];
  for (const batch of rows) {
    assert.equal(new TextMessageTermination({ source: "a" }).check(batch).outcome, "limit");
    assert.equal(autogen("TextMessageTermination", { source: "a" }).check(batch).outcome, "limit");
  }
  assert.equal(new TextMessageTermination({ source: "a" }).check([thought, reply("It is 42.")]).outcome, "completed");
});

describe("a declaration", () => {
  const declare = (agentId, more) => ({ source: agentId, completion: { agentId, step: 0, ...more } });
  const decided = (batch, options) => {
    const stop = new CompletionTermination(options).check(batch);
    return stop && [stop.outcome, stop.causes[0].source, stop.causes[0].messageIndex];
  };

  test("of failure overrules a success in its batch", () => {
    const failure = declare("b", { success: false });
    assert.deepEqual(decided([declare("a"), failure]), ["failed", "b", 1]);
    assert.deepEqual(decided([failure, declare("a")]), ["failed", "b", 0]);
    assert.deepEqual(decided([declare("a"), declare("b"), { source: "c", content: "Bye" }]), ["completed", "a", 0]);
    const withdrawal = declare("a", { success: false, nextAgent: "b" });
    assert.equal(decided([declare("a"), declare("b"), withdrawal], { agents: ["a", "b"] }), null);
  });

  const declaring = (args) => {
    const llm = {
      async *stream() {
        yield { source: "a", calls: [{ id: "1", name: "declare_complete", arguments: args }] };
      },
    };
    return runTeam([new ChatAgent({ name: "a", llm }), saying("none", "Hm.")], new CompletionTermination());
  };
  for (const [args, outcome, signal] of [
    [
      { nextAgent: "null", outputSummary: "N/A", metadata: "None" },
      "completed",
      { nextAgent: null, outputSummary: null },
    ],
    [{ nextAgent: "the user", success: "True" }, "completed", { nextAgent: null, success: true }],
    [{ success: "false", outputSummary: "None" }, "failed", { outputSummary: "None" }],
    [{ success: "FALSE", metadata: '{"tries": 2}' }, "failed", { metadata: { tries: 2 } }],
    [{ nextAgent: " None" }, "limit", { nextAgent: "none" }],
    [{ success: "maybe" }, "limit", undefined],
  ]) {
    test(`by a model, with ${JSON.stringify(args)}, gives ${outcome}`, async () => {
      const { stop, completions } = await declaring(args);
      assert.equal(stop.outcome, outcome);
      assert.deepEqual(completions[0], signal && { ...completions[0], ...signal });
    });
  }
});

describe("a marker", () => {
  for (const [reply, outcome, answer, marker = "DONE"] of [
    ["It is 42.\nDONE<|im_end|>", "completed", "It is 42."],
    ["<|channel>thought\nHm.<channel|>It is 42.\nDONE<turn|>", "completed", "It is 42."],
    ["[THINK]Hm.[/THINK]It is 42. DONE</s>", "completed", "It is 42."],
    ["C'est 42.\nTERMINE\u0301", "completed", "C'est 42.", "TERMIN\u00c9"],
    ["<think>Hm.</think>\n<response>\nIt is 42.\nDONE\n</response>", "completed", "It is 42."],
    ["<answer>42</answer>\nDONE", "completed", "<answer>42</answer>"],
    ["Merci beaucoup.\nDONE", "completed", "Merci beaucoup."],
    ["Models use <think> and </think> tags.\nDONE", "completed", "Models use <think> and </think> tags."],
    ["DONE", "completed", null],
    ["DONE?", "limit", "DONE?"],
    ["~~DONE~~", "limit", "~~DONE~~"],
    ["Reply with:\nDONE", "limit", "Reply with:\nDONE"],
  ]) {
    test(`${JSON.stringify(reply)} gives ${outcome}`, async () => {
      const result = await runTeam([saying("a", reply)], new MarkerTermination(marker));
      assert.deepEqual([result.stop.outcome, result.answer], [outcome, answer]);
    });
  }

  test("small talk is the answer only if nothing else was said", async () => {
    const answerOf = async (...replies) => {
      const agents = replies.map((reply, index) => saying(`agent${index}`, reply));
      return (await runTeam(agents, new MarkerTermination("DONE"))).answer;
    };
    assert.equal(await answerOf("Merci beaucoup.", "Thanks! DONE"), "Merci beaucoup.");
    assert.equal(await answerOf("Thanks!", "It is 42.", "Thanks! DONE"), "It is 42.");
  });

  test("may be said by a person in its sources, though not in the task", async () => {
    const agents = [saying("a", "A draft."), saying("user", "Good. APPROVE", "user")];
    const named = await runTeam(agents, new MarkerTermination("APPROVE", { sources: ["user"] }), "Write.\nAPPROVE");
    assert.deepEqual([named.stop.outcome, named.stop.causes[0].messageIndex], ["completed", 2]);
    assert.equal((await runTeam(agents, new MarkerTermination("APPROVE"))).stop.outcome, "limit");
  });
});

test("a tool call that is written as text is recognised, for a tool on offer", () => {
  const reply = "<function=stock>\n</function>\n</tool_call>";
  assert.equal(toolCallAsText(reply, ["price", "stock"]), "stock");
  assert.equal(toolCallAsText(reply, ["price"]), undefined);
  assert.equal(toolCallAsText(reply, []), undefined);
});

test("a reason cannot control a terminal or reorder a log's line", async () => {
  const reasonAfter = async (message) => {
    const reply = () => Promise.reject(new Error(message));
    const result = await runTeam([{ name: "a", reply }], new MarkerTermination("DONE")).catch((error) => error.result);
    return result.stopReason;
  };
  assert.match(await reasonAfter("a\x1b[2J\x9b\u202eb\u2066\nc"), /a\\u001b\[2J\\u009b\\u202eb\\u2066 c$/);
  assert.match(await reasonAfter("שלום 👩‍💻 C:\\temp"), /שלום 👩‍💻 C:\\temp$/);
  assert.equal(new MaxStepTermination(1).start().end("failed", "\x07").causes[0].reason, "\\u0007");
});
