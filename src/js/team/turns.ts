import { HaltwiseError } from "../core/errors.js";
import type { Message } from "../core/message.js";
import type { Json } from "../core/shapes.js";
import { readBatch } from "../engine/batch.js";
import { writeBatch } from "../engine/frame.js";
import { engine, engineGeneration } from "../engine/load.js";
import type { TurnsHandle } from "../generated/engine.js";
import type { Plan } from "./plan.js";
import type { Agent } from "./types.js";

/** The order of turns in one run, which the engine keeps. */
export class Turns {
  readonly #agents: readonly Agent[];
  readonly #generation = engineGeneration();
  readonly #handle: TurnsHandle;

  /** Throws if the agents cannot form a team, or if `saved` is another team's. */
  constructor({ agents, reminders }: Plan, saved?: { turns: Json }, path = "resume") {
    const members = agents.map(({ name, role }) => ({ name, role: role ?? "agent" }));
    this.#agents = agents;
    this.#handle = new (engine().TurnsHandle)(members, reminders);
    if (saved) this.#handle.restore(saved.turns, `${path}.turns`);
  }

  /** The handle, unless an engine restart has lost it. The run then ends at its next move. */
  get #live(): TurnsHandle | undefined {
    return this.#generation === engineGeneration() ? this.#handle : undefined;
  }

  get #required(): TurnsHandle {
    if (this.#live) return this.#handle;
    throw new HaltwiseError("engine_unavailable", "This run was lost when the engine restarted");
  }

  next() {
    const handle = this.#required;
    return { move: handle.nextMove(), turn: handle.turn(), agent: this.#agents[handle.speaker()] as Agent };
  }

  takeTask(task: readonly Message[]): void {
    writeBatch(readBatch(task));
    this.#live?.takeTask();
  }

  /** Makes a member the next speaker. */
  giveTo(target: string): void {
    this.takeTask([{ type: "handoff", source: "system", target }]);
  }

  hear(messages: readonly Message[]): void {
    const steering = messages.filter(({ type }) => type === "handoff" || type === "completion");
    if (steering.length === 0) return;
    writeBatch(readBatch(steering));
    this.#live?.hear();
  }

  remind(): void {
    this.#live?.remind();
  }

  endReply(): void {
    this.#live?.endReply();
  }

  snapshot(): Json {
    return this.#required.snapshot();
  }

  free(): void {
    this.#live?.free();
  }
}
