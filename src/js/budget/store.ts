import { aBoolean, aWait, expectOptions, type Kind, mismatch, optional } from "../core/arguments.js";
import { StoreClient } from "./client.js";
import type { Backend } from "./protocol.js";

/** What every store accepts. */
export type StoreOptions = {
  /**
   * A hold that its process stops renewing is charged in full after this long. A late settlement corrects that.
   * Default 60.
   */
  holdSeconds?: number;
  /** How often a waiting call asks again, and open calls renew their holds. Default 1. */
  pollSeconds?: number;
  /** How long a call waits for other calls' holds to settle, before its run stops as `limit`. Default 30. */
  waitSeconds?: number;
  /** A store that fails, or takes longer than this, ends the run as `error` before the call is made. Default 2. */
  timeoutSeconds?: number;
  /** Lets calls through while the store is down, with a `warning` event. They are charged when it is back. */
  failOpen?: boolean;
};

/** Where budgets keep their counts. Get one from `memoryStore`, `indexedDbStore` or `redisStore`. */
export class BudgetStore {
  readonly #client: StoreClient;

  private constructor(client: StoreClient) {
    this.#client = client;
  }

  /** @internal */
  static on(backend: Backend, options: StoreOptions): BudgetStore {
    const { holdSeconds = 60, pollSeconds = 1, waitSeconds = 30, timeoutSeconds = 2, failOpen = false } = options;
    const ms = (seconds: number) => Math.ceil(seconds * 1000);
    const times = { holdMs: ms(holdSeconds), pollMs: ms(pollSeconds), waitMs: ms(waitSeconds) };
    return new BudgetStore(new StoreClient(backend, { ...times, timeoutMs: ms(timeoutSeconds), failOpen }));
  }

  /** The client behind a store that a user passed at `path`. @internal */
  static clientOf(store: unknown, path: string): StoreClient {
    if (typeof store === "object" && store !== null && #client in store) return store.#client;
    throw mismatch(store, "a store, from memoryStore(), indexedDbStore() or redisStore()", path);
  }
}

const aDuration: Kind = [
  "a number of seconds above 0, and at most 86400",
  (value) => typeof value === "number" && value > 0 && value <= 86_400,
];

/** Throws unless `options` has only what every store accepts, and the keys in `own`. @internal */
export function checkStoreOptions(options: unknown, own: Record<string, Kind> = {}): void {
  expectOptions(options, {
    holdSeconds: optional(aDuration),
    pollSeconds: optional(aDuration),
    waitSeconds: optional(aWait),
    timeoutSeconds: optional(aDuration),
    failOpen: optional(aBoolean),
    ...own,
  });
}
