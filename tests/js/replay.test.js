import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CostTermination,
  FunctionalTermination,
  IdleTermination,
  LoopTermination,
  MaxStepTermination,
  TextMentionTermination,
  TimeoutTermination,
  TokenUsageTermination,
} from "haltwise";
import { readRuns, replay, tune } from "haltwise/replay";
import { recorded, tunable } from "../support/recorded.js";

describe("replay", () => {
  test("says where each run would have stopped, and adds up what was cut and saved", () => {
    const given = [
      recorded("stuck", "failure", 10, 0),
      recorded("fine", "success", 5),
      recorded("at the end", "success", 4, 0),
      recorded("unlucky", "success", 6, 1),
      recorded("unjudged", undefined, 2),
    ];
    const before = structuredClone(given);
    const { runs, summary } = replay(new LoopTermination(), given);
    assert.deepEqual(
      runs.map((run) => [run.id, run.outcome, run.steps, run.stoppedAfterStep, run.cut, run.tokensSaved]),
      [
        ["stuck", "failure", 10, 4, true, 600],
        ["fine", "success", 5, null, false, 0],
        ["at the end", "success", 4, 4, false, 0],
        ["unlucky", "success", 6, 5, true, 100],
        ["unjudged", "unknown", 2, null, false, 0],
      ],
    );
    assert.deepEqual([runs[0].stop.causes[0].messageIndex, runs[1].stop], [8, null]);
    assert.deepEqual(summary, {
      runs: 5,
      estimated: false,
      notJudged: 0,
      good: { runs: 3, cut: 1, steps: 15, stepsSaved: 1, tokens: 1500, tokensSaved: 100 },
      failed: { runs: 1, cut: 1, steps: 10, stepsSaved: 6, tokens: 1000, tokensSaved: 600 },
      unknown: { runs: 1, cut: 0, steps: 2, stepsSaved: 0, tokens: 200, tokensSaved: 0 },
    });
    assert.deepEqual(given, before);
  });

  test("a stop because the policy cannot judge is no cut and no saving", () => {
    const judge = (policy) => {
      const { runs, summary } = replay(policy, [recorded("a", "failure", 5)]);
      const [{ stop, stoppedAfterStep, cut, tokensSaved }] = runs;
      return [stop.outcome, stoppedAfterStep, cut, tokensSaved, summary.failed.cut, summary.notJudged];
    };
    const broken = new FunctionalTermination(() => assert.fail());
    assert.deepEqual(judge(new CostTermination(1)), ["error", 1, false, 0, 0, 1]);
    assert.deepEqual(judge(broken), ["error", 0, false, 0, 0, 1]);
  });

  test("a stop on the task is after step 0", () => {
    const [run] = replay(new TextMentionTermination("Find"), [recorded("a", "success", 2)]).runs;
    assert.deepEqual([run.stoppedAfterStep, run.tokensSaved], [0, 200]);
  });

  test("a system prompt is not checked, as in a live run, and keeps its place among the messages", () => {
    const messages = ["system", "user", "assistant", "assistant"].map((role, n) => ({
      role,
      content: n % 2 ? "Go on." : "DONE",
    }));
    const [run] = replay(new TextMentionTermination("DONE"), [messages]).runs;
    assert.deepEqual([run.stoppedAfterStep, run.stop.causes[0].messageIndex], [1, 2]);
  });

  test("a count of tokens that is NaN is estimated, and the other is kept", () => {
    const withInput = (prompt_tokens) => ({
      usage: { prompt_tokens, completion_tokens: 700 },
      messages: [
        { role: "user", content: "word ".repeat(100) },
        { role: "assistant", content: "Hi", usage: { prompt_tokens, completion_tokens: 700 } },
      ],
    });
    const fromPython = readRuns(JSON.stringify(withInput(Number.NaN)).replaceAll("null", "NaN"));
    for (const { estimated, tokens } of replay(new LoopTermination(), [...fromPython, withInput(Number.NaN)]).runs) {
      assert.ok(estimated && tokens > 770 && tokens < 830, `${tokens}`);
    }
    assert.throws(() => replay(new LoopTermination(), [withInput(-1)]), /prompt_tokens/);
  });

  test("a run with no text is no loop, but blank replies to a question are one", () => {
    const blanks = Array(8).fill({ role: "assistant", content: "" });
    const { runs } = replay(new LoopTermination(), [blanks, [{ role: "user", content: "Well?" }, ...blanks]]);
    assert.deepEqual(
      runs.map((run) => [run.cut, run.notJudged]),
      [
        [false, ["loop"]],
        [true, []],
      ],
    );
  });

  test("estimates missing usage from all that a step was sent, and says so", () => {
    const messages = Array.from({ length: 10 }, () => ({ source: "ada", content: "word ".repeat(100) }));
    const { runs, summary } = replay(new TokenUsageTermination({ maxTotalTokens: 800 }), [messages]);
    assert.deepEqual([runs[0].stoppedAfterStep, runs[0].estimated, summary.estimated], [4, true, true]);
    assert.ok(runs[0].tokens > 4500 && runs[0].tokens < 6500, `${runs[0].tokens}`);
    assert.ok(messages.every((message) => !message.usage));
  });

  test("a call that cannot fit is not made, and one that just fits is", () => {
    const judge = (policy) => replay(policy, [recorded("a", "failure", 5)]).runs[0];
    const after = [90, 91, 290, 291].map((max) => judge(new TokenUsageTermination({ maxTotalTokens: max })));
    assert.deepEqual(
      after.map((run) => [run.stoppedAfterStep, run.tokensSaved, run.stop.causes[0].observed]),
      [
        [0, 500, 0],
        [1, 400, 100],
        [2, 300, 200],
        [3, 200, 300],
      ],
    );
    const priced = { ...recorded("a", "failure", 5), model: "small" };
    const [run] = replay(new CostTermination(250, { prices: { small: { input: 1e6, output: 1e6 } } }), [priced]).runs;
    assert.deepEqual([run.stoppedAfterStep, run.stop.outcome], [2, "limit"]);
  });

  test("a run of any length is played to its end, and a reply that used no tokens stays free", () => {
    assert.equal(replay(new LoopTermination(), [recorded("a", "success", 250)]).runs[0].stop, null);
    const free = Array(3).fill({
      source: "ada",
      content: "word ".repeat(50),
      usage: { inputTokens: 0, outputTokens: 0 },
    });
    assert.equal(replay(new TokenUsageTermination({ maxTotalTokens: 5 }), [free]).runs[0].stop, null);
  });

  test("a test of your own starts afresh on each run", () => {
    const fifth = new FunctionalTermination((_, state) => ++state.checks === 5, { state: { checks: 0 } });
    const { runs } = replay(fifth, [recorded("a", "success", 5), recorded("b", "success", 5)]);
    assert.deepEqual(
      runs.map((run) => run.stoppedAfterStep),
      [2, 2],
    );
  });

  test("judges time by timestamps in any usual form, and otherwise says that it did not", () => {
    const policy = new TimeoutTermination(35).or(new IdleTermination(60).and(new MaxStepTermination(1)));
    const stamped = (stamp) =>
      recorded("a", "failure", 5).messages.map((message, n) => ({ ...message, ...stamp(1.7e9 + 10 * n) }));
    const { runs, summary } = replay(policy, [
      stamped((seconds) => ({ timestamp: seconds })),
      stamped((seconds) => ({ timestamp: seconds * 1000 })),
      stamped((seconds) => ({ created_at: new Date(seconds * 1000).toISOString() })),
      stamped(() => ({ timestamp: "01/02/2024" })),
      stamped(() => ({})),
    ]);
    const [judged, notJudged] = [
      [2, []],
      [null, ["timeout", "idle"]],
    ];
    assert.deepEqual(
      runs.map((run) => [run.stoppedAfterStep, run.notJudged]),
      [judged, judged, judged, notJudged, notJudged],
    );
    assert.equal(summary.notJudged, 2);
  });

  test("a tool that takes long is not idleness", () => {
    const messages = recorded("a", "failure", 2).messages.map((message, n) => ({
      ...message,
      timestamp: [0, 1, 500, 501, 502][n],
    }));
    assert.equal(replay(new IdleTermination(60), [messages]).runs[0].stop, null);
  });

  describe("a wait of ten minutes", () => {
    const policy = new TimeoutTermination(60).or(new IdleTermination(60));
    const [user, agent] = ["user", "assistant"].map((role) => (timestamp) => ({ role, content: "Hi", timestamp }));
    const around = (message, end = 610) => [user(0), agent(5), message, agent(end)];
    const judge = (run, condition = policy) => replay(condition, [run]).runs[0];

    test("is not charged if it is a person's", () => {
      const approval = { role: "tool", content: [{ type: "tool-approval-response", approved: true }], timestamp: 605 };
      for (const message of [user(605), user(undefined), { ...user(605), name: "bob" }, approval]) {
        const { stop, notJudged } = judge(around(message));
        assert.deepEqual([stop, notJudged], [null, []]);
      }
      const cut = [659, 661].map((end) => judge(around(user(605), end), new TimeoutTermination(60)).cut);
      assert.deepEqual(cut, [false, true]);
      assert.deepEqual(judge([user(0), agent(), user(605), agent()]).notJudged, ["timeout", "idle"]);
    });

    test("is charged if it is an environment's", () => {
      for (const run of [
        around({ ...user(605), name: "environment" }),
        around({ ...user(605), content: "Observation: nothing" }),
        around({ ...user(605), content: [{ type: "tool_result", tool_use_id: "1" }, "Go on."] }),
        { trajectory_format: "mini-swe-agent-1", messages: around(user(605)) },
      ]) {
        assert.equal(judge(run).stoppedAfterStep, 1);
      }
    });
  });

  test("refuses bad arguments by name", () => {
    const policy = new LoopTermination();
    assert.throws(() => replay({ type: "loop" }, []), { path: "condition" });
    assert.throws(() => replay(policy, "[]"), { path: "runs" });
    assert.throws(() => replay(policy, [[], { messages: [{ role: "critic" }] }]), { path: "runs[1].messages[0].role" });
  });
});

describe("tune", () => {
  test("joins limits, and replaying the policy gives the score that it states", () => {
    const runs = tunable(200);
    const { policy, fitted, crossValidated, enoughGoodRuns, warnings } = tune(runs);
    assert.deepEqual(policy.toJSON(), {
      type: "or",
      conditions: [
        { type: "maxSteps", max: 10 },
        { type: "loop", repeats: 2 },
      ],
    });
    const { good, failed, unknown } = replay(policy, runs).summary;
    assert.deepEqual({ good, failed, unknown }, fitted);
    assert.deepEqual([crossValidated.good.runs, crossValidated.good.cut, enoughGoodRuns, warnings], [200, 0, true, []]);
  });

  test("the order of the runs changes nothing", () => {
    const runs = tunable(25).map((run, n) => (n < 25 ? recorded(run.id, "success", 1 + ((n * n) % 17)) : run));
    const [forward, backward] = [runs, runs.toReversed()].map((order) => JSON.stringify(tune(order)));
    assert.equal(forward, backward);
  });

  test("a token limit scores as it replays", () => {
    const runs = tunable(30);
    for (const { usage } of runs.slice(30).flatMap((run) => run.messages)) if (usage) usage.prompt_tokens = 700;
    const { policy, fitted } = tune(runs);
    assert.deepEqual(policy.toJSON(), { type: "tokenUsage", maxTotalTokens: 1001 });
    assert.deepEqual(replay(policy, runs).summary.failed, fitted.failed);
  });

  test("whatever the sizes of the calls, the policy scores as it replays", () => {
    let limited = 0;
    for (let seed = 1; seed <= 12; seed++) {
      const size = (n) => 1 + ((n * n * seed + 31 * n) % 400);
      const runs = tunable(20).map((run, at) => {
        for (const [n, { usage }] of run.messages.entries()) {
          if (usage)
            Object.assign(usage, { prompt_tokens: size(n + at) * (at < 20 ? 1 : 3), completion_tokens: size(n) });
        }
        return run;
      });
      const { policy, fitted } = tune(runs, { maxFalseStops: 0.2 });
      const { good, failed, unknown } = replay(policy, runs).summary;
      assert.deepEqual({ good, failed, unknown }, fitted, `seed ${seed}`);
      if (JSON.stringify(policy).includes("tokenUsage")) limited++;
    }
    assert.ok(limited >= 6, `only ${limited} policies limit tokens`);
  });

  test("chooses the detector that tells failed runs from good ones, and scores as it replays", () => {
    const spoilers = {
      loop: ({ results }) => results && Object.assign(results[0], { content: "Permission denied" }),
      toolErrors: ({ results }, n) => results && Object.assign(results[0], { content: `Full: ${n}`, isError: true }),
      repetition: (message) => message.calls && Object.assign(message, { content: "I will try again now. ".repeat(9) }),
    };
    for (const [type, spoil] of Object.entries(spoilers)) {
      const outcomes = [...Array(20).fill("success"), "failure", "failure"];
      const runs = readRuns(JSON.stringify(outcomes.map((outcome, n) => recorded(`${n}`, outcome, 10))));
      for (const { messages } of runs.slice(20)) messages.forEach(spoil);
      const { policy, fitted, crossValidated } = tune(runs);
      assert.equal(policy.toJSON().type, type);
      assert.deepEqual(replay(policy, runs).summary.failed, fitted.failed);
      assert.deepEqual([crossValidated.good.cut, crossValidated.failed.cut], [0, 2]);
    }
  });

  test("says plainly when there are too few good runs", () => {
    const { enoughGoodRuns, warnings, fitted } = tune(tunable(19), { maxFalseStops: 0.01 });
    assert.deepEqual([enoughGoodRuns, fitted.good.cut], [false, 0]);
    assert.match(warnings[0], /Too few good runs.*1 in 20.*99 good runs/);
    assert.equal(tune(tunable(19), { maxFalseStops: 0.05 }).enoughGoodRuns, true);
  });

  test("refuses runs without a good one, and a share that is none", () => {
    assert.throws(() => tune(tunable(0)), { name: "HaltwiseError", message: /no run has the outcome "success"/ });
    for (const maxFalseStops of [-0.1, 5, Number.NaN, "1%"]) {
      assert.throws(() => tune(tunable(5), { maxFalseStops }), { path: "maxFalseStops" });
    }
  });
});
