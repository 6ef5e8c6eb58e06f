/**
 * Checks on arguments that contain functions or host objects, and so cannot be passed to the engine to be checked
 * there.
 */

import { type ErrorCode, HaltwiseError } from "./errors.js";

/** What a value must be: a phrase that follows "must be", and its test. */
export type Kind = readonly [expected: string, test: (value: unknown) => boolean];

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Whether an object is of no class, in any realm. */
export const isPlain = (value: object): boolean =>
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

/** Whether a value is a finite number, 0 or more. */
export const isAmount = (value: unknown): value is number => Number.isFinite(value) && Number(value) >= 0;

const tagOf = (value: unknown): string => Object.prototype.toString.call(value);

/** Whether a value is an error of any realm. To a test in Jest, Node's own errors are of another. */
export const isError = (value: unknown): value is Error => value instanceof Error || tagOf(value) === "[object Error]";

/** Whether a value is an `ArrayBuffer` or a view of one, in any realm. */
export const isBytes = (value: unknown): value is ArrayBuffer | ArrayBufferView =>
  ArrayBuffer.isView(value) || tagOf(value) === "[object ArrayBuffer]";

/** The same bytes, with no copy. */
export const asBytes = (value: ArrayBuffer | ArrayBufferView): Uint8Array =>
  ArrayBuffer.isView(value) ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : new Uint8Array(value);

export const aString: Kind = ["a string", (value) => typeof value === "string"];
export const aName: Kind = ["a string that is not empty", (value) => typeof value === "string" && value !== ""];
export const aBoolean: Kind = ["true or false", (value) => typeof value === "boolean"];
export const aCount: Kind = ["a whole number, 0 or more", (value) => Number.isSafeInteger(value) && Number(value) >= 0];
export const aPositiveCount: Kind = [
  "a whole number, 1 or more",
  (value) => Number.isSafeInteger(value) && Number(value) >= 1,
];
export const aWait: Kind = ["a number of seconds, 0 or more", (value) => typeof value === "number" && value >= 0];
export const aFunction: Kind = ["a function", (value) => typeof value === "function"];
export const aList: Kind = ["a list", Array.isArray];
export const anObject: Kind = ["an object", isObject];
export const aSignal: Kind = ["an AbortSignal", (value) => hasMethod(value, "addEventListener")];
export const anything: Kind = ["anything", () => true];

/** The same kind, or undefined. */
export function optional([expected, test]: Kind): Kind {
  return [expected, (value) => value === undefined || test(value)];
}

/** Whether a value is an object with a method of that name. */
export function hasMethod(value: unknown, name: string): boolean {
  return isObject(value) && typeof value[name] === "function";
}

/** Throws unless `value` is of that kind. */
export function expect(value: unknown, [expected, test]: Kind, path: string, code?: ErrorCode): void {
  if (!test(value)) throw mismatch(value, expected, path, code);
}

/** Throws unless `options` is an object with only these keys, each of its kind. */
export function expectOptions(options: unknown, kinds: Record<string, Kind>, path = ""): void {
  if (!isObject(options)) throw mismatch(options, "an object", path || "options");
  const at = (key: string) => (path ? `${path}.${key}` : key);
  for (const key of Object.keys(options)) {
    if (Object.hasOwn(kinds, key)) continue;
    const keys = Object.keys(kinds).join(", ");
    throw new HaltwiseError("invalid_argument", `unknown key; the keys are ${keys}`, { path: at(key) });
  }
  for (const [key, kind] of Object.entries(kinds)) expect(options[key], kind, at(key));
}

/** The error for a value that is not what was expected. It shows no string, which might be a key. */
export function mismatch(value: unknown, expected: string, path: string, code: ErrorCode = "invalid_argument") {
  const cause =
    value === undefined ? `is required, and must be ${expected}` : `must be ${expected}, not ${show(value)}`;
  return new HaltwiseError(code, cause, { path });
}

function show(value: unknown): string {
  if (value === null || typeof value === "number" || typeof value === "boolean") return String(value);
  if (value === "") return "an empty string";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "an object";
  return `a ${typeof value}`;
}
