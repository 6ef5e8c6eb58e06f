/** The tool calls of one run that wait for a person, and what the person has decided. */

import { LEFT_OPEN } from "../call/wording.js";
import type { Message, ToolCall, ToolResult } from "../core/message.js";
import { stringify } from "../core/stringify.js";
import { type Order, refuse } from "./hooks.js";
import type { Transcript } from "./transcript.js";
import type { RunOptions } from "./types.js";

/** An inner team's run has its own, with the outer run's decisions. */
export class Approvals {
  waiting: ToolCall[];
  /** The agent whose calls waited when the run was resumed. */
  readonly source: string | undefined;
  /** They apply only to the calls that waited then, since models use ids again. */
  readonly decisions: ReadonlyMap<string, boolean | string>;

  constructor(
    saved: readonly ToolCall[],
    transcript: Transcript,
    decisions: RunOptions["decisions"],
    outer?: Approvals,
  ) {
    const open = [...transcript.openCalls];
    const calls = open.flatMap(([, stepCalls]) => stepCalls);
    this.waiting = saved.map((call) => calls.find((known) => stringify(known) === stringify(call)) ?? call);
    this.source = open.at(-1)?.[0].source;
    this.decisions = outer?.decisions ?? new Map(Object.entries(decisions ?? {}));
  }

  has(call: ToolCall): boolean {
    return this.waiting.some(({ id }) => id === call.id);
  }

  /** Takes the calls that have been decided, or else all of them, which denies the rest. */
  take(all: boolean): Order[] {
    const taken = this.waiting.filter(({ id }) => all || this.decisions.has(id));
    this.waiting = this.waiting.filter((call) => !taken.includes(call));
    return taken.map((call) => ({
      call,
      refusal: this.decisions.get(call.id) === true ? undefined : this.#denial(call),
    }));
  }

  /** The result of a call that is still open when a new task comes. */
  readonly close = (call: ToolCall): ToolResult => refuse(call, this.has(call) ? this.#denial(call) : LEFT_OPEN);

  #denial({ id }: ToolCall): string {
    const words = this.decisions.get(id);
    return `Not run: approval was denied.${words && words !== true ? ` ${words}` : ""}`;
  }
}

/** The messages that a run starts from. Their open calls are closed, unless they wait or the task brings their results. */
export function opening(
  transcript: Transcript,
  earlier: readonly Message[],
  task: Message[],
  waiting: ToolCall[],
): Message[] {
  const pending = new Set([...waiting, ...task.flatMap(({ results }) => results ?? [])].map(({ id }) => id));
  return transcript.withResults(earlier, (call) => (pending.has(call.id) ? undefined : refuse(call, LEFT_OPEN)));
}
