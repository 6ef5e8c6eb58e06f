/**
 * Every call of every scenario is interrupted at its start, in its middle and at its end: once by Stop and once by a
 * reload. One of the two is with a mouse on a wide screen, and the other by keyboard at a phone's width.
 */

import assert from "node:assert/strict";
import { test } from "node:test";
import { demoFixture, isInView, PHONE, POINTS, SCENARIOS, WIDE } from "../support/demo.js";

const open = demoFixture();
/** How many runs of the race have a call open at once, at the least. The rest wait for these. */
const RACING_CALLS = 3;

/** Each row that the page shows, the reply in progress included. */
function rowsOf(page) {
  const rows = page.locator("#messages :is(.text, .line), #draft .text, .lane .words");
  return rows.allTextContents().then((texts) => texts.filter(Boolean));
}

function assertKept(before, after, place) {
  let next = 0;
  for (const row of after) if (row.startsWith(before[next])) next++;
  assert.deepEqual(before.slice(next), [], `${place}: these rows were lost`);
}

for (const [title, usualOutcome] of SCENARIOS) {
  for (const [pass, viewport] of [WIDE, PHONE].entries()) {
    const device = viewport === WIDE ? "with a mouse" : "by keyboard at a phone's width";

    test(`${title}: Stop, reload and Continue work at every point, ${device}`, async (t) => {
      const demo = await open(t, { viewport });
      const { page, model, card } = demo;
      const press = viewport === WIDE ? demo.press : demo.pressByKeyboard;

      /** Takes the first way on, and answers a hung request with Stop and a tool call with Approve. */
      async function goOn() {
        const stalled = new Promise((resolve) => {
          model.onStall = () => resolve(true);
        });
        await press((await demo.ways())[0]);
        if (await Promise.race([stalled, card.waitFor()])) {
          await page.locator(".draft", { hasText: "minutes because" }).waitFor();
          await press("Stop now");
        }
        const { outcome, causes } = await demo.stop();
        return outcome === "Cancelled" || causes.includes("Approval") ? goOn() : outcome;
      }

      /** Starts anew, and returns once the model is held. An earlier call may stall, or wait for approval. */
      async function runUntil(point, call) {
        const held = model.hold(point, call).then(() => true);
        const stalled = new Promise((resolve) => {
          model.onStall = resolve;
        });
        await demo.button("Run again").press("Enter");
        if (title === "A request that hangs" && call === 2) {
          await stalled;
          await page.locator(".draft", { hasText: "minutes because" }).waitFor();
          await press("Stop now");
        }
        if ((title === "A request that hangs" && call === 2) || (title === "A tool waits for approval" && call === 1)) {
          await demo.stop();
          await press((await demo.ways())[0]);
        }
        await held;
        if (point !== "start")
          await page.locator("#draft .text:not(:empty), .lane .words:not(:empty)").first().waitFor();
      }

      // An uninterrupted run gives the number of calls. Idle would cut a call that is held on a busy machine.
      model.hold("start");
      await demo.press(title);
      await page.keyboard.press("Escape");
      await demo.stop();
      if (title === "A request that hangs") await demo.leaf("Idle").getByLabel("Seconds").fill("600");
      model.hold("start", Infinity);
      await card.focus();
      await goOn();
      const calls = title.includes("race") ? RACING_CALLS + 1 : model.responses.length;
      assert.ok(calls > 0);

      const places = Array.from({ length: calls }, (_, call) => Object.keys(POINTS).map((point) => [point, call]));
      for (const [index, [point, call]] of places.flat().entries()) {
        const isReload = (index + pass) % 2 === 1;
        const place = `${isReload ? "A reload" : "Stop"} at the ${point} of call ${call + 1}`;
        await runUntil(point, call);
        const shown = await rowsOf(page);
        await (isReload ? page.reload() : press("Stop now"));
        assert.equal((await demo.stop()).outcome, "Cancelled", place);
        const kept = await rowsOf(page);
        assertKept(shown, kept, place);
        assert.ok(await isInView(card.locator(".actions")), place);

        model.hold("start", Infinity);
        const outcome = await goOn();
        assert.ok(model.responses.length > 0, `${place}: going on made no call`);
        // The cut call may have used up a limit, or a higher one may have let the work finish.
        assert.ok([usualOutcome, "Completed", "Limit"].includes(outcome), `${place}: it ended as ${outcome}`);
        if (!title.includes("race")) assertKept(kept, await rowsOf(page), place);
        if (title.includes("approval")) assert.equal(await page.getByText("Paid 240").count(), 1, place);
        if (await demo.button("Reset").isVisible()) await restoreLimits(demo, title);
      }
    });
  }
}

async function restoreLimits({ press, leaf }, title) {
  await press("Reset");
  if (title === "A request that hangs") await leaf("Idle").getByLabel("Seconds").fill("600");
}
