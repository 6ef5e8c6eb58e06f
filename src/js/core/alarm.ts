/** Hosts fire a longer timer at once. */
const LONGEST_MS = 2 ** 31 - 1;

/** Calls `callback` after any number of seconds. Returns a function that cancels it. */
export function setAlarm(seconds: number, callback: () => void): () => void {
  // A test may swap the timers before this is cancelled, and each kind clears only its own.
  const [set, clear] = [setTimeout, clearTimeout];
  let timer: ReturnType<typeof setTimeout>;
  const wait = (ms: number) => {
    timer = ms > LONGEST_MS ? set(() => wait(ms - LONGEST_MS), LONGEST_MS) : set(callback, ms);
  };
  wait(Math.ceil(seconds * 1000));
  return () => clear(timer);
}
