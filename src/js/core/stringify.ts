/** Any value as JSON text, for tool arguments and results, which may contain whatever a user's code returned. */

import { asBytes, isBytes, isError, isPlain } from "./arguments.js";
import { HaltwiseError, messageOf } from "./errors.js";

/** The most characters that one call may hand to the engine. */
export const MAX_CHARACTERS = 64 * 2 ** 20;
/** Values nested deeper than this are replaced by a note, so that no walk overflows the stack. */
const MAX_DEPTH = 500;
/**
 * An object that is met again is written out again, as in JSON, until there have been this many repeats and this many
 * more for each different object. After that it is a note: a tangle of references has exponentially many paths.
 */
const [FREE_REPEATS, REPEATS_PER_OBJECT] = [100_000, 16];

/** A string as it is, and anything else as by {@link stringify}. */
export function toText(value: unknown, replace?: (item: unknown) => unknown): string {
  return typeof value === "string" ? value : stringify(value, replace);
}

/** The value of JSON text, or `undefined` if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The value of JSON text. Anything else, and the text `null`, stays as it is. */
export function parsedIfJson(value: unknown): unknown {
  return typeof value === "string" ? (parseJson(value) ?? value) : value;
}

/** A copy of any value that `JSON.stringify` can write, by way of {@link stringify}. */
export function toPlainJson<T>(value: T): T {
  return JSON.parse(stringify(value));
}

/**
 * Like `JSON.stringify`, but values that it would refuse or flatten stay apart: cycles, BigInts, errors, maps, sets,
 * bytes, NaN, opaque objects and getters that throw. It throws only when the text would pass {@link MAX_CHARACTERS}.
 * `replace` sees each value first, and returns it or what to write in its place.
 */
export function stringify(value: unknown, replace?: (item: unknown) => unknown): string {
  const ancestors = new Map<object, number>();
  const seen = new Map<object, number>();
  let repeats = 0;
  let [text, length] = ["", 0];
  // Joined in batches: a string that is grown by millions of small pieces keeps the garbage collector busy.
  const pieces: string[] = [];

  const add = (piece: string): void => {
    length += piece.length;
    if (length > MAX_CHARACTERS) throw tooLong();
    if (pieces.push(piece) === 4096) text += pieces.splice(0).join("");
  };

  const write = (given: unknown): void => {
    const item = replace ? attempt(() => replace(given)) : given;
    if (typeof item !== "object" || item === null) add(primitive(item));
    else if (ancestors.has(item)) add(`"[circular ${ancestors.get(item)}]"`);
    else if (ancestors.size >= MAX_DEPTH) add('"[too deep]"');
    else if (seen.has(item) && ++repeats > FREE_REPEATS + REPEATS_PER_OBJECT * seen.size)
      add(`"[repeated ${seen.get(item)}]"`);
    else writeObject(item);
  };

  const writeObject = (item: object): void => {
    ancestors.set(item, ancestors.size);
    if (!seen.has(item)) seen.set(item, seen.size);
    const contents = attempt(() => contentsOf(item));
    if (typeof contents === "string") add(primitive(contents));
    else if ("instead" in contents) write(contents.instead);
    else if ("bytes" in contents) writeBytes(contents.bytes);
    else if ("items" in contents) writeItems(contents.items);
    else writeEntries(contents.entries);
    ancestors.delete(item);
  };

  const writeBytes = (bytes: Uint8Array): void => {
    if (bytes.length > MAX_CHARACTERS / 2) throw tooLong();
    add(`[${bytes.join()}]`);
  };

  const writeItems = ([length, at]: Items): void => {
    if (length > MAX_CHARACTERS / 2) throw tooLong();
    add("[");
    for (let index = 0; index < length; index++) {
      if (index) add(",");
      write(attempt(() => at(index)));
    }
    add("]");
  };

  const writeEntries = (entries: [string, unknown][]): void => {
    add("{");
    entries.forEach(([key, item], index) => {
      add(`${index ? "," : ""}${JSON.stringify(key)}:`);
      write(item);
    });
    add("}");
  };

  write(value);
  return text + pieces.join("");
}

type Items = [length: number, at: (index: number) => unknown];
type Contents = { instead: unknown } | { bytes: Uint8Array } | { items: Items } | { entries: [string, unknown][] };

function contentsOf(value: object): Contents {
  const record = value as Record<string, unknown>;
  if (isError(value)) {
    const cause = value.cause === undefined ? {} : { cause: value.cause };
    return { entries: [...Object.entries({ name: value.name, message: value.message, ...cause }), ...own(record)] };
  }
  if (Array.isArray(value)) return { items: [Number(value.length), (index) => value[index]] };
  if (isBytes(value)) return { bytes: asBytes(value) };
  if (typeof record.toJSON === "function") return { instead: record.toJSON() };
  if (value instanceof Map || value instanceof Set || isEntryList(value)) return { instead: [...value] };
  if (value instanceof RegExp) return { instead: String(value) };
  const primitive = typeof value.valueOf === "function" ? value.valueOf() : value;
  if (typeof primitive !== "object") return { instead: primitive };
  const entries = own(record);
  return entries.length > 0 || isPlain(value) ? { entries } : { instead: nameOf(value) };
}

const names = new WeakMap<object, string>();

/** An object that shows nothing of itself, such as a Blob, is like no other. */
function nameOf(opaque: object): string {
  const name = names.get(opaque) ?? `[${opaque.constructor?.name} ${Math.random().toString(36).slice(2, 10)}]`;
  names.set(opaque, name);
  return name;
}

function isEntryList(value: object): value is Iterable<unknown> {
  return value instanceof URLSearchParams || (typeof Headers === "function" && value instanceof Headers);
}

function own(record: Record<string, unknown>): [string, unknown][] {
  const entries = Object.keys(record).map((key): [string, unknown] => [key, attempt(() => record[key])]);
  return entries.filter(([, value]) => value !== undefined);
}

function primitive(value: unknown): string {
  if (value === undefined || value === null) return "null";
  if (typeof value === "bigint" || typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (typeof value === "string") return JSON.stringify(value);
  return JSON.stringify(
    typeof value === "function" ? `[function ${attempt(() => String(value.name))}]` : String(value),
  );
}

function attempt<T>(read: () => T): T | string {
  try {
    return read();
  } catch (error) {
    return `[unreadable: ${messageOf(error)}]`;
  }
}

/** The error for text beyond {@link MAX_CHARACTERS}. */
export function tooLong(note = ""): HaltwiseError {
  return new HaltwiseError("limit_exceeded", `one call may carry at most ${MAX_CHARACTERS} characters of text${note}`);
}
