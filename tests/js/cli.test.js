/** The built `haltwise` command, run as a user runs it. */

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { LoopTermination } from "haltwise";
import { replay } from "haltwise/replay";
import { root } from "../../scripts/shell.js";
import { recorded, tunable } from "../support/recorded.js";

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const bin = join(root, manifest.bin.haltwise);
const cwd = mkdtempSync(join(tmpdir(), "haltwise-cli-"));
after(() => rmSync(cwd, { recursive: true }));

const haltwise = (args, input = "") => spawnSync(bin, args, { cwd, input, encoding: "utf8" });
const jsonl = (runs) => runs.map((run) => `${JSON.stringify(run)}\n`).join("");
function file(name, contents) {
  writeFileSync(join(cwd, name), contents);
  return name;
}

const runs = [recorded("fine", "success", 5), recorded("stuck", "failure", 10, 0)];
const loop = ["replay", "--policy", '{"type":"loop"}'];

test("prints a table and the totals, with no colour in a pipe", () => {
  const policy = file("policy.json", Buffer.from('\uFEFF{"type":"loop"}\r\n', "utf16le"));
  const { status, stdout } = haltwise(["replay", "--policy", policy, file("runs.jsonl", jsonl(runs))]);
  assert.equal(status, 0);
  assert.deepEqual(stdout.split("\n"), [
    "Run    Outcome  Steps  Stop after  Tokens saved  Why",
    "fine   success      5           -             -",
    "stuck  failure     10           4           600  stuck: 3 steps in a row brought nothing new, repeating search",
    "",
    "Good runs cut: 0 of 1 (0.0%)",
    "Failed runs cut: 1 of 1 (100.0%), saving 6 of 10 steps (60.0%) and 600 tokens (60.0%)",
    "",
  ]);
});

test("--json gives what replay() does, however the bytes arrive", () => {
  // The lines are longer than one read, and full of characters that a read can split.
  const long = runs.map((run) => ({ ...run, note: "é😀".repeat(100_000) }));
  mkdirSync(join(cwd, "folder"));
  file("folder/1.json", JSON.stringify(long[0], null, 1));
  file("folder/2.jsonl.gz", gzipSync(jsonl([long[1]])));
  const rows = [
    [[], jsonl(long)],
    [["-"], gzipSync(Buffer.from(`\uFEFF${jsonl(long)}`, "utf16le"))],
    [[file("unnamed", gzipSync(jsonl(long)))]],
    [["folder"]],
  ];
  for (const [paths, input] of rows) {
    const { status, stdout, stderr } = haltwise([...loop, "--json", ...paths], input);
    assert.equal(status, 0, stderr);
    assert.deepEqual(JSON.parse(stdout), replay(new LoopTermination(), runs));
  }
});

test("answers for a run before its input has ended", async () => {
  const child = spawn(bin, [...loop, "--json"]);
  child.stdin.write(jsonl(runs));
  const [first] = await once(child.stdout, "data");
  assert.match(String(first), /"id":"fine"/);
  child.stdin.end();
  assert.deepEqual(await once(child, "close"), [0, null]);
});

test("marks estimates and time that it could not judge", () => {
  const policy = '{"type":"or","conditions":[{"type":"timeout","seconds":1},{"type":"maxSteps","max":1}]}';
  const { stdout } = haltwise(
    ["replay", "--policy", policy],
    jsonl([[{ source: "a" }, { source: "b", content: "Hi" }]]),
  );
  assert.match(stdout, /~\d+ {2}limit: .*\(timeout not judged\)/);
  assert.match(stdout, /estimated.*\n.*not judged in 1 run with no timestamps/);
});

test("claims no saving for runs that have no price", () => {
  const { stdout } = haltwise(["replay", "--policy", '{"type":"cost","max":1}'], jsonl(runs));
  assert.match(stdout, /stuck +failure +10 +1 +- {2}error: /);
  assert.match(stdout, /Failed runs cut: 0 of 1 .* 0 tokens.*\nThe policy could not judge 2 runs\./);
  assert.doesNotMatch(stdout, /Time conditions/);
});

test("a transcript's control characters never reach the terminal", () => {
  const nasty = "\u001b]0;title\u0007\u009b2J\r\u202e\u007f";
  const input = jsonl([
    { id: nasty, messages: Array(5).fill({ source: nasty, content: nasty }) },
    { [nasty]: [{ role: 1 }] },
  ]);
  const [table, json] = [[], ["--json"]].map((flags) => haltwise([...loop, ...flags], `${input}${nasty}\n`));
  for (const { stdout, stderr } of [table, json]) {
    assert.match(stdout, /title/);
    assert.match(stderr, /title/);
    assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
  }
  assert.equal(JSON.parse(json.stdout).runs[0].id, nasty);
});

test("reports each fault with its file and line, reads on, and fails", () => {
  const broken = file("broken.jsonl", `${jsonl([runs[0]])}{"id":\n${jsonl([runs[1]])}`);
  const cut = file("cut.gz", gzipSync(jsonl(runs.slice(0, 1))).subarray(0, 40));
  const { status, stdout, stderr } = haltwise([...loop, "--json", broken, "missing.json", cut, file("empty.json", "")]);
  assert.equal(status, 1);
  assert.match(stderr, /broken.jsonl:2: not valid JSON/);
  assert.match(stderr, /missing.json: cannot be read: no such file/);
  assert.match(stderr, /cut.gz:1: the gzip data is damaged or cut short/);
  assert.match(stderr, /empty.json: there are no runs/);
  const { summary } = JSON.parse(stdout);
  assert.deepEqual([summary.runs, summary.faults], [2, 4]);
});

test("refuses a file that is something else in one line", () => {
  const binary = (start) => Buffer.concat([Buffer.from(start, "latin1"), gzipSync(jsonl(tunable(50)), { level: 1 })]);
  const rows = [
    ["server.jsonl", '{"level":"info"}\n'.repeat(5000), /is not a run: .* of Claude Code/],
    ["tool.jsonl", '{"type":"step"}\n{"role":"user","content":"Hi"}\n'.repeat(30), /tool.jsonl:1: is not a run/],
    ["package.json", JSON.stringify(manifest, null, 2), /is not a run/],
    ["numbers.json", `[${"1,".repeat(5 * 2 ** 20)}1]`, /is not a run/],
    ["chart.png", binary("\x89PNG\r\n\x1a\n"), /is not JSON or JSON Lines$/],
    ["log.eval", binary("PK\x03\x04"), /is not JSON or JSON Lines; .*inspect log convert/],
    ["runs.csv", "id,outcome\n1,success\n".repeat(50), /is not JSON or JSON Lines$/],
  ];
  for (const [name, contents, cause] of rows) {
    const { status, stdout, stderr } = haltwise([...loop, file(name, contents)]);
    const [line, ...others] = stderr.trimEnd().split("\n");
    assert.deepEqual([status, stdout, others], [1, "", []], name);
    assert.match(line, cause);
  }
});

test("a bad line costs only its own run, however many there are", () => {
  const line = (id, encoding) => Buffer.from(jsonl([{ ...runs[0], id }]), encoding);
  const hundred = (isBad) =>
    Buffer.concat(Array.from({ length: 100 }, (_, n) => (isBad(n + 1) ? line("café", "latin1") : line("café \uFFFD"))));
  const rows = [
    [(n) => n === 1, 99, /^haltwise: stdin:1: the text is not UTF-8.*\n$/],
    [(n) => n === 2, 99, /^haltwise: stdin:2: the text is not UTF-8.*\n$/],
    [(n) => n % 2, 50, /^(.*not UTF-8.*\n){20}.*and 30 more faults\n$/],
  ];
  for (const [isBad, read, message] of rows) {
    const { status, stdout, stderr } = haltwise([...loop, "--json"], hundred(isBad));
    const { summary } = JSON.parse(stdout);
    assert.deepEqual([status, summary.runs, summary.faults], [1, read, 100 - read]);
    assert.match(stderr, message);
  }
});

test("a bad line among several runs' messages costs the run that it was in", () => {
  const session = readFileSync(join(root, "tests/fixtures/recordings/codex.jsonl"), "utf8");
  const chat = (id) => jsonl(runs[0].messages.map((message) => ({ session_id: id, ...message })));
  const cut = (text) => text.replace(/.{5}\n(?=.*\n$)/, "\n");
  for (const write of [chat, (id) => session.replace('"s1"', `"${id}"`)]) {
    const { stdout } = haltwise([...loop, "--json"], write("a") + cut(write("b")) + write("c"));
    assert.deepEqual(
      JSON.parse(stdout).runs.map(({ id }) => id),
      ["a", "c"],
    );
  }
});

test("OpenHands' folder of events is one run, and any other folder's files are a run each", () => {
  const events = Array.from({ length: 12 }, (_, id) => ({
    id,
    source: "agent",
    action: "message",
    args: { content: `${id}` },
  }));
  const stepsIn = (name, values) => {
    mkdirSync(join(cwd, name), { recursive: true });
    for (const [index, value] of values.entries()) file(`${name}/${index}.json`, JSON.stringify(value));
    return JSON.parse(haltwise([...loop, "--json", name]).stdout).runs.map(({ steps }) => steps);
  };
  assert.deepEqual(stepsIn("sessions/a/events", events), [12]);
  assert.deepEqual(stepsIn("other/events", events.slice(0, 2)), [1, 1]);
});

test("tune prints a policy that replay takes, and its evidence apart", () => {
  const input = jsonl(tunable(30));
  const { status, stdout, stderr } = haltwise(["tune", "--max-false-stops", "1%"], input);
  assert.equal(status, 0);
  assert.match(stderr, /Cross-validated.*\n {2}Good runs cut: \d+ of 30/);
  assert.match(stderr, /Too few good runs/);
  const { summary } = JSON.parse(haltwise(["replay", "--json", "--policy", file("tuned.json", stdout)], input).stdout);
  assert.deepEqual([summary.good.cut, summary.failed.cut], [0, 20]);

  const partial = haltwise(["tune"], `${input}{`);
  assert.deepEqual([partial.status, partial.stdout], [1, ""]);
});

test("explains a wrong command line or policy", () => {
  const rows = [
    [[], 2, /commands are replay and tune/],
    [["replay"], 2, /needs --policy/],
    [[...loop, "--jsno"], 2, /--jsno/],
    [["tune", "--max-false-stops", "5"], 2, /share from 0 to 1/],
    [["replay", "--policy", file("typo.json", '{"type":"loop","repeat":2}')], 1, /typo.json: .*repeat/],
  ];
  for (const [args, code, message] of rows) {
    const { status, stdout, stderr } = haltwise(args);
    assert.deepEqual([status, stdout], [code, ""]);
    assert.match(stderr, message);
  }
  assert.match(haltwise(["tune", "--help"]).stdout, /Usage:/);
  assert.equal(haltwise(["--version"]).stdout, `${manifest.version}\n`);
});
