/** The response in progress: what has been streamed, and what it cost if no provider says. */

import { messageTokens, estimateInput as promptTokens, sum } from "../call/estimate.js";
import { isStep, type Message } from "../core/message.js";
import type { DeltaKind, Usage } from "../core/shapes.js";
import type { ModelCall } from "./hooks.js";

/** The conversation that the model was sent. Its size is read only if there is something to estimate. */
type Sent = { readonly tokens: number };

export class ResponseInProgress {
  /** The model call behind it, if the agent said. */
  call: ModelCall | undefined;
  readonly #streamed: Record<DeltaKind, string> = { text: "", reasoning: "", "tool-call": "" };

  add(text: string, kind: DeltaKind): void {
    this.#streamed[kind] += text;
  }

  get hasBegun(): boolean {
    const { text, reasoning, "tool-call": calls } = this.#streamed;
    return Boolean(text || reasoning || calls);
  }

  /** The messages that it came to, with an estimate on each step unless one of them has usage. */
  metered(messages: readonly Message[], transcript: Sent): Message[] {
    if (messages.some((message) => message.usage)) return [...messages];
    const thoughts = messages.filter((message) => message.type === "reasoning").map((message) => message.content ?? "");
    let thinking = tokensIn(thoughts.join("") || this.#streamed.reasoning);
    return messages.map((message) => {
      if (!isStep(message)) return message;
      const usage = this.#estimate(transcript, thinking + messageTokens(message));
      thinking = 0;
      return { ...message, usage };
    });
  }

  /** What there is of it, as partial messages. */
  cut(author: Pick<Message, "source" | "role">): Message[] {
    const kinds = (["reasoning", "text"] as const).filter((type) => this.#streamed[type]);
    return kinds.map((type) => ({ type, ...author, content: this.#streamed[type], partial: true }));
  }

  /** What it cost up to the cut. */
  usageSoFar(transcript: Sent): Usage {
    const outputTokens = sum(Object.values(this.#streamed), tokensIn);
    const reported = this.call?.request && reportedSoFar.get(this.call.request);
    const estimate = this.#estimate(transcript, outputTokens);
    return { ...estimate, ...reported, outputTokens: Math.max(outputTokens, reported?.outputTokens ?? 0) };
  }

  #estimate(transcript: Sent, outputTokens: number): Usage {
    const { model, ...preamble } = this.call ?? { model: undefined };
    const inputTokens = transcript.tokens + promptTokens({ ...preamble, messages: [] });
    return { inputTokens, outputTokens, ...(model === undefined ? {} : { model }), estimated: true };
  }
}

function tokensIn(content: string): number {
  return messageTokens({ source: "", content });
}
