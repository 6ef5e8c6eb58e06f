/** Reading the fields of a message whose shape is not ours to promise. Everywhere, `null` is the same as absent. */

import { isObject, mismatch } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";

export type Fields = Record<string, unknown>;

export function broken(path: string, cause: string): HaltwiseError {
  return new HaltwiseError("invalid_message", cause, { path });
}

export function wrong(value: unknown, expected: string, path: string): HaltwiseError {
  return mismatch(value, expected, path, "invalid_message");
}

export function objectAt(value: unknown, path: string): Fields {
  if (isObject(value)) return value;
  throw wrong(value, "an object", path);
}

/** An object that only annotates a message, and so may be missing. */
export function objectOrEmpty(value: unknown): Fields {
  return isObject(value) ? value : {};
}

/** The objects in a list that only annotates a message, and so may be missing. */
export function objectsIn(list: unknown): Fields[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** A tag such as a role or a type, empty unless it is a string. Coercing an object to one could throw. */
export function word(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** A string field, empty if absent. */
export function text(fields: Fields, key: string, path: string): string {
  const value = fields[key] ?? "";
  if (typeof value === "string") return value;
  throw wrong(value, "a string", `${path}.${key}`);
}

/** A string field that must say something. */
export function name(fields: Fields, key: string, path: string): string {
  const value = fields[key];
  if (typeof value === "string" && value) return value;
  throw wrong(value, "a string that is not empty", `${path}.${key}`);
}

/** Reads each object of a list field, of which there are none if it is absent. */
export function each<T>(fields: Fields, key: string, path: string, read: (item: Fields, path: string) => T): T[] {
  const list = fields[key] ?? [];
  if (!Array.isArray(list)) throw wrong(list, "a list", `${path}.${key}`);
  const values: T[] = [];
  for (let index = 0; index < list.length; index++) {
    const at = `${path}.${key}[${index}]`;
    values.push(read(objectAt(list[index], at), at));
  }
  return values;
}

/** The one answer in a list of alternatives. Of several, nothing says which the conversation went on with. */
export function onlyChoice(fields: Fields, key: string, path: string): Fields {
  const [choice, ...others] = each(fields, key, path, (item) => item);
  if (choice && !others.length) return choice;
  throw broken(`${path}.${key}`, `must hold one choice, not ${choice ? others.length + 1 : 0}`);
}

/** The choice with index 0, if an event of a stream has it. */
export function firstChoice(list: unknown): Fields {
  if (Array.isArray(list)) for (const choice of list) if (isObject(choice) && !choice.index) return choice;
  return {};
}

/** Whether a finish reason, in any tool's spelling, means that the model had more to say. */
export function isCut(reason: unknown): boolean {
  const cut =
    /^(length|content.filter(ed)?|max_(output_)?tokens|model_length|model_context_window_exceeded|incomplete|abort|insufficient_.*)$/i;
  return typeof reason === "string" && cut.test(reason);
}
