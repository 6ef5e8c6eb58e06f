/** Reads and rewrites the imports of compiled scripts and declarations, where each statement has a line of its own. */

import { readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

/** The module that a statement or an `import()` names. A doc comment's lines start with a star, and do not match. */
const SPECIFIER = /"(?<=^(?:import |(?:import|export) .* from |(?! *(?:\/?\*|\/\/)).*\bimport\()")([^"]+)"/gm;

export const read = (file) => readFileSync(file, "utf8");

const isRelative = (specifier) => specifier.startsWith(".");

/** The specifiers that a text imports. */
export const importsIn = (text) => [...text.matchAll(SPECIFIER)].map(([, specifier]) => specifier);

/** Replaces each relative specifier in a text that belongs at `file` by what `change` makes of the file that it names. */
export function mapImports(text, file, change) {
  return text.replace(SPECIFIER, (quoted, specifier) =>
    isRelative(specifier) ? `"${change(join(dirname(file), specifier))}"` : quoted,
  );
}

/** A path with forward slashes on every system. */
export const pathFrom = (folder, file) => relative(folder, file).replaceAll(sep, "/");

/** The specifier by which one file imports another. */
export const specifierOf = (file, importer) => pathFrom(dirname(importer), file).replace(/^(?!\.)/, "./");

/**
 * Maps each script that `entries` lead to, themselves included, to what it imports: scripts by their paths, and
 * packages by their specifiers. `textOf` gives the text to follow for a script, which may be its declarations.
 */
export function importGraph(entries, textOf) {
  const graph = new Map(entries.map((entry) => [entry, []]));
  for (const [file, imports] of graph) {
    for (const specifier of importsIn(textOf(file))) {
      const imported = isRelative(specifier) ? join(dirname(file), specifier) : specifier;
      imports.push(imported);
      if (isRelative(specifier) && !graph.has(imported)) graph.set(imported, []);
    }
  }
  return graph;
}
