/** The tarball, installed in an empty app. The slower hosts are in tests/hosts. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build } from "esbuild";
import { root } from "../../scripts/shell.js";
import { assertReadmeRuns, install, manifest, pack, runIn } from "../support/tarball.js";

const { tarball, files } = await pack();
const app = await install(tarball);
const tool = (name, ...args) => runIn(app, join(root, "node_modules/.bin", name), ...args);
const node = async (code) => JSON.parse(await runIn(app, process.execPath, "--input-type=module", "--eval", code));

/** The code that an app's bundle would hold, and the package's files that it comes from. */
async function bundle(contents, options = {}) {
  const settings = { bundle: true, format: "esm", metafile: true, write: false, absWorkingDir: app, ...options };
  const { metafile, outputFiles } = await build({ stdin: { contents, resolveDir: app }, ...settings });
  const inputs = Object.entries(Object.values(metafile.outputs)[0].inputs);
  const used = inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([file]) => file);
  return { code: outputFiles[0].text, used: used.map((file) => file.replace("node_modules/haltwise/", "")) };
}

test("the README's example runs", () => assertReadmeRuns(app));

test("publint finds nothing", () => tool("publint", "run", tarball, "--strict"));

test("the types resolve in every module system", () => tool("attw", tarball));

test("the types check in a strict app that has no others, by import and by require", async () => {
  const code = `
    import { HaltwiseError, type Message } from "haltwise";
    import { init } from "haltwise/slim";
    export const message: Message = { source: new HaltwiseError("code", "cause").code };
    // @ts-expect-error
    export const wrong: number = init(new Uint8Array());`;
  for (const file of ["app.mts", "app.cts"]) writeFileSync(join(app, file), code);
  for (const module of ["node16", "nodenext", "preserve"]) {
    await tool("tsc", "--strict", "--noEmit", "--target", "es2022", "--module", module, "app.mts", "app.cts");
  }
});

test("every script that ships is one that an entry point loads", async () => {
  const targets = Object.values(manifest.exports).flatMap((entry) => (entry.default ? Object.values(entry) : []));
  // A page with no bundler imports this one by its path.
  targets.push("./dist/index.js");
  const loadedUnder = async (conditions) => {
    const { metafile } = await build({
      entryPoints: [...targets, ...Object.values(manifest.bin ?? {})].map((file, out) => ({ in: file, out: `${out}` })),
      absWorkingDir: join(app, "node_modules/haltwise"),
      ...{ bundle: true, packages: "external", format: "esm", loader: { ".wasm": "empty" }, conditions },
      ...{ outdir: "unused", write: false, metafile: true, logLevel: "silent" },
    });
    return metafile.inputs;
  };
  const loaded = { ...(await loadedUnder(["module"])), ...(await loadedUnder([])) };
  const isEmpty = (file) => /^export \{\};$/m.test(readFileSync(join(root, file), "utf8"));
  const unused = files.filter((file) => /\.c?js$/.test(file) && !(file in loaded) && !isEmpty(file));
  assert.deepEqual(unused, []);
});

test("import, require and slim give the same classes", async () => {
  const differing = await node(`
    import { createRequire } from "node:module";
    import * as imported from "haltwise";
    import * as slim from "haltwise/slim";
    const require = createRequire(process.cwd() + "/");
    const others = [require("haltwise"), slim, require("haltwise/slim")];
    const names = (other) => Object.keys({ ...imported, ...other }).filter((name) => other[name] !== imported[name]);
    console.log(JSON.stringify(others.map(names)));`);
  assert.deepEqual(differing, [[], ["init"], ["init"]]);
});

test("every entry point has the same exports by import, by require, and where no ES module can be required", async () => {
  const entries = Object.keys(manifest.exports).filter((path) => manifest.exports[path].default);
  const code = `
    const namesIn = (module) => Object.keys(module).sort();
    const both = async (name) => [name, namesIn(await import(name)), namesIn(require(name))];
    const names = ${JSON.stringify(entries.map((path) => `haltwise${path.slice(1)}`))};
    (async () => { for (const name of names) console.log(JSON.stringify(await both(name))); })();`;
  for (const flags of [[], ["--no-experimental-require-module"]]) {
    const lines = (await runIn(root, process.execPath, ...flags, "--input-type=commonjs", "--eval", code)).split("\n");
    assert.equal(lines.length, entries.length);
    for (const [name, imported, required] of lines.map((line) => JSON.parse(line)))
      assert.deepEqual(required, imported, name);
  }
});

test("a bundle that both imports and requires the package holds one copy", async () => {
  const contents = 'export * from "haltwise"; export const required = require("haltwise/replay");';
  for (const options of [{}, { platform: "node" }, { conditions: ["workerd", "worker", "browser"] }]) {
    const { used } = await bundle(contents, { ...options, external: ["*.wasm"] });
    assert.deepEqual(
      used.filter((file) => /engine\/load\./.test(file)),
      ["dist/engine/load.js"],
    );
  }
});

test("the CommonJS app of tests/hosts has the oldest version of each peer that the package allows", () => {
  const { devDependencies } = JSON.parse(readFileSync(join(root, "tests/hosts/commonjs/package.json"), "utf8"));
  for (const [name, range] of Object.entries(manifest.peerDependencies)) {
    const oldest = `${range.replace(/^(>=|\^)/, "")}.0.0`.split(".", 3).join(".");
    assert.equal(devDependencies[name], oldest, `Install ${name}@${oldest} there, with --save-dev --save-exact`);
  }
});

test("the command is installed", async () => {
  assert.match(await runIn(app, join(app, "node_modules/.bin/haltwise"), "--help"), /haltwise replay/);
});

test("importing does no work, and only the first use starts the decoder and the engine", async () => {
  const work = await node(`
    const calls = [];
    const watch = (owner, name) => {
      const note = (trap) => (...args) => (calls.push(name), Reflect[trap](...args));
      owner[name] = new Proxy(owner[name], { apply: note("apply"), construct: note("construct") });
    };
    for (const name of ["Module", "Instance", "compile", "instantiate"]) watch(WebAssembly, name);
    for (const name of ["setTimeout", "setInterval", "atob", "fetch"]) watch(globalThis, name);
    watch(Buffer, "from");
    const globals = Reflect.ownKeys(globalThis);
    const { SingleThreadedAgentRuntime } = await import("haltwise");
    const atImport = [...calls.splice(0), ...Reflect.ownKeys(globalThis).filter((key) => !globals.includes(key))];
    const use = () => (new SingleThreadedAgentRuntime().start(), calls.splice(0).filter((name) => name !== "from"));
    console.log(JSON.stringify({ atImport, first: use(), second: use() }));`);
  const start = ["Module", "Instance"];
  assert.deepEqual(work, { atImport: [], first: [...start, ...start], second: [] });
});

test("an app that uses only conditions bundles no team, fetch client or runtime", async () => {
  const extras = /^dist\/(team|client|runtime|vendor)\//;
  const folders = ({ used }) => [...new Set(used.flatMap((file) => file.match(extras)?.[1] ?? []))].sort();
  assert.deepEqual(folders(await bundle('export * from "haltwise"')), ["client", "runtime", "team", "vendor"]);
  const conditions = await bundle('export { MaxMessageTermination, TerminationCondition } from "haltwise"');
  assert.deepEqual(folders(conditions), []);
  assert.ok(conditions.used.includes("dist/generated/engine-packed.js"));
});

test("only haltwise/budget bundles any of the budgets or their stores", async () => {
  const budgetFiles = async (entry) =>
    (await bundle(`export * from "${entry}"`)).used.filter((file) => file.startsWith("dist/budget/"));
  assert.deepEqual(await budgetFiles("haltwise"), []);
  const own = await budgetFiles("haltwise/budget");
  for (const store of ["memory", "indexed-db", "redis"]) assert.ok(own.includes(`dist/budget/${store}.js`), store);
});

test("only haltwise/fetch bundles the decoders that nothing else needs", async () => {
  const decoders = ["anthropic", "gemini", "responses"].map((name) => `dist/formats/${name}/stream.js`);
  const fetchFiles = async (entry) =>
    (await bundle(`export * from "${entry}"`)).used.filter(
      (file) => file.includes("/fetch/") || decoders.includes(file),
    );
  assert.deepEqual(await fetchFiles("haltwise"), []);
  const own = await fetchFiles("haltwise/fetch");
  for (const decoder of decoders) assert.ok(own.includes(decoder), decoder);
});

test("the main entry bundles workerd's watcher only for workerd", async () => {
  const watches = async (conditions) => {
    const { used } = await bundle('export * from "haltwise"', { conditions, external: ["*.wasm"] });
    return used.includes("dist/run/request-watcher.js");
  };
  assert.deepEqual([await watches(["module"]), await watches(["workerd"])], [false, true]);
});

test("only the default entry inlines the engine", async () => {
  const inlines = async (entry, conditions) => {
    const external = [...Object.keys(manifest.peerDependencies ?? {}), "*.wasm", "node:*"];
    const { used } = await bundle(`export * from "haltwise${entry}"`, { conditions, external });
    return used.includes("dist/generated/engine-packed.js");
  };
  assert.equal(await inlines(""), true);
  assert.equal(await inlines("", ["workerd"]), false);
  for (const [path, entry] of Object.entries(manifest.exports)) {
    if (entry.default && path !== "." && path !== "./replay") assert.equal(await inlines(path.slice(1)), false, path);
  }
});
