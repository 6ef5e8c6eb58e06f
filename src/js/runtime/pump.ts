/** Carries out the steps that the engine's router asks for, and shares the thread with timers, I/O and clicks. */

import { nextTask } from "../core/event-loop.js";
import { type Deferred, defer } from "./promises.js";
import { BROADCAST, CHECKPOINT, INTERVENE, REPLY, REQUEST, type Router } from "./router.js";

/** How long the pump may keep the thread: half a frame. */
const SLICE_MS = 8;
/** The same in checkpoints, for edge runtimes, whose clocks stand still while code runs. */
const SLICE_CHECKPOINTS = 10_000;
/** A queue longer than this means that publishers are outrunning the pump. */
const BACKLOG = 1000;
/** At this length a publisher waits a millisecond. The wait grows with the cube, to a second when the queue is full. */
const QUEUED_PER_MS = 10_000;

/** The side that keeps the messages and calls users' code. Its methods never throw. */
export type PumpHost = {
  /** Shows a message to an intervention handler. */
  intervene(ticket: number, handler: number): void;
  /** Starts an agent's handler. */
  deliver(ticket: number, agent: number): void;
  /** A publish has reached its last subscriber, or a response is due to its sender. */
  release(ticket: number): void;
  /** A moment to check whether to stop. */
  checkpoint(): void;
};

/** The loop that drains a router's queue. */
export class Pump {
  readonly #host: PumpHost;
  #router: Router | undefined;
  #isPumping = false;
  #isInIntervention = false;
  /**
   * The work done since the event loop last turned. It outlives an empty queue: agents that answer each other through
   * promises empty it after every message, and still never give the thread back.
   */
  #slice: { began: number; checkpoints: number } | undefined;
  /** What publishers wait for while the queue is long. */
  #backoff: (Deferred<void> & { timer?: ReturnType<typeof setTimeout> }) | undefined;

  constructor(router: Router, host: PumpHost) {
    this.#router = router;
    this.#host = host;
  }

  /** Carries out whatever steps there are, starting in a microtask. Call it after queuing or reporting anything. */
  wake(): void {
    if (!this.#isPumping) void this.#pump();
  }

  /**
   * Resolves when a publisher may go on. The wait is bounded, and does not last until the queue is short, because the
   * publisher may be an intervention that the queue is itself waiting for.
   */
  giveWay(): Promise<void> {
    const queued = this.#router?.queued ?? 0;
    if (queued <= BACKLOG || this.#isInIntervention) return Promise.resolve();
    if (this.#backoff) return this.#backoff.promise;
    this.#backoff = defer();
    const backoff = this.#backoff;
    const end = () => this.#backoff === backoff && this.#endBackoff();
    if (queued < QUEUED_PER_MS) nextTask().then(end);
    else backoff.timer = setTimeout(end, (queued / QUEUED_PER_MS) ** 3);
    return backoff.promise;
  }

  /** Makes no more calls to the host, even in the middle of a broadcast. */
  stop(): void {
    this.#router = undefined;
    this.#endBackoff();
  }

  async #pump(): Promise<void> {
    const host = this.#host;
    this.#isPumping = true;
    await undefined;
    for (let step = this.#router?.step(); step?.length; step = this.#router?.step()) {
      const [kind, ticket = 0, handler = 0] = step;
      if (kind === INTERVENE) {
        this.#isInIntervention = true;
        host.intervene(ticket, handler);
        this.#isInIntervention = false;
      } else if (kind === BROADCAST || kind === REQUEST) {
        for (const agent of step.slice(2)) if (this.#router) host.deliver(ticket, agent);
        if (kind === BROADCAST) host.release(ticket);
        // An async handler that had nothing to wait for reports its end before the next checkpoint.
        await undefined;
      } else if (kind === REPLY) {
        host.release(ticket);
      } else if (kind === CHECKPOINT) {
        host.checkpoint();
        if (this.#backoff && (this.#router?.queued ?? 0) < BACKLOG) this.#endBackoff();
        if (!this.#router || !this.#isSliceSpent()) continue;
        await nextTask();
        this.#slice = undefined;
        if (this.#router) host.checkpoint();
      }
    }
    this.#isPumping = false;
  }

  #isSliceSpent(): boolean {
    const slice = this.#slice ?? { began: performance.now(), checkpoints: 0 };
    if (!this.#slice) {
      this.#slice = slice;
      nextTask().then(() => {
        if (this.#slice === slice) this.#slice = undefined;
      });
    }
    return ++slice.checkpoints > SLICE_CHECKPOINTS || performance.now() - slice.began > SLICE_MS;
  }

  #endBackoff(): void {
    clearTimeout(this.#backoff?.timer);
    this.#backoff?.resolve();
    this.#backoff = undefined;
  }
}
