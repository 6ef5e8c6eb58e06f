/** Attributes, as OTLP and the SDKs' own exporters write them. */

import { isObject } from "../../../core/arguments.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";

/** What instrumentations write in place of text that they are told not to record. */
const HIDDEN = /^(__REDACTED__|<elided>|\[REDACTED\]|<redacted>)$/i;

/** Attributes are an object, or a list of keys and values. Those whose text is hidden are left out. */
export function attributesOf(attributes: unknown): Fields {
  const pairs: [string, unknown][] = isObject(attributes)
    ? Object.entries(attributes)
    : objectsIn(attributes).map(({ key, value }) => [stringOrEmpty(key), unwrap(value)]);
  return Object.fromEntries(pairs.filter(([, value]) => !HIDDEN.test(stringOrEmpty(value))));
}

/** OTLP wraps each value in its type. */
export function unwrap(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (value.arrayValue) return objectsIn(objectOrEmpty(value.arrayValue).values).map(unwrap);
  return value.kvlistValue ? attributesOf(objectOrEmpty(value.kvlistValue).values) : Object.values(value)[0];
}
