/** Shorthand for tests that drive an OpenAIChat directly. */

import assert from "node:assert/strict";
import { OpenAIChat } from "haltwise";
import { chatServer, DONE } from "./chat-server.js";

/** A scripted server that closes with the test, and a client of it. */
export async function connect(t, script, options = {}) {
  const server = await chatServer(script);
  t.after(server.close);
  return { server, llm: new OpenAIChat({ model: "scripted", baseUrl: server.baseUrl, ...options }) };
}

/** A client whose fetch responds with exactly these reads, which a socket would be free to join. */
export function replaying(reads, options = {}) {
  const fetch = async () => new Response(ReadableStream.from(reads.map((read) => Buffer.from(read))));
  return new OpenAIChat({ model: "scripted", fetch, ...options });
}

export function request(fields = {}) {
  const messages = [{ source: "user", content: "Hello" }];
  return { agent: "ada", messages, tools: [], signal: new AbortController().signal, ...fields };
}

/** All that one request yields or throws. `said` joins the deltas of each kind; `step` is the last message. */
export async function ask(llm, fields) {
  const outcome = { deltas: [], said: {}, messages: [] };
  try {
    for await (const item of llm.stream(request(fields))) {
      if ("text" in item) {
        outcome.deltas.push(item);
        outcome.said[item.kind] = (outcome.said[item.kind] ?? "") + item.text;
      } else outcome.messages.push(item);
    }
  } catch (error) {
    outcome.error = error;
  }
  return { ...outcome, step: outcome.messages.at(-1) };
}

/** What a client with these options sends for a request with these fields. */
export async function sent(options, fields) {
  let seen;
  const fetch = async (url, { headers, body }) => {
    seen = { url, headers, body: JSON.parse(body) };
    return new Response(DONE);
  };
  assert.ifError((await ask(new OpenAIChat({ model: "m", fetch, ...options }), fields)).error);
  return seen;
}

/** A reply that refuses the request. */
export function refusal(message, status = 400) {
  return { status, body: { error: { message } } };
}
