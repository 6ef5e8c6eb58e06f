/** The AI SDK's adapter on a provider's stream that fails, stalls or is stopped part of the way through. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { IdleTermination, MaxStepTermination, TimeoutTermination, TokenUsageTermination } from "haltwise";
import { withMonitor } from "haltwise/ai-sdk";
import { AI_SDKS, aiSdkModel, never } from "../support/framework-models.js";
import { aiSdkTools } from "../support/frameworks.js";

const working = (index) => ({ calls: [["search", { page: index }]] });

for (const [version, sdk] of Object.entries(AI_SDKS)) {
  describe(`AI SDK ${version}, a provider's stream`, () => {
    const text = [
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "Let me look." },
    ];
    const call = { type: "tool-call", toolCallId: "1", toolName: "search", input: "{}" };
    const finish = (unified) => ({
      type: "finish",
      finishReason: { unified },
      usage: { inputTokens: { total: 10 }, outputTokens: { total: 5 } },
    });

    async function play(monitor, parts, options) {
      const model = new sdk.Mock({ doStream: async () => ({ stream: ReadableStream.from(parts()) }) });
      const tools = aiSdkTools(sdk, { search: () => assert.fail("the tool ran") });
      const result = sdk.streamText(withMonitor(monitor, { model, tools, prompt: "Go.", onError() {}, ...options }));
      const types = [];
      for await (const { type } of result.fullStream) types.push(type);
      return { types, result };
    }

    test("cut after a call, it leaves no call open and ends its text", async () => {
      const monitor = new MaxStepTermination(5).start();
      const { types, result } = await play(monitor, async function* () {
        yield* [...text, call];
        await never(setImmediate(() => monitor.cancel()));
      });
      assert.deepEqual(types, ["start", "start-step", "text-start", "text-delta", "text-end", "finish-step", "finish"]);
      assert.equal(await result.text, "Let me look.");
    });

    test("with an error inside, it ends the run as an error, whatever limit the step would have reached", async () => {
      const monitor = new MaxStepTermination(1).start();
      await play(monitor, () => [...text, { type: "error", error: new Error("Overloaded") }, finish("error")]);
      assert.deepEqual(
        [monitor.stop.outcome, monitor.stop.reason, monitor.usage.inputTokens],
        ["error", "The run failed with an error", 10],
      );
    });

    test("with an error and then silence, it ends on an estimate", async () => {
      const monitor = new MaxStepTermination(5).start();
      await play(monitor, async function* () {
        yield* [...text, { type: "error", error: new Error("Overloaded") }];
        await never();
      });
      assert.deepEqual([monitor.stop.outcome, monitor.usage.estimated, monitor.status().observed], ["error", true, 0]);
    });

    test("read slowly, it is not idle, though a timeout runs on and a silent model is idle", async () => {
      for (const [policy, silence, cause] of [
        [new IdleTermination(10), 0, "end"],
        [new IdleTermination(10), 11, "idle"],
        [new TimeoutTermination(10), 0, "timeout"],
      ]) {
        let now = 0;
        const monitor = policy.start({ clock: () => now });
        const after = () => {
          now += silence;
        };
        const { model } = aiSdkModel(sdk, [working(0), { text: "It is 42.", after }]);
        const tools = aiSdkTools(sdk, { search: () => "found" });
        // Each step's last part is a minute on its way to the reader.
        const slow = () =>
          new TransformStream({
            transform(part, out) {
              if (part.type === "finish-step") now += 60;
              out.enqueue(part);
            },
          });
        const onStepFinish = () => {
          now += 60;
        };
        const options = { model, tools, prompt: "Go.", experimental_transform: slow, onStepFinish };
        await sdk.streamText(withMonitor(monitor, options)).consumeStream();
        assert.equal(monitor.stop.causes[0].condition, cause);
      }
    });

    test("cut by the provider's own cap, it is not a completion", async () => {
      const monitor = new MaxStepTermination(5).start();
      await play(monitor, () => [...text, finish("length")]);
      assert.equal(monitor.stop.outcome, "limit");
    });

    test("endless, it is cut near a token limit", async () => {
      const monitor = new TokenUsageTermination({ maxOutputTokens: 100 }).start();
      await play(monitor, function* () {
        for (yield text[0]; ; ) yield { ...text[1], delta: " word" };
      });
      assert.equal(monitor.stop.outcome, "limit");
      assert.ok(Math.abs(monitor.usage.outputTokens - 100) <= 2, `${monitor.usage.outputTokens} tokens`);
    });

    test("it goes through the caller's transform", async () => {
      const shout = () =>
        new TransformStream({ transform: (part, out) => out.enqueue({ ...part, text: part.text?.toUpperCase() }) });
      const parts = () => [...text, finish("stop")];
      const { result } = await play(new MaxStepTermination(5).start(), parts, { experimental_transform: shout });
      assert.equal(await result.text, "LET ME LOOK.");
    });
  });
}
