import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LoopTermination, TerminationCondition } from "haltwise";

let ids = 0;

/** The messages of one step, whose calls are `[name, arguments, result]`. */
function step(calls, content = `Attempt ${ids}`) {
  const made = calls.map(([name, args, result]) => ({ id: `call-${ids++}`, name, args, result }));
  return [
    {
      type: "tool-call",
      source: "agent",
      content,
      calls: made.map(({ id, name, args }) => ({ id, name, arguments: args })),
    },
    {
      type: "tool-result",
      source: "agent",
      results: made.map(({ id, name, result }) => ({ id, name, content: result })),
    },
  ];
}
const call = (name, args, result) => step([[name, args, result]]);
const says = (source, content) => [{ source, content }];
const acts = (action, observation) => [
  { source: "agent", content: action },
  { source: "environment", role: "user", content: observation },
];

/** Feeds `count` steps, whole and again a message at a time. Returns the step, from 1, that stopped the run. */
function run(count, stepAt, options) {
  const steps = Array.from({ length: count }, (_, index) => stepAt(index));
  const [whole, piecemeal] = [(messages) => [messages], (messages) => messages].map((split) => {
    const monitor = new LoopTermination(options).start();
    monitor.check({ source: "user", content: "Do the task." });
    const index = steps.findIndex((messages) => split(messages).some((batch) => monitor.check(batch)));
    return { at: index < 0 ? null : index + 1, stop: monitor.stop };
  });
  assert.deepEqual(piecemeal, whole);
  return whole;
}

describe("is stuck", () => {
  test("on a reply or an action that only its thinking sets apart", () => {
    assert.equal(run(9, (n) => says("a", `<think>Try ${n}</think>I cannot do that.`)).at, 4);
    assert.equal(run(9, (n) => acts(`<think>Try ${n}</think>search[kettle]`, "no matches")).at, 4);
  });

  for (const length of [1, 2, 3, 4, 5, 6, 7, 8, 40]) {
    test(`on a cycle of ${length}, whatever the ids, key order and commentary`, () => {
      const { at, stop } = run(200, (n) =>
        call(`tool${n % length}`, n % 3 ? { a: 1, b: [2] } : '{ "b": [2], "a": 1 }', "unchanged"),
      );
      assert.equal(at, Math.max(4, 2 * length + 1));
      assert.equal(stop.outcome, "stuck");
      assert.equal(stop.causes[0].condition, "loop");
      assert.equal(stop.causes[0].excerpt, "unchanged");
      for (let n = 0; n < Math.min(length, 8); n++) assert.match(stop.reason, new RegExp(`tool${n}\\b`));
    });
  }

  const thanks = ["Thank you!", "You're welcome.", "Thanks again!", "Goodbye!", "Have a great day!", "Bye."];
  const rows = {
    "parallel calls in any order": [
      4,
      (n) =>
        step(
          [
            ["a", {}, 1],
            ["b", {}, 2],
          ][n % 2 ? "toReversed" : "slice"](),
        ),
    ],
    "results that come one to a message": [
      4,
      (n) => {
        const [calls, { results, ...rest }] = step([
          ["a", {}, 1],
          ["b", {}, 2],
        ]);
        return [calls, ...(n % 2 ? results.toReversed() : results).map((result) => ({ ...rest, results: [result] }))];
      },
    ],
    "calls that a user message answers": [4, () => [call("a", {})[0], { source: "user", content: "no" }]],
    "calls that nothing answers": [5, () => [call("a", {})[0]]],
    "commentary in a message of its own": [4, (n) => [...says("agent", `Try ${n}.`), ...call("a", {}, 1)]],
    "reasoning and instructions in between": [
      4,
      (n) => [
        { type: "reasoning", source: "agent", content: `Idea ${n}` },
        { source: "system", role: "system", content: `Note ${n}` },
        ...call("a", {}, 1),
      ],
    ],
    "a summary after each result": [4, () => [...call("a", {}, 1), { type: "data", source: "agent", content: "1" }]],
    "a text action and its observation": [4, () => acts("click[Buy]", "Invalid action!")],
    "an observation in two messages": [4, () => [...acts("ls", "a.txt"), ...says("user", "exit 0")]],
    "one fenced command under changing thoughts": [4, (n) => acts(`Idea ${n}\n\`\`\`sh\nls\n\`\`\``, "a.txt")],
    "an agent that repeats itself": [4, () => says("a", "I will look into it.")],
    "two agents that echo each other": [5, (n) => says("ab"[n % 2], "After you.")],
    "two agents that hand the work back and forth": [
      5,
      (n) => [{ type: "handoff", source: "ab"[n % 2], target: "ba"[n % 2] }],
    ],
    "thanks after the work": [5, (n) => says("ab"[n % 2], n ? thanks[n % 6] : "The answer is 42.")],
    "thanks that go round four agents": [8, (n) => says("abcd"[n % 4], thanks[n % 6])],
    "thanks traded with a user": [4, (n) => acts(thanks[n % 6], thanks[(n + 1) % 6])],
    "blank turns": [4, (n) => says("abc"[n % 3], " \n".repeat(n))],
  };
  for (const [name, [expected, stepAt]] of Object.entries(rows)) {
    test(`on ${name}`, () => assert.equal(run(30, stepAt).at, expected));
  }

  test("on a call that differs only in ignored fields, at any depth and in JSON text", () => {
    const failing = (n) =>
      call("deploy", `{"to":"prod","meta":{"note":"try ${n}"}}`, [
        { text: JSON.stringify({ error: 503, attempt: n }) },
      ]);
    assert.equal(run(30, failing).at, null);
    assert.equal(run(30, failing, { ignoreFields: ["note"] }).at, null);
    assert.equal(run(30, failing, { ignoreFields: ["note", "attempt"] }).at, 4);
  });

  test("on a poll only once its allowance is spent", () => {
    const options = { allow: { poll: 20 } };
    assert.equal(run(40, () => call("poll", {}, "pending"), options).at, 21);
    assert.equal(run(40, (n) => call(n % 3 ? "sleep" : "poll", {}, "pending"), options).at, 22);
    assert.equal(run(40, (n) => call(n < 10 ? "poll" : "search", {}, "pending"), options).at, 14);
  });
});

describe("goes on", () => {
  const cyclic = (n) => {
    const value = { n: BigInt(n) };
    return Object.assign(value, { value });
  };
  const rows = {
    "a poll whose answer changes": (n) => call("poll", {}, `${n}%`),
    "different files that are each moved ok": (n) => call("move", { file: `${n}.txt` }, "ok"),
    "one test that is rerun between edits": (n) => (n % 2 ? call("test", {}, "1 failed") : call("edit", { n }, "ok")),
    "a whole suite that is rerun between edits": (n) =>
      n % 9 ? call("test", { file: n % 9 }, "ok") : call("edit", { n }, "ok"),
    "checks that come twice between edits": (n) =>
      n % 5 ? call("sh", ["cd app", "make", "cd app", "make test"][(n % 5) - 1], "ok") : call("edit", { n }, "ok"),
    "results that show nothing of themselves": (n) => call("screenshot", {}, new Blob([String(n)])),
    "emoji that differ": (n) => says("judge", "⭐".repeat(n + 1)),
    "one retry of every call": (n) => call("get", { page: n >> 1 }, "timeout"),
    "one retry of every sequence": (n) => call("get", [Math.floor(n / 10), n % 5], "timeout"),
    "short replies that differ": (n) => says("ab"[n % 2], String(n)),
    "many agents that vote alike": (n) => says(`voter${n}`, "Approve"),
    "reviewers who each give thanks once": (n) => says(`reviewer${n}`, "Thank you!"),
    "reviewers who give thanks for each new draft": (n) => says(`agent${n % 5}`, n % 5 ? "Thanks!" : `Draft ${n}`),
    "reviewers who are each thanked in return": (n) => says(n % 2 ? "writer" : `reviewer${n}`, "Thanks!"),
    "the same answer to different questions": (n) => acts("Yes.", `Is ${n} a number?`),
    "a thankful agent that is told new things": (n) => acts("Thanks!", `Here is part ${n}.`),
    "an observation whose second message changes": (n) => [...acts("tail log", "ok"), ...says("user", `line ${n}`)],
    "one parallel result that changes": (n) =>
      step([
        ["a", {}, "same"],
        ["b", {}, n],
      ]),
    "screenshots that the engine cannot see": (n) => [
      ...call("scroll", {}, "ok"),
      { type: "data", source: "user", data: n },
    ],
    "new prose around the same code": (n) => says("a", `Point ${n}:\n\`\`\`\nx = 1\n\`\`\``),
    dates: (n) => call("now", {}, new Date(n)),
    errors: (n) => call("get", {}, new Error(`code ${n}`)),
    maps: (n) => call("get", new Map([["n", n]]), "ok"),
    "cycles and BigInts": (n) => call("get", cyclic(n), "ok"),
    "lone surrogates in values": (n) => call("get", { text: String.fromCharCode(0xd800 + n) }, "ok"),
    "integers beyond 2^53": (n) => call("get", `{"id":900719925474099200${n}}`, "ok"),
  };
  for (const [name, stepAt] of Object.entries(rows)) {
    test(`with ${name}`, () => assert.equal(run(90, stepAt).at, null));
  }

  test("after one retry, however low `repeats` is", () => {
    assert.equal(run(9, () => call("get", {}, "timeout"), { repeats: 1 }).at, 3);
  });
});

describe("the same error for new actions", () => {
  const DENIED = "deploy@host: Permission denied (publickey).";
  const scp = (n) => call("sh", `scp -o Option${n} app host:`, DENIED);
  /** A step whose results come one to a message. */
  const apart = (calls) => {
    const [response, { results, ...rest }] = step(calls);
    return [response, ...results.map((result) => ({ ...rest, results: [result] }))];
  };
  const flagged = (n, content) => {
    const messages = call("tool", { n }, content);
    messages[1].results[0].isError = true;
    return messages;
  };

  const stuck = {
    "as ordinary output": scp,
    "with a new duration": (n) => call("sh", "pytest", `1 failed, 18 passed in 1.${13 + n}s`),
    "with a new time and id": (n) => call("get", { n }, { error: "busy", at: new Date(n * 1e8), requestId: `r${n}` }),
    "that only its flag shows": (n) => flagged(n, "The disk is full"),
    "from an environment": (n) => acts(`click[item ${n}]`, "Invalid action!"),
    "for every call of a batch": (n) => apart(Array.from({ length: 30 }, (_, file) => ["read", [n, file], DENIED])),
  };
  for (const [name, stepAt] of Object.entries(stuck)) {
    test(`stops the run ${name}`, () => {
      const { at, stop } = run(30, stepAt);
      assert.deepEqual([at, stop.outcome, stop.causes[0].limit, stop.causes[0].observed], [5, "stuck", 4, 4]);
      assert.match(stop.reason, /^4 steps in a row got only errors/);
    });
  }

  const fine = {
    "failures that fall": (n) => call("sh", "pytest", `${15 - n} failed, ${4 + n} passed in 1.13s`),
    "a timestamped poll that rises": (n) => call("poll", {}, `12:00:${10 + n} copied ${n * 5}%, 1 failed`),
    "searches that find nothing": (n) => call("search", { n }, "no matches"),
    "searches that exit with 1": (n) => flagged(n, "Exit code 1"),
    "parallel reads that all miss once": (n) =>
      n === 3 ? apart([..."abcdef"].map((file) => ["read", file, "File not found"])) : call("edit", { n }, "ok"),
    "a success that comes last in its batch": (n) =>
      apart([
        ["copy", { n }, DENIED],
        ["edit", { n }, "ok"],
      ]),
    "a success now and then": (n) => (n % 4 ? scp(n) : call("edit", { n }, "ok")),
    "a person who steps in": (n) => [...scp(n), ...(n % 3 ? [] : says("user", `Try key ${n}.`))],
    "edits to a file that is named after errors": (n) => call("edit", { n }, "Updated error_handler.py"),
    "successes that have an error field": (n) => call("save", { n }, { ok: true, error: null }),
  };
  for (const [name, stepAt] of Object.entries(fine)) {
    test(`is not ${name}`, () => assert.equal(run(15, stepAt).at, null));
  }

  test("may alternate with another", () => {
    assert.equal(run(30, (n) => call("sh", { n }, n % 2 ? DENIED : "Connection refused")).at, 6);
  });

  test("obeys `repeats`, `allow` and `ignoreFields`", () => {
    assert.equal(run(30, scp, { repeats: 6 }).at, 8);
    assert.equal(run(30, scp, { allow: { sh: 10 } }).at, 12);
    assert.equal(run(30, scp, { allow: { poll: 10 } }).at, 5);
    const counting = (n) => call("get", { n }, { error: "busy", attempt: n });
    assert.deepEqual([run(30, counting).at, run(30, counting, { ignoreFields: ["attempt"] }).at], [null, 5]);
  });

  test("is warned of one step ahead, across snapshots", () => {
    const condition = new LoopTermination();
    let monitor = condition.start();
    const warnings = [0, 1, 2, 3].map((n) => {
      for (const message of scp(n)) {
        monitor = condition.start({ snapshot: JSON.parse(JSON.stringify(monitor.snapshot())) });
        monitor.check(message);
      }
      return monitor.advise().warnings.map(({ reason }) => reason.slice(0, 42));
    });
    assert.deepEqual(warnings, [[], [], [], ["You are getting the same errors again (sh)"]]);
    assert.equal(monitor.check(scp(4))?.causes[0].excerpt, DENIED);
  });
});

test("warns before it fires, until the agent does something new", () => {
  const monitor = new LoopTermination().start();
  const warningsAfter = (messages) => {
    assert.equal(monitor.check(messages), null);
    return monitor.advise().warnings;
  };
  assert.deepEqual(warningsAfter(call("search", {}, "none")), []);
  assert.deepEqual(warningsAfter(call("search", {}, "none")), []);
  const [warning] = warningsAfter(call("search", {}, "none"));
  assert.deepEqual([warning.condition, warning.observed, warning.limit], ["loop", 2, 3]);
  assert.match(warning.reason, /search/);
  assert.deepEqual(warningsAfter(call("browse", {}, "found")), []);
});

test("does not warn an agent that only reruns its checks after an edit", () => {
  const monitor = new LoopTermination().start();
  for (let n = 0; n < 12; n++) {
    monitor.check(n % 4 ? call("check", n % 4, "ok") : call("edit", n, "ok"));
    assert.deepEqual(monitor.advise().warnings, []);
  }
});

test("every stop has had a warning, and a snapshot at any message changes nothing", () => {
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 60; round++) {
    const condition = new LoopTermination({ repeats: 1 + random(5), allow: { tool0: 6 } });
    const straight = condition.start();
    let restored = condition.start();
    let warned = false;
    while (!straight.stop) {
      warned = straight.advise().warnings.length > 0;
      for (const message of random(2) ? call(`tool${random(3)}`, {}, random(2)) : acts(`act ${random(2)}`, "no")) {
        restored = condition.start({ snapshot: JSON.parse(JSON.stringify(restored.snapshot())) });
        assert.deepEqual(restored.check(message), straight.check(message));
      }
    }
    assert.ok(warned, `round ${round}`);
  }
});

test("its state is bounded", () => {
  const monitor = new LoopTermination().start();
  const long = "x".repeat(2000);
  for (let n = 0; n < 300; n++) monitor.check(call(`tool${n}`, { long }, long));
  monitor.check(step(Array.from({ length: 500 }, (_, n) => [long + n, {}, "ok"])));
  assert.ok(JSON.stringify(monitor.snapshot()).length < 8000);
});

test("its options survive JSON, and bad ones are refused by name", () => {
  const options = { repeats: 5, allow: { poll: 20 }, ignoreFields: ["at"] };
  assert.deepEqual(TerminationCondition.fromJSON(new LoopTermination(options).toJSON()).toJSON(), {
    type: "loop",
    ...options,
  });
  assert.deepEqual(new LoopTermination().toJSON(), { type: "loop" });
  const rows = [
    [{ repeats: 0 }, "repeats"],
    [{ repeats: 1.5 }, "repeats"],
    [{ allow: { poll: 0 } }, "allow.poll"],
    [{ ignoreFields: "at" }, "ignoreFields"],
  ];
  for (const [bad, path] of rows) assert.throws(() => new LoopTermination(bad), { name: "HaltwiseError", path });
});
