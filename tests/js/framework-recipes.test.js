/** The code in docs/reference/frameworks.md. Its own loop also runs every scenario of adapters.test.js that it supports. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { Agent } from "@openai/agents";
import { DefaultChatTransport } from "ai";
import { CostTermination, toMessages } from "haltwise";
import { AI_SDKS, agentsModel, aiSdkModel, langChainModel } from "../support/framework-models.js";
import { agentsTools, aiSdkTools, langChainTools } from "../support/frameworks.js";
import { recipe } from "../support/recipes.js";

const script = (page, { toolsOff }) => (toolsOff ? { text: "Probably 42." } : { calls: [["search", { page }]] });
const tools = { search: ({ page }) => `page ${page}` };

async function assertWrappedUp(asked, requests) {
  const { answer, stop } = await asked;
  assert.deepEqual([answer, stop.outcome, requests.length], ["Probably 42.", "limit", 20]);
}

for (const [version, sdk] of Object.entries(AI_SDKS)) {
  const aliases = { ai: version === "7" ? "ai7" : "ai" };

  test(`AI SDK ${version}`, async () => {
    const { model, requests } = aiSdkModel(sdk, script);
    await assertWrappedUp((await recipe("askAiSdk", aliases))(model, aiSdkTools(sdk, tools), "Go."), requests);
  });

  test(`useChat with AI SDK ${version} has one budget across requests, and shows why it stopped`, async () => {
    const [chatRoute, createChat] = [await recipe("chatRoute", aliases), await recipe("createChat")];
    const { model, requests } = aiSdkModel(sdk, [{ calls: [["readPage"]] }]);
    const server = { model, store: new Map(), userId: "user" };
    const responses = [];
    async function fetch(url, init) {
      const response = await chatRoute(new Request(url, init), server);
      responses.push(response.clone().text());
      return response;
    }
    const chat = createChat(() => "The page.", new DefaultChatTransport({ api: "http://127.0.0.1/chat", fetch }));
    const send = async (text) => {
      await chat.sendMessage({ text });
      for (let quiet = 0; quiet < 20; quiet = /ready|error/.test(chat.status) ? quiet + 1 : 0) await tick();
      assert.ifError(chat.error);
      return [requests.length, responses.length, chat.lastMessage.metadata.stop.causes[0].condition];
    };

    assert.deepEqual(await send("Read it."), [4, 5, "maxSteps"]);
    assert.equal(chat.lastMessage.parts.filter(({ output }) => output === "The page.").length, 4);
    assert.deepEqual(await send("Once more."), [4, 6, "maxSteps"]);
    const [field] = Object.entries(server.store.get("user")).find(([, value]) => typeof value === "object");
    assert.ok(!(await Promise.all(responses)).join().includes(`"${field}"`), "the snapshot stays on the server");
  });
}

test("LangChain", async () => {
  const { model, requests } = langChainModel(script);
  await assertWrappedUp((await recipe("askLangChain"))(model, langChainTools(tools), "Go."), requests);
});

test("OpenAI Agents", async () => {
  const { model, requests } = agentsModel(script);
  const agent = new Agent({ name: "assistant", model, tools: agentsTools(tools) });
  await assertWrappedUp((await recipe("askAgents"))(agent, "Go."), requests);
});

test("prices fill usage.cost", async () => {
  const priced = await recipe("priced");
  const response = (model, cached_tokens = 0) => {
    const usage = { prompt_tokens: 1e6, completion_tokens: 0, prompt_tokens_details: { cached_tokens } };
    return priced(toMessages({ model, usage, choices: [{ message: { role: "assistant", content: "Hello." } }] }));
  };
  // The price of a dated release that is no longer changed: $2.50 a million input tokens, and half that if cached.
  const monitor = new CostTermination(3).start();
  assert.equal(monitor.check(response("gpt-4o-2024-08-06")), null);
  assert.equal(monitor.check(response("gpt-4o-2024-08-06", 1e6)).outcome, "limit");
  assert.equal(monitor.usage.cost, 3.75);
  assert.equal(new CostTermination(3).start().check(response("unheard-of")).outcome, "error");
});
