/** The code in the pages on frameworks and on `verify`. The manual's own loop runs in adapters.test.js. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import { Agent } from "@openai/agents";
import { DefaultChatTransport } from "ai";
import { MaxStepTermination } from "haltwise";
import { AI_SDKS, agentsModel, aiSdkModel, langChainModel, never } from "../support/framework-models.js";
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

  test(`a ToolLoopAgent of AI SDK ${version} reports each run's stop`, async () => {
    const stops = [];
    const createAssistant = await recipe("createAssistant", aliases);
    const { model } = aiSdkModel(sdk, (index, request) => (index < 50 ? script(index, request) : { text: "Hello." }));
    const agent = createAssistant(model, aiSdkTools(sdk, tools), ({ outcome }) => stops.push(outcome));
    for (const prompt of ["Go.", "Hello."]) await agent.generate({ prompt });
    assert.deepEqual(stops, ["limit", "completed"]);
  });

  test(`AI SDK ${version} goes on until the tests pass`, async () => {
    const failures = [["a fails", "b fails"], []];
    const { model, requests } = aiSdkModel(sdk, [{ text: "Fixed." }]);
    const stop = await (await recipe("fixTests", aliases))(model, {}, async () => failures.shift());
    assert.deepEqual([stop.outcome, requests.length], ["completed", 2]);
    assert.match(requests[1].prompt, /a fails\\nb fails/);
  });

  describe(`the useChat route on AI SDK ${version}`, () => {
    const readPage = sdk.tool({ inputSchema: sdk.jsonSchema({ type: "object" }) });
    /** The model's dated release keeps its price, at which a long question costs 45 cents: four fit a day's $2. */
    const [modelId, usage, long] = ["gpt-4o-2024-08-06", [180_000, 5], "word ".repeat(180_000)];

    /** A page of one user. `send` resolves once the page has nothing more to ask, with the stop that it shows. */
    async function openPage(userId, { model }) {
      const [chatRoute, createChat] = [await recipe("chatRoute", aliases), await recipe("createChat")];
      const server = { model: Object.assign(model, { modelId }), tools: { readPage }, userId: version + userId };
      const fetch = (url, init) => chatRoute(new Request(url, init), server);
      const chat = createChat(() => "The page.", new DefaultChatTransport({ api: "http://127.0.0.1/chat", fetch }));
      async function send(text) {
        await chat.sendMessage({ text });
        for (let quiet = 0; quiet < 20; quiet = /ready|error/.test(chat.status) ? quiet + 1 : 0) await tick();
        return chat.lastMessage.metadata?.stop;
      }
      return { chat, send };
    }

    test("holds a user's budget under overlapping requests, and leaves another user's alone", async () => {
      const provider = aiSdkModel(sdk, [{ text: "Hello.", usage, after: () => sleep(20) }]);
      const ask = async (userId) => (await (await openPage(userId, provider)).send(long)).causes[0].condition;
      const causes = await Promise.all(Array.from({ length: 10 }, () => ask("ada")));
      assert.deepEqual(causes.sort(), [...Array(6).fill("budget"), ...Array(4).fill("end")]);
      assert.deepEqual([provider.requests.length, await ask("ada"), await ask("bob")], [4, "budget", "end"]);
    });

    test("ends a loop through the page's own tools, and shows why", async () => {
      const provider = aiSdkModel(sdk, [{ calls: [["readPage"]], usage }]);
      const { chat, send } = await openPage("cy", provider);
      const { outcome, reason } = await send(long);
      assert.deepEqual([outcome, provider.requests.length], ["limit", 4]);
      assert.match(reason, /chat/);
      assert.equal(chat.lastMessage.parts.filter(({ output }) => output === "The page.").length, 4);
    });

    test("aborts the call of a page that leaves", async () => {
      const provider = aiSdkModel(sdk, [{ after: () => never(page.chat.stop()) }, { text: "Hello.", usage }]);
      const page = await openPage("di", provider);
      await page.send(long);
      const { outcome } = await (await openPage("di", provider)).send("Hello.");
      assert.deepEqual([provider.requests[0].signal.aborted, outcome], [true, "completed"]);
    });

    test("sends the page nothing of a provider's error", async (t) => {
      const logged = t.mock.method(console, "error", () => {});
      const { model } = aiSdkModel(sdk, [{ text: "Hello." }]);
      const error = new Error("Incorrect key: sk-scripted");
      const parts = [
        { type: "error", error },
        { type: "finish", finishReason: { unified: "error" }, usage: { inputTokens: {}, outputTokens: {} } },
      ];
      for (const doStream of [() => Promise.reject(error), async () => ({ stream: ReadableStream.from(parts) })]) {
        const body = JSON.stringify({ messages: [{ role: "user", parts: [{ type: "text", text: "Hello." }] }] });
        const request = new Request("http://127.0.0.1/chat", { method: "POST", body });
        const server = { model: Object.assign(model, { modelId, doStream }), userId: "ed" };
        const sent = await (await (await recipe("chatRoute", aliases))(request, server)).text();
        assert.match(sent, /"type":"error"/);
        assert.doesNotMatch(sent, /sk-scripted/);
      }
      assert.deepEqual(
        logged.mock.calls.map((call) => call.arguments[0]),
        [error, error],
      );
    });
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

test("a plain loop goes on until its answer is accepted", async () => {
  const monitor = new MaxStepTermination(5).start({ verify: ({ answer }) => answer === "4" || "Count again." });
  const [messages, answers] = [[{ source: "user", content: "2 + 2?" }], ["5", "4"]];
  const { outcome } = await (await recipe("askUntilDone"))(monitor, messages, async () => answers.shift());
  assert.deepEqual(
    [outcome, messages.map(({ content }) => content)],
    ["completed", ["2 + 2?", "5", "Count again.", "4"]],
  );
});
