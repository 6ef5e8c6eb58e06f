import { setAlarm } from "../core/alarm.js";
import {
  aBoolean,
  aCount,
  aFunction,
  aName,
  anObject,
  anything,
  aSignal,
  aWait,
  expect,
  expectOptions,
  optional,
} from "../core/arguments.js";
import { CompletionNotDeclaredError, throwIfAborted } from "../core/errors.js";
import { type Message, typeIn } from "../core/message.js";
import type { CompletionSignal, Declaration, Json } from "../core/shapes.js";
import { copyJson } from "../engine/copy.js";
import { EvictableHandle, makeRoom, type Parking } from "../engine/evictable.js";
import { engine } from "../engine/load.js";
import type { TrackerHandle } from "../generated/engine.js";

/** Records which agents have declared their work over, at which steps. */
export class CompletionTracker {
  readonly #evictable: EvictableHandle<TrackerHandle>;
  /** The JSON of each signal that was declared here, by its key. */
  readonly #declared = new Map<string, string>();
  readonly #requireExplicit: boolean;
  readonly #onCompletion: ((signal: CompletionSignal) => void) | undefined;
  readonly #waiters = new Map<string, Set<(signal: CompletionSignal) => void>>();

  constructor(
    options: {
      /** Whether `requireCompletion` throws. Defaults to true. */
      requireExplicit?: boolean;
      /** Runs after each signal is stored, and may use the tracker. What it throws goes to whoever declared. */
      onCompletion?: (signal: CompletionSignal) => void;
      /** Starts with the signals that `snapshot()` saved. */
      snapshot?: Json;
    } = {},
  ) {
    expectOptions(options, {
      requireExplicit: optional(aBoolean),
      onCompletion: optional(aFunction),
      snapshot: anything,
    });
    const { requireExplicit = true, onCompletion, snapshot } = options;
    const saved = snapshot === undefined ? undefined : copyJson(snapshot, "snapshot", "invalid_snapshot");
    const parking = parkingOf(saved, this.#declared);
    makeRoom();
    this.#evictable = new EvictableHandle(parking.replace(), parking, 1024);
    this.#requireExplicit = requireExplicit;
    this.#onCompletion = onCompletion;
  }

  /** Stores a signal. Declaring a step again replaces its signal, in its place. */
  declareComplete(signal: { agentId: string; step: number } & Declaration): CompletionSignal {
    expect(signal, anObject, "signal");
    const { agentId, step, ...declaration } = copyJson(signal, "") as typeof signal;
    expectKey(agentId, step);
    const signed = sign(declaration, agentId, step);
    this.record(signed);
    return signed;
  }

  /** Whether the agent has declared at that step, be it success or failure. */
  isComplete(agentId: string, step: number): boolean {
    return this.getCompletion(agentId, step) !== null;
  }

  /** The agent's signal at that step. */
  getCompletion(agentId: string, step: number): CompletionSignal | null {
    expectKey(agentId, step);
    return this.#evictable.get().get(agentId, step);
  }

  /** Throws `CompletionNotDeclaredError` if the agent has not declared at that step, unless `requireExplicit` is off. */
  requireCompletion(agentId: string, step: number): void {
    if (!this.isComplete(agentId, step) && this.#requireExplicit) throw new CompletionNotDeclaredError(agentId, step);
  }

  /** Every signal, in the order of declaration. */
  getAllCompletions(): CompletionSignal[] {
    return this.#evictable.get().all();
  }

  /**
   * Resolves once the agent has declared at that step. It rejects with `CompletionNotDeclaredError` at the timeout,
   * and with the signal's reason on an abort.
   */
  async waitFor(
    agentId: string,
    step: number,
    options: { timeoutSeconds?: number; signal?: AbortSignal } = {},
  ): Promise<CompletionSignal> {
    expectOptions(options, { timeoutSeconds: optional(aWait), signal: optional(aSignal) });
    const { timeoutSeconds, signal } = options;
    const declared = this.getCompletion(agentId, step);
    throwIfAborted(signal);
    if (declared) return declared;

    const key = keyOf(agentId, step);
    const waiters = this.#waiters.get(key) ?? new Set();
    this.#waiters.set(key, waiters);
    let cleanUp: (() => void) | undefined;
    return new Promise<CompletionSignal>((resolve, reject) => {
      const abort = () => reject(signal?.reason);
      const timeOut = () => reject(new CompletionNotDeclaredError(agentId, step));
      const clearAlarm = timeoutSeconds === undefined ? undefined : setAlarm(timeoutSeconds, timeOut);
      signal?.addEventListener("abort", abort);
      waiters.add(resolve);
      cleanUp = () => {
        clearAlarm?.();
        signal?.removeEventListener("abort", abort);
        waiters.delete(resolve);
        if (waiters.size === 0) this.#waiters.delete(key);
      };
    }).finally(cleanUp);
  }

  /** Versioned JSON of every signal. */
  snapshot(): Json {
    return this.#evictable.get().snapshot();
  }

  /** Stores a signal that the engine made. @internal */
  record(signal: CompletionSignal): void {
    const { agentId, step } = signal;
    const key = keyOf(agentId, step);
    this.#evictable.get().declare(signal);
    this.#declared.set(key, JSON.stringify(signal));
    for (const resolve of this.#waiters.get(key) ?? []) resolve(this.#evictable.get().get(agentId, step));
    this.#onCompletion?.call(undefined, signal);
  }
}

/** Validates a declaration, and makes the signal of `agentId` declaring it now. @internal */
export function sign(declaration: unknown, agentId: string, step: number): CompletionSignal {
  const plain = copyJson(declaration, "");
  return engine().signDeclaration(plain, agentId, step);
}

/** The whole signal of a completion message, which an agent may have written itself. @internal */
export function signalIn(message: Message): CompletionSignal[] {
  const { completion } = message;
  if (typeIn(message) !== "completion" || !completion) return [];
  const { agentId, step, timestamp, success, outputSummary, nextAgent, metadata } = completion;
  const signal = sign({ success, outputSummary, nextAgent, metadata }, agentId, step);
  return [Number.isFinite(timestamp) ? { ...signal, timestamp: Number(timestamp) } : signal];
}

function expectKey(agentId: unknown, step: unknown): void {
  expect(agentId, aName, "agentId");
  expect(step, aCount, "step");
}

function keyOf(agentId: string, step: number): string {
  return `${step} ${agentId}`;
}

/** A tracker is built again from what it was given, whether it was parked or the engine has restarted. */
function parkingOf(snapshot: Json | undefined, declared: ReadonlyMap<string, string>): Parking<TrackerHandle> {
  const free = (handle: TrackerHandle) => handle.free();
  const replace = () => {
    const { TrackerHandle } = engine();
    const handle = snapshot === undefined ? new TrackerHandle() : TrackerHandle.restore(snapshot);
    for (const signal of declared.values()) handle.declare(JSON.parse(signal));
    return handle;
  };
  const park = (handle: TrackerHandle) => {
    free(handle);
    return replace;
  };
  return { park, free, replace };
}
