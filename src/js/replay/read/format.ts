/** What the reader of a format provides, and the messages into which it translates. */

import { isObject } from "../../core/arguments.js";
import type { Usage } from "../../core/shapes.js";
import { type Fields, objectOrEmpty } from "../../formats/fields.js";
import { inside, type Place, unreadable } from "../place.js";
import type { RunOutcome } from "../types.js";

/** A recorded value, which is at `path` in the value at `place`. */
export type Entry = { item: unknown; place: Place; path: string };

/** The entries of one run. The id is empty if they state none. */
export type Group = [id: string, entries: Entry[]];

/** A run whose messages are in a form that `toMessages` reads. */
export type Translated = {
  id?: string | undefined;
  outcome?: RunOutcome;
  messages: Entry[];
  /** What the whole run used, if that may be more than its messages state. */
  total?: Partial<Usage> | undefined;
};

/** A format in which one object is one run. */
export type RunFormat = {
  /** Tests for something that only this format has. */
  recognises(value: Fields): boolean;
  read(run: Entry): Translated;
  /** The key of a list in which a run may hold those of its sub-agents. */
  nested?: string;
};

/** A format in which a run is many records: the lines of a file, or the items of a list. */
export type LogFormat = {
  /** Tests for something that only this format has. */
  recognises(record: Fields): boolean;
  /** Whether a record that is not recognised may still be part of such a log, as bookkeeping is. */
  tolerates?(record: Fields): boolean;
  /** The parts of a record to keep until the log ends, if it is not all needed. */
  unpack?(record: Entry): Entry[];
  /** Divides the records into runs. */
  split(records: Entry[]): Group[];
  /** One run's messages, in a form that `toMessages` reads. */
  read(records: Entry[]): Entry[];
};

/** `lines` are those of the items, if the list spans lines. */
export function entriesOf(items: unknown[], place: Place, path: string, lines?: number[]): Entry[] {
  // Spreading fills the holes in a caller's list, which `map` would skip.
  return [...items].map((item, index) => ({
    item,
    place: lines?.length ? { ...place, line: lines[index] } : place,
    path: `${path}[${index}]`,
  }));
}

/** The items of the list that an entry must have under `key`. */
export function entriesAt({ item, place, path }: Entry, key: string): Entry[] {
  const [items, at] = [objectOrEmpty(item)[key], path ? `${path}.${key}` : key];
  if (!Array.isArray(items)) throw unreadable(inside(place, at), "must be a list");
  return entriesOf(items, place, at);
}

/** An entry's item, which must be an object. */
export function fieldsOf({ item, place, path }: Entry): Fields {
  if (isObject(item)) return item;
  throw unreadable(inside(place, path), "must be an object");
}

/** Replaces each entry with the messages that `translate` returns for it, which keep its place for errors. */
export function translate(entries: Entry[], toMessages: (fields: Fields) => Fields[]): Entry[] {
  return entries.flatMap((entry) => toMessages(fieldsOf(entry)).map((item) => ({ ...entry, item })));
}

/** Groups entries by id, in the order in which the ids first appear. An entry with no id is left out. */
export function groupBy(entries: Entry[], idOf: (fields: Fields, index: number) => string | undefined): Group[] {
  const groups = new Map<string, Entry[]>();
  for (const [index, entry] of entries.entries()) {
    const id = idOf(objectOrEmpty(entry.item), index);
    if (id !== undefined && !groups.get(id)?.push(entry)) groups.set(id, [entry]);
  }
  return [...groups];
}

/** A figure that is 0 if it is missing. */
export const figure = (value: unknown): number => (typeof value === "number" ? value : 0);

/** The result of the call with this id, or without one of the first call that has no result yet. */
export function toolResult(id: unknown, content: unknown, isError: boolean, timestamp?: unknown): Fields {
  return { role: "tool", tool_call_id: id, content, is_error: isError, timestamp };
}

/** Text that the model was sent and that no policy would have checked, such as a copy of an earlier conversation. */
export const promptOnly = (content: unknown, timestamp?: unknown): Fields => ({ role: "system", content, timestamp });
