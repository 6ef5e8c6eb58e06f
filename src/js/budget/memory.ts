import { apply, hasExpired, type StoredRecord } from "./operations.js";
import type { Backend } from "./protocol.js";
import { BudgetStore, checkStoreOptions, type StoreOptions } from "./store.js";

/** A store for one process or one page, which starts empty each time. */
export function memoryStore(options: StoreOptions = {}): BudgetStore {
  checkStoreOptions(options);
  return BudgetStore.on(memoryBackend(new Map()), options);
}

/** @internal */
export function memoryBackend(records: Map<string, StoredRecord>): Backend {
  let operationsUntilSweep = 0;
  return async (operation) => {
    const now = Date.now();
    // A sweep waits for as many operations as it left records, so each operation pays a constant share of it.
    if (operationsUntilSweep-- <= 0) {
      for (const [key, record] of records) if (hasExpired(record, now)) records.delete(key);
      operationsUntilSweep = records.size;
    }
    return apply(operation, records, now);
  };
}
