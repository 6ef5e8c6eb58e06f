/** What a run needs of its budgets. `haltwise/budget` provides it, so that none of that code is in the main bundle. */

import { expect, hasMethod } from "../core/arguments.js";
import type { Admission, Charge, Spend, Usage } from "../core/shapes.js";
import type { BudgetTerms } from "../engine/operations.js";
import type { Run } from "./run.js";

/** Pays for one run from its accounts. */
export type Payer = {
  readonly accounts: readonly Payable[];
  /** Starts the payment of one call. */
  open(): Payment;
  /** Charges spending that had no call, and so no hold. */
  charge(charge: Charge): void;
  /** A stream with no call has begun, which must be charged even if the run stops before its message comes. */
  watchStreams(): void;
  /** Gives the engine the accounts anew if there are later figures, or a period has ended. */
  keepCurrent(): void;
};

export type Payment = {
  /** What the store holds for the call. */
  readonly reserved: Spend | undefined;
  /** Gives the engine what the store has just told this call, and then puts a question to it. */
  ask<T>(question: (terms: BudgetTerms) => T): T;
  /** Reserves or waits, as the engine has asked. It never rejects: a store that fails ends the run. */
  pursue(admission: Admission): Promise<void>;
  /** Gives back what is reserved, for a call that is not to be made, or not yet. */
  release(): void;
  /** The call has outgrown its hold. */
  extend(call: number): void;
  /** Replaces the hold, or an earlier charge. Without usage, the call was free. It never rejects. */
  settle(usage: Usage | undefined): Promise<void>;
};

export type Payable = { payerFor(run: Run, accounts: readonly Payable[]): Payer };

/** A run's own accounts, after those that it inherits. */
export function accountsOf(budgets: readonly unknown[] = [], inherited: readonly Payable[] = []): Payable[] {
  for (const [index, account] of budgets.entries()) {
    expect(account, ["an account, from budget.for(id)", (value) => hasMethod(value, "payerFor")], `budgets[${index}]`);
  }
  return [...inherited, ...(budgets as Payable[])];
}
