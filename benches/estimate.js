/** The error of the token estimate against real tokenizers, on text that it was not fitted to. Needs a build. */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { countTokens as cl100k } from "gpt-tokenizer/encoding/cl100k_base";
import { countTokens as o200k } from "gpt-tokenizer/encoding/o200k_base";

const root = new URL("..", import.meta.url);
const read = (...paths) => paths.map((path) => readFileSync(new URL(path, root), "utf8")).join("\n");
const digests = Array.from({ length: 200 }, (_, seed) => createHash("sha256").update(String(seed)).digest());
const prose = JSON.parse(read("benches/prose.json"));

const samples = {
  ...Object.fromEntries(Object.entries(prose).map(([language, paragraphs]) => [language, paragraphs.join("\n\n")])),
  "English, Markdown": read("docs/reference/completion.md"),
  Rust: read("src/json/read.rs", "src/text/marker.rs"),
  TypeScript: read("src/js/core/stringify.ts", "src/js/core/message.ts"),
  "JSON, indented": read("package.json", "tsconfig.json", "biome.json"),
  "JSON, compact": JSON.stringify(JSON.parse(read("package-lock.json"))),
  Digits: digests.map((bytes) => `${bytes.readUInt32LE(0)}, ${bytes.readUInt16LE(4) / 100}, ${bytes[6]}`).join("\n"),
  Base64: Buffer.concat(digests).toString("base64"),
};

const { messageTokens } = await internals();
const error = (estimate, real) => `${estimate < real ? "−" : "+"}${Math.abs((estimate / real - 1) * 100).toFixed(0)}%`;

console.log("| Text | o200k_base tokens | Error | Error against cl100k_base | Error of characters ÷ 4 |");
console.log("|---|--:|--:|--:|--:|");
for (const [name, content] of Object.entries(samples)) {
  const estimate = messageTokens({ source: "bench", content });
  const real = o200k(content);
  const errors = [error(estimate, real), error(estimate, cl100k(content)), error(content.length / 4, real)];
  console.log(`| ${[name, real, ...errors].join(" | ")} |`);
}

/** The package does not export its estimate, so this bundles it from the source. */
async function internals() {
  const contents = 'import "./src/js/entries/index.ts"; export * from "./src/js/call/estimate.ts";';
  const stdin = { contents, resolveDir: fileURLToPath(root) };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false, ignoreAnnotations: true });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`);
}
