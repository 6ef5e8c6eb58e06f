/** Pays for one run from its accounts, and keeps the engine's figures for them as recent as it can. */

import { HaltwiseError, messageOf } from "../core/errors.js";
import type { AccountLimit, Charge } from "../core/shapes.js";
import * as operations from "../engine/operations.js";
import type { Payable, Payer, Payment } from "../run/payer.js";
import type { Run } from "../run/run.js";
import { combine, minus, NOTHING, plus, toAmounts, type Units, unitsOf } from "./amounts.js";
import type { StoreClient } from "./client.js";
import { Hold } from "./hold.js";
import { CallPayment } from "./payment.js";
import type { AccountRef, Totals } from "./protocol.js";

/** What a payer needs of an `Account`. */
export type PayingAccount = Payable & {
  readonly name: string;
  readonly identity: string;
  readonly client: StoreClient;
  at(time: number): AccountRef;
  /** The end of the period that contains `time`, or `Infinity`. */
  resetsAfter(time: number): number;
};

/** What each of a store's three units is to the engine. */
const RESOURCES = [
  ["cost", "cost"],
  ["tokens", "tokens"],
  ["calls", "steps"],
] as const;

/** Opens a payment for each call of a run, and passes the store's totals to the engine. */
export class RunPayer implements Payer {
  readonly accounts: readonly PayingAccount[];
  readonly run: Run;
  readonly client: StoreClient;
  /** An account that is named twice is here once, with its lower limits. */
  readonly #distinct: { account: PayingAccount; limits: Units }[] = [];
  /** The latest figures of each account, by its identity. A run shares them with its children. */
  readonly #latestTotals: Map<string, { key: string; totals: Totals }>;
  /** The times between which the engine's figures are for the current periods. */
  #validFrom = 0;
  #validUntil = 0;
  /** Operations are numbered as they are sent, since their replies may come in any order. */
  #lastSent = 0;
  #lastReceived = 0;
  /** Charges with no hold that the store has yet to confirm, by their numbers. */
  readonly #unconfirmed = new Map<number, Units>();
  #hasWarned = false;
  #isWatchingStreams = false;
  /** What was charged at the stop for streams with no call. Their messages, if they still come, pay only the rest. */
  #prepaid = NOTHING;

  constructor(run: Run, accounts: readonly PayingAccount[], client: StoreClient) {
    if (accounts.some((account) => account.client !== client)) {
      throw new HaltwiseError("invalid_argument", "must all be in one store, a parent's included", { path: "budgets" });
    }
    this.run = run;
    this.client = client;
    this.accounts = accounts;
    const outer = run.parent?.payer;
    this.#latestTotals = outer instanceof RunPayer ? outer.#latestTotals : new Map();
    for (const account of accounts) {
      const { limits } = account.at(Date.now());
      const twin = this.#distinct.find((entry) => entry.account.identity === account.identity);
      if (twin) twin.limits = combine(twin.limits, limits, Math.min);
      else this.#distinct.push({ account, limits });
    }
  }

  open(): Payment {
    return new CallPayment(this);
  }

  charge({ kind, usage }: Charge): void {
    const full = unitsOf(usage, kind === "step" ? 1 : 0);
    const amount = kind === "usage" ? full : minus(full, this.#prepaid);
    if (kind !== "usage") this.#prepaid = minus(this.#prepaid, full);
    if (amount.some((unit) => unit > 0)) this.run.calls.track(this.settle(this.newHold(), amount, true));
  }

  watchStreams(): void {
    if (this.#isWatchingStreams) return;
    this.#isWatchingStreams = true;
    this.run.subscribe(({ type }) => {
      const usage = type === "stop" ? this.run.read("streamed") : undefined;
      if (!usage?.outputTokens) return;
      this.charge({ kind: "step", usage });
      this.#prepaid = unitsOf(usage, 1);
    });
  }

  keepCurrent(): void {
    const now = Date.now();
    if (now >= this.#validFrom && now < this.#validUntil) return;
    const refs = this.#refsAt(now);
    const known = this.#distinct.map(({ account }) => this.#latestTotals.get(account.identity));
    this.sendToEngine(refs.map(({ key }, index) => (known[index]?.key === key ? known[index].totals : undefined)));
  }

  /** A hold in the periods of this moment. */
  newHold(): Hold {
    return new Hold(this.client, this.#refsAt(Date.now()));
  }

  /** Whether no period has ended since the hold was made. */
  isCurrent(hold: Hold): boolean {
    const now = Date.now();
    return this.#distinct.every(({ account }, index) => account.at(now).key === hold.accounts[index]?.key);
  }

  /** The number of an operation that is about to be sent. */
  nextNumber(): number {
    return ++this.#lastSent;
  }

  /** Settles a hold, and passes the store's new totals to the engine. It never rejects. */
  async settle(hold: Hold, amount: Units, isUnreserved = false): Promise<void> {
    const number = this.nextNumber();
    if (isUnreserved) this.#unconfirmed.set(number, amount);
    const reply = await hold.settle(amount);
    this.#unconfirmed.delete(number);
    try {
      if (reply && this.recordTotals(number, hold, reply.totals)) this.keepCurrent();
    } catch {
      // The run's clock is broken, which is for its own next call to report.
    }
  }

  /** Keeps a reply's figures for `keepCurrent`, unless newer ones have come. Returns whether it did. */
  recordTotals(number: number, hold: Hold, totals: readonly Totals[]): boolean {
    if (number < this.#lastReceived) return false;
    this.#lastReceived = number;
    let later = NOTHING;
    for (const [sent, amount] of this.#unconfirmed) if (sent > number) later = plus(later, amount);
    for (const [index, { account }] of this.#distinct.entries()) {
      const [{ key }, { spent, held }] = [hold.accounts[index] as AccountRef, totals[index] as Totals];
      this.#latestTotals.set(account.identity, { key, totals: { spent: plus(spent, later), held } });
    }
    for (const { payer } of this.run.family) if (payer instanceof RunPayer) payer.markStale();
    return true;
  }

  /** Marks the engine's figures as stale, so that `keepCurrent` replaces them. */
  markStale(): void {
    this.#validUntil = 0;
  }

  /** Gives the engine these figures, in the order of a hold's accounts. */
  sendToEngine(totals: readonly (Totals | undefined)[]): void {
    const now = Date.now();
    const limitsForEngine: AccountLimit[] = [];
    [this.#validFrom, this.#validUntil] = [now, Infinity];
    for (const [index, { account, limits }] of this.#distinct.entries()) {
      this.#validUntil = Math.min(this.#validUntil, account.resetsAfter(now));
      const limit = toAmounts(limits);
      const [spent, held] = [toAmounts(totals[index]?.spent ?? NOTHING), toAmounts(totals[index]?.held ?? NOTHING)];
      // If every call was aborted before its cost was known, there is no usual cost.
      const usualCost = spent.cost > 0 && spent.calls > 0 ? spent.cost / spent.calls : undefined;
      for (const [unit, resource] of RESOURCES) {
        if (limit[unit] === Infinity) continue;
        const figures = { limit: limit[unit], spent: spent[unit], held: held[unit] };
        limitsForEngine.push({ name: account.name, resource, ...figures, usualCost });
      }
    }
    this.run.act(operations.setAccounts(limitsForEngine));
  }

  /** Ends the run or, if the store lets calls through when it is down, warns once. Returns whether the run goes on. */
  handleStoreError(error: unknown): boolean {
    const [{ run }, reason] = [this, messageOf(error)];
    if (!this.client.settings.failOpen) {
      run.fail(error, undefined, "budget");
      return false;
    }
    if (!this.#hasWarned) run.warn({ condition: "budget", name: this.accounts[0]?.name, outcome: "error", reason });
    this.#hasWarned = true;
    return true;
  }

  #refsAt(time: number): AccountRef[] {
    return this.#distinct.map(({ account, limits }) => ({ ...account.at(time), limits }));
  }
}
