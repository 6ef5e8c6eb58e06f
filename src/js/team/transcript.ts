/** The messages of a team's run. */

import { estimateInput as promptTokens } from "../call/estimate.js";
import { isChat, isStep, type Message, type ToolCall, type ToolResult, typeIn, withType } from "../core/message.js";
import { UNFINISHED } from "./refusals.js";
import { refuse } from "./tools.js";

export class Transcript {
  readonly messages: Message[] = [];
  /** Unique to this run, so that a resumed one repeats no id. */
  readonly #idPrefix = Math.random().toString(36).slice(2, 10);
  #open = new OpenCalls();
  /** Estimated tokens of the first `#estimated` messages: those that all agents are sent, and each one's tool use. */
  #shared = 0;
  readonly #own = new Map<string, number>();
  #estimated = 0;

  get hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  /** The estimated tokens of sending it to an agent's model, worked out when they are read. */
  shownTo(agent: string): { readonly tokens: number } {
    const estimate = () => {
      for (const message of this.messages.slice(this.#estimated)) {
        const { type, source } = message;
        if (isChat(message)) this.#shared += promptTokens({ messages: [message] });
        else if (type === "tool-call" || type === "tool-result") {
          this.#own.set(source, (this.#own.get(source) ?? 0) + promptTokens({ messages: [message] }));
        }
      }
      this.#estimated = this.messages.length;
      return this.#shared + (this.#own.get(agent) ?? 0);
    };
    return {
      get tokens() {
        return estimate();
      },
    };
  }

  /** Adds copies of valid messages, each with an id, and answers with them. */
  add(messages: readonly Message[]): Message[] {
    return messages.map((original) => {
      const message = { ...withType(original), id: original.id ?? `${this.#idPrefix}-${this.messages.length}` };
      this.messages.push(message);
      this.#open.follow(message);
      return message;
    });
  }

  /**
   * `next`, with results for the calls that neither it nor the transcript answers, each right after its step. They are
   * errors, unless `finished` has the real one.
   */
  withAllAnswered(next: readonly Message[], finished?: ReadonlyMap<ToolCall, ToolResult>): Message[] {
    const open = this.#open.copy();
    for (const message of next) open.follow(message);
    const unanswered = open.byMessage();
    const results = (step: Message): Message => ({
      type: "tool-result",
      source: step.source,
      results: (unanswered.get(step) ?? []).map((call) => finished?.get(call) ?? refuse(call, UNFINISHED)),
    });
    const inNext = new Set(next);
    const earlier = [...unanswered.keys()].filter((step) => !inNext.has(step)).map(results);
    return earlier.concat(next.flatMap((message) => (unanswered.has(message) ? [message, results(message)] : message)));
  }
}

/** Calls with no result yet, by id. Models do repeat ids, so a result closes the latest call that has its id. */
class OpenCalls {
  #calls = new Map<string, { step: Message; call: ToolCall }[]>();

  get size(): number {
    return this.#calls.size;
  }

  copy(): OpenCalls {
    const copy = new OpenCalls();
    copy.#calls = new Map([...this.#calls].map(([id, calls]) => [id, [...calls]]));
    return copy;
  }

  follow(message: Message): void {
    for (const call of (typeIn(message) === "tool-call" && message.calls) || []) {
      const calls = this.#calls.get(call.id) ?? [];
      calls.push({ step: message, call });
      this.#calls.set(call.id, calls);
    }
    for (const { id } of (typeIn(message) === "tool-result" && message.results) || []) {
      const calls = this.#calls.get(id);
      calls?.pop();
      if (!calls?.length) this.#calls.delete(id);
    }
  }

  byMessage(): Map<Message, ToolCall[]> {
    const steps = new Map<Message, ToolCall[]>();
    for (const { step, call } of [...this.#calls.values()].flat()) {
      const calls = steps.get(step) ?? [];
      calls.push(call);
      steps.set(step, calls);
    }
    return steps;
  }
}

/** Whether a message ends the response in progress, and with it the wait for an earlier step's results. */
export function startsAnew(message: Message): boolean {
  return isChat(message) || isStep(message);
}
