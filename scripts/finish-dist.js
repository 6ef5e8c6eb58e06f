/** Turns the compiler's output in dist/ into what ships. */

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { root } from "./shell.js";

const dist = join(root, "dist");
const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const entries = Object.values(exports).filter((entry) => typeof entry === "object");

for (const file of readdirSync(join(dist, "vendor"))) if (file.endsWith(".js")) copyLibrary(basename(file, ".js"));
for (const entry of entries) if (entry.require) writeRequireEntry(join(root, entry.require));
removePrivateTypes();
// A page with no bundler imports the package by this path.
writeFileSync(join(dist, "index.js"), 'export * from "./entries/index.js";\n');

/** Replaces a file that re-exports a library with the library's code and licence. */
function copyLibrary(name) {
  const file = join(dist, "vendor", `${name}.js`);
  const licence = readFileSync(join(root, "node_modules", name, "LICENSE"), "utf8");
  const banner = { js: `/* ${name}\n\n${licence}*/` };
  const options = { absWorkingDir: root, bundle: true, format: "esm", target: "es2022", allowOverwrite: true };
  buildSync({ ...options, entryPoints: [file], outfile: file, banner });
}

/** `require` gets the ES module itself, so that a program has one engine and one set of classes however it loads them. */
function writeRequireEntry(file) {
  const module = `./${basename(file, ".cjs")}.js`;
  const allow = '// @ts-ignore Under "module": "node16", TypeScript does not know that Node can require an ES module.';
  writeFileSync(file, `module.exports = require("${module}");\n`);
  writeFileSync(file.replace(/cjs$/, "d.cts"), `${allow}\nexport * from "${module}";\n`);
}

/** Keeps only the declarations that an entry point leads to. */
function removePrivateTypes() {
  const typesOf = (file) => file.replace(/\.js$/, ".d.ts");
  const kept = new Set(entries.flatMap(Object.values).map((file) => typesOf(join(root, file))));
  for (const file of kept) {
    for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import\()"(\.[^"]+)"/g)) {
      kept.add(typesOf(join(dirname(file), path)));
    }
  }
  for (const file of readdirSync(dist, { recursive: true })) {
    if (file.endsWith(".d.ts") && !kept.has(join(dist, file))) rmSync(join(dist, file));
  }
}
