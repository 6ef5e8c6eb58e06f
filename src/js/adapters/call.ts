/** One model call that a framework makes: what it may ask for, what has streamed, and what it cost. */

import { type Prompt, promptTokens } from "../call/estimate.js";
import type { Message } from "../core/message.js";
import type { DeltaKind } from "../core/shapes.js";
import type { Run } from "../run/run.js";
import { ResponseInProgress } from "../team/response.js";

/** Models refuse a cap beyond their own, which no framework reveals. Every current model takes this one. */
const SAFE_CAP = 4096;
/** The least cap that OpenAI's Responses API takes. */
export const LEAST_RESPONSES_CAP = 16;

export type CallSetup = {
  source: string;
  /** The name to look up in prices, for usage that brings none. */
  model: string | undefined;
  /** What the model is sent. It is asked for only if usage must be estimated. */
  prompt(): Prompt;
};

export class Call {
  readonly source: string;
  /** The request for a final answer, if this is the last affordable call. */
  readonly wrapUp: string | undefined;

  readonly #run: Run;
  readonly #tokensLeft: number | undefined;
  readonly #response = new ResponseInProgress();
  readonly #sent: { readonly tokens: number };
  #isOver = false;

  constructor(run: Run, { source, model, prompt }: CallSetup, wrapUp: string | undefined, left: number | undefined) {
    this.source = source;
    this.wrapUp = wrapUp;
    this.#run = run;
    this.#tokensLeft = left;
    this.#response.call = { model, systemMessage: wrapUp, tools: [] };
    this.#sent = {
      get tokens() {
        return promptTokens(prompt());
      },
    };
  }

  /** It has ended, been cut or failed. */
  get isOver(): boolean {
    return this.#isOver;
  }

  /** The output cap to send, given the caller's own. The budget only ever lowers that. */
  cap(own: number | undefined, least = 1): number | undefined {
    const left = Math.max(this.#tokensLeft ?? Infinity, least);
    return left <= (own ?? SAFE_CAP) ? left : own;
  }

  delta(text: string | null | undefined, kind: DeltaKind): void {
    if (!text || this.#isOver) return;
    this.#response.add(text, kind);
    this.#run.delta({ source: this.source, text, kind });
  }

  /** The finished response, with an estimate if it came with no usage. */
  metered(response: readonly Message[]): Message[] {
    this.#isOver = true;
    return this.#response.metered(this.#named(response), this.#sent);
  }

  /** The run stopped in the middle of it. Counts what it probably cost, and answers with the text so far. */
  cut(): string {
    if (this.#isOver) return "";
    const partial = this.#response.cut({ source: this.source, role: "agent" });
    this.#charge(partial);
    return partial.find(({ type }) => type === "text")?.content ?? "";
  }

  /** It failed, and is not a step. With no output, and no usage in what there is of a response, it is taken to be free. */
  fail(response: readonly Message[] = []): void {
    const reported = this.#named(response).find(({ usage }) => usage)?.usage;
    if (!this.#isOver && (reported || this.#response.hasBegun)) this.#charge([], reported);
    this.#isOver = true;
  }

  #named(response: readonly Message[]): Message[] {
    const model = this.#response.call?.model;
    return response.map(({ usage, ...message }): Message => {
      // Some frameworks write zeros where the provider said nothing.
      if (!usage || usage.inputTokens + usage.outputTokens === 0) return message;
      return { ...message, usage: model === undefined ? usage : { model, ...usage } };
    });
  }

  #charge(partial: Message[], usage = this.#response.usageSoFar(this.#sent)): void {
    this.#isOver = true;
    // Only usage on a message takes the place of the deltas' own estimate.
    const last = partial.at(-1) ?? { type: "event", source: this.source, role: "agent" };
    // The run may go on, if the framework tries again, and then an asynchronous test must be waited for.
    void this.#run.checkAsync([...partial.slice(0, -1), { ...last, usage }]).catch(() => {});
  }
}
