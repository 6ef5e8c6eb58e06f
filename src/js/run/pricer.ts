/** Asks a user's pricing function. Tables of prices need none of this, since the engine reads them itself. */

import { isAmount, mismatch } from "../core/arguments.js";
import type { Usage } from "../core/shapes.js";
import type { Quote } from "../engine/operations.js";

/** The output that a call with no cap is priced for, to find its rate. */
const USUAL_OUTPUT = 8192;

export class Pricer {
  /** The model of the latest usage that named one. */
  #latestModel: string | undefined;
  readonly #pricing: (usage: Usage) => number | null;
  readonly #fail: (error: unknown) => void;

  constructor(pricing: (usage: Usage) => number | null, fail: (error: unknown) => void) {
    this.#pricing = pricing;
    this.#fail = fail;
  }

  /** `usage` with its cost, unless the function knows none, or it states one that is more than a guess. */
  price(usage: Usage, isGuess = false): Usage {
    this.#latestModel = usage.model ?? this.#latestModel;
    const isFree = usage.inputTokens + usage.outputTokens === 0 && !usage.webSearches;
    const cost = (isGuess ? undefined : usage.cost) ?? (isFree ? undefined : this.#ask({ ...usage, cost: undefined }));
    return cost === undefined ? usage : { ...usage, cost };
  }

  /** What a call with this input costs. */
  quote(input: Usage, cap: number | undefined, isOptional?: boolean): Quote | undefined {
    const { cost: _stated, audioOutputTokens: _audio, ...known } = input;
    const outputTokens = cap || USUAL_OUTPUT;
    const least = this.#ask({ ...known, outputTokens: 0 }, isOptional);
    const most = least === undefined ? undefined : this.#ask({ ...known, outputTokens }, isOptional);
    if (least === undefined || most === undefined) return undefined;
    return { input: least, rate: Math.max(0, most - least) / outputTokens };
  }

  /**
   * What a token of output costs where there is no call, or 0 if that is unknown. The model may be unknown too, and a
   * function that throws for that ends nothing.
   */
  rate({ model }: Pick<Usage, "model"> = { model: this.#latestModel }): number {
    return this.quote({ inputTokens: 0, outputTokens: 0, model }, undefined, true)?.rate ?? 0;
  }

  #ask(usage: Usage, isOptional?: boolean): number | undefined {
    const pricing = this.#pricing;
    try {
      // A copy with no undefined fields.
      const cost = pricing(JSON.parse(JSON.stringify(usage))) ?? undefined;
      if (cost === undefined || isAmount(cost)) return cost;
      throw mismatch(cost, "a finite number, 0 or more, or null", "pricing()");
    } catch (error) {
      if (!isOptional) this.#fail(error);
      return undefined;
    }
  }
}
