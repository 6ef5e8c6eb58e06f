/**
 * Keeps the engine's memory flat, with no `free()` for users to call.
 *
 * Finalizers do not run during synchronous work, and WebAssembly memory never shrinks, so a loop that starts many
 * runs would grow it for good. Instead the engine holds only the objects that were used lately. The rest are parked
 * as snapshots on JavaScript's heap, where they are collected like anything else, and revived if they are used again.
 */

type Handle = { free(): void };

/** Saves what a handle holds, and answers with the function that makes it anew. */
export type Park<H> = (handle: H) => () => H;

const FIRST_CAPACITY = 512;
const LAST_CAPACITY = 65_536;

const residents: { lastUse: number; park(): void }[] = [];
let capacity = FIRST_CAPACITY;
let hand = 0;
let uses = 0;

/** An object in the engine that may be parked. */
export class EvictableHandle<H extends Handle> {
  lastUse = ++uses;
  readonly #park: Park<H>;
  #place: H | (() => H);

  constructor(handle: H, park: Park<H>) {
    this.#place = handle;
    this.#park = park;
    this.#admit();
  }

  /** The handle. Use it at once: it may be freed as soon as any user's code has run. */
  get(): H {
    this.lastUse = ++uses;
    if (typeof this.#place === "function") {
      this.#place = this.#place();
      // A revival shows that more objects are in real use than there is room for.
      capacity = Math.min(capacity + 1, LAST_CAPACITY);
      this.#admit();
    }
    return this.#place as H;
  }

  /** Frees it without the cost of a snapshot, for an owner that will not use it again. */
  discard(): void {
    if (typeof this.#place !== "function") this.#place.free();
    this.#place = () => {
      throw new Error("A discarded run was used");
    };
  }

  park(): void {
    if (typeof this.#place === "function") return;
    const handle = this.#place;
    this.#place = this.#park(handle);
    handle.free();
  }

  #admit(): void {
    if (residents.length < capacity) {
      residents.push(this);
      return;
    }
    // At most half of them can have been used this lately, so the search ends.
    do hand = (hand + 1) % residents.length;
    while (uses - (residents[hand]?.lastUse ?? 0) < residents.length / 2);
    residents[hand]?.park();
    residents[hand] = this;
  }
}
