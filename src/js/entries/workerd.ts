/** The entry point for Cloudflare Workers, which refuse to compile bytes and import a binary as a module instead. */

import { provideBinary } from "../engine/load.js";
import binary from "../generated/engine_bg.wasm";
import { adaptToRequests } from "./requests.js";

provideBinary(() => binary);
adaptToRequests();

export * from "./api.js";
