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
  aPositiveCount,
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
import { type Delta, type Message, withType } from "../core/message.js";
import { toolCallAsText } from "../engine/text.js";
import { inventedId } from "../formats/chat-completions/calls.js";
import { Monitor } from "../monitor/monitor.js";
import { DECLARE_TOOL, handedTo, IS_CHAT_AGENT, instruction, type Order, turnOf } from "./hooks.js";
import { handoffToolName, Toolbox } from "./toolbox.js";
import type { Agent, Reply, Tool, TurnContext } from "./types.js";

const aModel: Kind = ["a model with a stream() method, such as an OpenAIChat", (value) => hasMethod(value, "stream")];
const aTimeout: Kind = ["a number of seconds above 0", (value) => typeof value === "number" && value > 0];
const aRule: Kind = ["true, false or a function", (value) => ["boolean", "function"].includes(typeof value)];

const WRITTEN_AS_TEXT =
  "Not run: the call was not made, because you wrote it as text in your reply. Make it again, as a real tool call.";

/**
 * An agent that calls a model and its tools until the model answers in text, hands off or declares completion.
 *
 * It has a `declare_complete` tool when its team requires completion or the policy has a `CompletionTermination`.
 */
export class ChatAgent implements Agent {
  /** Unique in its team. */
  readonly name: string;
  /** @internal */
  readonly [IS_CHAT_AGENT] = true;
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
      maxStepsPerTurn: optional(aPositiveCount),
    });
    const { name, llm, systemMessage, tools = [], handoffs = [], maxStepsPerTurn = 100 } = options;
    for (const [index, target] of handoffs.entries()) expect(target, aName, `handoffs[${index}]`);
    this.name = name;
    this.#llm = llm;
    this.#systemMessage = systemMessage;
    this.#tools = [...tools];
    this.#handoffs = [...new Set(handoffs)];
    this.#maxStepsPerTurn = maxStepsPerTurn;
    expectTools(this.#tools, [DECLARE_TOOL, ...this.#handoffs.map(handoffToolName)]);
  }

  /** Takes a turn. A team calls this. */
  async reply(messages: readonly Message[], context: TurnContext): Promise<Reply> {
    const turn = turnOf(context);
    const team = turn?.team;
    const run = Monitor.runOf(context.monitor, "context.monitor");
    // The team keeps its own conversation and the size of it up to date, so that a step need not go through it all.
    const transcript = turn?.agent === this ? team?.transcript : undefined;
    let conversation = transcript ? [] : messages.filter((message) => message !== team?.wrapUp.request);
    const toolbox = new Toolbox(this.#tools, this.#handoffs, context);
    const [agent, systemMessage, { tools }] = [this.name, this.#systemMessage, toolbox];

    /** Runs a step's calls. Returns the reply, if the turn ends with them. */
    const useTools = async (orders: Order[], step?: Step): Promise<Reply | undefined> => {
      const results = this.#message({ type: "tool-result", results: await toolbox.run(orders) });
      if (turn && toolbox.isWaiting) {
        if (orders.length === 0 || !(await context.emit(results))) turn.awaitApproval();
        return [];
      }
      const { target, declaration } = toolbox;
      if (declaration) context.complete(declaration);
      // The team ends the step with the rest of a turn's last messages, so that they get one verdict.
      const known = team?.transcript.length ?? 0;
      if (!turn || (target === undefined && !declaration)) await step?.end(results);
      if (target !== undefined) return [results, this.#message({ type: "handoff", target, content: handedTo(target) })];
      if (declaration) return results;
      if ((await context.emit(results)) || turn?.mustGiveWay) return [];
      // A rejection by `verify` may have followed the results.
      if (!transcript) conversation = conversation.concat(results, team?.transcript.slice(known + 1) ?? []);
      return undefined;
    };

    // An agent that wraps several may call others before the one whose calls waited.
    toolbox.isWaiting = team?.approvals.source === agent && team.approvals.waiting.length > 0;
    if (turn?.team.approvals.source === agent && (toolbox.isWaiting || turn.decided.length > 0)) {
      // No step is open in a resumed run, so nothing else pauses the idle clock while these calls run.
      const releaseIdle = run.pauseIdle();
      const reply = await useTools(turn.decided.splice(0)).finally(releaseIdle);
      if (reply) return reply;
    }

    const fixedTokens = estimateInput({ systemMessage, tools });
    for (let count = 0; count < this.#maxStepsPerTurn; count++) {
      const promptTokens = fixedTokens + (transcript?.tokensFor(agent) ?? estimateInput(conversation));
      const options = { source: agent, model: this.#model, promptTokens, wrapUp: team?.wrapUp.scope };
      const call = context.signal.aborted ? null : await beginCall(run, options);
      if (!call) return [];
      // A team has put any rejection in the conversation already.
      const latest = (transcript?.own ?? conversation).at(-1)?.content;
      const notes = call.notes.filter((note) => note !== latest).map(instruction);
      if (call.wrapsUp && team) notes.push(team.wrapUp.begin());
      if (turn?.mustGiveWay) return call.fail().then(() => []);
      const { step, orders } = await this.#ask(call, tools, {
        agent,
        ...(systemMessage === undefined ? {} : { systemMessage }),
        messages: transcript?.view(notes) ?? conversation.concat(notes),
        tools: call.wrapsUp ? [] : tools,
        ...(call.maxOutputTokens === undefined ? {} : { maxOutputTokens: call.maxOutputTokens }),
        report: (usage) => call.report(usage),
        signal: context.signal,
      });
      const response = [...step.response];
      if (orders.length === 0) return response;

      for (const order of orders) turn?.unstarted.add(order.call);
      const screened = await toolbox.screen(orders);
      if (await context.emit(response)) return [];
      if (!transcript) conversation = conversation.concat(response);
      const reply = await useTools(screened, step);
      if (reply) return reply;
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

  async #ask(call: ModelCall, tools: readonly Tool[], request: ChatRequest): Promise<{ step: Step; orders: Order[] }> {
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
      const isMiswritten = toolCallsIn(response).length === 0 && takeTextAsCall(response, tools, request);
      const step = await call.end(call.wrapsUp ? response.map(withoutCalls) : response);
      const orders = toolCallsIn(step.response).map((toolCall, index) => {
        const refusal = step.refusals[index];
        return { call: toolCall, refusal: refusal ? REFUSALS[refusal] : isMiswritten ? WRITTEN_AS_TEXT : undefined };
      });
      return { step, orders };
    } catch (error) {
      void call.fail();
      throw error;
    }
  }

  #message(fields: Partial<Message>): Message {
    return { source: this.name, role: "agent", ...fields } as Message;
  }
}

/**
 * Turns a reply that is a tool call in a chat template's markup into that call, and returns whether it did. The call is
 * then refused, so the model learns of its mistake and no condition takes the markup for an answer. In a wrap-up, which
 * offers no tools, the markup is dropped with the call.
 */
function takeTextAsCall(response: Message[], tools: readonly Tool[], request: ChatRequest): boolean {
  const { type = "text", content, ...last } = response.at(-1) as Message;
  const name =
    type === "text" &&
    content &&
    tools.length > 0 &&
    toolCallAsText(
      content,
      tools.map((tool) => tool.name),
    );
  if (!name) return false;
  const calls = [{ id: inventedId(request.messages.length), name, arguments: {} }];
  response.splice(-1, 1, { ...last, type: "tool-call", content: request.tools.length > 0 ? content : "", calls });
  return true;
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
    expect(tool.timeoutSeconds, optional(aTimeout), `${path}.timeoutSeconds`);
    expect(tool.needsApproval, optional(aRule), `${path}.needsApproval`);
    if (names.has(tool.name)) {
      throw new HaltwiseError("invalid_argument", `another tool is called ${JSON.stringify(tool.name)}`, {
        path: `${path}.name`,
      });
    }
    names.add(tool.name);
  }
}
