/** What a saved run is worth to a team whose policy may have changed since. */

import type { Json } from "../core/shapes.js";
import { Monitor } from "../monitor/monitor.js";
import { type Plan, plans } from "../team/plan.js";
import type { SavedRun } from "../team/state.js";

/** Whether an error says that a saved run does not fit the team or its policy. */
export function isMisfit(error: unknown): boolean {
  const code = (error as { code?: unknown } | null)?.code;
  return code === "snapshot_mismatch" || code === "invalid_snapshot";
}

/** Looks at the monitor that the team would start from `snapshot`, without the user's tests and switches. */
export function inspect<T>({ policy, wrapUp }: Plan, snapshot: Json | undefined, look: (monitor: Monitor) => T): T {
  const setup = { snapshot, isTeam: true, willWrapUp: wrapUp !== undefined };
  const monitor = Monitor.start({ ...policy, hosted: [] }, setup);
  try {
    return look(monitor);
  } finally {
    monitor.end();
  }
}

/** The same run, with fresh limits for each team whose policy has changed, so that its waiting calls can be decided. */
export function refit<T extends SavedRun>(saved: T, plan: Plan): T {
  const inner = saved.inner.map((run) => {
    const member = plan.agents.find(({ name }) => name === run.team);
    const innerPlan = member && plans.get(member);
    return innerPlan ? refit(run, innerPlan) : run;
  });
  try {
    return inspect(plan, saved.monitor, () => ({ ...saved, inner }));
  } catch (error) {
    if (!isMisfit(error)) throw error;
    return { ...saved, inner, monitor: inspect(plan, undefined, (monitor) => monitor.snapshot()) };
  }
}
