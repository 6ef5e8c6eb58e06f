import assert from "node:assert/strict";
import { test } from "node:test";
import { RepetitionTermination } from "haltwise";
import { seeded } from "../support/random.js";

const SENTENCE = "I should check the file again.";
const times = (count, piece) => Array.from({ length: count }, (_, index) => piece(index + 1)).join("");

const LOOPS = {
  sentence: times(40, () => `${SENTENCE} `),
  bulleted: times(40, () => `- ${SENTENCE}\n`),
  numbered: times(40, (n) => `${n}. ${SENTENCE}\n`),
  paragraphs: times(40, () => "Wait, so x = 5. That cannot be right.\n\nLet me start over.\n\n"),
  phrase: times(40, () => "and then she sat down again, "),
  chinese: times(40, () => "我需要再检查一下这个文件。"),
  emoji: times(40, () => "Here we go again 🎉🎉\n"),
};

const DATA = {
  table: `|${" column |".repeat(40)}\n|${"---|".repeat(40)}\n${times(40, () => `|${" not known |".repeat(40)}\n`)}`,
  zeros: JSON.stringify(Array(500).fill(0), null, 1),
  fence: `\`\`\`js\n${times(50, () => "// Nothing to do in this case.\n")}\`\`\``,
  records: JSON.stringify(Array(50).fill({ note: "Not started. Ask again later." }), null, 2),
  log: times(50, () => "[INFO] Waiting for the server to start.\n"),
  refrain: times(40, (n) => `This is verse ${n} of the song.\nAnd the river keeps on rolling.\n\n`),
};

/** Streams `text` in chunks of `size()` UTF-16 units. Gives the stop and the span of the chunk that caused it. */
function stream(text, size, { kind, repeats } = {}) {
  const monitor = new RepetitionTermination({ repeats }).start();
  for (let from = 0, to; from < text.length; from = to) {
    to = from + size();
    const stop = monitor.delta({ source: "writer", text: text.slice(from, to), kind });
    if (stop) return { stop, from, to };
  }
  return null;
}

test("a loop is cut early, in text or in reasoning", () => {
  for (const [name, text] of Object.entries(LOOPS)) {
    for (const kind of ["text", "reasoning"]) {
      const { stop, to } = stream(text, () => 4, { kind }) ?? assert.fail(name);
      const [{ condition, source, limit, observed, excerpt }] = stop.causes;
      assert.deepEqual([stop.outcome, condition, source, limit, observed], ["stuck", "repetition", "writer", 8, 8]);
      assert.ok(to < text.length / 4, `${name} was cut at ${to}`);
      assert.ok(excerpt && text.includes(excerpt), `${name} gave ${excerpt}`);
    }
  }
});

test("any chunking stops in the same place, with the same cause", () => {
  const random = seeded(28);
  for (const [name, loop] of Object.entries(LOOPS)) {
    const text = `Here is some code:\n\`\`\`\nrun()\n\`\`\`\n${loop}`;
    const expected = stream(text, () => 1);
    for (let round = 0; round < 30; round++) {
      const longest = 2 ** (round % 12);
      const { stop, from, to } = stream(text, () => 1 + Math.floor(random() * longest));
      assert.deepEqual(stop, expected.stop, name);
      assert.ok(from <= expected.from && expected.from < to, name);
    }
  }
});

test("a message that was not streamed is judged too, to its last character", () => {
  const check = (count, more) =>
    new RepetitionTermination({ repeats: 3 })
      .start()
      .check({ source: "writer", content: Array(count).fill(SENTENCE).join(" "), ...more });
  assert.equal(check(2), null);
  assert.equal(check(3)?.causes[0].excerpt, SENTENCE);
  assert.equal(check(3, { type: "reasoning" })?.outcome, "stuck");
  assert.equal(check(40, { source: "user" }), null);
});

test("tables, code and data go on", () => {
  for (const [name, content] of Object.entries(DATA)) {
    assert.equal(
      stream(content, () => 7),
      null,
      name,
    );
    assert.equal(new RepetitionTermination().start().check({ source: "writer", content }), null, name);
  }
});

const calling = (calls) => ({
  type: "tool-call",
  source: "writer",
  calls: calls.map(([name, args], id) => ({ id: `${id}`, name, arguments: args })),
});
const checkWhole = (message, repeats) => new RepetitionTermination({ repeats }).start().check(message);
const writing = (content) => JSON.stringify({ path: "notes.txt", content });
const escaped = (json) => json.replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

test("endless whitespace is cut, wherever it is", () => {
  for (const space of [" ", "\n", "\t", " \r\n", "\u00a0", "\u200b"]) {
    const endless = space.repeat(20_000);
    for (const [kind, text] of [
      ["text", `Here it is:${endless}`],
      ["reasoning", `\`\`\`json\n{${endless}`],
      ["tool-call", `{"path":${endless}`],
      ["tool-call", writing(endless)],
    ]) {
      const { stop, to } = stream(text, () => 7, { kind }) ?? assert.fail(`${kind}: ${JSON.stringify(space)}`);
      assert.match(stop.reason, /repeated whitespace 3,?200 times/);
      assert.ok(to < 8000, `cut at ${to}`);
    }
    assert.equal(checkWhole({ source: "writer", content: endless })?.outcome, "stuck");
  }
});

test("arguments that go round in circles are cut, streamed or whole", () => {
  const loops = { ...LOOPS, quoting: 'Let me open "notes" again. ', russian: "Мне нужно проверить файл. " };
  for (const [name, loop] of Object.entries(loops)) {
    const json = writing(loop.repeat(20_000 / loop.length));
    for (const text of [json, escaped(json)]) {
      const { stop, to } = stream(text, () => 1, { kind: "tool-call" }) ?? assert.fail(name);
      assert.ok(
        to < 8000 && loop.includes(stop.causes[0].excerpt.replaceAll("\ufffd", "")),
        `${name} was cut at ${to}: ${stop.reason}`,
      );
      assert.deepEqual(stream(text, () => 997, { kind: "tool-call" }).stop, stop);
      assert.equal(checkWhole(calling([["write", text]]))?.reason, stop.reason);
    }
  }
});

test("arguments keep their count across a snapshot, even inside an escape", () => {
  const text = escaped(writing(LOOPS.chinese.repeat(4)));
  const condition = new RepetitionTermination();
  let monitor = condition.start();
  for (let from = 0; from < text.length && !monitor.stop; from += 101) {
    monitor = condition.start({ snapshot: JSON.parse(JSON.stringify(monitor.snapshot())) });
    monitor.delta({ source: "writer", text: text.slice(from, from + 101), kind: "tool-call" });
  }
  assert.deepEqual(monitor.stop, stream(text, () => 1, { kind: "tool-call" }).stop);
});

test("long data that is merely regular goes on, as text or as arguments", () => {
  const files = {
    indented: times(300, (n) => `${" ".repeat(4 * n)}<div>\n`),
    zeros: "0".repeat(20_000),
    "lines of zeros": "0 0 0 0\n".repeat(3000),
    "like rows": times(300, (n) => `Order ${n} has been packed and is ready to ship.\n`),
    "equal rows": "Ada,London,not yet known,none\n".repeat(300),
    records: JSON.stringify(Array(300).fill({ note: "Not started. Ask again later." }), null, 2),
  };
  for (const [name, file] of Object.entries(files)) {
    assert.equal(
      stream(file, () => 7),
      null,
      name,
    );
  }
  const lists = [Array(9000).fill(0), Array(300).fill("Not started. Ask again later.")];
  const shortCycles = times(20, (n) => `Part ${n}\n${LOOPS.sentence}\n`);
  for (const content of [...Object.values(files), ...lists, shortCycles]) {
    assert.equal(
      stream(writing(content), () => 7, { kind: "tool-call" }),
      null,
    );
    assert.equal(checkWhole(calling([["write", writing(content)]])), null);
  }
});

test("more than `repeats` copies of one call stop the run", () => {
  const calls = (count, callAt) => calling(Array.from({ length: count }, (_, n) => callAt(n)));
  const pay = (n) => ["pay", n % 2 ? { to: "ada", sum: 5 } : '{ "sum": 5, "to": "ada" }'];
  const { outcome, reason, causes } = checkWhole(calls(60, pay));
  assert.deepEqual([outcome, causes[0].limit, causes[0].observed], ["stuck", 8, 60]);
  assert.match(reason, /one call to .pay. 60 times/);
  assert.equal(checkWhole(calls(27, (n) => ["pay", n % 3]))?.outcome, "stuck");
  assert.equal(checkWhole(calls(4, pay), 3)?.outcome, "stuck");

  assert.equal(checkWhole(calls(8, pay)), null);
  assert.equal(checkWhole(calls(60, (n) => ["pay", { n }])), null);
  assert.equal(checkWhole(calls(60, (n) => [`tool${n}`, {}])), null);
  assert.equal(checkWhole(calls(3, () => ["roll", { sides: 6 }])), null);
});

test("each response starts afresh", () => {
  const monitor = new RepetitionTermination({ repeats: 3 }).start();
  const text = `${SENTENCE} ${SENTENCE} `;
  for (let response = 0; response < 5; response++) {
    assert.equal(monitor.delta({ source: "writer", text, kind: "reasoning" }), null);
    assert.equal(monitor.delta({ source: "writer", text }), null);
    assert.equal(monitor.check({ source: "writer", content: text }), null);
  }
});

test("a snapshot in mid-stream keeps the count", () => {
  const condition = new RepetitionTermination({ repeats: 3 });
  const before = condition.start();
  before.delta({ source: "writer", text: `${SENTENCE} ${SENTENCE} I should ch` });
  const after = condition.start({ snapshot: JSON.parse(JSON.stringify(before.snapshot())) });
  assert.equal(after.delta({ source: "writer", text: "eck the file again. " })?.causes[0].excerpt, SENTENCE);
});

test("fewer than two repeats are refused", () => {
  assert.throws(() => new RepetitionTermination({ repeats: 1 }), { name: "HaltwiseError", message: /repeats/ });
});
