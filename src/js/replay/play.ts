/** Plays a recorded run to a monitor, through the same calls that a live run makes. */

import { beginCallNow } from "../call/begin.js";
import type { ModelCall } from "../call/model-call.js";
import type { Step } from "../call/step.js";
import { typeIn } from "../core/message.js";
import type { Cause, Outcome, Stop } from "../core/shapes.js";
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
  /** The latest response, while its tool calls have no results. */
  #open: Step | undefined;

  constructor(policy: Policy, { moves, hasTimeline, willWrapUp }: Script) {
    this.#longestSilence = hasTimeline ? 0 : Infinity;
    this.#moves = moves;
    this.#isTeam = moves.some((move) => move.messages.some(({ completion }) => completion));
    const setup: RunSetup = { clock: () => this.#now, isRecorded: true, isTeam: this.#isTeam, willWrapUp };
    // It is never asked, since the recording has the answers.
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
    const call = move.call && this.#begin(move.call, move);
    if (move.call && !call && !this.#moves[index + 1]?.rejected) this.#acceptAnyClaim();
    if (run.stop || this.#isStoppedWaitingFor(move)) return;
    if (move.messages.length) this.#give(move, call, this.#nextWithMessages(index));
    else if (call) void call.fail();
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

  #begin(asked: AskedCall, { messages }: Move): ModelCall | undefined {
    this.#open?.endNow([]);
    this.#open = undefined;
    const model = messages.find(({ usage }) => usage?.model)?.usage?.model;
    return beginCallNow(this.#run, { source: messages.at(-1)?.source, model, ...asked });
  }

  #give(move: Move, call: ModelCall | undefined, next: Move | undefined): void {
    const [run, open, { messages }] = [this.#run, this.#open, move];
    const isUnfinished = startsWith(next, "completion") || (startsWith(next, "tool-result") && !next?.call);
    this.#steps += stepsIn(move);
    this.#quietSince = this.#now;
    if (call) {
      const step = call.endNow(messages);
      if (step.refusals.length) this.#open = step;
      else if (this.#isTeam && !isUnfinished && next && !next.call) run.poll();
    } else if (open && !isUnfinished) {
      this.#open = undefined;
      open.endNow(messages);
    } else run.check(messages, { awaitsResults: isUnfinished });
  }

  #nextWithMessages(index: number): Move | undefined {
    while (this.#moves[++index]?.messages.length === 0);
    return this.#moves[index];
  }

  /** Moves the clock on. The idle clock is held for any time in which the live run streamed, or waited for no model. */
  #isStoppedWaitingFor({ at, silence }: Move): boolean {
    if (at === undefined) return false;
    this.#longestSilence = silence ?? this.#longestSilence;
    const idleUntil = this.#quietSince + this.#longestSilence;
    this.#now = Math.max(this.#now, silence === undefined ? Math.min(at, idleUntil) : idleUntil);
    if (this.#now < at) {
      const release = this.#run.holdIdle();
      this.#now = this.#quietSince = at;
      release();
    }
    return this.#run.isOver();
  }

  #acceptAnyClaim(): void {
    if (this.#run.verifier) this.#run.act(operations.accept);
  }
}
