import type { TerminationCondition } from "../conditions/condition.js";
import { policyOf } from "../conditions/policy.js";
import { aString, expect, isObject } from "../core/arguments.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { Json, Stop } from "../core/shapes.js";
import { Run } from "../run/run.js";
import type { Policy } from "../run/setup.js";
import { type InterventionHandler, type MessageContext, onStart } from "./types.js";

/** What an agent publishes to say that the run should end. */
export class Termination {
  /** Why, for people. */
  readonly reason: string;

  constructor(reason: string) {
    expect(reason, aString, "reason");
    this.reason = reason;
  }
}

/** If a published value is invalid at one of these paths, it was never meant as a `Message`. */
const DEFINING_KEYS = /^message(\.(source|type|role|content))?$/;

/**
 * Notices a published {@link Termination}, or a condition firing on the published values that are `Message`s. The
 * first of them stands. It changes no message and stops nothing: use `runtime.stopWhen(() => handler.hasTerminated)`.
 */
export class TerminationHandler implements InterventionHandler {
  readonly #policy: Policy | undefined;
  /** The condition's state: live while a runtime is running, and a snapshot in between. */
  #run: Run | undefined;
  #snapshot: Json | undefined;
  /** How each running runtime reports an error. */
  readonly #reporters = new Set<(error: unknown) => void>();
  #ended: { value: Termination; stop: Stop } | undefined;

  /** The condition's clocks run while the runtime does, whether or not anything is published. */
  constructor(condition?: TerminationCondition) {
    this.#policy = condition === undefined ? undefined : policyOf(condition, "condition");
  }

  /** Whether a `Termination` was published or the condition has fired. Reading it checks the deadlines. */
  get hasTerminated(): boolean {
    return this.#ending() !== undefined;
  }

  /** The published `Termination`, or one with the reason that the condition gave. */
  get terminationValue(): Termination | null {
    return this.#ending()?.value ?? null;
  }

  /** The condition's stop. For a published `Termination` its outcome is `completed` and its cause is `end`. */
  get stop(): Stop | null {
    return this.#ending()?.stop ?? null;
  }

  /** Looks at a published message. The runtime calls this. */
  onPublish(message: unknown, _context?: MessageContext): unknown {
    if (this.#ended) return undefined;
    if (message instanceof Termination) {
      if (this.hasTerminated) return undefined;
      const stop = (this.#run ?? new Run()).end("completed", message.reason);
      this.#ended = { value: message, stop };
    } else if (this.#policy && isObject(message) && "source" in message) {
      return this.#check(message as Message);
    }
    return undefined;
  }

  /** @internal */
  [onStart](report: (error: unknown) => void): () => void {
    if (this.#policy && !this.#ended) this.#resume();
    this.#reporters.add(report);
    return () => {
      this.#reporters.delete(report);
      if (this.#reporters.size === 0) this.#suspend();
    };
  }

  async #check(message: Message): Promise<void> {
    try {
      await this.#resume().checkAsync(message);
    } catch (error) {
      const path = error instanceof HaltwiseError && error.code === "invalid_message" ? (error.path ?? "") : "";
      if (DEFINING_KEYS.test(path)) {
        // Agents route by `type`, so a message with text may well have a type, or a role, of the app's own.
        const key = /type|role/.exec(path)?.[0];
        const { source, content } = message;
        if (key && typeof content === "string") await this.#check({ ...message, source, content, [key]: undefined });
        return;
      }
      // Reported and not thrown, since a throw would cost the message its delivery.
      const [report] = this.#reporters;
      if (!report) throw error;
      report(error);
    }
  }

  #ending(): { value: Termination; stop: Stop } | undefined {
    const stop = this.#ended ? null : this.#run?.poll();
    if (stop) this.#ended = { value: new Termination(stop.reason), stop };
    return this.#ended;
  }

  #resume(): Run {
    this.#run ??= new Run(this.#policy, { snapshot: this.#snapshot });
    return this.#run;
  }

  /**
   * Saves the run and ends it. A pause would stop its clocks too, but would not free an `ExternalTermination` for the
   * next run.
   */
  #suspend(): void {
    const run = this.#run;
    if (!run || this.hasTerminated) return;
    try {
      this.#snapshot = run.snapshot();
      this.#run = undefined;
      run.end();
    } catch (error) {
      run.end("error", messageOf(error));
    }
  }
}
