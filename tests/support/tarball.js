/** The package as its users get it. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "../../scripts/shell.js";

export const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

/** A folder outside the checkout, which is removed when this process ends. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "haltwise-")));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Runs a program in a folder, and resolves with what it printed. A failure's message holds both its outputs. */
export function runIn(cwd, command, ...args) {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, timeout: 1_200_000, maxBuffer: 2 ** 26 }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout.trim());
    });
  });
}

/** Packs the build that is in dist/, and resolves with the tarball's path and its files. */
export async function pack() {
  // From a copy with no scripts: npm 10 runs `prepare` even when told not to, which would rebuild dist/ under other tests.
  const copy = scratchFolder();
  for (const file of [...manifest.files, "LICENSE"]) cpSync(join(root, file), join(copy, file), { recursive: true });
  writeFileSync(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const [{ filename, files }] = JSON.parse(await runIn(copy, "npm", "pack", "--json"));
  return { tarball: join(copy, filename), files: files.map(({ path }) => path) };
}

/** Installs a tarball or a git URL in an app, by default a new and empty one, and resolves with the app's folder. */
export async function install(what, app = emptyApp()) {
  await runIn(app, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", what);
  return app;
}

/** Runs the README's first example in an app, and checks that it prints what its comments say. */
export async function assertReadmeRuns(app) {
  const [, code] = readFileSync(join(root, "README.md"), "utf8").match(/^```js\n(.*?)^```$/ms);
  writeFileSync(join(app, "readme.mjs"), code);
  const promised = [...code.matchAll(/^console\.log\(.*\); \/\/ (.*)$/gm)].map(([, line]) => line);
  assert.deepEqual((await runIn(app, process.execPath, "readme.mjs")).split("\n"), promised);
}

function emptyApp() {
  const app = scratchFolder();
  writeFileSync(join(app, "package.json"), '{ "private": true, "type": "module" }');
  return app;
}
