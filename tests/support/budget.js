/** Scripted model calls on budgets. It runs in Node and in a page. */

import { MaxStepTermination } from "haltwise";
import { seeded } from "./random.js";

/** An input token costs a millionth, and an output token four. */
export const pricing = { scripted: { input: 1, output: 4 } };

export const start = (budgets, settings) => new MaxStepTermination(10_000).start({ budgets, pricing, ...settings });

export const begin = (monitor, request) =>
  monitor.beginCall({ model: "scripted", inputTokens: 1000, maxOutputTokens: 1000, ...request });

/** Each call that the monitor admits, until it stops. */
export async function* callsOf(monitor, request) {
  for (let call = await begin(monitor, request); call; call = await begin(monitor, request)) yield call;
}

export const response = (inputTokens, outputTokens) => ({
  source: "assistant",
  content: "More.",
  usage: { model: "scripted", inputTokens, outputTokens },
});

/** Runs that all start at once, and call a provider that honours the cap until they are stopped. */
export async function burst(budgets, { runs, seed = 1 }) {
  const random = seeded(seed);
  const bill = { microCost: 0, tokens: 0, calls: 0 };
  async function run() {
    const monitor = start(budgets);
    for await (const call of callsOf(monitor)) {
      const outputTokens = Math.min(call.maxOutputTokens, 100 + Math.floor(random() * 900));
      await new Promise((resolve) => setTimeout(resolve, random() * 10));
      bill.microCost += 1000 + 4 * outputTokens;
      bill.tokens += 1000 + outputTokens;
      bill.calls++;
      await call.end(response(1000, outputTokens));
    }
    const { outcome, causes } = await monitor.settled;
    return `${outcome} ${causes.map(({ condition }) => condition)}`;
  }
  const endings = [...new Set(await Promise.all(Array.from({ length: runs }, run)))];
  return { bill, endings };
}

/** What `account.read()` must give as `spent` after these bursts. */
export function billOf(bursts) {
  const total = (key) => bursts.reduce((sum, { bill }) => sum + bill[key], 0);
  return { cost: total("microCost") / 1e6, tokens: total("tokens"), calls: total("calls") };
}
