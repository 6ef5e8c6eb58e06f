/** Drives the demo in Chromium. */

import assert from "node:assert/strict";
import { after, before } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { serveDemo } from "../../scripts/demo/server.js";
import { needChromium } from "../../scripts/tools.js";

export const WIDE = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 640 };

/** Where in a response the model can be held: before any of it, after a few tokens, and with its text sent. */
export const POINTS = {
  start: ({ sent }) => sent === 0,
  middle: ({ sent }) => sent === 5,
  // A response that goes in circles would be cut long before its end.
  end: ({ sent, chunks }) => sent === Math.min(chunks - 2, 40),
};

/** Drives the scripted model, so that no test depends on how fast the machine is. */
class ModelPace {
  /** The responses that have begun since the last `hold`. */
  responses = [];
  /** Called when a response has stalled for good. */
  onStall;
  #gate;

  pace = async (response) => {
    if (response.sent === 0) this.responses.push(response);
    if (response.willStall && response.sent === response.chunks && this.responses.includes(response)) this.onStall?.();
    const gate = this.#gate;
    if (!gate || this.responses.indexOf(response) < gate.call || !POINTS[gate.point](response)) return;
    gate.reach();
    await gate.opened;
  };

  /** Holds every response from number `call` on at `point`, until `release`. Resolves when one is held. */
  hold(point, call = 0) {
    this.release();
    return new Promise((reach) => {
      const gate = { point, call, reach };
      gate.opened = new Promise((resolve) => Object.assign(gate, { open: resolve }));
      [this.#gate, this.responses] = [gate, []];
    });
  }

  release() {
    this.#gate?.open();
    this.#gate = undefined;
  }
}

/**
 * Starts a browser and the demo's server for the tests of one file, and returns a function that opens the page.
 * The scripted endpoint answers at once, unless a test holds it.
 */
export function demoFixture(args = []) {
  let browser;
  let page;
  let server;
  const model = new ModelPace();
  before(async () => {
    [browser, server] = await Promise.all([
      chromium.launch({ executablePath: needChromium(), args: ["--disable-gpu", ...args] }),
      serveDemo({ pace: model.pace }),
    ]);
    // One page serves all the tests, since a new one costs more than most of them do.
    page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
    page.setDefaultTimeout(60_000);
  });
  after(async () => {
    server?.close();
    await browser?.close();
  });

  /** The test fails if the page throws, or asks anything of a host other than its own and `hosts`. */
  return async function open(t, { url = server.url, hosts = [], viewport = WIDE } = {}) {
    // The last test's page saves its run as it leaves, so storage is cleared from another.
    await page.goto(`${server.url}icon.svg`);
    await page.evaluate(() => sessionStorage.clear());

    const faults = [];
    const allowed = [url, ...hosts].map((address) => new URL(address).origin);
    const onError = (error) => faults.push(error.stack);
    const onRequest = (request) => allowed.includes(new URL(request.url()).origin) || faults.push(request.url());
    page.on("pageerror", onError).on("request", onRequest);
    t.after(() => {
      model.release();
      page.off("pageerror", onError).off("request", onRequest);
      assert.deepEqual(faults, []);
    });
    await page.setViewportSize(viewport);
    await page.goto(url);

    const button = (name, within = page) => within.getByRole("button", { name, exact: typeof name === "string" });
    const card = page.getByRole("region", { name: "The stop", exact: true });
    return {
      page,
      card,
      model,
      button,
      press: (name, within) => button(name, within).click(),
      leaf: (name) => page.getByRole("group", { name, exact: true }),
      texts: () => page.locator("#messages .text").allTextContents(),
      ways: () => card.locator(".actions button:not(.link)").allTextContents(),
      marks: () => page.locator("mark").allTextContents(),

      /** Waits for the stop, and reads it. */
      async stop() {
        await card.waitFor();
        const texts = (selector) => card.locator(selector).allTextContents();
        const [[outcome], causes, reasons] = await Promise.all(["h3", ".condition", ".reason"].map(texts));
        return { outcome, causes, reason: reasons.join("; ") };
      },

      /** Presses Tab until the button has the focus, and then Enter. */
      async pressByKeyboard(name, mostTabs = 3) {
        const focused = () => page.evaluate(() => document.activeElement.textContent);
        for (let tabs = 0; tabs < mostTabs && (await focused()) !== name; tabs++) await page.keyboard.press("Tab");
        assert.equal(await focused(), name);
        await page.keyboard.press("Enter");
      },

      /** Adds a condition to a group, by default the outermost. */
      async add(type, group = page.getByRole("group", { name: "Group of conditions" }).first()) {
        const adder = group.locator("> .adder");
        await adder.getByLabel("Condition to add").selectOption(type);
        await button("Add", adder).click();
      },

      /** Drops files, given as texts by name. */
      async drop(files) {
        const dataTransfer = await page.evaluateHandle((files) => {
          const transfer = new DataTransfer();
          for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
          return transfer;
        }, files);
        await page.dispatchEvent("body", "drop", { dataTransfer });
      },

      /** What axe finds, in light and in dark. */
      async violations() {
        await page.evaluate(axe.source);
        const found = [];
        // The two differ in nothing but colour.
        for (const [colorScheme, runOnly] of [["dark", ["color-contrast"]], ["light"]]) {
          await page.emulateMedia({ colorScheme });
          const { violations } = await page.evaluate((options) => axe.run(options), {
            runOnly,
            resultTypes: ["violations"],
          });
          found.push(...violations.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes.map(({ html }) => html)}`));
        }
        return found;
      },
    };
  };
}

/** Whether all of an element is on the screen, with nothing over its top. */
export function isInView(locator) {
  return locator.evaluate((element) => {
    const { top, bottom, left, right } = element.getBoundingClientRect();
    const isUncovered = element.contains(document.elementFromPoint((left + right) / 2, top + 2));
    return isUncovered && bottom <= innerHeight && left >= 0 && right <= innerWidth;
  });
}

/** Each scenario's title, outcome and cause; then the same for its variation. */
export const SCENARIOS = [
  ["The task is finished", "Completed", "Marker", "Limit", "Max messages"],
  ["The stop word is only mentioned", "Completed", "Marker", "Completed", "Text mention"],
  ["DONE is sent back", "Completed", "Marker", "Completed", "Marker"],
  ["A tool waits for approval", "Handoff", "Approval", "Completed", "Marker"],
  ["A limit, with a wrap-up", "Limit", "Max steps", "Limit", "Max steps"],
  ["Runs race for one budget", "Limit", "Budget", "Completed", "Marker"],
  ["A tool loop", "Stuck", "Loop", "Limit", "Max steps"],
  ["A reply goes in circles", "Stuck", "Repetition", "Limit", "Token usage"],
  ["A request that hangs", "Stuck", "Idle", "Limit", "Timeout"],
  ["Completion is never declared", "Failed", "Run", "Limit", "Max messages"],
  ["A handoff to a person", "Handoff", "Handoff", "Completed", "Stop message"],
  ["A handler stops a runtime", "Completed", "Marker", "Limit", "Max messages"],
];
