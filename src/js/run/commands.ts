/**
 * What a run can be asked to do or tell. Each command only turns its arguments into calls on the engine. `Run` makes
 * those calls, and deals with all that follows from them: events, timers and signals.
 */

import { messageOf } from "../core/errors.js";
import type { Delta, Message } from "../core/message.js";
import type { Cause, Outcome, Stop, Usage } from "../core/shapes.js";
import { readBatch, readUsage } from "../engine/batch.js";
import type { Operation } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import type { CheckOptions, Feed } from "./feed.js";
import type { Pricer } from "./pricer.js";
import type { Verifier } from "./verifier.js";

export abstract class RunCommands {
  /** What a user's code threw, if that ended the run. */
  thrown: { error: unknown } | undefined;
  abstract readonly stop: Stop | null;
  abstract readonly feed: Feed;
  abstract readonly pricer: Pricer | undefined;
  abstract readonly verifier: Verifier | undefined;

  abstract act<T>(operation: Operation<T>): T;

  /** Checks the deadlines. */
  tick(): Stop | null {
    this.act(operations.tick);
    return this.stop;
  }

  check(input: Message | readonly Message[], options?: CheckOptions): Stop | null {
    if (this.feed.isPlain) this.act(operations.check(readBatch(input), options?.author, options?.awaitsResults));
    else this.feed.submit(this.feed.toCheck(input, options));
    return this.stop;
  }

  async checkAsync(input: Message | readonly Message[], options?: CheckOptions): Promise<Stop | null> {
    await this.feed.submitAsync(this.feed.toCheck(input, options));
    return this.stop;
  }

  /** A check between steps, which runs no user's test. It notices switches, and gives any verdict that was waiting. */
  poll(): Stop | null {
    this.feed.hearSwitches();
    this.act(operations.check(readBatch([])));
    return this.stop;
  }

  delta(delta: Delta): Stop | null {
    this.feed.delta(delta);
    return this.stop;
  }

  addUsage(input: Usage): Stop | null {
    const usage = readUsage(input);
    this.act(operations.addUsage(this.pricer?.price(usage) ?? usage));
    return this.stop;
  }

  async tryComplete(): Promise<{ stop: Stop } | { stop: null; feedback: string }> {
    for (;;) {
      this.feed.hearSwitches();
      const feedback = this.act(operations.tryComplete);
      if (this.stop) return { stop: this.stop };
      if (feedback) return { stop: null, feedback };
      await this.verifier?.settle();
    }
  }

  cancel(reason?: string, isGraceful = false): void {
    this.act(operations.cancel(reason, isGraceful));
  }

  /** Ends the run, unless it has stopped, and aborts any call that is open. */
  end(outcome?: Outcome, reason?: string, origin: Cause["condition"] = "end"): Stop {
    this.act(operations.end(origin, outcome, reason));
    return this.stop as Stop;
  }

  /** Ends the run with what `culprit` threw, unless it has stopped. */
  fail(error: unknown, culprit?: string, origin?: Cause["condition"]): void {
    if (this.tick()) return;
    this.thrown = { error };
    // A database's error often quotes its address, password included.
    const message = messageOf(error).replace(/:\/\/[^\s/]*@/g, "://…@");
    this.end("error", culprit ? `${culprit} failed: ${message}` : message, origin);
  }

  /** Pauses the idle clock, here and in the runs that this is inside. Returns a function that resumes it. */
  pauseIdle(): () => void {
    let isHeld = true;
    this.act(operations.pauseIdle(true));
    return () => {
      if (isHeld) this.act(operations.pauseIdle(false));
      isHeld = false;
    };
  }

  /** Gives the engine a pricing function's rate for output that has no call: a source's, or else the latest model's. */
  setRate(source?: string): void {
    if (!this.pricer) return;
    const request = { source, promptTokens: 0, wrapUp: "never" } as operations.CallRequest;
    const expected = source === undefined ? undefined : this.act(operations.expectedInput(request));
    this.act(operations.setRate(this.pricer.rate(expected)));
  }

  /** Checks the deadlines, and reads a part of the run, such as "usage" or "status". */
  read<Part extends Exclude<keyof operations.Readable, "snapshot">>(part: Part): operations.Readable[Part] {
    return this.act(operations.read(part));
  }

  /** What a reply offers as the answer: its text less any thinking and the stop phrase, unless that is small talk. */
  answerIn(reply: string): string | undefined {
    return this.act(operations.answerIn(reply, false)) ?? undefined;
  }

  /** The same, even if it is small talk. */
  wordsIn(reply: string): string {
    return this.act(operations.answerIn(reply, true)) ?? "";
  }
}
