import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { demoFixture } from "../support/demo.js";

const open = demoFixture();
const schema = JSON.parse(readFileSync(new URL("../../policy.schema.json", import.meta.url), "utf8"));

function load(code) {
  const resolved = code.replace('"haltwise"', JSON.stringify(import.meta.resolve("haltwise")));
  return import(`data:text/javascript,${encodeURIComponent(resolved)}`);
}

test("each error is shown beside its field, and blocks Run until it is fixed", async (t) => {
  const { leaf, button, violations } = await open(t);
  const errorOf = (input) =>
    input.evaluate((element) => document.getElementById(element.getAttribute("aria-describedby")).textContent);
  const [max, marker] = [leaf("Max messages").getByLabel("Max", { exact: true }), leaf("Marker").getByRole("textbox")];
  await marker.fill("");
  for (const bad of ["-1", "2.5", "ten", ""]) {
    await max.fill(bad);
    assert.match(await errorOf(max), /whole number|required/i, bad);
    assert.match(await errorOf(marker), /empty|blank/);
    assert.ok(await button("Run").isDisabled());
  }
  assert.deepEqual(await violations(), []);
  await max.fill("3");
  await marker.fill("DONE");
  assert.deepEqual([await errorOf(max), await errorOf(marker)], ["", ""]);
  assert.ok(await button("Run").isEnabled());
});

test("a nested and waits for all its parts, and the stop lists every cause", async (t) => {
  const { page, leaf, press, stop, texts, add } = await open(t);
  const groups = page.getByRole("group", { name: "Group of conditions" });
  await press("Remove Marker");
  await add("and");
  assert.match(await groups.last().locator("> .error").textContent(), /at least one/);
  await add("functionCall", groups.last());
  await add("sourceMatch", groups.last());
  await press("Run");
  assert.deepEqual((await stop()).causes, ["Function call", "Source match"]);
  assert.equal((await texts()).length, 4);
  assert.ok(await leaf("Function call").getByText("Fired").isVisible());
  assert.ok(await leaf("Max messages").getByText("Fired").isHidden());

  await groups.last().getByLabel("Combine conditions").selectOption("or");
  await press("Run again");
  assert.deepEqual((await stop()).causes, ["Function call"]);
});

test("the scripted model keeps to an output limit, and goes on when it is raised", async (t) => {
  const { leaf, press, stop } = await open(t);
  await press("Options", leaf("Token usage"));
  await leaf("Token usage").getByLabel("Max output tokens").fill("20");
  await press("Run");
  assert.deepEqual((await stop()).causes, ["Token usage"]);
  await press("Continue with a higher limit");
  await stop();
  assert.ok(Number(await leaf("Token usage").getByLabel("Max output tokens").inputValue()) >= 40);
  assert.equal(await leaf("Token usage").getByLabel("Max total tokens").inputValue(), "2000");
});

test("the scripted model declares completion when the policy waits for that", async (t) => {
  const { page, press, stop, add } = await open(t);
  await press("Remove Marker");
  await press("Remove Token usage");
  await add("completion");
  await page.getByLabel("Require agents to declare completion").check();
  await press("Run");
  const { outcome, causes } = await stop();
  assert.deepEqual([outcome, causes], ["Completed", ["Completion"]]);
});

test("every condition that needs no code can be added, and the copied code builds the copied JSON", async (t) => {
  const { page, press, add } = await open(t);
  const copy = async (format) => {
    await press(`Copy as ${format}`);
    return page.evaluate(() => navigator.clipboard.readText());
  };
  const groups = page.getByRole("group", { name: "Group of conditions" });
  const types = schema.oneOf
    .map(({ properties }) => properties.type.const)
    .filter((type) => !["or", "and", "functional", "external"].includes(type));
  await add("and");
  for (const type of types) await add(type, groups.last());
  for (const toggle of await groups.last().getByRole("button", { name: "Options" }).all()) await toggle.click();
  for (const input of await groups.last().getByRole("checkbox").all()) await input.check();
  for (const input of await groups.last().getByRole("textbox").all()) {
    if (await input.inputValue()) continue;
    await input.fill((await input.getAttribute("placeholder")) === "JSON" ? '{"poll":9}' : "5");
  }

  const json = JSON.parse(await copy("JSON"));
  assert.deepEqual(
    json.conditions[3].conditions.map(({ type }) => type),
    types,
  );
  const { policy } = await load(await copy("code"));
  assert.deepEqual(policy.toJSON(), json);
});

test("the copied code has the team's options that are ticked", async (t) => {
  const { page, press, stop } = await open(t);
  await press("A limit, with a wrap-up");
  await stop();
  await press("Copy as code");
  const first = await load(await page.locator("#copied-text").textContent());
  assert.deepEqual(first.teamOptions, { terminationCondition: first.policy, wrapUp: true });

  await page.getByLabel("Wrap up before a limit").uncheck();
  assert.ok(await page.locator("#copied-text").isHidden());
  await page.getByLabel("Require agents to declare completion").check();
  await press("Copy as code");
  const second = await load(await page.locator("#copied-text").textContent());
  assert.deepEqual(second.teamOptions, { terminationCondition: second.policy, requireCompletion: true });
});

test("a run's figures do not come back on an edited policy after a reload", async (t) => {
  const { page, press, stop, leaf } = await open(t);
  await press("Run");
  await stop();
  await press("Remove Marker");
  await page.reload();
  await stop();
  assert.equal(await page.locator(".fired").count(), 0);
  assert.equal(await leaf("Token usage").locator(".meter").textContent(), "0 of 2,000 tokens");
});

test("closing Options hides neither an option that is set nor its error", async (t) => {
  const { leaf, press } = await open(t);
  const tokens = leaf("Token usage");
  await press("Options", tokens);
  await tokens.getByLabel("Max input tokens").fill("-1");
  await press("Options", tokens);
  assert.ok(await tokens.getByText(/whole number/).isVisible());
  assert.ok(await tokens.getByLabel("Max output tokens").isHidden());
});

test("an error names other fields by their labels, and quotes what was typed", async (t) => {
  const { leaf } = await open(t);
  const tokens = leaf("Token usage");
  await tokens.getByLabel("Max total tokens").fill("");
  assert.match(await tokens.textContent(), /unless there is “Max input tokens” or “Max output tokens”/);
  await tokens.getByLabel("Max total tokens").fill("aLot");
  assert.match(await tokens.textContent(), /not "aLot"/);
});

/** For each condition, a scenario in which it fires with no other beside it, and any fields to change first. */
const FIRES_IN = {
  marker: ["The task is finished"],
  completion: ["The task is finished"],
  textMention: ["The task is finished"],
  functionCall: ["The task is finished"],
  sourceMatch: ["The task is finished"],
  textMessage: ["The task is finished"],
  maxMessages: ["The task is finished"],
  tokenUsage: ["The task is finished"],
  cost: ["The task is finished"],
  maxSteps: ["A tool loop"],
  maxToolCalls: ["A tool loop"],
  loop: ["A tool loop"],
  toolErrors: ["A tool loop"],
  repetition: ["A reply goes in circles"],
  handoff: ["A handoff to a person"],
  stopMessage: ["A handoff to a person"],
  timeout: ["A request that hangs", { Seconds: "1" }],
  idle: ["A request that hangs", { Seconds: "1" }],
};

test("every condition in the editor can be made to fire, and the page offers a way on that works", async (t) => {
  const { page, press, button, add, stop, ways, model } = await open(t);
  const offered = page.locator('optgroup[label="Conditions"] option');
  const types = await offered.evaluateAll((options) => options.map(({ value }) => value));
  assert.deepEqual(types.sort(), Object.keys(FIRES_IN).sort());

  for (const [type, [title, fields = {}]] of Object.entries(FIRES_IN)) {
    model.hold("start");
    await press(title);
    await page.keyboard.press("Escape");
    await stop();
    model.release();
    const leaves = page.locator("#editor .leaf");
    while (await leaves.count()) await button(/^Remove/, leaves.first()).click();
    await add(type);
    for (const [label, value] of Object.entries(fields)) await leaves.getByLabel(label).fill(value);
    await press("Run again");
    // The desk sends its stop message once the handoff is over.
    if (type === "stopMessage") await press("Continue");
    const { outcome, causes } = await stop();
    assert.deepEqual(causes, [await leaves.getAttribute("aria-label")]);
    assert.ok(await leaves.getByText("Fired", { exact: true }).isVisible(), type);
    assert.notEqual(outcome, "Error", type);

    const called = model.hold("start");
    await press((await ways())[0]);
    await called;
    await page.keyboard.press("Escape");
    await stop();
  }
});

test("a wrong key in Prices says what to write there, and the run goes on once it is right", async (t) => {
  const { page, press, add, stop, card, leaf, ways } = await open(t);
  const prices = leaf("Cost").getByLabel("Prices");
  const right = '{"scripted":{"input":3,"output":15}}';
  await add("cost");
  for (const wrong of ['{"scripted":{"in":3,"output":15}}', '{"input":3}', "three"]) {
    await prices.fill(wrong);
    assert.ok((await leaf("Cost").textContent()).includes(`Write it as ${right}`), wrong);
  }
  await prices.fill('{"gpt":{"input":3,"output":15}}');
  await press("Run");
  assert.equal((await stop()).outcome, "Error");
  assert.ok((await card.textContent()).includes(right));
  assert.deepEqual(await ways(), ["Edit Prices"]);
  await press("Edit Prices");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(right);
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
});
