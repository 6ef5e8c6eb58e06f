/** The declarations that ship: an editor can explain each of them. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/shell.js";

const EXPORT = /(\*\/\n)?^export (?:declare )?(?:abstract )?(?:class|function|const|interface|type) (\w+)/gm;

test("every export has a doc comment", () => {
  const files = readdirSync(join(root, "dist"), { recursive: true }).filter((file) => file.endsWith(".d.ts"));
  const exported = files.flatMap((file) =>
    [...readFileSync(join(root, "dist", file), "utf8").matchAll(EXPORT)].map(([, comment, name]) => ({
      name: `${file}: ${name}`,
      comment,
    })),
  );
  assert.ok(exported.length > 50);
  assert.deepEqual(
    exported.filter(({ comment }) => !comment),
    [],
  );
});
