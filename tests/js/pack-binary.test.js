/** The inlined form of the binary. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { unpack } from "../../dist/engine/unpack.js";
import packed from "../../dist/generated/engine-packed.js";
import { buildPacker } from "../../scripts/pack-binary.js";

const pack = buildPacker();
const engine = readFileSync(new URL(import.meta.resolve("haltwise/engine.wasm")));
const comesBack = (binary) => binary.equals(unpack(pack(binary)));

/** Whole numbers below a bound, the same for each seed. */
function seeded(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** A module whose code section holds these bytes, followed by the rest. */
function moduleOf(code, rest = []) {
  const size = [0, 7, 14].map((shift) => ((code.length >> shift) & 0x7f) | 0x80);
  return Buffer.from([0, ...Buffer.from("asm"), 1, 0, 0, 0, 10, ...size, 0, ...code, ...rest]);
}

test("the inlined engine is the file haltwise/engine.wasm, byte for byte", () => {
  assert.ok(engine.equals(unpack(packed)));
});

test("packing gives the same text every time", () => {
  assert.ok(pack(engine).text === packed.text);
});

test("the text needs no escaping, cannot end a script, and is hardly larger in gzip than its six bits a character", () => {
  assert.doesNotMatch(packed.text, /[^ -~]|["'`$\\<]/);
  assert.ok(gzipSync(packed.text).length < 1.02 * packed.text.length * (6 / 8));
});

test("seeded mixtures of noise, runs and repeats come back whole", () => {
  for (let seed = 1; seed <= 100; seed++) {
    const below = seeded(seed);
    const bytes = [];
    for (let pieces = below(40); pieces > 0; pieces--) {
      const [byte, distance] = [below(256), 1 + below(bytes.length)];
      const next = [() => below(256), () => below(byte), () => byte, () => bytes.at(-distance) ?? 0][below(4)];
      for (let left = below(600); left > 0; left--) bytes.push(next());
    }
    // The code may end inside an instruction.
    const end = below(bytes.length + 1);
    assert.ok(comesBack(moduleOf(bytes.slice(0, end), bytes.slice(end))), `seed ${seed}`);
  }
});

test("so do bytes that are no module, and a repeat that is too far back to copy", () => {
  for (const bytes of [[], [0], [0xff, 0xff, 0xff]]) assert.ok(comesBack(Buffer.from(bytes)));
  const below = seeded(1);
  const noise = Buffer.from(Array.from({ length: 2 ** 20 }, () => below(256)));
  assert.ok(comesBack(Buffer.concat([noise, noise.subarray(0, 1000)])));
});
