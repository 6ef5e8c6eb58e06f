/** What is particular to the OpenAI Agents SDK. The scenarios that every adapter passes are in adapters.test.js. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Agent,
  applyPatchTool,
  computerTool,
  MaxTurnsExceededError,
  MemorySession,
  OpenAIChatCompletionsModel,
  Runner,
  shellTool,
} from "@openai/agents";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import {
  FunctionCallTermination,
  HandoffTermination,
  IdleTermination,
  LoopTermination,
  MarkerTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TokenUsageTermination,
} from "haltwise";
import { runWithMonitor } from "haltwise/openai-agents";
import OpenAI from "openai";
import { chatServer } from "../support/chat-server.js";
import { agentsModel, never } from "../support/framework-models.js";
import { agentsTools } from "../support/frameworks.js";
import { agentsProviderModel } from "../support/provider-hosts.js";
import { scriptedProvider } from "../support/provider-wire.js";
import { gate } from "../support/runtime.js";

const working = (index) => ({ calls: [["search", { page: index }]] });
const search = { search: ({ page }) => `page ${page}` };

function agentFor(script, options) {
  const { model, requests } = agentsModel(script);
  return { agent: new Agent({ name: "triage", model, tools: agentsTools(search), ...options }), requests };
}

test("a handoff is a message, and all agents share the budget", async () => {
  for (const [policy, outcome, calls] of [
    [new HandoffTermination("billing"), "handoff", 0],
    [new MaxStepTermination(3), "limit", 2],
  ]) {
    const billing = agentFor((index) => ({ calls: [["search", { page: index }]] }), { name: "billing" });
    const model = new ScriptedModel([
      [{ type: "function_call", callId: "h", name: "transfer_to_billing", arguments: "{}" }],
    ]);
    const monitor = policy.start();
    const result = await runWithMonitor(
      monitor,
      new Agent({ name: "triage", model, handoffs: [billing.agent] }),
      "Go.",
    );
    assert.deepEqual([monitor.stop.outcome, billing.requests.length], [outcome, calls]);
    assert.equal(result.lastAgent, billing.agent);
  }
});

test("a stopped monitor does not let even the first request reach the model", async () => {
  const [monitor, model] = [new MaxStepTermination(5).start(), new ScriptedModel()];
  monitor.cancel();
  await runWithMonitor(monitor, new Agent({ name: "triage", model }), "Go.");
  await sleep(20);
  assert.equal(model.calls.length, 0);
});

test("a stop on the last answer waits for its guardrails", async () => {
  const monitor = new MarkerTermination("DONE").start();
  const outputGuardrails = [{ name: "slow", execute: () => sleep(120, { tripwireTriggered: false }) }];
  const model = new ScriptedModel([[assistantMessage("It is 42.\nDONE")]]);
  const result = await runWithMonitor(monitor, new Agent({ name: "triage", model, outputGuardrails }), "Go.");
  assert.deepEqual([result.finalOutput, monitor.stop.causes[0].condition], ["It is 42.\nDONE", "marker"]);
});

test("an answer that a guardrail blocks is paid for, and has not completed the run", async () => {
  let now = 0;
  const monitor = new MarkerTermination("DONE").or(new IdleTermination(10)).start({ clock: () => now });
  async function execute() {
    now += 60;
    return { tripwireTriggered: true };
  }
  const { agent } = agentFor([{ text: "It is 42.\nDONE" }], { outputGuardrails: [{ name: "strict", execute }] });
  await assert.rejects(runWithMonitor(monitor, agent, "Go."), /guardrail/);
  assert.deepEqual([monitor.stop.outcome, monitor.usage.inputTokens, monitor.usage.outputTokens], ["error", 10, 5]);
});

test("the caller's runner, filter, listener and maxTurns are kept", async () => {
  const monitor = new MaxStepTermination(5).start();
  const { agent, requests } = agentFor(working);
  const runner = new Runner({ callModelInputFilter: ({ modelData }) => ({ ...modelData, instructions: "Be brief." }) });
  const heard = new Set();
  runner.on("agent_tool_end", () => heard.add("hook"));
  const onEvent = ({ name }) => heard.add(name);
  await assert.rejects(runWithMonitor(monitor, agent, "Go.", { runner, onEvent, maxTurns: 2 }), MaxTurnsExceededError);
  assert.deepEqual([monitor.stop.outcome, heard.has("hook"), heard.has("tool_called")], ["error", true, true]);
  assert.match(requests[1].prompt, /Be brief/);
});

test("the caller's signal cancels the run", async () => {
  const [monitor, controller] = [new MaxStepTermination(5).start(), new AbortController()];
  const { agent, requests } = agentFor([{ after: () => never(controller.abort("Closed")) }]);
  await runWithMonitor(monitor, agent, "Go.", { signal: controller.signal });
  assert.deepEqual(
    [monitor.stop.outcome, monitor.stop.reason, requests[0].signal.aborted],
    ["cancelled", "Closed", true],
  );
});

test("a cap and a wrap-up leave the agent and its session as they were", async () => {
  const monitor = new MaxStepTermination(1).or(new TokenUsageTermination({ maxOutputTokens: 50 })).start();
  const { agent, requests } = agentFor([{ text: "Done." }], { modelSettings: { maxTokens: 100 } });
  const session = new MemorySession();
  await runWithMonitor(monitor, agent, "Go.", { session, wrapUp: true });
  assert.deepEqual([requests[0].cap, requests[0].toolsOff], [50, true]);
  assert.deepEqual([agent.modelSettings, (await session.getItems()).length], [{ maxTokens: 100 }, 2]);
});

test("a run that a limit stopped resumes from its state, and its session then has every step", async () => {
  const [session, first] = [new MemorySession(), new MaxStepTermination(1).start()];
  const { agent } = agentFor([working(0), { text: "Done." }]);
  const { state } = await runWithMonitor(first, agent, "Go.", { session });
  const second = new MaxStepTermination(5).start({ snapshot: first.snapshot() });
  const { finalOutput } = await runWithMonitor(second, agent, state, { session });
  assert.deepEqual([finalOutput, second.status().observed], ["Done.", 2]);
  const types = (await session.getItems()).map(({ type }) => type);
  assert.deepEqual(types, ["message", "function_call", "function_call_result", "message"]);
});

test("a call that needs approval is a handoff, and its result counts when the run resumes", async () => {
  const policy = new FunctionCallTermination("search");
  const { agent, requests } = agentFor(working, { tools: agentsTools(search, { needsApproval: true }) });
  const first = policy.start();
  const { state, interruptions } = await runWithMonitor(first, agent, "Go.");
  assert.equal(first.stop.outcome, "handoff");

  state.approve(interruptions[0]);
  const second = policy.start({ snapshot: first.snapshot() });
  const { history } = await runWithMonitor(second, agent, state);
  assert.deepEqual([second.stop.outcome, requests.length, history.at(-1).output.text], ["completed", 1, "page 0"]);
});

test("an approved call that reached the limit runs and is kept, but not after another stop", async () => {
  for (const [policy, runs, last] of [
    [new MaxStepTermination(1), 1, "function_call_result"],
    [new MaxToolCallTermination(1), 1, "function_call_result"],
    [new TokenUsageTermination({ maxOutputTokens: 5 }), 0, "message"],
  ]) {
    const log = [];
    const tools = agentsTools({ search: () => sleep(70, `${log.push("ran")}`) }, { needsApproval: true });
    const { agent, requests } = agentFor(working, { tools });
    const first = policy.start();
    const { state, interruptions } = await runWithMonitor(first, agent, "Go.");
    state.approve(interruptions[0]);
    const second = policy.start({ snapshot: first.snapshot() });
    const { history } = await runWithMonitor(second, agent, state);
    await sleep(20);
    assert.deepEqual([second.stop.outcome, requests.length, log.length, history.at(-1).type], ["limit", 1, runs, last]);
  }
});

test("a stop on the last of the caller's maxTurns is a result, and a handler still gets the error otherwise", async () => {
  const errorHandlers = { maxTurns: () => ({ finalOutput: "Out of turns." }) };
  for (const [max, options, outcome, last] of [
    [3, {}, "limit", "function_call_result"],
    [9, { errorHandlers }, "completed", "message"],
  ]) {
    const monitor = new MaxStepTermination(max).start();
    const { history, error } = await runWithMonitor(monitor, agentFor(working).agent, "Go.", {
      maxTurns: 3,
      ...options,
    });
    assert.deepEqual(
      [monitor.stop.outcome, monitor.usage.outputTokens, history.at(-1).type, error],
      [outcome, 15, last, null],
    );
  }
});

test("a response that the SDK throws on still counts, however far behind the stream is", async () => {
  const monitor = new MaxStepTermination(5).start();
  const { agent } = agentFor([{ text: "word ".repeat(2000), calls: [["missing"]] }]);
  await assert.rejects(runWithMonitor(monitor, agent, "Go."), /missing/);
  assert.deepEqual([monitor.stop.outcome, monitor.usage], ["error", { inputTokens: 10, outputTokens: 5 }]);
});

test("an agent that is used as a tool takes no step of the run", async () => {
  const monitor = new MaxStepTermination(5).start();
  const helper = agentFor([{ text: "Helped." }], { name: "helper" }).agent.asTool({ toolName: "help" });
  const { agent } = agentFor([{ calls: [["help", { input: "Please." }]] }, { text: "Done." }], { tools: [helper] });
  const { finalOutput } = await runWithMonitor(monitor, agent, "Go.");
  assert.deepEqual([finalOutput, monitor.status().observed], ["Done.", 2]);
});

test("endless reasoning from a Chat Completions server is cut, and its connection closed", async (t) => {
  function* reasoning() {
    for (let index = 0; ; index++) yield ` thought ${index}`;
  }
  const server = await chatServer([{ reasoning: reasoning() }]);
  t.after(server.close);
  const model = new OpenAIChatCompletionsModel(new OpenAI({ apiKey: "none", baseURL: server.baseUrl }), "scripted");
  const monitor = new TokenUsageTermination({ maxOutputTokens: 100 }).start();
  await runWithMonitor(monitor, new Agent({ name: "triage", model }), "Go.");
  assert.deepEqual([monitor.stop.outcome, (await server.requests[0].closed).early], ["limit", true]);
});

const typesIn = (items) => items.map(({ type = "message", output }) => output?.text ?? type);
const paying = (index) => ({ calls: [["pay", { index }]] });

test("a stopped run's steps are in its session and its history, once, and the next turn sees them", async () => {
  for (const stop of ["limit", "cancelled"]) {
    const [session, monitor] = [new MemorySession(), new MaxStepTermination(stop === "limit" ? 2 : 9).start()];
    const script = [paying(0), paying(1), { after: () => never(monitor.cancel()) }];
    const tools = agentsTools({ pay: ({ index }) => `paid ${index}` });
    const { history } = await runWithMonitor(monitor, agentFor(script, { tools }).agent, "Go.", { session });
    const steps = ["message", "function_call", "paid 0", "function_call", "paid 1"];
    assert.deepEqual([monitor.stop.outcome, typesIn(await session.getItems()), typesIn(history)], [stop, steps, steps]);

    const { agent, requests } = agentFor([{ text: "Both are paid." }], { tools });
    await runWithMonitor(new MaxStepTermination(2).start(), agent, "And now?", { session });
    assert.deepEqual(requests[0].prompt.match(/paid \d/g), ["paid 0", "paid 1"]);
    assert.deepEqual(typesIn(await session.getItems()), [...steps, "message", "message"]);
  }
});

test("so are a failed run's, but not what a guardrail blocked", async () => {
  const tools = agentsTools({ pay: () => "paid" });
  const outputGuardrails = [{ name: "strict", execute: async () => ({ tripwireTriggered: true }) }];
  for (const [options, error, isKept] of [
    [{}, /The model is down/, true],
    [{ outputGuardrails, toolUseBehavior: "stop_on_first_tool" }, /guardrail/, false],
  ]) {
    const session = new MemorySession();
    const script = [paying(0), { after: () => Promise.reject(new Error("The model is down")) }];
    const { agent } = agentFor(script, { tools, ...options });
    await assert.rejects(runWithMonitor(new MaxStepTermination(9).start(), agent, "Go.", { session }), error);
    assert.equal(typesIn(await session.getItems()).includes("paid"), isKept);
  }
});

test("a cap that is refused is lowered, and the session has the question once", async () => {
  const refusal = { error: [400, "max_tokens is too large. This model supports at most 4096 completion tokens."] };
  const { fetch, requests } = scriptedProvider("chat", (_, { cap }) => (cap > 4096 ? refusal : { text: "Done." }));
  const [session, monitor] = [new MemorySession(), new TokenUsageTermination({ maxOutputTokens: 9000 }).start()];
  const agent = new Agent({ name: "triage", model: agentsProviderModel("chat", fetch) });
  await runWithMonitor(monitor, agent, "Go.", { session, maxTurns: 1 });
  assert.deepEqual(
    [monitor.stop.outcome, requests[1].turns.length, (await session.getItems()).length],
    ["completed", 1, 2],
  );
});

test("a stopped run keeps a step in which one tool has paid and another ignores its signal", async () => {
  const [session, monitor, late] = [new MemorySession(), new MaxStepTermination(9).start(), gate()];
  const tools = agentsTools({
    pay: () => "paid",
    hang: () => sleep(20).then(() => Promise.all([monitor.cancel(), late])),
  });
  const { agent } = agentFor([{ calls: [["pay"], ["hang"]] }], { tools });
  const result = await runWithMonitor(monitor, agent, "Go.", { session });
  const saved = await session.getItems();
  assert.deepEqual(typesIn(saved).slice(0, 4), ["message", "function_call", "function_call", "paid"]);
  assert.match(saved[4].output.text, /not finished/);
  assert.deepEqual(typesIn(result.history), typesIn(saved));

  late.open();
  await sleep(20);
  assert.deepEqual([(await session.getItems()).length, result.history.length], [5, 5]);
});

test("a rejection is in the session once, and maxTurns counts every attempt", async () => {
  const verify = ({ answer }) => answer === "It is 2." || "Try again.";
  const counting = () => agentFor((index) => ({ text: `It is ${index}.` }));
  const [session, { agent, requests }] = [new MemorySession(), counting()];
  const { finalOutput } = await runWithMonitor(new MaxStepTermination(9).start({ verify }), agent, "Go.", { session });
  assert.deepEqual([finalOutput, (await session.getItems()).length], ["It is 2.", 6]);
  assert.deepEqual(requests[2].prompt.match(/Go\.|It is|Try again/g), [
    "Go.",
    "It is",
    "Try again",
    "It is",
    "Try again",
  ]);

  const limited = runWithMonitor(new MaxStepTermination(9).start({ verify }), counting().agent, "Go.", { maxTurns: 2 });
  await assert.rejects(limited, MaxTurnsExceededError);
});

test("a finishing tool whose call a person rejected has not finished the run", async () => {
  const policy = new FunctionCallTermination("search").or(new MaxStepTermination(2));
  const tools = agentsTools(search, { needsApproval: true });
  const { agent, requests } = agentFor([working(0), { text: "I may not search." }], { tools });
  const first = policy.start();
  const { state, interruptions } = await runWithMonitor(first, agent, "Go.");
  state.reject(interruptions[0], { message: "Not today." });
  const second = policy.start({ snapshot: first.snapshot() });
  await runWithMonitor(second, agent, state);
  assert.deepEqual([second.stop.causes[0].condition, requests.length], ["end", 2]);
});

const BUILT_IN = {
  shell: {
    item: (word) => ({ type: "shell_call", action: { commands: [word] } }),
    tool: (run) =>
      shellTool({
        shell: {
          run: async ({ commands }) => ({
            output: [{ stdout: await run(commands[0]), stderr: "", outcome: { type: "exit", exitCode: 0 } }],
          }),
        },
      }),
  },
  apply_patch: {
    item: (path) => ({ type: "apply_patch_call", operation: { type: "delete_file", path } }),
    tool: (run) => applyPatchTool({ editor: { deleteFile: async ({ path }) => ({ output: await run(path) }) } }),
  },
  computer: {
    item: (text) => ({ type: "computer_call", action: { type: "type", text }, pending_safety_checks: [] }),
    tool(run) {
      const unused = ["click", "doubleClick", "scroll", "wait", "move", "keypress", "drag"].map((name) => [
        name,
        assert.fail,
      ]);
      const screen = { environment: "browser", dimensions: [8, 8], type: run, screenshot: () => "iVBORw0KGgo=" };
      return computerTool({ computer: { ...Object.fromEntries(unused), ...screen } });
    },
  },
};

for (const [name, { item, tool }] of Object.entries(BUILT_IN)) {
  test(`${name} calls are tool calls: counted, refused, told apart, and no silence`, async () => {
    const different = ["ls", "cat", "sed", "test", "diff", "status"].map((word) => [word]);
    for (const [policy, steps, cause, runs] of [
      [new LoopTermination(), different, "end", 6],
      [new LoopTermination({ repeats: 3 }), Array(6).fill(["ls"]), "loop", 4],
      [new MaxToolCallTermination(2), different, "maxToolCalls", 2],
      [new MaxToolCallTermination(2), [different.flat()], "maxToolCalls", 2],
      [new IdleTermination(10), different, "end", 6],
    ]) {
      let [now, ran] = [0, 0];
      const monitor = policy.start({ clock: () => now });
      const call = (word, id) => ({ ...item(word), id: `item_${id}`, call_id: `call_${id}`, status: "completed" });
      const script = steps.map((words, step) => ({
        items: words.map((word, place) => call(word, `${step}_${place}`)),
      }));
      const { fetch } = scriptedProvider("responses", [...script, { text: "Fixed." }]);
      function run(word) {
        [now, ran] = [now + 60, ran + 1];
        return `the output of ${word}`;
      }
      const agent = new Agent({ name: "coder", model: agentsProviderModel("responses", fetch), tools: [tool(run)] });
      await runWithMonitor(monitor, agent, "Go.");
      assert.deepEqual([monitor.stop.causes[0].condition, ran], [cause, runs]);
    }
  });
}

test("bad options are named", async () => {
  const run = (options) => runWithMonitor(new MaxStepTermination(1).start(), agentFor(working).agent, "Go.", options);
  await assert.rejects(run({ stream: true }), { path: "stream" });
  await assert.rejects(run({ wrapUp: 1 }), { path: "wrapUp" });
});
