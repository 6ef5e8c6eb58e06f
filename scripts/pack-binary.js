/** Compresses a binary into text, for `src/js/engine/unpack.ts`. The crate in `scripts/pack` explains how. */

import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { root, run } from "./shell.js";

const PAGE = 65_536;

/** Compiles the encoder and the decoder, and returns a function that packs a binary. */
export function buildPacker() {
  const encoder = new WebAssembly.Module(compile("encoder", ["--features", "encoder"]));
  const decoder = [...compile("decoder", [])];
  return (binary) => {
    const { memory, encode } = new WebAssembly.Instance(encoder).exports;
    const start = memory.grow(Math.ceil(binary.length / PAGE)) * PAGE;
    new Uint8Array(memory.buffer).set(binary, start);
    const address = encode(start, binary.length);
    const rest = Buffer.from(memory.buffer, address);
    return { decoder, text: rest.toString("ascii", 0, rest.indexOf(0)), length: binary.length };
  };
}

function compile(name, features) {
  // In one folder, each of the two would overwrite the other and be compiled on every build.
  const folder = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "pack", name);
  run("cargo", [
    ...["build", "--quiet", "--locked", "--release", "--target", "wasm32-unknown-unknown", ...features],
    ...["--manifest-path", "scripts/pack/Cargo.toml", "--target-dir", folder],
  ]);
  return readFileSync(join(folder, "wasm32-unknown-unknown/release/haltwise_pack.wasm"));
}
