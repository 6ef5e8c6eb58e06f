import { estimateUsage, reportedSoFar } from "../call/estimate.js";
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
import type { Delta, Message } from "../core/message.js";
import type { Json } from "../core/shapes.js";
import { Endpoint } from "./endpoint.js";
import { readChunks } from "./events.js";
import { asShown } from "./history.js";
import { aCapField, Dialect } from "./request.js";
import { Assembly } from "./response.js";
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
  readonly #dialect: Dialect;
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
    this.#endpoint = new Endpoint(options);
    this.#dialect = new Dialect(options, this.#endpoint.hostname);
    this.#maxRetries = options.maxRetries ?? 2;
  }

  /**
   * Yields deltas, then any reasoning as a message, then one text or tool-call message that carries the usage.
   * A failure throws a `HaltwiseError`, and an abort the signal's reason. Leaving early closes the connection.
   */
  async *stream(request: ChatRequest): AsyncIterable<Delta | Message> {
    expect(request, anObject, "request");
    expect(request.agent, aString, "request.agent");
    expect(request.messages, aList, "request.messages");
    expect(request.tools, aList, "request.tools");
    expect(request.signal, aSignal, "request.signal");
    const { signal } = request;
    signal.throwIfAborted();

    const connection = new AbortController();
    const close = () => connection.abort(signal.reason);
    signal.addEventListener("abort", close);
    try {
      const response = await send(this.#endpoint, this.#dialect.draft(request), this.#maxRetries, connection.signal);
      const assembly = new Assembly(request.agent);
      reportedSoFar.set(request, assembly.usage);
      const chunks = readChunks(response, () => assembly.finished, connection.signal);
      for await (const delta of assembly.read(chunks)) {
        signal.throwIfAborted();
        yield delta;
      }
      signal.throwIfAborted();
      yield* assembly.messages(this.model, (messages) => estimateUsage(asShown(request), messages, this.model));
    } catch (error) {
      signal.throwIfAborted();
      throw this.#endpoint.explain(error);
    } finally {
      signal.removeEventListener("abort", close);
      close();
    }
  }
}
