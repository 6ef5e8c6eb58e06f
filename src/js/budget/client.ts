/** One process's side of a store: its timeouts, the renewal of its holds, and its queue of waiting calls. */

import { HaltwiseError, messageOf } from "../core/errors.js";
import { host } from "../core/host.js";
import { type AccountRef, type Backend, type Operation, type StoreReply, shareAnAccount } from "./protocol.js";

export type StoreSettings = { holdMs: number; pollMs: number; waitMs: number; timeoutMs: number; failOpen: boolean };

/** A call that is abandoned without an end stops being renewed after this long. */
const MAX_RENEWAL_MS = 3_600_000;

type Waiter = { accounts: readonly AccountRef[]; wake(): void };

/** Sends operations to a store's backend. All the budgets on one store share it. */
export class StoreClient {
  readonly settings: StoreSettings;
  readonly #backend: Backend;
  /** The open holds, by id. Their age is counted in renewals, which no change of the clock can upset. */
  readonly #holds = new Map<string, { accounts: readonly AccountRef[]; ageMs: number }>();
  readonly #waiters = new Set<Waiter>();
  #renewals: ReturnType<typeof setInterval> | undefined;
  #isRenewing = false;

  constructor(backend: Backend, settings: StoreSettings) {
    this.#backend = backend;
    this.settings = settings;
  }

  /** Rejects if the store fails or takes too long. The operation may still take effect after that. */
  send(operation: Operation): Promise<StoreReply> {
    const { timeoutMs } = this.settings;
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown) => {
        clearTimeout(timer);
        reject(new HaltwiseError("store_unavailable", `The budget store failed: ${messageOf(cause)}`, { cause }));
      };
      const timer = setTimeout(() => fail(new Error(`it did not reply within ${timeoutMs / 1000} s`)), timeoutMs);
      this.#backend(operation).then((reply) => {
        clearTimeout(timer);
        resolve(reply);
      }, fail);
    });
  }

  /**
   * Returns the client that will renew a new hold. Usually one timer serves all holds. On workerd a timer ends with the
   * request that set it, so there each hold gets a client and a timer of its own.
   */
  renewer(): StoreClient {
    return host.hasRequests ? new StoreClient(this.#backend, this.settings) : this;
  }

  startRenewing(id: string, accounts: readonly AccountRef[]): void {
    if (!this.#holds.has(id)) this.#holds.set(id, { accounts, ageMs: 0 });
    const everyMs = Math.min(this.settings.pollMs, this.settings.holdMs / 3);
    this.#renewals ??= inBackground(setInterval(() => this.#renew(everyMs), everyMs));
  }

  stopRenewing(id: string): void {
    this.#holds.delete(id);
    if (this.#holds.size > 0) return;
    clearInterval(this.#renewals);
    this.#renewals = undefined;
  }

  /**
   * Calls `wake` once: after `ms`, or sooner if this process frees some of these accounts. Returns a function that
   * cancels the wait.
   */
  wait(accounts: readonly AccountRef[], ms: number, wake: (hasTimedOut: boolean) => void): () => void {
    const cancel = () => {
      clearTimeout(timer);
      this.#waiters.delete(waiter);
    };
    const waiter = {
      accounts,
      wake(hasTimedOut = false) {
        cancel();
        wake(hasTimedOut);
      },
    };
    const timer = setTimeout(() => waiter.wake(true), ms);
    this.#waiters.add(waiter);
    return cancel;
  }

  /** Wakes only the call that has waited longest, which wakes the next unless it must wait again. */
  wakeNext(accounts: readonly AccountRef[]): void {
    for (const waiter of this.#waiters) {
      if (!shareAnAccount(waiter.accounts, accounts)) continue;
      waiter.wake();
      return;
    }
  }

  #renew(elapsedMs: number): void {
    const byKey = new Map<string, { account: AccountRef; ids: string[] }>();
    for (const [id, hold] of this.#holds) {
      hold.ageMs += elapsedMs;
      if (hold.ageMs > MAX_RENEWAL_MS) {
        this.stopRenewing(id);
        continue;
      }
      for (const account of hold.accounts) {
        const entry = byKey.get(account.key) ?? { account, ids: [] };
        entry.ids.push(id);
        byKey.set(account.key, entry);
      }
    }
    if (this.#isRenewing || byKey.size === 0) return;

    const accounts = Array.from(byKey.values(), ({ account }) => account);
    const ids = Array.from(byKey.values(), (entry) => entry.ids);
    // A renewal that fails needs no retry, since the next one follows soon.
    const done = () => {
      this.#isRenewing = false;
    };
    this.#isRenewing = true;
    this.send({ type: "renew", accounts, ids, holdMs: this.settings.holdMs }).then(done, done);
  }
}

/** Lets a server's process exit while this timer is set. In a browser, a timer is a number. */
export function inBackground<Timer>(timer: Timer): Timer {
  (timer as { unref?(): void }).unref?.();
  return timer;
}
