/** Budgets for users and teams, which outlive runs and processes. */

export type { Amounts, Limits } from "./amounts.js";
export { type Account, Budget, type BudgetOptions } from "./budget.js";
export { indexedDbStore } from "./indexed-db.js";
export { memoryStore } from "./memory.js";
export { redisStore } from "./redis.js";
export { BudgetStore, type StoreOptions } from "./store.js";
