/** A team's run as JSON. */

import { aCount, aList, anObject, expect, isObject } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { CompletionSignal, Json } from "../core/shapes.js";
import { stringify } from "../core/stringify.js";
import { readBatch } from "../engine/batch.js";
import { copyJson } from "../engine/copy.js";
import { checkBatch } from "../engine/frame.js";
import { engine } from "../engine/load.js";
import type { RunState } from "./types.js";

const VERSION = 1;
const CORRUPT = "invalid_snapshot";

export type SavedRun = {
  messages: Message[];
  /** The place of the first message that may be the answer to the latest task. */
  answerFrom: number;
  completions: CompletionSignal[];
  monitor: Json;
  turns: Json;
};

export function saveRun({ messages, ...rest }: SavedRun): RunState {
  // Tool results and a message's data may hold anything, cycles and BigInts included.
  return { version: VERSION, warned: [], messages: messages.map((message) => JSON.parse(stringify(message))), ...rest };
}

/** Checks all but the monitor and the turns, which the engine checks as it opens them. */
export function openRun(state: unknown): SavedRun {
  if (!isObject(state) || state.version !== VERSION) throw wrongVersion(isObject(state) ? state.version : undefined);
  const { messages, answerFrom, completions, monitor, turns } = state;
  expect(messages, aList, "resume.messages", CORRUPT);
  expect(answerFrom, aCount, "resume.answerFrom", CORRUPT);
  expect(monitor, anObject, "resume.monitor", CORRUPT);
  const saved = {
    messages,
    answerFrom,
    completions: copyJson(completions, "resume.completions", CORRUPT),
    monitor,
    turns: copyJson(turns, "resume.turns", CORRUPT),
  } as SavedRun;
  try {
    checkEach(saved.messages, "resume.messages");
  } catch (error) {
    throw Object.assign(error as HaltwiseError, { code: CORRUPT });
  }
  engine().checkSavedSignals(saved.completions, "resume.completions");
  return saved;
}

/** Checks messages one at a time, since a whole conversation may be more than one call to the engine can carry. */
export function checkEach(messages: readonly Message[], name: string): void {
  for (const [index, message] of messages.entries()) {
    expect(message, anObject, `${name}[${index}]`, "invalid_message");
    checkBatch(readBatch(message, `${name}[${index}]`));
  }
}

function wrongVersion(version: unknown): HaltwiseError {
  if (typeof version !== "number" || !(version > VERSION)) {
    return new HaltwiseError(CORRUPT, "is not the `state` of a run's result", { path: "resume" });
  }
  const cause = `is ${version}, but this release reads up to version ${VERSION}; upgrade haltwise`;
  return new HaltwiseError("snapshot_version", cause, { path: "resume.version" });
}
