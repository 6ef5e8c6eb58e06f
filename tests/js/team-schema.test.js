/** `tool()`, and the types that go with it. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, test } from "node:test";
import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { TextMessageTermination, tool } from "haltwise";
import * as v from "valibot";
import { z } from "zod";
import { root } from "../../scripts/shell.js";
import { calling, chatAgent, teamOf, toolResults } from "../support/team.js";

const teamWith = (script, tools) =>
  teamOf([chatAgent("a", [...script, "Done"], { tools })], new TextMessageTermination({ source: "a" }));

for (const [library, schema] of [
  ["Zod", z.object({ order: z.object({ id: z.string() }), dollars: z.number().default(50) })],
  [
    "Valibot",
    toStandardJsonSchema(v.object({ order: v.object({ id: v.string() }), dollars: v.optional(v.number(), 50) })),
  ],
]) {
  describe(`a tool with a schema from ${library}`, () => {
    test("describes its input to the model", () => {
      const { parameters } = tool({ name: "refund", schema, execute() {} });
      assert.deepEqual([parameters.type, parameters.required, parameters.$schema], ["object", ["order"], undefined]);
      assert.equal(parameters.properties.dollars.type, "number");
    });

    test("sends bad arguments back with their place, and is given what the schema made of good ones", async () => {
      const refund = tool({ name: "refund", schema, execute: (args) => args });
      const script = [calling("refund", { order: { id: 7 } }), calling("refund", '{"order":{"id":"7"}}')];
      const [bad, good] = toolResults(await teamWith(script, [refund]).run({ task: "Go" }));
      assert.equal(bad.isError, true);
      assert.match(bad.content, /order\.id: .*string/);
      assert.deepEqual(good.content, { order: { id: "7" }, dollars: 50 });
    });

    for (const needsApproval of [true, ({ dollars }) => dollars > 20]) {
      test(`asks approval only for valid arguments, by a ${typeof needsApproval}`, async () => {
        const refund = tool({ name: "refund", schema, needsApproval, execute: assert.fail });
        const team = teamWith([calling("refund", {}), calling("refund", { order: { id: "7" } })], [refund]);
        const result = await team.run({ task: "Go" });
        assert.match(toolResults(result)[0].content, /not valid/);
        assert.deepEqual(result.approvals[0].arguments, { order: { id: "7" } });
      });
    }
  });
}

test("a schema may check asynchronously", async () => {
  const schema = z.object({ id: z.string().refine(async (id) => id === "7", "No such order") });
  const find = tool({ name: "find", schema, execute: () => "Found" });
  const result = await teamWith([calling("find", { id: "8" }), calling("find", { id: "7" })], [find]).run({
    task: "Go",
  });
  assert.deepEqual(
    toolResults(result).map(({ content }) => content),
    ["The arguments are not valid. id: No such order", "Found"],
  );
});

test("a schema that gives no JSON Schema is refused, with a way to get one", () => {
  for (const schema of [v.object({}), { type: "object" }, null]) {
    assert.throws(() => tool({ name: "find", schema, execute() {} }), {
      path: "schema",
      message: /toStandardJsonSchema/,
    });
  }
});

test("a schema types the arguments, and a message narrows on its type", () => {
  const options = ["--ignoreConfig", "--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
  const tsc = ["node_modules/typescript/bin/tsc", ...options, "tests/fixtures/types/team.ts"];
  assert.equal(execFileSync(process.execPath, tsc, { cwd: root, encoding: "utf8" }), "");
});
