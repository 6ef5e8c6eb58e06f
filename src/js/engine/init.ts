import { hasMethod, isBytes, mismatch } from "../core/arguments.js";
import { HaltwiseError, messageOf } from "../core/errors.js";
import buildId from "../generated/engine-id.js";
import { engine, expectWebAssembly, isStarted, provideBinary, startFailure } from "./load.js";

type Source = ArrayBuffer | ArrayBufferView | URL | string | Response | WebAssembly.Module;

/**
 * Starts the engine from the file `haltwise/engine.wasm`, given as bytes, a URL, a response or a compiled module.
 * Await it before anything else. Once it has succeeded, further calls do nothing.
 */
export async function init(source: Source | PromiseLike<Source>): Promise<void> {
  const given = await source;
  if (isStarted()) return;
  expectWebAssembly();
  const module = given instanceof WebAssembly.Module ? given : await compile(await bytesOf(given));
  if (WebAssembly.Module.customSections(module, buildId).length === 0) throw wrongFile();
  provideBinary(() => module);
  engine();
}

async function bytesOf(source: unknown): Promise<BufferSource> {
  if (isBytes(source)) return source as BufferSource;
  const isAddress = source instanceof URL || (typeof source === "string" && source !== "");
  if (!isAddress && !hasMethod(source, "arrayBuffer")) {
    throw mismatch(source, "the bytes, URL, response or module of haltwise/engine.wasm", "source");
  }
  try {
    // Node's fetch reads no files. This way to its file system is one that bundlers leave alone.
    const files = isAddress && /^file:/.test(String(source)) && globalThis.process?.getBuiltinModule?.("node:fs");
    if (files) return await files.promises.readFile(new URL(source));
    const response = isAddress ? await fetch(source) : (source as Response);
    if (response.ok === false) throw new Error(`the server answered ${response.status}`);
    return await response.arrayBuffer();
  } catch (cause) {
    throw new HaltwiseError("engine_unavailable", `The engine's binary did not load: ${messageOf(cause)}`, { cause });
  }
}

async function compile(bytes: BufferSource): Promise<WebAssembly.Module> {
  try {
    return await WebAssembly.compile(bytes);
  } catch (cause) {
    // A policy's refusal is a CompileError too, but leaves validation alone.
    throw WebAssembly.validate(bytes) ? startFailure(cause) : wrongFile({ cause });
  }
}

function wrongFile(options?: { cause: unknown }): HaltwiseError {
  const message = "init() was given a file that is not the haltwise/engine.wasm of this release";
  return new HaltwiseError("engine_unavailable", message, options);
}
