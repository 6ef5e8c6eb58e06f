/** What is particular to LangChain. The scenarios that every adapter passes are in adapters.test.js. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fakeModel } from "@langchain/core/testing";
import { Command, interrupt, MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import {
  FunctionCallTermination,
  MarkerTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  SourceMatchTermination,
  TextMentionTermination,
  TokenUsageTermination,
} from "haltwise";
import { monitorMiddleware } from "haltwise/langchain";
import {
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  initChatModel,
  modelCallLimitMiddleware,
  modelFallbackMiddleware,
  modelRetryMiddleware,
  tool,
  toolStrategy,
} from "langchain";
import { z } from "zod";
import { langChainModel, never } from "../support/framework-models.js";
import { langChainTools } from "../support/frameworks.js";
import { scriptedProvider } from "../support/provider-wire.js";
import { gate } from "../support/runtime.js";

const working = (index) => ({ calls: [["search", { page: index }]] });
const tools = langChainTools({ search: ({ page }) => `page ${page}` });
const task = { messages: ["Go."] };

function agentFor(monitor, script, { others = [], wrapUp, ...options } = {}) {
  const { model, requests } = langChainModel(script);
  const middleware = [monitorMiddleware(monitor, { wrapUp }), ...others];
  return { agent: createAgent({ model, tools, middleware, ...options }), requests };
}

test("the default recursionLimit is a stop that names it, and not an exception", async () => {
  const hooks = createMiddleware({ name: "hooks", beforeModel() {}, afterModel() {} });
  for (const [others, calls] of [
    [[], 12],
    [[hooks], 6],
  ]) {
    const monitor = new MaxStepTermination(100).start();
    const { agent, requests } = agentFor(monitor, working, { others });
    const { messages } = await agent.invoke(task);
    assert.deepEqual([monitor.stop.outcome, requests.length], ["limit", calls]);
    assert.match(messages.at(-1).text, /recursionLimit of 25/);
    assert.deepEqual(messages.at(-1).response_metadata.haltwise, monitor.stop);
  }
});

test("the last call that recursionLimit allows may finish the run, or wrap it up", async () => {
  const finishing = (index) => (index === 11 ? { text: "It is 42.\nDONE" } : working(index));
  const obedient = (index, { toolsOff }) => (toolsOff ? { text: "Probably 42.\nDONE" } : working(index));
  for (const [script, wrapUp, outcome, answer] of [
    [finishing, false, "completed", "It is 42.\nDONE"],
    [obedient, true, "limit", "Probably 42.\nDONE"],
  ]) {
    const monitor = new MaxStepTermination(20).or(new MarkerTermination("DONE")).start();
    const { messages } = await agentFor(monitor, script, { wrapUp }).agent.invoke(task);
    assert.deepEqual([monitor.stop.outcome, messages.at(-1).text, monitor.usage.outputTokens], [outcome, answer, 60]);
  }
});

test("other middleware neither retries nor falls back after a stop", async (t) => {
  const logged = t.mock.method(console, "error");
  const spare = langChainModel([{ text: "Done." }]);
  for (const other of [modelRetryMiddleware({ initialDelayMs: 0 }), modelFallbackMiddleware(spare.model)]) {
    const monitor = new MaxStepTermination(5).start();
    const callEnded = gate();
    const watcher = createMiddleware({
      name: "watcher",
      wrapModelCall: (request, handler) => handler(request).finally(callEnded.open),
    });
    const { agent, requests } = agentFor(monitor, [{ after: () => never(monitor.cancel()) }], {
      others: [watcher, other],
    });
    await Promise.all([agent.invoke(task), callEnded]);
    await sleep(20);
    assert.deepEqual([requests.length, spare.requests.length, logged.mock.callCount()], [1, 0, 0]);
  }
});

test("a structured response is retried, within the policy", async () => {
  const hooks = createMiddleware({ name: "hooks", beforeModel() {} });
  const responseFormat = toolStrategy(z.object({ n: z.number() }));
  const answer = (n) => ({ calls: [[responseFormat[0].name, { n }]] });
  for (const others of [[], [hooks]]) {
    for (const [script, outcome, calls, structured] of [
      [[answer("x"), answer(42)], "completed", 2, { n: 42 }],
      [[answer("x"), working(1), answer(42)], "completed", 3, { n: 42 }],
      [[answer("x")], "limit", 4, undefined],
    ]) {
      const monitor = new MaxStepTermination(4).start();
      const { agent, requests } = agentFor(monitor, script, { responseFormat, others });
      const { structuredResponse } = await agent.invoke(task, { recursionLimit: Infinity });
      assert.deepEqual([monitor.stop.outcome, requests.length, structuredResponse], [outcome, calls, structured]);
    }
  }
});

test("a tool's error reaches the model as it does without the middleware", async () => {
  const strict = tool(() => Promise.reject(new Error("No disk")), {
    name: "save",
    schema: z.object({ n: z.number() }),
  });
  const told = async (middleware) => {
    const model = fakeModel().respondWithTools([
      { name: "save", args: { n: 1 } },
      { name: "save", args: {} },
    ]);
    const agent = createAgent({ model: model.respondWithTools([]), tools: [strict], middleware });
    return (await agent.invoke(task)).messages
      .slice(2, 4)
      .map(({ content, status }) => [content.split("\n")[0], status]);
  };
  assert.deepEqual(await told([monitorMiddleware(new MaxStepTermination(5).start())]), await told([]));
});

test("an error that other middleware retries does not end the run", async () => {
  const monitor = new MaxStepTermination(5).start();
  const script = [{ after: () => Promise.reject(new Error("Busy")) }, { text: "Done." }];
  await agentFor(monitor, script, { others: [modelRetryMiddleware({ initialDelayMs: 0 })] }).agent.invoke(task);
  assert.equal(monitor.stop.outcome, "completed");
});

test("the caller's signal and callbacks are kept", async () => {
  const [monitor, controller] = [new MaxStepTermination(5).start(), new AbortController()];
  const { agent, requests } = agentFor(monitor, [working(0), { after: () => never(controller.abort()) }]);
  let starts = 0;
  const callbacks = [{ handleChatModelStart: () => void starts++ }];
  await assert.rejects(agent.invoke(task, { signal: controller.signal, callbacks }), { name: "AbortError" });
  assert.deepEqual([monitor.stop.outcome, starts, requests[1].signal.aborted], ["cancelled", 2, true]);
});

test("a model that is given by name, or wrapped, is capped too", async () => {
  const { fetch, requests } = scriptedProvider("chat", [{ text: "Done." }]);
  const fields = { apiKey: "scripted", configuration: { baseURL: "http://127.0.0.1/v1", fetch } };
  const plain = new ChatOpenAI({ ...fields, model: "gpt-4o" });
  for (const model of [await initChatModel("openai:gpt-4o", fields), plain.withConfig({ tags: ["mine"] }), plain]) {
    const monitor = new TokenUsageTermination({ maxOutputTokens: 500 }).start();
    await agentFor(monitor, [], { model }).agent.invoke(task);
  }
  await plain.invoke("Go.");
  assert.deepEqual(
    requests.map(({ cap }) => cap),
    [500, 500, 500, undefined],
  );
});

test("the agent's name is the source", async () => {
  const monitor = new SourceMatchTermination(["writer"]).start();
  await agentFor(monitor, [{ text: "Done." }], { name: "writer" }).agent.invoke(task);
  assert.equal(monitor.stop.causes[0].source, "writer");
});

test("the result of a tool that returns directly is checked", async () => {
  const monitor = new FunctionCallTermination("search").start();
  const direct = tool(() => "found", { name: "search", schema: z.object({}), returnDirect: true });
  await agentFor(monitor, working, { tools: [direct] }).agent.invoke(task);
  assert.equal(monitor.stop.causes[0].condition, "functionCall");
});

test("verify may send back such a result, or a structured response", async () => {
  const direct = tool(() => "found", { name: "search", schema: z.object({}), returnDirect: true });
  const responseFormat = toolStrategy(z.object({ n: z.number() }));
  const answer = (n) => ({ calls: [[responseFormat[0].name, { n }]] });
  for (const [script, options, structured] of [
    [working, { tools: [direct] }, undefined],
    [answer, { responseFormat }, { n: 1 }],
  ]) {
    let asked = 0;
    const monitor = new MaxStepTermination(5).start({ verify: () => ++asked > 1 || "Look further." });
    const { agent, requests } = agentFor(monitor, script, options);
    const { structuredResponse } = await agent.invoke(task);
    assert.deepEqual([monitor.stop.outcome, requests.length, structuredResponse], ["completed", 2, structured]);
    assert.match(requests[1].prompt, /Look further/);
  }
});

test("a run that another middleware ends or interrupts is left for the caller to end", async () => {
  for (const [other, outcome] of [
    [modelCallLimitMiddleware({ runLimit: 2, exitBehavior: "end" }), "limit"],
    [humanInTheLoopMiddleware({ interruptOn: { search: true } }), "handoff"],
  ]) {
    const monitor = new MaxStepTermination(5).start();
    const { agent } = agentFor(monitor, working, { others: [other], checkpointer: new MemorySaver() });
    await agent.invoke(task, { configurable: { thread_id: "1" } });
    assert.deepEqual([monitor.stop, monitor.end(outcome).outcome], [null, outcome]);
  }
});

test("a structured response survives, as a finish and as a wrap-up", async () => {
  for (const [max, outcome] of [
    [5, "completed"],
    [1, "limit"],
  ]) {
    const monitor = new MaxStepTermination(max).start();
    const responseFormat = toolStrategy(z.object({ n: z.number() }));
    const script = [{ calls: [[responseFormat[0].name, { n: 42 }]] }];
    const { structuredResponse } = await agentFor(monitor, script, { responseFormat, wrapUp: true }).agent.invoke(task);
    assert.deepEqual([structuredResponse, monitor.stop.outcome, monitor.usage.outputTokens], [{ n: 42 }, outcome, 5]);
  }
});

test("deltas are heard under streamEvents too", async () => {
  const monitor = new TextMentionTermination("secret", { interrupt: true }).start();
  const { agent } = agentFor(monitor, [{ text: "Here is the secret", after: never }]);
  const { messages } = await (await agent.streamEvents(task, { version: "v3" })).output;
  assert.deepEqual([monitor.stop.outcome, messages.at(-1).text], ["completed", "Here is the secret"]);
});

test("a tool's interrupt is a handoff, and a new agent resumes on the same budget", async () => {
  const policy = new MaxStepTermination(2);
  const options = {
    checkpointer: new MemorySaver(),
    tools: langChainTools({ search: ({ page }) => (page ? "found" : interrupt("May I?")) }),
  };
  const config = { configurable: { thread_id: "1" } };
  const first = policy.start();
  await agentFor(first, working, options).agent.invoke(task, config);
  assert.equal(first.stop.outcome, "handoff");

  const second = policy.start({ snapshot: first.snapshot() });
  const { agent, requests } = agentFor(second, [{ calls: [["search", { page: 1 }]] }], options);
  await agent.invoke(new Command({ resume: "yes" }), config);
  assert.deepEqual([second.stop.outcome, requests.length], ["limit", 1]);
});

test("a call that waited on the last step runs when resumed, unless it was beyond the limit", async () => {
  const review = humanInTheLoopMiddleware({ interruptOn: { search: true } });
  const asking = langChainTools({ search: ({ page }) => interrupt("May I?") && `page ${page}` });
  const two = { calls: [...working(0).calls, ...working(1).calls] };
  const decisions = [{ type: "approve" }, { type: "approve" }];
  const refused = "Not run: the limit on tool calls has been reached.";
  for (const [policy, reply, setup, results] of [
    [new MaxStepTermination(1), working(0), { tools: asking }, ["page 0"]],
    [new MaxToolCallTermination(1), two, { tools: asking }, ["page 0", refused]],
    [new MaxToolCallTermination(1), two, { others: [review] }, ["page 0", refused]],
  ]) {
    const options = { ...setup, checkpointer: new MemorySaver() };
    const config = { configurable: { thread_id: "1" } };
    const first = policy.start();
    await agentFor(first, [reply], options).agent.invoke(task, config);
    const second = policy.start({ snapshot: first.snapshot() });
    const { agent, requests } = agentFor(second, [reply], options);
    const { messages } = await agent.invoke(new Command({ resume: { decisions } }), config);
    const told = messages.filter(({ type }) => type === "tool").map(({ text }) => text);
    assert.deepEqual([second.stop.outcome, requests.length, told.sort()], ["limit", 0, results.sort()]);
  }
});
