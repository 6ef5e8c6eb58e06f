import type { ToolCall } from "../core/message.js";
import type { SavedInnerRun } from "./state.js";

/** What an outer team needs of an inner team's run. */
type InnerRun = { allApprovals(): ToolCall[]; saveAsInner(): SavedInnerRun };

/** The runs of inner teams in a turn that is not finished. A resumed turn goes on with them, in order. */
export class InnerRuns {
  readonly live: InnerRun[] = [];
  /** Those that the turn has not come to again. */
  readonly #saved: SavedInnerRun[];

  constructor(saved: SavedInnerRun[] = []) {
    this.#saved = saved;
  }

  /** The saved run that a team of this name is to go on with. */
  take(name: string): SavedInnerRun | undefined {
    const index = this.#saved.findIndex(({ team }) => team === name);
    return index < 0 ? undefined : this.#saved.splice(index, 1)[0];
  }

  approvals(): ToolCall[] {
    return [...this.live.flatMap((run) => run.allApprovals()), ...this.#saved.flatMap(approvalsIn)];
  }

  save(): SavedInnerRun[] {
    return [...this.live.map((run) => run.saveAsInner()), ...this.#saved];
  }
}

function approvalsIn({ approvals, inner }: SavedInnerRun): ToolCall[] {
  return approvals.concat(inner.flatMap(approvalsIn));
}
