/** Streams runs from files, folders and standard input. */

import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { getSystemErrorMap } from "node:util";
import { createGunzip } from "node:zlib";
import { HaltwiseError, messageOf } from "../core/errors.js";
import { isGzip, Lines } from "../replay/lines.js";
import { at, unreadable } from "../replay/place.js";
import { type Found, RunReader } from "../replay/read.js";
import type { Run } from "../replay/types.js";
import { count, number, type Terminal } from "./terminal.js";

const RECORDING = /\.(json|jsonl|ndjson|traj)(\.gz)?$/i;
/** After this many faults a file is probably something else altogether. */
const MAX_FAULTS = 20;
const PIECE = 2 ** 18;

/** Hands every run to `take`, reports all that cannot be read, and answers with the number of such faults. */
export async function eachRun(paths: string[], terminal: Terminal, take: (run: Run) => void): Promise<number> {
  let [runs, bytes, faults] = [0, 0, 0];
  const report = (error: unknown): void => {
    if (!(error instanceof HaltwiseError)) throw error;
    faults++;
    terminal.tell(`haltwise: ${error.message}`);
  };

  const readFile = async (path: string): Promise<void> => {
    const file = path === "-" ? "stdin" : path;
    const [lines, reader, faultsBefore] = [new Lines(file), new RunReader(file), faults];
    const accept = (found: Found): void => {
      if (faults - faultsBefore >= MAX_FAULTS) throw unreadable({ file }, "too many faults; the rest was not read");
      try {
        if (found instanceof HaltwiseError) throw found;
        at(found.place, () => take(found.run));
        runs++;
      } catch (error) {
        report(error);
      }
    };
    for await (const piece of bytesOf(path, file, lines)) {
      for (const line of lines.push(piece)) reader.push(line).forEach(accept);
      bytes += piece.length;
      await terminal.flush();
      terminal.progress(`Read ${count(runs, "run")}, ${number(Math.round(bytes / 1e6))} MB`);
    }
    for (const line of lines.push()) reader.push(line).forEach(accept);
    reader.end().forEach(accept);
  };

  for (const path of paths) {
    for (const file of await filesAt(path, terminal).catch((error) => report(error) ?? [])) {
      await readFile(file).catch(report);
    }
  }
  return faults;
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
    terminal.tell(`haltwise: passed over ${count(others.length, "file")} of other types: ${names}`);
  }
  return files.filter((file) => RECORDING.test(file)).sort();
}

/** A file's bytes, unzipped if they start as gzip does, whatever the file is called. */
async function* bytesOf(path: string, file: string, lines: Lines): AsyncGenerator<Uint8Array> {
  try {
    const pieces = withHead(path === "-" ? process.stdin : createReadStream(path, { highWaterMark: PIECE }));
    const first = await pieces.next();
    if (first.done) return;
    const all = (async function* () {
      yield first.value;
      yield* pieces;
    })();
    if (!isGzip(first.value)) return yield* all;
    // A failure of either stream surfaces where the last is read.
    yield* withHead(pipeline(Readable.from(all, { objectMode: false }), createGunzip({ chunkSize: PIECE }), () => {}));
  } catch (error) {
    if (!String((error as NodeJS.ErrnoException).code).startsWith("Z_")) throw cannotRead(file, error);
    throw unreadable({ file, line: lines.line }, `the gzip data is damaged or cut short: ${messageOf(error)}`);
  }
}

/** The same bytes, with the two that tell the format in the first piece. */
async function* withHead(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  let head: Buffer | null = Buffer.alloc(0);
  for await (const piece of pieces) {
    const joined: Buffer = head?.length ? Buffer.concat([head, piece]) : piece;
    head = head && joined.length < 2 ? joined : null;
    if (!head) yield joined;
  }
  if (head?.length) yield head;
}

export function cannotRead(file: string, error: unknown): HaltwiseError {
  const [, cause] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return unreadable({ file }, `cannot be read: ${cause ?? messageOf(error)}`);
}
