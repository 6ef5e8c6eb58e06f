/**
 * Keeps watch over a run while someone waits for its stop. A run that nobody waits on has no timer, and its parent
 * does not know of it: its deadlines are checked when it is next used.
 */

import { setAlarm } from "../core/alarm.js";
import { tickQuietly } from "./caller-signal.js";
import type { Run } from "./run.js";

/** An alarm is set anew only for a deadline that is earlier by more than this many seconds. */
const SLACK = 0.001;

export class DeadlineWatcher {
  /** Makes the kind of watcher that this host needs. */
  static of = (run: Run): DeadlineWatcher => new DeadlineWatcher(run);

  protected readonly run: Run;
  readonly #listeners = new Set<() => void>();
  #alarm: { time: number; clear(): void } | undefined;
  #unwatchParent: (() => void) | undefined;

  constructor(run: Run) {
    this.run = run;
  }

  get isWatching(): boolean {
    return this.#listeners.size > 0;
  }

  /** Calls `listener` when the run stops, or its clock restarts. Returns the function that ends the watch. */
  add(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /**
   * Brings the timer and the watch on the parent up to date. An alarm that is early is left alone and set again when it
   * rings, so that a delta costs no timer.
   */
  update(): void {
    const run = this.run;
    if (!this.isWatching || (run.stop && !run.hasOpenCalls)) {
      this.clearAlarm();
      const unwatch = this.#unwatchParent;
      this.#unwatchParent = undefined;
      unwatch?.();
      return;
    }
    const { clock } = run;
    const dueAt = this.dueAt();
    if (dueAt === Number.POSITIVE_INFINITY || !clock.hasTimers) {
      this.clearAlarm();
    } else if (!this.#alarm || dueAt < this.#alarm.time - SLACK) {
      this.clearAlarm();
      this.#alarm = { time: dueAt, clear: setAlarm(Math.max(0, dueAt - clock.now()), () => this.ring(dueAt)) };
    }
    this.#unwatchParent ??= this.watchParent(() => {
      tickQuietly(run);
      if (!run.stop) this.notify();
    });
  }

  notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  protected dueAt(): number {
    return this.run.dueAt;
  }

  protected watchParent(listener: () => void): (() => void) | undefined {
    return this.run.parent?.watch(listener);
  }

  protected ring(time: number): void {
    this.#alarm = undefined;
    this.run.clock.reach(time);
    this.run.tick();
  }

  protected clearAlarm(): void {
    this.#alarm?.clear();
    this.#alarm = undefined;
  }
}
