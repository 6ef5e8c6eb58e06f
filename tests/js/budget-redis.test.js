/** Budgets on real Redis servers, from several processes and through faults. */

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Budget, redisStore } from "haltwise/budget";
import { begin, billOf, burst, response, start } from "../support/budget.js";
import { seeded } from "../support/random.js";
import { connect, startCluster, startRedis } from "../support/redis.js";

const [server, cluster] = [await startRedis(), await startCluster()];
after(() => Promise.all([server.stop(), cluster.stop()]));

const NOTHING = { cost: 0, tokens: 0, calls: 0 };
/** Long enough that a busy machine does not look like an outage. */
const patient = { timeoutSeconds: 30 };

async function open(t, kind, port) {
  const redis = await connect(kind, port);
  t.after(redis.close);
  return redis;
}

async function startProcess(t, setup) {
  const child = fork(new URL("../support/budget-process.js", import.meta.url), [JSON.stringify(setup)]);
  t.after(() => child.kill());
  const exited = once(child, "exit").then(() => [new Error("The process ended")]);
  const next = async () => {
    const [message] = await Promise.race([once(child, "message"), exited]);
    if (message instanceof Error) throw message;
    return message;
  };
  await next();
  return { child, ask: (order) => child.send(order) && next() };
}

/** Reads the account until it has no holds and has been charged for that many calls. */
async function onceCharged(account, calls) {
  for (const end = Date.now() + 30_000; Date.now() < end; await sleep(20)) {
    const { spent, held } = await account.read().catch(() => ({}));
    if (held?.calls === 0 && spent.calls >= calls) return spent;
  }
  assert.fail("The account was never settled");
}

for (const kind of ["redis", "ioredis", "redis cluster", "ioredis cluster"]) {
  test(`${kind}: 200 runs in four processes spend nearly all of a new account, and no more`, async (t) => {
    const { port } = kind.endsWith("cluster") ? cluster : server;
    const [budget, id] = [{ name: kind, maxCost: 0.5 }, "}{ada}"];
    const store = { ...patient, prefix: "app", pollSeconds: 0.1 };
    const setup = (seed) => startProcess(t, { kind, port, budget, id, store, runs: 50, seed });
    const processes = await Promise.all([1, 2, 3, 4].map(setup));
    const bursts = await Promise.all(processes.map(({ ask }) => ask("burst")));

    const { evaluate } = await open(t, kind, port);
    const { spent, held } = await new Budget({ ...budget, store: redisStore(evaluate, store) }).for(id).read();
    t.diagnostic(`spent ${spent.cost / budget.maxCost} of the limit`);
    assert.deepEqual([spent, held], [billOf(bursts), NOTHING]);
    assert.ok(spent.cost >= 0.4 && spent.cost <= 0.5, `${spent.cost}`);
    for (const { endings } of bursts) assert.deepEqual(endings, ["limit budget"]);
  });
}

test("in a cluster, one call is paid from several accounts, whatever braces their ids and the prefix have", async (t) => {
  const { evaluate } = await open(t, "ioredis cluster", cluster.port);
  for (const prefix of ["plain", "{tenant}", "}", "{"]) {
    const budget = new Budget({ name: "{braces}", store: redisStore(evaluate, { ...patient, prefix }), maxCalls: 1 });
    const accounts = ["{a}", "{b}", "{}"].map((id) => budget.for(id));
    await burst(accounts, { runs: 2 });
    for (const account of accounts) assert.equal((await account.read()).spent.calls, 1);
  }
});

test("a call makes two round trips, and leaves only keys that expire", async (t) => {
  const { client, evaluate } = await open(t, "ioredis", server.port);
  const counted = t.mock.fn(evaluate);
  const store = redisStore(counted, { ...patient, prefix: "expiring", pollSeconds: 20 });
  const budgets = ["day", "month"].map((per) => new Budget({ name: per, store, per, maxCost: 1 }).for("ada"));
  const monitor = start(budgets);
  for (const _ of [1, 2, 3]) await (await begin(monitor)).end(response(1000, 10));
  monitor.end();
  await monitor.settled;
  assert.equal(counted.mock.callCount(), 6);
  const keys = await client.keys("expiring:*");
  assert.equal(keys.length, 5);
  for (const key of keys) assert.ok((await client.pttl(key)) > 0, key);
});

test("replies that a client has parsed as JSON, or gives as bytes, are read too", async (t) => {
  const { evaluate } = await open(t, "redis", server.port);
  for (const convert of [JSON.parse, Buffer.from]) {
    const store = redisStore(async (...call) => convert(await evaluate(...call)), patient);
    const account = new Budget({ name: convert.name, store, maxCalls: 2 }).for("123");
    const result = await burst([account], { runs: 3 });
    assert.deepEqual([(await account.read()).spent, result.bill.calls], [billOf([result]), 2]);
  }
});

test("the hold of a process that is killed is charged, and blocks nobody", async (t) => {
  const [budget, id] = [{ name: "killed", maxCalls: 2 }, "ada"];
  const store = { ...patient, holdSeconds: 0.3 };
  const { child, ask } = await startProcess(t, { kind: "redis", port: server.port, budget, id, store });
  assert.equal(await ask("begin"), true);
  child.kill("SIGKILL");
  const { evaluate } = await open(t, "redis", server.port);
  const account = new Budget({ ...budget, store: redisStore(evaluate, patient) }).for(id);
  assert.deepEqual(await onceCharged(account, 1), { cost: 0.005, tokens: 2000, calls: 1 });
  assert.equal((await burst([account], { runs: 2 })).bill.calls, 1);
});

test("over a connection that repeats commands and loses replies, the store equals the bill", async (t) => {
  const { evaluate } = await open(t, "ioredis", server.port);
  const random = seeded(5);
  async function flaky(...call) {
    if (random() < 0.3) await evaluate(...call);
    const reply = await evaluate(...call);
    if (random() < 0.2) throw new Error("read ECONNRESET");
    return reply;
  }
  const store = redisStore(flaky, { ...patient, pollSeconds: 0.05 });
  const account = new Budget({ name: "flaky", store, maxCost: 0.3 }).for("ada");
  const result = await burst([account], { runs: 50 });
  assert.deepEqual(result.endings.sort(), ["error budget", "limit budget"]);
  assert.deepEqual(await onceCharged(account, result.bill.calls), billOf([result]));
  assert.ok(result.bill.microCost <= 300_000);
});

for (const kind of ["redis", "ioredis"]) {
  for (const fault of ["frozen", "restarted"]) {
    test(`${kind}: while Redis is ${fault}, no call starts, and one that was open is charged later`, async (t) => {
      let own = await startRedis();
      t.after(() => own.stop());
      const { evaluate } = await open(t, kind, own.port);
      const store = redisStore(evaluate, { timeoutSeconds: 1 });
      const account = new Budget({ name: "outage", store, maxCost: 1 }).for("ada");
      const [first, second] = [start([account]), start([account])];
      const call = await begin(first);

      await (fault === "frozen" ? own.freeze() : own.stop());
      const [refused] = await Promise.all([begin(second), call.end(response(1000, 10))]);
      assert.deepEqual([refused, second.stop.outcome], [null, "error"]);
      assert.match(second.stop.reason, /budget store failed/);
      first.end();
      assert.equal((await first.settled).outcome, "completed");

      if (fault === "frozen") own.thaw();
      else own = await startRedis({ port: own.port });
      assert.deepEqual(await onceCharged(account, 1), { cost: 0.00104, tokens: 1010, calls: 1 });
    });
  }
}
