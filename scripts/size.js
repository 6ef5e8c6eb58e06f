/** Prints what the package adds to an app's bundle, and fails if that is over a budget. */

import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { fail, root } from "./shell.js";

const BUNDLES = [
  { name: "The main entry", exports: "*", budget: 160_000 },
  { name: "One condition alone", exports: "{ MaxMessageTermination }", budget: 130_000 },
];

async function sizeOf(exports) {
  const { outputFiles } = await build({
    stdin: { contents: `export ${exports} from "haltwise"`, resolveDir: root },
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    write: false,
  });
  return gzipSync(outputFiles[0].contents, { level: 9 }).length;
}

const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;
const faults = [];

console.error("\nBundled, minified and gzipped, binary included:");
for (const { name, exports, budget } of BUNDLES) {
  const size = await sizeOf(exports);
  console.error(`  ${name}: ${kilobytes(size)}`);
  if (size > budget) faults.push(`${name} is over its budget of ${kilobytes(budget)}.`);
}
if (faults.length > 0) fail(faults.join("\n"));
