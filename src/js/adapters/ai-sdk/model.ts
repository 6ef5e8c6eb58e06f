/**
 * The model that the AI SDK is given in place of the caller's. A stop ends its response early but properly, where an
 * abort would lose the step's usage and make the whole call throw.
 */

import { gateway, type LanguageModel } from "ai";
import { prepareRetries } from "ai/internal";
import { yieldToEventLoop } from "../../core/event-loop.js";
import type { Message } from "../../core/message.js";
import { toMessages } from "../../formats/index.js";
import { type Call, LEAST_RESPONSES_CAP } from "../call.js";
import type { Driver } from "../driver.js";
import { isClientCall, type Model, type Part, Relay } from "./relay.js";

type Params = Parameters<Model["doGenerate"]>[0];
type Response = Awaited<ReturnType<Model["doGenerate"]>>;
type Ending = Pick<Response, "finishReason" | "usage">;
type Options = { maxRetries?: number; experimental_steering?: unknown };

const SOURCE = "assistant";

export function monitoredModel(given: LanguageModel, driver: Driver, options: Options): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = (typeof given === "string" ? provider.languageModel(given) : given) as Model;
  const methods: Partial<Model> = {
    doGenerate: (params) => new Exchange(model, params, driver, options).generate(),
    doStream: (params) => new Exchange(model, params, driver, options).stream(),
  };
  return new Proxy(methods as Model, { get: (_, key: keyof Model) => methods[key] ?? model[key] });
}

/** One request and its response. */
class Exchange {
  readonly #model: Model;
  readonly #params: Params;
  readonly #driver: Driver;
  readonly #options: Options;
  /** Absent if the run had stopped already. */
  readonly #call: Call | undefined;
  #isCancelled = false;

  constructor(model: Model, params: Params, driver: Driver, options: Options) {
    this.#model = model;
    this.#params = params;
    this.#driver = driver;
    this.#options = options;
    const functions = params.tools?.filter((tool) => tool.type === "function");
    this.#call = driver.beginCall({
      source: SOURCE,
      model: model.modelId,
      prompt: () => ({
        messages: toMessages(params.prompt),
        tools: functions?.map(({ name, description, inputSchema }) => ({ name, description, parameters: inputSchema })),
      }),
    });
  }

  async generate(): Promise<Response> {
    const call = this.#call;
    try {
      const response = await this.#send((params) => this.#model.doGenerate(params));
      if (!call || !response) return { content: [], warnings: [], ...this.#cut() };
      const isDropped = (part: { type: string }) => call.wrapUp !== undefined && isClientCall(part);
      const kept = { ...response, ...this.#ending(response), content: response.content.filter((p) => !isDropped(p)) };
      await this.#check(call, kept.content, kept);
      return kept;
    } catch (error) {
      throw this.#failed(error);
    }
  }

  async stream(): Promise<{ stream: ReadableStream<Part> }> {
    const response = await this.#send((params) => this.#model.doStream(params)).catch((error) => {
      throw this.#failed(error);
    });
    const reader = response?.stream.getReader();
    const stream = new ReadableStream<Part>({
      start: async (controller) => {
        try {
          await this.#relay(reader, (part) => this.#isCancelled || controller.enqueue(part));
          if (!this.#isCancelled) controller.close();
        } catch (error) {
          controller.error(this.#failed(error));
        }
      },
      cancel: async (reason) => {
        this.#isCancelled = true;
        this.#call?.fail();
        await reader?.cancel(reason);
      },
    });
    return { ...response, stream };
  }

  /** Passes the provider's parts on as they come, so that a slow reader does not look like an idle model. */
  async #relay(reader: ReadableStreamDefaultReader<Part> | undefined, pass: (part: Part) => void): Promise<void> {
    const [call, driver] = [this.#call, this.#driver];
    if (!call || !reader) return pass({ type: "finish", ...this.#cut() });
    const relay = new Relay(call, pass);
    const read = await driver.guard(async () => {
      for (let next = await reader.read(); !next.done && !driver.signal.aborted; next = await reader.read()) {
        relay.take(next.value);
        if (relay.finish) break;
        // An error ends the run, which leaves only a moment to read the usage that follows it.
        if (next.value.type !== "error") await yieldToEventLoop();
      }
    });
    if (!read) {
      reader.cancel(driver.signal.reason).catch(() => {});
      if (relay.hasFailed) call.fail();
      relay.release(false);
      return pass({ type: "finish", ...this.#cut() });
    }
    const finish = relay.finish && { ...relay.finish, ...this.#ending(relay.finish) };
    const ending = finish ?? unfinished(this.#model);
    // The SDK may try again after an error, so the run ends only if that reaches the caller.
    if (relay.hasFailed) call.fail(messagesOf(relay.content, ending));
    else if (!call.isOver) await this.#check(call, relay.content, ending);
    // A request that the SDK has let go of may end after the next has begun.
    if (!this.#isCancelled) driver.holdIdle();
    relay.release(call.wrapUp === undefined && !relay.hasFailed);
    if (finish) pass(finish);
    // What is left is at most the end of the body, and reading it keeps the connection fit for reuse.
    reader.read().catch(() => {});
  }

  /** Retries here, by the SDK's own rules, so that a stop ends the wait between attempts and any error is final. */
  async #send<T>(request: (params: Params) => PromiseLike<T>): Promise<T | undefined> {
    const [call, driver] = [this.#call, this.#driver];
    if (!call) return undefined;
    const { prompt, tools, toolChoice, maxOutputTokens } = this.#params;
    const abortSignal = AbortSignal.any([driver.signal, this.#params.abortSignal ?? []].flat());
    const least = /\.responses$/.test(this.#model.provider) ? LEAST_RESPONSES_CAP : 1;
    const params: Params = {
      ...this.#params,
      abortSignal,
      maxOutputTokens: call.cap(maxOutputTokens, least),
      toolChoice: toolChoice && { ...toolChoice },
    };
    if (call.wrapUp !== undefined) {
      params.prompt = [...prompt, { role: "user", content: [{ type: "text", text: call.wrapUp }] }];
      if (tools?.length) params.toolChoice = { type: "none" };
      this.#waiveToolChoice();
    }
    const { retry } = prepareRetries({ maxRetries: this.#options.maxRetries, abortSignal });
    return (await driver.guard(() => retry(() => request(params))))?.value;
  }

  async #check(call: Call, content: readonly object[], ending: Ending): Promise<void> {
    const response = messagesOf(content, ending);
    // Before specification 3 the reason is a string.
    if ((ending.finishReason.unified ?? ending.finishReason) !== "error") return this.#driver.endCall(call, response);
    this.#driver.fail("The provider ended its response with an error");
    call.fail(response);
  }

  /** A wrap-up's calls are dropped, so it cannot be said to end in them. */
  #ending({ finishReason, usage }: Ending): Ending {
    const isDropped = this.#call?.wrapUp !== undefined && finishReason.unified === "tool-calls";
    return { finishReason: isDropped ? { ...finishReason, unified: "stop" } : finishReason, usage };
  }

  #cut(): Ending {
    this.#call?.cut();
    this.#params.abortSignal?.throwIfAborted();
    this.#waiveToolChoice();
    return unfinished(this.#model);
  }

  /** The SDK throws if a response lacks a required call. It made this object for the step, and looks at it afterwards. */
  #waiveToolChoice(): void {
    if (this.#params.toolChoice) Object.assign(this.#params.toolChoice, { type: "auto" });
  }

  #failed(error: unknown): unknown {
    // Steering aborts a request in order to make it again.
    const isSteered = this.#options.experimental_steering && this.#params.abortSignal?.aborted;
    if (!isSteered) this.#driver.fail(error);
    this.#call?.fail();
    return error;
  }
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
