/**
 * A conversation through each provider's own client, with the functions that put a stream together and check it.
 *
 * `open(fetch, options)` returns `ask({ stream, results, ...fields })`. That sends the conversation, with `results` as the
 * answers to the latest calls, and resolves to the reply's `{ text, calls }`, where a call is `[name, arguments]`.
 */

import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

export const API_KEY = "scripted-key";
const SCHEMA = { type: "object", properties: {} };
const settings = (fetch, options) => ({ apiKey: API_KEY, baseURL: "http://127.0.0.1/v1", fetch, ...options });

export const CLIENTS = {
  chat(fetch, { task = "Go", ...options } = {}) {
    const { completions } = new OpenAI(settings(fetch, options)).chat;
    const messages = [{ role: "user", content: task }];
    const tools = [{ type: "function", function: { name: "look", parameters: SCHEMA } }];
    return async ({ stream, results = [], ...fields } = {}) => {
      const ids = messages.at(-1).tool_calls?.map(({ id }) => id);
      messages.push(...results.map((content, index) => ({ role: "tool", tool_call_id: ids[index], content })));
      const request = { model: "m", messages, tools, ...fields };
      const reply = await (stream ? completions.stream(request).finalChatCompletion() : completions.create(request));
      const { message } = reply.choices[0];
      messages.push(message);
      const calls = (message.tool_calls ?? []).map((call) => [call.function.name, JSON.parse(call.function.arguments)]);
      return { text: message.content ?? "", calls };
    };
  },

  responses(fetch, { task = "Go", ...options } = {}) {
    const { responses } = new OpenAI(settings(fetch, options));
    const input = [{ role: "user", content: task }];
    const tools = [{ type: "function", name: "look", parameters: SCHEMA }];
    let calls;
    return async ({ stream, results = [], ...fields } = {}) => {
      input.push(
        ...results.map((output, at) => ({ type: "function_call_output", call_id: calls[at].call_id, output })),
      );
      const request = { model: "m", input, tools, ...fields };
      const { output } = await (stream ? responses.stream(request).finalResponse() : responses.create(request));
      input.push(...output);
      calls = output.filter(({ type }) => type === "function_call");
      const parts = output.flatMap(({ type, content }) => (type === "message" ? content : []));
      return {
        text: parts.map(({ text }) => text).join(""),
        calls: calls.map((call) => [call.name, JSON.parse(call.arguments)]),
      };
    };
  },

  anthropic(fetch, { task = "Go", ...options } = {}) {
    const client = new Anthropic(settings(fetch, { baseURL: "http://127.0.0.1", timeout: 6e5, ...options }));
    const messages = [{ role: "user", content: task }];
    const tools = [{ name: "look", input_schema: SCHEMA }];
    let calls;
    return async ({ stream, results = [], ...fields } = {}) => {
      const blocks = results.map((content, index) => ({ type: "tool_result", tool_use_id: calls[index].id, content }));
      if (blocks.length) messages.push({ role: "user", content: blocks });
      const request = { model: "m", max_tokens: 64_000, messages, tools, ...fields };
      const { content } = await (stream
        ? client.messages.stream(request).finalMessage()
        : client.messages.create(request));
      messages.push({ role: "assistant", content });
      calls = content.filter(({ type }) => type === "tool_use");
      return {
        text: content.map(({ text }) => text ?? "").join(""),
        calls: calls.map(({ name, input }) => [name, input]),
      };
    };
  },

  gemini(fetch, { task = "Go" } = {}) {
    const httpOptions = { fetch, baseUrl: "http://127.0.0.1", retryOptions: { initialDelay: 0.001, jitter: 0 } };
    const tools = [{ functionDeclarations: [{ name: "look" }] }];
    const chat = new GoogleGenAI({ apiKey: API_KEY, httpOptions }).chats.create({ model: "m" });
    let calls;
    return async ({ stream, results = [], ...config } = {}) => {
      const answers = results.map((output, at) => ({ functionResponse: { name: calls[at][0], response: { output } } }));
      const request = { message: answers.length ? answers : task, config: { tools, ...config } };
      const before = chat.getHistory(true).length;
      if (stream) for await (const _ of await chat.sendMessageStream(request));
      else await chat.sendMessage(request);
      // The curated history leaves out an exchange that the client takes for invalid.
      const parts = chat
        .getHistory(true)
        .slice(before + 1)
        .flatMap(({ parts }) => parts);
      calls = parts.flatMap(({ functionCall: call }) => (call ? [[call.name, call.args]] : []));
      return { text: parts.map(({ text, thought }) => (thought ? "" : (text ?? ""))).join(""), calls };
    };
  },
};
