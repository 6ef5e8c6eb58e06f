/**
 * Ties runs to the signals that cancel them. One signal may serve a whole server, so it gets one listener, and keeps
 * alive only the runs that someone waits for and the latest few. The others look at it when they are next used.
 */

import { isError } from "../core/arguments.js";
import { host } from "../core/host.js";

type Ticking = { tick(): unknown };

const MAX_RECENT = 64;

const shared = new WeakMap<AbortSignal, CallerSignal>();

export class CallerSignal {
  readonly signal: AbortSignal;
  /** By `host.now()`, for a run that must know whether a deadline of its own came first. */
  abortedAt: number | undefined;
  #runs = 0;
  readonly #recent = new Set<Ticking>();
  readonly #watched = new Set<Ticking>();

  private constructor(signal: AbortSignal) {
    this.signal = signal;
  }

  /** Has `signal` wake `run`, until `leave`. */
  static join(signal: AbortSignal, run: Ticking): CallerSignal {
    const caller = shared.get(signal) ?? new CallerSignal(signal);
    shared.set(signal, caller);
    if (caller.#runs++ === 0) signal.addEventListener("abort", caller.#onAbort);
    const [oldest = run] = caller.#recent.add(run);
    if (caller.#recent.size > MAX_RECENT) caller.#recent.delete(oldest);
    return caller;
  }

  setWatched(run: Ticking, isWatched: boolean): void {
    if (isWatched) this.#watched.add(run);
    else this.#watched.delete(run);
  }

  leave(run: Ticking): void {
    this.#recent.delete(run);
    this.#watched.delete(run);
    if (--this.#runs === 0) this.signal.removeEventListener("abort", this.#onAbort);
  }

  readonly #onAbort = (): void => {
    this.abortedAt = host.now();
    for (const run of new Set([...this.#watched, ...this.#recent])) tickQuietly(run);
  };
}

/** Ticks a run on someone else's behalf. If its clock is broken, that is for its own next call to report. */
export function tickQuietly(run: Ticking): void {
  try {
    run.tick();
  } catch {}
}

/** The words that a signal was aborted with, unless they are only the host's default. */
export function reasonOf({ reason }: AbortSignal): string | undefined {
  if (typeof reason === "string") return reason;
  return isError(reason) && reason.name !== "AbortError" ? reason.message : undefined;
}
