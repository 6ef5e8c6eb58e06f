/** The React example, installed from the packed tarball, on Vite's development server, where StrictMode is at work. */

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { root } from "../../scripts/shell.js";
import { needChromium } from "../../scripts/tools.js";
import { install, pack, runIn, scratchFolder } from "../support/tarball.js";

const app = scratchFolder();
let server;
let browser;

before(async () => {
  cpSync(join(root, "examples/react-chat"), app, { recursive: true, filter: (f) => basename(f) !== "node_modules" });
  await install((await pack()).tarball, app);
  const { createServer } = await import(pathToFileURL(join(app, "node_modules/vite/dist/node/index.js")));
  server = await createServer({ root: app, logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  [browser] = await Promise.all([chromium.launch({ executablePath: needChromium() }), server.listen()]);
});

after(async () => {
  await browser?.close();
  await server?.close();
});

/** The scripted model waits 80 ms for each word and tool. Here those waits end at once, while `waitsLeft` lasts. */
function controlWaits() {
  const wait = window.setTimeout;
  window.waitsLeft = Number.POSITIVE_INFINITY;
  window.setTimeout = (then, ms, ...rest) => {
    if (ms !== 80) return wait(then, ms, ...rest);
    window.isHeld = window.waitsLeft-- <= 0;
    return window.isHeld ? 0 : wait(then);
  };
}

/** A browser profile of its own. `refunds` counts the times that the tool has begun, in any of its tabs. */
async function visitor(t) {
  const context = await browser.newContext();
  context.setDefaultTimeout(60_000);
  await context.addInitScript(controlWaits);
  const faults = [];
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const visit = { refunds: 0, faults, open };
  async function open() {
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => {
      if (line.text().startsWith("Refunding order")) visit.refunds++;
      if (line.type() === "error") faults.push(line.text());
    });
    await page.goto(server.resolvedUrls.local[0]);
    const button = (name) => page.getByRole("button", { name, exact: true });
    const tab = {
      page,
      button,
      lines: () => page.locator("li").allTextContents(),
      stop: () => page.locator("output").textContent(),
      allow: (waits) => page.evaluate((waitsLeft) => void Object.assign(window, { waitsLeft, isHeld: false }), waits),
      /** Clicks, and waits until the run is over or held. Returns whether it is held. */
      async press(name) {
        await button(name).click();
        await page.waitForFunction(() => window.isHeld || !document.querySelector("[type=submit]").disabled);
        return page.evaluate(() => window.isHeld);
      },
      async reload() {
        await page.reload();
        await button("Send").waitFor();
      },
    };
    return tab;
  }
  return visit;
}

test("it type-checks and builds", async () => {
  assert.match(await runIn(app, "npm", "run", "build"), /built in/);
});

test("a reply streams, Stop keeps it, and Continue and follow-ups go on", async (t) => {
  const tab = await (await visitor(t)).open();
  await tab.allow(6);
  await tab.press("Where is order 7?");
  assert.equal((await tab.lines()).at(-1), "writer Order 7 ▍");
  assert.match(await tab.page.locator("header").textContent(), /Steps left: [34]/);
  await tab.allow(1000);
  await tab.press("Stop");
  assert.match(await tab.stop(), /^cancelled/);
  assert.match((await tab.lines()).at(-1), /Order 7 +\(cut short\)/);
  await tab.press("Continue");
  assert.match(await tab.stop(), /^completed/);

  for (const order of [1, 2, 3, 4]) {
    await tab.page.getByLabel("Question").fill(`And order ${order}? <b>Quick</b>`);
    await tab.press("Send");
    await tab.page.locator("blockquote", { hasText: `Order ${order} was delivered` }).waitFor();
  }
  assert.ok((await tab.lines()).includes("user And order 4? <b>Quick</b>"));
});

test("the writer wraps up when the steps run out", async (t) => {
  const tab = await (await visitor(t)).open();
  await tab.press("Check every order.");
  assert.match(await tab.stop(), /^limit/);
  assert.equal((await tab.lines()).at(-1), "writer I checked 5 orders so far.");
  assert.equal(await tab.button("Continue").isDisabled(), true);
});

for (const [question, outcome, refunds] of [
  ["Refund order 7.", /^completed/, 1],
  ["Check every order.", /^limit/, 0],
]) {
  test(`"${question}" survives a reload at each point`, async (t) => {
    const visit = await visitor(t);
    const tab = await visit.open();
    for (let waits = 0, isHeld = true; isHeld; waits++) {
      await tab.button("Clear").click();
      visit.refunds = 0;
      await tab.allow(waits);
      isHeld = await tab.press(question);
      if (!isHeld && refunds) isHeld = await tab.press("Approve");
      const finished = (await tab.lines()).filter((line) => !line.endsWith("▍"));

      await tab.reload();
      assert.deepEqual((await tab.lines()).slice(0, finished.length), finished);
      if (isHeld) await tab.press("Continue");
      if (await tab.button("Approve").isVisible()) {
        await tab.reload();
        await tab.press("Approve");
      }
      const lines = await tab.lines();
      assert.match(await tab.stop(), outcome, `after ${waits} waits`);
      assert.match(lines.at(-1), /^writer /);
      assert.ok(lines.length <= 12, "no step was refunded");
      assert.equal(visit.refunds, refunds);
    }
  });
}

test("Deny and Stop each keep the refund from running", async (t) => {
  const visit = await visitor(t);
  const tab = await visit.open();
  for (const presses of [["Deny"], ["Stop", "Continue"]]) {
    await tab.press("Refund order 7.");
    for (const name of presses) await tab.press(name);
    assert.equal((await tab.lines()).at(-1), "writer Sorry, I cannot confirm that.");
  }
  assert.equal(visit.refunds, 0);
});

test("a run that another tab continues stops in mid-stream", async (t) => {
  const visit = await visitor(t);
  const [first, second] = [await visit.open(), await visit.open()];
  await first.allow(6);
  await first.press("Where is order 7?");
  await second.page.locator("li", { hasText: "Notes taken." }).waitFor();
  await second.press("Continue");
  await first.page.locator("blockquote", { hasText: "was delivered" }).waitFor();
  assert.ok((await first.lines()).some((line) => line.endsWith("(cut short)")));
});

test("two tabs show one conversation, and a refund that both approve at once runs once", async (t) => {
  const visit = await visitor(t);
  const tabs = [await visit.open(), await visit.open()];
  await tabs[0].press("Where is order 7?");
  await tabs[1].page.locator("blockquote").waitFor();
  await tabs[1].press("Refund order 7.");
  await tabs[0].button("Approve").waitFor();

  const buttons = await Promise.all(tabs.map((tab) => tab.button("Approve").elementHandle()));
  await Promise.all(buttons.map((button) => button.evaluate((element) => element.click())));
  for (const { page } of tabs) await page.locator("blockquote", { hasText: "was refunded" }).waitFor();
  assert.equal(visit.refunds, 1);
  assert.deepEqual(await tabs[0].lines(), await tabs[1].lines());
  assert.equal((await tabs[0].lines()).length, 10);
  // The tab that came second may have been told so.
  for (const fault of visit.faults.splice(0)) assert.match(fault, /not a call that waits/);
});
