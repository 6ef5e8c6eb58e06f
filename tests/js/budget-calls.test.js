/** Model calls on budgets: what is admitted, what waits, and what is charged. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate as nextTask } from "node:timers/promises";
import { IdleTermination, MarkerTermination } from "haltwise";
import { Budget } from "haltwise/budget";
import { begin, billOf, burst, callsOf, pricing, response, start } from "../support/budget.js";
import { tokensOf, warningsOf, watchedStore } from "../support/budget-store.js";
import { isPending } from "../support/call.js";
import { verdict, virtualTime } from "../support/monitor.js";
import { seeded } from "../support/random.js";

const spend = async (account, tokens) => start([account]).addUsage({ inputTokens: tokens, outputTokens: 0, cost: 0 });

describe("admission", () => {
  for (const [limit, unit, most] of [
    ["maxCost", "cost", 0.1],
    ["maxTokens", "tokens", 40_000],
    ["maxCalls", "calls", 25],
  ]) {
    test(`a new user's first burst spends nearly all of ${limit}, and needs no timer to do so`, async () => {
      const { account } = watchedStore({ [limit]: most }, { pollSeconds: 3600, waitSeconds: 3600 });
      const result = await burst([account], { runs: 50 });
      const { spent, held } = await account.read();
      assert.deepEqual([spent, held.calls, result.endings], [billOf([result]), 0, ["limit budget"]]);
      assert.ok(spent[unit] >= 0.9 * most && spent[unit] <= most, `${spent[unit]}`);
    });
  }

  test("the cap is lowered to what is left, and below 256 tokens the run stops with the budget's name", async () => {
    const { account } = watchedStore({ maxTokens: 3000 });
    const monitor = start([account]);
    await (await begin(monitor)).end(response(1000, 500));
    const last = await begin(monitor);
    assert.equal(last.maxOutputTokens, 500);
    await last.end(response(1000, 245));
    assert.equal(await begin(monitor, { inputTokens: 0 }), null);
    const [{ name, limit, observed }] = monitor.stop.causes;
    assert.deepEqual([verdict(monitor.stop), name, limit, observed], ["limit by budget", "daily", 3000, 2745]);
    assert.equal((await begin(start([account]), { inputTokens: 0, minOutputTokens: 10 })).maxOutputTokens, 255);
  });

  test("ten calls of 0.10 fit a limit of 1", async () => {
    const monitor = start([watchedStore({ maxCost: 1 }).account], { pricing: () => 0.1 });
    for (let count = 0; count < 10; count++) await (await begin(monitor)).end(response(1, 1));
    assert.equal(await begin(monitor), null);
  });

  test("a call that is a billionth too dear is refused or shortened, however large the limit", async () => {
    for (const maxCost of [2, 500, 1e6]) {
      const { account, network } = watchedStore({ maxCost });
      start([account]).addUsage({ inputTokens: 0, outputTokens: 0, cost: maxCost - 0.005 + 1e-9 });
      const call = await begin(start([account]));
      assert.ok(call.maxOutputTokens < 1000 && call.maxOutputTokens > 500, `${call.maxOutputTokens}`);
      await call.fail();
      const flat = start([account], { pricing: () => 0.005 });
      assert.deepEqual([await begin(flat), verdict(flat.stop)], [null, "limit by budget"]);
      assert.ok(network.sent.length < 8, `${network.sent.length}`);
    }
  });

  test("at any price, calls that use their whole cap never pass the limit", async () => {
    const random = seeded(3);
    for (let round = 0; round < 60; round++) {
      const [maxCost, scripted] = [10 ** (random() * 8 - 3), {}];
      for (const key of ["input", "output"]) scripted[key] = (0.1 + random()) * maxCost * 100;
      const { account } = watchedStore({ maxCost });
      const run = async () => {
        const monitor = start([account], { pricing: { scripted } });
        for await (const call of callsOf(monitor, { minOutputTokens: 1, inputTokens: 7 })) {
          await call.end(response(7, call.maxOutputTokens));
        }
        return verdict(monitor.stop);
      };
      assert.deepEqual(await Promise.all([run(), run()]), ["limit by budget", "limit by budget"]);
      const { cost } = (await account.read()).spent;
      assert.ok(cost <= maxCost && cost > 0.99 * maxCost, `${cost} of ${maxCost}`);
    }
  });

  test("a spent account costs each run that it refuses one round trip", async () => {
    const { account, network } = watchedStore({ maxTokens: 100 });
    await spend(account, 100);
    const monitor = start([account]);
    await begin(monitor, { inputTokens: 10 });
    await monitor.settled;
    assert.deepEqual(network.sent, ["settle", "reserve"]);
  });

  test("a budget with no limits counts, sends no cap, and does not excuse an endless run", async () => {
    const { account } = watchedStore({});
    const monitor = new MarkerTermination("DONE").start({ budgets: [account], pricing });
    for await (const call of callsOf(monitor, { maxOutputTokens: undefined })) {
      assert.equal(call.maxOutputTokens, undefined);
      await call.end(response(1000, 0));
    }
    assert.deepEqual([verdict(await monitor.settled), monitor.remaining()], ["limit by end", {}]);
    assert.deepEqual((await account.read()).spent, { cost: 0.1, tokens: 100_000, calls: 100 });
  });

  test("a budget on cost ends an endless run if its calls cost something, and the backstop does if not", async () => {
    for (const [price, expected] of [
      [0.008, "limit by budget"],
      [0, "limit by end"],
    ]) {
      const budgets = [watchedStore({ maxCost: 1 }).account];
      const monitor = new MarkerTermination("DONE").start({ budgets, pricing: () => price });
      for await (const call of callsOf(monitor)) {
        await call.end(response(1, 1));
        assert.ok(monitor.usage.inputTokens < 200);
      }
      assert.equal(verdict(monitor.stop), expected);
    }
  });

  test("the last affordable call is the wrap-up, and the run stops on it", async () => {
    for (const limits of [{ maxCalls: 3 }, { maxTokens: 4400 }, { maxCost: 0.0055 }]) {
      const monitor = start([watchedStore(limits).account]);
      const wrapUps = [];
      for await (const call of callsOf(monitor, { wrapUp: true })) {
        wrapUps.push(call.wrapUp);
        await call.end(response(1000, 100));
      }
      assert.deepEqual([wrapUps, verdict(monitor.stop)], [[false, false, true], "limit by budget"]);
      assert.match(monitor.stop.reason, /final answer/);
    }
  });

  test("remaining() is as last heard, and each run is warned once at warnAt", async () => {
    const { account } = watchedStore({ maxTokens: 10_000, maxCalls: 50 });
    await spend(account, 3000);
    const monitor = start([account], { warnAt: 0.5 });
    const warnings = warningsOf(monitor);
    const counts = [];
    for (const _ of [1, 2, 3]) {
      await (await begin(monitor)).end(response(1000, 0));
      counts.push(warnings.length);
    }
    assert.deepEqual([counts, warnings[0].name, warnings[0].observed], [[0, 1, 1], "daily", 5000]);
    assert.deepEqual(monitor.remaining(), { steps: 47, tokens: 4000 });
    assert.deepEqual(monitor.child().remaining(), { steps: 47, tokens: 4000 });
  });
});

describe("waiting for other calls' holds", () => {
  test("holds that fill a budget with nothing spent delay a call, with the idle clock held", async (t) => {
    const time = virtualTime(t);
    const { account } = watchedStore({ maxTokens: 3000 });
    const first = await begin(start([account]));
    const monitor = new IdleTermination(1).start({ budgets: [account] });
    const second = begin(monitor);
    await time.pass(10);
    assert.ok(await isPending(second));
    await first.fail();
    await (await second).end(response(1000, 10));
    assert.deepEqual([monitor.stop, await tokensOf(account), await time.pending()], [null, [1010, 0], 0]);
  });

  test("a call gives up after waitSeconds, or when its run is cancelled, and leaves no timer", async (t) => {
    const time = virtualTime(t);
    const { account } = watchedStore({ maxTokens: 3000 }, { waitSeconds: 5 });
    const first = await begin(start([account]));
    const [patient, cancelled] = [start([account]), start([account])];
    const calls = Promise.all([begin(patient), begin(cancelled)]);
    await time.pass(4.5);
    cancelled.cancel();
    assert.equal(patient.stop, null);
    await time.pass(0.5);
    assert.deepEqual([await calls, verdict(patient.stop)], [[null, null], "limit by budget"]);
    await first.fail();
    assert.deepEqual([await tokensOf(account), await time.pending()], [[0, 0], 0]);
  });

  test("one settlement lets through every call that then fits, even behind one that waits for another account", async () => {
    const { store, budget } = watchedStore({ maxTokens: 10_000 }, { pollSeconds: 3600, waitSeconds: 3600 });
    const company = new Budget({ name: "company", store }).for("acme");
    const [ada, bob] = ["ada", "bob"].map((id) => [budget.for(id), company]);
    const large = { maxOutputTokens: 9000 };
    const [adas, bobs] = [await begin(start(ada), large), await begin(start(bob), large)];
    const blocked = begin(start(bob));
    const waiting = Promise.all([1, 2, 3].map(() => begin(start(ada))));
    await nextTask();
    await adas.end(response(1000, 10));
    assert.deepEqual([await isPending(waiting), await isPending(blocked)], [false, true]);
    await bobs.fail();
    await blocked;
  });

  test("a call holds nothing while it waits, though it was granted a little to learn the figures", async () => {
    const { account } = watchedStore({ maxTokens: 5000 }, { pollSeconds: 3600, waitSeconds: 3600 });
    const cut = start([account]);
    const corrected = await begin(cut, { inputTokens: 4000 });
    cut.cancel();
    const monitor = start([account]);
    await (await begin(monitor, { inputTokens: 0 })).fail();
    await corrected.end(response(10, 0));
    const other = await begin(start([account]), { maxOutputTokens: 2200 });
    const waiting = begin(monitor);
    assert.deepEqual([await isPending(waiting), await tokensOf(account)], [true, [10, 3200]]);
    await other.fail();
    assert.equal((await waiting).maxOutputTokens, 1000);
  });

  test("holds that a run once heard of cost its next call no further round trip", async () => {
    const { account, network } = watchedStore({ maxTokens: 4000 });
    const [other, monitor] = [await begin(start([account])), start([account])];
    await (await begin(monitor)).end(response(1000, 0));
    await other.fail();
    network.sent.length = 0;
    await (await begin(monitor)).end(response(1000, 0));
    assert.deepEqual(network.sent, ["reserve", "settle"]);
  });
});

describe("cost that has no price", () => {
  const stated = (cost) => ({ ...response(1000, 10), usage: { inputTokens: 1000, outputTokens: 10, cost } });

  test("calls go one at a time until the provider has stated a cost, and then hold that", async () => {
    const { account } = watchedStore({ maxCost: 1 });
    const unpriced = () => start([account], { pricing: undefined });
    const cut = unpriced();
    await begin(cut);
    cut.cancel();
    const first = await begin(unpriced());
    const others = Promise.all([begin(unpriced()), begin(unpriced())]);
    assert.ok(await isPending(others));
    assert.equal((await account.read()).held.calls, 1);
    await first.end(stated(0.2));
    await others;
    assert.equal((await account.read()).held.calls, 2);
  });

  test("a burst stays within the limit", async () => {
    const { account } = watchedStore({ maxCost: 0.7 });
    const run = async () => {
      const monitor = start([account], { pricing: undefined });
      for await (const call of callsOf(monitor)) await call.end(await nextTask(stated(0.07)));
    };
    await Promise.all(Array.from({ length: 30 }, run));
    assert.deepEqual((await account.read()).spent, { cost: 0.7, tokens: 10_100, calls: 10 });
  });

  test("a cost that nobody states is an error under a limit on cost, and under no other", async () => {
    for (const [limits, expected] of [
      [{ maxCost: 1 }, "error by budget"],
      [{ maxTokens: 9000 }, null],
    ]) {
      const { account } = watchedStore(limits);
      const monitor = start([account], { pricing: {} });
      await (await begin(monitor)).end(response(1000, 10));
      assert.deepEqual([verdict(monitor.stop), await tokensOf(account)], [expected, [1010, 0]]);
      if (expected) assert.match(monitor.stop.reason, /no price for the model "scripted"/);
    }
  });
});

describe("streams", () => {
  /** Streams about `tokens` tokens, or until the call is cut. */
  async function stream(call, tokens) {
    for (let sent = 0; sent < tokens && !call.signal.aborted; sent += 100) {
      call.delta(" word".repeat(100));
      await nextTask();
    }
  }
  const uncapped = (monitor) => begin(monitor, { maxOutputTokens: undefined });

  test("one that outgrows its hold extends it in one round trip, while it goes on streaming", async () => {
    const { account, network } = watchedStore({ maxTokens: 1e6 });
    network.carry = (send) => nextTask().then(nextTask).then(send);
    const call = await uncapped(start([account]));
    await stream(call, 12_000);
    assert.deepEqual(network.sent, ["reserve", "reserve"]);
    assert.ok((await tokensOf(account))[1] > 13_000);
    await call.end(response(1000, 12_000));
    assert.deepEqual(await tokensOf(account), [13_000, 0]);
  });

  for (const hasStopped of [false, true]) {
    test(`one is cut if others hold the rest${hasStopped ? ", though its run has stopped already" : ""}`, async () => {
      const { account } = watchedStore({ maxTokens: 20_000 });
      const monitor = start([account]);
      const call = await uncapped(monitor);
      await begin(start([account]), { maxOutputTokens: 9000 });
      if (hasStopped) await begin(monitor, { inputTokens: 30_000 });
      await stream(call, 30_000);
      assert.deepEqual([call.signal.aborted, verdict(await monitor.settled)], [true, "limit by budget"]);
      const [spent] = await tokensOf(account);
      assert.ok(spent > 9800 && spent <= 10_200, `${spent}`);
    });
  }

  test("an outage does not cut one", async () => {
    const { account, network } = watchedStore({ maxTokens: 1e6 });
    const call = await uncapped(start([account]));
    network.carry = (send, { type }) => (type === "reserve" ? Promise.reject(new Error("down")) : send());
    await stream(call, 12_000);
    assert.equal(call.signal.aborted, false);
    await call.end(response(1000, 12_000));
    assert.deepEqual(await tokensOf(account), [13_000, 0]);
  });

  test("a cut call pays for its input and what it streamed, until its response corrects that", async () => {
    const { account } = watchedStore({ maxTokens: 1e6 });
    const monitor = start([account]);
    const call = await begin(monitor);
    await stream(call, 100);
    monitor.cancel();
    await monitor.settled;
    assert.deepEqual(await tokensOf(account), [1000 + monitor.usage.outputTokens, 0]);
    await call.end(response(900, 50));
    assert.deepEqual((await account.read()).spent, { cost: 0.0011, tokens: 950, calls: 1 });
  });
});
