/** A store in memory whose every operation a test can see, delay, repeat or lose. */

import { Budget, BudgetStore } from "haltwise/budget";
import { memoryBackend } from "../../dist/budget/memory.js";

/** `network.carry` decides what becomes of each operation. One that never ends fails its test, and does not hang it. */
export function watchedStore(limits, options = {}) {
  const backend = memoryBackend(new Map());
  const network = { sent: [], carry: deliver };
  const store = BudgetStore.on(async (operation) => {
    if (operation.type === "read") return backend(operation);
    if (network.sent.push(operation.type) > 20_000) throw new Error("too many operations");
    return network.carry(() => backend(operation), operation);
  }, options);
  const budget = new Budget({ name: "daily", store, ...limits });
  return { store, network, budget, account: budget.for("ada") };
}

export const deliver = (send) => send();
export const down = () => Promise.reject(new Error("connection refused"));

/** An account's tokens: those spent, and those held. */
export async function tokensOf(account) {
  const { spent, held } = await account.read();
  return [spent.tokens, held.tokens];
}

/** The causes of the warnings that a monitor sends from now on. */
export function warningsOf(monitor) {
  const causes = [];
  monitor.subscribe((event) => event.type === "warning" && causes.push(event.cause));
  return causes;
}
