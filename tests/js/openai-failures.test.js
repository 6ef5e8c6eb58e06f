import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { describe, mock, test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { inspect } from "node:util";
import { HaltwiseError, OpenAIChat } from "haltwise";
import { ask, connect, refusal, request } from "../support/chat-client.js";
import { chatServer, chunk, DONE, sse } from "../support/chat-server.js";

const say = (content) => chunk({ content });
const failing = (status, body = { error: { message: "No luck" } }, headers = {}) => ({
  status,
  body,
  headers: { "retry-after-ms": "0", ...headers },
});

describe("a refusal", () => {
  const quota = { error: { message: "No luck", code: "insufficient_quota" } };
  const routed = { error: { message: "Provider returned error", metadata: { raw: '{"message":"From upstream"}' } } };
  for (const [reply, code, attempts, words] of [
    [failing(400), "model_error", 1, /\/v1\/chat\/completions answered 400: No luck$/],
    [failing(401), "model_auth", 1, /401: No luck\. Check apiKey/],
    [failing(403), "model_auth", 1, /403/],
    [refusal("No luck", 402), "model_quota", 1, /credit/],
    [failing(402), "model_quota", 3, /credit/],
    [
      failing(400, [{ error: { message: "API key not valid. Please pass a valid API key." } }]),
      "model_auth",
      1,
      /apiKey/,
    ],
    [refusal("Key limit exceeded (total limit)", 403), "model_quota", 1, /credit/],
    [refusal("Your credit balance is too low"), "model_quota", 1, /credit/],
    [failing(404), "model_not_found", 1, /404: No luck\. Check model, and baseUrl/],
    [failing(408), "model_error", 3, /408/],
    [failing(409), "model_error", 3, /409/],
    [failing(429), "model_rate_limit", 3, /429: No luck.*rate limit/],
    [failing(429, quota), "model_quota", 1, /quota/],
    [failing(500, { error: "As a string" }), "model_error", 3, /: As a string$/],
    [failing(501, { object: "error", message: "From vLLM" }), "model_error", 3, /: From vLLM$/],
    [failing(502, "<html><title>Bad Gateway</title></html>"), "model_error", 3, /: Bad Gateway$/],
    [failing(503, [{ error: { message: "From Gemini" } }]), "model_error", 3, /: From Gemini$/],
    [failing(422, routed), "model_error", 1, /: From upstream$/],
    [failing(504, ""), "model_error", 3, /answered 504$/],
    [failing(505, "a\u001b[2J\r\nb", { "x-should-retry": "false" }), "model_error", 1, /: a \[2J b$/],
    [failing(418, "x".repeat(2 ** 20), { "x-should-retry": "true" }), "model_error", 3, /: x{500}…$/],
    [{ ...failing(410, "Half a"), end: "reset" }, "model_error", 1, /answered 410/],
  ]) {
    test(`${reply.status} is ${code} after ${attempts}`, async (t) => {
      const { llm, server } = await connect(t, [reply]);
      const { error } = await ask(llm);
      assert.ok(error instanceof HaltwiseError);
      assert.deepEqual([error.code, server.requests.length], [code, attempts]);
      assert.match(error.message, words);
    });
  }

  test("a dead endpoint names the address, the cause and CORS", async () => {
    const server = await chatServer([]);
    await server.close();
    const { error } = await ask(new OpenAIChat({ model: "m", baseUrl: server.baseUrl, maxRetries: 0 }));
    assert.equal(error.code, "model_unreachable");
    assert.ok(error.message.startsWith(server.baseUrl));
    assert.match(error.message, /ECONNREFUSED.*CORS/);
  });

  test("a server that Node's fetch gave up on was silent, and is not asked again", async () => {
    const timeout = (code) => new TypeError("fetch failed", { cause: Object.assign(new Error("Timeout"), { code }) });
    const stalled = new ReadableStream({ pull: (stream) => stream.error(timeout("UND_ERR_BODY_TIMEOUT")) });
    for (const answer of [
      () => Promise.reject(timeout("UND_ERR_HEADERS_TIMEOUT")),
      async () => new Response(stalled),
    ]) {
      const fetch = mock.fn(answer);
      const { error } = await ask(new OpenAIChat({ model: "m", fetch }));
      assert.match(error.message, /sent nothing for too long.*300 s/);
      assert.doesNotMatch(error.message, /baseUrl/);
      assert.equal(fetch.mock.callCount(), 1);
    }
  });
});

describe("a failure inside a 200 is not retried, and yields no message", () => {
  const after = (...events) => ({ events: [say("So far"), ...events] });
  const html = { "content-type": "text/html" };
  for (const [name, reply, code, words] of [
    ["an error", after({ error: { message: "Overloaded", code: 503 } }, DONE), "model_error", /Overloaded/],
    ["an error event", after("event: error\ndata: Overloaded\n\n"), "model_error", /Overloaded/],
    ["an error field", after('error: {"message":"Overloaded"}\n\n', DONE), "model_error", /Overloaded/],
    ["Groq's error", after({ x_groq: { error: "Overloaded" } }), "model_error", /Overloaded/],
    ["vLLM's error", after({ object: "error", message: "Overloaded" }), "model_error", /Overloaded/],
    ["an error with no message", after({ error: { code: 7 } }), "model_error", /"code":7/],
    ["an error after the finish", after(chunk({}, "stop"), { error: "Overloaded" }), "model_error", /Overloaded/],
    ["the finish reason", after(chunk({}, "error"), DONE), "model_error", /reported an error/],
    ["an event that is not JSON", after("data: {oops\n\n", DONE), "model_response", /\{oops/],
    ["an early end", after(), "model_response", /broke off/],
    ["a broken socket", { ...after(), end: "reset", gapMs: 20 }, "model_response", /broke off/],
    ["an error as a document", { body: { error: { message: "Overloaded" } } }, "model_error", /Overloaded/],
    ["some other JSON", { body: { status: "ok" } }, "model_response", /not a chat completion.*"ok"/],
    ["a proxy's page", { body: "<html><title>Sign in</title>", headers: html }, "model_response", /Sign in/],
    ["plain text", { body: "Hello" }, "model_response", /not a chat completion: Hello/],
    ["nothing", { body: "" }, "model_response", /broke off/],
  ]) {
    test(name, async (t) => {
      const { llm, server } = await connect(t, [reply]);
      const { error, messages, said } = await ask(llm);
      assert.deepEqual([error.code, messages, server.requests.length], [code, [], 1]);
      assert.match(error.message, words);
      assert.equal(said.text, reply.events && "So far");
    });
  }
});

describe("retries", () => {
  /** The waits between attempts that are all answered in this way. No time passes. */
  async function waitsFor(t, headers, maxRetries, { status = 503, body } = {}) {
    const waits = [];
    t.mock.method(globalThis, "setTimeout", (wake, milliseconds) => {
      waits.push(milliseconds);
      queueMicrotask(wake);
    });
    const fetch = async () => new Response(JSON.stringify(body), { status, headers });
    await ask(new OpenAIChat({ model: "m", fetch, maxRetries }));
    return waits;
  }

  test("back off up to 8 s, less jitter", async (t) => {
    const waits = await waitsFor(t, {}, 6);
    for (const [index, most] of [500, 1000, 2000, 4000, 8000, 8000].entries()) {
      assert.ok(waits[index] <= most && waits[index] >= most * 0.75, `${waits}`);
    }
  });

  for (const [name, headers, least, most] of [
    ["retry-after-ms first", { "retry-after-ms": "1234", "retry-after": "9" }, 1234, 1234],
    ["Retry-After in seconds", { "retry-after": "7" }, 7000, 7000],
    ["a date to come", { "retry-after": "Tue, 01 Jan 2030 00:00:20 GMT" }, 20_000, 20_000],
    ["a date gone by", { "retry-after": "Mon, 01 Jan 2001 00:00:00 GMT" }, 0, 0],
    ["backoff for over a minute", { "retry-after": "3600" }, 375, 500],
    ["backoff for nonsense", { "retry-after": "soon", "retry-after-ms": "-1" }, 375, 500],
  ]) {
    test(`wait by ${name}`, async (t) => {
      t.mock.method(Date, "now", () => Date.UTC(2030, 0));
      const [wait] = await waitsFor(t, headers, 1);
      assert.ok(wait >= least && wait <= most, `${wait}`);
    });
  }

  test("wait by the delay in Gemini's body", async (t) => {
    const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "12.5s" }];
    assert.deepEqual(await waitsFor(t, {}, 1, { status: 429, body: [{ error: { details } }] }), [12_500]);
  });

  test("wait for the credit that OpenRouter has reserved", async (t) => {
    assert.deepEqual(await waitsFor(t, { "retry-after": "3" }, 1, refusal("In flight", 402)), [3000]);
  });

  test("keep their cap while the credit is only reserved", async (t) => {
    const { llm, server } = await connect(t, [failing(402, { error: "Wait, or use a lower max_tokens" }), "Hi"]);
    assert.equal((await ask(llm, { maxOutputTokens: 9000 })).step.content, "Hi");
    assert.equal(server.requests[1].body.max_tokens, 9000);
  });

  test("get past a dropped connection and a 429", async (t) => {
    const { llm, server } = await connect(t, [{ before: "reset" }, failing(429), "Hi"]);
    assert.equal((await ask(llm)).step.content, "Hi");
    assert.deepEqual(server.requests[2].body, server.requests[0].body);
  });
});

describe("an abort throws its reason and closes the connection", () => {
  const reason = new Error("Stop was pressed");

  for (const [name, reply] of Object.entries({
    "before the headers": { before: "hang" },
    "in mid-stream": { text: "So far", end: "hang" },
    "among comments": { end: "comments" },
    "in the body of a refusal": { status: 400, body: "Half a", end: "hang" },
    "in the wait for a retry": { status: 429, headers: { "retry-after": "60" } },
  })) {
    test(name, { timeout: 30_000 }, async (t) => {
      const controller = new AbortController();
      const { llm, server } = await connect(t, () => {
        setTimeout(() => controller.abort(reason), 50);
        return reply;
      });
      const { error, messages } = await ask(llm, { signal: controller.signal });
      assert.equal(error, reason);
      assert.deepEqual([messages, server.requests.length], [[], 1]);
      await server.requests[0].closed;
    });
  }

  test("before the start, and nothing is sent", async (t) => {
    const { llm, server } = await connect(t, ["Hi"]);
    assert.equal((await ask(llm, { signal: AbortSignal.abort(reason) })).error, reason);
    assert.equal(server.requests.length, 0);
  });

  test("though more deltas have arrived", async (t) => {
    const { llm } = await connect(t, [{ body: sse(say("a"), say("b"), DONE) }]);
    const controller = new AbortController();
    const stream = llm.stream(request({ signal: controller.signal }));
    await stream.next();
    controller.abort(reason);
    await assert.rejects(stream.next(), reason);
  });

  test("though fetch ignores the signal", async () => {
    for (const fetch of [() => new Promise(() => {}), async () => new Response(new ReadableStream())]) {
      const controller = new AbortController();
      const asked = ask(new OpenAIChat({ model: "m", fetch }), { signal: controller.signal });
      await tick();
      controller.abort(reason);
      assert.equal((await asked).error, reason);
    }
  });

  test("as does leaving the loop, which leaves no listener", async (t) => {
    const { llm, server } = await connect(t, [{ text: "So far", end: "hang" }]);
    const { signal } = new AbortController();
    for await (const _ of llm.stream(request({ signal }))) break;
    assert.equal((await server.requests[0].closed).early, true);
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });
});

describe("the key", () => {
  const apiKey = "sk-scripted/0123+456789";
  const assertHidden = (value) => {
    const shown = inspect(value, { showHidden: true, depth: null }) + JSON.stringify(value);
    assert.doesNotMatch(shown, /sk-scr|456789/);
  };

  test("cannot be seen on the client", () => {
    assertHidden(new OpenAIChat({ model: "m", apiKey, headers: { "api-key": apiKey } }));
  });

  for (const [name, reply] of Object.entries({
    "in a refusal": failing(401, { error: { message: `Wrong key: ${apiKey} (${encodeURIComponent(apiKey)})` } }),
    "where the quotation is cut": failing(401, `${"x".repeat(490)}${apiKey}`),
    "in a stream": { events: [{ error: { headers: { authorization: `Bearer ${apiKey}` } } }] },
    "with its slash escaped": failing(401, `{"given":"${apiKey.replace("/", "\\/")}"}`),
    "in a page": { body: `<p>${apiKey}</p>` },
  })) {
    test(`is not repeated when echoed ${name}`, async (t) => {
      for (const options of [{ apiKey }, { headers: { "X-Api-Key": apiKey } }]) {
        const { error } = await ask((await connect(t, [reply], options)).llm);
        assert.match(error.message, /\[redacted\]/);
        assertHidden(error);
      }
    });
  }

  test("is not repeated from the address, or from what fetch throws", async () => {
    const fetch = (url) => Promise.reject(new Error(`Cannot get ${url}`));
    const baseUrl = `http://127.0.0.1/v1?key=${encodeURIComponent(apiKey)}`;
    const { error } = await ask(new OpenAIChat({ model: "m", baseUrl, fetch, maxRetries: 0 }));
    assert.match(error.message, /Cannot get/);
    assertHidden(error);
  });

  test("is not repeated from the body or the path", async (t) => {
    const key = apiKey.replace(/[/+]/g, "");
    const { server } = await connect(t, [failing(401, `No such key at /${key}/v1: ${key}`)]);
    const { origin } = new URL(server.baseUrl);
    for (const options of [
      { baseUrl: server.baseUrl, body: { api_key: key } },
      { baseUrl: server.baseUrl, body: { fallbacks: [{ credentials: { token: key } }] } },
      { baseUrl: `${origin}/${key}/v1` },
    ]) {
      const { error } = await ask(new OpenAIChat({ model: "m", ...options }));
      assert.match(error.message, /No such key at \/\[redacted\]/);
      assertHidden(error);
    }
    const baseUrl = `${origin}/openai/deployments/gpt-4o-production`;
    assert.ok((await ask(new OpenAIChat({ model: "m", baseUrl }))).error.message.startsWith(baseUrl));
  });

  describe("at a redirect", () => {
    const redirect = (location) => ({ status: 307, headers: { location } });

    for (const options of [{ apiKey }, { headers: { "api-key": apiKey } }, { body: { api_key: apiKey } }]) {
      test(`in ${Object.keys(options)} stays with its origin`, async (t) => {
        const { server: other } = await connect(t, ["Hi"]);
        const script = [redirect("/v2/chat/completions"), redirect(`${other.baseUrl}/chat/completions`)];
        const { llm, server } = await connect(t, script, options);
        assert.match((await ask(llm)).error.message, /redirected.*baseUrl/);
        const [first, second] = server.requests;
        assert.deepEqual(
          [second.url, second.headers, second.body],
          ["/v2/chat/completions", first.headers, first.body],
        );
        assert.deepEqual([server.requests.length, other.requests], [2, []]);
      });
    }

    test("a request without one may go anywhere", async (t) => {
      const { server: other } = await connect(t, ["Hi"]);
      const { llm } = await connect(t, [redirect(`${other.baseUrl}/chat/completions`)]);
      assert.equal((await ask(llm)).step.content, "Hi");
    });

    test("a circle ends", async (t) => {
      const { llm, server } = await connect(t, [redirect("/v1/chat/completions")], { apiKey });
      assert.deepEqual([(await ask(llm)).error.code, server.requests.length], ["model_error", 6]);
    });
  });

  test("is not repeated when no header can carry it", () => {
    for (const bad of [`${apiKey}\nmore`, `${apiKey}…`, `${apiKey}\0`]) {
      for (const options of [{ apiKey: bad }, { headers: { "api-key": bad } }]) {
        assert.throws(
          () => new OpenAIChat({ model: "m", ...options }),
          (error) => assertHidden(error) ?? error.code === "invalid_argument",
        );
      }
    }
  });
});
