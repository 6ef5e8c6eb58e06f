import assert from "node:assert/strict";
import { test } from "node:test";
import { demoFixture, isInView, SCENARIOS } from "../support/demo.js";

const open = demoFixture();

/** What else each scenario must show, and then its variation. */
const DETAILS = {
  async "The task is finished"({ marks, page }) {
    assert.deepEqual(await marks(), ["TASK COMPLETE"]);
    assert.match(await page.getByRole("log").textContent(), /Calls search\(.*Result Superposition/);
  },
  async "The stop word is only mentioned"({ texts, page }) {
    assert.equal((await texts()).filter((text) => text.includes("APPROVED")).length, 4);
    assert.equal(await page.locator(".message:last-child mark").textContent(), "APPROVED");
    return async () => assert.equal((await texts()).length, 1);
  },
  async "DONE is sent back"({ texts, page }) {
    const [, first, rejection, second, ...rest] = await texts();
    assert.match(first, /DONE$/);
    assert.match(rejection, /2 of 5 tests fail: 2026-13-01 was accepted/);
    assert.match(second, /need ranges.*DONE$/s);
    assert.deepEqual(rest, []);
    assert.equal(await page.locator(".message:last-child mark").textContent(), "DONE");
    return async () => assert.equal((await texts()).at(-1), first);
  },
  async "A tool waits for approval"({ page, ways }) {
    assert.deepEqual(await ways(), ["Approve", "Deny"]);
    assert.equal(await page.getByText("Paid 240").count(), 0);
    return async () => assert.equal(await page.getByText("Paid 240").count(), 1);
  },
  async "A reply goes in circles"({ texts }) {
    const rounds = async () => (await texts()).at(-1).match(/very good/g).length;
    assert.ok((await rounds()) < 12);
    return async () => assert.ok((await rounds()) > 50);
  },
  async "A limit, with a wrap-up"({ texts }) {
    assert.match((await texts()).at(-1), /I would pick PostgreSQL. Not checked: MySQL, Redis/);
    return async () => assert.equal((await texts()).at(-1), "Next, MySQL.");
  },
  async "A tool loop"({ page }) {
    assert.ok((await page.locator(".call").count()) < 12);
    return async () => assert.equal(await page.locator(".call").count(), 12);
  },
  async "A request that hangs"({ stop }) {
    assert.match((await stop()).reason, /3 seconds/);
  },
  async "Completion is never declared"({ page, stop }) {
    assert.match((await stop()).reason, /^"coder" did not declare its work done, even when reminded$/);
    assert.match(await page.getByRole("log").textContent(), /planner declared.*You have not declared completion/);
  },
  async "A handler stops a runtime"({ card, marks }) {
    assert.match(await card.textContent(), /TerminationHandler/);
    assert.deepEqual(await marks(), ["DEAL"]);
  },
};

for (const [title, outcome, cause, otherOutcome, otherCause] of SCENARIOS) {
  test(`${title}: one click plays it, another policy ends it differently, and it can go on`, async (t) => {
    const demo = await open(t);
    const fetched = demo.page.waitForResponse(/scripted\/.*\/chat\/completions$/);
    await demo.press(title);
    const stop = await demo.stop();
    assert.deepEqual([stop.outcome, stop.causes], [outcome, [cause]]);
    assert.equal((await fetched).request().resourceType(), "fetch");
    assert.ok(await isInView(demo.card));
    const checkVariation = await DETAILS[title]?.(demo);
    assert.deepEqual(await demo.violations(), []);

    await demo.press(/^Try/);
    const other = await demo.stop();
    assert.deepEqual([other.outcome, other.causes], [otherOutcome, [otherCause]]);
    await checkVariation?.();

    await demo.press("Undo");
    assert.deepEqual(await demo.stop(), stop);
    demo.model.hold("start", Infinity);
    await demo.press((await demo.ways())[0]);
    await demo.stop();
    assert.ok(demo.model.responses.length > 0, "going on made no call");
  });
}

for (const viewport of [
  { width: 1280, height: 720 },
  { width: 820, height: 1100 },
  { width: 320, height: 568 },
]) {
  test(`at ${viewport.width} pixels Run is on the first screen, and the stop comes into view`, async (t) => {
    const { page, button, press, card, stop, violations } = await open(t, { viewport });
    assert.ok(await isInView(button("Run")));
    assert.deepEqual(await violations(), []);
    await press("Run");
    assert.equal((await stop()).outcome, "Completed");
    assert.ok(await isInView(card));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
  });
}

test("the keyboard alone runs, stops and continues, and the stop is announced", async (t) => {
  const { page, stop, model } = await open(t);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  const tabTo = async (label) => {
    for (let presses = 0; presses < 25 && (await focused()) !== label; presses++) await page.keyboard.press("Tab");
    assert.equal(await focused(), label);
  };
  model.hold("middle");
  await tabTo("Run");
  await page.keyboard.press("Enter");
  await page.locator(".draft", { hasText: "Let" }).waitFor();
  assert.equal(await focused(), "Stop now");
  await page.keyboard.press("Enter");
  assert.equal((await stop()).outcome, "Cancelled");
  assert.equal(await focused(), "The stop");

  model.release();
  await tabTo("Continue");
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText('Stopped: completed. "writer" ended with "TASK COMPLETE"').waitFor();
  await tabTo("Show the message");
  await page.keyboard.press("Enter");
  assert.match(await focused(), /^writer.*TASK COMPLETE/s);
});

test("by keyboard, Stop has the focus once a scenario is chosen, and Escape stops from anywhere", async (t) => {
  const { page, button, stop, model, pressByKeyboard } = await open(t);
  model.hold("middle");
  await button("The task is finished").press("Enter");
  await pressByKeyboard("Stop now", 0);
  assert.equal((await stop()).outcome, "Cancelled");
  await pressByKeyboard("Continue");
  await button("Copy as code").press("Escape");
  assert.equal((await stop()).reason, "Escape was pressed");
  assert.equal(await page.locator(":focus").textContent(), "Copy as code");
});

test("on a phone, the chosen scenario is in sight after a reload", async (t) => {
  const { page, press, button } = await open(t, { viewport: { width: 320, height: 568 } });
  await press("Your own transcript");
  await page.reload();
  assert.ok(await isInView(button("Your own transcript")));
});

test("tabbing backwards through the form never leaves the focus under the bar", async (t) => {
  const { page, press } = await open(t, { viewport: { width: 320, height: 568 } });
  await press("Your own model");
  await page.getByLabel("Task", { exact: true }).focus();
  while (await page.locator("#own-fields :focus").count()) {
    assert.ok(await isInView(page.locator(":focus")), await page.locator(":focus").getAttribute("id"));
    await page.keyboard.press("Shift+Tab");
  }
});

for (const [decision, results, answer] of [
  ["Approve", 1, /^Order 1042 is refunded/],
  ["Deny", 0, /^I have not refunded/],
]) {
  test(`a call waits for approval across reloads, screens and edits; ${decision} settles it once`, async (t) => {
    const { page, press, button, stop, texts, leaf } = await open(t);
    await press("A tool waits for approval");
    await stop();
    await page.reload();
    await press("Your own model");
    await page.reload();
    await press("A tool waits for approval");
    await leaf("Max steps").getByLabel("Max", { exact: true }).fill("9");
    await press("Remove Max steps");
    await button(decision).dblclick();
    assert.equal((await stop()).outcome, "Completed");
    await page.reload();
    assert.equal((await stop()).outcome, "Completed");
    assert.match((await texts()).at(-1), answer);
    assert.equal(await page.getByText("Paid 240").count(), results);
  });
}

test("the race's bar shows holds while calls are open, and what was spent stays within the budget", async (t) => {
  const { page, press, stop, model, card, violations } = await open(t);
  const bar = async () => {
    const figures = await page.locator(".legend dd").allTextContents();
    const [spent, held, free] = figures.map((figure) => Number(figure.replace(",", "")));
    return { spent, held, free };
  };
  const settled = async () => {
    await stop();
    const tokens = /after ([\d,]+) tokens/.exec(await card.textContent())[1];
    await page.locator("#spent").getByText(tokens, { exact: true }).waitFor();
    return bar();
  };
  const lanes = (state) => page.locator(`.lane[data-state="${state}"]`);

  model.hold("middle");
  await press("Runs race for one budget");
  await lanes("calling").nth(2).waitFor();
  await page
    .locator("#held")
    .getByText(/^[23]\d\d$/)
    .waitFor();
  const during = await bar();
  assert.deepEqual([during.spent, during.held + during.free], [0, 350]);
  assert.ok((await lanes("waiting").count()) >= 4);
  assert.deepEqual(await violations(), []);

  model.release();
  const after = await settled();
  assert.ok(after.spent > 175 && after.spent <= 350, `${after.spent} were spent`);
  assert.deepEqual([after.held, after.free], [0, 350 - after.spent]);
  assert.equal(await lanes("completed").count(), model.responses.length);

  await page.reload();
  assert.deepEqual(await settled(), after);
  await press("Continue with a higher limit");
  const last = await settled();
  assert.deepEqual([await lanes("completed").count(), model.responses.length, last.spent + last.free], [8, 8, 700]);
});

test("a budget that is no whole number blocks the race, and one of nothing can be raised", async (t) => {
  const { page, press, button, stop, ways } = await open(t);
  const budget = page.getByLabel("Tokens for all runs");
  await press("Runs race for one budget");
  await stop();
  for (const bad of ["", "-1", "1.5", "many"]) {
    await budget.fill(bad);
    assert.equal(await budget.getAttribute("aria-invalid"), "true", bad);
    assert.ok(await button("Run again").isDisabled());
  }
  await budget.fill("0");
  await press("Run again");
  await stop();
  await press("Remove Max steps");
  assert.deepEqual([(await stop()).causes, await ways()], [["Budget"], ["Continue with a higher limit"]]);
  await press("Continue with a higher limit");
  await stop();
  assert.ok((await page.locator('.lane[data-state="completed"]').count()) > 0);
});
