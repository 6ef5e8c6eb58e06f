/** The messages of a team's run. */

import { estimateInput } from "../call/estimate.js";
import {
  isChat,
  isStep,
  type Message,
  roleIn,
  type ToolCall,
  type ToolResult,
  typeIn,
  withType,
} from "../core/message.js";

/** Up to this many messages, each agent is given a list of its own. Beyond it, copying would make a run quadratic. */
const MAX_COPIED = 2000;

/** It also knows which tool calls are open, and about how large a prompt it makes. */
export class Transcript {
  /** Its messages, apart from those that it shares with the outer team's. */
  readonly own: Message[] = [];
  /** How many of the outer team's messages it starts with. */
  readonly offset: number;
  readonly #outer: Transcript | undefined;
  /** The one list that all agents are given of a long conversation. */
  readonly #list: Message[];
  /** Unique to this run, so that a resumed one repeats no id. */
  readonly #idPrefix = Math.random().toString(36).slice(2, 10);
  #open = new OpenCalls();
  /** Estimated tokens of the first `#estimated` messages: those that all agents are sent, and each one's tool use. */
  #shared = 0;
  readonly #private = new Map<string, number>();
  #estimated = 0;

  constructor(outer?: Transcript, offset = outer?.length ?? 0) {
    this.#outer = outer;
    this.offset = offset;
    this.#list = outer ? outer.#list : [];
  }

  get length(): number {
    return this.offset + this.own.length;
  }

  get hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  slice(start: number): Message[] {
    if (start >= this.offset) return this.own.slice(start - this.offset);
    return (this.#outer as Transcript)
      .slice(start)
      .slice(0, this.offset - start)
      .concat(this.own);
  }

  /** The conversation for an agent to read, and then `notes`. */
  view(notes: readonly Message[]): readonly Message[] {
    const list = this.#list;
    // An agent may have changed the list, if only by adding to it.
    let valid = list[0] === this.#at(0) ? Math.min(list.length, this.length) : 0;
    while (valid > 0 && list[valid - 1] !== this.#at(valid - 1)) valid--;
    list.length = valid;
    while (list.length < this.length) list.push(this.#at(list.length) as Message);
    list.push(...notes);
    return list.length > MAX_COPIED ? list : [...list];
  }

  /** The estimated tokens of sending it to an agent's model. */
  tokensFor(agent: string): number {
    for (const message of this.own.slice(this.#estimated)) {
      const { type, source } = message;
      if (isChat(message)) this.#shared += estimateInput(message);
      else if (type === "tool-call" || type === "tool-result") {
        this.#private.set(source, (this.#private.get(source) ?? 0) + estimateInput(message));
      }
    }
    this.#estimated = this.own.length;
    return (this.#outer?.tokensFor(agent) ?? 0) + this.#shared + (this.#private.get(agent) ?? 0);
  }

  /** The calls that have no result yet, by the message that made them. */
  get openCalls(): Map<Message, ToolCall[]> {
    return this.#open.byMessage();
  }

  /** An agent's handoff at or after the place `start`, if nobody else has spoken since. */
  lastHandoff(start: number): Message | undefined {
    const { own } = this;
    const speaker = own.findLast(({ role }) => role !== "system")?.source;
    const index = own.findLastIndex(({ type, source, role }) =>
      source === speaker ? type === "handoff" : role !== "system",
    );
    const last = index + this.offset >= start ? own[index] : undefined;
    return last && last.source === speaker && roleIn(last) === "agent" ? last : undefined;
  }

  /** Copies of valid messages as they would be added now, each with its type and an id. */
  stamp(messages: readonly Message[]): Message[] {
    return messages.map((message, index) => ({
      ...withType(message),
      id: message.id ?? `${this.#idPrefix}-${this.length + index}`,
    }));
  }

  /** Adds such copies, and returns them. */
  add(messages: readonly Message[]): Message[] {
    const copies = this.stamp(messages);
    for (const message of copies) {
      this.own.push(message);
      this.#open.follow(message);
    }
    return copies;
  }

  #at(index: number): Message | undefined {
    return index < this.offset ? (this.#outer as Transcript).#at(index) : this.own[index - this.offset];
  }

  /**
   * `next`, with results for the calls that neither it nor the transcript answers, each right after its step. A call for
   * which `resultOf` has none stays open.
   */
  withResults(next: readonly Message[], resultOf: (call: ToolCall) => ToolResult | undefined): Message[] {
    const open = this.#open.copy();
    for (const message of next) open.follow(message);
    const unanswered = open.byMessage();
    const resultsOf = (step: Message): Message[] => {
      const results = unanswered.get(step)?.flatMap((call) => resultOf(call) ?? []);
      return results?.length ? [{ type: "tool-result", source: step.source, results }] : [];
    };
    const inNext = new Set(next);
    const earlier = [...unanswered.keys()].filter((step) => !inNext.has(step)).flatMap(resultsOf);
    return earlier.concat(next.flatMap((message) => [message, ...resultsOf(message)]));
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
