/**
 * Scripted responses in the four protocols of `haltwise/fetch`, streamed and whole, and a `fetch` that serves them.
 *
 * @typedef {object} Reply
 * @property {string[]} [reasoning] In pieces, as is the text.
 * @property {string[]} [text]
 * @property {{ id: string, name: string, json: string[] }[]} [calls] `json` is the arguments, in pieces.
 * @property {string} [id]
 * @property {boolean} [isCapped] It ends at the output cap.
 * @property {[input: number, output: number] | null} [usage] By default 10 and 5.
 */

const data = (event) => `data: ${JSON.stringify(event)}\n\n`;
const named = (event) => `event: ${event.type}\n${data(event)}`;
const filled = (reply) => ({ id: "r", reasoning: [], text: [], calls: [], usage: [10, 5], ...reply });
const argumentsOf = ({ json }) => {
  try {
    return JSON.parse(json.join(""));
  } catch {
    return {};
  }
};

const chat = {
  head: ({ id }) => ({ id, created: 1, model: "m" }),
  finish: ({ calls, isCapped }) => (isCapped ? "length" : calls.length ? "tool_calls" : "stop"),
  usage: ({ usage }) => usage && { prompt_tokens: usage[0], completion_tokens: usage[1] },
  call: ({ id, name }, text) => ({ id, type: "function", function: { name, arguments: text } }),
  *events(reply, request) {
    const chunk = (delta, finish_reason) =>
      data({ ...chat.head(reply), choices: [{ index: 0, delta, finish_reason }] });
    yield chunk({ role: "assistant" });
    for (const reasoning_content of reply.reasoning) yield chunk({ reasoning_content });
    for (const content of reply.text) yield chunk({ content });
    for (const [index, call] of reply.calls.entries()) {
      yield chunk({ tool_calls: [{ index, ...chat.call(call, "") }] });
      for (const piece of call.json) yield chunk({ tool_calls: [{ index, function: { arguments: piece } }] });
    }
    yield chunk({}, chat.finish(reply));
    if (reply.usage && request.stream_options?.include_usage) {
      yield data({ ...chat.head(reply), choices: [], usage: chat.usage(reply) });
    }
    yield "data: [DONE]\n\n";
  },
  whole(reply) {
    const tool_calls = reply.calls.map((call) => chat.call(call, call.json.join("")));
    const message = { role: "assistant", content: reply.text.join("") || null, ...(tool_calls[0] && { tool_calls }) };
    const choices = [{ index: 0, message, finish_reason: chat.finish(reply) }];
    return { ...chat.head(reply), object: "chat.completion", choices, usage: chat.usage(reply) };
  },
};

const responses = {
  head: (id) => ({ id, object: "response", created_at: 1, model: "m" }),
  part: (text) => ({ type: "output_text", text, annotations: [] }),
  message: (content) => ({ type: "message", id: "i", role: "assistant", status: "completed", content }),
  thought: (summary) => ({ type: "reasoning", id: "t", summary }),
  call: ({ id, name }, text) => ({ type: "function_call", id: `f${id}`, call_id: id, name, arguments: text }),
  *events(reply) {
    const event = (type, fields) => named({ type: `response.${type}`, ...fields });
    const whole = responses.whole(reply);
    yield event("created", { response: { ...responses.head(reply.id), output: [] } });
    const calls = [...reply.calls];
    for (const [output_index, item] of whole.output.entries()) {
      const at = { output_index, item_id: item.id };
      const added = (fields) => event("output_item.added", { output_index, item: { ...item, ...fields } });
      if (item.type === "reasoning") {
        yield added({ summary: [] });
        yield event("reasoning_summary_part.added", {
          ...at,
          summary_index: 0,
          part: { ...item.summary[0], text: "" },
        });
        for (const delta of reply.reasoning)
          yield event("reasoning_summary_text.delta", { ...at, summary_index: 0, delta });
      } else if (item.type === "message") {
        yield added({ status: "in_progress", content: [] });
        yield event("content_part.added", { ...at, content_index: 0, part: responses.part("") });
        for (const delta of reply.text) yield event("output_text.delta", { ...at, content_index: 0, delta });
      } else {
        yield added({ arguments: "" });
        for (const delta of calls.shift().json) yield event("function_call_arguments.delta", { ...at, delta });
      }
      yield event("output_item.done", { output_index, item });
    }
    yield event(whole.status, { response: whole });
  },
  whole: ({ id, reasoning, text, calls, usage, isCapped }) => ({
    ...responses.head(id),
    status: isCapped ? "incomplete" : "completed",
    incomplete_details: isCapped ? { reason: "max_output_tokens" } : null,
    output: [
      ...(reasoning.length ? [responses.thought([{ type: "summary_text", text: reasoning.join("") }])] : []),
      ...(text.length ? [responses.message([responses.part(text.join(""))])] : []),
      ...calls.map((call) => ({ ...responses.call(call, call.json.join("")), status: "completed" })),
    ],
    usage: usage && { input_tokens: usage[0], output_tokens: usage[1] },
  }),
};

const anthropic = {
  *events(reply) {
    const { content, stop_reason, usage, ...head } = anthropic.whole(reply);
    yield named({ type: "message_start", message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } } });
    const calls = [...reply.calls];
    for (const [index, block] of content.entries()) {
      const [empty, type, field, pieces] = {
        thinking: () => [{ thinking: "" }, "thinking_delta", "thinking", reply.reasoning],
        text: () => [{ text: "" }, "text_delta", "text", reply.text],
        tool_use: () => [{ input: {} }, "input_json_delta", "partial_json", calls.shift().json],
      }[block.type]();
      yield named({ type: "content_block_start", index, content_block: { ...block, ...empty } });
      for (const piece of pieces) yield named({ type: "content_block_delta", index, delta: { type, [field]: piece } });
      yield named({ type: "content_block_stop", index });
    }
    yield named({ type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } });
    yield named({ type: "message_stop" });
  },
  whole: ({ id, reasoning, text, calls, usage, isCapped }) => ({
    id,
    type: "message",
    role: "assistant",
    model: "m",
    content: [
      ...(reasoning.length ? [{ type: "thinking", thinking: reasoning.join(""), signature: "s" }] : []),
      ...(text.length ? [{ type: "text", text: text.join("") }] : []),
      ...calls.map((call) => ({ type: "tool_use", id: call.id, name: call.name, input: argumentsOf(call) })),
    ],
    stop_reason: isCapped ? "max_tokens" : calls.length ? "tool_use" : "end_turn",
    usage: { input_tokens: usage?.[0] ?? 0, output_tokens: usage?.[1] ?? 0 },
  }),
};

/** Gemini gives its calls no ids, and sends each one whole. */
const gemini = {
  *events(reply) {
    const { candidates, usageMetadata } = gemini.whole(reply);
    const chunk = (part, more) => ({ candidates: [{ content: { role: "model", parts: [part] }, ...more }] });
    // Its lines end in CRLF.
    const event = (response) => `data: ${JSON.stringify(response)}\r\n\r\n`;
    for (const part of candidates[0].content.parts) yield event(chunk(part));
    yield event({ ...chunk({ text: "" }, { finishReason: candidates[0].finishReason }), usageMetadata });
  },
  whole({ reasoning, text, calls, usage, isCapped }) {
    const parts = [
      ...reasoning.map((text) => ({ text, thought: true })),
      ...text.map((text) => ({ text })),
      ...calls.map((call) => ({ functionCall: { name: call.name, args: argumentsOf(call) } })),
    ];
    return {
      candidates: [{ content: { role: "model", parts }, finishReason: isCapped ? "MAX_TOKENS" : "STOP" }],
      usageMetadata: usage ? { promptTokenCount: usage[0], candidatesTokenCount: usage[1] } : undefined,
    };
  },
};

const WIRE = { chat, responses, anthropic, gemini };

/** By protocol, an address and the smallest body of a streamed request. */
export const REQUESTS = {
  chat: ["http://127.0.0.1/v1/chat/completions", { model: "m", messages: [], stream: true }],
  responses: ["http://127.0.0.1/v1/responses", { model: "m", input: "Go", stream: true }],
  anthropic: ["http://127.0.0.1/v1/messages", { model: "m", messages: [], max_tokens: 9e6, stream: true }],
  gemini: ["http://127.0.0.1/v1beta/models/m:streamGenerateContent?alt=sse", { contents: [] }],
};

/** The text of each event of a streamed reply. */
export const eventsOf = (protocol, reply, request = { stream_options: { include_usage: true } }) => [
  ...WIRE[protocol].events(filled(reply), request),
];

export const wholeOf = (protocol, reply) => WIRE[protocol].whole(filled(reply));

/** A response whose body is these reads, each made when it is asked for. At the end it may also "hang" or "break". */
export function streamOf(reads, { end, onCancel, type = "text/event-stream" } = {}) {
  const iterator = reads[Symbol.iterator]();
  const pull = (controller) => {
    const { done, value } = iterator.next();
    if (!done) return controller.enqueue(Buffer.from(value));
    if (end === "hang") return new Promise(() => {});
    return end === "break" ? controller.error(new TypeError("terminated")) : controller.close();
  };
  const body = new ReadableStream({ pull, cancel: onCancel }, { highWaterMark: 0 });
  return new Response(body, { headers: { "content-type": type, "x-request-id": "scripted" } });
}

/**
 * A `fetch` that gives each request the next of `replies`, the last one repeating. A reply may also be a function of the
 * request's body that returns a `Reply` or a `Response`. A reply's `splitAt` cuts its bytes into two reads, and its
 * `upTo` sends only so many events before the `end`. `requests` has each request's `body` and `signal`.
 */
export function provider(protocol, ...replies) {
  const requests = [];
  const fetch = async (url, init) => {
    const body = JSON.parse(init.body);
    const next = replies[Math.min(requests.length, replies.length - 1)];
    requests.push({ url: String(url), body, signal: init.signal, init });
    const reply = typeof next === "function" ? await next(body) : next;
    if (reply instanceof Response) return reply;
    const isStream = body.stream || String(url).includes(":stream");
    const reads = isStream
      ? eventsOf(protocol, reply, body).slice(0, reply.upTo)
      : [JSON.stringify(wholeOf(protocol, reply))];
    const bytes = Buffer.from(reads.join(""));
    const split =
      reply.splitAt === undefined ? reads : [bytes.subarray(0, reply.splitAt), bytes.subarray(reply.splitAt)];
    return streamOf(split, { end: reply.end, type: isStream ? undefined : "application/json" });
  };
  return Object.assign(fetch, { requests });
}

/** Sends the protocol's smallest request, with any more fields. */
export function post(fetch, protocol, fields, init) {
  const [url, body] = REQUESTS[protocol];
  return fetch(url, { method: "POST", body: JSON.stringify({ ...body, ...fields }), ...init });
}
