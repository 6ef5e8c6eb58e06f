/** Our own messages, which are copied with their nulls, letter case and nameless results put right. */

import { aCount, expect } from "../core/arguments.js";
import { type Message, withType } from "../core/message.js";
import { readBatch } from "../engine/batch.js";
import { type Fields, invalidMessage, mapObjectsAt, nameAt, stringAt, stringOrEmpty } from "./fields.js";
import { toUsage } from "./usage.js";
import { type MessageWriter, roleOf } from "./writer.js";

const TYPES = ["text", "data", "stop", "handoff", "tool-call", "tool-result", "reasoning", "completion", "event"];
const OPTIONAL = [
  "type",
  "id",
  "role",
  "content",
  "target",
  "calls",
  "results",
  "completion",
  "usage",
  "partial",
  "finishReason",
];

/** Whether an object has the shape of our own `Message`. */
export function isOwn({ type, source, role, content, calls, results, tool_calls, parts }: Fields): boolean {
  if (calls || results) return Boolean(type || source);
  if (role && (tool_calls || parts || Array.isArray(content))) return false;
  if (source === undefined) return type !== "text" && typeof content === "string" && TYPES.includes(type as string);
  return !/^(tool|function)$/i.test(stringOrEmpty(role));
}

/** Checks one of our own messages, and adds a corrected copy. */
export function readOwn(fields: Fields, out: MessageWriter, path: string): void {
  // V8 gives a hidden class of its own to each object that starts with a spread and then gains a key, which is slow.
  const copy: Fields = { source: undefined, ...fields };
  copy.source ??= out.source;
  for (const key of OPTIONAL) if (copy[key] === null) delete copy[key];
  nameAt(copy, "source", path);
  if (copy.type !== undefined && !TYPES.includes(stringAt(copy, "type", path))) {
    throw invalidMessage(`${path}.type`, `must be one of ${TYPES.join(", ")}`);
  }
  if (copy.role !== undefined) copy.role = roleOf(copy, path).replace("tool", "agent");
  if (copy.usage !== undefined) copy.usage = toUsage(copy.usage, `${path}.usage`);
  const paired = (item: Fields, at: string) => ({
    ...item,
    id: stringAt(item, "id", at),
    name: stringAt(item, "name", at),
  });
  if (copy.calls)
    copy.calls = mapObjectsAt(copy, "calls", path, (call, at) => nameAt(call, "name", at) && paired(call, at));
  if (copy.results) copy.results = mapObjectsAt(copy, "results", path, paired);
  // The other fields are passed on as they are, so they are checked as a monitor would check them.
  const completion = readBatch(copy, path).messages[0]?.completion;
  if (completion) expect(completion.step, aCount, `${path}.completion.step`, "invalid_message");
  out.add(withType(copy as Message), path);
}
