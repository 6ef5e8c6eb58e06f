/** Calls a second on one account in Redis, beside two bare EVALs through the same client. */

import { setTimeout as sleep } from "node:timers/promises";
import { Budget, redisStore } from "haltwise/budget";
import { begin, response, start } from "../tests/support/budget.js";
import { connect, startRedis } from "../tests/support/redis.js";
import { figure, median, table } from "./measure.js";

const ROUNDS = 7;
const ROUND_MS = 300;
/** Without this many calls first, a slow machine would spend the rounds compiling. */
const WARM_UP = 3000;

/** How often a second `runs` loops at once complete the work that `prepare` makes for each. */
async function rate(runs, prepare) {
  let count = 0;
  const startedAt = performance.now();
  const loop = async (work) => {
    for (; performance.now() - startedAt < ROUND_MS; count++) await work();
  };
  await Promise.all(Array.from({ length: runs }, () => loop(prepare())));
  return { count, perSecond: (count * 1000) / (performance.now() - startedAt) };
}

/** What makes the work of a run on each side: two bare round trips, and a call on a budget. */
function sides(evaluate, onTrip = () => {}) {
  const counted = (...call) => {
    onTrip();
    return evaluate(...call);
  };
  const store = redisStore(counted, { timeoutSeconds: 30 });
  const budgets = [new Budget({ name: "hot", store, per: "day", maxCost: 1e6 }).for("ada")];
  const bare = () => async () => {
    for (let trip = 0; trip < 2; trip++) await evaluate("return 1", ["hot"], []);
  };
  const budgeted = () => {
    const monitor = start(budgets);
    return async () => (await begin(monitor)).end(response(1000, 100));
  };
  return [bare, budgeted];
}

async function warmUp(evaluate) {
  for (const prepare of sides(evaluate)) {
    const work = prepare();
    for (let call = 0; call < WARM_UP; call++) await work();
  }
}

async function measure(evaluate, runs) {
  let trips = 0;
  const [bare, budgeted] = sides(evaluate, () => trips++);
  // They take turns, so that a machine whose speed wanders treats both alike.
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push([await rate(runs, bare), await rate(runs, budgeted)]);
  const calls = rounds.reduce((sum, [, { count }]) => sum + count, 0);
  const [barePairs, ours] = [0, 1].map((index) => median(rounds.map((round) => round[index].perSecond)));
  return [(trips / calls).toFixed(2), figure(ours), figure(barePairs), (ours / barePairs).toFixed(2)];
}

const server = await startRedis();
const rows = [];
for (const kind of ["redis", "ioredis"]) {
  const { evaluate, close } = await connect(kind, server.port);
  await warmUp(evaluate);
  for (const runs of [1, 200]) rows.push([kind, runs, ...(await measure(evaluate, runs))]);
  // On loopback a round trip is nearly free, so those rows show the processor's time. This one stands for a network.
  const delayed = (...call) => sleep(1).then(() => evaluate(...call));
  rows.push([`${kind}, with 1 ms added to each trip`, 1, ...(await measure(delayed, 1))]);
  close();
}
await server.stop();
table(["Client", "Runs at once", "Round trips a call", "Calls a second", "Pairs of bare EVALs", "Ratio"], ...rows);
