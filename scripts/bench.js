/** Builds, and runs the benchmarks, each in a process of its own. Name some to run only those: `npm run bench -- speed`. */

import { cpus } from "node:os";
import { announce, fail, run } from "./shell.js";

const BENCHMARKS = ["speed", "latency", "memory", "soak", "scale", "estimate", "budget", "conversation", "fetch"];

const names = process.argv.length > 2 ? process.argv.slice(2) : BENCHMARKS;
const unknown = names.find((name) => !BENCHMARKS.includes(name));
if (unknown) fail(`No benchmark is called ${unknown}. They are ${BENCHMARKS.join(", ")}.`);

run("node", ["scripts/build.js"]);
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of names) {
  announce(`Measuring: ${name}`);
  run("node", ["--expose-gc", `benches/${name}.js`]);
}
