import { aName, optional } from "../core/arguments.js";
import { apply, type StoredRecord } from "./operations.js";
import { keysOf, type Operation, type StoreReply } from "./protocol.js";
import { BudgetStore, checkStoreOptions, type StoreOptions } from "./store.js";

const RECORDS = "records";
const BY_EXPIRY = "expiresAt";
/** The most expired records that one operation deletes. */
const SWEEP_SIZE = 32;

/**
 * A store that the tabs and workers of one origin share, and that is kept across reloads. `name` is the database's, and
 * is "haltwise-budgets" by default. It is opened at first use, so a module that also runs on a server may create it.
 */
export function indexedDbStore(options: StoreOptions & { name?: string } = {}): BudgetStore {
  checkStoreOptions(options, { name: optional(aName) });
  const { name = "haltwise-budgets" } = options;
  let database: Promise<IDBDatabase> | undefined;
  const forget = () => {
    database = undefined;
  };
  return BudgetStore.on(async (operation) => {
    database ??= open(name, forget);
    try {
      return await transact(await database, operation);
    } catch (error) {
      // Browsers can drop a connection without an event, so the next operation opens a new one.
      database?.then((connection) => connection.close(), forget);
      forget();
      throw error;
    }
  }, options);
}

function open(name: string, onClose: () => void): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    if (typeof indexedDB === "undefined") throw new Error("this host has no IndexedDB");
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(RECORDS).createIndex(BY_EXPIRY, BY_EXPIRY);
    request.onerror = () => reject(request.error);
    request.onsuccess = () => {
      const database = request.result;
      // An open connection would block another tab that deletes or upgrades the database.
      database.onversionchange = database.onclose = () => {
        database.close();
        onClose();
      };
      resolve(database);
    };
  });
}

/** Browsers run the readwrite transactions on one object store one at a time, across all tabs. */
function transact(database: IDBDatabase, operation: Operation): Promise<StoreReply> {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(RECORDS, "readwrite");
    const store = transaction.objectStore(RECORDS);
    const expired = store.index(BY_EXPIRY).getAllKeys(IDBKeyRange.bound(0, Date.now(), true), SWEEP_SIZE);
    const reads = new Map(keysOf(operation).map((key) => [key, store.get(key)]));
    transaction.onabort = () => reject(transaction.error ?? new Error("the transaction was aborted"));
    // Requests finish in the order in which they were made.
    ([...reads.values()].at(-1) as IDBRequest).onsuccess = () => {
      try {
        for (const key of expired.result) store.delete(key);
        const get = (key: string): StoredRecord | undefined => reads.get(key)?.result;
        const reply = apply(operation, { get, set: (key, record) => store.put(record, key) }, Date.now());
        transaction.oncomplete = () => resolve(reply);
      } catch (error) {
        reject(error);
        transaction.abort();
      }
    };
  });
}
