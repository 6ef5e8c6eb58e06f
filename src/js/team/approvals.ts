/** The tool calls of one run that wait for a person, and what the person has decided. */

import type { ToolCall } from "../core/message.js";
import type { Order } from "./hooks.js";
import type { RunOptions } from "./types.js";

export class Approvals {
  waiting: ToolCall[] = [];
  /** They apply only to the calls that waited when the run was resumed, since models use ids again. */
  readonly decisions: ReadonlyMap<string, boolean | string>;

  /** An inner team's run is given the outer run's `decisions`. */
  constructor(decisions: RunOptions["decisions"] = {}, outer?: Approvals) {
    this.decisions = outer?.decisions ?? new Map(Object.entries(decisions));
  }

  /** Takes the calls that have been decided, or else all of them, which denies the rest. */
  take(all: boolean): Order[] {
    const taken = this.waiting.filter(({ id }) => all || this.decisions.has(id));
    this.waiting = this.waiting.filter((call) => !taken.includes(call));
    return taken.map((call) => ({
      call,
      refusal: this.decisions.get(call.id) === true ? undefined : this.denial(call),
    }));
  }

  /** What the model is told of a call that was not approved. */
  denial({ id }: ToolCall): string {
    const words = this.decisions.get(id);
    return `Not run: approval was denied.${words && words !== true ? ` ${words}` : ""}`;
  }
}
