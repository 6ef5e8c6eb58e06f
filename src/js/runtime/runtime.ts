import { setAlarm } from "../core/alarm.js";
import { aFunction, aList, anObject, expect, expectOptions, optional } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { aTypeName, readRecipient, readTopic } from "./address.js";
import type { RoutedAgent } from "./agent.js";
import { stoppedCaller } from "./caller.js";
import { Dispatch } from "./dispatch.js";
import { type Current, Instance, type Registration, refuseLate } from "./instance.js";
import { type Deferred, defer, isPromise, markHandled, settle } from "./promises.js";
import {
  type AgentId,
  DefaultTopicId,
  type InterventionHandler,
  onStart,
  type RunObserver,
  type Stopped,
  type TopicId,
} from "./types.js";

const POLL_SECONDS = 0.05;

/** A pending `stopWhen` or `stopWhenIdle`. */
type Waiter = Deferred<Stopped> & { test: () => unknown; polled: boolean };

/**
 * Carries messages between agents, through intervention handlers. Messages start in the order they were queued and
 * are never copied. Handlers run concurrently, and a busy runtime leaves timers and clicks their turn.
 */
export class SingleThreadedAgentRuntime {
  readonly #interventions: readonly (InterventionHandler & RunObserver)[];
  readonly #onError: (error: unknown) => unknown;
  readonly #registrations: Registration[] = [];
  readonly #current: Current = {};
  readonly #waiters = new Set<Waiter>();
  #cancelPoll: (() => void) | undefined;
  #atStop: ((() => void) | undefined)[] = [];

  constructor(
    options: {
      /** Each message passes these, in order, before it is delivered. */
      interventionHandlers?: readonly InterventionHandler[];
      /** Called with what a handler, factory or intervention threw on a publish. Defaults to `console.error`. */
      onError?: (error: unknown) => void;
    } = {},
  ) {
    expectOptions(options, { interventionHandlers: optional(aList), onError: optional(aFunction) });
    this.#interventions = Array.from(options.interventionHandlers ?? [], readIntervention);
    this.#onError = options.onError ?? log;
  }

  /** Adds an agent type. `factory` makes one agent for each key, at its first message. */
  register(
    type: string,
    factory: () => RoutedAgent,
    options: {
      /** The topic types that it subscribes to. Defaults to the default topic. */
      topics?: readonly string[];
    } = {},
  ): void {
    expect(type, aTypeName, "type");
    expect(factory, aFunction, "factory");
    expectOptions(options, { topics: optional(aList) });
    const topics = Array.from(options.topics ?? [DefaultTopicId.type], (topic, index) => {
      expect(topic, aTypeName, `topics[${index}]`);
      return topic;
    });
    this.#run().register(type, topics);
    this.#registrations.push({ type, index: this.#registrations.length, topics, factory, instances: new Map() });
  }

  /** Begins to deliver messages, those already queued first. Does nothing if the runtime is running. */
  start(): void {
    const run = this.#run();
    if (run.started) return;
    // A handler that restarts the runtime belongs to the new run.
    const caller = stoppedCaller(this.#current);
    if (caller) caller.run = run;
    this.#atStop = this.#interventions.map((handler) => handler[onStart]?.((error) => this.#report(error)));
    run.start();
  }

  /** Publishes to a topic's subscribers, and resolves once queued. Rejects if the queue is full. */
  publishMessage(message: unknown, topicId?: TopicId): Promise<void> {
    try {
      const topic = readTopic(topicId);
      return stoppedCaller(this.#current) ? refuseLate() : this.#run().publish(message, topic, null);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Sends to one agent, and resolves with its response. A type alone means its instance with the key "default".
   * Rejects if the handler throws, the message or its response is dropped, or the runtime stops first.
   */
  sendMessage(message: unknown, recipient: AgentId | string): Promise<unknown> {
    try {
      const id = readRecipient(recipient);
      return stoppedCaller(this.#current) ? refuseLate() : this.#run().send(message, id, null);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Stops now. Running handlers are aborted and not waited for, and pending sends reject. `start()` works again
   * afterwards, with the same agents, and does not deliver what was left.
   */
  async stop(): Promise<Stopped> {
    return this.#stop();
  }

  /** Stops once no message is waiting and no handler is running. */
  async stopWhenIdle(): Promise<Stopped> {
    return this.#stopWhen(() => this.#current.run?.idle ?? true, false);
  }

  /**
   * Stops once `test` is true. It is called at once, after each message's interventions, after each delivery, and every
   * 50 ms. If it throws, this rejects and the runtime goes on.
   */
  async stopWhen(test: () => boolean): Promise<Stopped> {
    expect(test, aFunction, "test");
    return this.#stopWhen(test, true);
  }

  /** The engine's side is made on demand and freed at each stop, so a stopped runtime uses none of its memory. */
  #run(): Dispatch {
    if (this.#current.run) return this.#current.run;
    const run = new Dispatch({
      runtime: this.#current,
      interventions: this.#interventions,
      agent: (type, key) => this.#instance(this.#registrations[type] as Registration, key),
      report: (error) => this.#report(error),
      checkpoint: () => this.#checkWaiters(),
    });
    for (const { type, topics } of this.#registrations) run.register(type, topics);
    this.#current.run = run;
    return run;
  }

  #instance(registration: Registration, key: string): Instance {
    let instance = registration.instances.get(key);
    if (!instance) {
      instance = new Instance(this.#current, registration, key);
      registration.instances.set(key, instance);
    }
    return instance;
  }

  #report(error: unknown): void {
    const onError = this.#onError;
    const report = () => onError(error);
    settle(report, () => {}, log);
  }

  #stopWhen(test: () => unknown, polled: boolean, isSecondLook = false): Stopped | Promise<Stopped> {
    const { run } = this.#current;
    // `start()` may be the caller's next line.
    if (!run?.started && !isSecondLook) return Promise.resolve().then(() => this.#stopWhen(test, polled, true));
    if (isMet(test)) return this.#stop();
    if (!run?.started) {
      if (!run || run.idle) return this.#stop();
      throw new HaltwiseError("not_running", "Messages are waiting, but the runtime is not running: call start()");
    }
    const waiter = { ...defer<Stopped>(), test, polled };
    this.#waiters.add(waiter);
    this.#keepPolling();
    return waiter.promise;
  }

  #checkWaiters(): void {
    for (const waiter of this.#waiters) {
      try {
        if (isMet(waiter.test) && this.#waiters.has(waiter)) this.#stop();
      } catch (error) {
        this.#waiters.delete(waiter);
        waiter.reject(error);
      }
    }
  }

  #keepPolling(): void {
    if (this.#cancelPoll || ![...this.#waiters].some((waiter) => waiter.polled)) return;
    this.#cancelPoll = setAlarm(POLL_SECONDS, () => {
      this.#stopPolling();
      this.#checkWaiters();
      this.#keepPolling();
    });
  }

  #stopPolling(): void {
    this.#cancelPoll?.();
    this.#cancelPoll = undefined;
  }

  #stop(): Stopped {
    const { run } = this.#current;
    const waiters = [...this.#waiters];
    this.#current.run = undefined;
    this.#waiters.clear();
    this.#stopPolling();
    for (const tell of this.#atStop.splice(0)) tell?.();
    // Last, since abort listeners may start the runtime again.
    const stopped = { undelivered: run?.stop() ?? [] };
    for (const waiter of waiters) waiter.resolve(stopped);
    return stopped;
  }
}

function readIntervention(handler: InterventionHandler, index: number): InterventionHandler {
  const path = `interventionHandlers[${index}]`;
  expect(handler, anObject, path);
  const methods = ["onPublish", "onSend", "onResponse"] as const;
  for (const method of methods) expect(handler[method], optional(aFunction), `${path}.${method}`);
  return handler;
}

/** A promise is truthy, so an async test would otherwise stop the runtime at once. */
function isMet(test: () => unknown): boolean {
  const result = test();
  if (!isPromise(result)) return Boolean(result);
  markHandled(Promise.resolve(result));
  throw new HaltwiseError("invalid_argument", "must return true or false, not a promise", { path: "test" });
}

function log(error: unknown): void {
  try {
    console.error("haltwise: a handler threw", error);
  } catch {
    // Showing an error runs its getters, which may throw as well.
    console.error("haltwise: a handler threw an error that cannot be shown");
  }
}
