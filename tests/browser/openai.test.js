/** What only a browser does to OpenAIChat: preflights, CORS refusals, and its own fetch and streams. */

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { root } from "../../scripts/shell.js";
import { needChromium } from "../../scripts/tools.js";
import { chatServer } from "../support/chat-server.js";
import { endless } from "../support/chat-team.js";

let site;
let browser;
let page;

before(async () => {
  const bundle = { entryPoints: ["haltwise"], absWorkingDir: root, bundle: true, globalName: "haltwise", write: false };
  const [script] = (await build(bundle)).outputFiles;
  site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<title>Test</title>"));
  await new Promise((resolve) => site.listen(0, "127.0.0.1", resolve));
  browser = await chromium.launch({ executablePath: needChromium() });
  page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  await page.addScriptTag({ content: script.text });
});

after(async () => {
  await browser?.close();
  site?.close();
});

/** Runs one agent in the page, against a server on another origin. */
async function runInPage(t, script, { client, ...serverOptions } = {}) {
  const server = await chatServer(script, serverOptions);
  t.after(server.close);
  const result = await page.evaluate(
    async (options) => {
      const { ChatAgent, MaxStepTermination, OpenAIChat, RoundRobinTeam, TokenUsageTermination } = globalThis.haltwise;
      const llm = new OpenAIChat({ model: "scripted", apiKey: "scripted-key", maxRetries: 1, fetch, ...options });
      const terminationCondition = new MaxStepTermination(1).or(new TokenUsageTermination({ maxOutputTokens: 50 }));
      const team = new RoundRobinTeam({ agents: [new ChatAgent({ name: "ada", llm })], terminationCondition });
      const { stop, answer, error } = await team.run({ task: "Go" });
      return { stop, answer, code: error?.code };
    },
    { baseUrl: server.baseUrl, ...client },
  );
  return { server, ...result };
}

test("a request passes its preflight, and is retried after a 503", async (t) => {
  const { server, answer } = await runInPage(t, [{ status: 503 }, "Paris is in France 😀"]);
  assert.deepEqual(
    [answer, server.requests[1].headers.authorization],
    ["Paris is in France 😀", "Bearer scripted-key"],
  );
});

test("a limit in mid-stream closes the connection", async (t) => {
  const { server, stop } = await runInPage(t, [{ text: endless(), gapMs: 1 }]);
  assert.deepEqual([stop.causes[0].condition, (await server.requests[0].closed).early], ["tokenUsage", true]);
});

test("a CORS refusal ends the run with a reason that names it", async (t) => {
  const { server, stop, code } = await runInPage(t, ["Hi"], { cors: false });
  assert.deepEqual([stop.outcome, code, server.requests], ["error", "model_unreachable", []]);
  assert.match(stop.reason, /CORS/);
});

test("a redirect takes no key to another origin", async (t) => {
  const other = await chatServer(["Hi"]);
  t.after(other.close);
  const script = [{ status: 307, headers: { location: `${other.baseUrl}/chat/completions` } }];
  const { code } = await runInPage(t, script, { client: { body: { api_key: "scripted-key" } } });
  assert.deepEqual([code, other.requests], ["model_error", []]);
  const { answer } = await runInPage(t, script);
  assert.deepEqual([answer, other.requests[0].headers.authorization], ["Hi", undefined]);
});
