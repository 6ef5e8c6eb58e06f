/** What each release left in a budget's store opens whole. The fixtures are never edited. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { Budget, BudgetStore } from "haltwise/budget";
import { memoryBackend } from "../../dist/budget/memory.js";
import { FORMAT_VERSION } from "../../dist/budget/protocol.js";
import { redisBackend } from "../../dist/budget/redis.js";
import { atVirtualTime, connect, startRedis } from "../support/redis.js";

const server = await startRedis();
const { client, evaluate, close } = await connect("ioredis", server.port);
after(() => {
  close();
  return server.stop();
});

const folder = new URL("../fixtures/budgets/", import.meta.url);
const readFixture = (file) => JSON.parse(readFileSync(new URL(file, folder), "utf8"));

const openers = {
  JavaScript: ({ records }) => memoryBackend(new Map(Object.entries(records))),
  async Redis({ redis, now }) {
    await client.flushall();
    for (const [key, value] of Object.entries(redis))
      await client[typeof value === "string" ? "set" : "hset"](key, value);
    return redisBackend(
      atVirtualTime(evaluate, () => now),
      "haltwise",
    );
  },
};

async function open(t, kind, fixture) {
  t.mock.method(Date, "now", () => fixture.now);
  const backend = await openers[kind](fixture);
  const store = BudgetStore.on(backend, {});
  const accounts = fixture.budgets.map((options) => new Budget({ ...options, store }).for(fixture.id));
  const refs = accounts.map((account) => account.at(fixture.now));
  const settle = (id) => backend({ type: "settle", id, accounts: refs, amount: [0, 1, 1], revision: 1, reservedAt: 0 });
  return { accounts, settle };
}

for (const kind of Object.keys(openers)) {
  for (const file of readdirSync(folder)) {
    test(`${kind}, ${file}: totals, an open hold, an expired hold and a tombstone`, async (t) => {
      const fixture = readFixture(file);
      const { accounts, settle } = await open(t, kind, fixture);
      for (const account of accounts) {
        const { spent, held } = await account.read();
        assert.deepEqual([spent, held], [fixture.spent, fixture.held]);
      }
      for (const id of ["open", "expired", "settled"]) await settle(id);
      for (const account of accounts) {
        const { spent, held } = await account.read();
        assert.deepEqual([spent, held.calls], [{ cost: 1.234567891, tokens: 702, calls: 3 }, 0]);
      }
    });
  }

  test(`${kind}: an account from a newer release is refused, and no account is changed`, async (t) => {
    const fixture = readFixture(`${FORMAT_VERSION}.json`);
    for (const [key, record] of Object.entries({ ...fixture.records, ...fixture.redis })) {
      if (key.includes("weekly")) record.version = FORMAT_VERSION + 1;
    }
    const { accounts, settle } = await open(t, kind, fixture);
    await assert.rejects(settle("open"), /newer release/);
    assert.deepEqual((await accounts[0].read()).held, fixture.held);
  });
}
