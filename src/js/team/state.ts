/** A team's run as JSON. */

import { aBoolean, aCount, aList, aName, anObject, expect, isObject } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { asList, type Message, type ToolCall } from "../core/message.js";
import type { CompletionSignal, Json } from "../core/shapes.js";
import { toPlainJson } from "../core/stringify.js";
import { readBatch } from "../engine/batch.js";
import { copyJson } from "../engine/copy.js";
import { checkBatch } from "../engine/frame.js";
import { engine } from "../engine/load.js";
import { Run } from "../run/run.js";
import { type Plan, plans } from "./plan.js";
import { Turns } from "./turns.js";
import type { RunState } from "./types.js";

const VERSION = 2;
const CORRUPT = "invalid_snapshot";
/** Version 1 was saved only between turns, so it had no work in progress. */
const ADDED_IN_2 = { unseen: 0, task: [], approvals: [], inner: [], wrappedUp: false };

/** What a state contains. */
export type SavedRun = {
  /** Every tool call in them has a result, unless it has waited for approval. */
  messages: Message[];
  /** How many of the last messages stand in for work in progress, and have not been counted by the monitor. */
  unseen: number;
  /** A task that the run has been given, and has not yet added to its messages. */
  task: Message[];
  /** The place of the first message that may be the answer to the latest task. */
  answerFrom: number;
  /** The messages end on the answer to a wrap-up. */
  wrappedUp: boolean;
  completions: CompletionSignal[];
  /** This run's own calls that wait for a decision. */
  approvals: ToolCall[];
  /** The runs of inner teams in the turn that is not finished. */
  inner: SavedInnerRun[];
  monitor: Json;
  turns: Json;
};

/** `offset` is how many of the outer team's messages come before its own. */
export type SavedInnerRun = SavedRun & { team: string; offset: number };

/** The state that a user is given. */
export function saveRun(saved: SavedRun): RunState {
  return { version: VERSION, ...toJson(saved) };
}

/** Tool calls, their results and a message's data may contain anything, cycles and BigInts included. */
function toJson<T extends SavedRun>(saved: T): T {
  const { messages, task, approvals, inner } = saved;
  return {
    ...saved,
    messages: messages.map(toPlainJson),
    task: task.map(toPlainJson),
    approvals: approvals.map(toPlainJson),
    inner: inner.map(toJson),
  };
}

/** The same run, with nothing left that a decision could set going. */
export function withoutApprovals<T extends SavedRun>(saved: T): T {
  return { ...saved, approvals: [], inner: saved.inner.map(withoutApprovals) };
}

/** Checks all but the run's own monitor and turns, which the engine checks as it opens them. */
export function openRun(state: unknown, plan?: Plan): SavedRun {
  const version = isObject(state) ? state.version : undefined;
  if (version === 1 || version === VERSION)
    return read({ ...(state as object), ...(version === 1 && ADDED_IN_2) }, plan);
  if (typeof version !== "number" || !(version > VERSION)) {
    throw new HaltwiseError(CORRUPT, "is not the `state` of a run's result", { path: "resume" });
  }
  const cause = `is ${version}, but this release reads up to version ${VERSION}; upgrade haltwise`;
  throw new HaltwiseError("snapshot_version", cause, { path: "resume.version" });
}

function read(state: object, plan: Plan | undefined, path = "resume"): SavedRun {
  const saved = state as SavedRun;
  for (const key of ["messages", "task", "approvals", "inner"] as const)
    expect(saved[key], aList, `${path}.${key}`, CORRUPT);
  for (const key of ["answerFrom", "unseen"] as const) expect(saved[key], aCount, `${path}.${key}`, CORRUPT);
  expect(saved.wrappedUp, aBoolean, `${path}.wrappedUp`, CORRUPT);
  expect(saved.monitor, anObject, `${path}.monitor`, CORRUPT);
  const copy = (key: "completions" | "turns") => copyJson(saved[key], `${path}.${key}`, CORRUPT);
  const [completions, turns] = [copy("completions"), copy("turns")];
  engine().checkSavedSignals(completions, `${path}.completions`);
  try {
    checkEach(saved.messages, `${path}.messages`);
    checkEach(saved.task, `${path}.task`);
    checkBatch(readBatch({ type: "tool-call", source: "system", calls: saved.approvals }, `${path}.approvals`));
  } catch (error) {
    throw Object.assign(error as HaltwiseError, { code: CORRUPT });
  }
  const inner = saved.inner.map((run, index) => readInner(run, plan, `${path}.inner[${index}]`));
  return { ...saved, completions: completions as CompletionSignal[], turns, inner };
}

/** A member's run is tried at once, so that a state which no longer fits is refused before anything has happened. */
function readInner(run: SavedInnerRun, outer: Plan | undefined, path: string): SavedInnerRun {
  expect(run, anObject, path, CORRUPT);
  expect(run.team, aName, `${path}.team`, CORRUPT);
  expect(run.offset, aCount, `${path}.offset`, CORRUPT);
  const member = outer?.agents.find(({ name }) => name === run.team);
  const plan = member && plans.get(member);
  const saved = { ...run, ...read(run, plan, path) };
  if (plan) {
    new Turns(plan, saved, path).free();
    // It gets none of the user's switches, which it would use up.
    new Run({ ...plan.policy, hosted: [] }, { snapshot: saved.monitor, snapshotPath: `${path}.monitor` }).discard();
  }
  return saved;
}

/** A task as a list of valid messages. */
export function readTask(task: string | Message | readonly Message[]): readonly Message[] {
  if (typeof task === "string") return readTask({ type: "text", source: "user", role: "user", content: task });
  checkBatch(readBatch(task, "task"));
  return asList(task);
}

/** Checks messages one at a time, since a whole conversation may be more than one call to the engine can carry. */
export function checkEach(messages: readonly Message[], name: string): void {
  for (const [index, message] of messages.entries()) {
    expect(message, anObject, `${name}[${index}]`, "invalid_message");
    checkBatch(readBatch(message, `${name}[${index}]`));
  }
}
