/**
 * Each framework's own mock model, playing one script. A script is a list of replies, the last one repeating, or a
 * function of the call's index. Each model notes its requests as `{ signal, cap, toolsOff, prompt }`.
 *
 * @typedef {object} Reply
 * @property {string} [text]
 * @property {[name: string, input?: object][]} [calls]
 * @property {[input: number, output: number] | null} [usage] By default 10 and 5. With null, none.
 * @property {string} [finish] The AI SDK's finish reason, if not the natural one.
 * @property {() => unknown} [after] Runs after the text. The reply waits for it, whatever the signal says.
 */

import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { fakeModel } from "@langchain/core/testing";
import { setTracingDisabled } from "@openai/agents";
import { assistantMessage, functionCall, modelStreamResponder, ScriptedModel } from "@openai/agents-core/testing";
import * as ai6 from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as ai7 from "ai7";
import { MockLanguageModelV4 } from "ai7/test";

setTracingDisabled(true);
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name];
globalThis.AI_SDK_LOG_WARNINGS = false;

export const AI_SDKS = { 6: { ...ai6, Mock: MockLanguageModelV3 }, 7: { ...ai7, Mock: MockLanguageModelV4 } };

export const never = () => new Promise(() => {});

/** Answers each request with the next reply, whose `deltas` end once its `after` has run. */
export function player(script) {
  const requests = [];
  const next = (request) => {
    const index = requests.push({ ...request, prompt: JSON.stringify(request.prompt) }) - 1;
    const reply = Array.isArray(script) ? script[Math.min(index, script.length - 1)] : script(index, request);
    const { text = "", calls = [], usage = [10, 5], finish, after } = reply;
    async function* deltas() {
      yield* text ? text.split(/(?= )/) : [];
      await after?.();
    }
    return {
      text,
      usage,
      finish,
      calls: calls.map(([name, input = {}], place) => ({ id: `call-${index}-${place}`, name, input })),
      deltas: deltas(),
      whole: async () => void (await after?.()),
    };
  };
  return { requests, next };
}

export function aiSdkModel({ Mock }, script) {
  const { requests, next } = player(script);
  const ask = ({ abortSignal, maxOutputTokens, toolChoice, prompt, tools }) => {
    const reply = next({
      signal: abortSignal,
      cap: maxOutputTokens,
      toolsOff: toolChoice?.type === "none",
      prompt,
      tools,
    });
    const calls = reply.calls.map(({ id, name, input }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(input),
    }));
    const usage = { inputTokens: { total: reply.usage?.[0] }, outputTokens: { total: reply.usage?.[1] } };
    return {
      reply,
      calls,
      ending: { finishReason: { unified: reply.finish ?? (calls.length ? "tool-calls" : "stop") }, usage },
    };
  };
  const model = new Mock({
    async doGenerate(params) {
      const { reply, calls, ending } = ask(params);
      await reply.whole();
      return {
        content: [...(reply.text ? [{ type: "text", text: reply.text }] : []), ...calls],
        warnings: [],
        ...ending,
      };
    },
    async doStream(params) {
      const { reply, calls, ending } = ask(params);
      async function* parts() {
        if (reply.text) yield { type: "text-start", id: "text" };
        for await (const delta of reply.deltas) yield { type: "text-delta", id: "text", delta };
        if (reply.text) yield { type: "text-end", id: "text" };
        yield* [...calls, { type: "finish", ...ending }];
      }
      return { stream: ReadableStream.from(parts()) };
    },
  });
  return { model, requests };
}

/** `fakeModel` can neither wait nor stream, so its two ways of answering are replaced. */
export function langChainModel(script) {
  const { requests, next } = player(script);
  const ask = ({ maxTokens: cap }, prompt, { signal, tool_choice }) => {
    const reply = next({ signal, cap, toolsOff: tool_choice === "none", prompt });
    const [input_tokens, output_tokens] = reply.usage ?? [];
    const usage = reply.usage && { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens };
    const tool_calls = reply.calls.map(({ id, name, input }) => ({ id, name, args: input }));
    return { reply, rest: { tool_calls, usage_metadata: usage ?? undefined } };
  };
  const model = Object.assign(fakeModel(), {
    maxTokens: undefined,
    bindTools(_tools, options) {
      return this.withConfig(options);
    },
    async _generate(messages, options) {
      const { reply, rest } = ask(this, messages, options);
      await reply.whole();
      return { generations: [{ text: reply.text, message: new AIMessage({ content: reply.text, ...rest }) }] };
    },
    async *_streamResponseChunks(messages, options, runManager) {
      const { reply, rest } = ask(this, messages, options);
      for await (const text of reply.deltas) {
        const chunk = new ChatGenerationChunk({ text, message: new AIMessageChunk(text) });
        yield chunk;
        await runManager?.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk });
      }
      const pieces = rest.tool_calls.map((call, index) => ({ ...call, index, args: JSON.stringify(call.args) }));
      const message = new AIMessageChunk({
        content: "",
        tool_call_chunks: pieces,
        usage_metadata: rest.usage_metadata,
      });
      yield new ChatGenerationChunk({ text: "", message });
    },
  });
  return { model, requests };
}

export function agentsModel(script) {
  const { requests, next } = player(script);
  const model = new ScriptedModel();
  const step = modelStreamResponder(async function* ({
    request: { signal, modelSettings, systemInstructions, input },
  }) {
    model.enqueue(step);
    const { maxTokens: cap, toolChoice } = modelSettings;
    const reply = next({ signal, cap, toolsOff: toolChoice === "none", prompt: [systemInstructions, input] });
    for await (const delta of reply.deltas) yield { type: "output_text_delta", delta };
    const [inputTokens, outputTokens] = reply.usage ?? [0, 0];
    const output = reply.calls.map(({ id, name, input }) => functionCall(name, input, { callId: id }));
    if (reply.text) output.unshift(assistantMessage(reply.text));
    const usage = { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens };
    yield { type: "response_done", response: { id: `response-${requests.length}`, usage, output } };
  });
  model.enqueue(step);
  return { model, requests };
}
