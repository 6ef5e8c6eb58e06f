/** Prints what the main entry adds to an app's bundle, and fails if that is over the budget. */

import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { fail, root } from "./shell.js";

const BUDGET = 160_000;

const { outputFiles } = await build({
  stdin: { contents: 'export * from "haltwise"', resolveDir: root },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  write: false,
});
const size = gzipSync(outputFiles[0].contents, { level: 9 }).length;
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;

console.error(`\nMain entry, bundled, minified and gzipped, binary included: ${kilobytes(size)}`);
if (size > BUDGET) fail(`That is over the budget of ${kilobytes(BUDGET)}.`);
