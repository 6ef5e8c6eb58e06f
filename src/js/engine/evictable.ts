/**
 * Keeps the engine's memory flat, with no `free()` for users to call.
 *
 * Finalizers do not run during synchronous work, and WebAssembly memory never shrinks, so a loop that starts many
 * runs would grow it for good. Instead the engine keeps only the objects that were used lately. The rest are parked
 * as bytes on JavaScript's heap, where they are collected like anything else, and revived if they are used again.
 */

import { engineGeneration } from "./load.js";

/** How to move one kind of object out of the engine, and back. */
export type Parking<H> = {
  /** Frees the handle, and returns the function that makes it anew. */
  park(handle: H): () => H;
  free(handle: H): void;
  /** Makes what takes the place of a handle that was lost when the engine restarted. */
  replace(): H;
};

/** Objects in the engine, roughly the least recently used first. */
class Pool {
  readonly members = new Set<Member>();
  bytes = 0;
  readonly #maxMembers: number;
  readonly #maxBytes: number;

  constructor(maxMembers: number, maxBytes: number) {
    this.#maxMembers = maxMembers;
    this.#maxBytes = maxBytes;
  }

  get isOverfull(): boolean {
    return this.members.size > this.#maxMembers || (this.bytes > this.#maxBytes && this.members.size > 1);
  }

  /** Parks the oldest until the rest fit. One that was used since it last came up goes to the back instead. */
  trim(): void {
    if (!this.isOverfull) return;
    for (const member of this.members) {
      if (member.wasUsed) {
        member.wasUsed = false;
        this.members.delete(member);
        this.members.add(member);
      } else {
        member.park();
        if (!this.isOverfull) return;
      }
    }
  }
}

type Member = { wasUsed: boolean; readonly lastUse: number; park(): void };

/** Most runs are short, and never leave this. */
const recent = new Pool(512, 8 * 2 ** 20);
/** Those that were parked and then used again are long-lived, and get more room, which short runs cannot take. */
const longLived = new Pool(16_384, 128 * 2 ** 20);
/** A long-lived object is taken to be abandoned once there have been this many uses of others. */
const ABANDONED_AFTER = 1_000_000;

let uses = 0;

/** Parks what there is no room for. Every handle that `get` has returned may be freed by this. */
export function makeRoom(): void {
  recent.trim();
  longLived.trim();
}

/** Parks all of them. Tests use this to show that being parked changes nothing. */
export function parkEverything(): void {
  for (const member of [...recent.members, ...longLived.members]) member.park();
}

/** An object in the engine that may be parked. */
export class EvictableHandle<H> {
  wasUsed = false;
  lastUse = uses;
  readonly #parking: Parking<H>;
  readonly #bytes: number;
  #place: { handle: H; generation: number } | (() => H);
  #pool: Pool | undefined;
  #isRetired = false;

  /** `bytes` is about how much of the engine's memory it takes. */
  constructor(handle: H, parking: Parking<H>, bytes: number) {
    this.#parking = parking;
    this.#bytes = bytes;
    this.#place = { handle, generation: engineGeneration() };
    this.#join(recent);
    const [oldest] = longLived.members;
    if (oldest && uses - oldest.lastUse > ABANDONED_AFTER) oldest.park();
    else if (oldest && longLived.members.delete(oldest)) longLived.members.add(oldest);
  }

  /** The handle. Use it at once: it may be freed as soon as any user's code has run. */
  get(): H {
    this.wasUsed = true;
    this.lastUse = ++uses;
    const place = this.#place;
    const generation = engineGeneration();
    if (typeof place !== "function" && place.generation === generation) return place.handle;
    const handle = typeof place === "function" ? place() : this.#parking.replace();
    this.#place = { handle, generation };
    this.#join(this.#isRetired ? recent : longLived);
    return handle;
  }

  /** Says that it will seldom be used again. */
  retire(): void {
    this.#isRetired = true;
    if (this.#pool === longLived) this.#join(recent);
  }

  /** Frees it without the cost of parking, for an owner that will not use it again. */
  discard(): void {
    this.#leave((handle) => {
      this.#parking.free(handle);
      return () => this.#parking.replace();
    });
  }

  park(): void {
    this.#leave((handle) => this.#parking.park(handle));
  }

  #leave(remove: (handle: H) => () => H): void {
    this.#join(undefined);
    const place = this.#place;
    if (typeof place !== "function" && place.generation === engineGeneration()) this.#place = remove(place.handle);
  }

  #join(pool: Pool | undefined): void {
    if (this.#pool?.members.delete(this)) this.#pool.bytes -= this.#bytes;
    this.#pool = pool;
    pool?.members.add(this);
    if (pool) pool.bytes += this.#bytes;
  }
}
