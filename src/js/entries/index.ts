/** The default entry point. The engine's binary is inlined, and compiled at first use. */

import { provideBinary } from "../engine/load.js";
import { unpack } from "../engine/unpack.js";
import binary from "../generated/engine-packed.js";

// Not an arrow function, in which webpack 5.114's minifier drops the call to `unpack`.
function unpackEngine() {
  return unpack(binary);
}
provideBinary(unpackEngine);

export * from "./api.js";
