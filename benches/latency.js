/** The first use of the engine, and the time from a deadline or a Stop to the result and to the closed connection. */

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { build } from "esbuild";
import * as haltwise from "haltwise";
import { chromium } from "playwright-core";
import { root } from "../scripts/shell.js";
import { needChromium } from "../scripts/tools.js";
import { chatServer } from "../tests/support/chat-server.js";
import { figure, median, table } from "./measure.js";

const ROUNDS = 31;

/** Runs in Node and in the page. A request hangs, and is aborted after 100 ms. Returns times on the host's own clock. */
async function cutRequest({ baseUrl, by }) {
  const { ChatAgent, OpenAIChat, RoundRobinTeam, TimeoutTermination } = globalThis.haltwise;
  const agents = [new ChatAgent({ name: "ada", llm: new OpenAIChat({ model: "scripted", baseUrl }) })];
  const team = new RoundRobinTeam({
    agents,
    terminationCondition: new TimeoutTermination(by === "deadline" ? 0.1 : 60),
  });
  const controller = new AbortController();
  let due = performance.now() + 100;
  const stop = () => {
    due = performance.now();
    controller.abort();
  };
  if (by === "Stop") setTimeout(stop, 100);
  const { answer } = await team.run({ task: "Go", signal: controller.signal });
  return { due, resolved: performance.now(), answer };
}

function firstUse() {
  const start = performance.now();
  new globalThis.haltwise.MaxMessageTermination(10).check({ source: "user", content: "Hello" });
  return performance.now() - start;
}

/** `offset` turns the host's clock into this process's. */
async function cuts(host, evaluate, offset) {
  const rows = [];
  for (const by of ["deadline", "Stop"]) {
    const [toResult, toClose] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      const { due, resolved, answer } = await evaluate(cutRequest, { baseUrl: server.baseUrl, by });
      const { at } = await server.requests.at(-1).closed;
      if (answer === null) continue; // Cut before the response began, as the first request of all can be.
      toResult.push(resolved - due);
      toClose.push(at - (due + offset));
    }
    assert.ok(toResult.length > ROUNDS / 2, "most requests were cut before their response began");
    rows.push([`${host}, ${by}`, ...[toResult, toClose].map((times) => `${figure(median(times))} ms`)]);
  }
  return rows;
}

/** From the quickest of many round trips, taking the page's reading to fall in its middle. */
async function clockOffset(page) {
  const trips = [];
  for (let round = 0; round < 50; round++) {
    const [sent, theirs, back] = [performance.now(), await page.evaluate(() => performance.now()), performance.now()];
    trips.push({ length: back - sent, offset: (sent + back) / 2 - theirs });
  }
  return trips.reduce((best, trip) => (trip.length < best.length ? trip : best)).offset;
}

/** A page in a context of its own, so that it finds no compiled code in a cache. */
async function freshPage() {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  await page.addScriptTag({ content: script.text });
  return page;
}

const bundle = { entryPoints: ["haltwise"], absWorkingDir: root, bundle: true, minify: true, globalName: "haltwise" };
const [script] = (await build({ ...bundle, write: false })).outputFiles;
const server = await chatServer([{ text: "The start of an answer", end: "hang" }]);
const site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<title>Bench</title>"));
await new Promise((resolve) => site.listen(0, "127.0.0.1", resolve));
const browser = await chromium.launch({ executablePath: needChromium() });
globalThis.haltwise = haltwise;

try {
  const firstUses = [];
  for (let round = 0; round < 11; round++) {
    const page = await freshPage();
    await page.waitForTimeout(500);
    firstUses.push(await page.evaluate(firstUse));
    await page.context().close();
  }
  const page = await freshPage();
  console.log(`First use in Chromium ${browser.version()}: ${figure(median(firstUses))} ms\n`);
  table(
    ["A hung request is cut", "To the result", "To the server seeing the close"],
    ...(await cuts("Node", (work, argument) => work(argument), 0)),
    ...(await cuts("Chromium", (work, argument) => page.evaluate(work, argument), await clockOffset(page))),
  );
} finally {
  await Promise.all([browser.close(), server.close(), site.close()]);
}
