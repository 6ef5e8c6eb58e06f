/**
 * The engine's router, which `src/wasm/runtime.rs` describes. A runtime may run for as long as its process does, so this
 * records what is in the router, and builds it again if the engine restarts.
 */

import { engine, engineGeneration } from "../engine/load.js";
import type { Router as Handle } from "../generated/engine.js";

/** The kinds of step, as the engine numbers them. */
export const [CHECKPOINT, INTERVENE, BROADCAST, REQUEST, REPLY] = [0, 1, 2, 3, 4];

/** A call that put something into the router, and that can be made again. */
type Entry = (handle: Handle) => void;

/** A handle on the engine's router that survives a restart of the engine. */
export class Router {
  readonly #interventions: number;
  readonly #types: Entry[] = [];
  /** By ticket, in the order of the queue. */
  readonly #queue = new Map<number, Entry>();
  /** How many intervention handlers have passed the head of the queue. */
  #passed = 0;
  /** The ticket of the message that the next intervention handler is working on. */
  #intervening: number | undefined;
  #running = 0;
  #handle!: Handle;
  #generation = 0;

  constructor(interventions: number) {
    this.#interventions = interventions;
    this.#live();
  }

  get queued(): number {
    return this.#queue.size;
  }

  /** A router that was built again does not know of the handlers that were running by then. */
  get isIdle(): boolean {
    return this.#running === 0 && this.#live().isIdle();
  }

  register(type: string, topics: readonly string[]): void {
    const entry: Entry = (handle) => {
      const agent = handle.register(type);
      for (const topic of topics) handle.subscribe(agent, topic);
    };
    entry(this.#live());
    this.#types.push(entry);
  }

  /** `entry` queues the ticket as a publish, a send or a response. */
  enqueue(ticket: number, entry: Entry): void {
    entry(this.#live());
    this.#queue.set(ticket, entry);
  }

  /** Its kind, its ticket, and then its intervention handler or its agent types. It is empty if there is nothing to do. */
  step(): Uint32Array {
    const step = this.#live().step();
    if (step[0] === INTERVENE) {
      this.#intervening = step[1];
    } else if (step.length > 1) {
      this.#dequeue(step[1]);
      this.#running += step.length - 2;
    }
    return step;
  }

  /** Reports that an intervention handler has passed its message, or dropped it. */
  resume(pass: boolean): void {
    this.#live().resume(pass);
    if (pass) this.#passed++;
    else this.#dequeue(this.#intervening);
    this.#intervening = undefined;
  }

  /** Reports that an agent's handler has ended. */
  finish(): void {
    this.#live().finish();
    this.#running--;
  }

  /** Frees the router, and returns the tickets that were never delivered. */
  stop(): Uint32Array {
    return this.#live().stop();
  }

  #dequeue(ticket: number | undefined): void {
    this.#queue.delete(ticket as number);
    this.#passed = 0;
  }

  #live(): Handle {
    const generation = engineGeneration();
    if (generation === this.#generation) return this.#handle;
    const handle = new (engine().Router)(this.#interventions);
    for (const entry of [...this.#types, ...this.#queue.values()]) entry(handle);
    for (let passed = 0; passed < this.#passed; passed++) {
      handle.step();
      handle.resume(true);
    }
    if (this.#intervening !== undefined) handle.step();
    // A checkpoint may have been due when the engine restarted, and `finish` schedules one.
    if (this.#handle) handle.finish();
    [this.#handle, this.#generation] = [handle, generation];
    return handle;
  }
}
