/** A model call's life in a plain loop: its admission, its charge, and the verdict on its response. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as haltwise from "haltwise";
import { stored, verdict } from "../support/monitor.js";

const { CostTermination, IdleTermination, MarkerTermination, MaxStepTermination, TimeoutTermination } = haltwise;
const tokens = (maxTotalTokens) => new haltwise.TokenUsageTermination({ maxTotalTokens });
const used = (inputTokens, outputTokens, more) => ({ inputTokens, outputTokens, ...more });
const reply = (content, usage) => ({ source: "assistant", content, usage });
const calling = (ids, usage) => ({
  type: "tool-call",
  source: "assistant",
  calls: ids.map((id) => ({ id, name: "search", arguments: { id } })),
  usage,
});
const results = (ids) => ({
  type: "tool-result",
  source: "assistant",
  results: ids.map((id) => ({ id, name: "search", content: `Found ${id}.` })),
});
const total = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;
const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-9, `${actual} is not ${expected}`);
const isPending = (promise) => Promise.race([promise.then(() => false), new Promise((r) => setImmediate(r, true))]);
const PRICES = { small: { input: 1000, output: 2000 } };

function onClock(policy, settings) {
  const time = { now: 0 };
  return [policy.start({ ...settings, clock: () => time.now }), time];
}

describe("admission", () => {
  test("a call that cannot fit is not sent, and the limit that refused it is the stop", async () => {
    const monitor = tokens(10_000).start();
    const step = await (await monitor.beginCall({ prompt: "Read it." })).end(calling(["a"], used(100, 15)));
    await step.end(results(["a"]));
    assert.equal(await monitor.beginCall({ prompt: "word ".repeat(200_000) }), null);
    assert.deepEqual([verdict(monitor.stop), total(monitor.usage)], ["limit by tokenUsage", 115]);
    assert.equal(monitor.status().observed, 115);
  });

  test("the cap is what is left after the input, and a cap of your own is only lowered", async () => {
    const capOf = async (policy, request) => (await policy.start().beginCall(request)).maxOutputTokens;
    assert.equal(await capOf(tokens(1000), { inputTokens: 400 }), 600);
    assert.equal(await capOf(tokens(1000), { inputTokens: 400, maxOutputTokens: 900 }), 600);
    assert.equal(await capOf(tokens(1000), { inputTokens: 400, maxOutputTokens: 50 }), 50);
    assert.equal(await capOf(tokens(100_400), { inputTokens: 400 }), 100_000);
    assert.equal(await capOf(tokens(1e6), { inputTokens: 400 }), undefined);
    assert.equal(await capOf(new CostTermination(1, { prices: PRICES }), { model: "small", inputTokens: 400 }), 300);
    assert.equal(await capOf(tokens(1).and(new MarkerTermination("DONE")), { inputTokens: 400 }), undefined);
  });

  test("a call that cannot have its least output is refused", async () => {
    assert.equal(await tokens(1000).start().beginCall({ inputTokens: 990, minOutputTokens: 11 }), null);
    assert.ok(await tokens(1000).start().beginCall({ inputTokens: 990, minOutputTokens: 10 }));
  });

  test("an estimate starts from what the provider last reported, and pads only what is new", async () => {
    const monitor = tokens(100_000).start();
    const prompt = [reply("word ".repeat(1000))];
    const first = await monitor.beginCall({ prompt });
    const padded = 100_000 - first.maxOutputTokens;
    assert.ok(padded > 1000 && padded < 1300, String(padded));
    await first.end(reply("Yes.", used(5000, 0)));
    const second = await monitor.beginCall({ prompt: [...prompt, reply("word ".repeat(100))] });
    const held = 95_000 - second.maxOutputTokens;
    assert.ok(held > 5100 && held < 5140, String(held));
  });

  test("a request that asks for caching holds the price of a write", async () => {
    const capOf = async (mark) => {
      const prompt = { messages: [{ role: "user", content: [{ type: "text", text: "Hi", ...mark }] }] };
      const monitor = new CostTermination(1, { prices: PRICES }).start();
      return (await monitor.beginCall({ model: "small", inputTokens: 400, prompt })).maxOutputTokens;
    };
    const marks = [{}, { cache_control: { type: "ephemeral" } }, { cache_control: { type: "ephemeral", ttl: "1h" } }];
    assert.deepEqual(await Promise.all(marks.map(capOf)), [300, 250, 100]);
  });

  for (const [name, policy, spent, usage, request] of [
    ["tokens", tokens(10_000), total, used(900, 100), { inputTokens: 900, maxOutputTokens: 100 }],
    ["tokens, with no cap", tokens(10_000), total, used(900, 100), { inputTokens: 900 }],
    ["tokens, by estimate", tokens(10_000), total, used(900, 100), { prompt: "word ".repeat(780) }],
    [
      "priced cost",
      new CostTermination(10, { prices: PRICES }),
      ({ cost }) => cost * 1000,
      used(800, 100),
      { model: "small", inputTokens: 800, maxOutputTokens: 100 },
    ],
    ["stated cost", new CostTermination(1), ({ cost }) => cost * 10_000, used(900, 100, { cost: 0.1 }), {}],
  ]) {
    test(`fifty runs at once spend most of their parent's limit on ${name}, and no more`, async () => {
      const parent = policy.start();
      const run = async () => {
        const monitor = parent.child(new MaxStepTermination(3));
        for (let call = await monitor.beginCall(request); call; call = await monitor.beginCall(request)) {
          await new Promise(setImmediate);
          assert.equal(call.signal.aborted, false, "a call that fits is never cut");
          const outputTokens = Math.min(usage.outputTokens, call.maxOutputTokens ?? Infinity);
          await call.end(reply("More.", { ...usage, outputTokens }));
        }
      };
      await Promise.all(Array.from({ length: 50 }, run));
      const share = spent(parent.usage) / 10_000;
      assert.ok(share >= 0.8 && share <= 1 + 1e-9, String(share));
      assert.equal(parent.stop.outcome, "limit");
    });
  }

  test("a call waits for another's hold with the idle clock held, and a timeout ends the wait", async () => {
    const [parent, time] = onClock(tokens(1000));
    const request = { inputTokens: 100, maxOutputTokens: 600 };
    const first = await parent.child().beginCall(request);
    const [patient, hurried] = [parent.child(new IdleTermination(5)), parent.child(new TimeoutTermination(5))];
    const [second, third] = [patient.beginCall(request), hurried.beginCall(request)];
    assert.ok(await isPending(second));
    time.now = 60;
    assert.deepEqual([patient.stop, verdict(hurried.stop), await third], [null, "limit by timeout", null]);
    await first.end(reply("Short.", used(100, 5)));
    assert.equal((await second).maxOutputTokens, 600);
  });

  test("a parent that refuses one call lets the calls that it had room for finish", async () => {
    const parent = tokens(10_000).start();
    const [modest, greedy] = [parent.child(), parent.child()];
    const call = await modest.beginCall({ inputTokens: 100, maxOutputTokens: 100 });
    const { signal } = call;
    assert.equal(await greedy.beginCall({ inputTokens: 50_000 }), null);
    assert.deepEqual([parent.stop, greedy.stop].map(verdict), ["limit by tokenUsage", "cancelled by parent"]);
    await call.end(reply("Paris.", used(100, 2)));
    assert.deepEqual([signal.aborted, verdict((await modest.tryComplete()).stop)], [false, "completed by end"]);
  });

  test("calls that are open at once count against a limit on steps", async () => {
    const monitor = new MaxStepTermination(2).start();
    const [first, second, third] = [monitor.beginCall(), monitor.beginCall(), monitor.beginCall()];
    assert.ok(await isPending(third));
    await (await first).end(reply("One."));
    await (await second).end(reply("Two."));
    assert.deepEqual([await third, verdict(monitor.stop)], [null, "limit by maxSteps"]);
  });

  test("a child that is dropped keeps its hold, and its parent's idle clock, only until its own deadline", async () => {
    const [parent, time] = onClock(tokens(1000).or(new IdleTermination(30)));
    const call = await parent.child(new TimeoutTermination(5)).beginCall({ inputTokens: 100 });
    call.delta("Hello");
    parent.child(new TimeoutTermination(5)).check(calling(["a"], used(0, 0)));
    time.now = 34;
    assert.equal(parent.stop, null);
    assert.equal((await parent.beginCall({ inputTokens: 0 })).maxOutputTokens, 1000 - total(parent.usage));
    time.now = 86_400;
    assert.equal(verdict(parent.stop), "stuck by idle");
    const before = parent.usage;
    assert.equal(call.signal.aborted, true);
    assert.deepEqual(parent.usage, before, "its cut is not charged again");
  });

  test("a run that no limit would ever stop ends after 100 calls", async () => {
    const callsUnder = async (policy, response = () => calling(["a"])) => {
      const monitor = policy.start();
      let calls = 0;
      for (let call = await monitor.beginCall(); call && calls < 250; call = await monitor.beginCall()) {
        calls++;
        await (await call.end(response())).end(response().calls ? results(["a"]) : []);
      }
      return [calls, monitor.stop];
    };
    const [calls, stop] = await callsUnder(new haltwise.MaxMessageTermination(10));
    assert.deepEqual([calls, stop.outcome], [100, "limit"]);
    assert.match(stop.reason, /MaxStepTermination/);
    assert.equal((await callsUnder(new MarkerTermination("DONE"), () => reply("Done, I think.")))[0], 100);
    assert.equal((await callsUnder(new MaxStepTermination(5).and(new MarkerTermination("DONE"))))[0], 100);
    assert.equal((await callsUnder(new MaxStepTermination(150)))[0], 150);
    assert.equal((await callsUnder(new haltwise.MaxToolCallTermination(150)))[0], 150);
    assert.equal((await callsUnder(new haltwise.MaxMessageTermination(150), () => reply("More.")))[0], 150);
    assert.equal((await callsUnder(new TimeoutTermination(3600)))[0], 250);
  });
});

describe("the charge", () => {
  test("two calls from one source each count, whichever ends first", async () => {
    const monitor = tokens(100_000).start();
    const [first, second] = [
      await monitor.beginCall({ inputTokens: 10 }),
      await monitor.beginCall({ inputTokens: 20 }),
    ];
    first.delta("word ".repeat(100));
    second.delta("word ".repeat(50));
    const streamed = monitor.usage.outputTokens;
    await second.end(reply("", used(20, 7)));
    assert.equal(monitor.usage.inputTokens, 30);
    assert.ok(Math.abs(monitor.usage.outputTokens - 7 - (streamed * 2) / 3) < 2);
    await first.end(reply("", used(10, 9)));
    assert.deepEqual(monitor.usage, used(30, 16));
  });

  test("a limit that cuts forty children shows one figure, in tokens and in money", async () => {
    const parent = tokens(1e6)
      .or(new CostTermination(100, { prices: PRICES }), new TimeoutTermination(9))
      .start();
    const children = Array.from({ length: 40 }, () => parent.child());
    const request = { model: "small", inputTokens: 100, maxOutputTokens: 100 };
    const calls = await Promise.all(children.map((child) => child.beginCall(request)));
    const signals = calls.map((call) => call.signal);
    for (const call of calls.slice(20)) call.delta("word ".repeat(10));
    parent.cancel();
    assert.ok(signals.every((signal) => signal.aborted));
    const { usage } = parent;
    assert.deepEqual([usage.inputTokens, usage.outputTokens], [4000, 20 * children[39].usage.outputTokens]);
    near(usage.cost, 4 + usage.outputTokens * 0.002);
    assert.deepEqual(
      parent
        .status()
        .children.slice(0, 2)
        .map(({ observed }) => observed),
      [total(usage), usage.cost],
    );
  });

  test("a stream that ignores its cap is cut at the limit, its input included", async () => {
    const monitor = tokens(200).start();
    const call = await monitor.beginCall({ inputTokens: 150 });
    for (let count = 0; count < 1000 && !call.signal.aborted; count++) call.delta(" word");
    assert.deepEqual([verdict(monitor.stop), total(monitor.usage)], ["limit by tokenUsage", 200]);
    assert.equal(monitor.status().observed, 200);
  });

  test("a cut call pays by what was reported, and its response then corrects that", async () => {
    const prices = { small: { input: 3, output: 15, cachedInput: 0.3 } };
    const parent = new CostTermination(5, { prices }).start();
    const monitor = parent.child();
    const call = await monitor.beginCall({ model: "small", prompt: "A short prompt." });
    call.report({ inputTokens: 100_000, cachedInputTokens: 100_000 });
    call.report({ outputTokens: 10 });
    monitor.cancel();
    near(parent.usage.cost, 0.03 + 10 * 15e-6);
    await call.end(reply("Late.", used(100_000, 20, { cachedInputTokens: 100_000 })));
    near(parent.usage.cost, 0.03 + 20 * 15e-6);
    assert.deepEqual([total(parent.usage), parent.usage.estimated], [100_020, undefined]);
  });

  test("a failed call is no step, and is free unless something came of it", async () => {
    const monitor = new MaxStepTermination(1).start();
    await (await monitor.beginCall({ inputTokens: 50 })).fail();
    assert.deepEqual(monitor.usage, used(0, 0));
    const call = await monitor.beginCall({ inputTokens: 50 });
    call.delta("Hello");
    await call.fail();
    await call.fail();
    await call.end(reply("Too late.", used(1000, 1000)));
    assert.deepEqual([monitor.usage.inputTokens, monitor.stop, monitor.remaining()], [50, null, { steps: 1 }]);
  });

  test("usage of zero is estimated; a stated cost stands, and with no price it costs nothing", async () => {
    for (const [usage, cost] of [
      [used(0, 0), 0],
      [used(0, 0, { cost: 0.25 }), 0.25],
    ]) {
      const monitor = new CostTermination(1).start();
      await (await monitor.beginCall({ inputTokens: 40 })).end(reply("One two three.", usage));
      assert.deepEqual(monitor.usage, used(40, 5, { cost, estimated: true }));
      assert.equal(monitor.stop, null);
    }
  });

  test("a response that is no message is refused, and the call stays open", async () => {
    const monitor = tokens(1000).start();
    const call = await monitor.beginCall({ inputTokens: 5 });
    await assert.rejects(call.end({ content: "No source." }), { code: "invalid_message", path: "response.source" });
    await assert.rejects(call.end(reply("Hi.", used(-1, 0))), { code: "invalid_message" });
    await call.end(reply("Hi.", used(5, 1)));
    assert.deepEqual(monitor.usage, used(5, 1));
    await assert.rejects(monitor.beginCall({ maxTokens: 5 }), { code: "invalid_argument", path: "maxTokens" });
  });

  test("a plain check estimates replies with no usage under a limit on tokens, but not stated zeros", () => {
    const checksUntilStop = (message, policy = tokens(5000)) => {
      const monitor = policy.start();
      return Array.from({ length: 1000 }).findIndex(() => monitor.check(message));
    };
    assert.ok(checksUntilStop(reply("Here is some more text.")) > 5);
    assert.equal(checksUntilStop(reply("Free.", used(0, 0))), -1);
    const fromAutoGen = haltwise.toMessages({ type: "TextMessage", source: "a", content: "Hi", models_usage: null });
    assert.equal(checksUntilStop(fromAutoGen), -1);
    assert.equal(new CostTermination(1).start().check(reply("Unpriced.")).outcome, "error");
    const unlimited = new MaxStepTermination(5).start();
    unlimited.check(reply("Nothing needs this counted."));
    assert.deepEqual(unlimited.usage, used(0, 0));
  });
});

describe("prices", () => {
  const costOf = (usage, price = { input: 2, output: 10 }, name = "m") => {
    const monitor = new CostTermination(1e9).start({ pricing: { [name]: price } });
    return monitor.addUsage({ model: "m", ...usage }) ?? monitor.usage.cost;
  };

  test("cache writes have a usual price; audio and searches with none are an error that names the key", () => {
    near(costOf(used(1e6, 0, { cacheWriteTokens: 1e6 })), 2.5);
    near(costOf(used(1e6, 0, { cacheWriteTokens: 1e6, cacheWrite1hTokens: 5e5 })), 3.25);
    const all = { input: 2, output: 10, audioInput: 40, audioOutput: 80, webSearch: 0.01 };
    near(costOf(used(2e6, 2e6, { audioInputTokens: 1e6, audioOutputTokens: 1e6, webSearches: 5 }), all), 132.05);
    assert.match(costOf(used(9, 9, { audioInputTokens: 1 })).reason, /"m" has no audioInput/);
    assert.match(costOf(used(9, 9, { webSearches: 1 })).reason, /has no webSearch/);
  });

  test("an entry serves routers' and clouds' names for its model, and no other model", () => {
    const costAs = (model) => costOf(used(1e6, 0, { model }), undefined, "claude-sonnet-4-5");
    for (const model of [
      "claude-sonnet-4-5@20250929",
      "anthropic/claude-sonnet-4-5",
      "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    ])
      assert.equal(costAs(model), 2, model);
    for (const model of ["claude-sonnet-4-5-1", "my-claude-sonnet-4-5", "claude-sonnet-4"])
      assert.equal(costAs(model).outcome, "error", model);
  });

  test("a function prices children's calls too, cuts in mid-stream, and may call back in", async () => {
    const pricing = ({ inputTokens, outputTokens }) => {
      assert.equal(parent.stop, null);
      return inputTokens * 0.001 + outputTokens * 0.01;
    };
    const parent = new CostTermination(1, { prices: { small: { input: 0, output: 0 } } }).start({ pricing });
    const monitor = parent.child();
    await (await monitor.beginCall({ model: "small", inputTokens: 100 })).end(reply("Hi.", used(100, 10)));
    near(parent.usage.cost, 0.2);
    const call = await monitor.beginCall({ inputTokens: 300 });
    assert.equal(call.maxOutputTokens, 50);
    for (let count = 0; count < 1000 && !call.signal.aborted; count++) call.delta(" word");
    assert.equal(verdict(parent.stop), "limit by cost");
    near(parent.usage.cost, 1);
  });

  test("a function that throws or returns nonsense is an error, and one that does not know is one under a limit", () => {
    const outcomeWith = (pricing, policy = new CostTermination(1)) =>
      policy.start({ pricing }).addUsage(used(1, 1))?.outcome;
    for (const pricing of [() => null, () => Number.NaN, () => -1, () => assert.fail("No table.")])
      assert.equal(outcomeWith(pricing), "error");
    assert.equal(
      outcomeWith(() => null, tokens(100)),
      undefined,
    );
  });

  test("a snapshot opens under other prices, and what was spent stands", () => {
    const first = new CostTermination(10, { prices: PRICES }).start();
    first.addUsage(used(1000, 0, { model: "small" }));
    const prices = { small: { input: 5000, output: 1 }, large: { input: 1, output: 1 } };
    const second = new CostTermination(10, { prices }).start({ snapshot: stored(first.snapshot()) });
    second.addUsage(used(1000, 0, { model: "small" }));
    assert.deepEqual([second.usage.cost, second.remaining()], [6, { cost: 4 }]);
  });
});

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
