/** A run's place in the engine. `src/wasm/runs.rs` is the other side, and describes the board. */

import { HaltwiseError } from "../core/errors.js";
import type { EngineSettings, Json, News, Spend } from "../core/shapes.js";
import { EvictableHandle, makeRoom, type Parking } from "./evictable.js";
import { board, newFrame } from "./frame.js";
import { engine } from "./load.js";
import { type Operation, standIn } from "./operations.js";

const [HEADER_BYTES, ROW_BYTES] = [16, 56];

/** A call's result, and then the news of each run in the family, from the innermost out. */
export type Reply<T> = [result: T, ...news: (News | null)[]];

/** What the engine said of a run after the latest call that involved it. */
class Readout implements Spend {
  isStopped = false;
  isInterrupted = false;
  /** The time on the host's clock at which something is due. */
  dueAt = Number.POSITIVE_INFINITY;
  /** Its ancestors count on hearing from it again. */
  isAwaited = false;
  input = 0;
  output = 0;
  cost = 0;
  /** The engine restarted while the run was in it. A stand-in has taken its place, and has stopped. */
  isLost = false;
}

/** It refers to nothing but the policy and the readout, since the engine's pools keep it for a while. */
class RunParking implements Parking<number> {
  readonly #policy: Json;
  readonly #readout: Readout;

  constructor(policy: Json, readout: Readout) {
    this.#policy = policy;
    this.#readout = readout;
  }

  park(slot: number): () => number {
    const parked = engine().parkRun(slot);
    return () => engine().reviveRun(parked);
  }

  free(slot: number): void {
    engine().freeRun(slot);
  }

  replace(): number {
    const slot = engine().prepareRun(this.#policy, {}, undefined, false);
    startBoard(0, 1).setFloat64(HEADER_BYTES, slot, true);
    standIn(this.#readout)();
    this.#readout.isLost = true;
    return slot;
  }
}

export class RunHandle {
  readonly readout = new Readout();
  readonly #slot: EvictableHandle<number>;
  /** Its slot, for the length of one call. */
  #fetched = 0;

  /** Throws if the settings or the snapshot are at fault. `path` is the snapshot's place among the user's arguments. */
  constructor(
    policy: { json: Json; characters?: number },
    settings: EngineSettings,
    saved?: { snapshot: Json; path: string; rearm: boolean },
  ) {
    makeRoom();
    if (saved) newFrame(saved.path.length).text(saved.path);
    const slot = engine().prepareRun(policy.json, settings, saved?.snapshot, saved?.rearm ?? false);
    const prices = settings.pricing ? 200 * Object.keys(settings.pricing).length : 0;
    const bytes = 2048 + 2 * (policy.characters ?? 0) + prices;
    this.#slot = new EvictableHandle(slot, new RunParking(policy.json, this.readout), bytes);
  }

  /** Makes one call on the first of `family`, which goes on with its parent. No user's code runs meanwhile. */
  static act<T>(family: readonly RunHandle[], now: number, operation: Operation<T>): Reply<T> | undefined {
    makeRoom();
    // Reviving or replacing a run may move the board or write on it, so every run is fetched first.
    for (const handle of family) handle.#fetched = handle.#slot.get();
    let cells = startBoard(now, family.length);
    for (let level = 0; level < family.length; level++) {
      cells.setFloat64(HEADER_BYTES + ROW_BYTES * level, (family[level] as RunHandle).#fetched, true);
    }
    const reply = operation() as Reply<T> | HaltwiseError | undefined;
    if (reply instanceof HaltwiseError) throw reply;
    cells = board();
    let at = HEADER_BYTES;
    for (const { readout } of family) {
      const phase = cells.getFloat64(at + 8, true);
      readout.isStopped = phase > 0;
      readout.isInterrupted = phase > 1;
      readout.dueAt = now + cells.getFloat64(at + 16, true);
      readout.isAwaited = cells.getFloat64(at + 24, true) > 0;
      readout.input = cells.getFloat64(at + 32, true);
      readout.output = cells.getFloat64(at + 40, true);
      readout.cost = cells.getFloat64(at + 48, true);
      at += ROW_BYTES;
    }
    return reply;
  }

  /** Throws if the run was lost, since a snapshot of its stand-in would refund what it had done. */
  expectWhole(): void {
    if (!this.readout.isLost) return;
    throw new HaltwiseError("engine_unavailable", "This run was lost when the engine restarted, and cannot be saved");
  }

  /** Says that the run has stopped. */
  retire(): void {
    this.#slot.retire();
  }

  /** Frees a run that nothing will use again. */
  discard(): void {
    this.#slot.discard();
  }
}

/** Writes the board's header, for a family of this size. */
function startBoard(now: number, size: number): DataView {
  const cells = board();
  cells.setFloat64(0, now, true);
  cells.setFloat64(8, size, true);
  return cells;
}
