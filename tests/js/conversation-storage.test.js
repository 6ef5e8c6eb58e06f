/** A saved conversation: reloads, deployments, other tabs, and storage that fails. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { MaxMessageTermination, MaxStepTermination, TextMessageTermination } from "haltwise";
import { Conversation } from "haltwise/conversation";
import { shop, storageWith, until } from "../support/conversation.js";
import { assertAllAnswered, chatAgent, contents, never, teamOf, toolResults } from "../support/team.js";

const open = (storage, options) => {
  const parts = shop(options);
  return { ...parts, chat: new Conversation(parts.team, { storage }) };
};
const questions = (chat) =>
  chat.getSnapshot().messages.flatMap(({ source, content }) => (source === "user" ? content : []));

test("a reload between runs shows the same, and writes nothing", async () => {
  const storage = storageWith();
  const { chat } = open(storage);
  for (const question of ["Hello", "Find it", "Refund it"]) {
    await chat.send(question);
    const writes = storage.writes.length;
    const reloaded = open(storage).chat;
    const snapshot = reloaded.getSnapshot();
    reloaded.subscribe(() => {})();
    assert.equal(reloaded.getSnapshot(), snapshot);
    assert.deepEqual(snapshot, JSON.parse(JSON.stringify(chat.getSnapshot())));
    assert.equal(storage.writes.length, writes);
  }
  assert.equal(storage.text.split("Find it").length, 2, "each message is stored once");
});

for (const isNested of [false, true]) {
  test(`a reload after any save runs no tool twice and refunds no step${isNested ? ", in a nested team" : ""}`, async () => {
    const build = (storage, execute) => {
      const { team, clerk, writer, find, refund } = shop({ execute });
      const inner = teamOf([clerk], new TextMessageTermination({ source: "clerk" }), { name: "office" });
      const outer = teamOf(
        [inner, writer],
        new TextMessageTermination({ source: "writer" }).or(new MaxStepTermination(5)),
      );
      return { chat: new Conversation(isNested ? outer : team, { storage }), find, refund };
    };
    const finish = async (chat) => {
      if (chat.getSnapshot().canContinue) await chat.continue();
      for (const { id } of chat.getSnapshot().approvals) await chat.decide(id, true);
      return chat.getSnapshot();
    };
    for (const question of ["Find it", "Refund it"]) {
      const storage = storageWith();
      let writesBeforeTool;
      const { chat } = build(storage, () => {
        writesBeforeTool = storage.writes.length;
      });
      await chat.send(question);
      const whole = await finish(chat);

      for (const [index, text] of storage.writes.entries()) {
        const { chat, find, refund } = build(storageWith(text));
        const { stop, status, canContinue } = chat.getSnapshot();
        assert.equal(canContinue, stop.outcome === "cancelled");
        if (status === "idle") assertAllAnswered(chat.getSnapshot());
        const end = await finish(chat);
        const runs = find.runs.length + refund.runs.length;
        assert.ok(runs <= (index + 1 >= writesBeforeTool ? 0 : 1), `save ${index}`);
        assert.deepEqual([end.stop.outcome, end.answer, end.remaining], ["completed", whole.answer, whole.remaining]);
        assert.equal(end.messages.length, whole.messages.length, `save ${index}`);
        assertAllAnswered(end);
      }
    }
  });
}

test("Stop during a wait outlasts a reload", async () => {
  const storage = storageWith();
  const first = open(storage).chat;
  const [call] = (await first.send("Refund it")).approvals;
  first.stop();
  const { chat, refund } = open(storage);
  await assert.rejects(chat.decide(call.id, true), { path: "callId" });
  assert.equal((await chat.continue()).stop.outcome, "completed");
  assert.equal(refund.runs.length, 0);
});

test("after a deployment that changes the policy or the team, it goes on from the messages", async () => {
  const storage = storageWith();
  const { chat } = open(storage, { writer: chatAgent("writer", [{ text: "Half", hang: true }]) });
  const sent = chat.send("Hello");
  await until(chat, ({ draft }) => draft?.text === "Half");
  chat.stop();
  await sent;
  for (const change of [{ also: new MaxMessageTermination(20) }, { writer: chatAgent("author", ["Here you are."]) }]) {
    const { chat } = open(storageWith(storage.text), change);
    assert.equal((await chat.continue()).stop.outcome, "completed");
    assert.deepEqual(contents(chat.getSnapshot()), ["Hello", "Noted.", "Half", "Noted.", "Here you are."]);
  }
});

for (const isNested of [false, true]) {
  test(`a decision outlasts a deployment that changes the policy${isNested ? " of a nested team" : ""}`, async () => {
    const deploy = (storage, also) => {
      const { team, refund } = shop({ also });
      const outer = isNested ? teamOf([team], new MaxStepTermination(1)) : team;
      return { chat: new Conversation(outer, { storage }), refund };
    };
    const storage = storageWith();
    const [{ id }] = (await deploy(storage).chat.send("Refund it")).approvals;
    for (const decision of [true, "Too dear"]) {
      const { chat, refund } = deploy(storageWith(storage.text), new MaxMessageTermination(20));
      const result = await chat.decide(id, decision);
      assert.deepEqual([result.answer, refund.runs.length], ["Here you are.", decision === true ? 1 : 0]);
      if (!isNested) assert.match(toolResults(result)[0].content, decision === true ? /^ok$/ : /Too dear/);
    }
  });
}

test("a deployment that raises a limit lets a run go on", async () => {
  const storage = storageWith();
  await open(storage, { steps: 1 }).chat.send("Hello");
  assert.equal(open(storage, { steps: 1 }).chat.getSnapshot().canContinue, false);
  const { chat } = open(storage, { steps: 2 });
  assert.equal(chat.getSnapshot().canContinue, true);
  assert.equal((await chat.continue()).answer, "Here you are.");
});

test("a tool's result that is not JSON is still saved", async () => {
  const storage = storageWith();
  const cycle = { count: 1n };
  cycle.self = cycle;
  await open(storage, { execute: () => cycle }).chat.send("Find it");
  const reloaded = open(storage).chat.getSnapshot();
  assert.deepEqual([reloaded.storageError, Object.keys(toolResults(reloaded)[0].content)], [null, ["count", "self"]]);
});

test("when the storage is full the chat goes on in memory, and is saved once there is room", async () => {
  const storage = storageWith();
  const { chat } = open(storage);
  await chat.send("One");
  const { text } = Object.assign(storage, { isFull: true });
  await chat.send("Refund it");
  await chat.decide(chat.getSnapshot().approvals[0].id, true);
  assert.deepEqual([chat.getSnapshot().storageError.name, storage.text], ["QuotaExceededError", text]);
  storage.isFull = false;
  await chat.send("Three");
  assert.equal(chat.getSnapshot().storageError, null);
  assert.deepEqual(questions(open(storage).chat), ["One", "Refund it", "Three"]);
});

test("what cannot be read is left as it is, until Clear", async () => {
  const good = storageWith();
  await open(good).chat.send("One");
  const saved = JSON.parse(good.text);
  const edited = (changes) => JSON.stringify({ ...saved, ...changes });
  for (const [text, code] of [
    ["", "invalid_snapshot"],
    [good.text.slice(0, -9), "invalid_snapshot"],
    ['{"theme":"dark"}', "invalid_snapshot"],
    [edited({ version: 99 }), "snapshot_version"],
    [edited({ entries: [null] }), "invalid_snapshot"],
    [edited({ entries: [{ ...saved.entries[0], messages: [7] }] }), "invalid_message"],
    [edited({ progress: { ...saved.progress, ending: null } }), "invalid_snapshot"],
    [edited({ progress: { ...saved.progress, state: { ...saved.progress.state, version: 99 } } }), "snapshot_version"],
  ]) {
    const storage = storageWith(text);
    const { chat } = open(storage);
    await chat.send("Two");
    await chat.send("Three");
    assert.deepEqual([chat.getSnapshot().storageError?.code, storage.text], [code, text]);
    assert.deepEqual(questions(chat), ["Two", "Three"]);
    chat.clear();
    assert.deepEqual([chat.getSnapshot().storageError, storage.text], [null, null]);
  }
});

test("a storage that refuses everything is an error to show, and no more", async () => {
  const refuse = () => assert.fail("Access is denied");
  const { chat } = open({ getItem: refuse, setItem: refuse, removeItem: refuse });
  assert.equal((await chat.send("One")).answer, "Here you are.");
  chat.clear();
  assert.match(chat.getSnapshot().storageError.message, /denied/);
});

test("two tabs see each other's messages, in turn or at once", async () => {
  const storage = storageWith();
  const [a, b] = [open(storage), open(storage)];
  await a.chat.send("One");
  await b.chat.send("Two");
  assert.equal(b.clerk.requests[0].messages.length, 4);
  await Promise.all([a.chat.send("Find three"), b.chat.send("Find four")]);
  const { chat } = open(storage);
  assert.deepEqual(questions(chat), ["One", "Two", "Find three", "Find four"]);
  assert.equal(chat.getSnapshot().messages.length, 16);
  assertAllAnswered(chat.getSnapshot());
});

test("a call that one tab has decided or cancelled cannot be approved in another", async () => {
  for (const [act, runs] of [
    [(chat, id) => chat.decide(id, true), 1],
    [(chat, id) => chat.decide(id, false), 0],
    [(chat) => chat.stop(), 0],
  ]) {
    const storage = storageWith();
    const a = open(storage);
    const [{ id }] = (await a.chat.send("Refund it")).approvals;
    const b = open(storage);
    const acted = act(a.chat, id);
    await assert.rejects(b.chat.decide(id, true), { path: "callId" });
    await acted;
    assert.deepEqual([a.refund.runs.length, b.refund.runs.length, b.chat.getSnapshot().approvals], [runs, 0, []]);
  }
});

test("a run that another tab takes up stops before it runs a tool", async () => {
  const storage = storageWith();
  let release;
  const held = new Promise((resolve) => {
    release = () => resolve({ calls: [["find"]] });
  });
  const find = { name: "find", execute: () => assert.fail("it ran in both tabs") };
  const clerk = chatAgent("clerk", () => held, { tools: [find] });
  const a = open(storage, { clerk });
  const sent = a.chat.send("Find it");
  while (clerk.requests.length === 0) await new Promise(setImmediate);
  const b = open(storage);
  await b.chat.continue();
  release();
  const result = await sent;
  assert.match(result.stop.reason, /another tab/);
  assert.doesNotMatch(toolResults(result)[0].content, /both tabs/);
  assert.deepEqual([b.find.runs.length, a.chat.getSnapshot().answer], [1, "Here you are."]);
});

test("a question in one tab loses nothing of a run that goes on in another", async () => {
  const storage = storageWith();
  const a = open(storage, { execute: never });
  const sent = a.chat.send("Find it");
  while (a.find.runs.length === 0) await new Promise(setImmediate);
  await open(storage).chat.send("Two");
  a.chat.stop();
  await sent;
  assert.deepEqual(questions(open(storage).chat), ["Find it", "Two"]);
  assertAllAnswered(open(storage).chat.getSnapshot());
});

test("a call that two tabs answer keeps the result of the one that ran it, right after the call", async () => {
  const storage = storageWith();
  let finish;
  const a = open(storage, { execute: () => new Promise((resolve) => (finish = resolve)) });
  const [{ id }] = (await a.chat.send("Refund it")).approvals;
  const waiting = storage.text;
  const decided = a.chat.decide(id, true);
  while (!finish) await new Promise(setImmediate);
  // The other tab has not heard of the decision yet.
  storage.text = waiting;
  const b = open(storage);
  await b.chat.send("Hello");
  finish("Refunded");
  await decided;
  const snapshot = open(storage).chat.getSnapshot();
  assertAllAnswered(snapshot);
  assert.deepEqual(
    toolResults(snapshot).map(({ content }) => content),
    ["Refunded"],
  );
});

test("a call that another tab left open is not shown as waiting, though it has the waiting call's id", async () => {
  const storage = storageWith();
  const [a, b] = [open(storage), open(storage)];
  await a.chat.send("Refund this");
  const first = JSON.parse(storage.text).entries;
  storage.text = null;
  await b.chat.send("Refund that");
  const saved = JSON.parse(storage.text);
  storage.text = JSON.stringify({ ...saved, entries: [...first, ...saved.entries] });
  const { messages, status } = open(storage).chat.getSnapshot();
  assert.deepEqual(
    [status, ...messages.map(({ type }) => type)],
    ["waiting", "text", "tool-call", "tool-result", "text", "tool-call"],
  );
});

test("what one tab has cleared does not come back from another", async () => {
  const storage = storageWith();
  const [a, b] = [open(storage).chat, open(storage).chat];
  await a.send("Secret");
  b.clear();
  await b.send("Two");
  await a.send("Three");
  assert.deepEqual(questions(a), ["Two", "Three"]);
  assert.doesNotMatch(storage.text, /Secret/);
});

test("a tab whose save was overwritten saves again when the browser tells it", async (t) => {
  const window = new EventTarget();
  for (const name of ["addEventListener", "removeEventListener"]) {
    globalThis[name] = window[name].bind(window);
    t.after(() => delete globalThis[name]);
  }
  const [storage, stale] = [storageWith(), storageWith()];
  const { chat } = open(storage);
  t.after(chat.subscribe(() => {}));
  await Promise.all([chat.send("One"), open(stale).chat.send("Two")]);
  storage.text = stale.text;
  window.dispatchEvent(Object.assign(new Event("storage"), { key: "haltwise-conversation", newValue: stale.text }));
  assert.deepEqual(questions(open(storage).chat), ["Two", "One"]);
});

test("version 1 opens, and its waiting call runs", async () => {
  const text = readFileSync(new URL("../fixtures/conversation/1.json", import.meta.url), "utf8");
  const { chat, refund } = open(storageWith(text));
  const { status, approvals, remaining } = chat.getSnapshot();
  assert.deepEqual([status, questions(chat), remaining], ["waiting", ["Find it", "Refund it"], { steps: 4 }]);
  assert.equal((await chat.decide(approvals[0].id, true)).answer, "Here you are.");
  assert.deepEqual([refund.runs.length, chat.getSnapshot().messages.length], [1, 10]);
});
