import assert from "node:assert/strict";
import { test } from "node:test";
import { chatServer } from "../support/chat-server.js";
import { demoFixture, isInView } from "../support/demo.js";

const open = demoFixture();
const KEY = "sk-test-0123456789abcdef";
const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

async function connect(t, script, options) {
  const server = await chatServer(script, options);
  t.after(() => server.close());
  const demo = await open(t, { hosts: [server.baseUrl] });
  await demo.press("Your own model");
  await demo.page.getByLabel("Base URL").fill(server.baseUrl);
  await demo.page.getByLabel("Model", { exact: true }).fill("mine");
  await demo.page.getByLabel("API key").fill(KEY);
  return { ...demo, server };
}

test("your own model gets the edited agents and task; its output stays text, and the key is never kept", async (t) => {
  const { page, server, press, stop, texts, leaf, violations } = await connect(t, [MARKUP, "Done.\nTASK COMPLETE"]);
  await press("Remove agent 1");
  await press("Add an agent");
  await leaf("Agent 2").getByLabel("Agent", { exact: true }).fill("critic");
  await leaf("Agent 2").getByLabel("Instructions").fill("Be harsh.");
  await page.getByLabel("Task", { exact: true }).fill("Name a colour.");
  assert.deepEqual(await violations(), []);
  await press("Run");

  assert.equal((await stop()).reason, '"critic" ended with "TASK COMPLETE"');
  assert.deepEqual(await texts(), ["Name a colour.", MARKUP, "Done.\nTASK COMPLETE"]);
  const { headers, body } = server.requests[1];
  assert.deepEqual(
    [headers.authorization, body.model, body.messages[0].content],
    [`Bearer ${KEY}`, "mine", "Be harsh."],
  );

  const kept = await page.evaluate(() =>
    JSON.stringify([sessionStorage, localStorage, document.cookie, location.href]),
  );
  assert.ok(kept.includes("Name a colour."));
  assert.ok(!kept.includes(KEY) && !(await page.content()).includes(KEY));
  await page.reload();
  assert.equal(await page.getByLabel("Base URL").inputValue(), server.baseUrl);
  assert.equal(await page.getByLabel("API key").inputValue(), "");
});

test("a refused key says what to fix, and the run continues once it is", async (t) => {
  const refusal = { status: 401, body: { error: { message: `Incorrect key ${KEY}` } } };
  const { page, card, press, stop } = await connect(t, [refusal, "TASK COMPLETE"]);
  await press("Run");
  assert.equal((await stop()).outcome, "Error");
  assert.match(await card.textContent(), /401.*Enter a valid key/);
  assert.ok(await isInView(card));
  assert.ok(!(await page.evaluate(() => JSON.stringify(sessionStorage))).includes(KEY));
  await page.getByLabel("API key").fill("sk-another");
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
});

test("a CORS refusal names the header and the origin to allow", async (t) => {
  const { page, card, press, stop } = await connect(t, ["Hello"], { cors: false });
  await press("Run");
  assert.equal((await stop()).outcome, "Error");
  assert.ok((await card.textContent()).includes(`Access-Control-Allow-Origin: ${new URL(page.url()).origin}`));
});

test("a bad field gets its error beside it, and nothing is sent", async (t) => {
  const { page, server, press, leaf } = await connect(t, ["Hello"]);
  const secondName = leaf("Agent 2").getByLabel("Agent", { exact: true });
  for (const [input, bad] of [
    [page.getByLabel("Base URL"), "example.test/v1"],
    [page.getByLabel("Model", { exact: true }), ""],
    [secondName, "researcher"],
    [secondName, ""],
  ]) {
    const good = await input.inputValue();
    await input.fill(bad);
    await press("Run");
    await input.and(page.locator('[aria-invalid="true"]')).waitFor();
    await input.fill(good);
  }
  assert.deepEqual(server.requests, []);
});

test("on a phone, a bad field far below Run comes into view", async (t) => {
  const { page, press } = await connect(t, ["Hello"]);
  await page.setViewportSize({ width: 320, height: 568 });
  await page.getByLabel("Agent", { exact: true }).last().fill("researcher");
  await page.evaluate(() => scrollTo(0, 0));
  await press("Run");
  assert.ok(await isInView(page.getByText("is already the name")));
});

test("an added agent gets a free name, and a clash names the other agent as the form does", async (t) => {
  const { page, press } = await connect(t, ["Hello"]);
  for (const name of ["Add an agent", "Remove agent 1", "Add an agent"]) await press(name);
  const added = page.getByLabel("Agent", { exact: true }).last();
  assert.equal(await added.inputValue(), "agent4");
  await added.fill("writer");
  await press("Run");
  await page.getByText('"writer" is already the name of agent 1').waitFor();
});

test("a preset fills the form, and drops another provider's key", async (t) => {
  const { page, press } = await connect(t, ["Hello"]);
  const presets = { Ollama: /:11434/, "llama.cpp": /:8080/, OpenAI: /api\.openai\.com/, OpenRouter: /openrouter\.ai/ };
  for (const [name, address] of Object.entries(presets)) {
    await press(name);
    assert.match(await page.getByLabel("Base URL").inputValue(), address);
    assert.equal(await page.getByLabel("API key").inputValue(), "");
  }
});

test("a file that is no transcript leaves the run on the page", async (t) => {
  const { page, press, stop, texts, drop } = await connect(t, ["TASK COMPLETE"]);
  await press("Run");
  const before = [await stop(), await texts()];
  await drop({ "notes.txt": "Buy milk" });
  await page.getByRole("alert").getByText("notes.txt").waitFor();
  assert.deepEqual([await stop(), await texts()], before);
});

test("a failed request says what to change on this page, and Continue then works", async (t) => {
  const failures = [
    [{ status: 429, body: { error: { message: "Slow down" } } }, /Slow down\..*Wait a moment, then continue/],
    [{ status: 404, body: { error: { message: "No such model" } } }, /Check Model under/],
    [{ status: 402, body: { error: { message: "No credit" } } }, /Add credit/],
    [{ status: 401, body: { error: { message: "Who?" } } }, /Enter a valid key/],
    [{ body: "<title>A web page</title>" }, /check Base URL/],
  ];
  const { card, press, stop } = await connect(t, [...failures.map(([reply]) => reply), "TASK COMPLETE"]);
  await press("Run");
  for (const [, advice] of failures) {
    assert.equal((await stop()).outcome, "Error");
    assert.match(await card.textContent(), advice);
    assert.doesNotMatch(await card.textContent(), /maxRetries|apiKey|baseUrl/);
    await press("Continue");
  }
  assert.equal((await stop()).outcome, "Completed");
});

test("a server that does not allow the authorization header is told apart, and works with no key", async (t) => {
  const cors = { "access-control-allow-origin": "*", "access-control-allow-headers": "content-type" };
  const { page, card, press, stop } = await connect(t, ["TASK COMPLETE"], { cors });
  await press("Run");
  await stop();
  assert.match(await card.textContent(), /Allow-Headers: content-type, authorization.*empty the API key field/);
  await page.getByLabel("API key").fill("");
  await press("Continue");
  assert.equal((await stop()).outcome, "Completed");
});

test("a blank Model after a run says what to enter, and loses nothing", async (t) => {
  const { page, press, stop, texts } = await connect(t, ["TASK COMPLETE"]);
  await press("Run");
  const before = [await stop(), await texts()];
  await page.getByText("Model, agents and task").click();
  await page.getByLabel("Model", { exact: true }).fill(" ");
  for (const name of ["Run again", "Continue"]) {
    await press(name);
    await page.getByText("Enter the model's name").waitFor();
    assert.deepEqual([await stop(), await texts()], before);
  }
});

test("a reload keeps the query of a Base URL, but no secret in any part of it", async (t) => {
  const { page, server } = await connect(t, ["Hello"]);
  const field = page.getByLabel("Base URL");
  const base = server.baseUrl;
  for (const [typed, kept = typed] of [
    [`${base}/deployments/gpt-4o-mini-2024-07-18?api-version=2024-10-21&region=eu`],
    [`${base}?api-key=hunter2&api-version=1`, `${base}?api-version=1`],
    [`${base}?k=sk-hunter2`, base],
    [`${base}/key/hunter2/v1`, `${base}/key/…/v1`],
    [`${base}#hunter2`, base],
    [base.replace("//", "//me:hunter2@"), base],
  ]) {
    await field.fill(typed);
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /hunter2/);
    await page.reload();
    assert.equal(await field.inputValue(), kept);
    assert.equal(await page.getByText("looked like a secret").count(), kept === typed ? 0 : 1, typed);
  }
});

test("Undo brings back an agent, and the connection that a preset replaced", async (t) => {
  const { page, server, press, button } = await connect(t, ["Hello"]);
  const names = () =>
    page.getByLabel("Agent", { exact: true }).evaluateAll((inputs) => inputs.map(({ value }) => value));
  await button("Remove agent 1").dblclick();
  assert.deepEqual(await names(), ["writer"]);
  await press("Undo");
  assert.deepEqual(await names(), ["researcher", "writer"]);
  await press("OpenAI");
  await press("Undo");
  assert.equal(await page.getByLabel("Base URL").inputValue(), server.baseUrl);
  assert.equal(await page.getByLabel("API key").inputValue(), KEY);
});
