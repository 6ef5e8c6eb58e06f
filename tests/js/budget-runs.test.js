/** Budgets over a run's life: usage with no call, children, resuming, midnight and outages. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, test } from "node:test";
import { setImmediate as nextTask } from "node:timers/promises";
import { promisify } from "node:util";
import { TokenUsageTermination } from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";
import { root } from "../../scripts/shell.js";
import { begin, billOf, burst, callsOf, response, start } from "../support/budget.js";
import { deliver, down, tokensOf, warningsOf, watchedStore } from "../support/budget-store.js";
import { isPending } from "../support/call.js";
import { refuses, stored, verdict, virtualTime } from "../support/monitor.js";
import { seeded } from "../support/random.js";

/** Has the store act at once, and keeps each reply until its function in the returned list is called. */
function keepReplies(network) {
  const replies = [];
  network.carry = (send) => send().then((reply) => new Promise((resolve) => replies.push(() => resolve(reply))));
  return replies;
}

describe("usage with no call", () => {
  test("a stream that the stop broke off is charged, and only once if its message comes or the run resumes", async () => {
    const account = new Budget({ name: "daily", store: memoryStore(), maxTokens: 10_000 }).for("ada");
    const policy = new TokenUsageTermination({ maxTotalTokens: 50 });
    const monitor = policy.start({ budgets: [account] });
    while (!monitor.delta({ source: "writer", text: "word " }));
    await monitor.settled;
    await policy.start({ budgets: [account], snapshot: monitor.snapshot() }).settled;
    assert.deepEqual((await account.read()).spent, { cost: 0, tokens: 50, calls: 1 });

    monitor.check({ source: "writer", content: "word", usage: { inputTokens: 100, outputTokens: 60 } });
    await nextTask();
    assert.deepEqual((await account.read()).spent, { cost: 0, tokens: 160, calls: 1 });
  });

  test("it is charged, and a spent account stops the run at its next step", async () => {
    const { account } = watchedStore({ maxTokens: 1000 });
    const monitor = start([account]);
    assert.equal(monitor.check(response(300, 100)), null);
    assert.equal(monitor.addUsage({ inputTokens: 600, outputTokens: 0 }), null);
    assert.equal(verdict(monitor.check(response(10, 0))), "limit by budget");
    await monitor.settled;
    assert.deepEqual((await account.read()).spent, { cost: 0.00071, tokens: 1010, calls: 2 });

    const next = start([account]);
    next.check(response(10, 0));
    await nextTask();
    assert.equal(verdict(next.check(response(10, 0))), "limit by budget");
  });

  test("replies that are late or out of order never raise what is left", async () => {
    const { account, network } = watchedStore({ maxTokens: 1000 });
    const [replies, monitor] = [keepReplies(network), start([account])];
    for (const _ of [1, 2, 3]) monitor.check(response(100, 0));
    await nextTask();
    for (const index of [1, 0, 2]) {
      replies[index]();
      await nextTask();
      assert.equal(monitor.remaining().tokens, 700);
    }
  });
});

describe("children", () => {
  test("a child's accounts add to its parent's, and one named twice is charged once, by its lower limit", async () => {
    const { budget, account } = watchedStore({ maxCalls: 10 });
    const parent = start([account]);
    const child = parent.child(undefined, { budgets: [budget.for("bob"), budget.for("ada", { maxCalls: 1 })] });
    await (await begin(child)).end(response(1000, 10));
    assert.deepEqual([await begin(child), verdict(child.stop), parent.stop], [null, "limit by budget", null]);
    await (await begin(parent.child())).end(response(1000, 10));
    assert.deepEqual([await tokensOf(account), await tokensOf(budget.for("bob"))].flat(), [2020, 0, 1010, 0]);
  });

  test("a parent knows what its children have heard of their accounts", async () => {
    const parent = start([watchedStore({ maxCalls: 10, maxTokens: 10_000 }).account]);
    await (await begin(parent.child())).end(response(1000, 10));
    assert.deepEqual([parent.remaining().steps, parent.remaining().tokens], [9, 8990]);
  });

  test("what is no account, or is in another store, is refused", () => {
    const { budget, account } = watchedStore({});
    const budgets = [new Budget({ name: "other", store: memoryStore() }).for("ada")];
    refuses(() => start([budget]), "invalid_argument", "budgets[0]", /budget\.for/);
    refuses(() => start([account]).child(undefined, { budgets }), "invalid_argument", "budgets", /one store/);
  });

  test("settled waits until the children's calls are paid for", async () => {
    const { account, network } = watchedStore({ maxTokens: 9000 });
    const parent = start(undefined);
    await begin(parent.child(undefined, { budgets: [account] }).child());
    const replies = keepReplies(network);
    parent.cancel();
    assert.ok(await isPending(parent.settled));
    replies[0]();
    assert.deepEqual([(await parent.settled).outcome, await tokensOf(account)], ["cancelled", [1000, 0]]);
  });

  test("children that wait for their parent's limit hold nothing in the store, and ask it in turn", async () => {
    const { account, network } = watchedStore({ maxTokens: 1e6 });
    const parent = new TokenUsageTermination({ maxTotalTokens: 3000 }).start({ budgets: [account] });
    const run = async () => {
      const call = await begin(parent.child());
      await nextTask();
      assert.equal((await account.read()).held.calls, 1);
      await call.end(response(10, 0));
    };
    await Promise.all(Array.from({ length: 30 }, run));
    assert.deepEqual(await tokensOf(account), [300, 0]);
    assert.ok(network.sent.length <= 4 * 30, `${network.sent.length}`);
  });

  test("a child's call that fitted may end after its parent is refused", async () => {
    const { account } = watchedStore({ maxTokens: 3000 });
    const parent = start([account]);
    const call = await begin(parent.child());
    assert.deepEqual([await begin(parent, { inputTokens: 5000 }), call.signal.aborted], [null, false]);
    await call.end(response(1000, 10));
    await parent.settled;
    assert.deepEqual(await tokensOf(account), [1010, 0]);
  });
});

describe("resuming", () => {
  test("it charges nothing twice, and lifts a budget's stop", async () => {
    const { budget, account } = watchedStore({ maxCalls: 1 });
    const first = start([account]);
    await (await begin(first)).end(response(1000, 10));
    await begin(first);
    const snapshot = stored(first.snapshot());

    const same = start([account], { snapshot });
    assert.deepEqual([same.stop, await begin(same), verdict(same.stop)], [null, null, "limit by budget"]);
    const raised = start([budget.for("ada", { maxCalls: 2 })], { snapshot });
    await (await begin(raised)).end(response(1000, 10));
    assert.deepEqual([raised.usage.inputTokens, await tokensOf(account)], [2000, [2020, 0]]);
  });

  test("a call that was open in the snapshot is charged by the run that made it alone", async () => {
    const { account } = watchedStore({ maxTokens: 9000 });
    const first = start([account]);
    const call = await begin(first);
    call.delta("Some words.");
    const second = start([account], { snapshot: stored(first.snapshot()) });
    await call.end(response(1000, 10));
    second.check(response(100, 0));
    second.end();
    await second.settled;
    assert.deepEqual(await tokensOf(account), [1110, 0]);
  });
});

describe("midnight in Tokyo", () => {
  function setUp(t, options) {
    const clock = { now: Date.parse("2031-01-31T23:59:59+09:00") };
    t.mock.method(Date, "now", () => clock.now);
    const watched = watchedStore({ maxTokens: 3000, per: "month", timeZone: "Asia/Tokyo" }, options);
    return { ...watched, clock, monitor: start([watched.account]) };
  }

  test("a call is charged to the month in which it began, and its run goes on in the new one", async (t) => {
    const { account, clock, monitor } = setUp(t);
    const call = await begin(monitor);
    clock.now += 1000;
    await call.end(response(2500, 500));
    assert.deepEqual([monitor.remaining().tokens, await tokensOf(account)], [3000, [0, 0]]);
    assert.equal((await begin(monitor)).maxOutputTokens, 1000);
    clock.now -= 1000;
    assert.deepEqual(await tokensOf(account), [3000, 0]);
  });

  test("last month's figures do not stop a run that only checks", async (t) => {
    const { clock, monitor } = setUp(t);
    monitor.check(response(2900, 0));
    await nextTask();
    clock.now += 1000;
    assert.equal(monitor.check(response(2900, 0)), null);
    assert.equal(verdict(monitor.check(response(100, 0))), "limit by budget");
  });

  test("a call that was waiting goes ahead", async (t) => {
    const time = virtualTime(t);
    const { account, clock, monitor } = setUp(t);
    await begin(start([account]));
    const waiting = begin(monitor);
    assert.ok(await isPending(waiting));
    clock.now += 1000;
    await time.pass(1);
    assert.deepEqual([await isPending(waiting), await tokensOf(account)], [false, [0, 2000]]);
  });
});

describe("a store that fails", () => {
  test("the run ends as an error before its call, and calls that were open are kept and charged", async (t) => {
    const time = virtualTime(t);
    const { account, network } = watchedStore({ maxTokens: 9000 });
    const monitor = start([account]);
    const open = [await begin(monitor), await begin(monitor.child())];
    network.carry = down;
    assert.deepEqual([await begin(monitor), verdict(monitor.stop)], [null, "error by budget"]);
    assert.equal(monitor.stop.reason, "The budget store failed: connection refused");
    assert.ok(open.every((call) => !call.signal.aborted));
    const ended = Promise.all([...open.map((call) => call.end(response(1000, 10))), monitor.settled]);
    await time.pass(2);
    assert.equal(await isPending(ended), false);
    network.carry = deliver;
    await time.pass(5);
    assert.deepEqual([await tokensOf(account), await time.pending()], [[2020, 0], 0]);
  });

  for (const ending of ["times out", "is cancelled"]) {
    test(`a reservation that ${ending} and arrives later leaves no hold`, async (t) => {
      const time = virtualTime(t);
      const { account, network } = watchedStore({ maxTokens: 9000 });
      network.carry = async (send, { type }) => {
        if (type === "reserve") await new Promise((resolve) => setTimeout(resolve, 5000));
        return send();
      };
      const monitor = start([account]);
      const call = begin(monitor);
      if (ending === "is cancelled") monitor.cancel();
      await time.pass(6);
      assert.deepEqual([await call, await tokensOf(account), await time.pending()], [null, [0, 0], 0]);
    });
  }

  test("failOpen lets calls through with one warning, up to the limit as last heard, and charges them later", async (t) => {
    const time = virtualTime(t);
    const { account, network } = watchedStore({ maxCalls: 3 }, { failOpen: true });
    const monitor = start([account], { warnAt: 1 });
    const warnings = warningsOf(monitor);
    network.carry = down;
    const run = async () => {
      for await (const call of callsOf(monitor)) await call.end(response(1000, 10));
    };
    await Promise.all([run(), time.pass(10)]);
    assert.deepEqual(
      [verdict(monitor.stop), ...warnings.map(({ outcome }) => outcome)],
      ["limit by budget", "error", "limit"],
    );
    network.carry = deliver;
    await time.pass(20);
    assert.deepEqual([await tokensOf(account), await time.pending()], [[3030, 0], 0]);
  });

  test("when operations are delayed and repeated, the store equals the bill", async (t) => {
    const time = virtualTime(t);
    for (const seed of [1, 2, 3]) {
      const random = seeded(seed);
      const pause = (ms) => new Promise((resolve) => setTimeout(resolve, random() * ms));
      const { account, network } = watchedStore({ maxCost: 0.1 });
      network.carry = async (send) => {
        if (random() < 0.3) void pause(500).then(send);
        const reply = await pause(20).then(send);
        return pause(20).then(() => reply);
      };
      const [result] = await Promise.all([burst([account], { runs: 30, seed }), time.pass(60)]);
      const { spent, held } = await account.read();
      assert.deepEqual([spent, held.calls, result.endings], [billOf([result]), 0, ["limit budget"]]);
      assert.ok(spent.cost > 0.09 && spent.cost <= 0.1, `${spent.cost}`);
    }
  });

  test("neither an abandoned call nor a settlement that is being retried keeps Node alive", async () => {
    const program = `
      import { begin, response, start } from "./tests/support/budget.js";
      import { down, watchedStore } from "./tests/support/budget-store.js";
      const { account, network } = watchedStore({ maxCalls: 5 }, { timeoutSeconds: 0.05 });
      const [call] = [await begin(start([account])), await begin(start([account]))];
      network.carry = down;
      await call.end(response(1, 1));
      console.log("ended");`;
    const args = ["--input-type=module", "--eval", program];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: root, timeout: 60_000 });
    assert.equal(stdout, "ended\n");
  });
});
