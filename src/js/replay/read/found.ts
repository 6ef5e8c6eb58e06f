/** Turns what a format's reader translated into runs. A fault costs only the run that it is in. */

import { HaltwiseError } from "../../core/errors.js";
import { at, type Place } from "../place.js";
import type { Run } from "../types.js";
import { addTotals } from "../usage.js";
import type { Group, LogFormat, Translated } from "./format.js";
import { messagesOf } from "./messages.js";

/** A run with its place, or the reason why one could not be read. */
export type Found = { run: Run; place: Place } | HaltwiseError;

export function runOrThrow(found: Found): Run {
  if (found instanceof HaltwiseError) throw found;
  return found.run;
}

/** What `read` returns, or the fault that it throws. */
export function orFault(read: () => Found[]): Found[] {
  try {
    return read();
  } catch (error) {
    if (error instanceof HaltwiseError) return [error];
    throw error;
  }
}

/** `name` is the id of a run that states none. */
export function toRun({ id, outcome = "unknown", messages, total }: Translated, place: Place, name: string): Found {
  const run = { id: id || name, outcome, messages: messagesOf(messages) };
  if (total) at(place, () => addTotals(total, run.messages));
  return { run, place };
}

/** A run for each group of a log. One with no messages is only bookkeeping. */
export function runsOfLog(format: LogFormat, groups: Group[], place: Place, name: string): Found[] {
  return groups.flatMap(([id, records], index) =>
    orFault(() => {
      const messages = format.read(records);
      if (records.length && !messages.length) return [];
      return [toRun({ id, messages }, place, groups.length > 1 ? `${name}#${index + 1}` : name)];
    }),
  );
}
