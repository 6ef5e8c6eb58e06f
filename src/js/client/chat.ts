import { reachedCap } from "../call/cap.js";
import { estimateInput, messageTokens, sum } from "../call/estimate.js";
import {
  aCount,
  aFunction,
  aList,
  aName,
  anObject,
  aSignal,
  aString,
  expect,
  expectOptions,
  optional,
} from "../core/arguments.js";
import type { ChatModel, ChatRequest } from "../core/chat-model.js";
import { throwIfAborted } from "../core/errors.js";
import type { Delta, Message } from "../core/message.js";
import type { Json, Usage } from "../core/shapes.js";
import { ChatStreamDecoder } from "../formats/chat-completions/stream.js";
import type { Piece } from "../formats/decoder.js";
import { servedBy } from "../formats/usage.js";
import { Endpoint } from "./endpoint.js";
import { MAX_RESPONSE, readChunks, tooLarge } from "./events.js";
import { Failure, reported } from "./failure.js";
import { aCapField, copyOf, type Draft, RequestBuilder } from "./request.js";
import { send } from "./send.js";

/** How to reach a model. */
export type OpenAIChatOptions = {
  /** The model's name; on Azure, the deployment's. */
  model: string;
  /** The address up to `/chat/completions`. Defaults to OpenAI's. In a page it may be relative. */
  baseUrl?: string;
  /** Sent as a bearer token. */
  apiKey?: string;
  /** More request headers. */
  headers?: Record<string, string>;
  /** Merged into each request. A `null` removes the field. */
  body?: Record<string, Json>;
  /** The name of the output cap. Defaults to `max_completion_tokens` for OpenAI and Azure, else `max_tokens`. */
  maxTokensField?: "max_tokens" | "max_completion_tokens";
  /** Further attempts after a failure that may pass. Defaults to 2. */
  maxRetries?: number;
  /** Used in place of the global `fetch`. */
  fetch?: typeof fetch;
};

/** A model behind any OpenAI-compatible Chat Completions endpoint. One instance can serve many requests at once. */
export class OpenAIChat implements ChatModel {
  /** The model's name, which is also `usage.model` on its responses. */
  readonly model: string;
  readonly #endpoint: Endpoint;
  readonly #requests: RequestBuilder;
  readonly #maxRetries: number;

  constructor(options: OpenAIChatOptions) {
    expectOptions(options, {
      model: aName,
      baseUrl: optional(aName),
      apiKey: optional(aString),
      headers: optional(anObject),
      body: optional(anObject),
      maxTokensField: optional(aCapField),
      maxRetries: optional(aCount),
      fetch: optional(aFunction),
    });
    this.model = options.model;
    const body = copyOf(options.body ?? {});
    this.#endpoint = new Endpoint({ ...options, body });
    this.#requests = new RequestBuilder({ ...options, body }, this.#endpoint.hostname);
    this.#maxRetries = options.maxRetries ?? 2;
  }

  /**
   * Yields deltas, then any reasoning as a message, then one text or tool-call message with the usage and the
   * finish reason. A failure throws a `HaltwiseError`, and an abort the signal's reason.
   * Leaving early closes the connection.
   */
  async *stream(request: ChatRequest): AsyncIterable<Delta | Message> {
    expect(request, anObject, "request");
    expect(request.agent, aString, "request.agent");
    expect(request.messages, aList, "request.messages");
    expect(request.tools, aList, "request.tools");
    expect(request.signal, aSignal, "request.signal");
    expect(request.report, optional(aFunction), "request.report");
    const { agent: source, signal } = request;
    throwIfAborted(signal);

    const connection = new AbortController();
    const close = () => connection.abort(signal.reason);
    signal.addEventListener("abort", close);
    try {
      const draft = this.#requests.draft(request);
      for (;;) {
        const decoder = new ChatStreamDecoder();
        try {
          for await (const piece of this.#attempt(request, draft, decoder, connection.signal)) {
            throwIfAborted(signal);
            yield { source, ...piece };
          }
        } catch (error) {
          if (!(error instanceof Failure)) throw error;
          // Some servers reject a request inside a 200. Once there is output, nothing is sent again.
          if (decoder.error && !decoder.size && draft.adaptToRejection(error.detail)) continue;
          if (!reachedCap(error.detail)) throw error;
          decoder.finishReason = "length";
          if (draft.cap < Infinity) decoder.usage = { outputTokens: draft.cap, ...decoder.usage };
        }
        for (const piece of decoder.flush()) yield { source, ...piece };
        throwIfAborted(signal);
        yield* this.#messages(request, draft, decoder);
        return;
      }
    } catch (error) {
      throwIfAborted(signal);
      throw this.#endpoint.explain(error);
    } finally {
      signal.removeEventListener("abort", close);
      close();
    }
  }

  async *#attempt(
    request: ChatRequest,
    draft: Draft,
    decoder: ChatStreamDecoder,
    signal: AbortSignal,
  ): AsyncGenerator<Piece> {
    const response = await send(this.#endpoint, draft, this.#maxRetries, signal);
    for await (const chunk of readChunks(response, () => decoder.finishReason !== "", signal)) {
      const { usage } = decoder;
      const pieces = decoder.push(chunk);
      if (decoder.size > MAX_RESPONSE) throw tooLarge();
      if (decoder.usage !== usage) {
        request.report?.({ ...decoder.usage, ...servedBy(this.#endpoint.hostname) });
      }
      if (!decoder.error) draft.accepted();
      yield* pieces;
      if (decoder.error) throw reported(decoder.error);
    }
  }

  #messages({ agent, messages: history, tools }: ChatRequest, draft: Draft, decoder: ChatStreamDecoder): Message[] {
    // A wrap-up has no tools, but may follow calls.
    const usesTools = tools.length > 0 || history.some(({ type, source }) => type === "tool-call" && source === agent);
    const messages = decoder.messages(agent, usesTools);
    const step = messages.at(-1) as Message;
    if (step.calls?.some(({ name }) => !name)) throw new Failure("model_response", "sent a tool call that has no name");

    // Calls that were dropped as incomplete were generated all the same.
    const generated = [...messages.slice(0, -1), { ...step, calls: decoder.calls.all }];
    const { inputTokens, outputTokens } = decoder.usage;
    const usage: Usage = {
      inputTokens: inputTokens ?? estimateInput(draft.sent),
      outputTokens: outputTokens ?? sum(generated, messageTokens),
      ...decoder.usage,
      ...servedBy(this.#endpoint.hostname),
      model: this.model,
    };
    if (!inputTokens || !outputTokens) usage.estimated = true;
    if (usage.cachedInputTokens) usage.cachedInputTokens = Math.min(usage.cachedInputTokens, usage.inputTokens);
    step.usage = usage;
    return messages;
  }
}
