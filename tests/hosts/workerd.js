/** Runs a script of the app as a worker. */

import { join } from "node:path";
import { runIn } from "../support/tarball.js";
import { serveWith } from "./servers.js";

/** Answers with the worker's origin. `flags` are for esbuild. */
export async function serveWorker(t, app, script, ...flags) {
  const bin = (name) => join(app, "node_modules/.bin", name);
  // As Wrangler bundles a worker: by the workerd condition, with each binary left as a module of its own.
  const asWrangler = ["--bundle", "--format=esm", "--conditions=workerd,worker,browser", "--loader:.wasm=copy"];
  const output = ["--asset-names=[name]", "--outfile=out/workerd/edge.js"];
  await runIn(app, bin("esbuild"), script, ...asWrangler, ...output, ...flags);
  return serveWith(t, app, (port) => [
    bin("workerd"),
    "serve",
    "workerd.capnp",
    `--socket-addr=http=127.0.0.1:${port}`,
  ]);
}
