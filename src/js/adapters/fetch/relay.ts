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
import { eventReader, PendingBytes, splitEvents } from "./events.js";
import { Outlet } from "./outlet.js";
import type { Changes } from "./protocols/protocol.js";
import type { Reading } from "./reading.js";

/** Each fragment of a call has an event's framing around it, so what is held is much larger than what it says. */
const MAX_HELD = 4 * MAX_RESPONSE;

/** Servers and proxies mislabel bodies, so the first character decides what one is. */
type Form = "events" | "document" | "other";

export class Relay {
  /** The monitor cut the call. */
  wasCut = false;
  /** The client's body is not the provider's. */
  wasRewritten = false;
  readonly #run: Run;
  readonly #reading: Reading;
  readonly #source: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #outlet = new Outlet((reason) => this.#connection.abort(reason));
  readonly #connection: AbortController;
  readonly #pending = new PendingBytes();
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #readEvent = eventReader();
  #form: Form | undefined;
  /** The text of the events that wait for the monitor. */
  #held: string[] = [];
  #heldLength = 0;
  /** The event that ends the response has come. */
  #isAtEnd = false;
  #isAborted = false;

  /** Aborting `connection` stops the relay. It must be aborted when the call is cut, after `wasCut` has been set. */
  constructor(run: Run, reading: Reading, response: Response, connection: AbortController) {
    this.#run = run;
    this.#reading = reading;
    this.#source = response.body?.getReader();
    this.#connection = connection;
    const abort = () => {
      this.#isAborted = true;
      // This ends a read that waits, even under a `fetch` that ignores its signal.
      this.#source?.cancel().catch(() => {});
      this.#outlet.wake();
    };
    if (connection.signal.aborted) abort();
    else connection.signal.addEventListener("abort", abort);
  }

  get body(): ReadableStream<Uint8Array<ArrayBuffer>> {
    return this.#outlet.stream;
  }

  /** Resolves when the call has ended and the client's body is complete. It never rejects: the body does. */
  async run(): Promise<void> {
    const outlet = this.#outlet;
    try {
      await this.#relay().finally(() => this.#reading.releaseIdle());
      outlet.close();
    } catch (error) {
      await this.#reading.fail().catch(() => {});
      if (!this.#isAborted) await outlet.drained();
      outlet.error(error);
      this.#connection.abort(error);
    }
  }

  async #relay(): Promise<void> {
    const { reply } = this.#reading;
    while (!this.#isAtEnd && !this.#isAborted) {
      const bytes = await this.#read();
      if (!bytes) break;
      this.#take(bytes);
      if (Math.max(this.#pending.length, reply.decoder.size) > MAX_RESPONSE || this.#heldLength > MAX_HELD) {
        throw new HaltwiseError("limit_exceeded", `A model's response may hold at most ${MAX_RESPONSE} characters`);
      }
      if (this.#outlet.isFull && !this.#isAtEnd) await this.#waitForClient();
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

  /** A slow client is no idle model. */
  async #waitForClient(): Promise<void> {
    if (this.#isAborted) return;
    const release = this.#run.holdIdle();
    await this.#outlet.drained();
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
    this.#reading.countUnread(pending.length);
    this.#outlet.write(pending.take());
  }

  #takeEvents(bytes: Uint8Array): void {
    const text = this.#decoder.decode(bytes);
    const hadHeld = this.#heldLength > 0;
    let passed = "";
    for (const event of splitEvents(text)) {
      if (this.#isAborted) break;
      const route = this.#isAtEnd ? "hold" : this.#route(event);
      if (route === "drop") continue;
      if (route === "pass") passed += this.#heldLength > 0 ? this.#release() + event : event;
      else {
        this.#held.push(event);
        this.#heldLength += event.length;
        this.#isAtEnd ||= route === "last";
      }
    }
    this.#outlet.write(!hadHeld && passed.length === text.length ? bytes : passed);
  }

  #route(text: string): "pass" | "hold" | "last" | "drop" {
    const reading = this.#reading;
    const event = this.#parse(text);
    if (event === "done") return "last";
    const route = event ? reading.take(event, false) : this.#heldLength > 0 ? "hold" : "pass";
    if (reading.reply.decoder.error) return "last";
    if (!reading.reply.isRecognised && event !== undefined && event?.type !== "ping") reading.countUnread(text.length);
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

  /** The last event may lack its blank line. If it was cut instead, it is no longer JSON, and may be part of a call. */
  #takeUnterminated(): void {
    const rest = this.#pending.take();
    const text = this.#decoder.decode(rest);
    // Gemini reports an error in mid-stream as bare JSON.
    const bare = parseJson(text);
    if (isObject(bare) && bare.error) this.#reading.take({ error: bare.error }, false);
    if (this.#parse(text) !== null || !this.#reading.reply.isRecognised) this.#takeEvents(rest);
  }

  async #endEvents(): Promise<void> {
    const reading = this.#reading;
    const { decoder, isRecognised, hasCalls } = reading.reply;
    if (decoder.error || (isRecognised && !decoder.finishReason && !this.#isAtEnd)) {
      await reading.fail();
      // Without an error the body just stopped, and the client must find it so.
      if (!hasCalls) this.#outlet.write(this.#release());
      else if (decoder.error) this.#rewrite({ allowed: [], text: "" });
      return this.#connection.abort();
    }
    const changes = await reading.finish();
    if (changes) this.#rewrite(changes);
    else this.#outlet.write(this.#release());
    if (changes) this.#outlet.close();
    if ((await raceWithStop(this.#run, () => this.#passRest())) !== true) this.#connection.abort();
  }

  /** What follows the last event is as a rule only the end of the body, and reading it keeps the connection fit for reuse. */
  async #passRest(): Promise<boolean> {
    let bytes: Uint8Array | undefined = this.#pending.take();
    while (bytes) {
      this.#outlet.write(bytes);
      bytes = await this.#read().catch(() => undefined);
      if (this.#outlet.isClosed || this.#outlet.isFull) break;
    }
    return !bytes;
  }

  async #endDocument(): Promise<void> {
    const reading = this.#reading;
    const { reply } = reading;
    const bytes = this.#pending.take();
    const value = parseJson(new TextDecoder().decode(bytes));
    // Without `alt=sse`, Gemini streams a list of responses.
    const parts = objectsIn([value].flat());
    for (const part of parts) reading.take(part, true);
    let changes: Changes | undefined;
    if (reply.decoder.error) {
      await reading.fail();
      if (reply.hasCalls) changes = { allowed: [], text: "" };
    } else {
      reading.countUnread(bytes.length);
      changes = await reading.finish();
    }
    if (!changes) return this.#outlet.write(bytes);
    const rewritten = parts.map((part) => reply.rewriteWhole(part, changes));
    this.wasRewritten = true;
    this.#outlet.write(JSON.stringify(Array.isArray(value) ? rewritten : rewritten[0]));
  }

  /** A cut ends the response properly, if it is one that can be. A caller's own abort is an error, as in any `fetch`. */
  async #endEarly(): Promise<void> {
    const changes = this.wasCut && (await this.#reading.cut());
    if (!changes || this.#reading.isUnreadable || this.#form === "document") throw this.#connection.signal.reason;
    this.#rewrite(changes);
  }

  #rewrite(changes: Changes): void {
    const events = objectsIn(this.#held.map((text) => this.#parse(text)));
    this.#release();
    this.wasRewritten = true;
    this.#outlet.write(this.#reading.reply.rewrite(events, changes));
  }

  #release(): string {
    const text = this.#held.join("");
    this.#held = [];
    this.#heldLength = 0;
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
