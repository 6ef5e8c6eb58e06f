/** Runs in no tool's own format: a list of messages, or an object that holds one. */

import type { Usage } from "../../../core/shapes.js";
import { stringify } from "../../../core/stringify.js";
import { type Fields, invalidMessage, objectOrEmpty, stringOrEmpty } from "../../../formats/fields.js";
import { toUsage } from "../../../formats/usage.js";
import { at, type Place, unreadable } from "../../place.js";
import { readTimeline } from "../../timeline.js";
import type { LogFormat } from "../format.js";
import { type Found, runOrThrow, runsOfLog, toRun } from "../found.js";
import { unknownFigures } from "../messages.js";
import { modelStats, nameObservations } from "../swe-agent.js";
import { entriesIn } from "./entries.js";
import { isMessage } from "./kinds.js";
import { idOf, outcomeOf } from "./labels.js";
import { split } from "./split.js";

/** Messages in any form that `toMessages` reads, of one conversation or several. */
export const messageLog: LogFormat = { recognises: isMessage, split, read: (messages) => messages };

/** `name` is the id of a run that states none. */
export function readPlain(value: Fields, place: Place, name: string): Found[] {
  const entries = entriesIn(value, place);
  if (Object.keys(value).length === 1) return runsOfLog(messageLog, split(entries), place, name);
  const [id, outcome] = [idOf(value), outcomeOf(value, place)];
  const [first, second] = split(entries, id !== undefined || outcome !== "unknown");
  if (second) {
    const cause = `is ambiguous: it is one run, but ${second[1][0]?.path} starts another conversation`;
    throw unreadable(place, `${cause}; give each an object of its own, or save the bare list`);
  }
  const stated = at(place, () => totalOf(value));
  const total = { model: stringOrEmpty(value.model), ...stated };
  const found = toRun(
    { id: id ?? first?.[0], outcome, messages: nameObservations(value, entries), total },
    place,
    name,
  );
  // Users may have put things of their own under this key.
  const timeline = objectOrEmpty(value.haltwise);
  if (timeline.moments) runOrThrow(found).haltwise = at(place, () => readTimeline(timeline));
  return [found];
}

function totalOf(run: Fields): Usage | undefined {
  const key = run.totalUsage ? "totalUsage" : "usage";
  if (!run[key]) return modelStats(run);
  if (unknownFigures(objectOrEmpty(run[key])).length) return undefined;
  const usage = toUsage(run[key], key);
  if (usage || !/:[1-9]/.test(stringify(run[key]))) return usage;
  throw invalidMessage(key, "must have both input and output tokens");
}
