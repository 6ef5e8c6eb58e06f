import { aCount, aName, anything, expect, expectOptions, isAmount, type Kind, optional } from "../core/arguments.js";
import type { Payable, Payer } from "../run/payer.js";
import type { Run } from "../run/run.js";
import { type Amounts, type Limits, limitsToUnits, toAmounts, type Units } from "./amounts.js";
import { Calendar, formatIn, PERIODS, type Per } from "./calendar.js";
import type { StoreClient } from "./client.js";
import { RunPayer } from "./payer.js";
import { type AccountRef, CORRECTABLE_MS, keyPart, type Totals } from "./protocol.js";
import { BudgetStore } from "./store.js";

/** A budget's limits, its period, and where its counts are kept. */
export type BudgetOptions = Limits & {
  /** With the id and the period, it is the key in the store. Limits are not stored, so they may change at any time. */
  name: string;
  /** Required, because memory as a default would silently multiply the limit by the number of processes. */
  store: BudgetStore;
  /** Calendar periods; weeks start on Monday. Without one it never resets. Changing it or the zone starts a new count. */
  per?: "hour" | "day" | "week" | "month";
  /** An IANA time zone, such as "Asia/Tokyo". Default "UTC". */
  timeZone?: string;
};

const aCost: Kind = ["a finite number, 0 or more", isAmount];
const aPeriod: Kind = ['"hour", "day", "week" or "month"', (value) => PERIODS.includes(value as Per)];
const LIMITS = { maxCost: optional(aCost), maxTokens: optional(aCount), maxCalls: optional(aCount) };

/** What the accounts of one budget share. */
type Plan = { name: string; client: StoreClient; calendar: Calendar | undefined; schedule: string };

/**
 * A limit that outlives runs and processes. A run that it refuses stops as `limit`, with the cause `budget`.
 *
 * @example
 * const daily = new Budget({ name: "daily", store, maxCost: 2, per: "day" });
 * await team.run({ task, pricing, budgets: [daily.for(user.id)] });
 */
export class Budget {
  readonly #plan: Plan;
  readonly #limits: Limits;

  constructor(options: BudgetOptions) {
    expectOptions(options, {
      name: aName,
      store: anything,
      per: optional(aPeriod),
      timeZone: optional(aName),
      ...LIMITS,
    });
    const { name, store, per, timeZone = "UTC" } = options;
    const client = BudgetStore.clientOf(store, "store");
    if (!per && options.timeZone) formatIn(timeZone);
    const schedule = per ? `${per}:${keyPart(timeZone.toLowerCase())}` : "ever";
    this.#plan = { name, client, calendar: per && new Calendar(per, timeZone), schedule };
    this.#limits = overlay({}, options);
  }

  /** One user's or tenant's account. The id is any text that is not empty. Each of `limits` replaces the budget's. */
  for(id: string, limits: Limits = {}): Account {
    expect(id, aName, "id");
    expectOptions(limits, LIMITS, "limits");
    return Account.of(this.#plan, id, overlay(this.#limits, limits));
  }
}

function overlay(base: Limits, changes: Limits): Limits {
  const limits = { ...base };
  for (const key of Object.keys(LIMITS) as (keyof Limits)[]) if (changes[key] !== undefined) limits[key] = changes[key];
  return limits;
}

/** One user's or tenant's share of a budget, from `budget.for(id)`. Pass it to a run in `budgets`. */
export class Account {
  readonly #plan: Plan;
  readonly #limits: Limits;
  readonly #limitUnits: Units;
  /** Its key in the store, less the period. @internal */
  readonly identity: string;

  private constructor(plan: Plan, id: string, limits: Limits) {
    this.#plan = plan;
    this.#limits = limits;
    this.#limitUnits = limitsToUnits(limits);
    this.identity = `account:${keyPart(plan.name)}:${keyPart(id)}:${plan.schedule}`;
  }

  /** @internal */
  static of(plan: Plan, id: string, limits: Limits): Account {
    return new Account(plan, id, limits);
  }

  /** @internal */
  get name(): string {
    return this.#plan.name;
  }

  /** @internal */
  get client(): StoreClient {
    return this.#plan.client;
  }

  /** @internal */
  payerFor(run: Run, accounts: readonly Payable[]): Payer {
    return new RunPayer(run, accounts as Account[], this.client);
  }

  /** The account in the period that contains `time`. @internal */
  at(time: number): AccountRef {
    const period = this.#plan.calendar?.periodAt(time);
    if (!period) return { key: this.identity, limits: this.#limitUnits, keepMs: 0 };
    const keepMs = period.end - time + CORRECTABLE_MS;
    return { key: `${this.identity}:${period.label}`, limits: this.#limitUnits, keepMs };
  }

  /** @internal */
  resetsAfter(time: number): number {
    return this.#plan.calendar?.periodAt(time).end ?? Infinity;
  }

  /**
   * What was spent in this period, and what open calls have reserved. Rejects with the code `store_unavailable` if the
   * store fails.
   *
   * @example
   * const { spent, limits, resetsAt } = await daily.for(user.id).read();
   */
  async read(): Promise<{ spent: Amounts; held: Amounts; limits: Limits; resetsAt: Date | null }> {
    const now = Date.now();
    const period = this.#plan.calendar?.periodAt(now);
    const { totals } = await this.client.send({ type: "read", accounts: [this.at(now)] });
    const { spent, held } = totals[0] as Totals;
    const resetsAt = period ? new Date(period.end) : null;
    return { spent: toAmounts(spent), held: toAmounts(held), limits: { ...this.#limits }, resetsAt };
  }
}
