/** Stands in for "haltwise" in a worker that starts the engine itself. */

import { init } from "./node_modules/haltwise/dist/entries/slim.js";
import binary from "./node_modules/haltwise/dist/generated/engine_bg.wasm";

await init(binary);

export * from "./node_modules/haltwise/dist/entries/slim.js";
