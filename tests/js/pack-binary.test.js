/** The inlined form of the binary. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { unpack } from "../../dist/engine/unpack.js";
import packed from "../../dist/generated/engine-packed.js";
import { packBinary } from "../../scripts/pack-binary.js";

test("the inlined engine is the file haltwise/engine.wasm, byte for byte", () => {
  assert.ok(readFileSync(new URL(import.meta.resolve("haltwise/engine.wasm"))).equals(unpack(packed)));
});

test("code of any bytes comes back whole, even if it ends inside an instruction", async () => {
  const header = [0, ...Buffer.from("asm"), 1, 0, 0, 0];
  const everyPair = Array.from({ length: 2 ** 16 }, (_, pair) => [pair >> 8, pair & 0xff]).flat();
  const sections = [
    [10, 0],
    [10, 2, 0x41, 0x80, 0, 1, 0xff],
    [0, 1, 0, 10, 0x80, 0x80, 0x08, ...everyPair, ...everyPair],
  ];
  for (const section of sections) {
    const binary = Buffer.from([...header, ...section]);
    assert.ok(binary.equals(unpack(await packBinary(binary))));
  }
});
