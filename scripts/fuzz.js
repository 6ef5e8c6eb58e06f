/**
 * Fuzzes each parser and scanner in turn, and stops at the first failure. Give the seconds for each, and name some to run
 * only those: `npm run fuzz -- 30 snapshot messages`. Corpora and failing inputs are kept in `target/fuzz`.
 */

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { seeds } from "../tests/fuzz/seeds.js";
import { announce, fail, output, root, run, which } from "./shell.js";

const RUST = Object.keys(seeds);
const JS = ["messages", "runs", "stream", "resume", "stringify", "relay", "request"];
/** Stable Rust has no sanitizers, but LLVM's coverage pass is all that libFuzzer needs. */
const COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"];

const args = process.argv.slice(2);
const seconds = Number(args[0]) > 0 ? Math.ceil(args.shift()) : 180;
const targets = [...RUST, ...JS];
const names = args.length > 0 ? args : targets;
const unknown = names.find((name) => !targets.includes(name));
if (unknown) fail(`No target is called ${unknown}. They are ${targets.join(", ")}.`);

const home = join(root, "target/fuzz");
const program = names.some((name) => RUST.includes(name)) && buildFuzzer();
if (names.some((name) => JS.includes(name))) run("node", ["scripts/build.js", "--quick"]);
for (const name of names) {
  announce(`Fuzzing: ${name}`);
  if (JS.includes(name)) run("node", ["tests/fuzz/js/main.js", name, seconds]);
  else fuzzRust(name);
}
announce(`Nothing found: ${names.join(", ")}`);

function buildFuzzer() {
  const host = output("rustc", ["--print", "host-tuple"]);
  if (!host) fail("Rust is not installed. Get it from https://rustup.rs and run this again.");
  if (!which("c++")) fail("libFuzzer is built from source, and needs a C++ compiler. Install g++ or clang.");
  const flags = ["-Cpasses=sancov-module", ...COVERAGE.map((option) => `-Cllvm-args=-sanitizer-coverage-${option}`)];
  // With a target named, build scripts are not instrumented.
  const places = ["--manifest-path", "tests/fuzz/Cargo.toml", "--target", host, "--target-dir", home];
  const env = { ...process.env, CXXFLAGS: "-g0", RUSTFLAGS: flags.join(" ") };
  run("cargo", ["build", "--locked", "--release", ...places], { env });
  return join(home, host, "release/fuzz");
}

function fuzzRust(name) {
  const corpus = join(home, "corpus", name);
  mkdirSync(corpus, { recursive: true });
  for (const [index, seed] of seeds[name].entries()) writeFileSync(join(corpus, `seed-${index}`), seed);
  const limits = [`-max_total_time=${seconds}`, "-max_len=1000", "-timeout=20", "-rss_limit_mb=1024"];
  const reports = [`-artifact_prefix=${join(home, name)}-`, "-verbosity=0", "-print_final_stats=1"];
  run(program, [...limits, ...reports, corpus], { env: { ...process.env, HALTWISE_FUZZ: name } });
}
