/** The lines of a file or of standard input. */

import { createReadStream } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { getSystemErrorMap } from "node:util";
import { createGunzip } from "node:zlib";
import { HaltwiseError, messageOf } from "../core/errors.js";
import { unreadable } from "../replay/place.js";
import { encodingOf, isGzip } from "../replay/read/json/text.js";
import { MAX_DOCUMENT, tooLarge } from "../replay/read/json/values.js";

const CHUNK = 2 ** 18;

/** Yields the lines that each chunk completes. They are still bytes, so that one which is not UTF-8 spoils no other. */
export async function* linesOf(path: string, file: string): AsyncGenerator<Buffer[]> {
  let [line, length, unfinished] = [1, 0, [] as Buffer[]];
  try {
    for await (const chunk of await openAsUtf8(path)) {
      const lines: Buffer[] = [];
      let rest: Buffer = chunk;
      for (let end = rest.indexOf(10); end >= 0; end = rest.indexOf(10)) {
        lines.push(length ? Buffer.concat([...unfinished, rest.subarray(0, end)]) : rest.subarray(0, end));
        [line, length, unfinished, rest] = [line + 1, 0, [], rest.subarray(end + 1)];
      }
      yield lines;
      unfinished.push(rest);
      length += rest.length;
      if (length > MAX_DOCUMENT) throw tooLarge({ file, line });
    }
    yield [Buffer.concat(unfinished)];
  } catch (error) {
    if (error instanceof HaltwiseError) throw error;
    if (!String((error as NodeJS.ErrnoException).code).startsWith("Z_")) throw cannotRead(file, error);
    throw unreadable({ file, line }, `the gzip data is damaged or cut short: ${messageOf(error)}`);
  }
}

async function openAsUtf8(path: string): Promise<AsyncIterable<Buffer>> {
  const source = await peek(path === "-" ? process.stdin : createReadStream(path, { highWaterMark: CHUNK }));
  // A failure of either stream surfaces where the last is read.
  const { head, chunks } = isGzip(source.head)
    ? await peek(pipeline(source.chunks, createGunzip({ chunkSize: CHUNK }), () => {}))
    : source;
  if (encodingOf(head) === "utf-8") return chunks;
  const decoder = new TextDecoder(encodingOf(head));
  return Readable.from(chunks).map((chunk: Buffer) => Buffer.from(decoder.decode(chunk, { stream: true })));
}

/** The start of a stream, with the two bytes that show its format, and all its chunks. */
async function peek(stream: Readable): Promise<{ head: Buffer; chunks: AsyncIterable<Buffer> }> {
  let head = Buffer.alloc(0);
  const rest = stream[Symbol.asyncIterator]();
  for (let next = await rest.next(); !next.done; next = await rest.next()) {
    head = Buffer.concat([head, next.value]);
    if (head.length >= 2) break;
  }
  async function* chunks() {
    yield head;
    yield* rest;
  }
  return { head, chunks: chunks() };
}

export function cannotRead(file: string, error: unknown): HaltwiseError {
  const [, cause] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return unreadable({ file }, `cannot be read: ${cause ?? messageOf(error)}`);
}
