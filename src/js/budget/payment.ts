/** One call's payment. The engine decides what to reserve, and when to wait or stop; this does the I/O. */

import type { Admission, Spend, Usage } from "../core/shapes.js";
import type { BudgetTerms } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import type { Payment } from "../run/payer.js";
import { raceWithStop, STOPPED } from "../run/race.js";
import { NOTHING, plus, toUnits, type Units, unitsOf } from "./amounts.js";
import type { Hold } from "./hold.js";
import type { RunPayer } from "./payer.js";
import { type AccountRef, exceedsLimit, shareAnAccount, type Totals } from "./protocol.js";

/** Reserves for one call, waits while its accounts are full, and settles it. */
export class CallPayment implements Payment {
  reserved: Spend | undefined;
  readonly #payer: RunPayer;
  #hold: Hold | undefined;
  /** The totals in the reply to this call's latest reservation, without its own hold. A wait makes them stale. */
  #fresh: readonly Totals[] | undefined;
  /** Billionths that are added to the spending that the engine is shown. See `#isRefusedByRounding`. */
  #margin = 0;
  /** The accounts that refused its latest reservation. */
  #blockers: readonly AccountRef[] = [];
  /** The accounts that it last waited for, whose next waiting call it must wake. */
  #queuedFor: readonly AccountRef[] = [];
  #waitedMs = 0;
  /** The store has failed, and the call goes on without it. */
  #isStoreDown = false;
  #isSettled = false;
  #onSettled: (() => void) | undefined;

  constructor(payer: RunPayer) {
    this.#payer = payer;
  }

  ask<T>(question: (terms: BudgetTerms) => T): T {
    const [payer, fresh] = [this.#payer, this.#fresh];
    // Other calls of the run get replies too, so this one's figures are given at the very moment that it asks.
    if (fresh) payer.sendToEngine(fresh.map(({ spent, held }) => ({ spent: plus(spent, [this.#margin, 0, 0]), held })));
    const hasWaitTimedOut = this.#waitedMs >= payer.client.settings.waitMs;
    const isCurrent = !fresh || payer.isCurrent(this.#hold as Hold);
    const answer = question({ reserved: this.reserved, hasFreshAccounts: fresh !== undefined, hasWaitTimedOut });
    if (!isCurrent) payer.markStale();
    return answer;
  }

  async pursue({ reserve }: Admission): Promise<void> {
    const payer = this.#payer;
    if (!reserve) return this.#wait();
    if (this.#hold && !payer.isCurrent(this.#hold)) return this.release();
    try {
      const reply = await raceWithStop(payer.run, () => this.#reserve(reserve));
      if (reply !== STOPPED && this.reserved) this.#leaveQueue();
    } catch (error) {
      this.#isStoreDown = payer.handleStoreError(error);
    }
  }

  release(): void {
    this.#leaveQueue();
    void this.#close(NOTHING);
    [this.#hold, this.#fresh, this.reserved, this.#margin] = [undefined, undefined, undefined, 0];
  }

  extend(call: number): void {
    const { run } = this.#payer;
    const extend = async () => {
      this.#fresh = undefined;
      while (!this.#isSettled) {
        const wanted = this.ask((terms) => run.act(operations.extendCall(call, terms)));
        if (!wanted) return;
        // A store's outage does not abort a call in mid-stream. The accounts' last known totals still limit it.
        await this.#reserve(wanted).catch(() => {
          this.reserved = wanted;
        });
      }
    };
    extend().catch((error) => run.fail(error));
  }

  settle(usage: Usage | undefined): Promise<void> {
    const settled = this.#close(usage ? unitsOf(usage, 1) : NOTHING);
    if (this.#isSettled) this.#payer.run.calls.track(settled);
    this.#isSettled = true;
    return settled;
  }

  #close(amount: Units): Promise<void> {
    const [hold, onSettled] = [this.#hold, this.#onSettled];
    const isNeeded = hold && (hold.mayBeHeld || amount !== NOTHING);
    return (isNeeded ? this.#payer.settle(hold, amount) : Promise.resolve()).then(onSettled);
  }

  async #reserve(wanted: Spend): Promise<void> {
    const payer = this.#payer;
    const amount = toUnits({ cost: wanted.cost, tokens: wanted.input + wanted.output, calls: 1 });
    const hold = this.#hold ?? this.#newHold();
    if (this.#isStoreDown) {
      this.reserved = wanted;
    } else if (this.#isRefusedByRounding(hold, amount)) {
      this.#margin = 2 * this.#margin || 1;
    } else {
      this.#fresh = undefined;
      const number = payer.nextNumber();
      const { applied, totals } = await hold.reserve(amount);
      if (hold !== this.#hold || this.#isSettled) return;
      payer.recordTotals(number, hold, totals);
      this.#fresh = totals;
      if (applied) this.reserved = wanted;
      this.#blockers = applied ? [] : blockersOf(hold, totals, amount);
    }
  }

  /**
   * The engine allows for the drift of floating point, and a store counts whole billionths. Where the engine has seen
   * the figures and still asks for money that is not there, the margin grows until the two agree.
   */
  #isRefusedByRounding(hold: Hold, [cost]: Units): boolean {
    return this.#fresh !== undefined && blockersOf(hold, this.#fresh, [cost, 0, 0]).length > 0;
  }

  #newHold(): Hold {
    const { run } = this.#payer;
    run.calls.track(
      new Promise<void>((resolve) => {
        this.#onSettled = resolve;
      }),
    );
    this.#hold = this.#payer.newHold();
    return this.#hold;
  }

  async #wait(): Promise<void> {
    const { client, run } = this.#payer;
    const accounts = this.#blockers.length > 0 ? this.#blockers : (this.#hold as Hold).accounts;
    // Calls that kept a part of what they need would wait for each other.
    if (this.reserved) this.release();
    if (!shareAnAccount(accounts, this.#queuedFor)) this.#leaveQueue();
    [this.#queuedFor, this.#fresh, this.#margin] = [accounts, undefined, 0];

    const ms = Math.min(client.settings.pollMs, client.settings.waitMs - this.#waitedMs);
    const start = performance.now();
    let leave: (() => void) | undefined;
    const turn = () =>
      new Promise<boolean>((resolve) => {
        leave = client.wait(accounts, ms, resolve);
      });
    const hasTimedOut = await raceWithStop(run, turn).finally(() => leave?.());
    this.#waitedMs += hasTimedOut === true ? ms : Math.min(ms, performance.now() - start);
  }

  /** A call that has waited wakes the next when it gets through or gives up, since there may be room for that too. */
  #leaveQueue(): void {
    this.#payer.client.wakeNext(this.#queuedFor);
    this.#queuedFor = [];
  }
}

/** The hold's accounts that have no room for `amount`. */
function blockersOf({ accounts }: Hold, totals: readonly Totals[], amount: Units): AccountRef[] {
  return accounts.filter((account, index) => {
    const { spent, held } = totals[index] as Totals;
    return exceedsLimit(account, plus(spent, held), amount);
  });
}
