import assert from "node:assert/strict";
import { test } from "node:test";
import { demoFixture } from "../support/demo.js";

const open = demoFixture();

for (const [title, opening] of [
  ["The stop word is only mentioned", "“Various"],
  ["A handler stops a runtime", "It has new"],
]) {
  const startHeld = async (demo) => {
    demo.model.hold("middle");
    await demo.press(title);
    await demo.page.locator(".draft", { hasText: opening }).waitFor();
  };

  test(`${title}: Stop now keeps the partial text, and Continue finishes`, async (t) => {
    const demo = await open(t);
    await startHeld(demo);
    assert.equal(await demo.leaf("Max messages").locator(".meter").textContent(), "1 of 10 messages");
    assert.deepEqual(await demo.violations(), []);
    await demo.press("Stop now");
    assert.equal((await demo.stop()).outcome, "Cancelled");
    assert.ok((await demo.texts()).at(-1).startsWith(opening));
    assert.ok(await demo.page.getByText("Cut short").isVisible());
    demo.model.release();
    await demo.press("Continue");
    assert.equal((await demo.stop()).outcome, "Completed");
    assert.equal((await demo.texts()).length, 6);
  });

  test(`${title}: Stop after this step lets the reply finish`, async (t) => {
    const demo = await open(t);
    await startHeld(demo);
    await demo.press("Stop after this step");
    assert.ok(await demo.card.isHidden());
    demo.model.release();
    assert.equal((await demo.stop()).outcome, "Cancelled");
    const [, reply, ...later] = await demo.texts();
    assert.match(reply, /(APPROVED|300)\.$/);
    assert.deepEqual(later, []);
  });

  test(`${title}: a reload in mid-stream keeps the run`, async (t) => {
    const demo = await open(t);
    await startHeld(demo);
    await demo.page.reload();
    assert.equal((await demo.stop()).outcome, "Cancelled");
    assert.ok((await demo.texts()).at(-1).startsWith(opening));
    demo.model.release();
    await demo.press("Continue");
    assert.equal((await demo.stop()).outcome, "Completed");
  });
}

test("a spent limit survives a reload, and only a higher one lets the run go on", async (t) => {
  const { page, press, button, stop, texts, leaf } = await open(t);
  await press("A limit, with a wrap-up");
  const before = [await stop(), await texts()];
  await page.reload();
  assert.deepEqual([await stop(), await texts()], before);
  assert.equal(await button("Continue").count(), 0);

  await press("Continue with a higher limit");
  assert.equal((await stop()).outcome, "Completed");
  assert.equal(await leaf("Max steps").locator(".meter").textContent(), "7 of 8 steps");
  assert.match((await texts()).at(-1), /^All five are checked/);
});

test("a completed run continues with a new request, and its marker is found again", async (t) => {
  const { page, press, stop, texts, leaf } = await open(t);
  await press("Run");
  await stop();
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
  assert.match((await texts()).at(-1), /^The catch/);
  assert.equal(await leaf("Max messages").locator(".meter").textContent(), "3 of 10 messages");
  assert.equal(await page.locator(".message:last-child mark").textContent(), "TASK COMPLETE");
});

test("a hung request moves the idle meter, is closed by a stop, and works when asked again", async (t) => {
  const { page, press, stop, texts, leaf } = await open(t);
  await press("A request that hangs");
  await stop();
  await leaf("Idle").getByLabel("Seconds").fill("600");
  await press("Run again");
  await page.locator(".draft", { hasText: "minutes because" }).waitFor();
  await leaf("Idle")
    .getByText(/^(0\.[3-9]|[1-9][\d.]*) of 600 seconds/)
    .waitFor();
  const closed = page.waitForEvent("requestfailed");
  await press("Stop now");
  await closed;
  await stop();
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
  assert.match((await texts()).at(-1), /Renewal is now automatic/);
});

test("choosing another scenario in mid-run stops the first, which is there to continue on coming back", async (t) => {
  const { page, press, stop, model, texts } = await open(t);
  model.hold("middle");
  await press("Run");
  await page.locator(".draft", { hasText: "Let" }).waitFor();
  model.hold("start");
  await press("A tool loop");
  model.release();
  assert.equal((await stop()).outcome, "Stuck");
  assert.doesNotMatch(await page.getByRole("log").textContent(), /quantum|researcher/);
  await press("The task is finished");
  assert.equal((await stop()).outcome, "Cancelled");
  assert.match((await texts()).at(-1), /^Let/);
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
});

for (const [name, interrupt] of Object.entries({
  Stop: ({ press }) => press("Stop now"),
  "a reload": ({ page }) => page.reload(),
})) {
  test(`${name} in the last reply that a limit allows offers a limit with room for more than a wrap-up`, async (t) => {
    const demo = await open(t);
    const { page, press, stop, model, leaf, card, texts } = demo;
    await press("A limit, with a wrap-up");
    await stop();
    await leaf("Max steps").getByLabel("Max", { exact: true }).fill("1");
    model.hold("middle");
    await press("Run again");
    await page.locator(".draft", { hasText: "I could" }).waitFor();
    await interrupt(demo);
    assert.equal((await stop()).outcome, "Cancelled");
    assert.doesNotMatch(await card.textContent(), /policy/i);
    model.release();
    await press("Continue with a higher limit");
    await stop();
    assert.ok((await texts()).includes("Next, PostgreSQL."));
  });
}

test("a limit on tokens that is far too low is raised enough in one press", async (t) => {
  const { press, stop, leaf, ways } = await open(t);
  await leaf("Token usage").getByLabel("Max total tokens").fill("5");
  await press("Run");
  assert.deepEqual([(await stop()).causes, await ways()], [["Token usage"], ["Continue with a higher limit"]]);
  await press("Continue with a higher limit");
  assert.equal((await stop()).outcome, "Completed");
});

test("a limit that is edited after a stop shows what was spent, after a reload too", async (t) => {
  const { page, press, stop, leaf, ways } = await open(t);
  const meter = () => leaf("Max steps").locator(".meter").textContent();
  await press("A limit, with a wrap-up");
  await stop();
  await leaf("Max steps").getByLabel("Max", { exact: true }).fill("8");
  assert.equal(await meter(), "4 of 8 steps");
  await page.reload();
  await stop();
  assert.deepEqual([await meter(), await ways()], ["4 of 8 steps", ["Continue"]]);
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
  assert.equal(await meter(), "7 of 8 steps");
});

test("a call that Stop cuts in the runtime is charged for its input", async (t) => {
  const { page, press, stop, add, leaf, model } = await open(t);
  await press("A handler stops a runtime");
  await stop();
  await add("tokenUsage");
  await press("Options", leaf("Token usage"));
  await leaf("Token usage").getByLabel("Max input tokens").fill("1000");
  model.hold("middle");
  await press("Run again");
  await page.locator(".draft", { hasText: "It has" }).waitFor();
  await press("Stop now");
  await stop();
  assert.match(await leaf("Token usage").locator(".meter").last().textContent(), /^[1-9]\d of 1,000 input tokens/);
});

test("a run goes on under a policy that has changed in more than its limits", async (t) => {
  const { press, stop, texts, card } = await open(t);
  await press("A limit, with a wrap-up");
  await stop();
  const before = await texts();
  await press("Remove Max steps");
  assert.match(await card.textContent(), /counts start afresh/);
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
  assert.deepEqual((await texts()).slice(0, before.length), before);
});

test("a server that is down gives an error, and Continue works when it is back", async (t) => {
  const { page, press, stop, card } = await open(t);
  for (const title of ["The task is finished", "A handler stops a runtime"]) {
    await page.route("**/completions", (route) => route.fulfill({ status: 400, body: "Down" }));
    await press(title);
    assert.equal((await stop()).outcome, "Error");
    assert.match(await card.textContent(), /Start the server/);
    await page.unrouteAll();
    await press("Continue");
    assert.equal((await stop()).outcome, "Completed");
  }
});
