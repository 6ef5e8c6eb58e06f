/** The condition classes. Each leaf's rules are tested in Rust, in tests/engine. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as haltwise from "haltwise";
import { answer, call, refuses, say, spend, stored, verdict, virtualTime } from "../support/monitor.js";

const { ExternalTermination, FunctionalTermination, MaxMessageTermination, TerminationCondition } = haltwise;
const mention = (text) => new haltwise.TextMentionTermination(text);

test("each class writes its arguments under their own names, and stops with its outcome", () => {
  const classes = { ...haltwise };
  const prices = { m: { input: 1e6, output: 1e6 } };
  const declared = { ...say(), type: "completion", completion: { agentId: "a", step: 0 } };
  const rows = [
    ["MaxMessage", "maxMessages", { max: 1 }, { includeAgentEvent: true }, call(), "limit"],
    ["TextMention", "textMention", { text: "x" }, { sources: ["a"], interrupt: true }, call({ q: "x" }), "completed"],
    ["TextMessage", "textMessage", {}, { source: "a" }, say(), "completed"],
    ["Timeout", "timeout", { seconds: 0 }, undefined, [], "limit"],
    ["StopMessage", "stopMessage", {}, undefined, { ...say(), type: "stop" }, "completed"],
    ["Handoff", "handoff", { target: "b" }, undefined, { ...say(), type: "handoff", target: "b" }, "handoff"],
    ["SourceMatch", "sourceMatch", { sources: ["a"] }, undefined, say(), "completed"],
    ["FunctionCall", "functionCall", { name: "t" }, { requireSuccess: true }, answer("ok"), "completed"],
    ["TokenUsage", "tokenUsage", {}, { maxTotalTokens: 2 }, spend(1, 1), "limit"],
    ["Marker", "marker", { marker: "DONE" }, { sources: ["a"], ignoreCase: true }, say("done"), "completed"],
    ["Completion", "completion", {}, { agents: ["a"] }, declared, "completed"],
    ["MaxStep", "maxSteps", { max: 1 }, undefined, say(), "limit"],
    ["MaxToolCall", "maxToolCalls", { max: 1 }, { tools: ["t"] }, [call(), answer("ok")], "limit"],
    ["Cost", "cost", { max: 2 }, { prices }, { ...say(), usage: { ...spend(1, 1).usage, model: "m" } }, "limit"],
    ["Idle", "idle", { seconds: 0 }, undefined, [], "stuck"],
    [
      "Loop",
      "loop",
      {},
      { repeats: 2, allow: { poll: 9 }, ignoreFields: ["at"] },
      Array(4)
        .fill([call(), answer(1)])
        .flat(),
      "stuck",
    ],
    ["Repetition", "repetition", {}, { repeats: 3 }, say("I will look at the file again. ".repeat(9)), "stuck"],
    ["ToolError", "toolErrors", { max: 1 }, undefined, answer("no", true), "stuck"],
  ];
  for (const [name, type, named, options, messages, outcome] of rows) {
    const condition = new classes[`${name}Termination`](...Object.values(named), options);
    assert.ok(condition instanceof TerminationCondition);
    assert.deepEqual(condition.toJSON(), { type, ...named, ...options });
    assert.equal(verdict(condition.check(messages)), `${outcome} by ${type}`);
  }
});

test("or and and change neither operand, and each can be used again", () => {
  const [x, y] = [mention("x"), mention("y")];
  const either = x.or(y);
  const [wider, both] = [either.or(mention("z")), x.and(y, x)];
  assert.deepEqual(either.toJSON(), { type: "or", conditions: [x.toJSON(), y.toJSON()] });
  assert.equal(wider.toJSON().conditions.length, 3);
  assert.equal(both.check(say("x")), null);
  assert.equal(both.check(say("y")).causes.length, 3);
  assert.deepEqual(
    [x, y, either].map((condition) => condition.terminated),
    [false, false, false],
  );
});

test("one condition serves many runs at once, and keeps no link to its arguments", () => {
  const sources = ["a"];
  const policy = new MaxMessageTermination(2).and(new haltwise.SourceMatchTermination(sources));
  sources[0] = "z";
  policy.toJSON().conditions.pop();
  const [first, second] = [policy.start(), policy.start()];
  assert.deepEqual([first.check(say()), second.check(say())], [null, null]);
  assert.equal(verdict(first.check(say())), "completed by maxMessages and sourceMatch");
  assert.deepEqual([second.stop, policy.terminated], [null, false]);
});

test("a condition is also a stateful object, whose own monitor starts at first use", async (t) => {
  const time = virtualTime(t);
  const policy = new MaxMessageTermination(2).or(new haltwise.TimeoutTermination(10));
  time.skip(60);
  assert.deepEqual([policy.terminated, policy.check(say())], [false, null]);
  assert.equal(verdict(await policy.checkAsync(say())), "limit by maxMessages");
  assert.equal(policy.terminated, true);
  policy.reset();
  assert.deepEqual([policy.terminated, policy.check(say())], [false, null]);
  time.skip(10);
  assert.equal(policy.terminated, true);
});

test("a goal that is met on the last step allowed is completed, with both causes", () => {
  const monitor = new haltwise.MaxStepTermination(2).or(new haltwise.MarkerTermination("DONE")).start();
  monitor.check([say("Write DONE at the end", "user"), say("Working")]);
  assert.equal(verdict(monitor.check(say("DONE"))), "completed by maxSteps and marker");
});

test("a response in progress is priced by the model that its source used last", () => {
  const prices = { cheap: { input: 0, output: 1e3 }, dear: { input: 0, output: 1e5 } };
  const policy = new haltwise.CostTermination(10, { prices });
  for (const [source, affordable] of [
    ["cheap", 10_000],
    ["dear", 100],
    ["stranger", 10_000],
  ]) {
    for (const models of [
      ["cheap", "dear"],
      ["dear", "cheap"],
    ]) {
      const before = policy.start();
      before.check(models.map((model) => ({ source: model, usage: { inputTokens: 1, outputTokens: 0, model } })));
      const monitor = policy.start({ snapshot: stored(before.snapshot()) });
      while (!monitor.delta({ source, text: " tide" }));
      assert.equal(monitor.usage.outputTokens, affordable, `${source} after ${models}`);
    }
  }
});

test("a parent prices each child's response in progress by that child's model", () => {
  const prices = { cheap: { input: 0, output: 1e3 }, dear: { input: 0, output: 1e5 } };
  const parent = new haltwise.CostTermination(1000, { prices }).start();
  const usage = (model, outputTokens) => ({ ...say(), usage: { inputTokens: 1, outputTokens, model } });
  const [cheap, dear] = ["cheap", "dear"].map((model) => {
    const child = parent.child().child();
    return child.check(usage(model, 0)) ?? child;
  });
  for (const child of [cheap, dear, cheap]) child.delta({ source: "a", text: " tide".repeat(100) });
  const cost = () => Number(parent.status().observed.toFixed(6));
  assert.equal(cost(), (cheap.usage.outputTokens + 100 * dear.usage.outputTokens) / 1000);
  dear.check(usage("dear", 10));
  assert.equal(cost(), (cheap.usage.outputTokens + 1000) / 1000);
});

test("a subclass is refused", () => {
  class Mine extends TerminationCondition {}
  refuses(() => new Mine(), "invalid_policy", undefined, /FunctionalTermination/);
});

describe("ExternalTermination", () => {
  test("reaches every run although one has a clock that throws, or that sets it", () => {
    const external = new ExternalTermination();
    let tick;
    external.start({ clock: () => tick?.() ?? 0 });
    for (tick of [() => assert.fail("no time"), () => external.set()]) {
      const healthy = external.start();
      external.set();
      assert.equal(verdict(healthy.check([])), "cancelled by external");
    }
  });

  test("waits for the next run if the last has stopped with nobody looking", () => {
    let now = 0;
    const external = new ExternalTermination();
    external.or(new haltwise.TimeoutTermination(1)).start({ clock: () => now });
    const parent = mention("x").start();
    parent.child(external);
    parent.end();
    now = 2;
    external.set();
    assert.equal(verdict(external.start().check([])), "cancelled by external");
  });

  test("fires at the next check of every run that is using it, and of no later one", () => {
    const external = new ExternalTermination();
    const runs = [external.start(), mention("x").or(external).start()];
    external.set();
    const later = external.start();
    assert.deepEqual(
      runs.map((run) => run.stop),
      [null, null],
    );
    for (const run of runs) assert.equal(verdict(run.check([])), "cancelled by external");
    assert.equal(later.check(say()), null);
  });

  test("with no run, fires in the next one only", () => {
    const external = new ExternalTermination();
    external.start().end();
    external.set();
    const [next, other] = [external.and(external).start(), external.start()];
    assert.deepEqual([verdict(next.check(say())), other.check(say())], ["cancelled by external and external", null]);
  });

  test("is cleared by reset()", () => {
    const external = new ExternalTermination();
    external.set();
    external.reset();
    assert.equal(external.check(say()), null);
  });

  test("is in a snapshot only if it was set during the run and has not fired", () => {
    const external = TerminationCondition.fromJSON({ type: "external" });
    const resumed = (monitor) => new ExternalTermination().start({ snapshot: stored(monitor.snapshot()) }).check([]);
    const [running, ended] = [external.start(), external.start()];
    ended.cancel();
    external.set();
    assert.deepEqual([verdict(resumed(running)), resumed(ended)], ["cancelled by external", null]);
    running.check([]);
    assert.equal(resumed(running), null);
  });
});

describe("FunctionalTermination", () => {
  test("gets the new messages as a list, and an empty state by default", (t) => {
    const predicate = t.mock.fn(() => false);
    const condition = new FunctionalTermination(predicate);
    const message = { ...say(), mine: 1 };
    condition.check(message);
    assert.deepEqual(predicate.mock.calls[0].arguments, [[message], {}]);
    assert.deepEqual(condition.toJSON(), { type: "functional" });
  });

  test("may give a reason, a name and an outcome", () => {
    const { causes } = new FunctionalTermination(() => "enough", { name: "mine", outcome: "stuck" }).check([
      say(),
      say(),
    ]);
    assert.deepEqual(causes, [
      { condition: "functional", name: "mine", outcome: "stuck", reason: "enough", source: "a", messageIndex: 1 },
    ]);
  });

  test("has a state that is copied for each run and kept in snapshots", () => {
    const initial = { seen: [] };
    const policy = new FunctionalTermination((_, state) => state.seen.push(1) === 2, { state: initial });
    const [first, second] = [policy.start(), policy.start()];
    assert.deepEqual([first.check(say()), second.check(say()), initial], [null, null, { seen: [] }]);
    const snapshot = stored(first.snapshot());
    assert.equal(verdict(policy.start({ snapshot }).check(say())), "completed by functional");
    assert.equal(policy.start({ snapshot, rearm: true }).check(say()), null);
  });

  test("is not run once its part of an and is met, or once the run has stopped", (t) => {
    const predicate = t.mock.fn(() => false);
    const mine = new FunctionalTermination(predicate);
    for (const policy of [mine.or(mention("x")).and(mention("y")), mine.or(mention("x"))]) {
      predicate.mock.resetCalls();
      for (const content of ["x", "", "y"]) policy.check(say(content));
      assert.equal(predicate.mock.callCount(), 1);
    }
  });

  test("stops the run with an error if it throws, rejects or gives check() a promise, even in an unmet and", async () => {
    const start = (predicate) => mention("x").and(new FunctionalTermination(predicate)).start();
    const rows = [
      [start(() => assert.fail("boom")).check(say()), /boom/],
      [await start(() => Promise.reject(new Error("boom"))).checkAsync(say()), /boom/],
      [start(() => Promise.reject(new Error("unheard"))).check(say()), /checkAsync/],
    ];
    for (const [stop, words] of rows) {
      assert.equal(verdict(stop), "error by functional");
      assert.match(stop.reason, words);
    }
  });

  test("asynchronous checks are applied in the order they were made", async () => {
    const slow = new FunctionalTermination(async ([{ content }]) => {
      if (content === "slow") await new Promise(setImmediate);
      return content === "last";
    });
    const monitor = slow.start();
    const stops = await Promise.all(["slow", "quick", "last"].map((content) => monitor.checkAsync(say(content))));
    assert.deepEqual(
      stops.map((stop) => stop?.causes[0].messageIndex),
      [undefined, undefined, 2],
    );
  });

  test("a test that never answers is ended by a deadline or by cancel(), and the usage counts", async (t) => {
    const time = virtualTime(t);
    const policy = new FunctionalTermination(() => new Promise(() => {})).or(new haltwise.TimeoutTermination(2));
    const [timed, cancelled] = [policy.start(), policy.start()];
    const stops = Promise.all([
      timed.checkAsync(spend(1, 1)),
      cancelled.checkAsync(say()),
      cancelled.checkAsync(say()),
    ]);
    cancelled.cancel();
    await time.pass(2);
    assert.deepEqual((await stops).map(verdict), ["limit by timeout", "cancelled by cancel", "cancelled by cancel"]);
    assert.deepEqual([timed.usage.inputTokens, await time.pending()], [1, 0]);
  });
});

test("a message with no type is what its fields make it", () => {
  const calls = [{ id: "1", name: "t", arguments: {} }];
  const results = [{ id: "1", name: "t", content: "ok" }];
  const monitor = new haltwise.MaxToolCallTermination(1).or(new haltwise.TextMessageTermination()).start();
  assert.equal(monitor.check({ source: "a", calls }), null);
  assert.equal(verdict(monitor.check({ source: "a", results })), "limit by maxToolCalls");
  const text = () => new haltwise.TextMessageTermination();
  assert.equal(verdict(text().check({ source: "a", content: "Hi", calls: [] })), "completed by textMessage");
  assert.throws(() => text().check({ source: "a", calls, results }), { code: "invalid_message", path: "message.type" });
});

test("an argument too many is refused", () => {
  const rows = [
    ["Handoff", "user", "billing"],
    ["MaxStep", 3, { sources: ["a"] }],
    ["Marker", "DONE", {}, "FINISHED"],
    ["StopMessage", "a"],
    ["External", true],
  ];
  for (const [name, ...args] of rows) {
    const Condition = { ...haltwise }[`${name}Termination`];
    assert.throws(() => new Condition(...args), { code: "invalid_policy", message: /Too many arguments/ });
    assert.ok(new Condition(...args.with(-1, undefined)));
  }
});
