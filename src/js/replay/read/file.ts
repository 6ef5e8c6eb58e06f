/** Finds the runs in a file, a line at a time. */

import { isObject } from "../../core/arguments.js";
import type { HaltwiseError } from "../../core/errors.js";
import { unreadable } from "../place.js";
import type { Entry, Group, LogFormat } from "./format.js";
import { type Found, orFault, runsOfLog } from "./found.js";
import { type Broken, type Value, Values } from "./json/values.js";
import { holdsRun } from "./plain/entries.js";
import { messageLog } from "./plain/index.js";
import { logFormatOf, MAX_UNRECOGNISED, notARun, readValue } from "./value.js";

const KNOWN = "Claude Code, Codex, Gemini CLI, ATIF, OpenHands, OpenTelemetry, tau-bench, Inspect or SWE-agent";
/** How much of a broken line is kept, to find the id of its run in. */
const KEPT = 2 ** 16;

/** Returns runs and faults as soon as they are known. The runs of a log are known only at the end. */
export class FileReader {
  readonly #file: string;
  readonly #values: Values;
  readonly #logs = new Map<LogFormat, Entry[]>();
  /** The tool's log that the latest record was in. */
  #log: LogFormat | undefined;
  /** Lines that could not be read. Nothing is said of them until the file is known to be a recording. */
  readonly #unread: (Value | Broken)[] = [];
  /** Lines that a log may be missing. */
  readonly #gaps: { line: number; text: string }[] = [];
  #hasWholeRuns = false;
  #hasFound = false;

  /** `file` is empty for text that came from no file. */
  constructor(file: string) {
    this.#file = file;
    this.#values = new Values(file);
  }

  /** Takes the next line. This and `end` throw if the file is no recording at all. */
  push(line: string, isValidText = true): Found[] {
    return this.#values.push(line, isValidText).flatMap((value) => this.#read(value));
  }

  end(): Found[] {
    const last = this.#values.flush().flatMap((value) => this.#read(value));
    const isForeign =
      !this.#log && !this.#hasFound && this.#unread.length > 1 && this.#unread.every((item) => "value" in item);
    const faults = this.#reportUnread();
    const logged = [...this.#logs].flatMap(([format, log]) => this.#readLog(format, log));
    // Some lines of an unknown tool's log may have looked like messages.
    const found = [...last, ...(isForeign && !logged.length ? faults.slice(0, 1) : faults), ...logged];
    return found.length || this.#hasFound ? found : [unreadable({ file: this.#file }, "there are no runs in it")];
  }

  #read(value: Value | Broken): Found[] {
    const found = "error" in value ? undefined : this.#recognise(value);
    if (!found) this.#unread.push(value);
    // Until the format is known, a line may yet turn out to be some tool's bookkeeping.
    const isUndecided = !this.#log && !this.#hasWholeRuns && this.#unread.length <= MAX_UNRECOGNISED;
    const all = [...(isUndecided ? [] : this.#reportUnread()), ...(found ?? [])];
    this.#hasFound ||= all.length > 0;
    return all;
  }

  /** A fault for each line that was not read. If no line was, it throws one for the whole file. */
  #reportUnread(): HaltwiseError[] {
    if (this.#unread.length && !this.#logs.size && !this.#hasWholeRuns) throw this.#refusal();
    return this.#unread.splice(0).flatMap((unread) => this.#faultOf(unread));
  }

  #recognise({ value, line, itemLines }: Value): Found[] | undefined {
    const place = { file: this.#file, line };
    const record = { item: value, place, path: "" };
    const log = logFormatOf(value) ?? (this.#isTolerated(value) ? this.#log : undefined);
    if (log) {
      this.#log = log;
      return this.#keep(log, record);
    }
    const mixed = () => [unreadable(place, "is ambiguous: the file has both whole runs and single messages")];
    if (isObject(value) && messageLog.recognises(value) && !holdsRun(value)) {
      return this.#hasWholeRuns ? mixed() : this.#keep(messageLog, record);
    }
    const found = readValue(value, place, this.#file ? `${this.#file}:${line}` : `line ${line}`, itemLines);
    if (!found) return undefined;
    if (this.#logs.has(messageLog)) return mixed();
    this.#hasWholeRuns = true;
    // A document that is one run is named after its file alone.
    const [only] = found;
    if (itemLines && only && "run" in only && only.run.id === `${this.#file}:1`) only.run.id = this.#file;
    return found;
  }

  #isTolerated(value: unknown): boolean {
    return isObject(value) && Boolean(this.#log?.tolerates?.(value));
  }

  #keep(format: LogFormat, record: Entry): Found[] {
    const records = this.#logs.get(format) ?? [];
    this.#logs.set(format, records);
    return orFault(() => {
      for (const part of format.unpack?.(record) ?? [record]) records.push(part);
      return [];
    });
  }

  #faultOf(unread: Value | Broken): HaltwiseError[] {
    if ("value" in unread && this.#isTolerated(unread.value)) return [];
    const text = "error" in unread ? unread.text.slice(0, KEPT) : "";
    if (!this.#hasWholeRuns && this.#gaps.length <= MAX_UNRECOGNISED) this.#gaps.push({ line: unread.line, text });
    return ["error" in unread ? unread.error : notARun({ file: this.#file, line: unread.line })];
  }

  #readLog(format: LogFormat, records: Entry[]): Found[] {
    // Bookkeeping at the top of a tool's log may have looked like messages.
    const kept = format === messageLog ? records.filter(({ item }) => !this.#isTolerated(item)) : records;
    if (!kept.length || this.#gaps.length > MAX_UNRECOGNISED) return [];
    return orFault(() => {
      const groups = format.split(kept);
      // A run with a message missing would get a wrong verdict.
      const damaged = new Set(this.#gaps.flatMap((gap) => groupsAt(gap, groups)));
      const whole = groups.filter((group) => !damaged.has(group));
      return runsOfLog(format, whole, { file: this.#file }, this.#file || "run 1");
    });
  }

  /** The one fault of a file in which nothing was recognised. */
  #refusal(): HaltwiseError {
    const [first] = this.#unread;
    const place = { file: this.#file, line: first?.line };
    if (first && "value" in first) {
      return unreadable(
        place,
        `is not a run: it holds no list of messages, and is no saved session, trace or result of ${KNOWN}`,
      );
    }
    if (first && /^\s*[[{]/.test(first.text)) return first.error;
    const hint = this.#file.endsWith(".eval") ? '; convert an Inspect log with "inspect log convert --to json"' : "";
    return unreadable(place, `is not JSON or JSON Lines${hint}`);
  }
}

/** The runs that a broken line belongs to: those whose ids are in its text, or else those on either side of it. */
function groupsAt({ line, text }: { line: number; text: string }, groups: Group[]): Group[] {
  const named = groups.filter(([id]) => id.split("/").every((part) => part && text.includes(JSON.stringify(part))));
  if (named.length) return named;
  let [before, after] = [0, Infinity];
  for (const [, entries] of groups) {
    for (const { place } of entries) {
      const at = place.line ?? 0;
      if (at < line) before = Math.max(before, at);
      else after = Math.min(after, at);
    }
  }
  return groups.filter(([, entries]) => entries.some(({ place }) => place.line === before || place.line === after));
}
