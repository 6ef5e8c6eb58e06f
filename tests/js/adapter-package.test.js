/** The adapters as entry points: their types, and their independence of the default entry. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/shell.js";
import { runIn } from "../support/tarball.js";

const tsc = (project) => runIn(root, join(root, "node_modules/.bin/tsc"), "--project", join("tests/types", project));

test("each framework's type inference is kept", () => tsc("tsconfig.json"));

test("so is that of AI SDK 7", () => tsc("tsconfig.ai7.json"));

test("a required adapter uses the framework that the app required, and takes an imported monitor", async () => {
  const code = `
    const { Agent, setDefaultOpenAIClient, setOpenAIAPI } = require("@openai/agents");
    const { runWithMonitor } = require("haltwise/openai-agents");
    const { OpenAI } = require("openai");
    const { scriptedFetch } = require("./tests/hosts/commonjs/scripted.js");
    setOpenAIAPI("chat_completions");
    setDefaultOpenAIClient(new OpenAI({ apiKey: "none", fetch: scriptedFetch(["Hi."]) }));
    import("haltwise").then(async ({ MaxStepTermination }) => {
      const monitor = new MaxStepTermination(5).start();
      const { finalOutput } = await runWithMonitor(monitor, new Agent({ name: "greeter" }), "Go.");
      console.log(finalOutput, monitor.stop.outcome);
    });`;
  assert.equal(await runIn(root, process.execPath, "--input-type=commonjs", "--eval", code), "Hi. completed");
});

test("an adapter works beside haltwise/slim", async () => {
  const code = `
    import { readFileSync } from "node:fs";
    import { generateText } from "ai";
    import { withMonitor } from "haltwise/ai-sdk";
    import { init, MaxStepTermination } from "haltwise/slim";
    import { AI_SDKS, aiSdkModel } from "./tests/support/framework-models.js";
    await init(readFileSync(new URL(import.meta.resolve("haltwise/engine.wasm"))));
    const monitor = new MaxStepTermination(1).start();
    await generateText(withMonitor(monitor, { model: aiSdkModel(AI_SDKS[6], [{ text: "Hi." }]).model, prompt: "Go." }));
    console.log(monitor.stop.outcome);`;
  assert.equal(await runIn(root, process.execPath, "--input-type=module", "--eval", code), "completed");
});
