import { asList, type Message, type ToolCall } from "../core/message.js";
import type { Refusal, Stop } from "../core/shapes.js";
import { readBatch } from "../engine/batch.js";
import * as operations from "../engine/operations.js";
import type { Submission } from "../run/feed.js";
import type { Run } from "../run/run.js";
import { REFUSALS } from "./wording.js";

type OnResults = (results: readonly Message[]) => void;

/**
 * A response's tool calls, from `call.end()` until their results. The idle clock is paused meanwhile.
 *
 * @example
 * const results = await Promise.all(calls.map(async ({ id, name, arguments: input }) => {
 *   const refusal = step.refusal(id);
 *   return refusal ? { id, name, content: refusal, isError: true } : { id, name, content: await tools[name](input) };
 * }));
 * await step.end({ type: "tool-result", source: "assistant", results });
 */
export class Step {
  /** The response as the monitor took it, with any estimate of its usage. @internal */
  readonly response: readonly Message[];
  /** For each tool call of the response, in order. Models do repeat ids. @internal */
  readonly refusals: readonly (Refusal | null)[];
  readonly #run: Run;
  readonly #byId = new Map<string, Refusal>();
  readonly #onResults: OnResults | undefined;
  #isOpen: boolean;
  /** The results that ended it. A team ends the step of an agent that emits them, which may then end it too. */
  #results: readonly Message[] = [];

  private constructor(
    run: Run,
    response: readonly Message[],
    refusals: readonly (Refusal | null)[],
    onResults?: OnResults,
  ) {
    this.#run = run;
    this.#onResults = onResults;
    this.response = response;
    this.refusals = refusals;
    this.#isOpen = refusals.length > 0;
    for (const [index, { id }] of toolCallsIn(response).entries()) {
      const refusal = refusals[index];
      if (refusal) this.#byId.set(id, refusal);
    }
  }

  /** @internal */
  static of(
    run: Run,
    response: readonly Message[],
    refusals: readonly (Refusal | null)[],
    onResults?: OnResults,
  ): Step {
    return new Step(run, response, refusals, onResults);
  }

  /** Why this tool call must not run, worded for the model, or undefined if it may. Ask just before running it. */
  refusal(toolCallId: string): string | undefined {
    const refusal = this.#byId.get(toolCallId) ?? (this.#run.isOver() ? "stopped" : undefined);
    return refusal && REFUSALS[refusal];
  }

  /** Takes the results, and returns the verdict on the step. After a text response, no results change nothing. */
  async end(results: Message | readonly Message[]): Promise<Stop | null> {
    const submission = this.#toSubmission(results);
    if (submission) await this.#run.feed.submitAsync(submission);
    return this.#run.stop;
  }

  #toSubmission(results: Message | readonly Message[]): Submission<void> | undefined {
    const { feed } = this.#run;
    const batch = readBatch(results, "results");
    const messages = asList(results);
    if (!this.#isOpen) {
      const others = messages.filter(({ results }) => !results || !this.#results.some((m) => m.results === results));
      return others.length > 0 ? feed.toCheck(others) : undefined;
    }
    const onTaken = () => {
      this.#isOpen = false;
      this.#results = messages;
      this.#onResults?.(messages);
    };
    return { onTaken, ...feed.toSubmission(messages, messages, batch, operations.endStep) };
  }
}

/** The calls that a response makes. @internal */
export function toolCallsIn(response: readonly Message[]): ToolCall[] {
  return response.flatMap(({ type = "tool-call", calls }) => (type === "tool-call" && calls) || []);
}

/** For a model that calls tools although it was offered none. @internal */
export function withoutCalls(message: Message): Message {
  const { calls, ...rest } = message;
  return calls ? { ...rest, type: "text", content: message.content ?? "" } : message;
}
