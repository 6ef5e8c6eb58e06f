import { setAlarm } from "../core/alarm.js";
import type { Run } from "./run.js";

/** What `raceWithStop` gives in place of the work's result. */
export const STOPPED = Symbol("stopped");

/**
 * How long work has to return after a stop that interrupts nothing, such as its own `addUsage` reaching a limit. It is
 * enough to keep an answer that is already in hand.
 */
export const GRACE_SECONDS = 0.05;

/**
 * What `work` gives, or `STOPPED` as soon as the run stops, in which case `onStop` is called at that moment. A run that
 * has stopped starts no work. The deadline's timer is armed for as long as this waits.
 */
export function raceWithStop<T>(
  run: Run,
  work: () => T | PromiseLike<T>,
  { graceSeconds = 0, onStop }: { graceSeconds?: number; onStop?: () => void } = {},
): Promise<T | typeof STOPPED> {
  let clearGrace: (() => void) | undefined;
  let unwatch: (() => void) | undefined;
  return new Promise<T | typeof STOPPED>((resolve, reject) => {
    const giveUp = () => {
      resolve(STOPPED);
      onStop?.();
    };
    if (run.isOver()) return giveUp();
    unwatch = run.watch(() => {
      if (!run.stop) return;
      if (run.isInterrupted || graceSeconds === 0) giveUp();
      else clearGrace ??= setAlarm(graceSeconds, giveUp);
    });
    Promise.resolve(work()).then(resolve, reject);
  }).finally(() => {
    unwatch?.();
    clearGrace?.();
  });
}
