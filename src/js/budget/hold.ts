/** A hold is the amount that one call has reserved in its accounts, until it settles for what it really spent. */

import type { Units } from "./amounts.js";
import { inBackground, type StoreClient } from "./client.js";
import {
  type AccountRef,
  exceedsLimit,
  type Operation,
  type StoreReply,
  TOMBSTONE_MS,
  type Totals,
} from "./protocol.js";

const FIRST_RETRY_MS = 25;
const SLOWEST_RETRY_MS = 10_000;
/** Retries end well before the store forgets a settlement whose reply was lost. */
const RETRY_FOR_MS = TOMBSTONE_MS / 2;

/** `randomUUID` is missing from pages that are served over plain HTTP. */
const newId = (): string => crypto.randomUUID?.() ?? crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Reserves, renews and settles one hold. */
export class Hold {
  /** In the periods in which the hold was made, which are also the ones that it is charged to. */
  readonly accounts: readonly AccountRef[];
  readonly #client: StoreClient;
  readonly #renewer: StoreClient;
  #madeId: string | undefined;
  #reservedAt = 0;
  #revision = 0;
  /** Reservations that were granted, or that may yet be. */
  #possibleGrants = 0;

  constructor(client: StoreClient, accounts: readonly AccountRef[]) {
    this.#client = client;
    this.#renewer = client.renewer();
    this.accounts = accounts;
  }

  /** Made on demand, since a run may start at module scope, where workerd gives no random numbers. */
  get #id(): string {
    this.#madeId ??= newId();
    return this.#madeId;
  }

  /**
   * Whether the store may have this hold, which must then be settled. A reservation that timed out may still arrive,
   * and a duplicate of a refused one may be granted once other calls settle. The only final refusal is one that
   * spending alone causes.
   */
  get mayBeHeld(): boolean {
    return this.#possibleGrants > 0;
  }

  /** Reserves this much in all, on every account or on none. Call it again to extend the hold. */
  async reserve(amount: Units): Promise<StoreReply> {
    const { accounts } = this;
    const client = this.#client;
    if (this.#revision === 0) this.#renewer.startRenewing(this.#id, accounts);
    this.#possibleGrants++;
    const reply = await client.send({
      type: "reserve",
      id: this.#id,
      accounts,
      amount,
      holdMs: client.settings.holdMs,
    });
    const isSpent = (account: AccountRef, index: number) =>
      exceedsLimit(account, (reply.totals[index] as Totals).spent, amount);
    if (reply.applied) this.#reservedAt ||= reply.now;
    else if (accounts.some(isSpent)) this.#possibleGrants--;
    if (this.#reservedAt === 0) this.#renewer.stopRenewing(this.#id);
    return reply;
  }

  /**
   * Charges this much in place of the hold, or of an earlier settlement. It never rejects: if the store has not
   * confirmed within its timeout, it resolves with undefined and the retries go on in the background.
   */
  settle(amount: Units): Promise<StoreReply | undefined> {
    const { accounts } = this;
    const client = this.#client;
    this.#renewer.stopRenewing(this.#id);
    const revision = ++this.#revision;
    return new Promise((resolve) => {
      const timer = setTimeout(() => resolve(undefined), client.settings.timeoutMs);
      this.#deliver({ type: "settle", id: this.#id, accounts, amount, revision, reservedAt: this.#reservedAt }).then(
        (reply) => {
          clearTimeout(timer);
          resolve(reply);
          client.wakeNext(accounts);
        },
      );
    });
  }

  async #deliver(settlement: Operation): Promise<StoreReply | undefined> {
    const start = Date.now();
    for (let waitedMs = 0; waitedMs < RETRY_FOR_MS; ) {
      try {
        return await this.#client.send(settlement);
      } catch {
        const delayMs = Math.min(FIRST_RETRY_MS + waitedMs / 2, SLOWEST_RETRY_MS);
        await new Promise((resolve) => inBackground(setTimeout(resolve, delayMs)));
        waitedMs += delayMs;
      }
      // The machine may have slept. Only for a granted hold can the store itself tell that a retry comes too late.
      if (this.#reservedAt === 0 && Date.now() - start >= RETRY_FOR_MS) break;
    }
    return undefined;
  }
}
