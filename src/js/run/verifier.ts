/** Passes the engine's claims of completion to a user's `verify`, and its results back. */

import { isStep, type Message, typeIn } from "../core/message.js";
import type { Cause, CompletionSignal } from "../core/shapes.js";
import * as operations from "../engine/operations.js";
import { raceWithStop, STOPPED } from "./race.js";
import type { Run } from "./run.js";
import type { Claim, Settings } from "./settings.js";
import type { RunSetup } from "./setup.js";

/** The answer is looked for among this many of the latest replies. */
const KEPT_REPLIES = 8;
/** What a declaration that was written by hand may leave out. */
const UNSTATED = { success: true, outputSummary: null, nextAgent: null, metadata: {} };

export class Verifier {
  /** What proposes completion, until `verify` is asked. */
  claim: Cause[] | undefined;
  /** `verify` has been called and has not yet returned, so whatever waited for it from here would wait for ever. */
  isInsideVerify = false;
  readonly #run: Run;
  readonly #verify: NonNullable<Settings<never>["verify"]>;
  readonly #findAnswer: () => string | null;
  readonly #onRejection: RunSetup["onRejection"];
  #asking: Promise<void> | undefined;
  #replies: string[] = [];
  #completion: CompletionSignal | undefined;

  constructor(run: Run, verify: NonNullable<Settings<never>["verify"]>, { findAnswer, onRejection }: RunSetup) {
    this.#onRejection = onRejection;
    this.#run = run;
    this.#verify = verify;
    this.#findAnswer = findAnswer ?? (() => this.#latestAnswer());
  }

  /** Keeps what a claim would be about. */
  note(messages: readonly Message[]): void {
    for (const message of messages) {
      const { content, completion } = message;
      if (completion) this.#completion = { ...UNSTATED, timestamp: Date.now(), ...completion };
      if (content && isStep(message) && typeIn(message) === "text") {
        this.#replies = [content, ...this.#replies].slice(0, KEPT_REPLIES);
      }
    }
  }

  /** Resolves once no claim is waiting. It is undefined if none is. */
  settle(): Promise<void> | undefined {
    const causes = this.claim;
    this.claim = undefined;
    if (causes) this.#asking = this.#ask(causes);
    return this.#asking;
  }

  async #ask(causes: Cause[]): Promise<void> {
    const [run, verify, completion] = [this.#run, this.#verify, this.#completion];
    const controller = new AbortController();
    const onStop = () => controller.abort(run.abortReason());
    const claim = (): Claim => ({
      answer: this.#findAnswer(),
      causes,
      ...(completion && { completion }),
      signal: controller.signal,
    });
    const ask = () => {
      this.isInsideVerify = true;
      try {
        return verify(claim());
      } finally {
        this.isInsideVerify = false;
      }
    };
    try {
      const answer = await raceWithStop(run, ask, { onStop });
      if (answer === true) run.act(operations.accept);
      else if (answer !== STOPPED) this.reject(typeof answer === "string" ? answer : undefined);
    } catch (error) {
      run.fail(error, "verify", "verify");
    } finally {
      this.#asking = undefined;
    }
  }

  /** Rejects the claim that is waiting, if one is. */
  reject(words?: string): void {
    this.#completion = undefined;
    const rejection = this.#run.act(operations.reject(words), (taken) => {
      if (taken) this.#run.events?.add({ type: "rejection", feedback: taken[0] });
    });
    if (!rejection) return;
    const [feedback, restarted] = rejection;
    for (const number of restarted) this.#run.feed.restartTest(number);
    this.#onRejection?.(feedback);
  }

  #latestAnswer(): string | null {
    for (const reply of this.#replies) {
      const answer = this.#run.answerIn(reply);
      if (answer !== undefined) return answer;
    }
    return this.#completion?.outputSummary ?? (this.#run.wordsIn(this.#replies[0] ?? "") || null);
  }
}
