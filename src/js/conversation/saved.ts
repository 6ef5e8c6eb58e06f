/** A conversation as stored text. It is a list of runs, so that each tab only ever changes entries of its own. */

import { aCount, aList, aName, anObject, aString, expect, isObject, type Kind } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { Message, ToolCall } from "../core/message.js";
import type { Remaining, Stop } from "../core/shapes.js";
import { stringify } from "../core/stringify.js";
import { checkEach, openRun } from "../team/state.js";
import type { RunState } from "../team/types.js";

const VERSION = 1;
const CORRUPT = "invalid_snapshot";

/** What one `send`, `continue` or `decide` added to the conversation. */
export type Entry = {
  id: string;
  /** The id of the entry whose run this one takes up. */
  continues?: string | undefined;
  /** How many times it has been changed. */
  revision: number;
  messages: readonly Message[];
  /** Only the last entry's is stored, since no other run can go on. */
  progress?: Progress | undefined;
};

/** How far a run has got. */
export type Progress = {
  /** Absent if the run could not be saved, as when a test's state is not JSON. */
  state?: RunState | undefined;
  remaining: Remaining;
  /** Absent until the run has ended. */
  ending?: { stop: Stop; answer: string | null; approvals: readonly ToolCall[] };
};

function messagesIn(entries: readonly Entry[]): Message[] {
  return entries.flatMap(({ messages }) => messages);
}

export function writeEntries(entries: readonly Entry[]): string {
  const { state, ...progress } = entries.at(-1)?.progress ?? { remaining: {} };
  // A run's state has the whole conversation too, so the start that both have in common is stored once.
  const all = messagesIn(entries);
  const differs = state?.messages.findIndex((message, at) => !all[at] || JSON.stringify(message) !== textOf(all[at]));
  const common = differs === -1 ? state?.messages.length : differs;
  return JSON.stringify({
    version: VERSION,
    entries: entries.map(({ id, continues, revision, messages }) => ({
      id,
      continues,
      revision,
      messages: messages.map((message) => JSON.parse(textOf(message))),
    })),
    progress: { ...progress, common, state: state && { ...state, messages: state.messages.slice(common) } },
  });
}

const texts = new WeakMap<Message, string>();

/**
 * A tool's result may contain anything, cycles and BigInts included, so this is slow enough to be worth remembering.
 */
function textOf(message: Message): string {
  const text = texts.get(message) ?? stringify(message);
  texts.set(message, text);
  return text;
}

/** Throws unless the text is a whole conversation that this release can read. */
export function readEntries(text: string): Entry[] {
  const saved = parse(text);
  check(saved.entries, aList, "entries");
  const entries = saved.entries as Entry[];
  for (const [index, entry] of entries.entries()) {
    const path = `entries[${index}]`;
    check(entry, anObject, path);
    check(entry.id, aName, `${path}.id`);
    check(entry.revision, aCount, `${path}.revision`);
    check(entry.messages, aList, `${path}.messages`);
    checkEach(entry.messages, `conversation.${path}.messages`);
  }
  const last = entries.at(-1);
  if (last) last.progress = readProgress(saved.progress as never, messagesIn(entries));
  return entries;
}

function readProgress(saved: Progress & { common?: number }, all: readonly Message[]): Progress {
  check(saved, anObject, "progress");
  const { common, state, remaining, ending } = saved;
  check(remaining, anObject, "progress.remaining");
  if (ending !== undefined) {
    check(ending?.stop?.outcome, aString, "progress.ending.stop.outcome");
    check(ending.approvals, aList, "progress.ending.approvals");
    for (const call of ending.approvals) check(call?.id, aString, "progress.ending.approvals");
  }
  if (state === undefined) return { remaining, ending };
  check(common, aCount, "progress.common");
  check(state?.messages, aList, "progress.state.messages");
  const whole = { ...state, messages: all.slice(0, common).concat(state.messages) };
  openRun(whole);
  return { state: whole, remaining, ending };
}

function parse(text: string): Record<string, unknown> {
  let saved: unknown;
  try {
    saved = JSON.parse(text);
  } catch (cause) {
    throw new HaltwiseError(CORRUPT, "is not JSON", { path: "conversation", cause });
  }
  if (isObject(saved) && saved.version === VERSION) return saved;
  if (isObject(saved) && typeof saved.version === "number" && saved.version > VERSION) {
    const cause = `is ${saved.version}, but this release reads up to version ${VERSION}; upgrade haltwise`;
    throw new HaltwiseError("snapshot_version", cause, { path: "conversation.version" });
  }
  throw new HaltwiseError(CORRUPT, "was not saved by a Conversation", { path: "conversation" });
}

function check(value: unknown, kind: Kind, path: string): void {
  expect(value, kind, `conversation.${path}`, CORRUPT);
}
