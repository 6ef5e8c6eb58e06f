import assert from "node:assert/strict";
import { engineGeneration } from "../../dist/engine/load.js";

/** Calls `action` ever deeper in the stack, until the stack overflows inside the engine. */
export function overflowIn(action) {
  const before = engineGeneration();
  for (let padding = 0; padding < 200 && engineGeneration() === before; padding++) {
    const descend = (...rest) => {
      action();
      descend(...rest);
    };
    assert.throws(() => descend(...Array(padding)));
  }
  assert.notEqual(engineGeneration(), before, "the engine was hit");
}
