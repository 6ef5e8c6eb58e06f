/** What the monitor hears of one response, and what it answers. */

import type { ModelCall } from "../../call/model-call.js";
import type { Step } from "../../call/step.js";
import { REFUSALS } from "../../call/wording.js";
import type { Message } from "../../core/message.js";
import type { Usage } from "../../core/shapes.js";
import type { Piece } from "../../formats/decoder.js";
import type { Fields } from "../../formats/fields.js";
import type { Run } from "../../run/run.js";
import { leniently, unlessInvalid } from "./leniently.js";
import type { Changes, Reply } from "./protocols/protocol.js";
import type { OpenSteps } from "./steps.js";

/** The usual size of a token, by which a response that cannot be read is charged. */
const BYTES_PER_TOKEN = 4;

export type Setting = {
  run: Run;
  steps: OpenSteps;
  source: string;
  /** Sends a warning, unless the same one has been sent. */
  warnOnce(reason: string): void;
};

export class Reading {
  readonly reply: Reply;
  readonly #setting: Setting;
  readonly #call: ModelCall;
  /** The model and the provider, for pricing. */
  readonly #names: Partial<Usage>;
  #reported: Partial<Usage> | undefined;
  #unreadBytes = 0;
  #hasText = false;
  #isWhole = false;
  #releaseIdle: (() => void) | undefined;

  constructor(setting: Setting, call: ModelCall, reply: Reply, names: Partial<Usage>) {
    this.reply = reply;
    this.#setting = setting;
    this.#call = call;
    this.#names = names;
  }

  /** Something has come, and none of it was in the protocol. */
  get isUnreadable(): boolean {
    return this.#unreadBytes > 0 && !this.reply.isRecognised;
  }

  /** Takes one event or, with no deltas for the monitor, a whole response. The call may be cut by it. */
  take(event: Fields, isWhole: boolean): ReturnType<Reply["route"]> {
    const { reply } = this;
    const pieces = reply.decoder.push(event);
    const route = reply.route(event);
    if (reply.decoder.usage !== this.#reported && reply.isRecognised) this.#report();
    this.#isWhole = isWhole;
    this.#hear(pieces);
    if (reply.isRunningTool) this.#releaseIdle ??= this.#setting.run.holdIdle();
    else this.releaseIdle();
    return route;
  }

  /** Lets the idle clock run again, if it was held for a tool of the provider's. */
  releaseIdle(): void {
    this.#releaseIdle?.();
    this.#releaseIdle = undefined;
  }

  /** Counts bytes that could not be read, for as long as nothing else can. */
  countUnread(bytes: number): void {
    if (this.reply.isRecognised) return;
    this.#unreadBytes += bytes;
    const estimate = Math.ceil(this.#unreadBytes / BYTES_PER_TOKEN);
    this.#call.report({ ...this.#names, outputTokens: Math.min(estimate, this.#call.maxOutputTokens ?? estimate) });
  }

  /** Ends the call with its whole response. Returns what must change before the client has it, if anything must. */
  async finish(): Promise<Changes | undefined> {
    const { reply } = this;
    const { run, steps } = this.#setting;
    const step = reply.isRecognised ? await this.#end(false) : undefined;
    if (!step) {
      await this.#endUnread();
      // Nothing has checked its calls, if it has any, so they pass only while the run goes on.
      return reply.hasCalls && run.isOver() ? { allowed: [], text: this.#filler(REFUSALS.stopped) } : undefined;
    }
    const isOver = run.isOver();
    const mayRun = step.refusals.map((refusal) => !refusal && !isOver);
    await steps.add(step, mayRun);
    const allowed = reply.align?.(mayRun) ?? mayRun;
    // Calls that the monitor was not shown, as in a second choice, follow the run.
    if (!reply.hasCalls || (allowed.every(Boolean) && !isOver && !this.#call.wrapsUp)) return undefined;
    const why = REFUSALS[step.refusals.find(Boolean) ?? "cutShort"];
    return { allowed, text: allowed.includes(true) ? "" : this.#filler(why) };
  }

  /** Gives the monitor the text of a call that it has cut. Returns how the client's response must end. */
  async cut(): Promise<Changes> {
    if (this.isUnreadable) await this.#endUnread();
    else if (this.reply.isRecognised) await this.#end(true);
    return { allowed: [], text: this.#filler(REFUSALS.stopped), cutFor: this.#call.charged };
  }

  /** The response broke off. The provider had accepted the request, so it bills the input unless it reported an error. */
  fail(): Promise<void> {
    if (!this.reply.decoder.error) this.#call.report(this.#names);
    return this.#call.fail();
  }

  /** Some frameworks ask again and again after an empty response, so one is given some words. */
  #filler(why: string): string {
    const { stop } = this.#setting.run;
    return this.#hasText ? "" : `[${stop ? `Stopped: ${stop.reason}` : why}]`;
  }

  #hear(pieces: readonly Piece[]): void {
    for (const { kind, text } of pieces) {
      this.#hasText ||= kind === "text" && /\S/.test(text);
      if (!this.#isWhole) this.#call.delta(text, kind);
    }
  }

  #report(): void {
    this.#reported = this.reply.decoder.usage;
    // A zero takes the place of the estimate for any bytes that came before and could not be read.
    leniently(() => this.#call.report({ outputTokens: 0, ...this.#reported, ...this.#names }));
  }

  /** Undefined if the response is not a valid one. */
  async #end(isCut: boolean): Promise<Step | undefined> {
    const { decoder } = this.reply;
    this.#hear(decoder.flush?.() ?? []);
    const messages = leniently(() => decoder.messages(this.#setting.source));
    const last = messages?.findLast(({ type }) => type === "text" || type === "tool-call");
    if (!messages || !last) return undefined;
    this.#hasText ||= /\S/.test(last.content ?? "");
    const { inputTokens, outputTokens } = decoder.usage;
    // Figures that come before the finish reason are only those so far.
    if (inputTokens && outputTokens && (decoder.finishReason || !isCut)) {
      last.usage = { ...decoder.usage, ...this.#names, inputTokens, outputTokens };
    }
    if (isCut) Object.assign(last, { type: "text", content: last.content ?? "", calls: undefined, partial: true });
    return this.#call.end(messages).catch(unlessInvalid);
  }

  async #endUnread(): Promise<void> {
    const { source, warnOnce } = this.#setting;
    warnOnce("A model's response could not be read. It was passed on unchecked, and charged by estimate");
    const empty: Message = { source, role: "agent", content: "" };
    await this.#call.end(empty);
  }
}
