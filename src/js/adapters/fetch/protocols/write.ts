/** Writes the server-sent events that take the place of a provider's. */

import type { Fields } from "../../../formats/fields.js";

/** Events as text, for protocols that do not name them. */
export function dataEvents(events: readonly Fields[]): string {
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
}

/** Events as text, each named after its type. */
export function namedEvents(events: readonly Fields[]): string {
  const nameOf = ({ type }: Fields) => (typeof type === "string" && /^[\w.]+$/.test(type) ? `event: ${type}\n` : "");
  return events.map((event) => nameOf(event) + dataEvents([event])).join("");
}

/** An id for something that the provider did not send. */
export function madeUpId(prefix: string): string {
  return `${prefix}haltwise${Math.random().toString(36).slice(2)}`;
}
