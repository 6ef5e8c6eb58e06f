/** Waiting for an agent, but not beyond the run's stop. */

import { engine } from "../engine/load.js";
import type { Run } from "../run/run.js";

/**
 * How long an agent has to return after a stop that interrupts nothing, such as its own `addUsage` reaching a limit.
 * It is enough to keep an answer that is already in hand.
 */
const GRACE_SECONDS = 0.05;

export const ABANDONED = Symbol();

/** What `work` gives, unless the run stops first. Then `abort` is called. A run that has stopped starts no work. */
export function untilAbandoned<T>(
  run: Run,
  work: () => T | Promise<T>,
  abort: () => void,
): Promise<T | typeof ABANDONED> {
  let grace: { free(): void } | undefined;
  let unwatch: (() => void) | undefined;
  return new Promise<T | typeof ABANDONED>((resolve, reject) => {
    const abandon = () => {
      resolve(ABANDONED);
      abort();
    };
    unwatch = run.watch(() => {
      if (!run.stop) return;
      if (run.handle.isInterrupted()) abandon();
      else grace ??= new (engine().Alarm)(GRACE_SECONDS, abandon);
    });
    if (run.stop) abandon();
    else Promise.resolve(work()).then(resolve, reject);
  }).finally(() => {
    unwatch?.();
    grace?.free();
  });
}
