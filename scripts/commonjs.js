/**
 * Writes what `require` loads, for every entry point of package.json.
 *
 * A program must have one engine and one set of classes however it loads them. So CommonJS reaches most modules as
 * `#shared/…`, which package.json's `imports` resolves to the ES module itself. Only a loader that cannot require an ES
 * module, such as Jest's, gets the copy in dist/cjs.
 *
 * A framework may have a build for each module system, with settings and types of its own, and an app that requires
 * it uses the CommonJS one. So a module that leads to a peer is not shared: it has a `.cjs` twin beside it.
 */

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { transformSync } from "esbuild";
import { importGraph, importsIn, mapImports, pathFrom, read, specifierOf } from "./imports.js";

const ALLOW = '// @ts-ignore Under "module": "node16", TypeScript does not know that Node can require an ES module.';

const withEnding = (script, ending) => script.replace(/\.js$/, ending);

/** `entries` are the paths of ES modules in `dist`, and `peers` the names of packages. */
export async function writeCommonJs(dist, entries, peers) {
  await writeScripts(dist, entries, peers);
  writeDeclarations(entries, peers);
}

async function writeScripts(dist, entries, peers) {
  const graph = importGraph(entries, read);
  const twinned = leadingTo(peers, graph);
  const shared = (file) => `#shared/${withEnding(pathFrom(dist, file), "")}`;

  for (const file of graph.keys()) {
    const source = mapImports(read(file), file, (imported) =>
      twinned.has(imported) ? specifierOf(withEnding(imported, ".cjs"), file) : shared(imported),
    );
    const { code } = transformSync(source, {
      sourcefile: file,
      format: "cjs",
      platform: "node",
      supported: { "dynamic-import": false },
      logOverride: { "empty-import-meta": "error" },
    });
    const place = withEnding(twinned.has(file) ? file : join(dist, "cjs", pathFrom(dist, file)), ".cjs");
    mkdirSync(dirname(place), { recursive: true });
    writeFileSync(place, `"use strict";\n${code}`);
  }
  for (const entry of entries.filter((file) => !twinned.has(file))) {
    // Deno may import this file, and finds its exports by reading it. esbuild lists those of the twins in the same way.
    const names = `0 && (module.exports = { ${Object.keys(await import(pathToFileURL(entry))).join(", ")} });`;
    writeFileSync(withEnding(entry, ".cjs"), `module.exports = require("${shared(entry)}");\n${names}\n`);
  }
}

/** Classes with private members match only their own declaration, so types are shared by the same rule. */
function writeDeclarations(entries, peers) {
  const declarationsOf = (file) => read(withEnding(file, ".d.ts"));
  const twinned = leadingTo(peers, importGraph(entries, declarationsOf));
  const allowImport = (line) => (importsIn(line).some((name) => name.endsWith(".js")) ? `${ALLOW}\n${line}` : line);

  for (const file of new Set([...entries, ...twinned])) {
    const pointAtTwin = (imported) =>
      specifierOf(twinned.has(imported) ? withEnding(imported, ".cjs") : imported, file);
    const text = twinned.has(file)
      ? mapImports(declarationsOf(file), file, pointAtTwin)
      : `export * from "${specifierOf(file, file)}";\n`;
    writeFileSync(withEnding(file, ".d.cts"), text.replace(/^.+$/gm, allowImport));
  }
}

/** The files of an import graph that import one of some packages, directly or through other files. */
function leadingTo(packages, graph) {
  const isInPackage = (specifier) => packages.some((name) => `${specifier}/`.startsWith(`${name}/`));
  const importersOf = (isWanted) => [...graph.keys()].filter((file) => graph.get(file).some(isWanted));
  const found = new Set(importersOf(isInPackage));
  for (const file of found) for (const importer of importersOf((imported) => imported === file)) found.add(importer);
  return found;
}
