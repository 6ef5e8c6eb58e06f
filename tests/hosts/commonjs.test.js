/** Installs the tarball in a throwaway copy of commonjs/, and runs that app's tests. Jest has no configuration there. */

import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/shell.js";
import { install, pack, runIn, scratchFolder } from "../support/tarball.js";

const app = scratchFolder();
cpSync(join(import.meta.dirname, "commonjs"), app, { recursive: true });
await runIn(app, "npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline");
await install((await pack()).tarball, app);

// With this set, Node's runner would report to this process in place of failing.
delete process.env.NODE_TEST_CONTEXT;

const JEST = "node_modules/jest/bin/jest.js";
const node = (...args) => runIn(app, process.execPath, ...args);

test("Jest as it comes", () => node(JEST, "package.spec", "peers.spec"));

test("Jest with jsdom", () => node(JEST, "--env=jsdom", "package.spec"));

test("Jest with jsdom, in its ES module mode", () =>
  node("--experimental-vm-modules", JEST, "--env=jsdom", "module.spec"));

test("Node, by require, with the oldest peers", () => node("peers.spec.js"));

test("the adapters' types, in a .cts file with the oldest peers", async () => {
  cpSync(join(root, "tests/types/require.cts"), join(app, "require.cts"));
  const tsc = join(root, "node_modules/.bin/tsc");
  for (const module of ["node16", "nodenext"]) {
    await runIn(app, tsc, "--strict", "--noEmit", "--skipLibCheck", "--module", module, "require.cts");
  }
});
