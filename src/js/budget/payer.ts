/** Pays for one run from its accounts. The engine decides what to reserve, and when to wait or stop; this does the I/O. */

import { HaltwiseError, messageOf } from "../core/errors.js";
import type { AccountLimit, Admission, Charge, Spend, Usage } from "../core/shapes.js";
import type { BudgetTerms } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import type { Payable, Payer, Payment } from "../run/payer.js";
import { raceWithStop, STOPPED } from "../run/race.js";
import type { Run } from "../run/run.js";
import { NOTHING, toAmounts, toUnits, type Units } from "./amounts.js";
import type { StoreClient } from "./client.js";
import { Hold } from "./hold.js";
import type { AccountRef, Totals } from "./protocol.js";

/** An account, as far as paying goes. */
export type PayingAccount = Payable & {
  readonly name: string;
  readonly identity: string;
  readonly client: StoreClient;
  at(time: number): AccountRef;
};

const NO_SPEND: Spend = { input: 0, output: 0, cost: 0 };
/** What each of a store's three units is to the engine. */
const RESOURCES = [
  ["cost", "cost"],
  ["tokens", "tokens"],
  ["calls", "steps"],
] as const;

export class RunPayer implements Payer {
  readonly accounts: readonly PayingAccount[];
  readonly run: Run;
  readonly client: StoreClient;
  #hasWarned = false;

  constructor(run: Run, accounts: readonly PayingAccount[], client: StoreClient) {
    if (accounts.some((account) => account.client !== client)) {
      throw new HaltwiseError("invalid_argument", "must all be in one store, a parent's included", { path: "budgets" });
    }
    this.run = run;
    this.client = client;
    this.accounts = accounts;
    this.hear([]);
  }

  open(): Payment {
    return new CallPayment(this);
  }

  charge({ kind, usage }: Charge): void {
    const amount = unitsOf(usage, kind === "step" ? 1 : 0);
    if (amount.some((unit) => unit > 0)) this.run.calls.track(this.settle(this.newHold(), amount));
  }

  /** A hold in the periods of this moment. An account that is named twice is in it once, with its lower limits. */
  newHold(): Hold {
    const now = Date.now();
    const byKey = new Map<string, AccountRef>();
    for (const ref of this.accounts.map((account) => account.at(now))) {
      const limits = byKey.get(ref.key)?.limits.map((limit, unit) => Math.min(limit, ref.limits[unit] as number));
      byKey.set(ref.key, { ...ref, limits: (limits ?? ref.limits) as Units });
    }
    return new Hold(this.client, [...byKey.values()]);
  }

  async settle(hold: Hold, amount: Units): Promise<void> {
    const reply = await hold.settle(amount);
    try {
      if (reply) this.hear(reply.totals);
    } catch {
      // The run's clock is broken, which is for its own next call to report.
    }
  }

  /** Tells the engine what the store has said, in the order of a hold's accounts. */
  hear(totals: readonly Totals[]): void {
    const names = new Map(this.accounts.map(({ identity, name }) => [identity, name]));
    const limits = this.newHold().accounts.flatMap((ref, index): AccountLimit[] => {
      const [limit, spent, held] = [ref.limits, totals[index]?.spent, totals[index]?.held].map((units) =>
        toAmounts(units ?? NOTHING),
      );
      const name = [...names.values()][index] as string;
      const usual = spent?.calls ? { usualCost: spent.cost / spent.calls } : {};
      return RESOURCES.map(([unit, resource]) => ({
        name,
        resource,
        limit: limit?.[unit] ?? 0,
        spent: spent?.[unit] ?? 0,
        held: held?.[unit] ?? 0,
        ...usual,
      })).filter((account) => Number.isFinite(account.limit));
    });
    this.run.act(operations.setAccounts(limits));
  }

  /** Ends the run or, if the store lets calls through when it is down, warns once. Returns whether the run goes on. */
  survive(error: unknown): boolean {
    const [{ run }, reason] = [this, messageOf(error)];
    if (!this.client.settings.failOpen) {
      run.fail(error, undefined, "budget");
      return false;
    }
    if (!this.#hasWarned) run.warn({ condition: "budget", name: this.accounts[0]?.name, outcome: "error", reason });
    this.#hasWarned = true;
    return true;
  }
}

/** One call's payment, from before its admission to its settlement. */
class CallPayment implements Payment {
  terms: BudgetTerms = { reserved: NO_SPEND, hasFreshAccounts: false, isOutOfPatience: false, hasHold: false };
  readonly #payer: RunPayer;
  #hold: Hold | undefined;
  #waitedMs = 0;
  /** What it last asked the store for, which it asks for again after a wait. */
  #wanted = NO_SPEND;
  #isSettled = false;
  #onSettled: (() => void) | undefined;

  constructor(payer: RunPayer) {
    this.#payer = payer;
  }

  async pursue({ reserve }: Admission): Promise<void> {
    if (!reserve) await this.#wait();
    if (!this.#payer.run.stop) await this.#reserve(reserve ?? this.#wanted);
  }

  extend(call: number): void {
    const { run } = this.#payer;
    const extend = async () => {
      for (let isFresh = false; !this.#isSettled; isFresh = true) {
        const wanted = run.act(operations.extendCall(call, this.terms.reserved, isFresh));
        if (!wanted) return;
        await this.#reserve(wanted);
        if (run.stop) return void run.end();
      }
    };
    extend().catch((error) => run.fail(error, undefined, "budget"));
  }

  settle(usage: Usage | undefined): Promise<void> {
    const payer = this.#payer;
    const [hold, wasSettled] = [this.#hold, this.#isSettled];
    this.#isSettled = true;
    if (!hold) return Promise.resolve();
    const settled = payer.settle(hold, usage ? unitsOf(usage, 1) : NOTHING).then(this.#onSettled);
    if (wasSettled) payer.run.calls.track(settled);
    return settled;
  }

  async #reserve(wanted: Spend): Promise<void> {
    const payer = this.#payer;
    const { run } = payer;
    if (!this.#hold) {
      this.#hold = payer.newHold();
      run.calls.track(
        new Promise<void>((resolve) => {
          this.#onSettled = resolve;
        }),
      );
    }
    const hold = this.#hold;
    this.#wanted = wanted;
    try {
      const amount = toUnits({ cost: wanted.cost, tokens: wanted.input + wanted.output, calls: 1 });
      const reply = await raceWithStop(run, () => hold.reserve(amount));
      if (reply === STOPPED || this.#isSettled) return;
      this.terms = { ...this.terms, hasFreshAccounts: true, ...(reply.applied && { reserved: wanted, hasHold: true }) };
      payer.hear(reply.totals);
      // A call that waits wakes the next only by getting through.
      if (reply.applied && this.#waitedMs > 0) payer.client.wakeNext(hold.accounts);
    } catch (error) {
      if (payer.survive(error)) this.terms = { ...this.terms, reserved: wanted, hasHold: true };
    }
  }

  async #wait(): Promise<void> {
    const { client, run } = this.#payer;
    const { pollMs, waitMs } = client.settings;
    const ms = Math.min(pollMs, waitMs - this.#waitedMs);
    const start = performance.now();
    let leave: (() => void) | undefined;
    const turn = () =>
      new Promise<boolean>((resolve) => {
        leave = client.wait(this.#hold?.accounts ?? [], ms, resolve);
      });
    const hasTimedOut = await raceWithStop(run, turn).finally(() => leave?.());
    this.#waitedMs += hasTimedOut === true ? ms : Math.min(ms, performance.now() - start);
    this.terms = { ...this.terms, isOutOfPatience: this.#waitedMs >= waitMs };
  }
}

function unitsOf({ inputTokens, outputTokens, cost = 0 }: Usage, calls: number): Units {
  return toUnits({ cost, tokens: inputTokens + outputTokens, calls });
}
