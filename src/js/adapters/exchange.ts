/** One model call that a framework makes: the cap to send, what streams back, and how it ends if it does not finish. */

import { lowerCap, raiseCap, reachedCap } from "../call/cap.js";
import type { ModelCall } from "../call/model-call.js";
import { messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { DeltaKind } from "../core/shapes.js";
import { objectOrEmpty, word } from "../formats/fields.js";
import { readUsage } from "../formats/usage.js";
import type { Run } from "../run/run.js";

/** The caps that a model takes, as far as its refusals have shown. */
export type CapRange = { least: number; most: number };

/** The least cap that OpenAI's Responses API takes. */
export const LEAST_RESPONSES_CAP = 16;

export class Exchange {
  /** The text that has streamed so far. */
  text = "";
  /** By id, the tools that the provider is running, each with the function that lets the idle clock go. */
  readonly #providerTools = new Map<unknown, () => void>();

  constructor(
    private readonly run: Run,
    readonly call: ModelCall,
    readonly source: string,
    private readonly ownCap: number | undefined,
    private readonly range: CapRange,
  ) {}

  /** The cap that a limit or a budget sets. It is undefined if the caller's own, or none, will do. */
  get cap(): number | undefined {
    const cap = this.call.maxOutputTokens;
    if (cap === undefined || cap === this.ownCap) return undefined;
    return Math.max(Math.min(cap, this.range.most), this.range.least);
  }

  /** If the error refuses `cap`, changes it to one that is worth trying, and returns true. */
  adaptCap(error: unknown): boolean {
    const { cap, range } = this;
    if (cap === undefined || this.text || this.run.isOver()) return false;
    const words = wordsOf(error);
    range.most = lowerCap(words, cap) ?? range.most;
    // A cap that has been raised is never lowered again, so this comes to an end.
    if (this.cap === cap) range.least = Math.max(raiseCap(words, cap) ?? 0, range.least);
    return this.cap !== cap;
  }

  /** The response that an error stands for, if it only says that the model reached its cap. */
  responseIn(error: unknown): Message[] | undefined {
    if (!reachedCap(wordsOf(error))) return undefined;
    this.call.report({ outputTokens: this.cap ?? this.ownCap });
    return [{ source: this.source, role: "agent", content: this.text, partial: true, finishReason: "length" }];
  }

  delta(piece: string | null | undefined, kind: DeltaKind): void {
    if (!piece || this.call.charged) return;
    if (kind === "text") this.text += piece;
    this.call.delta(piece, kind);
  }

  /** Takes usage, in any form, that comes before the response is whole. A cut or failed call is charged by it. */
  report(usage: unknown): void {
    const figures = readUsage(usage);
    if (figures.inputTokens || figures.outputTokens) this.call.report(figures);
  }

  /** A tool that the provider runs, such as a web search, is silent without being idle. */
  setProviderTool(id: unknown, isRunning: boolean): void {
    this.#providerTools.get(id)?.();
    if (isRunning && !this.call.charged) this.#providerTools.set(id, this.run.holdIdle());
  }

  /** Says that nothing more will stream. */
  close(): void {
    for (const release of this.#providerTools.values()) release();
  }

  /** The run has stopped in the middle of it. Any text so far counts as a step. */
  async cut(): Promise<void> {
    this.run.end();
    if (this.text) await this.call.end({ source: this.source, role: "agent", content: this.text, partial: true });
  }

  fail(): Promise<void> {
    this.close();
    return this.call.fail();
  }
}

/** The AI SDK keeps the provider's whole answer beside its own message. */
function wordsOf(error: unknown): string {
  return `${messageOf(error)} ${word(objectOrEmpty(error).responseBody)}`;
}
