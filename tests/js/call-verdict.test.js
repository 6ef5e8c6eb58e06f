/** What a monitor makes of a model call's response, in a plain loop. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as haltwise from "haltwise";
import { CostTermination, IdleTermination, MarkerTermination, MaxStepTermination, TimeoutTermination } from "haltwise";
import { calling, near, onClock, reply, results, tokens, total, used } from "../support/call.js";
import { stored, verdict } from "../support/monitor.js";

describe("the verdict", () => {
  const finishWith = async (policy, response, options) => {
    const monitor = policy.start();
    await (await monitor.beginCall()).end(response, options);
    return (await monitor.tryComplete()).stop;
  };

  test("a limit that text has just reached is the outcome only if another call is wanted", async () => {
    assert.equal(verdict(await finishWith(new MaxStepTermination(1), reply("Paris."))), "completed by end");
    const monitor = new MaxStepTermination(1).start();
    await (await monitor.beginCall()).end(reply("Paris."));
    assert.deepEqual([monitor.stop, await monitor.beginCall()], [null, null]);
    assert.equal(verdict(monitor.stop), "limit by maxSteps");
  });

  test("a model that stops without the marker or the declaration has failed", async () => {
    const stop = await finishWith(new MarkerTermination("DONE"), reply("I will fetch it now."));
    assert.equal(verdict(stop), "failed by end");
    assert.match(stop.reason, /DONE/);
    assert.equal((await finishWith(new haltwise.CompletionTermination(), reply("Bye."))).outcome, "failed");
    assert.equal(
      verdict(await finishWith(new MarkerTermination("DONE"), reply("Paris.\nDONE"))),
      "completed by marker",
    );
  });

  for (const [outcome, words] of Object.entries({
    completed: ["stop", "end_turn", "STOP", "something_new"],
    limit: ["length", "MAX_TOKENS", "max_output_tokens"],
    failed: [
      "refusal",
      "content-filter",
      "SAFETY",
      "RECITATION",
      "MALFORMED_FUNCTION_CALL",
      "schema_enforcement_failed",
    ],
    error: ["failed", "abort", "error"],
  })) {
    test(`a response that ends with ${words.join(", ")} is ${outcome}`, async () => {
      for (const finishReason of words) {
        for (const policy of [
          new MaxStepTermination(9),
          new haltwise.TextMessageTermination({ source: "assistant" }),
        ]) {
          const stop = await finishWith(policy, reply("The answer is"), { finishReason });
          assert.equal(stop.outcome, outcome, finishReason);
          assert.equal(stop.reason.includes(finishReason), outcome !== "completed");
        }
        const step = await (await tokens(1e6).start().beginCall()).end(calling(["a"]), { finishReason });
        assert.equal(step.refusal("a") === undefined, outcome === "completed", finishReason);
      }
    });
  }

  test("a paused response is sent back, and is never completion", async () => {
    const monitor = new haltwise.TextMessageTermination({ source: "assistant" }).start();
    await (await monitor.beginCall()).end(reply("Searching."), { finishReason: "pause_turn" });
    assert.match((await monitor.tryComplete()).feedback, /Carry on/);
    await (await monitor.beginCall()).end(reply("Paris."), { finishReason: "end_turn" });
    assert.equal(verdict(monitor.stop), "completed by textMessage");
  });

  test("tool calls beyond a limit, and copies of one call, are refused", async () => {
    const refused = async (policy, response) => {
      const step = await (await policy.start().beginCall()).end(response);
      return response.calls.filter(({ id }) => step.refusal(id)).length;
    };
    const ids = Array.from({ length: 60 }, (_, index) => `call${index}`);
    const copies = { ...calling([]), calls: ids.map((id) => ({ id, name: "search", arguments: {} })) };
    assert.equal(await refused(new haltwise.MaxToolCallTermination(1), calling(ids.slice(0, 5))), 4);
    assert.equal(await refused(new haltwise.RepetitionTermination(), copies), 60);
    assert.equal(await refused(new haltwise.RepetitionTermination(), calling(ids)), 0);
  });

  test("a response counts while its tool runs, and a slow tool is not idle", async () => {
    const [monitor, time] = onClock(new TimeoutTermination(60).or(new IdleTermination(5)));
    const step = await (await monitor.beginCall()).end(calling(["a", "b"], used(5000, 50)));
    time.now = 30;
    assert.deepEqual([step.refusal("a"), monitor.stop], [undefined, null]);
    time.now = 61;
    assert.match(step.refusal("b"), /has stopped/);
    assert.deepEqual([verdict(await step.end(results(["a"]))), total(monitor.usage)], ["limit by timeout", 5050]);
  });

  test("a reply counts when it arrives, however long a test of it takes", async () => {
    let answer;
    const slow = new haltwise.FunctionalTermination(
      () =>
        new Promise((resolve) => {
          answer = resolve;
        }),
    );
    const [parent, time] = onClock(new IdleTermination(1));
    const monitor = parent.child(slow.or(new IdleTermination(0.3)));
    const checked = monitor.checkAsync(reply("Paris.", used(10, 2)));
    time.now = 7;
    assert.deepEqual([monitor.stop, parent.stop, parent.usage], [null, null, used(10, 2)]);
    answer(true);
    assert.equal(verdict(await checked), "completed by functional");
  });

  test("the model is warned of a loop once, and again if that call failed", async () => {
    const monitor = new haltwise.LoopTermination({ repeats: 4 }).start();
    const notes = [];
    for (let call = await monitor.beginCall(); call; call = await monitor.beginCall()) {
      notes.push(call.notes.length);
      if (notes.join("") === "00001") await call.fail();
      else await (await call.end(calling(["a"]))).end(results(["a"]));
    }
    assert.deepEqual([notes.join(""), verdict(monitor.stop)], ["000011", "stuck by loop"]);
  });

  test("a paid tool does not hide how much the next call will cost", async () => {
    const monitor = new CostTermination(1).start();
    let call = await monitor.beginCall({ wrapUp: true });
    for (; !call.wrapUp; call = await monitor.beginCall({ wrapUp: true })) {
      const step = await call.end(calling(["a"], used(10, 10, { cost: 0.3 })));
      monitor.addUsage(used(0, 0, { cost: 0.001 }));
      await step.end(results(["a"]));
    }
    await call.end(reply("My answer.", used(10, 10, { cost: 0.3 })));
    near(monitor.usage.cost, 0.902);
    assert.match(monitor.stop.reason, /Wrapped up/);
  });

  test("a run that was saved with a wrap-up planned is owed none when it resumes without", async () => {
    const policy = new haltwise.MaxToolCallTermination(2);
    const first = policy.start();
    await (await (await first.beginCall({ wrapUp: true })).end(calling(["a", "b"]))).end(results(["a", "b"]));
    assert.equal(first.stop, null);
    assert.equal(await policy.start({ snapshot: stored(first.snapshot()) }).beginCall(), null);
  });

  test("resuming lifts a stop for silence", () => {
    const policy = new IdleTermination(5);
    const [monitor, time] = onClock(policy);
    time.now = 6;
    assert.equal(verdict(monitor.stop), "stuck by idle");
    assert.equal(onClock(policy, { snapshot: stored(monitor.snapshot()) })[0].stop, null);
  });

  test("what remains is the tightest of the run's limits and of those that it shares", () => {
    const [parent, time] = onClock(tokens(500).or(new MaxStepTermination(1), new TimeoutTermination(60)));
    const monitor = parent.child(tokens(900).or(new MaxStepTermination(5), new haltwise.MaxToolCallTermination(3)));
    monitor.check(calling(["a"], used(90, 10)));
    time.now = 15;
    assert.deepEqual(monitor.remaining(), { steps: 4, toolCalls: 2, tokens: 400, seconds: 45 });
  });
});

describe("a pricing function", () => {
  const table = { small: { input: 1000, output: 1000 } };
  const pricing = (usage) => (total(usage) * table[usage.model].input) / 1e6;

  test("is told the model that the source used last", async () => {
    const monitor = new CostTermination(1).start({ pricing });
    await (await monitor.beginCall({ model: "small" })).end(reply("One.", used(5, 5)));
    await (await monitor.beginCall()).end(reply("Two.", used(5, 5)));
    assert.equal(monitor.stop, null);
    near(monitor.usage.cost, 0.02);
  });

  test("prices a model that only a report or a usage of zeros names, as a table does", async () => {
    const known = (usage) => (usage.model ? pricing(usage) : null);
    for (const prices of [known, { ...table, tiny: { input: 1, output: 1 } }]) {
      const [ended, cut] = [1, 2].map(() => new CostTermination(1).start({ pricing: prices }));
      const zeros = reply("", used(0, 0, { model: "small" }));
      await (await ended.beginCall({ inputTokens: 400 })).end(zeros, { finishReason: null });
      (await cut.beginCall({ inputTokens: 400 })).report({ model: "small" });
      cut.cancel();
      for (const monitor of [ended, cut]) near(monitor.usage.cost, 0.4);
    }
  });

  test("caps and cuts a stream that has no call, as a table does", () => {
    for (const prices of [pricing, table]) {
      const monitor = new CostTermination(0.1).start({ pricing: prices });
      assert.equal(monitor.delta({ source: "assistant", text: "Hello" }), null);
      monitor.check(reply("Hello.", used(10, 10, { model: "small" })));
      assert.equal(monitor.advise().maxOutputTokens, 80);
      assert.equal(verdict(monitor.delta({ source: "assistant", text: "word ".repeat(200) })), "limit by cost");
    }
  });
});

describe("what is left unsaid", () => {
  test("a call with no prompt is sized by the messages that the run has seen", async () => {
    const monitor = tokens(10_000).start();
    const step = await (await monitor.beginCall()).end(calling(["a"], used(100, 15)));
    await step.end({ ...results([]), results: [{ id: "a", name: "search", content: "word ".repeat(200_000) }] });
    assert.equal(await monitor.beginCall(), null);
    assert.deepEqual([verdict(monitor.stop), total(monitor.usage)], ["limit by tokenUsage", 115]);
  });

  test("calls that name no model keep a shared limit on cost, whatever else the table lists", async () => {
    const pricing = { tiny: { input: 1, output: 1 }, large: { input: 1000, output: 1000 } };
    const parent = new CostTermination(10).start({ pricing });
    const run = async () => {
      const call = await parent.child().beginCall({ inputTokens: 500, maxOutputTokens: 500 });
      await new Promise(setImmediate);
      await call?.end(reply("Hello.", used(500, 500, { model: "large" })));
    };
    await Promise.all(Array.from({ length: 50 }, run));
    near(parent.usage.cost, 10);
  });

  test("a response that states only its output keeps the input that was reported", async () => {
    const monitor = tokens(10_000).start();
    const call = await monitor.beginCall();
    call.report({ inputTokens: 700, cachedInputTokens: 600, outputTokens: 1 });
    await call.end(reply("Hello.", used(0, 30)));
    assert.deepEqual(monitor.usage, used(700, 30, { cachedInputTokens: 600 }));
  });

  test("a screenshot in a result adds what a picture costs to a checked reply's estimate", () => {
    const data = Buffer.alloc(500_000, "screenshot").toString("base64");
    const inputAfter = (content) => {
      const monitor = tokens(1e6).start();
      monitor.check([{ ...results([]), results: [{ id: "a", name: "look", content }] }, reply("I see.")]);
      return monitor.usage.inputTokens;
    };
    for (const content of [`data:image/png;base64,${data}`, [{ type: "image", data, mimeType: "image/png" }]]) {
      assert.ok(inputAfter(content) > 1000 && inputAfter(content) < 5000, `${inputAfter(content)} tokens`);
    }
    assert.ok(inputAfter("Some Words. ".repeat(40_000)) > 100_000);
  });

  test("a total has no cache writes, audio or searches while they are zero", () => {
    const monitor = tokens(100).start();
    monitor.addUsage(used(5, 5, { cacheWriteTokens: 0, audioInputTokens: 0, webSearches: 0 }));
    assert.deepEqual(monitor.usage, used(5, 5));
  });
});
