/**
 * Carries one response from the provider to the client. Text passes as it comes. Tool calls and the ending wait until the
 * monitor has seen the whole response, since a client would repair half a call and run it.
 */

import { MAX_RESPONSE } from "../../client/events.js";
import { isObject } from "../../core/arguments.js";
import { HaltwiseError } from "../../core/errors.js";
import { parseJson } from "../../core/stringify.js";
import { type Fields, objectsIn } from "../../formats/fields.js";
import { raceWithStop } from "../../run/race.js";
import type { Run } from "../../run/run.js";
import { ClientBody } from "./client-body.js";
import { eventReader, PendingBytes, splitEvents } from "./events.js";
import type { Changes, Route } from "./protocols/protocol.js";
import type { ResponseReporter } from "./reporter.js";

/** Each fragment of a tool call comes in an event of its own, so the buffer is much larger than the text in it. */
const MAX_BUFFERED = 4 * MAX_RESPONSE;

/** Servers and proxies mislabel bodies, so the first character decides what one is. */
type Form = "events" | "document" | "other";

/** Reads the provider's body, and writes the client's. */
export class ResponseRelay {
  /** The monitor aborted the call. */
  wasStopped = false;
  /** The client's body is not the provider's. */
  wasRewritten = false;
  readonly #run: Run;
  readonly #reporter: ResponseReporter;
  readonly #source: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #clientBody = new ClientBody((reason) => this.#connection.abort(reason));
  readonly #connection: AbortController;
  readonly #pending = new PendingBytes();
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #readEvent = eventReader();
  #form: Form | undefined;
  /** The text of the events that wait for the monitor. */
  #buffered: string[] = [];
  #bufferedLength = 0;
  /** The event that ends the response has come. */
  #isAtEnd = false;
  #isAborted = false;

  /** Aborting `connection` stops the relay. When the monitor aborts the call, set `wasStopped` first. */
  constructor(run: Run, reporter: ResponseReporter, response: Response, connection: AbortController) {
    this.#run = run;
    this.#reporter = reporter;
    this.#source = response.body?.getReader();
    this.#connection = connection;
    const abort = () => {
      this.#isAborted = true;
      // This ends a read that waits, even under a `fetch` that ignores its signal.
      this.#source?.cancel().catch(() => {});
      this.#clientBody.wake();
    };
    if (connection.signal.aborted) abort();
    else connection.signal.addEventListener("abort", abort);
  }

  get body(): ReadableStream<Uint8Array<ArrayBuffer>> {
    return this.#clientBody.stream;
  }

  /** Resolves when the call has ended and the client's body is complete. It never rejects: the body does. */
  async run(): Promise<void> {
    const clientBody = this.#clientBody;
    try {
      await this.#relay().finally(() => this.#reporter.resumeIdle());
      clientBody.close();
    } catch (error) {
      await this.#reporter.fail().catch(() => {});
      if (!this.#isAborted) await clientBody.drained();
      clientBody.error(error);
      this.#connection.abort(error);
    }
  }

  async #relay(): Promise<void> {
    const { filter } = this.#reporter;
    while (!this.#isAtEnd && !this.#isAborted) {
      const bytes = await this.#read();
      if (!bytes) break;
      this.#take(bytes);
      if (Math.max(this.#pending.length, filter.decoder.size) > MAX_RESPONSE || this.#bufferedLength > MAX_BUFFERED) {
        throw new HaltwiseError("limit_exceeded", `A model's response may hold at most ${MAX_RESPONSE} characters`);
      }
      if (this.#clientBody.isFull && !this.#isAtEnd) await this.#waitForClient();
    }
    if (this.#isAborted) return this.#endEarly();
    if (this.#form === "document") return this.#endDocument();
    if (!this.#isAtEnd) this.#takeUnterminated();
    if (this.#isAborted) return this.#endEarly();
    await this.#endEvents();
  }

  /** Undefined at the end of the body, or once it has been aborted. */
  async #read(): Promise<Uint8Array | undefined> {
    try {
      return (await this.#source?.read())?.value;
    } catch (error) {
      if (this.#isAborted) return undefined;
      throw error;
    }
  }

  /** Pauses the idle clock meanwhile, since a slow client does not mean that the model is idle. */
  async #waitForClient(): Promise<void> {
    if (this.#isAborted) return;
    const release = this.#run.pauseIdle();
    await this.#clientBody.drained();
    release();
  }

  #take(bytes: Uint8Array): void {
    const pending = this.#pending;
    this.#form ??= formOf(bytes);
    if (this.#form === "events") {
      const events = pending.addAndTakeEvents(bytes);
      if (events) this.#takeEvents(events);
      return;
    }
    pending.add(bytes);
    if (this.#form !== "other") return;
    this.#reporter.countUnread(pending.length);
    this.#clientBody.write(pending.take());
  }

  #takeEvents(bytes: Uint8Array): void {
    const text = this.#decoder.decode(bytes);
    const hadBuffered = this.#bufferedLength > 0;
    let passed = "";
    for (const event of splitEvents(text)) {
      if (this.#isAborted) break;
      const route = this.#isAtEnd ? "buffer" : this.#route(event);
      if (route === "drop") continue;
      if (route === "pass") passed += this.#bufferedLength > 0 ? this.#release() + event : event;
      else {
        this.#buffered.push(event);
        this.#bufferedLength += event.length;
        this.#isAtEnd ||= route === "last";
      }
    }
    this.#clientBody.write(!hadBuffered && passed.length === text.length ? bytes : passed);
  }

  #route(text: string): Route {
    const reporter = this.#reporter;
    const event = this.#parse(text);
    if (event === "done") return "last";
    const route = event ? reporter.take(event, false) : this.#bufferedLength > 0 ? "buffer" : "pass";
    if (reporter.filter.decoder.error) return "last";
    if (!reporter.filter.isRecognised && event !== undefined && event?.type !== "ping")
      reporter.countUnread(text.length);
    return route;
  }

  /** Undefined for a comment, and null for data that is no JSON object. */
  #parse(text: string): Fields | "done" | null | undefined {
    const message = this.#readEvent(text);
    if (!message) return undefined;
    const { event, data } = message;
    if (data.startsWith("[DONE]")) return "done";
    const value = parseJson(data);
    if (event === "error" && !(isObject(value) && value.error)) return { type: "error", error: value || data || "?" };
    return isObject(value) ? value : null;
  }

  /**
   * The last event may lack its blank line. If it is truncated instead, it is not JSON, and may be part of a tool call.
   */
  #takeUnterminated(): void {
    const rest = this.#pending.take();
    const text = this.#decoder.decode(rest);
    // Gemini reports an error in mid-stream as bare JSON.
    const bare = parseJson(text);
    if (isObject(bare) && bare.error) this.#reporter.take({ error: bare.error }, false);
    if (this.#parse(text) !== null || !this.#reporter.filter.isRecognised) this.#takeEvents(rest);
  }

  async #endEvents(): Promise<void> {
    const reporter = this.#reporter;
    const { decoder, isRecognised, hasCalls } = reporter.filter;
    if (decoder.error || (isRecognised && !decoder.finishReason && !this.#isAtEnd)) {
      await reporter.fail();
      // With no error event, the connection simply closed, and the client must see it end in the same way.
      if (!hasCalls) this.#clientBody.write(this.#release());
      else if (decoder.error) this.#rewrite({ allowed: [], text: "" });
      return this.#connection.abort();
    }
    const changes = await reporter.finish();
    if (changes) {
      this.#rewrite(changes);
      this.#clientBody.close();
    } else this.#clientBody.write(this.#release());
    if ((await raceWithStop(this.#run, () => this.#passRest())) !== true) this.#connection.abort();
  }

  /** Usually only the end of the body follows the last event. Reading it lets the connection be reused. */
  async #passRest(): Promise<boolean> {
    let bytes: Uint8Array | undefined = this.#pending.take();
    while (bytes) {
      this.#clientBody.write(bytes);
      bytes = await this.#read().catch(() => undefined);
      if (this.#clientBody.isClosed || this.#clientBody.isFull) break;
    }
    return !bytes;
  }

  async #endDocument(): Promise<void> {
    const reporter = this.#reporter;
    const { filter } = reporter;
    const bytes = this.#pending.take();
    const value = parseJson(new TextDecoder().decode(bytes));
    // Without `alt=sse`, Gemini streams a list of responses.
    const parts = objectsIn([value].flat());
    for (const part of parts) reporter.take(part, true);
    let changes: Changes | undefined;
    if (filter.decoder.error) {
      await reporter.fail();
      if (filter.hasCalls) changes = { allowed: [], text: "" };
    } else {
      reporter.countUnread(bytes.length);
      changes = await reporter.finish();
    }
    if (!changes) return this.#clientBody.write(bytes);
    const rewritten = parts.map((part) => filter.rewriteWhole(part, changes));
    this.wasRewritten = true;
    this.#clientBody.write(JSON.stringify(Array.isArray(value) ? rewritten : rewritten[0]));
  }

  /**
   * A stop gives the response a valid ending, if it can have one. The caller's own abort is an error, as in any
   * `fetch`.
   */
  async #endEarly(): Promise<void> {
    const changes = this.wasStopped && (await this.#reporter.endPartial());
    if (!changes || this.#reporter.isUnreadable || this.#form === "document") throw this.#connection.signal.reason;
    this.#rewrite(changes);
  }

  #rewrite(changes: Changes): void {
    const events = objectsIn(this.#buffered.map((text) => this.#parse(text)));
    this.#release();
    this.wasRewritten = true;
    this.#clientBody.write(this.#reporter.filter.rewrite(events, changes));
  }

  #release(): string {
    const text = this.#buffered.join("");
    this.#buffered = [];
    this.#bufferedLength = 0;
    return text;
  }
}

/** Undefined while there is only white space or a byte order mark. */
function formOf(bytes: Uint8Array): Form | undefined {
  const first = bytes.find((byte) => ![9, 10, 13, 32, 0xef, 0xbb, 0xbf].includes(byte));
  if (first === undefined) return undefined;
  const character = String.fromCharCode(first);
  // The first letters of "data", "event", "id" and "retry", and the mark of a comment.
  if ("deir:".includes(character)) return "events";
  return "{[".includes(character) ? "document" : "other";
}
