import { HaltwiseError } from "../core/errors.js";
import { readRecipient, readTopic } from "./address.js";
import { type AgentBinding, RoutedAgent } from "./agent.js";
import { stoppedCaller } from "./caller.js";
import type { Callback, Dispatch, Receiver } from "./dispatch.js";
import { markHandled, settle } from "./promises.js";
import type { AgentId, MessageContext } from "./types.js";

/** A registered type, with its agents by key. `index` is the router's number for it. */
export type Registration = {
  type: string;
  index: number;
  topics: readonly string[];
  factory: () => unknown;
  instances: Map<string, Instance>;
};

/** What changes as a runtime stops and starts. */
export type Current = { run?: Dispatch | undefined };

/** The result of a publish or send by a handler that was stopped. It need not be awaited. */
export function refuseLate(): Promise<never> {
  return markHandled(Promise.reject(new HaltwiseError("not_running", "The run that this handler was in has stopped")));
}

/** One agent, as its runtime sees it. It outlasts a stop, and keeps the handlers of a stopped run out of the next. */
export class Instance implements AgentBinding, Receiver {
  readonly id: AgentId;
  readonly runtime: Current;
  readonly #registration: Registration;
  #agent: RoutedAgent | undefined;
  /** How many of its handlers are running, by the run that started them. */
  readonly #running = new Map<Dispatch | undefined, number>();

  constructor(runtime: Current, registration: Registration, key: string) {
    this.id = Object.freeze({ type: registration.type, key });
    this.runtime = runtime;
    this.#registration = registration;
  }

  receive(message: unknown, context: MessageContext, done: Callback, failed: Callback): void {
    const { run } = this.runtime;
    const handle = () => {
      this.#agent ??= RoutedAgent.create(this.#registration.factory, this);
      return RoutedAgent.receive(this.#agent, message, context);
    };
    const ending = (then: Callback) => (outcome: unknown) => {
      this.#count(run, -1);
      then(outcome);
    };
    this.#count(run, 1);
    settle(handle, ending(done), ending(failed));
  }

  publish(message: unknown, topicId: unknown): Promise<void> {
    return this.#enqueue(readTopic, topicId, (run, topic) => {
      const except = topic.source === this.id.key ? this.#registration.index : undefined;
      return run.publish(message, topic, this.id, except);
    });
  }

  send(message: unknown, recipient: unknown): Promise<unknown> {
    return this.#enqueue(readRecipient, recipient, (run, id) => run.send(message, id, this.id));
  }

  /**
   * Without `AsyncLocalStorage`, a message counts as late if all of this agent's running handlers belong to stopped
   * runs.
   */
  #enqueue<A, T>(
    read: (address: unknown) => A,
    address: unknown,
    queue: (run: Dispatch, to: A) => Promise<T>,
  ): Promise<T> {
    try {
      const to = read(address);
      const { run } = this.runtime;
      const isLate = stoppedCaller(this.runtime) || (this.#running.size > 0 && !this.#running.has(run));
      return run?.started && !isLate ? queue(run, to) : refuseLate();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #count(run: Dispatch | undefined, change: number): void {
    const count = (this.#running.get(run) ?? 0) + change;
    if (count > 0) this.#running.set(run, count);
    else this.#running.delete(run);
  }
}
