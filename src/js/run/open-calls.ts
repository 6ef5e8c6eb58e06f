/** A run's model calls as the host tracks them: those that are open, those that wait for room, and their payments. */

import type { Charge, News, Usage } from "../core/shapes.js";
import type { Payment } from "./payer.js";
import type { Run } from "./run.js";

/** A call that the engine has admitted. */
export class OpenCall {
  readonly id: number;
  readonly payment: Payment | undefined;
  /** What it was last charged, once it has ended or been aborted. */
  charged: Usage | undefined;
  wasCut = false;
  /** Resolves when its budgets have that charge. */
  paid: Promise<void> | undefined;
  /** Called once, when it is first charged. It may run a user's code. */
  onClose: (() => void) | undefined;

  constructor(id: number, payment: Payment | undefined) {
    this.id = id;
    this.payment = payment;
  }
}

export class OpenCalls {
  readonly #run: Run;
  /** A call that was aborted stays, since its response may still correct the charge. */
  readonly #calls = new Map<number, OpenCall>();
  #open = 0;
  /** What the latest news calls for, which waits until it is safe to run users' code. */
  #reactions: (() => void)[] = [];
  /** Calls, of this run or of runs inside it, that wait for a hold on its limits to end. Oldest first. */
  readonly #waiting = new Set<() => void>();
  readonly #payments = new Set<Promise<unknown>>();

  constructor(run: Run) {
    this.#run = run;
  }

  get isAnyOpen(): boolean {
    return this.#open > 0;
  }

  add(call: OpenCall): void {
    this.#calls.set(call.id, call);
    this.#open++;
  }

  /** Reports that a call has ended, so that no more events will come for it. */
  remove(call: OpenCall): void {
    this.#calls.delete(call.id);
  }

  charge({ call: id, kind, usage }: Charge): void {
    const call = this.#calls.get(id as number);
    if (!call) return;
    const { events, stop } = this.#run;
    if (stop) events?.addUsage(usage, call.charged);
    else events?.add({ type: "call-end", call: call.id, ending: kind as "finished" | "cut" | "failed", usage });
    if (!call.charged) {
      this.#open--;
      call.wasCut = kind === "cut";
      this.#reactions.push(() => call.onClose?.());
    }
    call.charged = usage;
    const isFree = kind === "failed" && usage.inputTokens + usage.outputTokens === 0;
    this.#reactions.push(() => {
      call.paid = call.payment?.settle(isFree ? undefined : usage);
    });
  }

  /** The engine has lost the run, and with it all that it knew of these calls. Their budgets keep what was held. */
  loseAll(): void {
    for (const { id, charged, payment } of this.#calls.values()) {
      const { input = 0, output = 0, cost } = payment?.reserved ?? {};
      const usage = { inputTokens: input, outputTokens: output, ...(cost ? { cost } : {}), estimated: true };
      if (!charged) this.charge({ call: id, kind: "cut", usage });
    }
  }

  hear({ hasFreed, outgrown }: News): void {
    if (hasFreed) this.wakeNext();
    if (outgrown !== undefined) this.#reactions.push(() => this.#calls.get(outgrown)?.payment?.extend(outgrown));
  }

  react(): void {
    if (this.#reactions.length === 0) return;
    const reactions = this.#reactions;
    this.#reactions = [];
    for (const reaction of reactions) reaction();
  }

  /** A place among the calls that wait. `turn` resolves when this one should ask again. */
  joinLine(): { turn: Promise<void>; leave(): void } {
    let wake = () => {};
    const turn = new Promise<void>((resolve) => {
      wake = resolve;
    });
    this.#waiting.add(wake);
    return { turn, leave: () => void this.#waiting.delete(wake) };
  }

  /** Wakes only the call that has waited longest, which wakes the next unless it must wait again. */
  wakeNext(): void {
    const [first] = this.#waiting;
    if (first && this.#waiting.delete(first)) first();
  }

  /** Has `settled` wait for a payment, here and in the runs that this is inside. It must never reject. */
  track(payment: Promise<unknown>): void {
    for (const { calls } of this.#run.family) {
      calls.#payments.add(payment);
      void payment.then(() => calls.#payments.delete(payment));
    }
  }

  async paid(): Promise<void> {
    while (this.#payments.size > 0) await Promise.all(this.#payments);
  }
}
