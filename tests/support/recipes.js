/** The code that the pages on frameworks show, as modules. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const read = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), "utf8");
const page = ["guides/sdks", "guides/verify", "reference/frameworks"].map(read).join("\n");
const blocks = [...page.matchAll(/^```js\n(.*?)^```$/gms)].map(([, code]) => code);

/** The function of that name. `aliases` names packages to import in place of others. */
export async function recipe(name, aliases = {}) {
  const found = blocks.filter((code) => code.includes(`function ${name}(`));
  assert.equal(found.length, 1, `one block must define ${name}`);
  const code = found[0].replace(/ from "(.+)";/g, (_, id) => ` from "${import.meta.resolve(aliases[id] ?? id)}";`);
  return (await import(`data:text/javascript,${encodeURIComponent(code)}`))[name];
}
