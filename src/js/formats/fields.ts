/** Reads the fields of other tools' messages, which may have any shape. Everywhere, `null` is the same as absent. */

import { isObject, mismatch } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";

export type Fields = Record<string, unknown>;

/** The error for a message that cannot be read. */
export function invalidMessage(path: string, cause: string): HaltwiseError {
  return new HaltwiseError("invalid_message", cause, { path });
}

/** The error for a field that is not of the expected type. */
export function invalidField(value: unknown, expected: string, path: string): HaltwiseError {
  return mismatch(value, expected, path, "invalid_message");
}

/** Returns the value, or throws if it is not an object. */
export function objectAt(value: unknown, path: string): Fields {
  if (isObject(value)) return value;
  throw invalidField(value, "an object", path);
}

/** Returns the value if it is an object, and otherwise an empty one. */
export function objectOrEmpty(value: unknown): Fields {
  return isObject(value) ? value : {};
}

/** Returns the objects in a list, or none if the value is not a list. */
export function objectsIn(list: unknown): Fields[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** Returns the value if it is a string, and otherwise "". `String(value)` could throw. */
export function stringOrEmpty(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** Returns a string field, or "" if it is absent. Throws if it has another type. */
export function stringAt(fields: Fields, key: string, path: string): string {
  const value = fields[key] ?? "";
  if (typeof value === "string") return value;
  throw invalidField(value, "a string", `${path}.${key}`);
}

/** Returns a string field, and throws if it is absent or empty. */
export function nameAt(fields: Fields, key: string, path: string): string {
  const value = fields[key];
  if (typeof value === "string" && value) return value;
  throw invalidField(value, "a string that is not empty", `${path}.${key}`);
}

/** Reads each object of a list field, of which there are none if it is absent. */
export function mapObjectsAt<T>(
  fields: Fields,
  key: string,
  path: string,
  read: (item: Fields, path: string) => T,
): T[] {
  const list = fields[key] ?? [];
  if (!Array.isArray(list)) throw invalidField(list, "a list", `${path}.${key}`);
  const values: T[] = [];
  for (let index = 0; index < list.length; index++) {
    const at = `${path}.${key}[${index}]`;
    values.push(read(objectAt(list[index], at), at));
  }
  return values;
}

/**
 * Returns the one choice in a list. Throws if there are several, since nothing says which the conversation went on
 * with.
 */
export function onlyChoice(fields: Fields, key: string, path: string): Fields {
  const [choice, ...others] = mapObjectsAt(fields, key, path, (item) => item);
  if (choice && !others.length) return choice;
  throw invalidMessage(`${path}.${key}`, `must hold one choice, not ${choice ? others.length + 1 : 0}`);
}

/** The choice with index 0, if an event of a stream has it. */
export function firstChoice(list: unknown): Fields {
  if (Array.isArray(list)) for (const choice of list) if (isObject(choice) && !choice.index) return choice;
  return {};
}

/** Whether a finish reason, in any tool's spelling, means that the model had more to say. */
export function isTruncated(reason: unknown): boolean {
  const reasons =
    /^(length|content.filter(ed)?|max_(output_)?tokens|model_length|model_context_window_exceeded|incomplete|abort|insufficient_.*)$/i;
  return reasons.test(stringOrEmpty(reason));
}
