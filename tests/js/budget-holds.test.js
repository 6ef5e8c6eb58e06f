/** A hold's life in a store, on a virtual clock: renewal, expiry, timeouts and retries. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTask } from "node:timers/promises";
import { Budget, BudgetStore } from "haltwise/budget";
import { Hold } from "../../dist/budget/hold.js";
import { memoryBackend } from "../../dist/budget/memory.js";

const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
const tokens = (count) => [0, count, 1];

/** `network.carry` decides what becomes of each operation. */
function setUp(t, { per, ...options } = {}) {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  const clock = { now: Date.UTC(2031, 0, 1, 12) };
  t.mock.method(Date, "now", () => clock.now);
  const records = new Map();
  const backend = memoryBackend(records);
  const network = { sent: [], carry: (deliver) => deliver() };
  const store = BudgetStore.on(async (operation) => {
    if (operation.type === "read") return backend(operation);
    network.sent.push(operation);
    return network.carry(() => backend(operation));
  }, options);
  const account = new Budget({ name: "tokens", store, maxTokens: 100, per }).for("ada");
  return {
    clock,
    network,
    records,
    newHold: () => new Hold(account.client, [account.at(clock.now)]),
    async figures() {
      const { spent, held } = await account.read();
      return { spent: spent.tokens, held: held.tokens };
    },
    async pass(ms, stepMs = SECOND) {
      await nextTask();
      for (let passed = 0; passed < ms; passed += stepMs) {
        clock.now += stepMs;
        t.mock.timers.tick(stepMs);
        await nextTask();
      }
    },
  };
}

const down = () => Promise.reject(new Error("connection refused"));
const loseReply = (deliver) => deliver().then(() => new Promise(() => {}));
const work = (deliver) => deliver();

test("a reservation is told the account without itself, and can be extended while it fits", async (t) => {
  const { newHold, figures } = setUp(t);
  const [first, second] = [newHold(), newHold()];
  await first.reserve(tokens(30));
  const others = [{ spent: [0, 0, 0], held: tokens(30) }];
  for (const [amount, applied] of [
    [71, false],
    [50, true],
    [70, true],
    [71, false],
    [10, true],
  ]) {
    const reply = await second.reserve(tokens(amount));
    assert.deepEqual([reply.applied, reply.totals], [applied, others]);
  }
  assert.deepEqual(await figures(), { spent: 0, held: 100 });
});

test("all of a process's holds are renewed in one operation, for an hour at most", async (t) => {
  const { newHold, figures, network, pass } = setUp(t, { pollSeconds: 20 });
  for (const hold of [newHold(), newHold(), newHold()]) await hold.reserve(tokens(10));
  await pass(HOUR, 20 * SECOND);
  assert.deepEqual(await figures(), { spent: 0, held: 30 });
  await pass(HOUR, 20 * SECOND);
  assert.deepEqual(await figures(), { spent: 30, held: 0 });
  assert.equal(network.sent.filter(({ type }) => type === "renew").length, 180);
});

test("a hold that is shorter than the poll is still renewed in time", async (t) => {
  const { newHold, figures, pass } = setUp(t, { holdSeconds: 0.6 });
  await newHold().reserve(tokens(10));
  await pass(900, 100);
  assert.deepEqual(await figures(), { spent: 0, held: 10 });
});

test("a hold that is not renewed is charged in full, and a late settlement corrects that", async (t) => {
  const { newHold, figures, network, pass } = setUp(t);
  const hold = newHold();
  await hold.reserve(tokens(80));
  network.carry = down;
  await pass(59 * SECOND);
  assert.deepEqual(await figures(), { spent: 0, held: 80 });
  await pass(SECOND);
  assert.deepEqual(await figures(), { spent: 80, held: 0 });
  network.carry = work;
  await hold.settle(tokens(5));
  assert.deepEqual(await figures(), { spent: 5, held: 0 });
});

test("a settlement after a sleep of days leaves the full charge, and adds nothing to it", async (t) => {
  const { newHold, figures, clock } = setUp(t);
  const hold = newHold();
  await hold.reserve(tokens(80));
  for (const _ of [1, 2]) {
    clock.now += DAY;
    await figures();
  }
  await hold.settle(tokens(5));
  assert.deepEqual(await figures(), { spent: 80, held: 0 });
});

test("a clock that is set back a year does not keep a dead process's hold", async (t) => {
  const { newHold, figures, clock } = setUp(t);
  await newHold().reserve(tokens(80));
  clock.now -= 365 * DAY;
  assert.deepEqual(await figures(), { spent: 0, held: 80 });
  clock.now += 60 * SECOND;
  assert.deepEqual(await figures(), { spent: 80, held: 0 });
});

test("a settlement whose replies are lost is retried, and counts once", async (t) => {
  const { newHold, figures, network, pass } = setUp(t);
  const hold = newHold();
  await hold.reserve(tokens(80));
  network.carry = loseReply;
  const settled = hold.settle(tokens(5));
  await pass(10 * SECOND);
  assert.equal(await settled, undefined);
  network.carry = work;
  await pass(10 * SECOND);
  const { length } = network.sent;
  await pass(60 * SECOND);
  assert.ok(length > 3);
  assert.equal(network.sent.length, length);
  assert.deepEqual(await figures(), { spent: 5, held: 0 });
});

test("a charge with no hold survives an outage of ten minutes", async (t) => {
  const { newHold, figures, network, pass } = setUp(t);
  network.carry = down;
  newHold().settle(tokens(5));
  await pass(600 * SECOND, 5 * SECOND);
  network.carry = work;
  await pass(10 * SECOND);
  assert.deepEqual(await figures(), { spent: 5, held: 0 });
});

for (const isHeld of [true, false]) {
  test(`a retry that outsleeps the tombstone does not count twice, ${isHeld ? "with" : "without"} a hold`, async (t) => {
    const { newHold, figures, network, pass, clock } = setUp(t);
    const hold = newHold();
    if (isHeld) await hold.reserve(tokens(80));
    network.carry = (deliver) => deliver().then(down);
    hold.settle(tokens(5));
    await pass(0);
    network.carry = work;
    clock.now += 8 * HOUR;
    await pass(10 * SECOND);
    assert.deepEqual(await figures(), { spent: 5, held: 0 });
  });
}

test("a release that overtakes its reservation leaves no hold", async (t) => {
  const { newHold, figures, network, pass } = setUp(t, { pollSeconds: 10 });
  const delayed = [];
  network.carry = (deliver) => new Promise(() => delayed.push(deliver));
  const hold = newHold();
  const timedOut = assert.rejects(hold.reserve(tokens(80)), { message: /did not reply within 2 s/ });
  await pass(2 * SECOND);
  await timedOut;
  network.carry = work;
  await hold.settle([0, 0, 0]);
  assert.equal((await delayed[0]()).applied, false);
  assert.deepEqual(await figures(), { spent: 0, held: 0 });
});

test("a call that is open at midnight is charged to the day on which it began, which later expires", async (t) => {
  const { newHold, figures, clock, records } = setUp(t, { per: "day" });
  clock.now = Date.UTC(2031, 0, 1, 23, 59, 59);
  const hold = newHold();
  await hold.reserve(tokens(80));
  clock.now += 2 * SECOND;
  assert.deepEqual((await hold.settle(tokens(70))).totals[0].spent, tokens(70));
  assert.deepEqual(await figures(), { spent: 0, held: 0 });
  assert.equal(records.size, 2);
  clock.now += 2 * DAY;
  for (const _ of [1, 2, 3]) await figures();
  assert.equal(records.size, 0);
});
