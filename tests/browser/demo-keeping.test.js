/** No click, reload or change of screen loses a visitor's work. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { demoFixture, PHONE, WIDE } from "../support/demo.js";

const open = demoFixture();
const conditions = (page) => page.locator("#editor .leaf strong").allTextContents();

for (const viewport of [WIDE, PHONE]) {
  test(`at ${viewport.width} pixels, a click that comes too late for Stop does nothing`, async (t) => {
    const { page, press, button, stop, model, texts } = await open(t, { viewport });
    await Promise.all([model.hold("end", 2), press("Run")]);
    const boxes = await Promise.all(["Stop now", "Stop after this step"].map((name) => button(name).boundingBox()));
    const scrolled = await page.evaluate(() => scrollY);
    model.release();
    const before = [await stop(), await texts()];
    await page.evaluate((top) => scrollTo(0, top), scrolled);
    model.hold("start");
    for (const { x, y, width, height } of boxes) await page.mouse.click(x + width / 2, y + height / 2);
    await page.keyboard.press("Enter");
    assert.deepEqual([await stop(), await texts(), model.responses], [...before, []]);
  });
}

test("a double click runs once, continues once and removes one condition, which Undo brings back", async (t) => {
  const { page, press, button, stop, model, texts } = await open(t);
  await button("Remove Marker").dblclick();
  assert.deepEqual(await conditions(page), ["Max messages", "Token usage"]);
  await press("Undo");
  assert.deepEqual(await conditions(page), ["Marker", "Max messages", "Token usage"]);

  await button("Run").dblclick();
  await stop();
  assert.equal(model.responses.length, 3);
  await button("Continue").dblclick({ delay: 100 });
  await stop();
  assert.equal((await texts()).filter((text) => text === "Please go on.").length, 1);
});

test("Enter that is held down on Run does not go on to press Stop", async (t) => {
  const { page, button, stop, model } = await open(t);
  model.hold("start");
  await button("Run").focus();
  for (let repeats = 0; repeats < 3; repeats++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  model.release();
  assert.equal((await stop()).outcome, "Completed");
});

test("Undo brings back the run that Run again or a variation replaced, even in mid-run", async (t) => {
  const { page, press, stop, texts, model, leaf } = await open(t);
  await press("Run");
  await stop();
  await press("Continue");
  const before = [await stop(), await texts()];
  for (const name of ["Run again", /^Try/]) {
    await Promise.all([model.hold("middle"), press(name)]);
    await press("Undo");
    assert.deepEqual([await stop(), await texts()], before);
  }
  await page.reload();
  assert.deepEqual([await stop(), await texts()], before);
  assert.equal(await leaf("Max messages").getByLabel("Max", { exact: true }).inputValue(), "10");
});

test("each screen keeps its conversation and its edits, valid or not, until Reset", async (t) => {
  const { page, press, stop, texts, leaf, ways, card } = await open(t);
  const max = leaf("Max messages").getByLabel("Max", { exact: true });
  await press("Run");
  const before = [await stop(), await texts()];
  await max.fill("twelve");
  await page.getByLabel("Wrap up before a limit").check();
  await press("The task is finished");
  await press("The stop word is only mentioned");
  await stop();
  assert.equal(await max.inputValue(), "10");
  await page.reload();
  await press("The task is finished");
  assert.deepEqual([await stop(), await texts(), await max.inputValue()], [...before, "twelve"]);
  assert.ok(await page.getByLabel("Wrap up before a limit").isChecked());
  assert.match(await card.textContent(), /mend the error in the policy/);

  await press("Reset");
  assert.deepEqual([await texts(), await max.inputValue(), await ways()], [before[1], "10", ["Continue"]]);
  await press("Undo");
  assert.equal(await max.inputValue(), "twelve");
});

for (const title of ["The stop word is only mentioned", "A handler stops a runtime"]) {
  test(`${title}: a page that dies with no time to stop has kept every finished step`, async (t) => {
    const { page, press, stop, texts, model } = await open(t);
    await Promise.all([model.hold("middle", 2), press(title)]);
    await page.locator("#messages .text").nth(2).waitFor();
    const [finished, stored] = [await texts(), await page.evaluate(() => ({ ...sessionStorage }))];
    const url = page.url();
    await page.goto(`${url}icon.svg`);
    await page.evaluate((stored) => Object.assign(sessionStorage, stored), stored);
    await page.goto(url);
    assert.deepEqual([(await stop()).outcome, await texts()], ["Cancelled", finished]);
    model.release();
    await press("Continue");
    assert.deepEqual([(await stop()).outcome, (await texts()).length], ["Completed", 5]);
  });
}

test("full storage is reported, and the page goes on in memory", async (t) => {
  const { page, press, stop } = await open(t);
  await page.evaluate(() => {
    for (let size = 2 ** 23, key = 0; size >= 1; key++) {
      try {
        sessionStorage.setItem(key, "x".repeat(size));
      } catch {
        size /= 2;
      }
    }
  });
  await press("A limit, with a wrap-up");
  await stop();
  assert.match(await page.getByRole("alert").textContent(), /a reload will lose/);
  await press("Continue with a higher limit");
  assert.equal((await stop()).outcome, "Completed");
});

test("a screen whose storage is unreadable says so, and still runs", async (t) => {
  const { page, press, stop } = await open(t);
  await page.evaluate(() => sessionStorage.setItem("haltwise-demo-2:finished", '{"runs":7}'));
  await page.reload();
  assert.match(await page.getByRole("alert").textContent(), /could not be read/);
  await press("Run");
  assert.equal((await stop()).outcome, "Completed");
});
