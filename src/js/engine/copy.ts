/** Makes a user's value safe for the engine to walk. */

import { mismatch } from "../core/arguments.js";
import { type ErrorCode, HaltwiseError, messageOf } from "../core/errors.js";
import type { Json } from "../core/shapes.js";
import { MAX_CHARACTERS } from "../core/stringify.js";

type Limits = { depth: number; values: number; characters: number };

/** For what users write: policies, a test's state, metadata. */
const WRITTEN: Limits = { depth: 256, values: 1_000_000, characters: MAX_CHARACTERS };
/** For snapshots, which wrap many such values and must always open again. */
const SAVED: Limits = { depth: 512, values: 64_000_000, characters: 8 * MAX_CHARACTERS };

/**
 * A deep copy that is plain JSON, but for NaN and infinite numbers, which the engine refuses in its own words. Keys
 * whose value is undefined are left out, and `toJSON` is honoured. Whatever else JSON would lose is refused.
 */
export function copyJson(value: unknown, path: string, code: ErrorCode = "invalid_argument"): Json {
  const limits = code === "invalid_snapshot" ? SAVED : WRITTEN;
  const ancestors = new Set<unknown>();
  const trail: (string | number)[] = [];
  let { values, characters } = limits;

  const here = () =>
    trail.reduce<string>((at, key) => (typeof key === "number" ? `${at}[${key}]` : at ? `${at}.${key}` : key), path);
  const tooLarge = (what: keyof Limits) => {
    const cause =
      what === "depth" ? `may be nested at most ${limits.depth} deep` : `may hold at most ${limits[what]} ${what}`;
    return new HaltwiseError("limit_exceeded", path ? cause : `The value ${cause}`, { path });
  };

  const copyAt = (holder: object, key: string | number): Json | undefined => {
    trail.push(key);
    if (typeof key === "string") characters -= key.length;
    const item = (holder as Record<string | number, unknown>)[key];
    const copied = item === undefined && typeof key === "string" ? undefined : copy(item);
    trail.pop();
    return copied;
  };

  const copy = (original: unknown): Json => {
    const toJSON = typeof original === "object" ? (original as { toJSON?: unknown } | null)?.toJSON : undefined;
    const item: unknown = typeof toJSON === "function" ? toJSON.call(original) : original;
    if (--values < 0) throw tooLarge("values");
    if (typeof item === "string") characters -= item.length;
    if (characters < 0) throw tooLarge("characters");
    if (item === null || typeof item === "string" || typeof item === "number" || typeof item === "boolean") return item;
    if (typeof item !== "object") throw mismatch(item, "a JSON value", here(), code);
    if (ancestors.has(item)) throw new HaltwiseError(code, "refers to itself, which JSON cannot", { path: here() });
    if (ancestors.size >= limits.depth) throw tooLarge("depth");
    ancestors.add(item);
    const copied = Array.isArray(item) ? copyList(item) : copyObject(item);
    ancestors.delete(item);
    return copied;
  };

  const copyList = (list: unknown[]): Json[] => {
    if (list.length > values) throw tooLarge("values");
    return Array.from({ length: list.length }, (_, index) => copyAt(list, index) ?? null);
  };

  const copyObject = (object: object): Json => {
    const kind = Object.prototype.toString.call(object).slice("[object ".length, -1);
    if (kind !== "Object") throw new HaltwiseError(code, `must be a JSON value, not a ${kind}`, { path: here() });
    const entries = Object.keys(object).map((key) => [key, copyAt(object, key)]);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  };

  try {
    return copy(value);
  } catch (cause) {
    if (cause instanceof HaltwiseError) throw cause;
    throw new HaltwiseError(code, `could not be read: ${messageOf(cause)}`, { path: here(), cause });
  }
}
