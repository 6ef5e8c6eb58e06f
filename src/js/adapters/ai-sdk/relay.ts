/** A provider's stream on its way to the AI SDK. */

import type { LanguageModel } from "ai";
import type { ModelCall } from "../../call/model-call.js";

/** The specifications before and after this one differ in nothing that is read here. */
export type Model = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type Part = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;

export function isClientCall(part: { type: string; providerExecuted?: boolean }): boolean {
  return part.type === "tool-call" && !part.providerExecuted;
}

/** Follows a stream's parts. It holds back tool calls until the response is whole, so that a cut leaves none open. */
export class Relay {
  finish: Extract<Part, { type: "finish" }> | undefined;
  hasFailed = false;

  readonly #call: ModelCall;
  readonly #pass: (part: Part) => void;
  readonly #said = { reasoning: "", text: "" };
  readonly #held: Part[] = [];
  /** The parts that would end the text and reasoning that have begun. */
  readonly #ends = new Map<string, Part>();

  constructor(call: ModelCall, pass: (part: Part) => void) {
    this.#call = call;
    this.#pass = pass;
  }

  get text(): string {
    return this.#said.text;
  }

  get content(): object[] {
    return [...Object.entries(this.#said).map(([type, text]) => ({ type, text })), ...this.#held.filter(isClientCall)];
  }

  take(part: Part): void {
    const kind = part.type.startsWith("text-") ? "text" : "reasoning";
    switch (part.type) {
      case "finish":
        this.finish = part;
        return;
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
    }
    const isInput = part.type.startsWith("tool-input-");
    // Whatever follows a call waits with it, to keep its place. A later call's arguments may be shown as they come.
    if (isClientCall(part) || (this.#held.length > 0 && !isInput && part.type !== "error")) this.#held.push(part);
    else if (!isInput || !this.#call.wrapsUp) this.#pass(part);

    if (part.type === "tool-input-delta") this.#call.delta(part.delta, "tool-call");
    else if (part.type === "text-delta" || part.type === "reasoning-delta") {
      this.#said[kind] += part.delta;
      this.#call.delta(part.delta, kind);
    }
  }

  release(withCalls: boolean): void {
    for (const part of [...this.#held, ...this.#ends.values()]) if (withCalls || !isClientCall(part)) this.#pass(part);
  }
}
