/** `monitoredFetch` under whole frameworks, which run the loop and the tools themselves. The models are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import * as agents from "@openai/agents";
import * as tanstack from "@tanstack/ai";
import { createOpenaiChat, createOpenaiChatCompletions } from "@tanstack/ai-openai";
import { stepCountIs, streamText } from "ai";
import { FunctionCallTermination, MaxStepTermination, TokenUsageTermination, ToolErrorTermination } from "haltwise";
import { monitoredFetch } from "haltwise/fetch";
import { createAgent, tool } from "langchain";
import OpenAI from "openai";
import { z } from "zod";
import { verdict } from "../support/monitor.js";
import { provider } from "../support/protocol-wire.js";

const [apiKey, baseURL] = ["scripted-key", "http://127.0.0.1/v1"];
const [name, description, schema] = ["look", "Looks.", z.object({ path: z.string() })];
agents.setTracingDisabled(true);
globalThis.fetch = (url) => assert.fail(`A framework fetched ${url} by itself`);

/** Each runs an agent that has the tool `look`, and resolves to the text that it streamed. A failure rejects. */
const withTanStack = (create) => async (fetch, look) => {
  const stream = tanstack.chat({
    adapter: create("gpt-4o", apiKey, { baseURL, fetch }),
    messages: [{ role: "user", content: "Go" }],
    tools: [tanstack.toolDefinition({ name, description, inputSchema: schema }).server(look)],
    agentLoopStrategy: tanstack.maxIterations(20),
    threadId: "thread",
    debug: false,
  });
  let text = "";
  for await (const chunk of stream) {
    if (chunk.type === "RUN_ERROR") throw new Error(chunk.message ?? chunk.error.message);
    if (chunk.type === "TEXT_MESSAGE_CONTENT") text += chunk.delta;
  }
  return text;
};

const withAiSdk = (create) => async (fetch, execute) => {
  const tools = { look: { description, inputSchema: schema, execute } };
  const model = create({ apiKey, baseURL, fetch });
  let text = "";
  for await (const part of streamText({ model, tools, prompt: "Go", stopWhen: stepCountIs(20), onError() {} })
    .fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.text;
  }
  return text;
};

const withLangChain = (create) => async (fetch, look) => {
  const agent = createAgent({ model: create(fetch), tools: [tool(look, { name, description, schema })] });
  let text = "";
  for await (const [message] of await agent.stream({ messages: "Go" }, { streamMode: "messages" })) {
    if (message.type === "ai") text += message.text;
  }
  return text;
};

const withAgents = (Model) => async (fetch, execute) => {
  const model = new Model(new OpenAI({ apiKey, baseURL, fetch }), "m");
  const tools = [agents.tool({ name, description, parameters: schema, execute })];
  const result = await agents.run(new agents.Agent({ name: "a", model, tools }), "Go", { stream: true });
  let text = "";
  for await (const piece of result.toTextStream()) text += piece;
  await result.completed;
  return text;
};

const chatOpenAI = (useResponsesApi) => (fetch) =>
  new ChatOpenAI({ model: "m", apiKey, useResponsesApi, configuration: { baseURL, fetch } });
const chatAnthropic = (fetch) =>
  new ChatAnthropic({ model: "m", apiKey, anthropicApiUrl: "http://127.0.0.1", clientOptions: { fetch } });

const FRAMEWORKS = [
  ["TanStack AI, which has no adapter", "chat", withTanStack(createOpenaiChatCompletions)],
  ["TanStack AI, which has no adapter", "responses", withTanStack(createOpenaiChat)],
  ["The AI SDK", "chat", withAiSdk((settings) => createOpenAI(settings).chat("m"))],
  ["The AI SDK", "responses", withAiSdk((settings) => createOpenAI(settings).responses("m"))],
  ["The AI SDK", "anthropic", withAiSdk((settings) => createAnthropic(settings)("claude-sonnet-4-5"))],
  ["The AI SDK", "gemini", withAiSdk((settings) => createGoogleGenerativeAI(settings)("m"))],
  ["LangChain", "chat", withLangChain(chatOpenAI(false))],
  ["LangChain", "responses", withLangChain(chatOpenAI(true))],
  ["LangChain", "anthropic", withLangChain(chatAnthropic)],
  ["The Agents SDK", "chat", withAgents(agents.OpenAIChatCompletionsModel)],
  ["The Agents SDK", "responses", withAgents(agents.OpenAIResponsesModel)],
];

const look = (id, path = "/a") => ({ id, name, json: ['{"path":', `"${path}`, '"}'] });

for (const [framework, protocol, run] of FRAMEWORKS) {
  function start(policy, replies, execute = () => "Seen.") {
    const [monitor, fetch, looked] = [policy.start(), provider(protocol, ...replies), []];
    const text = run(monitoredFetch(monitor, { fetch }), async ({ path }) => looked.push(path) && execute());
    return { monitor, text, looked, requests: fetch.requests };
  }
  const looking = [1, 2, 3].map((step) => ({ id: `reply_${step}`, calls: [look(`call_${step}`)] }));
  const refusalBy = (monitor) => (error) => error.message.includes(monitor.stop?.reason) || assert.ifError(error);

  describe(`${framework}, on ${protocol}`, () => {
    test("a run that nothing stops ends as it would", async () => {
      const { monitor, text, looked } = start(new MaxStepTermination(5), [looking[0], { text: ["All", " done."] }]);
      assert.deepEqual([await text, looked, monitor.usage.outputTokens], ["All done.", ["/a"], 10]);
      assert.equal((await monitor.tryComplete()).stop.outcome, "completed");
    });

    test("a limit ends a loop of tools, with its reason", async () => {
      const { monitor, text, looked, requests } = start(new MaxStepTermination(2), looking);
      await assert.rejects(text, refusalBy(monitor));
      assert.deepEqual([verdict(monitor.stop), looked.length, requests.length], ["limit by maxSteps", 2, 2]);
    });

    test("a finishing tool completes the run", async () => {
      const { monitor, text, requests } = start(new FunctionCallTermination(name), looking);
      await assert.rejects(text, refusalBy(monitor));
      assert.deepEqual([verdict(monitor.stop), requests.length], ["completed by functionCall", 1]);
    });

    test("a finishing tool that throws does not", async () => {
      // Where the protocol has no mark for a failure, the AI SDK sends the bare message, which must then say so itself.
      const message = framework === "The AI SDK" && protocol !== "anthropic" ? "Error: no such file" : "No such file";
      const policy = new FunctionCallTermination(name).or(new ToolErrorTermination(2));
      const { monitor, text } = start(policy, looking, () => Promise.reject(new Error(message)));
      await assert.rejects(text, refusalBy(monitor));
      assert.equal(monitor.stop.causes[0].condition, "toolErrors");
    });

    for (const said of [["Let me", " look."], []]) {
      test(`a cut in a call's arguments runs no tool, after ${said.length ? "some" : "no"} text`, async () => {
        const reply = { text: said, calls: [look("1", " word".repeat(40))] };
        const { monitor, text, looked } = start(new TokenUsageTermination({ maxOutputTokens: 20 }), [reply]);
        assert.equal(await text, said.join("") || `[Stopped: ${monitor.stop.reason}]`);
        assert.deepEqual([verdict(monitor.stop), looked], ["limit by tokenUsage", []]);
      });
    }
  });
}
