/** Plays a recorded run to a monitor, through the same calls on the engine that a live run makes. */

import { type Message, typeIn } from "../core/message.js";
import type { Cause, Outcome, Stop } from "../core/shapes.js";
import { type Batch, readBatch } from "../engine/batch.js";
import type { Operation } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import { Run } from "../run/run.js";
import type { Policy, RunSetup } from "../run/setup.js";
import { type Move, type Script, stepsIn } from "./script.js";
import type { AskedCall } from "./timeline.js";

/** Where the policy stops the run, if it does, and after how many steps. Without times the clock stands still. */
export function play(policy: Policy, script: Script): { stop: Stop | null; after: number | null } {
  const { stop, steps } = new Player(policy, script).playAll();
  if (!stop) return { stop: null, after: null };
  const inRun = (cause: Cause): Cause =>
    cause.messageIndex === undefined ? cause : { ...cause, messageIndex: script.positions[cause.messageIndex] };
  return { stop: { ...stop, causes: stop.causes.map(inRun) }, after: steps };
}

const startsWith = (move: Move | undefined, type: string) => !!move?.messages[0] && typeIn(move.messages[0]) === type;

const callsTools = (message: Message) => typeIn(message) === "tool-call" && !!message.calls?.length;

class Player {
  readonly #moves: Move[];
  readonly #run: Run;
  /** An agent declares how its turn went, so the verdict on a reply waits to see whether a declaration follows. */
  readonly #isTeam: boolean;
  #now = 0;
  #quietSince = 0;
  /** The most that the live run's idle clock had shown. It is infinite for a recording that does not say. */
  #longestSilence: number;
  #steps = 0;
  #hasEnded = false;
  /** The calls that have been admitted, and so the id of the latest. */
  #calls = 0;
  /** The latest response has tool calls with no results yet. */
  #isStepOpen = false;

  constructor(policy: Policy, { moves, hasTimeline, willWrapUp }: Script) {
    this.#longestSilence = hasTimeline ? 0 : Infinity;
    this.#moves = moves;
    this.#isTeam = moves.some((move) => move.messages.some(({ completion }) => completion));
    const setup: RunSetup = { clock: () => this.#now, isRecorded: true, isTeam: this.#isTeam, willWrapUp };
    // It is never asked, since the recording has its results.
    if (moves.some(({ rejected }) => rejected))
      Object.assign(setup, { verify: () => true, maxRejections: moves.length });
    this.#run = new Run(policy, setup);
  }

  playAll(): { stop: Stop | null; steps: number } {
    const [run, moves] = [this.#run, this.#moves];
    try {
      for (let index = 0; index < moves.length && !run.stop; index++) this.#play(moves[index] as Move, index);
      if (!run.stop) run.poll();
      this.#acceptAnyClaim();
      // A model that stops by itself is no verdict of the policy's.
      const isOwnEnd = this.#hasEnded && run.stop?.causes[0]?.condition === "end";
      return { stop: isOwnEnd ? null : run.stop, steps: this.#steps };
    } finally {
      run.discard();
    }
  }

  #play(move: Move, index: number): void {
    const run = this.#run;
    if (move.wrapUp) run.act(operations.offerWrapUp("any"));
    const isCall = move.call !== undefined && this.#begin(move.call, move.messages);
    if (move.call && !isCall && !this.#moves[index + 1]?.rejected) this.#acceptAnyClaim();
    if (run.stop || this.#isStoppedWaitingFor(move)) return;
    if (move.messages.length) this.#give(move, isCall, this.#nextWithMessages(index));
    else if (isCall) run.act(operations.failCall(this.#calls));
    else if (move.usage) run.addUsage(move.usage);
    else if (move.rejected && !run.poll()) run.verifier?.reject();
    else if (move.stopped) this.#end(move.stopped);
  }

  /** Unless the live run met a limit it wanted no further call, and so a limit that it had only just reached is no stop. */
  #end(outcome: Outcome): void {
    this.#hasEnded = true;
    if (outcome === "limit") this.#run.poll();
    this.#run.act(operations.tryComplete);
    this.#acceptAnyClaim();
  }

  /** Returns whether the call is admitted. */
  #begin({ model, inputTokens, quote, maxOutputTokens, minOutputTokens, wrapUp }: AskedCall, response: Message[]) {
    const run = this.#run;
    if (this.#isStepOpen) this.#endStep([]);
    if (run.feed.hosted) run.feed.hearSwitches();
    const refusal = run.act(
      operations.beginRecordedCall({
        source: response.at(-1)?.source ?? "assistant",
        model: model ?? response.find(({ usage }) => usage?.model)?.usage?.model,
        inputTokens,
        promptTokens: 0,
        cache: undefined,
        maxOutputTokens,
        minOutputTokens,
        wrapUp: wrapUp ? "any" : "never",
        quote,
      }),
    );
    if (!refusal) this.#calls++;
    return !refusal;
  }

  #give(move: Move, isCall: boolean, next: Move | undefined): void {
    const { messages } = move;
    const isUnfinished = startsWith(next, "completion") || (startsWith(next, "tool-result") && !next?.call);
    this.#steps += stepsIn(move);
    this.#quietSince = this.#now;
    if (isCall) {
      this.#submit(messages, "response", (batch) => operations.endRecordedCall(this.#calls, batch));
      this.#isStepOpen = messages.some(callsTools);
      if (!this.#isStepOpen && this.#isTeam && !isUnfinished && next && !next.call) this.#run.poll();
    } else if (this.#isStepOpen && !isUnfinished) this.#endStep(messages);
    else this.#submit(messages, "messages", (batch) => operations.check(batch, undefined, isUnfinished));
  }

  #endStep(results: Message[]): void {
    this.#isStepOpen = false;
    this.#submit(results, "results", operations.endStep);
  }

  #submit(messages: Message[], name: string, toOperation: (batch: Batch) => Operation): void {
    const { feed } = this.#run;
    const batch = readBatch(messages, name);
    if (feed.isPlain) this.#run.act(toOperation(batch));
    else feed.submit(feed.toSubmission(messages, messages, batch, toOperation));
  }

  #nextWithMessages(index: number): Move | undefined {
    while (this.#moves[++index]?.messages.length === 0);
    return this.#moves[index];
  }

  /**
   * Moves the clock on. The idle clock is paused for any time in which the live run streamed, or waited for no model.
   */
  #isStoppedWaitingFor({ at, silence }: Move): boolean {
    if (at === undefined) return false;
    this.#longestSilence = silence ?? this.#longestSilence;
    const idleUntil = this.#quietSince + this.#longestSilence;
    this.#now = Math.max(this.#now, silence === undefined ? Math.min(at, idleUntil) : idleUntil);
    if (this.#now < at) {
      const release = this.#run.pauseIdle();
      this.#now = this.#quietSince = at;
      release();
    }
    return this.#run.isOver();
  }

  #acceptAnyClaim(): void {
    if (this.#run.verifier) this.#run.act(operations.accept);
  }
}
