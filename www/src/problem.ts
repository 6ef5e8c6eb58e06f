import { HaltwiseError } from "haltwise";

/** An error, split into the place that it belongs beside and the words to show there. */
export type Problem = { path: string; text: string };

/** The error for a field that cannot work as it is. */
export const refuse = (path: string, advice: string) => new HaltwiseError("invalid_argument", advice, { path });

export function problemOf(error: unknown): Problem {
  const { path = "", message = String(error) } = error as Partial<HaltwiseError>;
  const text = message.startsWith(`${path}: `) ? message.slice(path.length + 2) : message;
  return { path, text: text.charAt(0).toUpperCase() + text.slice(1) };
}
