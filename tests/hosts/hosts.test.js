/** Installs the tarball in a throwaway copy of app/, beside the tools of package.json, and runs it in each host. */

import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { root } from "../../scripts/shell.js";
import { needChromium } from "../../scripts/tools.js";
import { chatServer } from "../support/chat-server.js";
import { assertReadmeRuns, install, pack, runIn, scratchFolder } from "../support/tarball.js";
import { testRequests } from "./requests.js";
import { serveFiles, serveWith } from "./servers.js";
import { serveWorker } from "./workerd.js";

Object.assign(process.env, { DO_NOT_TRACK: "1", NEXT_TELEMETRY_DISABLED: "1", DENO_NO_UPDATE_CHECK: "1" });

const REPLIES = ["A line.", "Not APPROVED yet.", "A better line, 更好.", "APPROVED"];
const EXPECTED = [...REPLIES, "completed by marker", "limit by timeout"].join(" | ");

const app = scratchFolder();
cpSync(join(import.meta.dirname, "app"), app, { recursive: true });
for (const file of ["package.json", "package-lock.json"]) cpSync(join(import.meta.dirname, file), join(app, file));
await runIn(app, "npm", "ci", "--include=dev", "--no-audit", "--no-fund", "--prefer-offline");
await install((await pack()).tarball, app);
const bin = (name) => join(app, "node_modules/.bin", name);

const browser = await chromium.launch({ executablePath: needChromium() });
after(() => browser.close());

/** `run` gets the test and a scripted server's address, and answers with what the conversation came to. */
function host(name, run, expected = EXPECTED) {
  test(name, { timeout: 600_000 }, async (t) => {
    const server = await chatServer(REPLIES);
    t.after(server.close);
    const outcome = await run(t, server.baseUrl);
    if (expected instanceof RegExp) assert.match(outcome, expected);
    else assert.equal(outcome, expected);
  });
}

/** Makes the app's index a page that only loads a script. */
function writeIndex(script) {
  writeFileSync(join(app, "index.html"), `<!doctype html><body><script type="module" src="/${script}"></script>`);
}

async function visit(url, baseUrl) {
  const page = await browser.newPage();
  const crashed = new Promise((_, reject) => page.on("pageerror", reject));
  const shown = page.goto(`${url}?baseUrl=${baseUrl}`).then(() => page.textContent("output", { timeout: 120_000 }));
  return Promise.race([shown, crashed]).finally(() => page.close());
}

const get = async (url, baseUrl) => (await fetch(`${url}?baseUrl=${baseUrl}`)).text();

for (const [entry, script] of Object.entries({
  "by import": "import.js",
  "by require": "require.cjs",
  slim: "slim.js",
})) {
  const permissions = ["--allow-net=127.0.0.1", ...(entry === "by import" ? [] : ["--allow-read=."])];
  host(`Node, ${entry}`, (_, baseUrl) => runIn(app, process.execPath, script, baseUrl));
  host(`Bun, ${entry}`, (_, baseUrl) => runIn(app, bin("bun"), script, baseUrl));
  host(`Deno, ${entry}`, (_, baseUrl) => runIn(app, bin("deno"), "run", ...permissions, script, baseUrl));
}

/** Visits a page that loads a script of the app, served as it is. */
async function visitScript(t, baseUrl, script, headers) {
  writeIndex(script);
  return visit(`${await serveFiles(t, app, headers)}/index.html`, baseUrl);
}

host("a plain module script", (t, baseUrl) => visitScript(t, baseUrl, "page/plain.js"));
host("a Web Worker", (t, baseUrl) => visitScript(t, baseUrl, "page/with-worker.js"));

for (const script of ["plain.js", "plain-slim.js"]) {
  const under = (scripts) => (t, baseUrl) => {
    const rules = `default-src 'none'; script-src ${scripts}; connect-src 'self' ${new URL(baseUrl).origin}`;
    const headers = { "content-security-policy": `${rules}; require-trusted-types-for 'script'` };
    return visitScript(t, baseUrl, `page/${script}`, headers);
  };
  host(`a strict Content Security Policy, ${script}`, under("'self' 'wasm-unsafe-eval'"));
  const advice = /^engine_unavailable: .* must allow 'wasm-unsafe-eval'/;
  host(`a policy that forbids WebAssembly is told what to allow, ${script}`, under("'self'"), advice);
}

host("esbuild", async (t, baseUrl) => {
  await runIn(app, bin("esbuild"), "page/bundled.js", "--bundle", "--minify", "--outfile=out/esbuild.js");
  return visitScript(t, baseUrl, "out/esbuild.js");
});

host("webpack", async (t, baseUrl) => {
  await runIn(app, process.execPath, "webpack.js");
  return visitScript(t, baseUrl, "dist/main.js");
});

for (const [entry, script] of Object.entries({ default: "page/bundled.js", slim: "page/slim.js" })) {
  host(`Vite in development, ${entry} entry`, async (t, baseUrl) => {
    writeIndex(script);
    return visit(
      await serveWith(t, app, (port) => [bin("vite"), "--force", "--host", "127.0.0.1", "--port", port]),
      baseUrl,
    );
  });
  host(`Vite, built, ${entry} entry`, async (t, baseUrl) => {
    writeIndex(script);
    await runIn(app, bin("vite"), "build");
    return visit(`${await serveFiles(t, join(app, "dist"))}/index.html`, baseUrl);
  });
}

let nextBuild;
async function serveNext(t) {
  nextBuild ??= runIn(app, bin("next"), "build", "next");
  await nextBuild;
  return serveWith(t, app, (port) => [bin("next"), "start", "next", "--hostname", "127.0.0.1", "--port", port]);
}
host("Next.js, in a route", async (t, baseUrl) => get(`${await serveNext(t)}/api/talk`, baseUrl));
host("Next.js, in a client component", async (t, baseUrl) => visit(`${await serveNext(t)}/client`, baseUrl));

host("workerd", async (t, baseUrl) => get(await serveWorker(t, app, "edge.js"), baseUrl));
testRequests(app);

host("Node, installed from a git URL", async (_, baseUrl) => {
  const repository = scratchFolder();
  const ignored = /^(\.git|dist|node_modules|target|src\/js\/generated)$/;
  cpSync(root, repository, { recursive: true, filter: (file) => !ignored.test(relative(root, file)) });
  const git = (...args) => runIn(repository, "git", "-c", "user.name=test", "-c", "user.email=", ...args);
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "--message=test");

  const fromGit = await install(`git+file://${repository}`);
  await assertReadmeRuns(fromGit);
  for (const file of ["import.js", "conversation.js"]) cpSync(join(app, file), join(fromGit, file));
  return runIn(fromGit, process.execPath, "import.js", baseUrl);
});
