/** What a monitor tells its subscribers. */

import type { Message } from "../core/message.js";
import type { Cause, DeltaKind, Stop, Usage } from "../core/shapes.js";

/**
 * Something that happened in a run, at `time` milliseconds since the epoch. A step sends `call-start`, `delta`s,
 * `messages`, `call-end`, its results as `messages`, and then any `rejection` or `stop`. Later releases may add types.
 */
export type MonitorEvent = { time: number } & EventBody;

/** An event, less its time. */
export type EventBody =
  /** A model call has been admitted. `call` numbers it within the run. */
  | { type: "call-start"; call: number; source: string; model?: string }
  | { type: "delta"; source: string; text: string; kind: DeltaKind }
  /** `usage` is what the call was charged. */
  | { type: "call-end"; call: number; ending: "finished" | "cut" | "failed"; usage: Usage }
  | { type: "messages"; messages: readonly Message[] }
  /** Spending with no message: `addUsage`, a child's, or anything after the stop. No other event follows `stop`. */
  | { type: "usage"; usage: Usage }
  /** A limit or a budget has used the share `warnAt`, or something else deserves a look. The run goes on. */
  | { type: "warning"; cause: Cause }
  /** `verify` has sent the work back. */
  | { type: "rejection"; feedback: string }
  /** Sent once. Calls that it aborts have ended before it. */
  | { type: "stop"; stop: Stop };

const report = (error: unknown) => console.error("A listener of a haltwise monitor threw:", error);

/** Delivers a run's events in order, and each to every listener before the next. @internal */
export class Events {
  /** Each in a wrapper of its own, so that one function may subscribe twice. */
  readonly #subscriptions = new Set<{ listener(event: MonitorEvent): unknown }>();
  #queue: MonitorEvent[] = [];
  #isDelivering = false;
  #hasStopped = false;

  subscribe(listener: (event: MonitorEvent) => void): () => void {
    const subscription = { listener };
    this.#subscriptions.add(subscription);
    return () => void this.#subscriptions.delete(subscription);
  }

  /** Queues an event for the next `deliver`. */
  add(event: EventBody): void {
    if (this.#hasStopped && event.type !== "usage") return;
    this.#hasStopped ||= event.type === "stop";
    if (this.#subscriptions.size > 0) this.#queue.push({ ...event, time: Date.now() });
  }

  /** Queues a `usage` event for what `usage` adds to an earlier charge, unless that is nothing. */
  addUsage(usage: Usage, earlier?: Usage): void {
    const added: Usage & Record<string, unknown> = { ...usage };
    for (const [key, value] of Object.entries(earlier ?? {})) {
      if (typeof value === "number" && key in added) added[key] = Math.max(0, Number(added[key]) - value);
    }
    if (added.inputTokens || added.outputTokens || added.cost) this.add({ type: "usage", usage: added });
  }

  /** The run had stopped before anyone subscribed. */
  close(): void {
    this.#hasStopped = true;
  }

  deliver(): void {
    if (this.#isDelivering || this.#queue.length === 0) return;
    this.#isDelivering = true;
    try {
      // A listener may cause more events, which join the end of the queue.
      for (const event of this.#queue) {
        for (const subscription of [...this.#subscriptions]) {
          try {
            const result = this.#subscriptions.has(subscription) && subscription.listener(event);
            if (result instanceof Promise) result.catch(report);
          } catch (error) {
            report(error);
          }
        }
      }
    } finally {
      this.#queue = [];
      this.#isDelivering = false;
    }
  }
}
