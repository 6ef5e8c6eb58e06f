import { GRACE_SECONDS, raceWithStop } from "../run/race.js";
import type { Run } from "../run/run.js";

export { STOPPED as ABANDONED } from "../run/race.js";

export const untilAbandoned = <T>(run: Run, work: () => T | Promise<T>, onStop: () => void) =>
  raceWithStop(run, work, { graceSeconds: GRACE_SECONDS, onStop });
