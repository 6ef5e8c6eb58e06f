/** The README and the manual: their code compiles, runs and prints what it says, and their links lead somewhere. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { TerminationCondition } from "haltwise";
import { root } from "../../scripts/shell.js";

const read = (page) => readFileSync(join(root, page), "utf8");
const pages = [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true })
    .filter((file) => file.endsWith(".md"))
    .map((file) => `docs/${file}`),
];
const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, code], index) => ({
    page,
    index,
    language,
    code,
  })),
);

// Inside the package, where its own name resolves.
const folder = join(root, "target", `docs-${process.pid}`);
mkdirSync(folder, { recursive: true });
after(() => rmSync(folder, { recursive: true }));

const examples = blocks.filter(({ language }) => ["js", "ts"].includes(language));
for (const example of examples) {
  example.file = join(folder, `${example.page.replace(/\W/g, "-")}-${example.index}.${example.language}`);
  writeFileSync(example.file, example.code);
}

// Any file that an example writes goes with the folder.
const node = (...args) =>
  promisify(execFile)(process.execPath, args, { cwd: folder }).catch(({ stdout, stderr }) =>
    assert.fail(stdout + stderr),
  );

test("the examples type-check", async () => {
  assert.ok(examples.length > 20);
  const compilerOptions = {
    checkJs: true,
    noEmit: true,
    // They are JavaScript, and so carry few annotations.
    noImplicitAny: false,
    useUnknownInCatchVariables: false,
    rootDir: ".",
    outDir: null,
    declaration: false,
  };
  const config = { extends: join(root, "tsconfig.json"), compilerOptions, include: ["."] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  await node(join(root, "node_modules/typescript/bin/tsc"), "--project", folder);
});

for (const { page, index, code, file } of examples.filter(({ language }) => language === "js")) {
  test(`${page}: block ${index + 1} runs, and prints what its comments say`, async () => {
    const { stdout } = await node("--import", new URL("../support/scripted-fetch.js", import.meta.url).href, file);
    for (const [, promised] of code.matchAll(/^\s*console\.log\(.*\); \/\/ (.*)$/gm)) {
      assert.ok(stdout.split("\n").includes(promised), `expected the line ${promised} in:\n${stdout}`);
    }
  });
}

test("the policies load", () => {
  const policies = blocks.filter(({ language, code }) => language === "json" && code.includes('"conditions"'));
  assert.ok(policies.length > 0);
  for (const { code } of policies) TerminationCondition.fromJSON(code);
});

test("every link leads to a file, and to a heading in it", () => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  for (const page of pages) {
    for (const [link, path, hash] of read(page)
      .replace(/^```.*?^```$/gms, "")
      .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(join(root, target)), `${page}: ${link}`);
      if (!hash) continue;
      const headings = [...read(target).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => anchor(heading));
      assert.ok(headings.includes(hash), `${page}: ${link}`);
    }
  }
});
