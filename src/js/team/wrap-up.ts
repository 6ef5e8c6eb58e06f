/** A team's request for a final answer. The engine says when the next call is the last affordable one. */

import { wordingOf } from "../call/wording.js";
import type { Message } from "../core/message.js";
import type { WrapUpScope } from "../core/shapes.js";
import * as operations from "../engine/operations.js";
import type { Run } from "../run/run.js";
import { instruction } from "./hooks.js";

/** The wrap-up of one run. A team with no wording of its own follows the team that it is in. */
export class WrapUp {
  /** Set once the final answer has been asked for. */
  request: Message | undefined;
  isAnswered = false;
  /** What a turn had found when it gave way to the member who gives that answer. */
  findings: Message[] = [];
  readonly #run: Run;
  readonly #wording: string | undefined;
  readonly #outer: WrapUp | undefined;

  constructor(run: Run, wording: string | undefined, outer: WrapUp | undefined) {
    this.#run = run;
    this.#wording = wording;
    this.#outer = outer;
  }

  /** The limits for which it asks for a final answer. */
  get scope(): WrapUpScope {
    if (this.#wording !== undefined || this.#outer?.request) return "any";
    return this.#outer && this.#outer.scope !== "never" ? "shared" : "never";
  }

  get #words(): string {
    return this.#wording ?? (this.#outer ? this.#outer.#words : (wordingOf(true) as string));
  }

  /** The request, if the next call is the last affordable one. */
  offer(): Message | undefined {
    const { scope } = this;
    if (scope === "never") return undefined;
    this.#run.setRate();
    return this.#run.act(operations.offerWrapUp(scope)) ? this.begin() : undefined;
  }

  /** The request, for a call that the engine has made a wrap-up. */
  begin(): Message {
    this.#outer?.offer();
    this.request ??= instruction(this.#words);
    return this.request;
  }
}
