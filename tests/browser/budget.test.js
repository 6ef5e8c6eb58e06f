/** Budgets in IndexedDB, shared by real tabs. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { root } from "../../scripts/shell.js";
import { needChromium } from "../../scripts/tools.js";
import { billOf } from "../support/budget.js";

const contents = `
  export * from "./tests/support/budget.js";
  import { Budget, indexedDbStore } from "haltwise/budget";
  export function accountOf({ id = "ada", store, ...budget }) {
    return new Budget({ ...budget, store: indexedDbStore({ timeoutSeconds: 30, pollSeconds: 0.1, ...store }) }).for(id);
  }`;
const bundle = { stdin: { contents, resolveDir: root }, bundle: true, globalName: "app", write: false };
const [script] = (await build(bundle)).outputFiles;
const site = createServer(({ url }, response) => {
  if (url === "/app.js") response.setHeader("content-type", "text/javascript; charset=utf-8").end(script.text);
  else response.setHeader("content-type", "text/html").end('<title>Test</title><script src="/app.js"></script>');
}).listen(0, "127.0.0.1");
await once(site, "listening");
const browser = await chromium.launch({ executablePath: needChromium() });
const profile = await browser.newContext();
after(() => {
  site.close();
  return browser.close();
});

async function openTab(t) {
  const tab = await profile.newPage();
  t.after(() => tab.close());
  await tab.goto(`http://127.0.0.1:${site.address().port}/`);
  return tab;
}

const read = (tab, budget) => tab.evaluate((budget) => app.accountOf(budget).read(), budget);
const burst = (tab, budget, load) =>
  tab.evaluate(([budget, load]) => app.burst([app.accountOf(budget)], load), [budget, load]);

test("200 runs in four tabs spend nearly all of one account and no more, and a reload keeps the count", async (t) => {
  const budget = { name: "tabs", maxCost: 0.5 };
  const tabs = await Promise.all([1, 2, 3, 4].map(() => openTab(t)));
  const bursts = await Promise.all(tabs.map((tab, index) => burst(tab, budget, { runs: 50, seed: index + 1 })));
  await tabs[0].reload();
  const { spent, held } = await read(tabs[0], budget);
  t.diagnostic(`spent ${spent.cost / budget.maxCost} of the limit`);
  assert.deepEqual([spent, held.calls], [billOf(bursts), 0]);
  assert.ok(spent.cost >= 0.4 && spent.cost <= 0.5, `${spent.cost}`);
  for (const { endings } of bursts) assert.deepEqual(endings, ["limit budget"]);
});

test("a tab that is closed with a call open is charged its hold", async (t) => {
  const budget = { name: "closed", maxCalls: 1, store: { holdSeconds: 0.3 } };
  const [first, second] = [await openTab(t), await openTab(t)];
  await first.evaluate(async (budget) => void (await app.begin(app.start([app.accountOf(budget)]))), budget);
  await first.close();
  assert.equal((await burst(second, budget, { runs: 1 })).bill.calls, 0);
  assert.deepEqual((await read(second, budget)).spent, { cost: 0.005, tokens: 2000, calls: 1 });
});

test("a store goes on after its database is deleted", async (t) => {
  const counts = await (await openTab(t)).evaluate(async () => {
    const account = app.accountOf({ name: "deleted", maxCalls: 2, store: { name: "deleted" } });
    const before = await app.burst([account], { runs: 3 });
    await new Promise((onsuccess) => Object.assign(indexedDB.deleteDatabase("deleted"), { onsuccess }));
    return [before, await app.burst([account], { runs: 3 })].map(({ bill }) => bill.calls);
  });
  assert.deepEqual(counts, [2, 2]);
});

const fixtures = new URL("../fixtures/budgets/", import.meta.url);
for (const file of readdirSync(fixtures)) {
  test(`${file}: a database of that version opens, and loses only its records that expire`, async (t) => {
    const fixture = JSON.parse(readFileSync(new URL(file, fixtures), "utf8"));
    const tab = await openTab(t);
    await tab.evaluate(
      async ([name, { now, records }]) => {
        Date.now = () => now;
        const request = indexedDB.open(name, 1);
        request.onupgradeneeded = () => {
          const store = request.result.createObjectStore("records");
          store.createIndex("expiresAt", "expiresAt");
          for (const [key, record] of Object.entries(records)) store.put(record, key);
        };
        await new Promise((resolve) => request.addEventListener("success", resolve));
        globalThis.database = request.result;
      },
      [file, fixture],
    );
    const budgets = fixture.budgets.map((budget) => ({ ...budget, id: fixture.id, store: { name: file } }));
    for (const budget of budgets) {
      const { spent, held } = await read(tab, budget);
      assert.deepEqual([spent, held], [fixture.spent, fixture.held]);
    }

    await tab.evaluate((later) => Object.assign(Date, { now: () => later }) && null, fixture.now + 40 * 86_400_000);
    await read(tab, budgets[0]);
    const left = await tab.evaluate(async () => {
      const request = database.transaction("records").objectStore("records").getAllKeys();
      await new Promise((resolve) => request.addEventListener("success", resolve));
      return request.result;
    });
    assert.deepEqual(
      left,
      Object.keys(fixture.records).filter((key) => key.endsWith(":ever")),
    );
  });
}
