/** Hosts fire a longer timer at once. */
const LONGEST_MS = 2 ** 31 - 1;

/** Calls `ring` after any number of seconds. Returns the function that calls it off. */
export function setAlarm(seconds: number, ring: () => void): () => void {
  // A test may swap the timers before this is called off, and each kind clears only its own.
  const [set, clear] = [setTimeout, clearTimeout];
  let timer: ReturnType<typeof setTimeout>;
  const wait = (ms: number) => {
    timer = ms > LONGEST_MS ? set(() => wait(ms - LONGEST_MS), LONGEST_MS) : set(ring, ms);
  };
  wait(Math.ceil(seconds * 1000));
  return () => clear(timer);
}
