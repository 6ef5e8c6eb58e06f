/** Hosts in which the engine cannot start. A real Content Security Policy is in tests/hosts. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { root } from "../../scripts/shell.js";
import { runIn } from "../support/tarball.js";

const USES = {
  default: 'new (await import("haltwise")).MaxMessageTermination(1).start()',
  slim: 'await (await import("haltwise/slim")).init(new URL(import.meta.resolve("haltwise/engine.wasm")))',
};

/** A script that makes the host refuse every binary. */
const refusing = (error) => `WebAssembly.Module = WebAssembly.compile = function () { throw ${error}; };`;

const HOSTS = {
  "no WebAssembly": { flags: ["--jitless"], says: /This host has no WebAssembly/ },
  "too little memory": { flags: ["--wasm-max-mem-pages=1"], says: /did not start\. The host said: .*memory/i },
  "a ban on compiling": {
    setup: refusing('new WebAssembly.CompileError("Wasm code generation disallowed by embedder")'),
    says: /lets a program compile WebAssembly, with SIMD\. The host said: Wasm code generation/,
  },
  "a policy, in Firefox's words": {
    setup: refusing('new WebAssembly.CompileError("call to WebAssembly.Module() blocked by CSP")'),
    says: /must allow 'wasm-unsafe-eval'/,
    blamesPolicy: true,
  },
};

for (const [host, { flags = [], setup = "", says, blamesPolicy = false }] of Object.entries(HOSTS)) {
  for (const [entry, use] of Object.entries(USES)) {
    test(`a host with ${host} is told the cause by the ${entry} entry`, async () => {
      const code = `${setup} try { ${use}; } catch ({ code, message }) { console.log(code, message); }`;
      const printed = await runIn(root, process.execPath, ...flags, "--input-type=module", "--eval", code);
      assert.match(printed, /^engine_unavailable /);
      assert.match(printed, says);
      assert.equal(printed.includes("Content Security Policy"), blamesPolicy);
    });
  }
}
