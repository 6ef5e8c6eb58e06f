import { REFUSALS } from "../call/wording.js";
import { messageOf } from "../core/errors.js";
import type { ToolCall, ToolResult } from "../core/message.js";
import type { Declaration } from "../core/shapes.js";
import { MAX_CHARACTERS, toText } from "../core/stringify.js";
import { DECLARATION_TOOL, readDeclaration } from "./declaration.js";
import { HANDOFF_TOOL, handedTo, type Order, refuse, turnOf } from "./hooks.js";
import { argumentsOf, runTool } from "./run-tool.js";
import { sign } from "./tracker.js";
import type { Tool, TurnContext } from "./types.js";

/** The results of a step are checked as one message, which also needs room for ids, names and errors. */
const MAX_RESULT_CHARACTERS = MAX_CHARACTERS - 2 ** 20;

/** The tools of one turn of a `ChatAgent`: its own, and those by which its model hands off and declares completion. */
export class Toolbox {
  readonly tools: readonly Tool[];
  /** Whom the latest step handed off to, and what it declared. Either ends the turn. */
  target: string | undefined;
  declaration: Declaration | undefined;
  /** Some calls of the latest step wait for approval. */
  isWaiting = false;
  readonly #context: TurnContext;
  /** Those that end the turn. They run last, when it is known how the other calls went. */
  readonly #closers: Tool[];
  #hasFailure = false;
  #characters = 0;

  constructor(own: readonly Tool[], handoffs: readonly string[], context: TurnContext) {
    const team = turnOf(context)?.team;
    this.#context = context;
    this.#closers = handoffs.map((target, index) => ({
      name: handoffToolName(target, index),
      description: `Hand the conversation to ${target}.`,
      parameters: { type: "object", properties: {} },
      execute: () => {
        if (this.target !== undefined) throw new Error(`Not done: this response has handed off to ${this.target}.`);
        this.target = target;
        return handedTo(target);
      },
    }));
    if (team?.wantsDeclaration) {
      const execute: Tool["execute"] = (args, { complete }) => {
        const declaration = readDeclaration(args, team.members);
        complete(declaration);
        if (!this.#isBelied(declaration)) return "Recorded.";
        throw new Error("Not recorded: another call in this response failed. Read its result, and declare again.");
      };
      this.#closers.push({ ...DECLARATION_TOOL, execute });
    }
    this.tools = [...own, ...this.#closers];
  }

  /** Leaves the calls that need approval with the team, and returns the orders for the rest. */
  async screen(orders: Order[]): Promise<Order[]> {
    const team = turnOf(this.#context)?.team;
    const mustWait = async (order: Order) => {
      const tool = this.#find(order.call);
      if (order.refusal || !tool?.needsApproval) return false;
      try {
        const args = argumentsOf(order.call);
        if (tool.needsApproval !== true && !(await tool.needsApproval(args))) return false;
        if (team) return true;
        order.refusal = "Not run: it needs approval, which only a team can ask for.";
      } catch (error) {
        order.refusal = `Not run: ${messageOf(error)}`;
      }
      return false;
    };
    const waits = await Promise.all(orders.map(mustWait));
    const waiting = orders.filter((_, index) => waits[index]).map(({ call }) => call);
    this.isWaiting = waiting.length > 0;
    if (!this.#context.signal.aborted) team?.approvals.waiting.push(...waiting);
    return orders.filter((_, index) => !waits[index]);
  }

  /** Runs one step's calls, and returns their results in order. */
  async run(orders: readonly Order[]): Promise<ToolResult[]> {
    const { isWaiting } = this;
    const isCloser = ({ call }: Order) => this.#closers.some(({ name }) => name === call.name);
    this.#characters = 0;
    const results = await Promise.all(orders.map((order) => (isCloser(order) ? undefined : this.#answer(order))));
    this.#hasFailure = results.some((result) => result?.isError);
    for (const [index, order] of orders.entries()) {
      const refusal = isWaiting ? "Not run: another call in this response had to wait for approval." : order.refusal;
      results[index] ??= await this.#answer({ ...order, refusal });
    }
    if (isWaiting || (this.declaration && this.#isBelied(this.declaration))) this.declaration = undefined;
    return results as ToolResult[];
  }

  /** Success cannot be declared beside a call that failed, since the model wrote it without knowing that. */
  #isBelied({ success }: Declaration): boolean {
    return this.#hasFailure && success !== false;
  }

  #find(call: ToolCall): Tool | undefined {
    return this.tools.find(({ name }) => name === call.name);
  }

  /** Whatever goes wrong becomes a failed result, in words that the model can act on. */
  async #answer({ call, refusal }: Order): Promise<ToolResult> {
    const context = this.#context;
    const [turn, tool] = [turnOf(context), this.#find(call)];
    let isOver = false;
    const complete = (declaration: Declaration = {}) => {
      sign(declaration, call.name, context.turn);
      if (!isOver && this.declaration?.success !== false) this.declaration = declaration;
    };
    let result: ToolResult;
    try {
      if (refusal || context.signal.aborted) throw new Error(refusal ?? REFUSALS.stopped);
      if (!tool) {
        throw new Error(
          `There is no such tool. The tools are: ${this.tools.map(({ name }) => name).join(", ") || "none"}.`,
        );
      }
      turn?.unstarted.delete(call);
      const content = await runTool(tool, call, { ...context, complete });
      const characters = this.#characters + toText(content).length;
      if (characters > MAX_RESULT_CHARACTERS) {
        throw new Error(`The results of one step may have at most ${MAX_RESULT_CHARACTERS} characters in all.`);
      }
      this.#characters = characters;
      result = { id: call.id, name: call.name, content };
    } catch (error) {
      result = refuse(call, messageOf(error));
    }
    isOver = true;
    if (!context.signal.aborted) turn?.earlyResults.set(call, result);
    return result;
  }
}

/** A name that a provider accepts, whatever the target is called. */
export function handoffToolName(target: string, index: number): string {
  const plain = target.replace(/[^\w-]/g, "_").slice(0, 44);
  return HANDOFF_TOOL + (plain === target ? target : `${plain}_${index + 1}`);
}
