/** A provider's stream on its way to the AI SDK. */

import type { LanguageModel } from "ai";
import { objectOrEmpty } from "../../formats/fields.js";
import type { Exchange } from "../exchange.js";

/** The specifications before and after this one differ in nothing that is read here. */
export type Model = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type Params = Parameters<Model["doGenerate"]>[0];
export type Part = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;
export type AnyPart = { type: string; providerExecuted?: boolean; toolCallId?: string; toolName?: string };

/** The parts that belong to the response, besides its text and reasoning. */
const CONTENT = /^(tool-(call|result|approval-request)|file|source)$/;

/** Whether a part is a tool call that the application runs, and not the provider. */
export function isClientCall(part: AnyPart): boolean {
  return part.type === "tool-call" && !part.providerExecuted;
}

/**
 * Shows a stream's parts to the monitor and passes them on. It buffers tool calls until the response is whole, so that
 * a stop in mid-stream leaves none without a result.
 */
export class PartRelay {
  finish: Extract<Part, { type: "finish" }> | undefined;
  hasFailed = false;
  /** The parts that wait for the end of the response. */
  readonly #buffered: Part[] = [];

  #reasoning = "";
  readonly #content: Part[] = [];
  /** The parts that would end the text and reasoning that have begun. */
  readonly #ends = new Map<string, Part>();

  constructor(
    private readonly exchange: Exchange,
    private readonly pass: (part: Part) => void,
    private readonly wantsRaw: boolean | undefined,
  ) {}

  get content(): AnyPart[] {
    const said = Object.entries({ reasoning: this.#reasoning, text: this.exchange.text });
    return [...said.map(([type, text]) => ({ type, text })), ...this.#content];
  }

  /** The buffered parts, and an end part for any text or reasoning that is still open. */
  get rest(): Part[] {
    return [...this.#buffered, ...this.#ends.values()];
  }

  take(part: Part): void {
    const { exchange } = this;
    const kind = part.type.startsWith("text-") ? "text" : "reasoning";
    switch (part.type) {
      case "finish":
        this.finish = part;
        return;
      case "raw": {
        const { message, usageMetadata } = objectOrEmpty(part.rawValue);
        exchange.report(objectOrEmpty(message).usage ?? usageMetadata);
        if (!this.wantsRaw) return;
        break;
      }
      case "error":
        this.hasFailed = true;
        break;
      case "text-start":
      case "reasoning-start":
        this.#ends.set(kind + part.id, { type: `${kind}-end`, id: part.id });
        break;
      case "text-end":
      case "reasoning-end":
        this.#ends.delete(kind + part.id);
        break;
      case "tool-input-start":
      case "tool-call":
        if (part.providerExecuted) exchange.setProviderTool("id" in part ? part.id : part.toolCallId, true);
        break;
      case "tool-result":
        if (!part.preliminary) exchange.setProviderTool(part.toolCallId, false);
        break;
    }
    if (CONTENT.test(part.type)) this.#content.push(part);
    const isInput = part.type.startsWith("tool-input-");
    // An error waits for the usage that may follow it. Whatever follows a call or an error waits too, to keep its place,
    // but a later call's arguments may be shown as they come.
    if (isClientCall(part) || this.hasFailed || (this.#buffered.length > 0 && !isInput)) this.#buffered.push(part);
    else if (!isInput || !exchange.call.wrapsUp) this.pass(part);

    if (part.type === "tool-input-delta") exchange.delta(part.delta, "tool-call");
    else if (part.type === "text-delta" || part.type === "reasoning-delta") exchange.delta(part.delta, kind);
    if (part.type === "reasoning-delta") this.#reasoning += part.delta;
  }
}
