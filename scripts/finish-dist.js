/** Turns the compiler's output in dist/ into what ships. Entry points are read from package.json's `exports`. */

import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { buildSync } from "esbuild";
import { writeCommonJs } from "./commonjs.js";
import { importGraph, read, specifierOf } from "./imports.js";
import { root } from "./shell.js";

const dist = join(root, "dist");
const { exports, peerDependencies } = JSON.parse(read(join(root, "package.json")));
const entries = Object.entries(exports).filter(([, targets]) => typeof targets === "object");
const filesEndingIn = (ending) =>
  readdirSync(dist, { recursive: true }).flatMap((file) => (file.endsWith(ending) ? join(dist, file) : []));

for (const file of readdirSync(join(dist, "vendor"))) if (file.endsWith(".js")) copyLibrary(basename(file, ".js"));
for (const file of filesEndingIn(".js")) importTextClasses(file);
const scripts = entries.map(([, targets]) => join(root, targets.default));
await writeCommonJs(dist, scripts, Object.keys(peerDependencies));
removePrivateTypes();
for (const [path, targets] of entries) writeNode10Types(path, join(root, targets.default));
// A page with no bundler imports the package by this path.
writeFileSync(join(dist, "index.js"), 'export * from "./entries/index.js";\n');

/** Replaces a file that re-exports a library with the library's code and licence. */
function copyLibrary(name) {
  const file = join(dist, "vendor", `${name}.js`);
  const licence = read(join(root, "node_modules", name, "LICENSE"));
  const banner = { js: `/* ${name}\n\n${licence}*/` };
  const options = { absWorkingDir: root, bundle: true, format: "esm", target: "es2022", allowOverwrite: true };
  buildSync({ ...options, entryPoints: [file], outfile: file, banner });
}

/** Makes a script take `TextEncoder` and `TextDecoder` from `core/node-globals.ts`, which says why. */
function importTextClasses(file) {
  const text = read(file);
  const names = ["TextDecoder", "TextEncoder"].filter((name) => text.includes(`new ${name}(`));
  if (names.length === 0) return;
  const statement = `import { ${names.join(", ")} } from "${specifierOf(join(dist, "core/node-globals.js"), file)}";`;
  writeFileSync(file, text.replace(/^(#!.*\n)?/, `$1${statement}\n`));
}

/** Keeps only the declarations that an entry point leads to. */
function removePrivateTypes() {
  const typesOf = (file) => file.replace(/\.js$/, ".d.ts");
  const targets = entries.flatMap(([, targets]) => Object.values(targets).filter((file) => file.endsWith(".js")));
  const graph = importGraph(
    targets.map((file) => join(root, file)),
    (file) => read(typesOf(file)),
  );
  const kept = new Set([...graph.keys()].map(typesOf));
  for (const file of filesEndingIn(".d.ts")) if (!kept.has(file)) rmSync(file);
}

/** Under `"moduleResolution": "node10"`, TypeScript ignores `exports`, and `typesVersions` sends it to these files. */
function writeNode10Types(path, script) {
  if (path === ".") return;
  const file = join(dist, "node10", `${path}.d.ts`);
  mkdirSync(join(file, ".."), { recursive: true });
  writeFileSync(file, `export * from "${specifierOf(script, file)}";\n`);
}
