/**
 * Keeps watch over a run while someone waits for its stop. A run that nobody waits on has no timer, and its parent
 * does not know of it: its deadlines are judged when it is next used.
 */

import { engine } from "../engine/load.js";
import type { Alarm } from "../generated/engine.js";
import type { Run } from "./run.js";

/** An alarm is set anew only for a deadline that is earlier by more than this many seconds. */
const SLACK = 0.001;

export class DeadlineWatcher {
  readonly #run: Run;
  readonly #listeners = new Set<() => void>();
  #controller: AbortController | undefined;
  #alarm: Alarm | undefined;
  #alarmTime = 0;
  #unwatchParent: (() => void) | undefined;

  constructor(run: Run) {
    this.#run = run;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#run.tick()) this.#abortIfInterrupted();
    return this.#controller.signal;
  }

  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    this.#run.tick();
    return () => {
      this.#listeners.delete(listener);
      if (!this.#run.stop) this.#run.tick();
    };
  }

  /** The run goes on, and its next deadline may have moved. Without `hostTime`, the clock is not one that timers keep. */
  update(hostTime: number | undefined): void {
    if (!this.#controller && this.#listeners.size === 0) {
      this.#standDown();
      return;
    }
    const parent = this.#run.ancestors.at(-1);
    if (parent && !this.#unwatchParent) this.#watchParent(parent);
    if (hostTime !== undefined && !this.#run.stop) this.#schedule(hostTime);
  }

  /** The run has stopped. */
  finish(): void {
    this.#standDown();
    this.#abortIfInterrupted();
    this.notify();
  }

  notify(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  /** An alarm that is early is left alone and set again when it rings, so that a delta costs no timer. */
  #schedule(hostTime: number): void {
    const isHeld = this.#run.ancestors.some((ancestor) => !ancestor.handle.isClockRunning());
    const seconds = isHeld ? Number.POSITIVE_INFINITY : this.#run.handle.nextDeadline();
    if (seconds === Number.POSITIVE_INFINITY) {
      this.#clearAlarm();
    } else if (!this.#alarm || hostTime + seconds < this.#alarmTime - SLACK) {
      this.#clearAlarm();
      this.#alarmTime = hostTime + seconds;
      this.#alarm = new (engine().Alarm)(seconds, () => {
        this.#clearAlarm();
        this.#run.tick();
      });
    }
  }

  #watchParent(parent: Run): void {
    const unwatch = parent.watch(() => {
      if (!this.#run.tick()) this.notify();
    });
    // The parent may have reached a deadline just now, and this run with it.
    if (this.#run.stop) unwatch();
    else this.#unwatchParent = unwatch;
  }

  #abortIfInterrupted(): void {
    if (!this.#controller || this.#controller.signal.aborted || !this.#run.handle.isInterrupted()) return;
    this.#controller.abort(new DOMException(this.#run.stop?.reason, "AbortError"));
  }

  #clearAlarm(): void {
    this.#alarm?.free();
    this.#alarm = undefined;
  }

  #standDown(): void {
    this.#clearAlarm();
    const unwatch = this.#unwatchParent;
    this.#unwatchParent = undefined;
    unwatch?.();
  }
}
