/** Reads the JSON values in a response body, whether it is a stream of events or one document. */

import { isObject } from "../core/arguments.js";
import { parseJson } from "../core/stringify.js";
import type { Fields } from "../formats/fields.js";
import { createParser, type EventSourceMessage } from "../vendor/eventsource-parser.js";
import { abortable } from "./abort.js";
import { Failure, truncated, unreadable } from "./failure.js";

/** The most characters in one event, and in all that a response says. */
export const MAX_RESPONSE = 32 * 2 ** 20;
/** How much of a body with no events is kept, for the error message. */
const MAX_OPENING = 2 ** 12;

export function tooLarge(): Failure {
  return new Failure("limit_exceeded", `sent an event or a response of more than ${MAX_RESPONSE} characters`);
}

/** Ends normally only for a whole response: at `[DONE]`, or wherever the body ends once `finished()` is true. */
export async function* readChunks(response: Response, finished: () => boolean, signal: AbortSignal) {
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: MAX_RESPONSE,
    onEvent: (event) => events.push(event),
    onError({ type, field, value = "" }) {
      if (type === "max-buffer-size-exceeded") throw tooLarge();
      // Older releases of llama.cpp write "error:" in place of "data:".
      if (field === "error") events.push({ event: "error", data: value });
    },
  });

  // Servers and proxies mislabel all of these, so the first character decides, not the content type.
  let first: string | undefined;
  let opening = "";
  let sawEvent = false;
  let broke: unknown;
  try {
    for await (const text of readText(response, signal)) {
      first ??= /\S/.exec(text)?.[0];
      const isDocument = first === "{" || first === "[";
      if (isDocument || opening.length < MAX_OPENING) opening += text;
      if (opening.length > MAX_RESPONSE) throw tooLarge();
      if (first === "<" && opening.length >= MAX_OPENING) break;
      if (!isDocument) parser.feed(text);
      for (const event of events.splice(0)) {
        sawEvent = true;
        if (isDone(event)) return;
        yield* chunkOf(event);
      }
    }
  } catch (thrown) {
    if (thrown instanceof Failure) throw thrown;
    broke = thrown;
  }

  // The last event may lack its blank line. If it is truncated instead, it is not JSON.
  parser.feed("\n\n");
  for (const event of events) {
    sawEvent = true;
    if (isDone(event)) return;
    if (event.event === "error" || parseJson(event.data)) yield* chunkOf(event);
  }
  if (finished()) return;
  if (sawEvent || broke || !first || first === ":") throw truncated(broke);
  yield documentOf(opening);
}

/** Yields a body's text as it arrives, and cancels the body if the caller leaves early. */
export async function* readText(response: Response, signal: AbortSignal): AsyncGenerator<string> {
  const reader = response.body?.getReader();
  if (!reader) return;
  const decoder = new TextDecoder();
  try {
    for (;;) {
      const { done, value } = await abortable(reader.read(), signal);
      if (done) return;
      yield decoder.decode(value, { stream: true });
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

function isDone({ data }: EventSourceMessage): boolean {
  return data.trim() === "[DONE]";
}

function chunkOf({ event = "message", data }: EventSourceMessage): Fields[] {
  const value = parseJson(data);
  if (event === "error") return [{ error: value || data || "no cause was given" }];
  const chunk: unknown = Array.isArray(value) ? value[0] : value;
  if (isObject(chunk)) return [chunk];
  if (event !== "message" || value === null || !data.trim()) return [];
  throw unreadable(data);
}

function documentOf(text: string): Fields {
  const [chunk] = [parseJson(text)].flat();
  const isCompletion = isObject(chunk) && Array.isArray(chunk.choices) && chunk.choices.length > 0;
  if (isObject(chunk) && (isCompletion || chunk.error || chunk.object === "error")) return chunk;
  throw unreadable(text);
}
