import { aFunction, aString, expect, isObject, mismatch, optional } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { isPromise, quiet } from "./promises.js";
import type { AgentId, MessageContext, TopicId } from "./types.js";

/**
 * An agent's place in a runtime.
 * @internal
 */
export interface Seat {
  readonly id: AgentId;
  /** The same object for all the seats of one runtime. */
  readonly runtime: object;
  publish(message: unknown, topicId: unknown): Promise<void>;
  send(message: unknown, recipient: unknown): Promise<unknown>;
}

type Handler = (message: never, context: MessageContext) => unknown;

/** The seat that a factory is filling now, so that a constructor can read its own id. */
let filling: Seat | undefined;

/** An agent that hands each message to the handler for its kind. Extend it, and call `on` in the constructor. */
export class RoutedAgent {
  /** By a class's prototype, or by a `type`. */
  readonly #routes = new Map<unknown, Handler>();
  readonly #description: string | undefined;
  #seat = filling;

  /** `description` names the agent in errors. */
  constructor(description?: string) {
    expect(description, optional(aString), "description");
    this.#description = description;
  }

  /** The agent's type and key. Reading it throws until a runtime has made the agent. */
  get id(): AgentId {
    if (this.#seat) return this.#seat.id;
    throw this.#unseated();
  }

  /**
   * Handles the messages of a class and its subclasses, or those whose `type` is this string. The nearest class wins,
   * then the `type`, then `Object`. A second handler for a kind replaces the first. A message with no route is ignored.
   * What the handler returns is the answer to a send.
   */
  on<T>(
    kind: (abstract new (...args: never[]) => T) | string,
    handler: (message: T, context: MessageContext) => unknown,
  ): this {
    const route: unknown = typeof kind === "function" ? kind.prototype : kind;
    if (!route || (typeof kind !== "function" && typeof kind !== "string")) {
      throw mismatch(kind, "a class or the name of a type", "kind");
    }
    expect(handler, aFunction, "handler");
    this.#routes.set(route, handler);
    return this;
  }

  /** Publishes to a topic's other subscribers, and resolves once queued. Rejects if this agent's run has stopped. */
  publishMessage(message: unknown, topicId?: TopicId): Promise<void> {
    return this.#seat?.publish(message, topicId) ?? Promise.reject(this.#unseated());
  }

  /** Sends to one agent, and resolves with its answer. A type alone means its instance with the key "default". */
  sendMessage(message: unknown, recipient: AgentId | string): Promise<unknown> {
    return this.#seat?.send(message, recipient) ?? Promise.reject(this.#unseated());
  }

  #unseated(): HaltwiseError {
    const name = this.#description ? `The agent ${JSON.stringify(this.#description)}` : "This agent";
    return new HaltwiseError("not_running", `${name} is in no runtime yet: it joins one at its first message`);
  }

  /**
   * Has `factory` make the agent for a seat.
   * @internal
   */
  static seat(factory: () => unknown, seat: Seat): RoutedAgent {
    const refuse = (cause: string) =>
      new HaltwiseError("invalid_argument", `The factory of ${JSON.stringify(seat.id.type)} must return ${cause}`);
    let agent: unknown;
    try {
      filling = seat;
      agent = factory();
    } finally {
      filling = undefined;
    }
    if (isPromise(agent)) {
      quiet(Promise.resolve(agent));
      throw refuse("a RoutedAgent, not a promise");
    }
    if (!isObject(agent) || !(#routes in agent)) throw refuse("a RoutedAgent");
    if (agent.#seat !== seat && agent.#seat?.runtime === seat.runtime) throw refuse("a new agent for each key");
    agent.#seat = seat;
    return agent;
  }

  /**
   * Calls the agent's handler for `message`, if it has one.
   * @internal
   */
  static receive(agent: RoutedAgent, message: unknown, context: MessageContext): unknown {
    if (message === null || message === undefined) return undefined;
    return agent.#route(message)?.call(agent, message as never, context);
  }

  #route(message: NonNullable<unknown>): Handler | undefined {
    let prototype: unknown = Object.getPrototypeOf(message);
    for (; prototype && prototype !== Object.prototype; prototype = Object.getPrototypeOf(prototype)) {
      if (this.#routes.has(prototype)) return this.#routes.get(prototype);
    }
    const { type } = message as { type?: unknown };
    return (typeof type === "string" && this.#routes.get(type)) || this.#routes.get(Object.prototype);
  }
}
