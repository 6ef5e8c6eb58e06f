import { mismatch } from "../core/arguments.js";
import { host } from "../core/host.js";

/** The clock of a run and of every run inside it, in seconds. */
export class Clock {
  readonly #custom: (() => number) | undefined;
  /** How far timers have been ahead of `host.now()`, as fake ones may be. */
  #lead = 0;

  constructor(custom?: () => number) {
    this.#custom = custom;
  }

  /** Whether timers keep this time. With a user's own clock, none is set. */
  get hasTimers(): boolean {
    return !this.#custom;
  }

  now(): number {
    const custom = this.#custom;
    if (!custom) return this.at(host.now());
    const now = custom();
    if (!Number.isFinite(now)) throw mismatch(now, "a finite number of seconds", "clock()");
    return now;
  }

  /** The time on this clock when `host.now()` read `ms`. */
  at(ms: number): number {
    return ms / 1000 + this.#lead;
  }

  /** A timer that was set for `time` has fired, so it is at least that late. */
  reach(time: number): void {
    this.#lead += Math.max(0, time - this.now());
  }
}
