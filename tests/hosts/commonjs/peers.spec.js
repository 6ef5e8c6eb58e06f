/** Each entry point that needs a peer, by `require`. Both Jest and Node's own runner run this. */

const assert = require("node:assert/strict");
const { MaxMessageTermination, MaxStepTermination, ToolErrorTermination } = require("haltwise");
const { scriptedFetch } = require("./scripted.js");

const test = globalThis.test ?? require("node:test");

test("every entry point loads", () => {
  for (const [path, entry] of Object.entries(require("haltwise/package.json").exports)) {
    if (entry.require) assert.ok(Object.keys(require(`haltwise${path.slice(1)}`)).length > 0, path);
  }
});

test("the Agents SDK's default client is the one that the app set", async () => {
  const { Agent, setDefaultOpenAIClient, setOpenAIAPI } = require("@openai/agents");
  const { runWithMonitor } = require("haltwise/openai-agents");
  const { OpenAI } = require("openai");
  setOpenAIAPI("chat_completions");
  setDefaultOpenAIClient(new OpenAI({ apiKey: "none", fetch: scriptedFetch(["Hi."]) }));
  const monitor = new MaxStepTermination(5).start();
  const { finalOutput } = await runWithMonitor(monitor, new Agent({ name: "greeter" }), "Go.");
  assert.deepEqual([finalOutput, monitor.stop.outcome], ["Hi.", "completed"]);
});

/** Runs a LangChain agent whose one tool fails, and whose model calls it rightly and wrongly. */
async function runLangChain(monitor) {
  const { fakeModel } = require("@langchain/core/testing");
  const { monitorMiddleware } = require("haltwise/langchain");
  const { createAgent, tool } = require("langchain");
  const { z } = require("zod");
  const save = tool(() => Promise.reject(new Error("No disk")), { name: "save", schema: z.object({ n: z.number() }) });
  const model = fakeModel().respondWithTools([{ n: 1 }, {}].map((args) => ({ name: "save", args })));
  const agent = createAgent({ name: "saver", model, tools: [save], middleware: [monitorMiddleware(monitor)] });
  return (await agent.invoke({ messages: ["Go."] })).messages;
}

test("LangChain's tools' errors become their results", async () => {
  const monitor = new ToolErrorTermination(1).start();
  const messages = await runLangChain(monitor);
  assert.match(messages[2].text, /^Error: No disk/);
  assert.match(messages[3].text, /^Error invoking tool 'save'/);
  assert.equal(monitor.stop.outcome, "stuck");
});

test("the message that closes a LangChain run is of the app's own class", async () => {
  const last = (await runLangChain(new MaxMessageTermination(1).start())).at(-1);
  assert.equal(last.response_metadata.haltwise.outcome, "limit");
  assert.equal(last.constructor, require("langchain").AIMessage);
});

test("the AI SDK's tool loop ends at the limit", async () => {
  const { generateText, jsonSchema } = require("ai");
  const { withMonitor } = require("haltwise/ai-sdk");
  let calls = 0;
  const doGenerate = async () => ({
    content: [{ type: "tool-call", toolCallId: `${++calls}`, toolName: "search", input: "{}" }],
    finishReason: { unified: "tool-calls" },
    usage: { inputTokens: { total: 10 }, outputTokens: { total: 1 } },
    warnings: [],
  });
  const model = {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "scripted",
    supportedUrls: {},
    doGenerate,
  };
  const tools = { search: { inputSchema: jsonSchema({ type: "object" }), execute: () => "Nothing." } };
  const monitor = new MaxStepTermination(3).start();
  await generateText(withMonitor(monitor, { model, tools, prompt: "Go." }));
  assert.deepEqual([calls, monitor.usage.inputTokens, monitor.stop.outcome], [3, 30, "limit"]);
});

test("usage is priced by genai-prices", () => {
  const { calcPrice } = require("@pydantic/genai-prices");
  const { genaiPricing } = require("haltwise/prices");
  const { total_price } = calcPrice({ input_tokens: 1000, output_tokens: 100 }, "gpt-4o");
  assert.equal(genaiPricing({ model: "gpt-4o", inputTokens: 1000, outputTokens: 100 }), total_price);
});
