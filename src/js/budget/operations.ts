/** The operations, for stores that run JavaScript. `redis-scripts.ts` is the same in Lua, so change both together. */

import { combine, minus, NOTHING, plus, type Units } from "./amounts.js";
import {
  type AccountRef,
  CORRECTABLE_MS,
  FORMAT_VERSION,
  keysOf,
  type Operation,
  type StoreReply,
  TOMBSTONE_MS,
  type Totals,
  UNKNOWN_FORMAT,
} from "./protocol.js";

/** A hold that is not renewed by `due` expires: it counts as spent, and is forgotten at its next `due`. */
type StoredHold = { amount: Units; due: number; expired: boolean };

type AccountRecord = Totals & {
  version: number;
  holds: Record<string, StoredHold>;
  /** No hold is due before this. Zero if none has been made since the last sweep. */
  due: number;
  /** When the record was last written, which shows whether the clock has gone back. */
  writtenAt: number;
  /** Zero is never. */
  expiresAt: number;
};

type Tombstone = { revision: number; amount: Units; expiresAt: number };

export type StoredRecord = AccountRecord | Tombstone;

export const hasExpired = ({ expiresAt }: StoredRecord, now: number): boolean => expiresAt > 0 && expiresAt <= now;

/** The records of one transaction, in which all of `keysOf(operation)` can be read. */
export type Records = { get(key: string): StoredRecord | undefined; set(key: string, record: StoredRecord): void };

/** Carries out one operation on the records. The caller makes it atomic. */
export function apply(operation: Operation, records: Records, now: number): StoreReply {
  const keys = keysOf(operation);
  const found = keys.map((key) => {
    const record = records.get(key);
    return record && hasExpired(record, now) ? undefined : record;
  });
  const accounts = operation.accounts.map((ref, index) => new OpenAccount(ref, found[index] as AccountRecord, now));
  const tombstone = found[accounts.length] as Tombstone | undefined;

  let applied = true;
  if (operation.type === "reserve") {
    const { id, amount, holdMs } = operation;
    applied = !tombstone && accounts.every((account) => account.fits(id, amount));
    if (applied) for (const account of accounts) account.hold(id, amount, holdMs);
  } else if (operation.type === "renew") {
    for (const [index, account] of accounts.entries()) {
      for (const id of operation.ids[index] ?? []) if (account.has(id)) account.hold(id, NOTHING, operation.holdMs);
    }
  } else if (operation.type === "settle") {
    const { id, amount, revision, reservedAt } = operation;
    // After this long, a missing tombstone no longer proves that the call has not been charged.
    const mayBeCharged = !tombstone && reservedAt > 0 && now - reservedAt >= TOMBSTONE_MS;
    applied = mayBeCharged ? accounts.some((account) => account.has(id)) : revision > (tombstone?.revision ?? 0);
    if (applied) {
      for (const account of accounts) {
        if (!mayBeCharged || account.has(id)) account.charge(id, amount, tombstone?.amount ?? NOTHING);
      }
      records.set(keys.at(-1) as string, { revision, amount, expiresAt: now + TOMBSTONE_MS });
    }
  }

  for (const account of accounts) account.save(records);
  const leftOut = operation.type === "reserve" ? operation.id : "";
  return { applied, now, totals: accounts.map((account) => account.totalsWithout(leftOut)) };
}

/** An account for the length of one operation. */
class OpenAccount {
  readonly #ref: AccountRef;
  readonly #record: AccountRecord;
  readonly #now: number;
  #isChanged = false;

  constructor(ref: AccountRef, record: AccountRecord | undefined, now: number) {
    if (record && record.version !== FORMAT_VERSION) throw new Error(UNKNOWN_FORMAT);
    this.#ref = ref;
    this.#now = now;
    this.#record = record ?? {
      version: FORMAT_VERSION,
      spent: NOTHING,
      held: NOTHING,
      holds: {},
      due: 0,
      writtenAt: now,
      expiresAt: 0,
    };
    const { due, writtenAt } = this.#record;
    if (due > 0 && (due <= now || now < writtenAt)) this.#sweep();
  }

  has(id: string): boolean {
    return Object.hasOwn(this.#record.holds, id);
  }

  totalsWithout(id: string): Totals {
    const { spent, held, holds } = this.#record;
    const hold = holds[id];
    if (!hold) return { spent, held };
    return hold.expired ? { spent: minus(spent, hold.amount), held } : { spent, held: minus(held, hold.amount) };
  }

  /** What a hold already has always fits, so a repeated reservation gets the same reply. */
  fits(id: string, amount: Units): boolean {
    const { spent, held } = this.totalsWithout(id);
    const had = this.#record.holds[id]?.amount ?? NOTHING;
    const total = plus(plus(spent, held), amount);
    return ([0, 1, 2] as const).every((unit) => amount[unit] <= had[unit] || total[unit] <= this.#ref.limits[unit]);
  }

  hold(id: string, atLeast: Units, holdMs: number): void {
    const amount = combine(this.#record.holds[id]?.amount ?? NOTHING, atLeast, Math.max);
    this.#remove(id);
    this.#put(id, { amount, due: this.#now + holdMs, expired: false });
  }

  charge(id: string, amount: Units, chargedBefore: Units): void {
    this.#remove(id);
    this.#record.spent = plus(minus(this.#record.spent, chargedBefore), amount);
  }

  save(records: Records): void {
    if (!this.#isChanged) return;
    const { key, keepMs } = this.#ref;
    if (keepMs > 0) this.#record.expiresAt = Math.max(this.#record.expiresAt, this.#now + keepMs);
    this.#record.writtenAt = this.#now;
    records.set(key, this.#record);
  }

  /** Expires the holds that are due. If the clock has gone back, they go back with it. */
  #sweep(): void {
    const record = this.#record;
    const { holds } = record;
    const setBack = Math.max(0, record.writtenAt - this.#now);
    Object.assign(record, { holds: {}, held: NOTHING, due: 0 });
    for (const [id, { amount, due, expired }] of Object.entries(holds)) {
      if (due - setBack > this.#now) {
        this.#put(id, { amount, due: due - setBack, expired });
      } else if (!expired) {
        record.spent = plus(record.spent, amount);
        this.#put(id, { amount, due: this.#now + CORRECTABLE_MS, expired: true });
      }
    }
    this.#isChanged = true;
  }

  #put(id: string, hold: StoredHold): void {
    const record = this.#record;
    record.holds[id] = hold;
    if (!hold.expired) record.held = plus(record.held, hold.amount);
    if (record.due === 0 || hold.due < record.due) record.due = hold.due;
  }

  #remove(id: string): void {
    Object.assign(this.#record, this.totalsWithout(id));
    delete this.#record.holds[id];
    this.#isChanged = true;
  }
}
