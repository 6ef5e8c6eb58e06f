/**
 * The model that the AI SDK is given in place of the caller's. A stop ends its response early but properly, where an
 * abort would lose the step's usage and make the whole call throw.
 */

import { gateway, type LanguageModel } from "ai";
import { prepareRetries } from "ai/internal";
import type { ModelCall } from "../../call/model-call.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import type { Message } from "../../core/message.js";
import { toMessages } from "../../formats/index.js";
import { STOPPED } from "../../run/race.js";
import type { AgentLoop } from "../agent-loop.js";
import { isClientCall, type Model, type Part, Relay } from "./relay.js";

type Params = Parameters<Model["doGenerate"]>[0];
type Response = Awaited<ReturnType<Model["doGenerate"]>>;
type Ending = Pick<Response, "finishReason" | "usage">;
type Options = { maxRetries?: number; experimental_steering?: unknown };

const SOURCE = "assistant";
/** The least cap that OpenAI's Responses API takes. */
const LEAST_RESPONSES_CAP = 16;

export function monitoredModel(given: LanguageModel, loop: AgentLoop, options: Options): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = (typeof given === "string" ? provider.languageModel(given) : given) as Model;
  const methods: Partial<Model> = {
    doGenerate: (params) => new Exchange(model, params, loop, options).generate(),
    doStream: (params) => new Exchange(model, params, loop, options).stream(),
  };
  return new Proxy(methods as Model, { get: (_, key: keyof Model) => methods[key] ?? model[key] });
}

/** One request and its response. */
class Exchange {
  readonly #model: Model;
  readonly #params: Params;
  readonly #loop: AgentLoop;
  readonly #options: Options;
  /** Absent if the run had stopped already. */
  #call: ModelCall | null = null;
  #isCancelled = false;

  constructor(model: Model, params: Params, loop: AgentLoop, options: Options) {
    this.#model = model;
    this.#params = params;
    this.#loop = loop;
    this.#options = options;
  }

  async generate(): Promise<Response> {
    try {
      const response = await this.#send((params) => this.#model.doGenerate(params));
      const call = this.#call;
      if (!call || !response) return { content: [], warnings: [], ...(await this.#cut()) };
      const isDropped = (part: { type: string }) => call.wrapsUp && isClientCall(part);
      const kept = { ...response, ...this.#ending(response), content: response.content.filter((p) => !isDropped(p)) };
      await this.#loop.endCall(call, messagesOf(kept.content, kept));
      return kept;
    } catch (error) {
      throw await this.#failed(error);
    }
  }

  async stream(): Promise<{ stream: ReadableStream<Part> }> {
    const response = await this.#send((params) => this.#model.doStream(params)).catch(async (error) => {
      throw await this.#failed(error);
    });
    const reader = response?.stream.getReader();
    const stream = new ReadableStream<Part>({
      start: async (controller) => {
        try {
          await this.#relay(reader, (part) => this.#isCancelled || controller.enqueue(part));
          if (!this.#isCancelled) controller.close();
        } catch (error) {
          controller.error(await this.#failed(error));
        }
      },
      cancel: async (reason) => {
        this.#isCancelled = true;
        await this.#call?.fail();
        await reader?.cancel(reason);
      },
    });
    return { ...response, stream };
  }

  /** Passes the provider's parts on as they come, so that a slow reader does not look like an idle model. */
  async #relay(reader: ReadableStreamDefaultReader<Part> | undefined, pass: (part: Part) => void): Promise<void> {
    const [call, loop] = [this.#call, this.#loop];
    if (!call || !reader) return pass({ type: "finish", ...(await this.#cut()) });
    const relay = new Relay(call, pass);
    const read = await loop.race(async () => {
      for (let next = await reader.read(); !next.done && !loop.signal.aborted; next = await reader.read()) {
        relay.take(next.value);
        if (relay.finish) break;
        // An error ends the run, which leaves only a moment to read the usage that follows it.
        if (next.value.type !== "error") await yieldToEventLoop();
      }
    });
    if (read === STOPPED) {
      reader.cancel(loop.signal.reason).catch(() => {});
      relay.release(false);
      return pass({ type: "finish", ...(await this.#cut(relay.hasFailed ? "" : relay.text)) });
    }
    const finish = relay.finish && { ...relay.finish, ...this.#ending(relay.finish) };
    const ending = finish ?? unfinished(this.#model);
    // The SDK may try again after an error, so the run ends only if that reaches the caller.
    if (relay.hasFailed) await fail(call, messagesOf(relay.content, ending));
    else if (!this.#isCancelled) await loop.endCall(call, messagesOf(relay.content, ending));
    // A request that the SDK has let go of may end after the next has begun.
    if (!this.#isCancelled) loop.holdIdle();
    relay.release(!call.wrapsUp && !relay.hasFailed);
    if (finish) pass(finish);
    // What is left is at most the end of the body, and reading it keeps the connection fit for reuse.
    reader.read().catch(() => {});
  }

  /** Retries here, by the SDK's own rules, so that a stop ends the wait between attempts and any error is final. */
  async #send<T>(request: (params: Params) => PromiseLike<T>): Promise<T | undefined> {
    const loop = this.#loop;
    const { prompt, tools, toolChoice, maxOutputTokens } = this.#params;
    const call = await loop.beginCall({
      source: SOURCE,
      model: this.#model.modelId,
      prompt: this.#params,
      maxOutputTokens,
    });
    this.#call = call;
    if (!call) return undefined;
    const abortSignal = AbortSignal.any([loop.signal, this.#params.abortSignal ?? []].flat());
    const least = /\.responses$/.test(this.#model.provider) ? LEAST_RESPONSES_CAP : 1;
    const params: Params = {
      ...this.#params,
      abortSignal,
      maxOutputTokens: call.maxOutputTokens && Math.max(call.maxOutputTokens, least),
      toolChoice: toolChoice && { ...toolChoice },
    };
    const text = loop.notesFor(call);
    if (text) params.prompt = [...prompt, { role: "user", content: [{ type: "text", text }] }];
    if (call.wrapsUp) {
      if (tools?.length) params.toolChoice = { type: "none" };
      this.#waiveToolChoice();
    }
    const { retry } = prepareRetries({ maxRetries: this.#options.maxRetries, abortSignal });
    const response = await loop.race(() => retry(() => request(params)));
    return response === STOPPED ? undefined : response;
  }

  /** A wrap-up's calls are dropped, so it cannot be said to end in them. */
  #ending({ finishReason, usage }: Ending): Ending {
    const isDropped = this.#call?.wrapsUp && finishReason.unified === "tool-calls";
    return { finishReason: isDropped ? { ...finishReason, unified: "stop" } : finishReason, usage };
  }

  async #cut(text = ""): Promise<Ending> {
    if (this.#call) await this.#loop.cutCall(this.#call, SOURCE, text);
    this.#params.abortSignal?.throwIfAborted();
    this.#waiveToolChoice();
    return unfinished(this.#model);
  }

  /** The SDK throws if a response lacks a required call. It made this object for the step, and looks at it afterwards. */
  #waiveToolChoice(): void {
    if (this.#params.toolChoice) Object.assign(this.#params.toolChoice, { type: "auto" });
  }

  async #failed(error: unknown): Promise<unknown> {
    // Steering aborts a request in order to make it again.
    const isSteered = this.#options.experimental_steering && this.#params.abortSignal?.aborted;
    await this.#call?.fail();
    if (!isSteered) await this.#loop.fail(error);
    return error;
  }
}

/** A call that failed still costs what the provider says that it did. */
function fail(call: ModelCall, response: readonly Message[]): Promise<void> {
  const usage = response.find(({ usage }) => usage)?.usage;
  if (usage) call.report(usage);
  return call.fail();
}

function messagesOf(content: readonly object[], { finishReason, usage }: Ending): Message[] {
  return toMessages({ content, finishReason, usage }, { source: SOURCE });
}

/** The ending of a response that had none. Its estimated usage is the monitor's alone. */
function unfinished({ specificationVersion }: { specificationVersion: string }): Ending {
  const ending: unknown =
    specificationVersion === "v2"
      ? { finishReason: "other", usage: {} }
      : { finishReason: { unified: "other", raw: undefined }, usage: { inputTokens: {}, outputTokens: {} } };
  return ending as Ending;
}
