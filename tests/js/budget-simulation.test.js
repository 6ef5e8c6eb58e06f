/** Seeded calls over a network that loses, repeats and reorders, against the TypeScript and the Lua at once. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { memoryBackend } from "../../dist/budget/memory.js";
import { hasExpired } from "../../dist/budget/operations.js";
import { redisBackend } from "../../dist/budget/redis.js";
import { seeded } from "../support/random.js";
import { atVirtualTime, connect, startRedis } from "../support/redis.js";

const server = await startRedis();
const redis = await connect("ioredis", server.port);
after(() => {
  redis.close();
  return server.stop();
});

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const holdMs = MINUTE;
const NOTHING = [0, 0, 0];
const sum = (amounts) => amounts.reduce((total, amount) => total.map((value, unit) => value + amount[unit]), NOTHING);

/** Both stores on one virtual clock. `send` fails unless they give the same reply. */
async function twins(t, seed) {
  const clock = { now: Date.UTC(2200, 0, 1) };
  t.mock.method(Date, "now", () => clock.now);
  const records = new Map();
  const evaluate = atVirtualTime(redis.evaluate, () => clock.now);
  const [typescript, lua] = [memoryBackend(records), redisBackend(evaluate, "twin")];
  await redis.client.flushall();
  const random = seeded(seed * 7919);
  const upTo = (most) => Math.floor(random() * (most + 1));
  return {
    clock,
    random,
    upTo,
    pick: (list) => list[upTo(list.length - 1)],
    /** Each store deletes what has expired at a time of its own choosing, which must be before the clock goes back. */
    async setBack(ms) {
      for (const [key, record] of records) if (hasExpired(record, clock.now)) records.delete(key);
      await evaluate("return 1", await redis.client.keys("*"), []);
      clock.now -= ms;
    },
    async send(operation) {
      const reply = await typescript(operation);
      assert.deepEqual(await lua(operation), reply, `seed ${seed}: ${JSON.stringify(operation)}`);
      return reply;
    },
  };
}

test("the store equals the provider's bill, plus the holds of the calls that were killed", async (t) => {
  const seen = { refused: 0, killed: 0, repeated: 0, overtaken: 0, corrected: 0 };
  for (let seed = 1; seed <= 12; seed++) {
    const { clock, random, upTo, pick, send } = await twins(t, seed);
    const company = { key: "company", limits: [4e15, Infinity, Infinity], keepMs: 0 };
    const users = ["ada", "bob"].map((key) => ({ key, limits: [Infinity, 30_000, 45], keepMs: 30 * DAY }));
    const calls = [];
    const network = [];
    const post = (call, operation) => network.push({ call, id: call.id, accounts: call.accounts, ...operation });

    async function deliver() {
      const [{ call, ...operation }] = network.splice(upTo(network.length - 1), 1);
      if (random() < 0.2) network.push({ call, ...operation });
      const { applied, now, totals } = await send(operation);
      if (operation.type === "settle" && !applied) seen.repeated++;
      if (operation.type !== "reserve") return;
      if (!applied) {
        seen[call.revision > 0 ? "overtaken" : "refused"]++;
        return;
      }
      const grown = operation.amount.map((value, unit) => value > call.held[unit]);
      for (const [index, { spent, held }] of totals.entries()) {
        const total = sum([spent, held, operation.amount]);
        assert.ok(total.every((value, unit) => !grown[unit] || value <= call.accounts[index].limits[unit]));
      }
      call.held = call.held.map((value, unit) => Math.max(value, operation.amount[unit]));
      // The reply may be lost.
      if (random() < 0.8) call.reservedAt ||= now;
    }

    // Costs pass 1e14, where Lua's own formatting would round.
    const reserve = (call) => post(call, { type: "reserve", amount: [upTo(1e14), upTo(2000), 1], holdMs });
    function settle(call) {
      call.bill = call.reservedAt ? [upTo(1e14), upTo(1500), 1] : NOTHING;
      post(call, { type: "settle", amount: call.bill, revision: ++call.revision, reservedAt: call.reservedAt });
    }

    for (let step = 0; step < 600; step++) {
      clock.now += upTo(3000);
      const [choice, call] = [random(), pick(calls.slice(-12).filter(({ isKilled }) => !isKilled))];
      if (choice < 0.5 && network.length > 0) await deliver();
      else if (choice < 0.65 || !call) {
        calls.push({ id: `call-${step}`, accounts: [pick(users), company], held: NOTHING, revision: 0, reservedAt: 0 });
        reserve(calls.at(-1));
      } else if (choice < 0.72) reserve(call);
      else if (choice < 0.8) post(call, { type: "renew", id: undefined, ids: [[call.id], [call.id]], holdMs });
      else if (choice < 0.97) settle(call);
      else call.isKilled = true;
    }
    while (network.length > 0) await deliver();

    clock.now += holdMs;
    for (const account of [company, ...users]) {
      const own = calls.filter(({ accounts }) => accounts.includes(account));
      const { totals } = await send({ type: "read", accounts: [account] });
      assert.deepEqual(totals, [{ spent: sum(own.map(({ bill, held }) => bill ?? held)), held: NOTHING }]);
    }
    seen.killed += calls.filter(({ bill, held }) => !bill && held[2] > 0).length;
    seen.corrected += calls.filter(({ revision }) => revision > 1).length;
  }
  for (const [event, count] of Object.entries(seen)) assert.ok(count > 20, `${event} happened ${count} times`);
});

test("the Lua equals the TypeScript for any operations, under a clock that jumps both ways", async (t) => {
  for (let seed = 1; seed <= 10; seed++) {
    const { clock, random, upTo, pick, send, setBack } = await twins(t, seed);
    // Totals stay below 2 ** 53, up to which sums are exact in any order.
    const scale = pick([10, 1e9, 2 ** 44]);
    const amount = () => [upTo(scale), upTo(10), upTo(1)];
    for (let step = 0; step < 400; step++) {
      clock.now += random() < 0.9 ? pick([0, 1, 20_000]) : pick([MINUTE, HOUR, DAY]);
      if (random() < 0.03) await setBack(pick([1, MINUTE, DAY]));
      const accounts = ["a", "b", "c"]
        .filter((key, _, keys) => random() < 0.6 || key === keys[step % 3])
        .map((key) => ({
          key,
          limits: [pick([Infinity, scale * 20]), pick([Infinity, 0, 200]), pick([Infinity, 30])],
          keepMs: key === "a" ? 0 : pick([HOUR, 2 * DAY]),
        }));
      const id = () => `call-${(step >> 3) + upTo(5)}`;
      const reservedAt = pick([0, clock.now, clock.now - HOUR]);
      const operation = pick([
        { type: "read" },
        { type: "reserve", id: id(), amount: amount(), holdMs },
        { type: "reserve", id: id(), amount: amount(), holdMs: 2 * HOUR },
        { type: "renew", ids: accounts.map(() => [id(), id()]), holdMs },
        { type: "settle", id: id(), amount: amount(), revision: 1 + upTo(2), reservedAt },
      ]);
      await send({ ...operation, accounts });
    }
  }
});
