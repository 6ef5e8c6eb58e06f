import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { demoFixture, isInView } from "../support/demo.js";

const open = demoFixture();
const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

const chat = (...texts) => texts.map((content, index) => ({ role: index ? "assistant" : "user", content }));

test("a dropped transcript is cut by the policy on the page, and survives a reload", async (t) => {
  const { page, card, stop, marks, texts, leaf, drop } = await open(t);
  const scripts = () =>
    page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .map(({ name }) => name)
        .join(),
    );
  assert.doesNotMatch(await scripts(), /replay/);
  await drop({ "run.json": JSON.stringify(chat("Go", MARKUP, "TASK COMPLETE", "Thanks", "Bye")) });
  assert.deepEqual((await stop()).causes, ["Marker"]);
  assert.match(await scripts(), /replay/);
  await page.reload();
  await card.getByText("after step 2 of 4").waitFor();
  assert.deepEqual([await texts(), await marks()], [["Go", MARKUP, "TASK COMPLETE"], ["TASK COMPLETE"]]);
  assert.deepEqual(await page.locator("#unspent .text").allTextContents(), ["Thanks", "Bye"]);

  await leaf("Marker").getByRole("textbox").fill("NEVER");
  assert.equal((await stop()).outcome, "Not stopped");
  await page.getByRole("status").getByText("Not stopped").waitFor();
});

test("the sample, a file of many runs and a broken file", async (t) => {
  const { page, press, stop, texts, card, violations } = await open(t);
  const choose = (name, text) => page.locator("#file").setInputFiles({ name, mimeType: "", buffer: Buffer.from(text) });
  await press("Your own transcript");
  await press("Use a scripted sample");
  assert.deepEqual((await stop()).causes, ["Loop"]);
  assert.match(await card.textContent(), /would have saved/);
  assert.deepEqual(await violations(), []);

  const runs = ["first", "second"].map((id) => JSON.stringify({ id, messages: chat("Go", id) }));
  await choose("runs.jsonl", runs.join("\n"));
  await page.locator("#recorded-run").selectOption("second");
  assert.deepEqual(await texts(), ["Go", "second"]);

  await choose("broken.jsonl", `${runs[0]}\n{"messages": [`);
  await page
    .getByRole("alert")
    .getByText(/broken\.jsonl.*2/)
    .waitFor();
  assert.deepEqual(await texts(), ["Go", "second"]);
});

const LONG_CHAT = JSON.stringify(chat("Go", ...Array.from({ length: 40 }, (_, step) => `Step ${step}\n`.repeat(8))));

test("a gzipped transcript is read, and the error for one that is damaged or too big comes into view", async (t) => {
  const { page, card } = await open(t);
  const choose = (name, buffer) => page.locator("#file").setInputFiles({ name, mimeType: "", buffer });
  const zipped = gzipSync(LONG_CHAT);
  for (const [buffer, error] of [
    [zipped.subarray(0, 60), "bad.gz: it is damaged"],
    [gzipSync(Buffer.alloc(21 * 2 ** 20, " ")), "bad.gz: this page reads up to 20 MB"],
  ]) {
    await choose("run.json.gz", zipped);
    await page.getByRole("alert").waitFor({ state: "hidden" });
    await card.getByText("after step 9 of 40").waitFor();
    await choose("bad.gz", buffer);
    assert.ok(await isInView(page.getByRole("alert").getByText(error)));
  }
});

test("the page follows a transcript's cut as a limit is retyped", async (t) => {
  const { card, leaf, press, drop } = await open(t);
  await press("Remove Token usage");
  await drop({ "run.json": LONG_CHAT });
  await card.waitFor();
  for (const [max, step] of [
    ["", 9],
    ["3", 2],
    ["30", 29],
  ]) {
    await leaf("Max messages").getByLabel("Max", { exact: true }).fill(max);
    assert.match(await card.textContent(), new RegExp(`after step ${step} of 40`));
    assert.ok(await isInView(card), max);
  }
});

test("Cost on a transcript with no usage is not judged", async (t) => {
  const { card, add, press, stop, drop } = await open(t);
  await add("cost");
  await drop({ "run.json": LONG_CHAT });
  assert.equal((await stop()).outcome, "Not judged");
  assert.doesNotMatch(await card.textContent(), /every step|would stop/i);
  await press("Remove Cost");
  assert.equal((await stop()).outcome, "Limit");
});

test("several files and runs are all counted, a bad file is named, and a reload keeps them", async (t) => {
  const { page, drop, texts, stop } = await open(t);
  const run = (id, outcome, ...replies) => JSON.stringify({ id, outcome, messages: chat("Go", ...replies) });
  const three = [
    run("a", "success", "Fine"),
    run("b", "failure", "TASK COMPLETE", "More", "More still"),
    run("c", "failure", "No"),
  ];
  await drop({
    "three.jsonl": three.join("\n"),
    "notes.txt": "Buy milk",
    "one.json": run("d", "success", "TASK COMPLETE", "Oh"),
  });
  await page
    .getByRole("alert")
    .getByText(/notes\.txt.*the other files/)
    .waitFor();
  const totals = () => page.getByRole("list", { name: "All runs" }).getByRole("listitem").allTextContents();
  const before = await totals();
  assert.match(
    before.join("\n"),
    /^Good runs cut: 1 of 2\nFailed runs cut: 1 of 2, saving 2 of 4 steps and about \d+ tokens$/,
  );

  await page.locator("#recorded-run").selectOption("c");
  await page.reload();
  assert.equal((await stop()).outcome, "Not stopped");
  assert.deepEqual([await totals(), await texts()], [before, ["Go", "No"]]);
});

test("a transcript of 6 MB says that a reload cannot keep it, and takes no setting with it", async (t) => {
  const { page, press, stop, leaf, drop, texts } = await open(t);
  await press("Run");
  await stop();
  const conversation = await texts();
  await press("Your own transcript");
  await leaf("Max steps").getByLabel("Max", { exact: true }).fill("7");
  await drop({ "small.json": LONG_CHAT });
  await stop();
  await drop({ "big.json": JSON.stringify(chat("Go", ...Array(6).fill("word ".repeat(210_000)))) });
  await page.getByText("cannot store this much").waitFor();
  await page.reload();
  await page.getByText("could not keep big.json").waitFor();
  assert.deepEqual(await texts(), []);
  assert.equal(await leaf("Max steps").getByLabel("Max", { exact: true }).inputValue(), "7");
  await press("The task is finished");
  assert.deepEqual(await texts(), conversation);
});

test("a file that is dropped on another screen replaces neither screen's edits", async (t) => {
  const { press, stop, leaf, drop, card, texts } = await open(t);
  const max = (name) => leaf(name).getByLabel("Max", { exact: true });
  await press("Your own transcript");
  await max("Max steps").fill("7");
  await press("The task is finished");
  await stop();
  await max("Max messages").fill("11");
  const conversation = await texts();
  await drop({ "run.json": JSON.stringify(chat("Go", ..."abcdefghij")) });
  await card.getByText("after step 7 of 10").waitFor();
  await press("The task is finished");
  assert.deepEqual([await max("Max messages").inputValue(), await texts()], ["11", conversation]);
  await press("Your own transcript");
  await card.getByText("after step 7 of 10").waitFor();
});
