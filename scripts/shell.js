/** Running other programs from the project's scripts. */

import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

/** Runs a command in the project's root, and says whether it succeeded. */
export function attempt(command, args, options = {}) {
  return spawnSync(command, args, { cwd: root, stdio: "inherit", ...options }).status === 0;
}

/** Runs a command in the project's root, and ends this process if it fails. */
export function run(command, args, options = {}) {
  if (!attempt(command, args, options)) fail(`Failed: ${[command, ...args].join(" ")}`);
}

/** What a command prints, or undefined if it fails. */
export function output(command, args) {
  const { status, stdout } = spawnSync(command, args, { cwd: root, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** The first of these programs that is on the PATH, or that exists if it is given as a path. */
export function which(...names) {
  const folders = process.env.PATH.split(delimiter);
  const places = names.flatMap((name) => (name.includes("/") ? name : folders.map((folder) => join(folder, name))));
  return places.find((place) => {
    try {
      accessSync(place, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** Progress goes to standard error, since `npm pack` prints its result on standard output. */
export function announce(step) {
  console.error(`\n▸ ${step}`);
}

export function fail(message) {
  console.error(`\n${message}`);
  process.exit(1);
}
