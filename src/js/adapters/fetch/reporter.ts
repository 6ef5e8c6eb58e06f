/** Reports one response to the monitor, and works out what must change before the client sees it. */

import type { ModelCall } from "../../call/model-call.js";
import type { Step } from "../../call/step.js";
import { REFUSALS } from "../../call/wording.js";
import type { Message } from "../../core/message.js";
import type { Usage } from "../../core/shapes.js";
import type { Piece } from "../../formats/decoder.js";
import type { Fields } from "../../formats/fields.js";
import type { Run } from "../../run/run.js";
import { leniently, unlessInvalid } from "./leniently.js";
import type { Changes, ResponseFilter, Route } from "./protocols/protocol.js";
import type { OpenSteps } from "./steps.js";

/** The usual size of a token, by which a response that cannot be read is charged. */
const BYTES_PER_TOKEN = 4;

/** The part of a `monitoredFetch`'s state that each response needs. */
export type ResponseContext = {
  run: Run;
  steps: OpenSteps;
  source: string;
  /** Sends a warning, unless the same one has been sent. */
  warnOnce(reason: string): void;
};

/** Feeds one response to its `ModelCall`. */
export class ResponseReporter {
  readonly filter: ResponseFilter;
  readonly #context: ResponseContext;
  readonly #call: ModelCall;
  /** The model and the provider, for pricing. */
  readonly #names: Partial<Usage>;
  #reported: Partial<Usage> | undefined;
  #unreadBytes = 0;
  #hasText = false;
  #isWhole = false;
  #resumeIdle: (() => void) | undefined;

  constructor(context: ResponseContext, call: ModelCall, filter: ResponseFilter, names: Partial<Usage>) {
    this.filter = filter;
    this.#context = context;
    this.#call = call;
    this.#names = names;
  }

  /** Something has come, and none of it was in the protocol. */
  get isUnreadable(): boolean {
    return this.#unreadBytes > 0 && !this.filter.isRecognised;
  }

  /** Takes one event, or a whole response, which gives the monitor no deltas. This may abort the call. */
  take(event: Fields, isWhole: boolean): Route {
    const { filter } = this;
    const pieces = filter.decoder.push(event);
    const route = filter.route(event);
    if (filter.decoder.usage !== this.#reported && filter.isRecognised) this.#report();
    this.#isWhole = isWhole;
    this.#addDeltas(pieces);
    if (filter.isRunningTool) this.#resumeIdle ??= this.#context.run.pauseIdle();
    else this.resumeIdle();
    return route;
  }

  /** Resumes the idle clock, if it was paused for a tool of the provider's. */
  resumeIdle(): void {
    this.#resumeIdle?.();
    this.#resumeIdle = undefined;
  }

  /** Charges for unreadable bytes by estimate, until an event of the protocol arrives. */
  countUnread(bytes: number): void {
    if (this.filter.isRecognised) return;
    this.#unreadBytes += bytes;
    const estimate = Math.ceil(this.#unreadBytes / BYTES_PER_TOKEN);
    this.#call.report({ ...this.#names, outputTokens: Math.min(estimate, this.#call.maxOutputTokens ?? estimate) });
  }

  /** Ends the call with its whole response. Returns what must change before the client has it, if anything must. */
  async finish(): Promise<Changes | undefined> {
    const { filter } = this;
    const { run, steps } = this.#context;
    const step = filter.isRecognised ? await this.#end(false) : undefined;
    if (!step) {
      await this.#endUnread();
      // Nothing has checked its calls, if it has any, so they pass only while the run goes on.
      return filter.hasCalls && run.isOver() ? { allowed: [], text: this.#placeholder(REFUSALS.stopped) } : undefined;
    }
    const isOver = run.isOver();
    const mayRun = step.refusals.map((refusal) => !refusal && !isOver);
    await steps.add(step, mayRun);
    const allowed = filter.align?.(mayRun) ?? mayRun;
    // Calls that the monitor was not shown, as in a second choice, follow the run.
    if (!filter.hasCalls || (allowed.every(Boolean) && !isOver && !this.#call.wrapsUp)) return undefined;
    const why = REFUSALS[step.refusals.find(Boolean) ?? "cutShort"];
    return { allowed, text: allowed.includes(true) ? "" : this.#placeholder(why) };
  }

  /** Gives the monitor the text so far of a call that it has aborted. Returns how the client's response must end. */
  async endPartial(): Promise<Changes> {
    if (this.isUnreadable) await this.#endUnread();
    else if (this.filter.isRecognised) await this.#end(true);
    return { allowed: [], text: this.#placeholder(REFUSALS.stopped), abortedUsage: this.#call.charged };
  }

  /** The response broke off. The provider had accepted the request, so it bills the input unless it reported an error. */
  fail(): Promise<void> {
    if (!this.filter.decoder.error) this.#call.report(this.#names);
    return this.#call.fail();
  }

  /** Some frameworks retry for ever after an empty response, so this returns text for one that has none. */
  #placeholder(why: string): string {
    const { stop } = this.#context.run;
    return this.#hasText ? "" : `[${stop ? `Stopped: ${stop.reason}` : why}]`;
  }

  #addDeltas(pieces: readonly Piece[]): void {
    for (const { kind, text } of pieces) {
      this.#hasText ||= kind === "text" && /\S/.test(text);
      if (!this.#isWhole) this.#call.delta(text, kind);
    }
  }

  #report(): void {
    this.#reported = this.filter.decoder.usage;
    // A zero takes the place of the estimate for any bytes that came before and could not be read.
    leniently(() => this.#call.report({ outputTokens: 0, ...this.#reported, ...this.#names }));
  }

  /** Undefined if the response is not a valid one. */
  async #end(isAborted: boolean): Promise<Step | undefined> {
    const { decoder } = this.filter;
    this.#addDeltas(decoder.flush?.() ?? []);
    const messages = leniently(() => decoder.messages(this.#context.source));
    const last = messages?.findLast(({ type }) => type === "text" || type === "tool-call");
    if (!messages || !last) return undefined;
    this.#hasText ||= /\S/.test(last.content ?? "");
    const { inputTokens, outputTokens } = decoder.usage;
    // Figures that come before the finish reason are only those so far.
    if (inputTokens && outputTokens && (decoder.finishReason || !isAborted)) {
      last.usage = { ...decoder.usage, ...this.#names, inputTokens, outputTokens };
    }
    if (isAborted) Object.assign(last, { type: "text", content: last.content ?? "", calls: undefined, partial: true });
    return this.#call.end(messages).catch(unlessInvalid);
  }

  async #endUnread(): Promise<void> {
    const { source, warnOnce } = this.#context;
    warnOnce("A model's response could not be read. It was passed on unchecked, and charged by estimate");
    const empty: Message = { source, role: "agent", content: "" };
    await this.#call.end(empty);
  }
}
