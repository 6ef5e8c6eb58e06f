/** A conversation in one page: questions, Stop, approval, and what subscribers see. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { ExternalTermination, MaxStepTermination, TimeoutTermination } from "haltwise";
import { Conversation } from "haltwise/conversation";
import { shop, until } from "../support/conversation.js";
import { agent, assertAllAnswered, chatAgent, contents, speakers, teamOf, tool, toolResults } from "../support/team.js";

test("it starts nothing, and has nothing to continue or decide", async () => {
  const { team, clerk } = shop();
  const chat = new Conversation(team);
  assert.deepEqual(chat.getSnapshot(), {
    status: "idle",
    messages: [],
    draft: null,
    approvals: [],
    remaining: {},
    stop: null,
    answer: null,
    canContinue: false,
    storageError: null,
  });
  await assert.rejects(chat.continue(), { code: "not_running" });
  await assert.rejects(chat.decide("call", true), { path: "callId" });
  assert.equal(clerk.requests.length, 0);
});

test("bad arguments are named, and change nothing", async () => {
  const { team } = shop();
  assert.throws(() => new Conversation({}), { path: "team" });
  assert.throws(() => new Conversation(team, { storage: new Map() }), { path: "storage" });
  assert.throws(() => new Conversation(team, { store: {} }), { path: "store" });
  const { send, getSnapshot } = new Conversation(team);
  await send("Hello");
  const before = getSnapshot();
  await assert.rejects(send(), { path: "task" });
  await assert.rejects(send({ content: "No source" }), { code: "invalid_message" });
  assert.deepEqual(getSnapshot(), before);
});

test("each question has fresh limits, begins with the first agent and sees all earlier messages", async () => {
  const { team, clerk } = shop();
  const { send, getSnapshot } = new Conversation(team);
  for (let question = 1; question <= 6; question++) {
    const result = await send(`Question ${question}`);
    assert.equal(result.stop.outcome, "completed");
    assert.deepEqual(speakers(result).slice(-3), ["user", "clerk", "writer"]);
    assert.deepEqual(getSnapshot().messages, result.messages);
    assert.equal(clerk.requests.at(-1).messages.length, 3 * question - 2);
  }
  const { status, answer, remaining, canContinue } = getSnapshot();
  assert.deepEqual([status, answer, remaining.steps, canContinue], ["idle", "Here you are.", 3, false]);
});

test("a response streams into the draft, and the list of messages stays the same object meanwhile", async () => {
  const chat = new Conversation(shop().team);
  const seen = [];
  chat.subscribe(() => seen.push(chat.getSnapshot()));
  await chat.send("Hello");
  const drafts = seen.filter(({ draft }) => draft?.source === "writer");
  assert.deepEqual(
    drafts.map(({ draft }) => draft.text),
    ["Here", "Here you", "Here you are."],
  );
  assert.equal(new Set(drafts.map(({ messages }) => messages)).size, 1);
  assert.equal(new Set(seen).size, seen.length);
  assert.equal(chat.getSnapshot(), seen.at(-1));
  assert.equal(seen.at(-1).draft, null);
});

test("a listener that throws harms nothing, and one that has left hears nothing", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const chat = new Conversation(shop().team);
  chat.subscribe(() => assert.fail("broken"));
  const left = t.mock.fn();
  chat.subscribe(left)();
  assert.equal((await chat.send("Hello")).stop.outcome, "completed");
  assert.ok(logged.mock.callCount() > 0);
  assert.equal(left.mock.callCount(), 0);
});

test("Stop keeps the text so far, and Continue goes on with the same agent and what was left", async () => {
  const writer = chatAgent("writer", [{ text: "Half of", hang: true }, "All of it."]);
  const chat = new Conversation(shop({ writer }).team);
  const sent = chat.send("Hello");
  await until(chat, ({ draft }) => draft?.text === "Half of");
  await assert.rejects(chat.send("Again"), /in progress/);
  await assert.rejects(chat.continue(), /in progress/);
  chat.stop();
  assert.equal((await sent).stop.outcome, "cancelled");
  assert.equal(chat.getSnapshot().canContinue, true);
  await chat.continue();
  assert.deepEqual(contents(chat.getSnapshot()), ["Hello", "Noted.", "Half of", "All of it."]);
  assert.equal(chat.getSnapshot().remaining.steps, 2);
});

test("a question right after Stop is taken, and begins with the first agent", async () => {
  const writer = chatAgent("writer", [{ text: "Half", hang: true }, "Whole."]);
  const chat = new Conversation(shop({ writer }).team);
  chat.send("One");
  await until(chat, ({ draft }) => draft?.text === "Half");
  chat.stop();
  await chat.send("Two");
  assert.deepEqual(contents(chat.getSnapshot()), ["One", "Noted.", "Half", "Two", "Noted.", "Whole."]);
});

test("an approved call runs once, even after a double click", async () => {
  const { team, refund } = shop();
  const chat = new Conversation(team);
  const { approvals } = await chat.send("Refund it");
  const waiting = chat.getSnapshot();
  assert.deepEqual([waiting.status, waiting.approvals, waiting.canContinue], ["waiting", approvals, false]);
  const clicks = await Promise.allSettled([1, 2].map(() => chat.decide(approvals[0].id, true)));
  assert.deepEqual(
    clicks.map(({ status }) => status),
    ["fulfilled", "rejected"],
  );
  assert.equal(refund.runs.length, 1);
  assert.equal(chat.getSnapshot().stop.outcome, "completed");
  assertAllAnswered(chat.getSnapshot());
});

test("several calls can be decided at once, and a denial's words reach the model", async () => {
  const pay = { ...tool("pay"), needsApproval: true };
  const calls = [1, 2, 3].map((order) => ["pay", { order }]);
  const clerk = chatAgent("clerk", [{ calls }, "Noted."], { tools: [pay] });
  const chat = new Conversation(shop({ clerk }).team);
  const { approvals } = await chat.send("Pay");
  await Promise.all([true, "Too dear", true].map((decision, index) => chat.decide(approvals[index].id, decision)));
  assert.deepEqual(pay.runs, [{ order: 1 }, { order: 3 }]);
  assert.match(toolResults(clerk.requests[1]).find(({ isError }) => isError).content, /Too dear/);
  assert.equal(chat.getSnapshot().stop.outcome, "completed");
});

for (const [name, goOn] of [
  ["Continue", (chat) => chat.continue()],
  ["a new question", (chat) => chat.send("Hello")],
]) {
  test(`after Stop a waiting call never runs, by Approve or by ${name}`, async () => {
    const { team, refund } = shop();
    const chat = new Conversation(team);
    const [call] = (await chat.send("Refund it")).approvals;
    chat.stop();
    const { status, stop, approvals } = chat.getSnapshot();
    assert.deepEqual([status, stop.outcome, approvals], ["idle", "cancelled", []]);
    assertAllAnswered(chat.getSnapshot());
    await assert.rejects(chat.decide(call.id, true), { path: "callId" });
    assert.equal((await goOn(chat)).stop.outcome, "completed");
    assert.equal(refund.runs.length, 0);
    assert.equal(toolResults(chat.getSnapshot()).length, 1);
    assertAllAnswered(chat.getSnapshot());
  });
}

test("Stop at any moment before the wait leaves no call to approve", async () => {
  for (let changes = 1, isWaiting = false; !isWaiting; changes++) {
    const { team, refund } = shop();
    const chat = new Conversation(team);
    let count = 0;
    chat.subscribe(() => {
      if (++count !== changes) return;
      isWaiting = chat.getSnapshot().status === "waiting";
      chat.stop();
    });
    await chat.send("Refund it");
    const { status, stop } = chat.getSnapshot();
    assert.deepEqual([status, stop.outcome, refund.runs], ["idle", "cancelled", []]);
  }
});

test("a new question denies the calls that wait", async () => {
  const { team, refund } = shop();
  const chat = new Conversation(team);
  const [call] = (await chat.send("Refund it")).approvals;
  await chat.send("Never mind");
  await assert.rejects(chat.decide(call.id, true), { path: "callId" });
  assert.equal(refund.runs.length, 0);
  assertAllAnswered(chat.getSnapshot());
});

test("a limit cannot be continued, and an error can", async () => {
  const limited = new Conversation(shop({ steps: 1 }).team);
  await limited.send("Hello");
  assert.deepEqual([limited.getSnapshot().stop.outcome, limited.getSnapshot().canContinue], ["limit", false]);

  const writer = agent("writer", () => Promise.reject(new Error("Offline")), "Back again.");
  const chat = new Conversation(shop({ writer }).team);
  await chat.send("Hello");
  assert.deepEqual([chat.getSnapshot().stop.outcome, chat.getSnapshot().canContinue], ["error", true]);
  assert.equal((await chat.continue()).answer, "Back again.");
});

test("asking whether a run can go on leaves a switch for the next real run", async () => {
  const external = new ExternalTermination();
  const team = teamOf([agent("ada", "Hi")], new MaxStepTermination(1).or(external));
  const items = new Map();
  const storage = { getItem: (key) => items.get(key), setItem: (...item) => items.set(...item), removeItem() {} };
  await new Conversation(team, { storage }).send("One");
  external.set();
  assert.equal((await new Conversation(team, { storage }).send("Two")).stop.outcome, "cancelled");
});

test("Clear ends the run, and nothing of it comes back", async () => {
  const writer = chatAgent("writer", [{ text: "Half", hang: true }, "Whole."]);
  const chat = new Conversation(shop({ writer }).team);
  const sent = chat.send("One");
  await until(chat, ({ draft }) => draft?.text === "Half");
  chat.clear();
  assert.deepEqual([chat.getSnapshot().status, chat.getSnapshot().messages], ["idle", []]);
  await Promise.all([sent, chat.send("Two")]);
  assert.deepEqual(contents(chat.getSnapshot()), ["Two", "Noted.", "Whole."]);
});

test("every run gets the settings", async () => {
  const verdicts = ["Say more.", true, true];
  let started = 0;
  const chat = new Conversation(shop().team, { verify: () => verdicts.shift(), onStart: () => started++ });
  await chat.send("One");
  await chat.send("Two");
  assert.deepEqual([verdicts, started], [[], 2]);
});

test("the seconds tick while someone is subscribed, and only then", async (t) => {
  const chat = new Conversation(teamOf([chatAgent("ada", [{ text: "Hm", hang: true }])], new TimeoutTermination(60)));
  const sent = chat.send("Hello");
  await until(chat, ({ draft }) => draft);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  let now = performance.now();
  t.mock.method(performance, "now", () => now);
  const pass = (ms) => {
    now += ms;
    t.mock.timers.tick(ms);
  };

  const unwatched = chat.getSnapshot();
  pass(5000);
  assert.equal(chat.getSnapshot(), unwatched);
  const unsubscribe = chat.subscribe(() => {});
  pass(1000);
  const { seconds } = chat.getSnapshot().remaining;
  pass(1000);
  assert.equal(Math.round(seconds - chat.getSnapshot().remaining.seconds), 1);
  unsubscribe();
  chat.stop();
  t.mock.timers.reset();
  await sent;
});
