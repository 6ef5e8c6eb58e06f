/** Starts the WebAssembly engine at its first use. Each entry point says where the binary comes from. */

import { HaltwiseError, messageOf } from "../core/errors.js";
import * as glue from "../generated/engine.js";
import { instance } from "./guard.js";

/** The engine's functions and classes. */
type Engine = typeof glue;

type Binary = WebAssembly.Module | BufferSource;

let source: (() => Binary) | undefined;
/** How often the engine has been started. */
let generation = 0;

/** Says how to get the binary, without getting it yet. */
export function provideBinary(get: () => Binary): void {
  source = get;
}

/** Whether the engine is running. */
export function isStarted(): boolean {
  return generation > 0;
}

/** The running engine. */
export function engine(): Engine {
  engineGeneration();
  return glue;
}

/** The engine's memory. */
export function engineMemory(): WebAssembly.Memory {
  engineGeneration();
  return instance.memory as WebAssembly.Memory;
}

/** A number that changes when the engine restarts, which loses every object in it. */
export function engineGeneration(): number {
  if (generation === 0 || instance.isBroken) start();
  return generation;
}

function start(): void {
  expectWebAssembly();
  if (!source) throw new HaltwiseError("engine_unavailable", 'With "haltwise/slim", await init() before anything else');
  try {
    if (generation === 0) glue.initSync({ module: source() });
    else glue.__wbg_reset_state();
    glue.setErrorFactory((code, cause, path) => new HaltwiseError(code, cause, { path }));
  } catch (cause) {
    throw generation === 0 ? startFailure(cause) : cause;
  }
  instance.isBroken = false;
  generation++;
}

/** Throws in a host that has no WebAssembly at all. */
export function expectWebAssembly(): void {
  if (typeof WebAssembly === "object") return;
  const message = "This host has no WebAssembly, which the engine needs. Running without a JIT compiler turns it off.";
  throw new HaltwiseError("engine_unavailable", message);
}

/** The error for a host that would not compile or run the binary. */
export function startFailure(cause: unknown): HaltwiseError {
  const said = messageOf(cause);
  const advice = /CSP|unsafe-eval/.test(said)
    ? "Under a Content Security Policy, script-src must allow 'wasm-unsafe-eval'. "
    : cause instanceof WebAssembly.CompileError
      ? "It needs a host that lets a program compile WebAssembly, with SIMD. "
      : "";
  const message = `The WebAssembly engine did not start. ${advice}The host said: ${said}`;
  return new HaltwiseError("engine_unavailable", message, { cause });
}
