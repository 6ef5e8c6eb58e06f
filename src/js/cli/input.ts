/** Streams runs from files, folders and standard input. */

import { isUtf8 } from "node:buffer";
import { readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { HaltwiseError } from "../core/errors.js";
import { at, unreadable } from "../replay/place.js";
import { FileReader } from "../replay/read/file.js";
import type { Found } from "../replay/read/found.js";
import type { Run } from "../replay/types.js";
import { cannotRead, linesOf } from "./lines.js";
import { count, number, type Terminal } from "./terminal.js";

const RECORDING = /\.(json|jsonl|ndjson|traj)(\.gz)?$/i;
/** OpenHands saves a conversation as a folder with a numbered file for each event. */
const EVENT = /\/((sessions|conversations)\/[^/]+\/events\/\d+|events\/event-\d+-[\w-]+)\.json$/;
/** A file's faults beyond this many are only counted. */
const FAULTS_SHOWN = 20;

/** Passes every run to `take`, reports all that cannot be read, and returns the number of such faults. */
export async function eachRun(paths: string[], terminal: Terminal, take: (run: Run) => void): Promise<number> {
  let [runs, bytes, faults] = [0, 0, 0];
  const report = (error: unknown, isShown = true): void => {
    if (!(error instanceof HaltwiseError)) throw error;
    faults++;
    if (isShown) terminal.printError(`haltwise: ${error.message}`);
  };

  const readFile = async ([file, parts]: Recording): Promise<void> => {
    const [reader, lastShown] = [new FileReader(file), faults + FAULTS_SHOWN];
    const accept = (found: Found): void => {
      try {
        if (found instanceof HaltwiseError) throw found;
        at(found.place, () => take(found.run));
        runs++;
      } catch (error) {
        report(error, faults < lastShown);
      }
    };
    for (const part of parts) {
      for await (const lines of linesOf(part, file)) {
        for (const line of lines) {
          reader.push(line.toString(), isUtf8(line)).forEach(accept);
          bytes += line.length;
        }
        await terminal.flush();
        // Until a run is found, the input may be no recording, and then its refusal should be the log's only line.
        if (runs || process.stderr.isTTY)
          terminal.progress(() => `Read ${count(runs, "run")}, ${number(Math.round(bytes / 1e6))} MB`);
      }
    }
    reader.end().forEach(accept);
    if (faults > lastShown) terminal.printError(`haltwise: ${file}: and ${count(faults - lastShown, "more fault")}`);
  };

  const files: string[][] = [];
  for (const path of paths) files.push(await filesAt(path, terminal).catch((error) => report(error) ?? []));
  for (const recording of recordingsIn(files.flat())) await readFile(recording).catch(report);
  return faults;
}

/** A name, and the files that are read as one under it. */
type Recording = [name: string, parts: string[]];

function recordingsIn(files: string[]): Recording[] {
  const recordings: Recording[] = [];
  for (const file of files) {
    const [isEvent, last] = [EVENT.test(pathToFileURL(file).pathname), recordings.at(-1)];
    if (isEvent && last?.[0] === dirname(file)) last[1].push(file);
    else recordings.push([isEvent ? dirname(file) : file === "-" ? "stdin" : file, [file]]);
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  return recordings.map(([name, parts]) => [name, parts.sort(compare)]);
}

/** The path itself, or the recordings in and below it if it is a folder. */
async function filesAt(path: string, terminal: Terminal): Promise<string[]> {
  let files: string[];
  try {
    if (path === "-" || !(await stat(path)).isDirectory()) return [path];
    const entries = await readdir(path, { recursive: true, withFileTypes: true });
    files = entries.filter((entry) => !entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
  } catch (error) {
    throw cannotRead(path, error);
  }
  const others = files.filter((file) => !RECORDING.test(file)).sort();
  if (others.length === files.length) throw unreadable({ file: path }, "holds no .json, .jsonl, .ndjson or .traj file");
  if (others.length) {
    const names = others.slice(0, 3).join(", ") + (others.length > 3 ? ", …" : "");
    terminal.printError(`haltwise: passed over ${count(others.length, "file")} of other types: ${names}`);
  }
  return files.filter((file) => RECORDING.test(file)).sort();
}
