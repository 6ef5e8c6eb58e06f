/** Recorded runs, out of a list of messages or an object that holds one. */

import { isObject } from "../core/arguments.js";
import type { Fields } from "../formats/fields.js";
import { entriesIn, entriesOf } from "./entries.js";
import { type Entry, messagesOf } from "./messages.js";
import { nameObservations } from "./native.js";
import { at, inside, type Place, unreadable } from "./place.js";
import { split } from "./split.js";
import type { Run, RunInput, RunOutcome } from "./types.js";
import { addTotals } from "./usage.js";

const OUTCOMES = new Map<unknown, RunOutcome>([
  ...["success", "succeeded", "pass", "passed", "resolved", "true", "1"].map((word) => [word, "success"] as const),
  ...["failure", "failed", "fail", "unresolved", "false", "0"].map((word) => [word, "failure"] as const),
  ...["unknown", "", "null", "undefined"].map((word) => [word, "unknown"] as const),
]);

/** The conversations among some messages. `name` is the id of one that states none. */
export function runsAmong(entries: Entry[], name: string): Run[] {
  return split(entries).map(([id, group], index, { length }) => ({
    id: id || (length > 1 ? `${name}#${index + 1}` : name),
    outcome: "unknown",
    messages: messagesOf(group),
  }));
}

/** `name` is the id of a run that states none. `lines` are those of the items, if it is a list that spans lines. */
export function toRuns(value: unknown, place: Place, name: string, lines?: number[]): Run[] {
  if (Array.isArray(value)) return runsAmong(entriesOf(value, place, "", lines), name);
  if (!isObject(value))
    throw unreadable(place, "is not a run: expected a list of messages, or an object that holds one");

  const entries = entriesIn(value, place);
  if (Object.keys(value).length === 1) return runsAmong(entries, name);
  const [id, outcome] = [idOf(value), outcomeOf(value, place)];
  const [first, second] = split(entries, id !== undefined || outcome !== "unknown");
  if (second) {
    const cause = `is ambiguous: it is one run, but ${second[1][0]?.path} starts another conversation`;
    throw unreadable(place, `${cause}; give each an object of its own, or save the bare list`);
  }
  const messages = messagesOf(entries);
  nameObservations(value, messages);
  at(place, () => addTotals(value, messages));
  return [{ id: id ?? (first?.[0] || name), outcome, messages }];
}

function idOf(fields: Fields): string | undefined {
  const ids = [fields.id, fields.run_id, fields.instance_id, fields.task_id];
  return ids.find((id) => (typeof id === "string" && id) || typeof id === "number")?.toString();
}

function outcomeOf(fields: Fields, place: Place): RunOutcome {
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

/** The runs that a caller passes, one at a time, each with its place for errors. */
export function* runsOf(runs: Iterable<RunInput>): Generator<[Run, Place]> {
  if (typeof runs !== "object" || typeof runs?.[Symbol.iterator] !== "function") {
    throw unreadable({ file: "", path: "runs" }, "must be a list of runs, as readRuns gives", "invalid_argument");
  }
  let index = 0;
  for (const run of runs) {
    const place = { file: "", path: `runs[${index++}]` };
    for (const found of toRuns(run, place, `run ${index}`)) yield [found, place];
  }
}
