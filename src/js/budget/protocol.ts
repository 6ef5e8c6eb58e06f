/** What every kind of store does. Each operation is one atomic step, and is safe to repeat or to deliver late. */

import type { Units } from "./amounts.js";

/** The version of what stores keep: their keys, and the records under them. */
export const FORMAT_VERSION = 1;

/** How long a store remembers that a hold was settled. */
export const TOMBSTONE_MS = 3_600_000;
/** How long a late settlement can still correct a hold that has expired. */
export const CORRECTABLE_MS = 86_400_000;

/** One account in one period. */
export type AccountRef = {
  key: string;
  limits: Units;
  /** The store keeps the account for at least this long from now. Zero is for ever. */
  keepMs: number;
};

export type Operation = { accounts: readonly AccountRef[] } & (
  | { type: "read" }
  /** Makes a hold on all of the accounts or on none. For a hold that exists, it raises the amount and never lowers it. */
  | { type: "reserve"; id: string; amount: Units; holdMs: number }
  /** `ids` has a list of holds for each account. */
  | { type: "renew"; ids: readonly (readonly string[])[]; holdMs: number }
  /**
   * Replaces the hold, if there is one, with a charge. A higher `revision` replaces an earlier charge. `reservedAt` is
   * the `now` of the reply that granted the hold, or zero.
   */
  | { type: "settle"; id: string; amount: Units; revision: number; reservedAt: number }
);

/** Whether `amount`, on top of what is `taken`, is more than the account allows. */
export const exceedsLimit = ({ limits }: AccountRef, taken: Units, amount: Units): boolean =>
  amount.some((unit, index) => unit > 0 && unit + (taken[index] as number) > (limits[index] as number));

export const shareAnAccount = (some: readonly AccountRef[], others: readonly AccountRef[]): boolean =>
  some.some(({ key }) => others.some((other) => other.key === key));

export type Totals = { spent: Units; held: Units };

export type StoreReply = {
  /** False if a reservation does not fit, or if a settlement had already been made. */
  applied: boolean;
  /** By the store's clock, in milliseconds. */
  now: number;
  /** For each account. The reply to a reservation leaves out that hold. */
  totals: Totals[];
};

/** One kind of store, as a function that carries out an operation. */
export type Backend = (operation: Operation) => Promise<StoreReply>;

/** The error of a store that finds a record which it cannot read. */
export const UNKNOWN_FORMAT = "an account was written by a newer release of haltwise, or by another program";

/** Makes any text one part of a key. No two texts give the same part, and none has a colon or a brace. */
export function keyPart(text: string): string {
  return text.replace(/[^\w.@/-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The keys that an operation reads and writes: its accounts', and then its tombstone's. */
export function keysOf(operation: Operation): string[] {
  const keys = operation.accounts.map(({ key }) => key);
  return "id" in operation ? [...keys, `settled:${operation.id}`] : keys;
}
