/**
 * A scripted provider behind `fetch`, in each of five protocols, whole or streamed. Like the real ones, it refuses a
 * conversation in which a tool call has no result, a message is empty or a tool is unknown.
 *
 * @typedef {object} Reply
 * @property {string} [text]
 * @property {[name: string, input?: object][]} [calls]
 * @property {string} [ending] The provider's own word, if not the natural one.
 * @property {string} [refusal] What OpenAI sends in place of text.
 * @property {object} [usage] Laid over the provider's own form of 10 tokens in and 5 out.
 * @property {object[]} [items] Further items of Responses, or blocks of Anthropic's, which come first.
 * @property {() => unknown} [search] Runs, and is waited for, in the middle of a search by the provider.
 * @property {() => unknown} [after] Runs, and is waited for, after the text.
 * @property {[status: number, message: string]} [error]
 */

import assert from "node:assert/strict";
import { crc32 } from "node:zlib";
import { outputText, wire } from "./provider-clients.js";

const listOf = (value) => (Array.isArray(value) ? value : []);
const textOf = (content) =>
  typeof content === "string"
    ? content
    : listOf(content)
        .map(({ text = "" }) => text)
        .join("");

/**
 * By protocol: `whole` and `events` write a reply, and `read` gives a request's cap, its tools and its turns, each as
 * `{ isModel, text, calls, results }`. A function among the events is a wait.
 */
const PROTOCOLS = {
  chat: {
    whole({ text, calls, ending, usage, index, refusal }) {
      const tool_calls = calls.map(({ id, name, input }, index) => {
        return { index, id, type: "function", function: { name, arguments: JSON.stringify(input) } };
      });
      const message = { role: "assistant", content: text || null, refusal, ...(calls.length > 0 && { tool_calls }) };
      const choices = [{ index: 0, message, finish_reason: ending ?? (calls.length ? "tool_calls" : "stop") }];
      return wire.chat({ prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, ...usage }, ending, {
        id: `chat_${index}`,
        choices,
      });
    },
    events({ choices: [{ message, finish_reason }], usage, ...rest }, { after }) {
      const chunk = (delta, finish_reason) => ({ ...rest, choices: [{ index: 0, delta, finish_reason }] });
      const { tool_calls, ...said } = message;
      return [chunk(said), after, chunk({ tool_calls }), chunk({}, finish_reason), { ...rest, choices: [], usage }];
    },
    read: (body) => ({
      cap: body.max_completion_tokens ?? body.max_tokens,
      tools: listOf(body.tools).map((tool) => tool.function.name),
      turns: body.messages.map(({ role, content, tool_calls, tool_call_id }) => ({
        isModel: role === "assistant",
        text: textOf(content),
        calls: listOf(tool_calls).map((call) => [call.id, call.function.name]),
        results: role === "tool" ? [tool_call_id] : [],
      })),
    }),
  },

  responses: {
    whole({ text, calls, ending, usage, items = [], index, refusal }) {
      const called = calls.map(({ id, name, input }) => {
        const fields = { call_id: id, name, arguments: JSON.stringify(input) };
        return { type: "function_call", id: `fc_${id}`, status: "completed", ...fields };
      });
      const output = [...items, ...(text ? [{ ...outputText(text), id: `msg_${index}` }] : []), ...called];
      if (refusal) output.push({ ...outputText(""), content: [{ type: "refusal", refusal }] });
      const failed = ending === "failed" && {
        status: ending,
        incomplete_details: null,
        error: { code: "server_error", message: "It broke" },
      };
      const figures = { input_tokens: 10, output_tokens: 5, total_tokens: 15, ...usage };
      return wire.responses(figures, ending, { id: `resp_${index}`, output, ...failed });
    },
    events(response, { search, after }) {
      const searched = {
        type: "web_search_call",
        id: "ws_1",
        status: "completed",
        action: { type: "search", query: "x" },
      };
      const items = [...(search ? [searched] : []), ...response.output].flatMap((item, output_index) => {
        const event = (type, fields) => ({ type: `response.${type}`, output_index, item_id: item.id, ...fields });
        const begun = {
          ...item,
          status: "in_progress",
          ...(item.content && { content: [] }),
          ...(item.arguments && { arguments: "" }),
        };
        const middle = {
          web_search_call: () => [event("web_search_call.searching"), search, event("web_search_call.completed")],
          message: () => [
            event("content_part.added", { content_index: 0, part: { ...item.content[0], text: "" } }),
            event(`${item.content[0].type}.delta`, {
              content_index: 0,
              delta: item.content[0].text ?? item.content[0].refusal,
            }),
            ...(item.content[0].refusal
              ? [event("refusal.done", { content_index: 0, refusal: item.content[0].refusal })]
              : []),
            after,
          ],
          function_call: () => [event("function_call_arguments.delta", { delta: item.arguments })],
        };
        return [
          event("output_item.added", { item: begun }),
          ...(middle[item.type]?.() ?? []),
          event("output_item.done", { item }),
        ];
      });
      const created = {
        ...response,
        status: "in_progress",
        output: [],
        usage: null,
        error: null,
        incomplete_details: null,
      };
      return [
        { type: "response.created", response: created },
        ...items,
        { type: `response.${response.status}`, response },
      ].map((event, sequence_number) => (typeof event === "object" ? { ...event, sequence_number } : event));
    },
    read: (body) => ({
      cap: body.max_output_tokens,
      tools: listOf(body.tools).map(({ name, type }) => name ?? type),
      turns: listOf(body.input).map(({ type = "message", role, content, call_id, name, id }) => ({
        isModel: role === "assistant" || !/^message$|_output$/.test(type),
        text: type === "message" ? textOf(content) : type,
        // The provider has the item that a reference names.
        calls: type === "function_call" ? [[call_id, name]] : /^fc_/.test(id) ? [[id.slice(3)]] : [],
        results: type === "function_call_output" ? [call_id] : [],
      })),
    }),
  },

  anthropic: {
    whole({ text, calls, ending, usage, index, items = [] }) {
      const content = [
        ...items,
        ...(text ? [{ type: "text", text }] : []),
        ...calls.map((call) => ({ type: "tool_use", ...call })),
      ];
      const figures = { input_tokens: 10, output_tokens: 5, ...usage };
      return wire.anthropic(figures, ending ?? (calls.length ? "tool_use" : "end_turn"), {
        id: `msg_${index}`,
        content,
      });
    },
    events({ content, stop_reason, usage, ...message }, { search, after }) {
      const searched = [
        { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "x" } },
        { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] },
      ];
      const blocks = [...(search ? searched : []), ...content].flatMap((block, index) => {
        const { text, input } = block;
        const delta = text
          ? { type: "text_delta", text }
          : input && { type: "input_json_delta", partial_json: JSON.stringify(input) };
        return [
          { type: "content_block_start", index, content_block: { ...block, text: text && "", input: input && {} } },
          delta && { type: "content_block_delta", index, delta },
          text && after,
          { type: "content_block_stop", index },
          block.type === "server_tool_use" && search,
        ];
      });
      return [
        { type: "message_start", message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
        ...blocks,
        { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
        { type: "message_stop" },
      ];
    },
    read: (body) => ({
      cap: body.max_tokens,
      thinking: body.thinking?.budget_tokens,
      tools: listOf(body.tools).map(({ name }) => name),
      turns: body.messages.map(({ role, content }) => ({
        isModel: role === "assistant",
        text: textOf(content) || listOf(content).find(({ type }) => type === "server_tool_use")?.name,
        calls: listOf(content).flatMap(({ type, id, name }) => (type === "tool_use" ? [[id, name]] : [])),
        results: listOf(content).flatMap(({ type, tool_use_id }) => (type === "tool_result" ? tool_use_id : [])),
      })),
    }),
  },

  gemini: {
    whole({ text, calls, ending, usage }) {
      const parts = [
        ...(text ? [{ text }] : []),
        ...calls.map(({ name, input }) => ({ functionCall: { name, args: input } })),
      ];
      const figures = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15, ...usage };
      return wire.gemini(figures, ending, { index: 0, content: { role: "model", parts } });
    },
    events({ candidates: [{ content, finishReason }], usageMetadata, ...rest }, { after }) {
      const chunk = (parts, usageMetadata, finishReason) => {
        return { ...rest, usageMetadata, candidates: [{ index: 0, content: { ...content, parts }, finishReason }] };
      };
      const { candidatesTokenCount, thoughtsTokenCount, ...input } = usageMetadata;
      const [said, called] = [content.parts.filter(({ text }) => text), content.parts.filter(({ text }) => !text)];
      return [
        said.length > 0 && chunk(said, { ...input, totalTokenCount: input.promptTokenCount }),
        after,
        chunk(called.length > 0 ? called : [{ text: "" }], usageMetadata, finishReason),
      ];
    },
    read: (body) => ({
      cap: body.generationConfig?.maxOutputTokens,
      tools: listOf(body.tools).flatMap(({ functionDeclarations = [] }) =>
        functionDeclarations.map(({ name }) => name),
      ),
      turns: body.contents.map(({ role, parts }) => ({
        isModel: role === "model",
        text: textOf(parts),
        calls: parts.flatMap(({ functionCall: call }) => (call ? [[call.name, call.name]] : [])),
        results: parts.flatMap(({ functionResponse }) => functionResponse?.name ?? []),
      })),
    }),
  },

  converse: {
    whole({ text, calls, ending, usage }) {
      const content = [
        ...(text ? [{ text }] : []),
        ...calls.map(({ id, ...call }) => ({ toolUse: { toolUseId: id, ...call } })),
      ];
      return {
        ...wire.converse(
          { inputTokens: 10, outputTokens: 5, totalTokens: 15, ...usage },
          ending ?? (calls.length ? "tool_use" : "end_turn"),
        ),
        output: { message: { role: "assistant", content } },
      };
    },
    events({ output, stopReason, usage }, { after }) {
      const blocks = output.message.content.flatMap(({ text, toolUse }, contentBlockIndex) => [
        toolUse && { contentBlockStart: { contentBlockIndex, start: { toolUse: { ...toolUse, input: undefined } } } },
        {
          contentBlockDelta: {
            contentBlockIndex,
            delta: text ? { text } : { toolUse: { input: JSON.stringify(toolUse.input) } },
          },
        },
        text && after,
        { contentBlockStop: { contentBlockIndex } },
      ]);
      return [
        { messageStart: { role: "assistant" } },
        ...blocks,
        { messageStop: { stopReason } },
        { metadata: { usage } },
      ];
    },
    read: (body) => ({
      cap: body.inferenceConfig?.maxTokens,
      thinking: body.additionalModelRequestFields?.thinking?.budget_tokens,
      tools: listOf(body.toolConfig?.tools).map(({ toolSpec }) => toolSpec.name),
      turns: body.messages.map(({ role, content }) => ({
        isModel: role === "assistant",
        text: textOf(content),
        calls: content.flatMap(({ toolUse }) => (toolUse ? [[toolUse.toolUseId, toolUse.name]] : [])),
        results: content.flatMap(({ toolResult }) => toolResult?.toolUseId ?? []),
      })),
    }),
  },
};

function assertWellFormed(protocol, { turns, tools, cap, thinking }) {
  let open = [];
  for (const [index, { isModel, text, calls, results }] of turns.entries()) {
    assert.ok(text || calls.length + results.length > 0, "a message is empty");
    assert.ok(
      results.every((id) => open.includes(id)),
      "a result has no call",
    );
    open = open.filter((id) => !results.includes(id));
    const isSameResponse = isModel && turns[index - 1]?.isModel;
    assert.ok(open.length === 0 || results.length > 0 || isSameResponse, "a call has no result");
    assert.ok(protocol !== "converse" || isModel !== turns[index - 1]?.isModel, "the roles do not alternate");
    assert.ok(
      calls.every(([, name]) => !name || tools.includes(name)),
      "a call is of a tool that is not defined",
    );
    open.push(...calls.map(([id]) => id));
  }
  assert.deepEqual(open, [], "a call has no result");
  assert.ok(!thinking || (thinking >= 1024 && thinking < cap), "the budget for thinking does not fit");
}

/** One message of AWS's binary event stream. */
function awsFrame(event) {
  const [[type, payload]] = Object.entries(event);
  const header = (name, value) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);
  const number = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const withChecksum = (...parts) => Buffer.concat([...parts, number(crc32(Buffer.concat(parts)))]);
  const headers = Buffer.concat([header(":message-type", "event"), header(":event-type", type)]);
  const body = Buffer.from(JSON.stringify(payload));
  return withChecksum(withChecksum(number(16 + headers.length + body.length), number(headers.length)), headers, body);
}

const sseFrame = (event) =>
  Buffer.from(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);

/** `script` is a list of replies, the last one repeating, or a function of the call's index and its request. */
export function scriptedProvider(protocol, script) {
  const { whole, events, read } = PROTOCOLS[protocol];
  const requests = [];
  const refuse = (status, message) =>
    Response.json(
      {
        type: "error",
        message,
        error: { message, type: "invalid_request_error", code: status, status: "INVALID_ARGUMENT" },
      },
      { status },
    );

  async function fetch(url, init) {
    const sent = typeof init.body === "string" ? init.body : new TextDecoder().decode(init.body);
    const body = JSON.parse(sent);
    const request = { ...read(body), body, sent };
    const index = requests.push(request) - 1;
    try {
      assertWellFormed(protocol, request);
    } catch ({ message }) {
      return refuse(400, `${message}: ${JSON.stringify(request.turns)}`);
    }
    const reply = Array.isArray(script) ? script[Math.min(index, script.length - 1)] : script(index, request);
    if (reply.error) return refuse(...reply.error);
    const calls = listOf(reply.calls).map(([name, input = {}], place) => ({
      id: `call_${index}_${place}`,
      name,
      input,
    }));
    const response = whole({ text: "", ...reply, calls, index });
    if (!body.stream && !/stream/.test(String(url))) return Response.json(response);

    async function* frames() {
      for (const event of events(response, reply).filter(Boolean)) {
        if (typeof event === "function") await event();
        else yield (protocol === "converse" ? awsFrame : sseFrame)(event);
      }
    }
    return new Response(ReadableStream.from(frames()), { headers: { "content-type": "text/event-stream" } });
  }
  return { fetch, requests };
}
