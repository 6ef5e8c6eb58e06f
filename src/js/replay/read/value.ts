/** Finds out which format one JSON value is in, and reads the runs in it. */

import { isObject } from "../../core/arguments.js";
import type { HaltwiseError } from "../../core/errors.js";
import { type Fields, objectsIn } from "../../formats/fields.js";
import { inside, type Place, unreadable } from "../place.js";
import { addTotals } from "../usage.js";
import { atif } from "./atif.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { type Entry, entriesOf, type LogFormat, type RunFormat } from "./format.js";
import { type Found, orFault, runsOfLog, toRun } from "./found.js";
import { geminiCli } from "./gemini-cli.js";
import { inspect } from "./inspect.js";
import { evaluationTotal, openHands } from "./openhands.js";
import { openHandsSdk } from "./openhands-sdk.js";
import { openTelemetry } from "./otel/index.js";
import { holdsRun } from "./plain/entries.js";
import { messageLog, readPlain } from "./plain/index.js";
import { isConversation } from "./plain/kinds.js";
import { idOf, outcomeOf } from "./plain/labels.js";
import { tau2, tauBench } from "./tau.js";

const RUN_FORMATS = [atif, inspect, tauBench, tau2];
const LOG_FORMATS = [claudeCode, codex, geminiCli, openHands, openHandsSdk, openTelemetry];

/** After this many values that are no runs, the rest of a list or a file is not worth searching. */
export const MAX_UNRECOGNISED = 1000;

const runFormatOf = (value: unknown) =>
  isObject(value) ? RUN_FORMATS.find((one) => one.recognises(value)) : undefined;

export const logFormatOf = (value: unknown): LogFormat | undefined =>
  isObject(value) ? LOG_FORMATS.find((one) => one.recognises(value)) : undefined;

export const notARun = (place: Place): HaltwiseError =>
  unreadable(place, "is not a run: it holds no list of messages, and is in no tool's format that is known here");

/**
 * Returns undefined if the value is in no known format. `name` is the id of a run that states none, and `lines` are
 * those of the items, if the value is a list that spans lines.
 */
export function readValue(value: unknown, place: Place, name: string, lines?: number[]): Found[] | undefined {
  const read = Array.isArray(value) ? listReader(value, "", lines) : isObject(value) && objectReader(value);
  return read ? orFault(() => read(place, name)) : undefined;
}

type Reader = (place: Place, name: string) => Found[];

function objectReader(value: Fields): Reader | undefined {
  const [run, log] = [runFormatOf(value), logFormatOf(value)];
  if (run) return (place, name) => readRun(run, value, place, name);
  if (log) return (place, name) => readLog(log, [{ item: value, place, path: "" }], place, name);

  const lists = Object.entries(value).filter((entry): entry is [string, unknown[]] => Array.isArray(entry[1]));
  for (const [key, items] of lists) {
    if (runFormatOf(items[0])) return runsReader(items, key);
    // OpenHands' first evaluations kept each action in a pair with its observation.
    const records = key === "history" ? items.flat() : items;
    const format = logFormatOf(records[0]);
    // Spans beside a run's messages are only notes on it.
    if (!format || (key !== "history" && holdsRun(value))) continue;
    return (place, name) => labelled(value, place, readLog(format, entriesOf(records, place, key), place, name));
  }
  if (holdsRun(value) || value.messages !== undefined) return (place, name) => readPlain(value, place, name);
  const [only, other] = lists.filter(([, items]) => items.some(isRun));
  return only && !other ? runsReader(only[1], only[0]) : undefined;
}

function listReader(items: unknown[], path: string, lines?: number[]): Reader | undefined {
  const log = logFormatOf(items.find(logFormatOf));
  if (!log && items.some(isRun)) return runsReader(items, path, lines);
  if (!log && !isConversation(items)) return undefined;
  return (place, name) => readLog(log ?? messageLog, entriesOf(items, place, path, lines), place, name);
}

function runsReader(items: unknown[], path: string, lines?: number[]): Reader {
  return (place, name) => {
    let unrecognised = 0;
    return items.flatMap((item, index) => {
      const at = inside({ ...place, line: lines?.[index] ?? place.line }, `${path}[${index}]`);
      return readValue(item, at, `${name}#${index + 1}`) ?? (unrecognised++ < MAX_UNRECOGNISED ? notARun(at) : []);
    });
  };
}

function readRun(format: RunFormat, item: Fields, place: Place, name: string): Found[] {
  const found = orFault(() => [toRun(format.read({ item, place, path: "" }), place, name)]);
  const { nested = "" } = format;
  const inner = objectsIn(item[nested]).flatMap((run, index) =>
    readRun(format, run, inside(place, `${nested}[${index}]`), `${name}#${index + 1}`),
  );
  return [...found, ...inner];
}

function readLog(format: LogFormat, records: Entry[], place: Place, name: string): Found[] {
  return runsOfLog(format, format.split(format.unpack ? records.flatMap(format.unpack) : records), place, name);
}

/** Gives the one run of a log the id, the outcome and the totals that are stated beside it, as in OpenHands' evaluations. */
function labelled(holder: Fields, place: Place, found: Found[]): Found[] {
  const [only, other] = found;
  if (!only || other || !("run" in only)) return found;
  const outcome = outcomeOf(isObject(holder.report) ? { resolved: holder.report.resolved, ...holder } : holder, place);
  addTotals(evaluationTotal(holder), only.run.messages);
  return [{ place, run: { ...only.run, id: idOf(holder) ?? only.run.id, outcome } }];
}

/** Whether an item of a list is a whole run, or a list of a log's records. */
function isRun(item: unknown): boolean {
  if (typeof item !== "object") return false;
  return Boolean(runFormatOf(item) || holdsRun(item) || (Array.isArray(item) && logFormatOf(item[0])));
}
