/** Finds the runs in a file: one or many, as a list, a value a line or a message a line. */

import { aString, expectOptions, isObject, mismatch, optional } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { holdsRun } from "./entries.js";
import { isConversation, isMessage } from "./kinds.js";
import { linesOf } from "./lines.js";
import type { Entry } from "./messages.js";
import { inside, type Place, unreadable } from "./place.js";
import { runsAmong, toRuns } from "./run.js";
import type { Run } from "./types.js";
import { type Value, Values } from "./values.js";

/** @internal */
export type Found = { run: Run; place: Place } | HaltwiseError;

/**
 * Reads recorded runs from JSON or JSON Lines: one conversation or many, in any form that `toMessages` reads, our own
 * results, or the trajectories of SWE-agent and mini-swe-agent. Bytes may be UTF-8 or UTF-16.
 * What is broken or ambiguous throws a `HaltwiseError` that names the line and the cause.
 */
export function readRuns(
  text: string | Uint8Array | ArrayBuffer,
  options: {
    /** The name of the file, for errors and for runs that have no id. */
    file?: string;
  } = {},
): Run[] {
  expectOptions(options, { file: optional(aString) });
  const input = text instanceof ArrayBuffer ? new Uint8Array(text) : text;
  if (typeof input !== "string" && !(input instanceof Uint8Array)) throw mismatch(text, "a string or bytes", "text");
  const { file = "" } = options;
  const reader = new RunReader(file);
  const runOf = (found: Found): Run => {
    if (found instanceof HaltwiseError) throw found;
    return found.run;
  };
  return [...linesOf(input, file).flatMap((line) => reader.push(line).map(runOf)), ...reader.end().map(runOf)];
}

/**
 * Takes one file's lines, and answers with its runs and its faults as soon as they are known.
 * @internal
 */
export class RunReader {
  readonly #file: string;
  readonly #values: Values;
  /** The messages of a file that has one a line. */
  readonly #loose: Entry[] = [];
  #hasRuns = false;
  #hasFaults = false;

  constructor(file: string) {
    this.#file = file;
    this.#values = new Values(file);
  }

  push(line: string): Found[] {
    return this.#readAll(this.#values.push(line));
  }

  end(): Found[] {
    const found = this.#readAll(this.#values.flush());
    const place = { file: this.#file };
    // A conversation with a message missing would give a wrong verdict.
    if (this.#hasFaults) return found;
    if (this.#loose.length) return orFault(place, () => runsAmong(this.#loose, this.#file || "run 1"));
    return found.length || this.#hasRuns ? found : [unreadable(place, "there are no runs in it")];
  }

  #readAll(values: (Value | HaltwiseError)[]): Found[] {
    const found = values.flatMap((value) => (value instanceof HaltwiseError ? value : this.#read(value)));
    this.#hasFaults ||= found.some((item) => item instanceof HaltwiseError);
    return found;
  }

  #read({ value, line, itemLines }: Value): Found[] {
    const place = { file: this.#file, line };
    const isRun = holdsRun(value);
    const isLoose = !isRun && isMessage(value);
    if (isLoose ? this.#hasRuns : isRun && this.#loose.length) {
      return [unreadable(place, "is ambiguous: the file has both whole runs and single messages")];
    }
    if (isLoose) {
      this.#loose.push({ item: value, place, path: "" });
      return [];
    }
    const name = this.#file ? `${this.#file}:${line}` : `line ${line}`;
    const [path, items] = runsIn(value) ?? [];
    if (!items) {
      this.#hasRuns ||= isRun;
      const id = line === 1 && itemLines && this.#file ? this.#file : name;
      return orFault(place, () => toRuns(value, place, id, itemLines));
    }
    if (!items.length) return [unreadable(place, "the list is empty, so there are no runs in it")];
    this.#hasRuns = true;
    return items.flatMap((item, index) => {
      const at = inside({ ...place, line: itemLines?.[index] ?? line }, `${path}[${index}]`);
      return orFault(at, () => toRuns(item, at, `${name}#${index + 1}`));
    });
  }
}

/** The list of runs that a value is or holds, with its path. */
function runsIn(value: unknown): [path: string, runs: unknown[]] | undefined {
  if (Array.isArray(value)) return value.some(holdsRun) || !isConversation(value) ? ["", value] : undefined;
  if (!isObject(value) || holdsRun(value)) return undefined;
  const lists = Object.entries(value).filter(([, items]) => Array.isArray(items) && items.some(holdsRun));
  return lists.length === 1 ? (lists[0] as [string, unknown[]]) : undefined;
}

function orFault(place: Place, read: () => Run[]): Found[] {
  try {
    return read().map((run) => ({ run, place }));
  } catch (error) {
    if (error instanceof HaltwiseError) return [error];
    throw error;
  }
}
