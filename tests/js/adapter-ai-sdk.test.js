/** What is particular to the AI SDK. The scenarios that every adapter passes are in adapters.test.js. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  CostTermination,
  FunctionalTermination,
  FunctionCallTermination,
  LoopTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TimeoutTermination,
  TokenUsageTermination,
  ToolErrorTermination,
} from "haltwise";
import { withMonitor } from "haltwise/ai-sdk";
import { z } from "zod";
import { AI_SDKS, aiSdkModel, never } from "../support/framework-models.js";
import { aiSdkTools } from "../support/frameworks.js";

const working = (index) => ({ calls: [["search", { page: index }]] });

for (const [version, sdk] of Object.entries(AI_SDKS)) {
  for (const method of ["generateText", "streamText"]) {
    describe(`AI SDK ${version}, ${method}`, () => {
      const tools = aiSdkTools(sdk, { search: ({ page }) => `page ${page}` });

      /** The steps of a call, or its first error. */
      async function call(monitor, options, settings) {
        const result = await sdk[method](
          withMonitor(monitor, { prompt: "Go.", tools, onError() {}, ...options }, settings),
        );
        for await (const part of result.fullStream ?? []) if (part.type === "error") throw part.error;
        return result.steps;
      }

      test("the caller's callbacks run, and see the stop", async () => {
        const monitor = new MaxStepTermination(5).start();
        const { model, requests } = aiSdkModel(sdk, [working(0), { text: "Done." }]);
        const log = [];
        const names = version === "7" ? ["onStepEnd", "onEnd"] : ["onStepFinish", "onFinish"];
        await call(monitor, {
          model,
          prepareStep: ({ stepNumber }) => ({ system: `Step ${stepNumber}` }),
          [names[0]]: () => log.push(monitor.usage.outputTokens),
          [names[1]]: () => log.push(monitor.stop.outcome),
        });
        assert.deepEqual(log, [5, 10, "completed"]);
        assert.match(requests[1].prompt, /Step 1/);
      });

      test("the caller's stopWhen still ends the call", async () => {
        const monitor = new MaxStepTermination(5).start();
        const steps = await call(monitor, { ...aiSdkModel(sdk, working), stopWhen: [() => false, sdk.stepCountIs(2)] });
        assert.deepEqual([steps.length, monitor.stop.outcome], [2, "completed"]);
      });

      test("verify hears the caller's stopWhen, and may send the model on", async () => {
        let asked = 0;
        const monitor = new MaxStepTermination(5).start({ verify: () => ++asked > 1 || "Look further." });
        const { model, requests } = aiSdkModel(sdk, working);
        const steps = await call(monitor, { model, stopWhen: sdk.hasToolCall("search") });
        assert.deepEqual([steps.length, monitor.stop.outcome], [2, "completed"]);
        assert.match(requests[1].prompt, /Look further/);
      });

      test("a rejection gets past the caller's rules for tools, and the model never sees its tool", async () => {
        const approval = version === "7" ? [{ toolApproval: () => "user-approval" }] : [];
        for (const options of [
          { activeTools: ["search"] },
          { toolChoice: "none" },
          { tools: undefined },
          ...approval,
        ]) {
          const monitor = new MaxStepTermination(5)
            .or(new MaxToolCallTermination(1))
            .start({ verify: ({ answer }) => answer === "4" || "No." });
          const { model, requests } = aiSdkModel(sdk, [{ text: "5" }, { text: "4" }]);
          const steps = await call(monitor, { model, ...options });
          assert.deepEqual([steps.at(-1).text, monitor.stop.outcome], ["4", "completed"]);
          assert.doesNotMatch(JSON.stringify(requests), /haltwise/);
          assert.equal(requests[1].toolsOff, options.toolChoice === "none");
        }
      });

      test("a structured answer that the SDK cannot parse is not completion", async () => {
        const output = sdk.Output.object({ schema: z.object({ n: z.number() }) });
        for (const [text, outcome] of [
          ['{"n":42}', "completed"],
          ['{"n":"many"}', "error"],
        ]) {
          const monitor = new MaxStepTermination(5).start();
          await call(monitor, { ...aiSdkModel(sdk, [{ text }]), output }).catch((error) =>
            assert.match(error.name, /NoObject/),
          );
          assert.equal(monitor.stop.outcome, outcome);
        }
      });

      /** The steps of one call of an agent. */
      async function ask(agent) {
        const result = await agent[method === "streamText" ? "stream" : "generate"]({ prompt: "Go." });
        for await (const part of result.fullStream ?? []) if (part.type === "error") throw part.error;
        return result.steps;
      }

      test("a ToolLoopAgent gets a monitor for each call in prepareCall", async () => {
        for (const [script, settings, count, outcome] of [
          [working, {}, 25, "limit"],
          [[{ text: "Hello." }], {}, 1, "completed"],
          [working, { stopWhen: sdk.stepCountIs(3) }, 3, "completed"],
          [working, { stopWhen: sdk.stepCountIs(20) }, 20, "completed"],
        ]) {
          let monitor;
          const prepareCall = (options) => {
            monitor = new MaxStepTermination(25).start();
            return withMonitor(monitor, options);
          };
          const agent = new sdk.ToolLoopAgent({
            model: aiSdkModel(sdk, script).model,
            tools,
            ...settings,
            prepareCall,
          });
          for (const _ of [1, 2])
            assert.deepEqual([(await ask(agent)).length, monitor.stop?.outcome], [count, outcome]);
        }
      });

      test("a ToolLoopAgent that is built on one monitor works once, and then says why not", async (t) => {
        t.mock.method(console, "error", () => {});
        const monitor = new MaxStepTermination(25).start();
        const agent = new sdk.ToolLoopAgent(withMonitor(monitor, { model: aiSdkModel(sdk, working).model, tools }));
        assert.deepEqual([(await ask(agent)).length, monitor.stop.outcome], [25, "limit"]);
        await assert.rejects(ask(agent), /serves one call/);
      });

      test("the caller's signal aborts as it always does, and cancels the monitor", async () => {
        for (const during of ["model", "tool"]) {
          const [monitor, controller] = [new TimeoutTermination(600).start(), new AbortController()];
          const abort = () => never(controller.abort());
          const { model, requests } = aiSdkModel(sdk, [during === "model" ? { after: abort } : working(0)]);
          let isReported = false;
          const report = () => {
            isReported = true;
          };
          const options = { model, tools: aiSdkTools(sdk, { search: abort }), abortSignal: controller.signal };
          await call(monitor, { ...options, onAbort: report }).catch(
            (error) => error.name === "AbortError" && report(),
          );
          assert.deepEqual([isReported, monitor.stop.outcome, requests.length], [true, "cancelled", 1], during);
        }
      });

      test("a model that prepareStep picks is monitored, by name too", async (t) => {
        const monitor = new MaxStepTermination(2).start();
        const [first, second] = [aiSdkModel(sdk, working), aiSdkModel(sdk, working)];
        globalThis.AI_SDK_DEFAULT_PROVIDER = { languageModel: () => second.model };
        t.after(() => delete globalThis.AI_SDK_DEFAULT_PROVIDER);
        await call(monitor, {
          model: first.model,
          prepareStep: ({ stepNumber }) => (stepNumber ? { model: "other" } : {}),
        });
        assert.deepEqual([first.requests.length, second.requests.length, monitor.stop.outcome], [1, 1, "limit"]);
      });

      test("a stop or a wrap-up is a result even where a tool call is required", async () => {
        const monitor = new MaxStepTermination(5).start();
        const cut = aiSdkModel(sdk, [working(0), { after: () => never(monitor.cancel()) }]);
        assert.equal((await call(monitor, { model: cut.model, toolChoice: "required" })).length, 2);
        const { model } = aiSdkModel(sdk, [{ text: "Done." }]);
        const steps = await call(
          new MaxStepTermination(1).start(),
          { model, toolChoice: "required" },
          { wrapUp: true },
        );
        assert.equal(steps[0].text, "Done.");
      });

      test("a large budget sends no cap, and never raises the caller's", async () => {
        const capFor = async (limit, maxOutputTokens, provider) => {
          const { model, requests } = aiSdkModel(sdk, [{ text: "Done." }]);
          if (provider) model.provider = provider;
          await call(new TokenUsageTermination({ maxOutputTokens: limit }).start(), { model, maxOutputTokens });
          return requests[0].cap;
        };
        assert.equal(await capFor(1e6), undefined);
        assert.equal(await capFor(1e6, 30_000), 30_000);
        assert.equal(await capFor(20_000, 30_000), 20_000);
        assert.equal(await capFor(5), 5);
        assert.equal(await capFor(5, undefined, "openai.responses"), 16);
      });

      test("usage names the model, so a cost limit finds its price, for an estimate too", async () => {
        for (const usage of [[10, 5], null]) {
          const { model } = aiSdkModel(sdk, (index) => ({ ...working(index), usage }));
          const monitor = new CostTermination(1, {
            prices: { [model.modelId]: { input: 2000, output: 2000 } },
          }).start();
          await call(monitor, { model });
          assert.deepEqual([monitor.stop.causes[0].condition, monitor.stop.outcome], ["cost", "limit"]);
          assert.ok(monitor.usage.cost > 0.5 && monitor.usage.cost <= 1, `$${monitor.usage.cost}`);
        }
      });

      const busy = (wait) =>
        new sdk.APICallError({ message: "Busy", statusCode: 429, responseHeaders: { "retry-after-ms": `${wait}` } });
      const failing = (model, fail) => {
        const name = method === "streamText" ? "doStream" : "doGenerate";
        const original = model[name];
        let attempts = 0;
        model[name] = async (params) => fail(attempts++) ?? original(params);
        return { model, attempts: () => attempts };
      };

      test("an error that is retried does not end the run, and the last one does", async () => {
        for (const [failures, outcome, attempts] of [
          [2, "completed", 3],
          [9, "error", 3],
        ]) {
          const monitor = new MaxStepTermination(5).start();
          const flaky = failing(aiSdkModel(sdk, [{ text: "Done." }]).model, (index) =>
            index < failures ? Promise.reject(busy(1)) : undefined,
          );
          await call(monitor, { model: flaky.model }).catch(() => {});
          assert.deepEqual([monitor.stop.outcome, flaky.attempts()], [outcome, attempts]);
        }
      });

      test("a stop ends the wait before a retry", { timeout: 30_000 }, async () => {
        const monitor = new MaxStepTermination(5).start();
        const flaky = failing(aiSdkModel(sdk, working).model, () => {
          setImmediate(() => monitor.cancel());
          return Promise.reject(busy(59_000));
        });
        await call(monitor, { model: flaky.model });
        assert.deepEqual([monitor.stop.outcome, flaky.attempts()], ["cancelled", 1]);
      });

      test("what the caller's prepareStep throws ends the monitor", async () => {
        const monitor = new MaxStepTermination(5).start();
        const prepareStep = () => Promise.reject(new Error("No plan"));
        await assert.rejects(call(monitor, { ...aiSdkModel(sdk, working), prepareStep }), /No plan/);
        assert.deepEqual([monitor.stop.outcome, monitor.stop.reason], ["error", "The run failed with an error"]);
      });

      test("calls to a tool that does not exist count as failures", async () => {
        const monitor = new ToolErrorTermination(2).start();
        const steps = await call(monitor, aiSdkModel(sdk, [{ calls: [["missing"]] }]));
        assert.deepEqual([steps.length, monitor.stop.outcome], [2, "stuck"]);
      });

      test("a tool may stream its output, and is left at a stop", async () => {
        const monitor = new MaxStepTermination(5).start();
        async function* search({ page }) {
          yield "looking";
          if (page === 1) await never(monitor.cancel());
          yield "found";
        }
        const steps = await call(monitor, { ...aiSdkModel(sdk, working), tools: aiSdkTools(sdk, { search }) });
        assert.deepEqual(
          steps.map(({ content }) => content.at(-1).output ?? content.at(-1).type),
          ["found", "tool-error"],
        );
      });

      test("a call that needs approval is a handoff, and its result counts when the run resumes", async () => {
        const policy = new FunctionCallTermination("search");
        const { model, requests } = aiSdkModel(sdk, working);
        const options = { model, tools: { search: { ...tools.search, needsApproval: true } } };
        const first = policy.start();
        const [step] = await call(first, options);
        assert.equal(first.stop.outcome, "handoff");

        const { approvalId } = step.content.find(({ type }) => type === "tool-approval-request");
        const approval = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
        const messages = [{ role: "user", content: "Go." }, ...step.response.messages, approval];
        const second = policy.start({ snapshot: first.snapshot() });
        await call(second, { ...options, prompt: undefined, messages });
        assert.deepEqual([second.stop.outcome, requests.length], ["completed", 1]);
      });

      /** Asks for approval of the reply's calls, approves them all, and resumes from the snapshot. */
      async function approve(policy, reply, search, more) {
        const { model, requests } = aiSdkModel(sdk, [reply]);
        const options = {
          model,
          tools: { search: { ...aiSdkTools(sdk, { search }).search, needsApproval: () => true } },
        };
        const first = policy.start();
        const [step] = await call(first, options);
        const content = step.content
          .filter(({ type }) => type === "tool-approval-request")
          .map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }));
        const messages = [{ role: "user", content: "Go." }, ...step.response.messages, { role: "tool", content }];
        const monitor = policy.start({ snapshot: first.snapshot() });
        const resumed = { ...options, messages, onError() {}, ...more };
        const result = await sdk[method](withMonitor(monitor, resumed));
        const [answers] = (await result.responseMessages) ?? (await result.response).messages;
        const outputs = answers.content.map(({ output }) => output.value.replace(/^Error: /, "")).sort();
        return { monitor, resumed, calls: requests.length, outputs };
      }

      test("an approved call that reached the limit runs once, and no model call follows", async () => {
        for (const policy of [new MaxStepTermination(1), new MaxToolCallTermination(1)]) {
          let runs = 0;
          const { monitor, resumed, calls, outputs } = await approve(policy, working(0), () => sleep(70, `${++runs}`));
          assert.deepEqual([monitor.stop.outcome, calls, outputs], ["limit", 1, ["1"]]);
          await call(policy.start({ snapshot: monitor.snapshot() }), { ...resumed, prompt: undefined });
          assert.equal(runs, 1);
        }
      });

      test("an approved call does not run beyond the limit, or after another stop", async () => {
        const reply = { calls: [...working(0).calls, ...working(1).calls] };
        const over = await approve(new MaxToolCallTermination(1), reply, ({ page }) => `page ${page}`);
        assert.deepEqual(over.outputs, ["Not run: the limit on tool calls has been reached.", "page 0"]);
        const policy = new MaxStepTermination(1).or(new TokenUsageTermination({ maxOutputTokens: 5 }));
        const spent = await approve(policy, working(0), () => "paid");
        assert.deepEqual(spent.outputs, ["Not run: the run has stopped."]);
      });

      test("the caller's signal ends the wait for an approved call at the limit", async () => {
        const controller = new AbortController();
        const hang = () => never(controller.abort());
        const more = { abortSignal: controller.signal };
        await assert.rejects(approve(new MaxStepTermination(1), working(0), hang, more), { name: "AbortError" });
      });

      test("a deadline ends the wait for a hung callback", async (t) => {
        const inTool = (name) => (hang) => ({ tools: { search: { ...tools.search, [name]: hang } } });
        const inOptions = (name) => (hang) => ({ [name]: hang });
        const broken = (name) => (hang) => ({ [name]: hang, ...aiSdkModel(sdk, [{ calls: [["missing"]] }]) });
        const cases = {
          needsApproval: inTool,
          onInputAvailable: inTool,
          onStepFinish: inOptions,
          experimental_onToolCallStart: inOptions,
          experimental_repairToolCall: broken,
          ...(version === "7" && { repairToolCall: broken, onStepEnd: inOptions, toolApproval: inOptions }),
        };
        for (const [name, place] of Object.entries(cases)) {
          await t.test(name, async () => {
            const monitor = new TimeoutTermination(0.03).start();
            monitor.pause();
            const options = place(name)(() => never(monitor.resume()));
            const steps = await call(monitor, { ...aiSdkModel(sdk, working), ...options });
            assert.deepEqual([monitor.stop.causes[0].condition, steps.length], ["timeout", 1]);
          });
        }
      });

      test("a callback that begins after the stop is waited for", async () => {
        const monitor = new MaxStepTermination(5).start();
        const log = [];
        await call(monitor, {
          ...aiSdkModel(sdk, [{ after: () => never(monitor.cancel()) }]),
          onStepFinish: () => sleep(70).then(() => log.push("saved")),
          onFinish: () => log.push("finished"),
        });
        assert.deepEqual(log, ["saved", "finished"]);
      });

      test("a tool may be an instance of a class, or frozen", async () => {
        class Search {
          #name = "Search";
          inputSchema = tools.search.inputSchema;
          get description() {
            return this.#name;
          }
          needsApproval() {
            return !this.#name;
          }
          execute() {
            return this.#name;
          }
          toModelOutput({ output }) {
            return { type: "text", value: `${output} by ${this.#name}` };
          }
        }
        const { model, requests } = aiSdkModel(sdk, working);
        await call(new MaxStepTermination(2).start(), { model, tools: { search: Object.freeze(new Search()) } });
        assert.equal(requests[0].tools[0].description, "Search");
        assert.match(requests[1].prompt, /Search by Search/);
      });

      test("a response that finishes as an error ends the run as one, and its usage counts", async () => {
        const monitor = new MaxStepTermination(1).start();
        await call(monitor, aiSdkModel(sdk, [{ text: "Half", finish: "error" }]));
        assert.deepEqual([monitor.stop.outcome, monitor.usage], ["error", { inputTokens: 10, outputTokens: 5 }]);
      });

      test("the SDK's own timeout is an error", async () => {
        const monitor = new TimeoutTermination(600).start();
        const wait = ({ abortSignal: signal }) => sleep(600_000, null, { signal }).catch(() => signal.throwIfAborted());
        await call(monitor, { model: new sdk.Mock({ doGenerate: wait, doStream: wait }), timeout: 20 }).catch(() => {});
        assert.equal(monitor.stop.outcome, "error");
      });

      test("results from the client count once, so a loop is caught across requests", async () => {
        const results = [];
        const note = (messages) => void results.push(...messages.flatMap((message) => message.results ?? []));
        const policy = new LoopTermination({ repeats: 3 }).or(new FunctionalTermination(note));
        const { model, requests } = aiSdkModel(sdk, [{ calls: [["search", { page: 0 }], ["read"]] }]);
        const options = {
          model,
          tools: { ...tools, read: { inputSchema: tools.search.inputSchema } },
          prompt: undefined,
        };
        const messages = [{ role: "user", content: "Go." }];
        let monitor;
        do {
          monitor = policy.start({ snapshot: monitor?.snapshot() });
          const [step] = await call(monitor, { ...options, messages });
          const { toolCallId } = step.toolCalls[1] ?? {};
          const result = {
            type: "tool-result",
            toolCallId,
            toolName: "read",
            output: { type: "text", value: "Same." },
          };
          messages.push(...step.response.messages, { role: "tool", content: [result] });
        } while (monitor.stop.outcome === "handoff" && requests.length < 10);
        assert.deepEqual([monitor.stop.outcome, requests.length, results.length], ["stuck", 4, 8]);
      });

      test("results that were checked before a stop are not checked again on resuming", async () => {
        const policy = (max) => new MaxStepTermination(max).or(new ToolErrorTermination(2));
        const { model } = aiSdkModel(sdk, [{ calls: [["missing"]] }, { text: "Done." }]);
        const first = policy(1).start();
        const [step] = await call(first, { model });
        const second = policy(5).start({ snapshot: first.snapshot() });
        const messages = [{ role: "user", content: "Go." }, ...step.response.messages];
        await call(second, { model, prompt: undefined, messages });
        assert.deepEqual([first.stop.outcome, second.stop.outcome], ["limit", "completed"]);
      });
    });
  }
}

test("bad arguments are named", () => {
  const monitor = new MaxStepTermination(1).start();
  assert.throws(() => withMonitor(new MaxStepTermination(1), {}), { path: "monitor" });
  assert.throws(() => withMonitor(monitor), { path: "options" });
  assert.throws(() => withMonitor(monitor, {}, { wrapup: true }), { path: "settings.wrapup" });
});
