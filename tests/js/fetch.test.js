/** What `monitoredFetch` makes of unusual requests and responses. The models are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  FunctionCallTermination,
  IdleTermination,
  MaxStepTermination,
  MaxToolCallTermination,
  TokenUsageTermination,
} from "haltwise";
import { monitoredFetch } from "haltwise/fetch";
import { chatServer } from "../support/chat-server.js";
import { refuses, verdict, virtualTime } from "../support/monitor.js";
import { API_KEY, CLIENTS } from "../support/protocol-clients.js";
import { eventsOf, post, provider, REQUESTS, streamOf, wholeOf } from "../support/protocol-wire.js";

const steps = new MaxStepTermination(5);
const tokens = (maxOutputTokens) => new TokenUsageTermination({ maxOutputTokens });
const look = (id) => ({ id, name: "look", json: [`{"path":"${id}"}`] });
const data = (event) => `event: ${event.type ?? "message"}\ndata: ${JSON.stringify(event)}\n\n`;
const hi = { text: ["Hi"] };

function setUp(policy, send) {
  const [monitor, events] = [policy.start(), []];
  monitor.subscribe((event) => events.push(event));
  const of = (type) => events.filter((event) => event.type === type);
  const endings = () => of("call-end").map(({ ending }) => ending);
  return { monitor, events, of, endings, fetch: monitoredFetch(monitor, { fetch: send }) };
}

test("bad arguments are named", () => {
  refuses(() => monitoredFetch(steps), "invalid_argument", "monitor");
  refuses(() => monitoredFetch(steps.start(), { fetch: 1 }), "invalid_argument", "fetch");
  refuses(() => monitoredFetch(steps.start(), { wrapup: true }), "invalid_argument", "wrapup");
});

describe("requests", () => {
  test("others pass untouched, also after the stop, and the first POST sends a warning that has no key", async () => {
    const [sent, response] = [[], new Response("ok")];
    const { monitor, fetch, events } = setUp(steps, async (...args) => sent.push(args) && response);
    const posted = (path, body) => [`http://127.0.0.1${path}?key=${API_KEY}`, { method: "POST", body }];
    const requests = [
      ["http://127.0.0.1/v1/chat/completions", undefined],
      posted("/v1/embeddings", '{"model":"m","input":"a"}'),
      posted("/v1/messages/count_tokens", '{"model":"m","messages":[]}'),
      posted("/v1/threads/1/messages", '{"role":"user","content":"a"}'),
      posted("/v1/chat/completions", "not JSON"),
      posted("/v1/responses", new FormData()),
    ];
    for (const [index, [url, init]] of requests.entries()) {
      assert.equal(await fetch(url, init), response);
      assert.ok(sent[index][0] === url && sent[index][1] === init);
      assert.equal(events.length, Math.min(index, 1));
    }
    assert.ok(events[0].type === "warning" && !JSON.stringify(events).includes(API_KEY));
    monitor.cancel();
    assert.equal(await fetch(...requests[1]), response);
  });

  test("a refusal has the outcome in a header, and the reason as its message", async () => {
    const { monitor, fetch } = setUp(steps, assert.fail);
    monitor.cancel("Enough");
    const response = await post(fetch, "chat");
    assert.deepEqual([response.status, response.headers.get("x-haltwise-stop")], [402, "cancelled"]);
    assert.equal((await response.json()).error.message, monitor.stop.reason);
  });

  test("a Request, a URL, bytes and a stream are read as a string is", async () => {
    const [url, fields] = REQUESTS.chat;
    const [body, headers] = [JSON.stringify(fields), { authorization: API_KEY }];
    const init = { method: "post", headers: { ...headers, "content-length": `${body.length}` }, duplex: "half" };
    const sent = [];
    const { fetch, endings } = setUp(tokens(100), async (...args) => {
      const request = new Request(...args);
      sent.push([
        Boolean((await request.json()).max_tokens),
        ...["authorization", "content-length"].map((name) => request.headers.get(name)),
      ]);
      return streamOf(eventsOf("chat", hi));
    });
    const bodies = [Buffer.from(body), new Blob([body]), new Blob([body]).stream()];
    for (const args of [
      [new Request(url, { ...init, body })],
      ...bodies.map((body) => [new URL(url), { ...init, body }]),
    ]) {
      await (await fetch(...args)).text();
    }
    assert.deepEqual(sent, Array(4).fill([true, API_KEY, null]));
    assert.deepEqual(endings(), Array(4).fill("finished"));
  });

  test("a signed body is never edited, and its response is still cut", async () => {
    const served = provider("chat", { text: Array(99).fill(" word") });
    const { monitor, fetch } = setUp(tokens(20), served);
    await (await post(fetch, "chat", {}, { headers: { authorization: "AWS4-HMAC-SHA256 Signature=1" } })).text();
    assert.equal(served.requests[0].init.body, JSON.stringify(REQUESTS.chat[1]));
    assert.equal(verdict(monitor.stop), "limit by tokenUsage");
  });

  test("Azure's, Vertex's and Bedrock's paths are known, and name the model", async () => {
    const claude = { anthropic_version: "v", messages: [], max_tokens: 9 };
    for (const [protocol, path, body, model] of [
      ["chat", "/openai/deployments/d/chat/completions?api-version=1", { model: "d", messages: [] }, "d"],
      ["gemini", "/publishers/google/models/g:generateContent", { contents: [] }, "g"],
      ["anthropic", "/publishers/anthropic/models/c@1:rawPredict", claude, "c@1"],
      ["anthropic", "/model/anthropic.c-v1%3A0/invoke", claude, "anthropic.c-v1:0"],
    ]) {
      const { monitor, fetch, of } = setUp(steps, provider(protocol, hi));
      await fetch(`http://127.0.0.1${path}`, { method: "POST", body: JSON.stringify(body) });
      assert.deepEqual([of("call-start")[0].model, monitor.usage.outputTokens], [model, 5]);
    }
  });

  test("a cap leaves room for thinking, and is shared among choices", async () => {
    const bodyOf = async (protocol, fields) => {
      const served = provider(protocol, hi);
      await (await post(setUp(tokens(4000), served).fetch, protocol, fields)).text();
      return served.requests[0].body;
    };
    const { max_tokens, thinking } = await bodyOf("anthropic", { thinking: { budget_tokens: 10_000 } });
    assert.deepEqual([max_tokens, thinking.budget_tokens], [4000, 2000]);
    assert.equal((await bodyOf("chat", { n: 4 })).max_tokens, 1000);
    assert.equal((await bodyOf("chat", { max_completion_tokens: 50 })).max_completion_tokens, 50);
  });

  test("usage that the client did not ask for is counted and kept from it, unless the server refuses to send it", async () => {
    const { monitor, fetch } = setUp(steps, provider("chat", hi));
    assert.equal(await (await post(fetch, "chat")).text(), eventsOf("chat", hi, {}).join(""));
    assert.equal(monitor.usage.inputTokens, 10);

    const refusal = () => Response.json({ error: "Unknown field: stream_options" }, { status: 400 });
    const strict = provider("chat", (body) => (body.stream_options ? refusal() : hi));
    const again = setUp(steps, strict);
    for (let turn = 0; turn < 2; turn++) assert.match(await (await post(again.fetch, "chat")).text(), /Hi/);
    assert.equal(strict.requests.length, 3);
  });

  test("conversations that run at once each end their own step", async () => {
    const served = provider("chat", { calls: [look("a")] }, { calls: [look("b")] }, hi);
    const { fetch, of } = setUp(steps, served);
    const [first, second] = [CLIENTS.chat(fetch), CLIENTS.chat(fetch)];
    await Promise.all([first(), second()]);
    await second({ results: ["B"] });
    await first({ results: ["A"] });
    const results = of("messages").flatMap(({ messages }) => messages.flatMap(({ results = [] }) => results));
    assert.equal(results.map(({ id, content }) => id + content).join(), "bB,aA");
  });

  test("a result that reports an error is a failure, and one that only mentions errors is not", async () => {
    const failures = ["Error: no", "TypeError: no", "Error executing tool look: no", '{"error":"no"}'];
    const successes = ["Error rate: 0%", "No error: all well", '{"error":null}', '{"errors":0}'];
    for (const result of [...failures, ...successes]) {
      const { monitor, fetch } = setUp(
        new FunctionCallTermination("look"),
        provider("chat", { calls: [look("a")] }, hi),
      );
      const ask = CLIENTS.chat(fetch);
      await ask();
      await ask({ results: [result] }).catch((error) => assert.equal(error.status, 402));
      assert.equal(monitor.stop?.outcome, failures.includes(result) ? undefined : "completed", result);
    }
  });
});

describe("responses", () => {
  test("a provider's error and a network's failure pass as they are, and are free", async () => {
    const [response, error] = [new Response("No such key", { status: 401 }), new TypeError("fetch failed")];
    const { monitor, fetch, endings } = setUp(
      steps,
      provider(
        "chat",
        () => response,
        () => Promise.reject(error),
      ),
    );
    assert.equal(await post(fetch, "chat"), response);
    await assert.rejects(post(fetch, "chat"), (thrown) => thrown === error);
    assert.deepEqual([endings(), monitor.usage.inputTokens, monitor.stop], [["failed", "failed"], 0, null]);
  });

  test("one that cannot be read passes, is charged by estimate, and sends a warning", async () => {
    const filler = "word ".repeat(80);
    for (const body of [`\0\0\x01${filler}`, `<html>${filler}`, `{"said":"${filler}"}`, data({ said: filler })]) {
      for (const stream of [true, false]) {
        const { monitor, fetch, of } = setUp(steps, async () => streamOf([body.slice(0, 9), body.slice(9)]));
        const response = await post(fetch, "chat", { stream, messages: [{ role: "user", content: "Go" }] });
        assert.equal(await response.text(), body);
        const { inputTokens, outputTokens, estimated } = monitor.usage;
        assert.ok(estimated && inputTokens > 0 && outputTokens >= 100, JSON.stringify(monitor.usage));
        assert.match(of("warning")[0].cause.reason, /could not be read/);
      }
    }
  });

  test("an error in mid-stream reaches the client, without the call that it broke", async () => {
    for (const protocol of ["chat", "responses", "anthropic"]) {
      const events = eventsOf(protocol, { ...hi, calls: [look("secret")] });
      const upTo = events.findIndex((event) => event.includes("path")) + 1;
      const error = data({ type: "error", error: { message: "Overloaded" } });
      const { fetch, endings } = setUp(steps, async () => streamOf([...events.slice(0, upTo), error]));
      assert.doesNotMatch(await (await post(fetch, protocol)).text(), /secret/);
      await assert.rejects(CLIENTS[protocol](fetch)({ stream: true }), /Overloaded/);
      assert.deepEqual(endings(), ["failed", "failed"]);
    }
  });

  test("a response that fills its cap was cut, unless its server can say that it was not", async () => {
    const whole = wholeOf("responses", { ...hi, usage: [10, 20] });
    for (const [incomplete_details, outcome] of [
      [undefined, "limit"],
      [null, "completed"],
    ]) {
      const { monitor, fetch } = setUp(tokens(20), async () => Response.json({ ...whole, incomplete_details }));
      await post(fetch, "responses", { stream: false });
      assert.equal((await monitor.tryComplete()).stop.outcome, outcome);
    }
  });

  test("the caller's own abort is an error, and leaves the run going", async () => {
    const { monitor, fetch, endings } = setUp(steps, provider("chat", { ...hi, upTo: 2, end: "hang" }));
    const caller = new AbortController();
    const response = await post(fetch, "chat", {}, { signal: caller.signal });
    await setImmediate();
    caller.abort();
    await assert.rejects(response.text(), { name: "AbortError" });
    assert.deepEqual([endings(), monitor.stop, monitor.usage.outputTokens > 0], [["failed"], null, true]);
  });

  test("a tool that the provider runs is not idleness, but silence after it is", async (t) => {
    const time = virtualTime(t);
    const block = (index, type) => [
      data({ type: "content_block_start", index, content_block: { type, id: "s", name: "web_search" } }),
      data({ type: "content_block_stop", index }),
    ];
    const item = (state) => [
      data({ type: `response.output_item.${state}`, output_index: 0, item: { type: "web_search_call" } }),
    ];
    for (const [protocol, search, result] of [
      ["anthropic", block(0, "server_tool_use"), block(1, "web_search_tool_result")],
      ["responses", item("added"), item("done")],
    ]) {
      const { readable, writable } = new TransformStream();
      const writer = writable.getWriter();
      const { monitor, fetch } = setUp(new IdleTermination(5), async () => new Response(readable));
      const text = (await post(fetch, protocol)).text();
      await writer.write(Buffer.from(eventsOf(protocol, hi)[0] + search.join("")));
      await time.pass(60);
      assert.equal(monitor.stop, null);
      await writer.write(Buffer.from(result.join("")));
      await time.pass(5);
      await text;
      assert.equal(verdict(monitor.stop), "stuck by idle");
    }
  });

  test("a slow client holds the provider back, and is not idleness either", async (t) => {
    const time = virtualTime(t);
    const events = eventsOf("chat", { text: Array(200).fill(" word".repeat(2000)) });
    const unsent = events.values();
    const { monitor, fetch } = setUp(new IdleTermination(5), async () => streamOf(unsent));
    await post(fetch, "chat");
    await time.pass(60);
    assert.ok(monitor.stop === null && [...unsent].length > 150);
    monitor.end();
  });

  test("Gemini's signature moves to the first call that is kept", async () => {
    const whole = wholeOf("gemini", { calls: [look("a"), look("b"), { ...look("c"), name: "note" }] });
    whole.candidates[0].content.parts[1].thoughtSignature = "signed";
    const { fetch } = setUp(new MaxToolCallTermination(1, { tools: ["look"] }), async () => streamOf([data(whole)]));
    const [{ content }] = JSON.parse(/\{.*\}/.exec(await (await post(fetch, "gemini")).text())).candidates;
    const kept = content.parts.map((part) => `${part.functionCall.name} ${part.thoughtSignature}`);
    assert.deepEqual(kept, ["look undefined", "note signed"]);
  });

  test("over a real connection, a cut closes it", async (t) => {
    const server = await chatServer([{ text: "word ".repeat(40), end: "hang" }]);
    t.after(() => server.close());
    const monitor = tokens(20).start();
    const { text } = await CLIENTS.chat(monitoredFetch(monitor), { baseURL: server.baseUrl })({ stream: true });
    assert.match(text, /^(word ){10,25}/);
    assert.deepEqual([verdict(monitor.stop), (await server.requests[0].closed).early], ["limit by tokenUsage", true]);
  });
});
