import {
  aFunction,
  aList,
  aName,
  anObject,
  aString,
  expect,
  expectOptions,
  hasMethod,
  type Kind,
  optional,
} from "../core/arguments.js";
import type { ChatModel, ChatRequest } from "../core/chat-model.js";
import { HaltwiseError, throwIfAborted } from "../core/errors.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { type Delta, type Message, type ToolResult, withType } from "../core/message.js";
import type { Advice } from "../core/shapes.js";
import { Monitor } from "../monitor/monitor.js";
import { DECLARE_TOOL, hooksOf, instruction } from "./hooks.js";
import { CUT_SHORT, OVER_LIMIT, STOPPED } from "./refusals.js";
import { declareTool, handedTo, handoffTools, refuse, runCall } from "./tools.js";
import type { Agent, Reply, Tool, TurnContext } from "./types.js";

const aModel: Kind = ["a model with a stream() method, such as an OpenAIChat", (value) => hasMethod(value, "stream")];
const aStepLimit: Kind = ["a whole number, 1 or more", (value) => Number.isSafeInteger(value) && Number(value) >= 1];

/**
 * An agent that calls a model and its tools until the model answers in text, hands off or declares completion.
 *
 * It has a `declare_complete` tool when its team requires completion or the policy has a `CompletionTermination`.
 */
export class ChatAgent implements Agent {
  /** Unique in its team. */
  readonly name: string;
  readonly #llm: ChatModel;
  readonly #systemMessage: string | undefined;
  readonly #tools: readonly Tool[];
  readonly #handoffs: readonly string[];
  readonly #maxStepsPerTurn: number;

  constructor(options: {
    /** Unique in its team. */
    name: string;
    /** The model. */
    llm: ChatModel;
    /** The model's instructions. */
    systemMessage?: string;
    /** What the model may call. The calls of one response run at the same time. */
    tools?: Tool[];
    /** Whom the model may hand the conversation to, each by a tool called `transfer_to_<name>`. */
    handoffs?: string[];
    /** After this many responses it yields with a data message, so that message limits bound a tool loop. Defaults to 100. */
    maxStepsPerTurn?: number;
  }) {
    expectOptions(options, {
      name: aName,
      llm: aModel,
      systemMessage: optional(aString),
      tools: optional(aList),
      handoffs: optional(aList),
      maxStepsPerTurn: optional(aStepLimit),
    });
    const { name, llm, systemMessage, tools = [], handoffs = [], maxStepsPerTurn = 100 } = options;
    for (const [index, target] of handoffs.entries()) expect(target, aName, `handoffs[${index}]`);
    this.name = name;
    this.#llm = llm;
    this.#systemMessage = systemMessage;
    this.#tools = [...tools];
    this.#handoffs = [...new Set(handoffs)];
    this.#maxStepsPerTurn = maxStepsPerTurn;
    expectTools(this.#tools, [DECLARE_TOOL, ...handoffTools(this.#handoffs, () => {}).map((tool) => tool.name)]);
  }

  /** Takes a turn. A team calls this. */
  async reply(messages: readonly Message[], context: TurnContext): Promise<Reply> {
    const hooks = hooksOf(context);
    const warned = hooks?.warned ?? new Set();
    let conversation = messages;
    const ending: { target?: string; hasDeclared?: boolean } = {};
    const tools = [
      ...this.#tools,
      ...handoffTools(this.#handoffs, (target) => {
        ending.target ??= target;
      }),
      ...(hooks?.wantsDeclaration ? [declareTool(hooks.members)] : []),
    ];
    const toolContext: TurnContext = {
      ...context,
      complete(declaration) {
        context.complete(declaration);
        ending.hasDeclared = true;
      },
    };

    for (let step = 0; step < this.#maxStepsPerTurn; step++) {
      const wrapUp = hooks?.wrapUp();
      const request = this.#nextRequest(conversation, wrapUp ? [] : tools, wrapUp, warned, context);
      if (!request) return [];
      const response = await this.#ask(request, context);
      if (!response.some(hasCalls)) return response;
      if (wrapUp) return response.map(withoutCalls);

      const admitted = hooks?.admit(response);
      if (await context.emit(response)) return [];
      const results = this.#message({
        type: "tool-result",
        results: await runCalls(response, admitted, tools, toolContext),
      });
      if (ending.target !== undefined) {
        return [results, this.#message({ type: "handoff", target: ending.target, content: handedTo(ending.target) })];
      }
      if (ending.hasDeclared) return results;
      if (await context.emit(results)) return [];
      conversation = conversation.concat(response, results);
    }
    return this.#message({
      type: "data",
      content: `Paused after ${this.#maxStepsPerTurn} steps of tool use without an answer.`,
    });
  }

  get #model(): string | undefined {
    const { model } = this.#llm as { model?: unknown };
    return typeof model === "string" ? model : undefined;
  }

  /** Nothing, if the run has stopped or can afford no output. */
  #nextRequest(
    conversation: readonly Message[],
    tools: readonly Tool[],
    wrapUp: Message | undefined,
    warned: Set<string>,
    context: TurnContext,
  ): ChatRequest | undefined {
    const { monitor, signal } = context;
    const advice = Monitor.runOf(monitor, "context.monitor").beforeCall(this.name, this.#model);
    if (!advice || signal.aborted) return undefined;

    const notes = wrapUp ? (conversation.includes(wrapUp) ? [] : [wrapUp]) : this.#loopWarnings(advice, warned);
    return {
      agent: this.name,
      ...(this.#systemMessage === undefined ? {} : { systemMessage: this.#systemMessage }),
      messages: notes.length > 0 ? conversation.concat(notes) : conversation,
      tools,
      ...(advice.maxOutputTokens === undefined ? {} : { maxOutputTokens: advice.maxOutputTokens }),
      signal,
    };
  }

  #loopWarnings({ warnings }: Advice, warned: Set<string>): Message[] {
    const warning = warnings.find(({ condition }) => condition === "loop");
    if (!warning) warned.delete(this.name);
    if (!warning || warned.has(this.name)) return [];
    warned.add(this.name);
    return [instruction(warning.reason)];
  }

  async #ask(request: ChatRequest, context: TurnContext): Promise<Message[]> {
    const { systemMessage, tools } = request;
    hooksOf(context)?.beginCall({ systemMessage, tools, model: this.#model, request });
    const response: Message[] = [];
    let text = "";
    for await (const item of this.#llm.stream(request)) {
      expect(item, anObject, "llm.stream()", "invalid_message");
      if (isDelta(item)) {
        context.delta(item.text ?? "", item.kind);
        if ((item.kind ?? "text") === "text") text += item.text ?? "";
      } else {
        response.push({ ...withType(item), source: this.name, role: item.role ?? "agent" });
      }
      await yieldToEventLoop();
      throwIfAborted(request.signal);
    }
    const hasAnswer = response.some(({ type }) => type !== "reasoning");
    return hasAnswer ? response : [...response, this.#message({ type: "text", content: text })];
  }

  #message(fields: Omit<Message, "source">): Message {
    return { source: this.name, role: "agent", ...fields };
  }
}

function runCalls(
  response: Message[],
  admitted: boolean[] | undefined,
  tools: readonly Tool[],
  context: TurnContext,
): Promise<ToolResult[]> {
  const calls = response.filter(hasCalls).flatMap(({ calls, partial }) => calls.map((call) => ({ call, partial })));
  const step = { characters: 0 };
  const run = async ({ call, partial }: (typeof calls)[number], index: number) => {
    if (partial) return refuse(call, CUT_SHORT);
    if (admitted?.[index] === false) return refuse(call, OVER_LIMIT);
    if (context.signal.aborted) return refuse(call, STOPPED);
    const result = await runCall(call, tools, context, step);
    hooksOf(context)?.keep(call, result);
    return result;
  };
  return Promise.all(calls.map(run));
}

function isDelta(item: Delta | Message): item is Delta {
  return "text" in item && !("content" in item);
}

function hasCalls(message: Message): message is Message & Required<Pick<Message, "calls">> {
  return message.type === "tool-call" && Boolean(message.calls?.length);
}

/** For a model that calls tools although it was offered none. */
function withoutCalls(message: Message): Message {
  const { calls, ...rest } = message;
  return calls ? { ...rest, type: "text", content: message.content ?? "" } : message;
}

function expectTools(tools: readonly Tool[], reserved: readonly string[]): void {
  const names = new Set(reserved);
  for (const [index, tool] of tools.entries()) {
    const path = `tools[${index}]`;
    expect(tool, anObject, path);
    expect(tool.name, aName, `${path}.name`);
    expect(tool.description, optional(aString), `${path}.description`);
    expect(tool.parameters, optional(anObject), `${path}.parameters`);
    expect(tool.execute, aFunction, `${path}.execute`);
    if (names.has(tool.name)) {
      throw new HaltwiseError("invalid_argument", `another tool is called ${JSON.stringify(tool.name)}`, {
        path: `${path}.name`,
      });
    }
    names.add(tool.name);
  }
}
