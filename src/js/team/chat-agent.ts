import { beginCall } from "../call/begin.js";
import { estimateInput } from "../call/estimate.js";
import type { ModelCall } from "../call/model-call.js";
import { type Step, toolCallsIn, withoutCalls } from "../call/step.js";
import { REFUSALS } from "../call/wording.js";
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
import { type Delta, type Message, type ToolCall, type ToolResult, withType } from "../core/message.js";
import { Monitor } from "../monitor/monitor.js";
import { DECLARE_TOOL, instruction, turnOf, WRAPS_UP_ITSELF } from "./hooks.js";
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
  /** @internal */
  readonly [WRAPS_UP_ITSELF] = true;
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
    const turn = turnOf(context);
    const team = turn?.team;
    const run = Monitor.runOf(context.monitor, "context.monitor");
    // The team keeps its own conversation and the size of it up to date, so that a step need not go through it all.
    const transcript = turn?.agent === this ? team?.transcript : undefined;
    let conversation = transcript ? [] : messages.filter((message) => message !== team?.wrapUpRequest);
    const ending: { target?: string; hasDeclared?: boolean } = {};
    const tools = [
      ...this.#tools,
      ...handoffTools(this.#handoffs, (target) => {
        ending.target ??= target;
      }),
      ...(team?.wantsDeclaration ? [declareTool(team.members)] : []),
    ];
    const toolContext: TurnContext = {
      ...context,
      complete(declaration) {
        context.complete(declaration);
        ending.hasDeclared = true;
      },
    };

    const [agent, systemMessage] = [this.name, this.#systemMessage];

    for (let count = 0; count < this.#maxStepsPerTurn; count++) {
      const promptTokens =
        estimateInput({ systemMessage, tools }) + (transcript?.tokensFor(agent) ?? estimateInput(conversation));
      const options = { source: agent, model: this.#model, promptTokens, wrapUp: team?.wrapUpScope };
      const call = context.signal.aborted ? null : await beginCall(run, options);
      if (!call) return [];
      const notes = call.notes.map(instruction).concat(call.wrapsUp && team ? team.beginWrapUp() : []);
      const step = await this.#ask(call, {
        agent,
        ...(systemMessage === undefined ? {} : { systemMessage }),
        messages: transcript?.view(notes) ?? conversation.concat(notes),
        tools: call.wrapsUp ? [] : tools,
        ...(call.maxOutputTokens === undefined ? {} : { maxOutputTokens: call.maxOutputTokens }),
        report: (usage) => call.report(usage),
        signal: context.signal,
      });
      const response = [...step.response];
      if (step.refusals.length === 0) return response;

      if (await context.emit(response)) return [];
      const results = this.#message({ type: "tool-result", results: await runCalls(step, tools, toolContext) });
      // The team ends the step with the rest of a turn's last messages, so that they get one verdict.
      if (!turn || (ending.target === undefined && !ending.hasDeclared)) await step.end(results);
      if (ending.target !== undefined) {
        return [results, this.#message({ type: "handoff", target: ending.target, content: handedTo(ending.target) })];
      }
      if (ending.hasDeclared) return results;
      if (await context.emit(results)) return [];
      if (!transcript) conversation = conversation.concat(response, results);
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

  async #ask(call: ModelCall, request: ChatRequest): Promise<Step> {
    const response: Message[] = [];
    let text = "";
    try {
      for await (const item of this.#llm.stream(request)) {
        expect(item, anObject, "llm.stream()", "invalid_message");
        if (isDelta(item)) {
          call.delta(item.text, item.kind);
          if ((item.kind ?? "text") === "text") text += item.text ?? "";
        } else {
          response.push({ ...withType(item), source: this.name, role: item.role ?? "agent" });
        }
        await yieldToEventLoop();
        throwIfAborted(request.signal);
      }
      if (response.every(({ type }) => type === "reasoning"))
        response.push(this.#message({ type: "text", content: text }));
      return await call.end(call.wrapsUp ? response.map(withoutCalls) : response);
    } catch (error) {
      void call.fail();
      throw error;
    }
  }

  #message(fields: Omit<Message, "source">): Message {
    return { source: this.name, role: "agent", ...fields };
  }
}

function runCalls(step: Step, tools: readonly Tool[], context: TurnContext): Promise<ToolResult[]> {
  const size = { characters: 0 };
  const run = async (call: ToolCall, index: number) => {
    const refusal = step.refusals[index] ?? (context.signal.aborted && "stopped");
    if (refusal) return refuse(call, REFUSALS[refusal]);
    const result = await runCall(call, tools, context, size);
    if (!context.signal.aborted) turnOf(context)?.earlyResults.set(call, result);
    return result;
  };
  return Promise.all(toolCallsIn(step.response).map(run));
}

function isDelta(item: Delta | Message): item is Delta {
  return "text" in item && !("content" in item);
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
