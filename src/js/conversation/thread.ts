/** Joins a conversation's entries, whose runs may have overlapped in several tabs, into one list of messages. */

import type { Message, ToolResult } from "../core/message.js";
import type { Entry } from "./saved.js";

/**
 * A result that a later entry brought is put with its call. If two tabs answered one call, a success is kept over an
 * error, since the tab that did not run the call can only say that it failed.
 */
export function threadOf(entries: readonly Entry[]): Message[] {
  /** Each is a message and the results that follow it. */
  const groups: Message[][] = [];
  const calls = new Map<string, { entry: Entry; group: Message[]; result?: ToolResult }>();
  const dropped = new Set<ToolResult>();
  for (const entry of entries) {
    for (const message of entry.messages) {
      let group = message.results && groups.at(-1);
      for (const result of message.results ?? []) {
        const call = calls.get(result.id);
        if (!call) continue;
        if (call.entry !== entry) {
          group = call.group;
          if (call.result) dropped.add(call.result.isError && !result.isError ? call.result : result);
        }
        if (!dropped.has(result)) call.result = result;
      }
      if (!group) {
        group = [];
        groups.push(group);
      }
      group.push(message);
      for (const { id } of message.calls ?? []) calls.set(id, { entry, group });
    }
  }
  return groups.flat().flatMap((message) => {
    const results = message.results?.filter((result) => !dropped.has(result));
    if (results?.length === message.results?.length) return message;
    return results?.length ? ({ ...message, results } as Message) : [];
  });
}
