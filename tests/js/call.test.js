/** A model call's life in a plain loop: its admission, its charge and its price. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as haltwise from "haltwise";
import { CostTermination, IdleTermination, MarkerTermination, MaxStepTermination, TimeoutTermination } from "haltwise";
import { calling, isPending, near, onClock, PRICES, reply, results, tokens, total, used } from "../support/call.js";
import { stored, verdict } from "../support/monitor.js";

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
