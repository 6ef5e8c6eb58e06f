import { aFunction, aString, expect, isObject, mismatch, optional } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { isPromise, markHandled } from "./promises.js";
import type { AgentId, MessageContext, TopicId } from "./types.js";

/** What connects an agent to its runtime. @internal */
export interface AgentBinding {
  readonly id: AgentId;
  /** The same object for all the agents of one runtime. */
  readonly runtime: object;
  publish(message: unknown, topicId: unknown): Promise<void>;
  send(message: unknown, recipient: unknown): Promise<unknown>;
}

type Handler = (message: never, context: MessageContext) => unknown;

/** The binding of the agent that a factory is making now, so that its constructor can read its own id. */
let pendingBinding: AgentBinding | undefined;

/** An agent that hands each message to the handler for its kind. Extend it, and call `on` in the constructor. */
export class RoutedAgent {
  /** By a class's prototype, or by a `type`. */
  readonly #routes = new Map<unknown, Handler>();
  readonly #description: string | undefined;
  #binding = pendingBinding;

  /** `description` names the agent in errors. */
  constructor(description?: string) {
    expect(description, optional(aString), "description");
    this.#description = description;
  }

  /** The agent's type and key. Reading it throws until a runtime has made the agent. */
  get id(): AgentId {
    if (this.#binding) return this.#binding.id;
    throw this.#notInRuntime();
  }

  /**
   * Handles the messages of a class and its subclasses, or those whose `type` is this string. The nearest class wins,
   * then the `type`, then `Object`. A second handler for a kind replaces the first. A message with no route is ignored.
   * What the handler returns is the response to a send.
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
    return this.#binding?.publish(message, topicId) ?? Promise.reject(this.#notInRuntime());
  }

  /** Sends to one agent, and resolves with its response. A type alone means its instance with the key "default". */
  sendMessage(message: unknown, recipient: AgentId | string): Promise<unknown> {
    return this.#binding?.send(message, recipient) ?? Promise.reject(this.#notInRuntime());
  }

  #notInRuntime(): HaltwiseError {
    const name = this.#description ? `The agent ${JSON.stringify(this.#description)}` : "This agent";
    return new HaltwiseError("not_running", `${name} is in no runtime yet: it joins one at its first message`);
  }

  /** Calls `factory`, and binds the agent that it makes. @internal */
  static create(factory: () => unknown, binding: AgentBinding): RoutedAgent {
    const refuse = (cause: string) =>
      new HaltwiseError("invalid_argument", `The factory of ${JSON.stringify(binding.id.type)} must return ${cause}`);
    let agent: unknown;
    try {
      pendingBinding = binding;
      agent = factory();
    } finally {
      pendingBinding = undefined;
    }
    if (isPromise(agent)) {
      markHandled(Promise.resolve(agent));
      throw refuse("a RoutedAgent, not a promise");
    }
    if (!isObject(agent) || !(#routes in agent)) throw refuse("a RoutedAgent");
    if (agent.#binding !== binding && agent.#binding?.runtime === binding.runtime)
      throw refuse("a new agent for each key");
    agent.#binding = binding;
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
