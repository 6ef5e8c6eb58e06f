/**
 * The model that the AI SDK is given in place of the caller's. A stop ends its response early but properly, where an
 * abort would lose the step's usage and make the whole call throw.
 */

import { gateway, type LanguageModel, type Output, type ToolSet } from "ai";
import { prepareRetries } from "ai/internal";
import { throwIfAborted } from "../../core/errors.js";
import { yieldToEventLoop } from "../../core/event-loop.js";
import { isStep } from "../../core/message.js";
import { toMessages } from "../../formats/index.js";
import { STOPPED } from "../../run/race.js";
import { type AgentLoop, withinGrace } from "../agent-loop.js";
import { type Exchange, LEAST_RESPONSES_CAP } from "../exchange.js";
import { isMistral, type Notes } from "../notes.js";
import { feedbackCall, withoutFeedbackTool } from "./feedback.js";
import { type AnyPart, isClientCall, type Model, type Params, type Part, PartRelay } from "./relay.js";
import { capOf, toolsOff, withCap } from "./settings.js";

type Response = Awaited<ReturnType<Model["doGenerate"]>>;
type Ending = Pick<Response, "finishReason" | "usage" | "providerMetadata">;

/** What the requests of one call of `generateText` or `streamText` share. */
export type RequestContext = {
  loop: AgentLoop;
  notes: Notes<Params["prompt"][number]>;
  /** The caller's `toolChoice` for this step is "none", which is kept from the SDK so that it may run our own tool. */
  forbidsTools?: boolean;
  options: { tools?: ToolSet; maxRetries?: number; experimental_steering?: unknown; output?: Output.Output };
};

const SOURCE = "assistant";
/** The models that report their input tokens as their stream begins, though only in its raw chunks. */
const REPORTS_EARLY = /anthropic|claude|gemini/;

/** Wraps a model, or a model's id, so that each of its requests is a call of the monitor. */
export function monitoredModel(given: LanguageModel, context: RequestContext): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = (typeof given === "string" ? provider.languageModel(given) : given) as Model;
  const methods: Partial<Model> = {
    doGenerate: (params) => new ModelRequest(model, params, context).generate(),
    doStream: (params) => new ModelRequest(model, params, context).stream(),
  };
  return new Proxy(methods as Model, { get: (_, key: keyof Model) => methods[key] ?? model[key] });
}

/** One request and its response. */
class ModelRequest {
  /** Null if the run had stopped already. */
  #exchange: Exchange | null = null;
  #isCancelled = false;

  constructor(
    private readonly model: Model,
    private readonly params: Params,
    private readonly context: RequestContext,
  ) {}

  async generate(): Promise<Response> {
    try {
      const response = await this.#send((params) => this.model.doGenerate(params));
      if (!response || !this.#exchange) return { content: [], warnings: [], ...(await this.#endPartial()) };
      const [content, ending] = await this.#end(this.#exchange, response.content, response.content, response);
      return { ...response, ...ending, content };
    } catch (error) {
      throw await this.#failed(error);
    }
  }

  async stream(): Promise<{ stream: ReadableStream<Part> }> {
    const raw = REPORTS_EARLY.test(this.model.provider + this.model.modelId) && { includeRawChunks: true };
    const response = await this.#send((params) => this.model.doStream({ ...params, ...raw })).catch(async (error) => {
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
        await Promise.all([this.#exchange?.fail(), reader?.cancel(reason)]);
      },
    });
    return { ...response, stream };
  }

  /** Passes the provider's parts on as they come, so that a slow reader does not look like an idle model. */
  async #relay(reader: ReadableStreamDefaultReader<Part> | undefined, pass: (part: Part) => void): Promise<void> {
    const [exchange, { loop }] = [this.#exchange, this.context];
    if (!exchange || !reader) return pass({ type: "finish", ...(await this.#endPartial()) });
    const relay = new PartRelay(exchange, pass, this.params.includeRawChunks);
    const read = await loop.race(async () => {
      while (!relay.finish) {
        const next = await (relay.hasFailed ? withinGrace(reader.read()) : reader.read());
        if (!next?.value || loop.signal.aborted) break;
        relay.take(next.value);
        await yieldToEventLoop();
      }
    });
    let [rest, ending]: [Part[], Ending | undefined] = [relay.rest.filter((part) => !isClientCall(part)), relay.finish];
    // The SDK may try again after an error, so the run ends only if that reaches the caller.
    if (relay.hasFailed) {
      exchange.report(ending?.usage);
      await exchange.fail();
    }
    // Reading what is left, which is at most the end of the body, keeps the connection fit for reuse.
    (relay.finish ? reader.read() : reader.cancel(loop.signal.reason)).catch(() => {});
    // A request that the SDK has cancelled may end after the next has begun.
    if (this.#isCancelled) return;
    if (read === STOPPED) ending = await this.#endPartial();
    else if (!relay.hasFailed) {
      [rest, ending] = await this.#end(exchange, relay.content, relay.rest, ending ?? this.#unfinished());
      loop.pauseIdle();
    }
    for (const part of rest) pass(part);
    if (ending) pass({ ...relay.finish, ...ending, type: "finish" });
  }

  /** Retries here, by the SDK's own rules, so that a stop ends the wait between attempts and any error is final. */
  async #send<T>(request: (params: Params) => PromiseLike<T>): Promise<T | undefined> {
    const [{ provider, modelId: model }, { loop, notes, options, forbidsTools }] = [this.model, this.context];
    const given = withoutFeedbackTool(this.params);
    const exchange = await loop.beginCall(
      { source: SOURCE, model, prompt: given, maxOutputTokens: capOf(given) },
      provider.endsWith(".responses") ? LEAST_RESPONSES_CAP : 1,
    );
    this.#exchange = exchange;
    if (!exchange) return undefined;

    const abortSignal = loop.signalWith(given.abortSignal);
    const prompt = notes.addTo(given.prompt, loop.notesFor(exchange), isMistral(model));
    let toolChoice = given.toolChoice && { ...given.toolChoice };
    if (forbidsTools && given.tools) toolChoice = { type: "none" };
    else if (exchange.call.wrapsUp && given.tools) toolChoice = { type: toolsOff(provider) };
    const attempt = async (): Promise<T> => {
      try {
        return await request(withCap({ ...given, abortSignal, prompt, toolChoice }, exchange.cap));
      } catch (error) {
        if (exchange.adaptCap(error)) return attempt();
        throw error;
      }
    };
    const { retry } = prepareRetries({ maxRetries: options.maxRetries, abortSignal });
    try {
      const response = await loop.race(() => retry(attempt));
      return response === STOPPED ? undefined : response;
    } catch (error) {
      const response = exchange.responseIn(error);
      if (!response) throw error;
      await loop.endCall(exchange, response);
      await loop.finish();
      return undefined;
    }
  }

  /**
   * Gives the monitor the whole `content`. Returns the `parts` that the SDK may see, and the ending to go with them.
   */
  async #end<P extends AnyPart>(
    exchange: Exchange,
    content: AnyPart[],
    parts: P[],
    ending: Ending,
  ): Promise<[P[], Ending]> {
    const [{ provider, modelId }, { loop, options, forbidsTools }] = [this.model, this.context];
    const { finishReason, usage, providerMetadata } = ending;
    const step = { content, finishReason, usage, providerMetadata, model: { provider, modelId } };
    await loop.endCall(exchange, toMessages(step, { source: SOURCE }));

    // Only a tool's `execute` can refuse a call. The SDK never calls it after a truncated response, and passes the
    // calls of tools that have none to the browser. So such calls are removed instead.
    const canRefuse = ({ toolName = "" }: AnyPart) =>
      options.tools?.[toolName]?.execute && !exchange.call.step?.refusals.includes("cutShort");
    const mayStay = (call: AnyPart) =>
      !loop.hasAnswered &&
      !forbidsTools &&
      (canRefuse(call) || !loop.refusal(call.toolName ?? "", call.toolCallId ?? ""));
    const kept = parts.filter((part) => !isClientCall(part) || mayStay(part));
    if (kept.some(isClientCall)) return [kept, ending];

    const isForced = /^(required|tool)$/.test(this.params.toolChoice?.type ?? "");
    if (loop.run.isOver() || kept.length < parts.length) this.#waiveToolChoice();
    // In these cases the response is not final. The SDK continues by itself for a provider's tool that is still running
    // or for a steering message, and throws if a required tool call is missing.
    else if (
      !loop.isPaused &&
      (isForced || isWaiting(content) || (options.experimental_steering && !loop.run.verifier))
    ) {
      if (content.some(({ type }) => type === "tool-approval-request")) loop.handOff();
      return [kept, ending];
    }
    await loop.endStep([]);
    // The SDK parses a structured answer only after its last hook. One that it will throw on has completed nothing.
    if (finishReason.unified === "stop" && !loop.isPaused && options.output) {
      const text = exchange.call.step?.response.findLast(isStep)?.content ?? "";
      await options.output.parseCompleteOutput({ text }, {} as never).catch((error) => loop.fail(error));
    }
    const feedback = await loop.tryComplete();
    if (feedback === undefined)
      return [kept, finishReason.unified === "tool-calls" ? withFinishReason("stop", ending) : ending];
    this.#waiveToolChoice();
    return [
      [...kept, feedbackCall(loop.isPaused ? "" : feedback) as AnyPart as P],
      withFinishReason("tool-calls", ending),
    ];
  }

  async #endPartial(): Promise<Ending> {
    await this.#exchange?.endPartial();
    throwIfAborted(this.params.abortSignal);
    this.#waiveToolChoice();
    return this.#unfinished();
  }

  /**
   * The SDK throws if a response lacks a required tool call. It checks this object after the response, so changing it
   * prevents that.
   */
  #waiveToolChoice(): void {
    if (this.params.toolChoice) Object.assign(this.params.toolChoice, { type: "auto" });
  }

  async #failed(error: unknown): Promise<unknown> {
    await this.#exchange?.fail();
    // Steering aborts a request in order to make it again.
    const isSteered = this.context.options.experimental_steering && this.params.abortSignal?.aborted;
    if (!isSteered) await this.context.loop.fail(error);
    return error;
  }

  /** The ending for a response that did not finish. It states no usage, since only the monitor has an estimate. */
  #unfinished(): Ending {
    const isOld = (this.model.specificationVersion as string) === "v2";
    const usage = isOld ? {} : { inputTokens: {}, outputTokens: {} };
    return { finishReason: isOld ? "other" : { unified: "other", raw: undefined }, usage } as Ending;
  }
}

/** Whether a tool that the provider runs has no result yet. */
function isWaiting(content: AnyPart[]): boolean {
  const answered = new Set(content.map(({ type, toolCallId }) => type === "tool-result" && toolCallId));
  return content.some(({ type, toolCallId }) => type === "tool-call" && !answered.has(toolCallId));
}

/** Returns the ending with another finish reason. Before specification 3 the reason is a string. */
function withFinishReason(unified: Ending["finishReason"]["unified"], ending: Ending): Ending {
  const reason = typeof ending.finishReason === "string" ? unified : { ...ending.finishReason, unified };
  return { ...ending, finishReason: reason } as Ending;
}
