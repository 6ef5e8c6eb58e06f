/**
 * Builds the npm package into dist/ and checks its size. `--quick` leaves out Binaryen and the size. `--any-size` leaves
 * out only the size, so that an install from git does not fail on what the user's own compiler makes.
 */

import { createHash } from "node:crypto";
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { optimise } from "./optimise.js";
import { buildPacker } from "./pack-binary.js";
import { announce, output, root, run } from "./shell.js";
import { needCompiler, needPackages } from "./tools.js";

const quick = process.argv.includes("--quick");
const generated = join(root, "src/js/generated");
const target = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");

needPackages();
needCompiler();
await buildBinary("engine");
await buildBinary("replay", ["replay"]);

announce("Compiling TypeScript");
// The replay binary ships only inlined.
const unshipped = /(\.d\.ts|\.stamp|replay_bg\.wasm|replay-id\.js)$/;
rmSync(join(root, "dist"), { recursive: true, force: true });
run("node", ["node_modules/typescript/bin/tsc"]);
cpSync(generated, join(root, "dist/generated"), { recursive: true, filter: (file) => !unshipped.test(file) });
run("node", ["scripts/finish-dist.js"]);
chmodSync(join(root, "dist/cli/main.js"), 0o755);
if (!quick && !process.argv.includes("--any-size")) run("node", ["scripts/size.js"]);

/** Compiles the crate with some features, and leaves the binary, its glue and its packed form in src/js/generated. */
async function buildBinary(name, features = []) {
  // Cargo gives every set of features the same output file, and so would compile each binary on every build.
  const file = (ending) => join(generated, name + ending);
  const stamp = hashSources();
  if (existsSync(file(".stamp")) && readFileSync(file(".stamp"), "utf8") === stamp) return;
  rmSync(file(".stamp"), { force: true });

  announce(`Compiling Rust to WebAssembly: ${name}`);
  run("cargo", ["fetch", "--locked", "--quiet", "--target", "wasm32-unknown-unknown"]);
  // Panic locations would otherwise carry the builder's home folder into the package.
  const cargoHome = process.env.CARGO_HOME ?? join(homedir(), ".cargo");
  const registries = join(cargoHome, "registry/src");
  const sources = [
    cargoHome,
    ...(existsSync(registries) ? readdirSync(registries) : []).map((registry) => join(registries, registry)),
  ];
  const flags = JSON.stringify(sources.map((folder) => `--remap-path-prefix=${folder}=`));
  run("cargo", [
    ...["rustc", "--locked", "--lib", "--crate-type", "cdylib", "--release", "--target", "wasm32-unknown-unknown"],
    ...["--features", ["allocator", ...features].join(",")],
    ...["--config", `target.wasm32-unknown-unknown.rustflags=${flags}`],
  ]);

  const compiled = join(target, "wasm32-unknown-unknown/release/haltwise.wasm");
  const trim = [
    "--omit-default-module-path",
    "--remove-producers-section",
    ...(quick ? ["--remove-name-section"] : []),
  ];
  const restart = name === "engine" ? ["--experimental-reset-state-function"] : [];
  run("wasm-bindgen", [compiled, "--target", "web", "--out-dir", generated, "--out-name", name, ...trim, ...restart]);
  dropAsyncInit(file(".js"));
  if (name === "engine") guardExports(file(".js"));
  const binary = file("_bg.wasm");
  if (!quick) writeFileSync(binary, await optimise(readFileSync(binary)));
  // An empty custom section with this name ties the binary to its glue, since an app may serve a stale copy.
  const id = `haltwise-${stamp.slice(0, 12)}`;
  appendFileSync(binary, Buffer.from([0, id.length + 1, id.length, ...Buffer.from(id)]));
  writeValue(file("-id"), "string", id);
  const pack = buildPacker();
  writeValue(file("-packed"), 'import("../engine/unpack.js").PackedBinary', pack(readFileSync(binary)));
  writeFileSync(file(".stamp"), stamp);
}

/** Has the glue call the engine through `src/js/engine/guard.ts`. wasm-bindgen offers no hook for that. */
function guardExports(glue) {
  editGlue(glue, /wasm = (\w+)\.exports;/g, "wasm = guard($1.exports);");
  editGlue(glue, /^/, 'import { guard } from "../engine/guard.js";\n');
}

/** The package never calls the glue's own loader, but bundlers would keep it for as long as it is exported. */
function dropAsyncInit(glue) {
  editGlue(glue, /, __wbg_init as default/, "");
}

function editGlue(glue, pattern, replacement) {
  const before = readFileSync(glue, "utf8");
  const after = before.replace(pattern, replacement);
  if (after === before) throw new Error(`${glue} no longer has ${pattern}, which the build edits`);
  writeFileSync(glue, after);
}

/** Changes with anything that a binary is made from. */
function hashSources() {
  const rust = ["src", "scripts/pack/src"].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((file) => file.endsWith(".rs"))
      .map((file) => join(folder, file)),
  );
  const files = [
    "Cargo.toml",
    "Cargo.lock",
    "build.rs",
    ".cargo/config.toml",
    "node_modules/binaryen/package.json",
    "scripts/build.js",
    "scripts/optimise.js",
    "scripts/pack-binary.js",
    "scripts/pack/Cargo.lock",
    "scripts/pack/Cargo.toml",
    "scripts/wasm-bindgen/Cargo.lock",
    "src/json/derive/Cargo.toml",
  ];
  const hash = createHash("sha256").update(`${quick} ${output("rustc", ["--version"])} ${process.env.RUSTFLAGS}`);
  for (const file of [...files, ...rust.sort()]) hash.update(readFileSync(join(root, file)));
  return hash.digest("hex");
}

function writeValue(module, type, value) {
  writeFileSync(`${module}.js`, `export default ${JSON.stringify(value)};\n`);
  writeFileSync(`${module}.d.ts`, `declare const value: ${type};\nexport default value;\n`);
}
