/** The id and the outcome that an object states for the run in it. */

import type { Fields } from "../../../formats/fields.js";
import { inside, type Place, unreadable } from "../../place.js";
import type { RunOutcome } from "../../types.js";

const OUTCOMES = new Map<unknown, RunOutcome>([
  ...["success", "succeeded", "pass", "passed", "resolved", "true", "1"].map((word) => [word, "success"] as const),
  ...["failure", "failed", "fail", "unresolved", "false", "0"].map((word) => [word, "failure"] as const),
  ...["unknown", "", "null", "undefined"].map((word) => [word, "unknown"] as const),
]);

export function idOf(fields: Fields): string | undefined {
  const ids = [fields.id, fields.run_id, fields.instance_id, fields.task_id];
  return ids.find((id) => (typeof id === "string" && id) || typeof id === "number")?.toString();
}

export function outcomeOf(fields: Fields, place: Place): RunOutcome {
  let outcome: RunOutcome = "unknown";
  for (const key of ["outcome", "success", "resolved"]) {
    const value = fields[key];
    const stated = typeof value === "object" && value ? undefined : OUTCOMES.get(String(value).trim().toLowerCase());
    if (!stated) throw unreadable(inside(place, key), 'must be "success", "failure", "unknown", true or false');
    if (stated === "unknown") continue;
    if (outcome !== "unknown" && outcome !== stated)
      throw unreadable(inside(place, key), `contradicts the outcome "${outcome}"`);
    outcome = stated;
  }
  return outcome;
}
