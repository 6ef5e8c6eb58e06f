/** Tells apart the conversations in one list of messages, by the ids that they carry. */

import { isObject } from "../../../core/arguments.js";
import { isStep, roleIn } from "../../../core/message.js";
import { toText } from "../../../core/stringify.js";
import { type Fields, objectOrEmpty } from "../../../formats/fields.js";
import { inside, unreadable } from "../../place.js";
import { type Entry, type Group, groupBy } from "../format.js";
import { messagesOf } from "../messages.js";
import { isSdkStep } from "./kinds.js";

/** An id key as it is written, and each entry's value for it, empty where there is none. */
type Column = { key: string; ids: string[] };

/** Ids that name a conversation. The first that is present decides. */
const CONVERSATION = ["conversation", "conv", "dialogue", "dialog", "thread", "chat", "session"];
/** Ids that name a whole run in some logs, and a turn, a model call or a message in others. */
const RUN = ["run", "trace", "trajectory", "episode", "rollout", "trial", "task", "instance", "call"];
const ID_KEY = new RegExp(`^(${[...CONVERSATION, ...RUN].join("|")})[_.-]?(?:uu)?id$`, "i");

/** `isOneRun` is for a list that is known to be one run, where only an id of a conversation can say otherwise. */
export function split(entries: Entry[], isOneRun = false): Group[] {
  const columns = columnsOf(entries);
  const named = CONVERSATION.map((kind) => columns.get(kind)).find(Boolean);
  if (named) {
    const [id = "", other] = new Set(named.ids.filter(Boolean));
    return other ? groupByColumns(entries, [named]) : [[id, entries]];
  }
  if (isOneRun) return [["", entries]];

  const telling = [...columns.values()].filter(({ ids }) => {
    const stated = ids.filter(Boolean);
    const { size } = new Set(stated);
    // An id that no two messages share is a message's own.
    return size > 1 && size < stated.length;
  });
  const groups: Group[] = telling.length ? groupByColumns(entries, telling) : [["", entries]];
  if (entries.length && entries.every(({ item }) => isSdkStep(item))) return groups.flatMap(sdkCalls);
  for (const [id, group] of telling.length ? groups : []) {
    const messages = messagesOf(group);
    if (messages[0] && roleIn(messages[0]) !== "agent" && messages.some(isStep)) continue;
    const keys = telling.map(({ key }) => key).join("/");
    throw ambiguous(group[0], `${keys} ${JSON.stringify(id)} is not a whole run, with a prompt and then a response`);
  }
  return groups;
}

/** The ids on the messages or in their `metadata`, by kind. */
function columnsOf(entries: Entry[]): Map<string, Column> {
  const columns = new Map<string, Column>();
  const note = (fields: Fields, index: number): void => {
    for (const key in fields) {
      const kind = ID_KEY.exec(key)?.[1]?.toLowerCase();
      // Anywhere but on a step of the AI SDK, a call is a tool's.
      if (!kind || (fields[key] ?? "") === "" || (kind === "call" && !isSdkStep(fields))) continue;
      const column = columns.get(kind) ?? { key, ids: entries.map(() => "") };
      column.ids[index] ||= toText(fields[key]);
      columns.set(kind, column);
    }
  };
  entries.forEach(({ item }, index) => {
    if (!isObject(item)) return;
    note(item, index);
    if (isObject(item.metadata)) note(item.metadata, index);
  });
  return columns;
}

function groupByColumns(entries: Entry[], columns: Column[]): Group[] {
  return groupBy(entries, (_, index) => {
    const missing = columns.find(({ ids }) => !ids[index]);
    if (missing) throw ambiguous(entries[index], `it has no ${missing.key}, and the other messages have several`);
    return columns.map(({ ids }) => ids[index]).join("/");
  });
}

/** Steps of the AI SDK, with a run for each call of it. */
function sdkCalls([id, entries]: Group): Group[] {
  const calls: Group[] = [];
  let previous: Fields | undefined;
  for (const entry of entries) {
    const step = objectOrEmpty(entry.item);
    if (!previous || opensCall(step, previous)) calls.push([id, []]);
    else if (typeof step.stepNumber === "number" && step.stepNumber - 1 !== previous.stepNumber) {
      throw ambiguous(entry, `step ${step.stepNumber} follows step ${toText(previous.stepNumber)}`);
    }
    calls.at(-1)?.[1].push(entry);
    previous = step;
  }
  return calls;
}

function opensCall({ stepNumber, stepType }: Fields, { content }: Fields): boolean {
  if (stepNumber !== undefined || stepType) return stepNumber === 0 || stepType === "initial";
  // Version 5 numbers no steps, but goes on only after a tool call.
  return Array.isArray(content) && !content.some((part) => part?.type === "tool-call");
}

function ambiguous(entry: Entry | undefined, cause: string) {
  const place = entry ? inside(entry.place, entry.path) : { file: "" };
  return unreadable(place, `is ambiguous: ${cause}; give every message a conversation_id`);
}
