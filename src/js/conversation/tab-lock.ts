import { setAlarm } from "../core/alarm.js";

/** Ample time for what one tab stores to reach the others, which takes a browser some milliseconds. */
const SPREAD_SECONDS = 2;

/**
 * Whether this is the first of the origin's tabs to ask for `name` just now. Storage cannot tell, since two tabs may
 * each read it before the other's write has arrived. It is undefined on a host that has no such locks.
 */
export function isFirstTab(name: string): Promise<boolean> | undefined {
  const locks = globalThis.document && navigator.locks;
  if (!locks) return undefined;
  return new Promise((resolve) => {
    const hold = (lock: Lock | null) => {
      resolve(lock !== null);
      return lock && new Promise<void>((release) => setAlarm(SPREAD_SECONDS, release));
    };
    // A page that may not use locks, such as a sandboxed frame, shares no storage either.
    locks.request(`haltwise:${name}`, { ifAvailable: true }, hold).catch(() => resolve(true));
  });
}
