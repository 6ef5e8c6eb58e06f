/** What is particular to the OpenAI Agents SDK. The scenarios that every adapter passes are in adapters.test.js. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, MaxTurnsExceededError, MemorySession, OpenAIChatCompletionsModel, Runner } from "@openai/agents";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import {
  FunctionCallTermination,
  HandoffTermination,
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

test("bad options are named", async () => {
  const run = (options) => runWithMonitor(new MaxStepTermination(1).start(), agentFor(working).agent, "Go.", options);
  await assert.rejects(run({ stream: true }), { path: "stream" });
  await assert.rejects(run({ wrapUp: 1 }), { path: "wrapUp" });
});
