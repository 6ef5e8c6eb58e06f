/**
 * A scripted Chat Completions server on loopback, which can misbehave as real ones do.
 *
 *     const server = await chatServer(["Hello", { calls: [{ name: "search", arguments: { q: "x" } }] }]);
 *     const llm = new OpenAIChat({ model: "scripted", baseUrl: server.baseUrl });
 *     await server.requests[0].closed;
 *     await server.close();
 *
 * Like strict providers, it returns 400 to a history that is out of order, and lists the faults in `rejections`.
 *
 * @typedef {object} Reply A string is short for `{ text }`.
 * @property {string | Iterable<string>} [text] A string is sent a word to a delta. An iterable may be endless.
 * @property {string | Iterable<string>} [reasoning]
 * @property {{ id?: string, name: string, arguments?: unknown }[]} [calls]
 * @property {string | null} [finish] The finish reason, by default "stop" or "tool_calls". With null there is none.
 * @property {[input: number, output: number] | null} [usage] By default 10, and 1 for each delta. With null, none.
 * @property {Iterable | AsyncIterable} [events] In place of all the above: objects are events, strings raw bytes.
 * @property {string | Uint8Array | object} [body] In place of events: the whole body. An object is sent as JSON.
 * @property {number} [status]
 * @property {Record<string, string>} [headers]
 * @property {number} [gapMs] The pause after each write.
 * @property {number[]} [splitAt] Byte offsets at which the body is cut into separate writes.
 * @property {"done" | "close" | "reset" | "hang" | "comments"} [end] After the content: the finish reason, usage and
 *   [DONE] (the default), a clean close, a broken socket, silence, or comments for ever.
 * @property {"hang" | "reset"} [before] In place of any response: silence, or a broken socket.
 */

import { createServer } from "node:http";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";

const CORS = { "access-control-allow-origin": "*", "access-control-allow-headers": "authorization, content-type" };

/**
 * @param {(string | Reply)[] | ((body: object, index: number) => string | Reply | Promise<string | Reply>)} script
 *   A reply for each request, the last one repeating, or a function that makes them.
 * @returns A server whose `requests` are `{ url, headers, body, closed }`. `closed` resolves, when the response is
 *   over, to `{ at, early }`: the `performance.now()` of that moment, and whether the reply was still unfinished.
 */
export async function chatServer(script, { cors = true } = {}) {
  const requests = [];
  const rejections = [];
  const replyTo = typeof script === "function" ? script : (_, index) => script[Math.min(index, script.length - 1)];

  const server = createServer(async (request, response) => {
    if (cors) for (const [name, value] of Object.entries(cors === true ? CORS : cors)) response.setHeader(name, value);
    if (request.method !== "POST") return response.writeHead(request.method === "OPTIONS" ? 204 : 405).end();
    const closed = new Promise((resolve) => {
      response.on("close", () => resolve({ at: performance.now(), early: !response.writableEnded }));
    });
    const bytes = await request.toArray().catch(() => null);
    if (!bytes) return;
    const body = JSON.parse(Buffer.concat(bytes));
    const index = requests.push({ url: request.url, headers: request.headers, body, closed }) - 1;
    const fault = faultIn(body);
    if (fault) rejections.push(fault);
    const reply = fault ? { status: 400, body: { error: { message: fault } } } : await replyTo(body, index);
    await answer(response, typeof reply === "string" ? { text: reply } : reply, body, index);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));

  return {
    baseUrl: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    rejections,
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(() => resolve()));
    },
  };
}

/** An event with one choice, for a reply's `events`. */
export function chunk(delta, finishReason = null) {
  return { object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason: finishReason }] };
}

/** The event that reports usage. */
export function usageChunk(input, output) {
  return { choices: [], usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output } };
}

/** Events as the text of a body. */
export function sse(...events) {
  return events.map((event) => (typeof event === "string" ? event : `data: ${JSON.stringify(event)}\n\n`)).join("");
}

export const DONE = "data: [DONE]\n\n";

/** Why a strict provider would refuse a request, if it would. */
export function faultIn({ messages, tools, tool_choice }) {
  if (tools?.length === 0) return "tools must not be empty";
  if (tool_choice && !tools) return "tool_choice needs tools";
  let open = [];
  let previous = "system";
  for (const [index, { role, content, name, tool_calls: calls, tool_call_id: id }] of messages.entries()) {
    const at = `messages[${index}]`;
    if (name !== undefined) return `${at} has a name`;
    if (role === "tool") {
      if (!open.includes(id)) return `${at} answers no open tool call`;
      if (typeof content !== "string") return `${at} must have text`;
      open = open.filter((other) => other !== id);
    } else {
      if (open.length) return `tool calls ${open} have no result before ${at}`;
      if (role === "system" ? index > 0 : role === previous) return `${at} breaks the alternation of roles`;
      if (role === "assistant" && previous === "system") return `${at} comes before any user message`;
      if (!(Array.isArray(content) ? content.length : content?.trim()) && !calls?.length) return `${at} is blank`;
      open = (calls ?? []).map((call) => call.id);
      if (new Set(open).size < open.length) return `${at} repeats the id of a tool call`;
    }
    previous = role;
  }
  if (open.length) return `tool calls ${open} have no result`;
  return previous === "user" || previous === "tool" ? null : "the last message must be a user's or a tool's";
}

async function answer(response, reply, request, index) {
  const { status = 200, body, end = "done", gapMs = 0 } = reply;
  if (reply.before) return reply.before === "reset" ? response.destroy() : undefined;
  const isJson = typeof body === "object" && !(body instanceof Uint8Array);
  response.writeHead(status, { "content-type": isJson ? "application/json" : "text/event-stream", ...reply.headers });
  response.flushHeaders();

  let writes = reply.events ?? eventsOf(reply, request, index);
  if (body !== undefined || status !== 200) writes = [isJson ? JSON.stringify(body) : (body ?? "")];
  if (reply.splitAt) {
    const bytes = Buffer.concat([...writes].map(bytesOf));
    writes = [0, ...reply.splitAt].map((start, at) => bytes.subarray(start, reply.splitAt[at]));
  }
  for await (const write of writes) {
    if (response.destroyed) return;
    await new Promise((resolve) => response.write(bytesOf(write), resolve));
    await (gapMs ? sleep(gapMs) : tick());
  }

  while (end === "comments" && !response.destroyed) {
    response.write(": still here\n\n");
    await sleep(gapMs || 10);
  }
  if (end === "reset") response.destroy();
  else if (end !== "hang") response.end();
}

function bytesOf(write) {
  return write instanceof Uint8Array ? write : Buffer.from(sse(write));
}

function* eventsOf(reply, request, index) {
  const { finish = reply.calls ? "tool_calls" : "stop", usage, end = "done" } = reply;
  let deltas = 0;
  yield chunk({ role: "assistant", content: null });
  for (const delta of deltasOf(reply, index)) {
    deltas++;
    yield chunk(delta);
  }
  if (end !== "done") return;
  if (finish) yield chunk({}, finish);
  if (usage !== null && request.stream_options?.include_usage) yield usageChunk(...(usage ?? [10, deltas]));
  yield DONE;
}

function* deltasOf({ reasoning = [], text = [], calls = [] }, requestIndex) {
  const pieces = (value) => (typeof value === "string" ? value.split(/(?= )/) : value);
  for (const piece of pieces(reasoning)) yield { reasoning: piece };
  for (const piece of pieces(text)) yield { content: piece };
  for (const [index, { id = `call_${requestIndex}_${index}`, name, arguments: value = {} }] of calls.entries()) {
    yield { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] };
    const json = typeof value === "string" ? value : JSON.stringify(value);
    for (const piece of json.match(/.{1,8}/gsu) ?? [])
      yield { tool_calls: [{ index, function: { arguments: piece } }] };
  }
}
