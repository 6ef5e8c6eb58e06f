/** `monitoredFetch` in each protocol, through the provider's own client. The models are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  CostTermination,
  FunctionCallTermination,
  IdleTermination,
  LoopTermination,
  MarkerTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TimeoutTermination,
  TokenUsageTermination,
} from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";
import { monitoredFetch } from "haltwise/fetch";
import { verdict, virtualTime } from "../support/monitor.js";
import { API_KEY, CLIENTS } from "../support/protocol-clients.js";
import { eventsOf, post, provider, streamOf, wholeOf } from "../support/protocol-wire.js";

const look = (id, path = "/é") => ({ id, name: "look", json: ['{"path":', `"${path}`, '"}'] });
const words = (count) => Array(count).fill(" word");
const capOf = (body) => body.max_tokens ?? body.max_output_tokens ?? body.generationConfig?.maxOutputTokens;
const toolChoiceOf = (body) =>
  body.tool_choice?.type ?? body.tool_choice ?? body.toolConfig?.functionCallingConfig.mode;
const failure = (status, message) => () =>
  Response.json({ error: { message } }, { status, headers: { "retry-after-ms": "1" } });

for (const [protocol, open] of Object.entries(CLIENTS)) {
  function setUp(policy, replies, { settings, ...options } = {}) {
    const [monitor, fetch, events] = [policy.start(settings), provider(protocol, ...replies), []];
    monitor.subscribe((event) => events.push(event));
    const ask = open(monitoredFetch(monitor, { fetch, ...options }));
    const of = (type) => events.filter((event) => event.type === type);
    return { monitor, ask, requests: fetch.requests, events, of };
  }

  /** Runs `check` with the reply's bytes cut in two at each offset. */
  async function atEveryOffset(reply, stream, policy, check) {
    const body = stream ? eventsOf(protocol, reply).join("") : JSON.stringify(wholeOf(protocol, reply));
    for (let splitAt = 0; splitAt <= Buffer.byteLength(body); splitAt++) {
      const monitor = policy.start();
      const served = provider(protocol, { ...reply, splitAt });
      const fetch = monitoredFetch(monitor, { fetch: served });
      check(await open(fetch)({ stream }), monitor, served.requests[0]);
    }
  }

  for (const stream of [true, false]) {
    describe(`${protocol}, ${stream ? "streamed" : "whole"}`, () => {
      test("text and a call reach the client and the monitor, wherever the bytes are split", async () => {
        const reply = { text: ["Hé", "😀"], calls: [look("1")] };
        await atEveryOffset(reply, stream, new MaxStepTermination(5), (answer, monitor) => {
          assert.deepEqual(answer, { text: "Hé😀", calls: [["look", { path: "/é" }]] });
          assert.deepEqual([monitor.usage.inputTokens, monitor.usage.outputTokens], [10, 5]);
        });
      });

      test("a loop of tools is one step for each request, and ends with a 402 that is not retried", async () => {
        const { monitor, ask, requests, of, events } = setUp(new MaxStepTermination(2), [{ calls: [look("1")] }]);
        await ask({ stream });
        assert.equal((await ask({ stream, results: ["first"] })).calls.length, 1, "the last step's tools may run");
        await assert.rejects(ask({ stream, results: ["second"] }), (error) => {
          assert.ok(error.message.includes(monitor.stop.reason), error.message);
          return error.status === 402;
        });
        assert.deepEqual([verdict(monitor.stop), requests.length], ["limit by maxSteps", 2]);
        const results = of("messages").flatMap(({ messages }) => messages.flatMap(({ results = [] }) => results));
        assert.deepEqual(
          results.map(({ name, content }) => [name, content.output ?? content]),
          [
            ["look", "first"],
            ["look", "second"],
          ],
        );
        assert.ok(!JSON.stringify([events, monitor.stop, monitor.snapshot()]).includes(API_KEY));
      });

      test("a finishing tool's result stops the run", async () => {
        const { monitor, ask, requests } = setUp(new FunctionCallTermination("look"), [{ calls: [look("1")] }]);
        await ask({ stream });
        await assert.rejects(ask({ stream, results: ["ok"] }), { status: 402 });
        assert.deepEqual([verdict(monitor.stop), requests.length], ["completed by functionCall", 1]);
      });

      test("calls past a limit never reach the client, and the others do", async () => {
        const reply = { reasoning: ["Hm."], calls: [look("1", "a"), look("2", "b"), look("3", "c")] };
        const { monitor, ask } = setUp(new MaxToolCallTermination(2), [reply]);
        assert.deepEqual((await ask({ stream })).calls, [
          ["look", { path: "a" }],
          ["look", { path: "b" }],
        ]);
        await assert.rejects(ask({ stream, results: ["a", "b"] }), { status: 402 });
        assert.equal(verdict(monitor.stop), "limit by maxToolCalls");
      });

      test("a refused call may come before one that runs", async () => {
        const reply = { calls: [look("1", "a"), look("2", "b"), { ...look("3", "c"), name: "note" }] };
        const { ask } = setUp(new MaxToolCallTermination(1, { tools: ["look"] }), [reply]);
        assert.deepEqual((await ask({ stream })).calls, [
          ["look", { path: "a" }],
          ["note", { path: "c" }],
        ]);
      });

      test("a call that the cap cut is dropped, and words take its place", async () => {
        const reply = { calls: [{ id: "1", name: "look", json: ['{"path":"/data/ol'] }], isCapped: true };
        const { monitor, ask } = setUp(new MaxStepTermination(5), [reply]);
        const { text, calls } = await ask({ stream });
        assert.deepEqual(calls, []);
        assert.match(text, /cut short/);
        assert.equal((await monitor.tryComplete()).stop.outcome, "limit");
      });

      test("the wrap-up asks for an answer with no tools, and its calls are dropped", async () => {
        const replies = [{ calls: [look("1")] }, { text: ["Best guess."], calls: [look("2")] }];
        const { monitor, ask, requests } = setUp(new MaxStepTermination(2), replies, { wrapUp: "Finish now." });
        await ask({ stream });
        assert.deepEqual(await ask({ stream, results: ["x"] }), { text: "Best guess.", calls: [] });
        const asked = requests.map(({ body }) => [JSON.stringify(body).includes("Finish now."), toolChoiceOf(body)]);
        assert.deepEqual(asked, [
          [false, undefined],
          [true, protocol === "gemini" ? "NONE" : "none"],
        ]);
        assert.equal(verdict(monitor.stop), "limit by maxSteps");
      });

      test("a loop is first told of, and then stopped", async () => {
        const { monitor, ask, requests } = setUp(new LoopTermination(), [{ calls: [look("1")] }]);
        await ask({ stream });
        await assert.rejects(
          async () => {
            for (;;) await ask({ stream, results: ["the same"] });
          },
          { status: 402 },
        );
        assert.equal(monitor.stop.causes[0].condition, "loop");
        const warned = requests.map(({ body }) => /repeat/i.test(JSON.stringify(body)));
        assert.equal(warned.filter(Boolean).length, 1);
      });

      test("a rejection by verify goes to the model with the next request", async () => {
        const settings = { verify: ({ answer }) => answer === "Four." || "Count again." };
        const replies = [{ text: ["Five.\n\nDONE"] }, { text: ["Four.\n\nDONE"] }];
        const { monitor, ask, requests } = setUp(new MarkerTermination("DONE"), replies, { settings });
        await ask({ stream });
        assert.equal(monitor.stop, null);
        await ask({ stream });
        assert.match(JSON.stringify(requests[1].body), /Count again\./);
        assert.equal(verdict(monitor.stop), "completed by marker");
      });

      test("a call is priced, and paid from a budget", async () => {
        const account = new Budget({ name: "b", store: memoryStore(), maxCalls: 1 }).for("ada");
        const settings = { budgets: [account], pricing: { m: { input: 1000, output: 2000 } } };
        const { monitor, ask, requests } = setUp(new CostTermination(1), [{ text: ["Hi"] }], { settings });
        await ask({ stream });
        assert.deepEqual((await account.read()).spent, { cost: 0.02, tokens: 15, calls: 1 });
        assert.ok(capOf(requests[0].body) < 500, "the cap is what the money buys");
        await assert.rejects(ask({ stream }), { status: 402 });
        assert.equal(verdict(monitor.stop), "limit by budget");
      });

      test("a retry by the SDK is no step, and costs nothing", async () => {
        const { monitor, ask, of } = setUp(new MaxStepTermination(1), [failure(503, "Busy"), { text: ["Hi"] }]);
        assert.equal((await ask({ stream })).text, "Hi");
        assert.deepEqual(
          of("call-end").map(({ ending }) => ending),
          ["failed", "finished"],
        );
        assert.equal(monitor.usage.inputTokens, 10);
        assert.equal((await monitor.tryComplete()).stop.outcome, "completed");
      });

      test("a cap of ours that is refused is lowered, and stays so", async () => {
        const tooLarge = failure(400, "max_tokens is too large: this model supports at most 4096 completion tokens");
        const reply = (body) => (capOf(body) > 4096 ? tooLarge() : { text: ["Hi"] });
        const { ask, requests } = setUp(new TokenUsageTermination({ maxOutputTokens: 50_000 }), [reply]);
        await ask({ stream });
        await ask({ stream });
        assert.deepEqual(
          requests.map(({ body }) => capOf(body)),
          [50_000, 4096, 4096],
        );
      });

      test("a response with no usage is charged by estimate", async () => {
        const { monitor, ask } = setUp(new MaxStepTermination(5), [{ text: words(40), usage: null }]);
        await ask({ stream });
        const { inputTokens, outputTokens, estimated } = monitor.usage;
        assert.ok(estimated && inputTokens > 0 && Math.abs(outputTokens - 40) < 10, JSON.stringify(monitor.usage));
      });

      test("a deadline ends a request that is never answered", async (t) => {
        const time = virtualTime(t);
        const { monitor, ask, requests } = setUp(new TimeoutTermination(5), [() => new Promise(() => {})]);
        const refused = assert.rejects(ask({ stream }), { status: 402 });
        while (!requests.length) await time.pass(0);
        await time.pass(5);
        await refused;
        assert.deepEqual([verdict(monitor.stop), requests[0].signal.aborted], ["limit by timeout", true]);
      });
    });
  }

  describe(`${protocol}, in mid-stream`, () => {
    test("a limit in a call's arguments leaves the text and no call, wherever the bytes are split", async () => {
      const reply = { text: ["Hé", "😀"], calls: [look("1", words(30).join(""))] };
      await atEveryOffset(
        reply,
        true,
        new TokenUsageTermination({ maxOutputTokens: 20 }),
        (answer, monitor, request) => {
          assert.deepEqual(answer, { text: "Hé😀", calls: [] });
          assert.deepEqual([verdict(monitor.stop), request.signal.aborted], ["limit by tokenUsage", true]);
        },
      );
    });

    test("a limit in the text leaves the text so far", async () => {
      const { monitor, ask, of } = setUp(new TokenUsageTermination({ maxOutputTokens: 20 }), [{ text: words(99) }]);
      const { text } = await ask({ stream: true });
      assert.equal(
        text,
        of("delta")
          .map((delta) => delta.text)
          .join(""),
      );
      assert.ok(text.length > 50 && text.length < 150, text);
      assert.deepEqual([verdict(monitor.stop), of("call-end")[0].ending], ["limit by tokenUsage", "cut"]);
      assert.ok(monitor.usage.estimated && monitor.usage.inputTokens > 0 && monitor.usage.outputTokens < 25);
    });

    test("after any number of events, a stop gives the client some text and no call", async (t) => {
      const time = virtualTime(t);
      const reply = { reasoning: ["Hm."], text: ["One", " two"], calls: [look("1"), look("2")], end: "hang" };
      // Gemini has no last event, so only the end of its body ends a response.
      const count = eventsOf(protocol, reply).length + (protocol === "gemini" ? 1 : 0);
      for (let upTo = 0; upTo < count; upTo++) {
        const { monitor, ask, of } = setUp(new IdleTermination(5), [{ ...reply, upTo }]);
        const answer = ask({ stream: true });
        await time.pass(5);
        const said = of("delta")
          .flatMap(({ kind, text }) => (kind === "text" ? text : []))
          .join("");
        assert.deepEqual(
          await answer,
          { text: said || `[Stopped: ${monitor.stop.reason}]`, calls: [] },
          `${upTo} events`,
        );
      }
    });

    test("a body that stops or breaks gives the client no part of a call, and the call fails", async () => {
      const reply = { text: ["Hi"], calls: [look("1", "secret")] };
      const upTo = eventsOf(protocol, reply).findIndex((event) => event.includes("secret")) + 1;
      for (const end of ["close", "break"]) {
        const monitor = new MaxStepTermination(1).start();
        const { body } = await post(
          monitoredFetch(monitor, { fetch: provider(protocol, { ...reply, upTo, end }) }),
          protocol,
        );
        let [text, error] = [""];
        try {
          for await (const bytes of body) text += Buffer.from(bytes);
        } catch (thrown) {
          error = thrown.message;
        }
        assert.ok(text.includes('"Hi"') && !/look|secret/.test(text), text);
        assert.equal(error, end === "break" ? "terminated" : undefined);
        assert.ok(monitor.usage.outputTokens > 0 && monitor.remaining().steps === 1);
      }
    });

    test("when nothing fires the client gets the provider's bytes and headers, however they are split", async () => {
      const reply = { reasoning: ["Hm."], text: ["Hé", "😀 ["], calls: [look("1")] };
      const bytes = Buffer.from(`\ufeff: hello\n\n${eventsOf(protocol, reply).join(": ping\n\n")}\n`);
      for (const size of [1, 2, 3, 7, 100, bytes.length]) {
        const reads = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        const monitor = new MaxStepTermination(5).start();
        const messages = [];
        monitor.subscribe((event) => messages.push(...(event.messages ?? [])));
        const fetch = monitoredFetch(monitor, { fetch: async () => streamOf(reads) });
        const response = await post(fetch, protocol, { stream_options: { include_usage: true } });
        assert.equal(response.headers.get("x-request-id"), "scripted");
        assert.deepEqual(Buffer.from(await response.arrayBuffer()), bytes);
        assert.deepEqual(
          messages.map(({ type, content }) => [type, content]),
          [
            ["reasoning", "Hm."],
            ["tool-call", "Hé😀 ["],
          ],
        );
      }
    });

    test("text reaches the client while the provider is still writing", async () => {
      const monitor = new MaxStepTermination(5).start();
      const upTo = eventsOf(protocol, { text: ["Early"] }).findIndex((event) => event.includes("Early")) + 1;
      const fetch = provider(protocol, { text: ["Early"], upTo, end: "hang" });
      const { body } = await post(monitoredFetch(monitor, { fetch }), protocol);
      for await (const bytes of body) if (Buffer.from(bytes).includes("Early")) break;
      await setImmediate();
      assert.ok(fetch.requests[0].signal.aborted, "leaving the loop closes the connection");
      assert.ok(monitor.stop === null && monitor.usage.outputTokens > 0);
    });
  });
}
