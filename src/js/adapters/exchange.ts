/** One model call that a framework makes: the cap to send, what streams back, and how it ends if it does not finish. */

import { lowerCap, raiseCap, reachedCap } from "../call/cap.js";
import type { ModelCall } from "../call/model-call.js";
import { messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { DeltaKind } from "../core/shapes.js";
import { objectOrEmpty, stringOrEmpty } from "../formats/fields.js";
import { readUsage } from "../formats/usage.js";
import type { Run } from "../run/run.js";

/** The caps that a model accepts, as far as its errors have shown. */
export type CapRange = { least: number; most: number };

/** The least cap that OpenAI's Responses API takes. */
export const LEAST_RESPONSES_CAP = 16;

/** A `ModelCall`, with the state that an adapter keeps while its response streams. */
export class Exchange {
  /** The text that has streamed so far. */
  text = "";
  /** By id, the tools that the provider is running, each with the function that resumes the idle clock. */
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
    const text = errorText(error);
    range.most = lowerCap(text, cap) ?? range.most;
    // A cap that has been raised is never lowered again, so this comes to an end.
    if (this.cap === cap) range.least = Math.max(raiseCap(text, cap) ?? 0, range.least);
    return this.cap !== cap;
  }

  /** The response that an error stands for, if it only says that the model reached its cap. */
  responseIn(error: unknown): Message[] | undefined {
    if (!reachedCap(errorText(error))) return undefined;
    this.call.report({ outputTokens: this.cap ?? this.ownCap });
    return [{ source: this.source, role: "agent", content: this.text, partial: true, finishReason: "length" }];
  }

  delta(piece: string | null | undefined, kind: DeltaKind): void {
    if (!piece || this.call.charged) return;
    if (kind === "text") this.text += piece;
    this.call.delta(piece, kind);
  }

  /**
   * Records usage, in any form, that comes before the response is whole. An aborted or failed call is charged by it.
   */
  report(usage: unknown): void {
    const figures = readUsage(usage);
    if (figures.inputTokens || figures.outputTokens) this.call.report(figures);
  }

  /** Pauses the idle clock while the provider runs a tool, such as a web search, during which nothing streams. */
  setProviderTool(id: unknown, isRunning: boolean): void {
    this.#providerTools.get(id)?.();
    if (isRunning && !this.call.charged) this.#providerTools.set(id, this.run.pauseIdle());
  }

  /** Call it once nothing more will stream. */
  close(): void {
    for (const release of this.#providerTools.values()) release();
  }

  /** Ends the call because the run has stopped in mid-response. Any text so far counts as a step. */
  async endPartial(): Promise<void> {
    this.run.end();
    if (this.text) await this.call.end({ source: this.source, role: "agent", content: this.text, partial: true });
  }

  fail(): Promise<void> {
    this.close();
    return this.call.fail();
  }
}

/** An error's message, with the provider's response body if the AI SDK has attached it. */
function errorText(error: unknown): string {
  return `${messageOf(error)} ${stringOrEmpty(objectOrEmpty(error).responseBody)}`;
}
