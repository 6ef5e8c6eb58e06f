/** Sets up, builds and runs every check. Name some to run only those: `npm test -- lint rust`. */

import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { announce, fail, root, run } from "./shell.js";
import { needBrowserTests, needChromium, needCompiler, needLinters, needPackages, needRedis } from "./tools.js";

const checks = {
  lint() {
    needLinters();
    run("cargo", ["fmt", "--all", "--check"]);
    run("cargo", ["fmt", "--check", "--manifest-path", "tests/fuzz/Cargo.toml"]);
    run("cargo", ["fmt", "--check", "--manifest-path", "scripts/pack/Cargo.toml"]);
    const deny = ["--", "-D", "warnings"];
    run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", "--all-features", ...deny]);
    run("cargo", [
      "clippy",
      "--locked",
      "--all-targets",
      "--target",
      "wasm32-unknown-unknown",
      "--features",
      "allocator",
      ...deny,
    ]);
    const pack = ["--manifest-path", "scripts/pack/Cargo.toml", "--target-dir", "target/pack/lint"];
    for (const features of [[], ["--features", "encoder"]])
      run("cargo", ["clippy", "--locked", "--target", "wasm32-unknown-unknown", ...pack, ...features, ...deny]);
    run("node", ["node_modules/@biomejs/biome/bin/biome", "ci", "--error-on-warnings"]);
    run("node", ["node_modules/typescript/bin/tsc", "--project", "www"]);
  },
  rust() {
    run("cargo", ["test", "--locked", "--all-features"]);
  },
  wasm() {
    needBrowserTests();
    const capabilities = join(root, "tests/web/webdriver.json");
    const env = { ...process.env, WASM_BINDGEN_TEST_TIMEOUT: "120", WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities };
    for (const browser of ["--chrome", "--firefox"]) {
      run("wasm-pack", ["test", "--headless", browser, "--mode", "no-install", "--test", "web"], { env });
    }
  },
  js() {
    needRedis();
    nodeTest("tests/js");
  },
  browser() {
    needChromium();
    // Node would leave one core idle, which on two cores doubles the time.
    nodeTest("tests/browser", `--test-concurrency=${availableParallelism()}`);
  },
  hosts() {
    needChromium();
    nodeTest("tests/hosts");
  },
};

function nodeTest(folder, ...options) {
  const files = readdirSync(join(root, folder), { recursive: true }).filter((file) => file.endsWith(".test.js"));
  run("node", ["--test", "--test-reporter=spec", ...options, ...files.sort().map((file) => join(folder, file))]);
}

// The hosts take minutes and a large download, so they run only when named.
const usual = Object.keys(checks).filter((name) => name !== "hosts");
const names = process.argv.length > 2 ? process.argv.slice(2) : usual;
for (const name of names) {
  if (!Object.hasOwn(checks, name))
    fail(`No check is called ${name}. The checks are ${Object.keys(checks).join(", ")}.`);
}

needPackages();
needCompiler();
run("node", ["scripts/build.js"]);
for (const name of names) {
  announce(`Checking: ${name}`);
  checks[name]();
}
announce(`Passed: ${names.join(", ")}`);
