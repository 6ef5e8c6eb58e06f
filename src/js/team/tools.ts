/** Running the tools that a model calls, and the two kinds that a `ChatAgent` provides itself. */

import { isObject, isPlain } from "../core/arguments.js";
import { messageOf } from "../core/errors.js";
import type { ToolCall, ToolResult } from "../core/message.js";
import { MAX_CHARACTERS, toText } from "../core/stringify.js";
import { readDeclaration } from "./declaration.js";
import { DECLARE_TOOL, HANDOFF_TOOL } from "./hooks.js";
import type { Tool, TurnContext } from "./types.js";

/** The results of a step are checked as one message, which also needs room for ids, names and errors. */
const MAX_RESULT_CHARACTERS = MAX_CHARACTERS - 2 ** 20;

/**
 * Runs a call. Whatever goes wrong becomes a failed result, in words that the model can act on. `step` counts the
 * characters in the results of the calls that run together.
 */
export async function runCall(
  call: ToolCall,
  tools: readonly Tool[],
  context: TurnContext,
  step = { characters: 0 },
): Promise<ToolResult> {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool)
    return refuse(call, `There is no such tool. The tools are: ${tools.map(({ name }) => name).join(", ") || "none"}.`);
  try {
    const content = (await tool.execute(parseArguments(call.arguments), context)) ?? null;
    const characters = step.characters + toText(content).length;
    if (characters > MAX_RESULT_CHARACTERS)
      return refuse(call, `The results of one step may have at most ${MAX_RESULT_CHARACTERS} characters in all.`);
    step.characters = characters;
    return { id: call.id, name: call.name, content: asItIsNow(content) };
  } catch (error) {
    return refuse(call, messageOf(error));
  }
}

/** A tool may answer with a list or an object that it goes on changing, which would rewrite the conversation. */
function asItIsNow(content: unknown): unknown {
  const copies = new Map<unknown, object>();
  const copyOf = (value: unknown): unknown => {
    if (!Array.isArray(value) && !(isObject(value) && isPlain(value))) return value;
    if (copies.has(value)) return copies.get(value);
    // Spreading makes `__proto__` a key of the copy's own, which is then safe to assign to.
    const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copies.set(value, copy);
    for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key]);
    return copy;
  };
  try {
    return copyOf(content);
  } catch {
    // It has a getter that throws, or is very deep.
    return content;
  }
}

export function refuse({ id, name }: ToolCall, content: string): ToolResult {
  return { id, name, content, isError: true };
}

function parseArguments(value: unknown): unknown {
  if (typeof value !== "string") return value ?? {};
  try {
    return value.trim() ? JSON.parse(value) : {};
  } catch (cause) {
    throw new Error(`The arguments are not valid JSON: ${messageOf(cause)}`, { cause });
  }
}

export function declareTool(members: readonly string[]): Tool {
  return {
    name: DECLARE_TOOL,
    description: "Declare that your work on this turn is over. Call this when you have finished, or cannot finish.",
    parameters: {
      type: "object",
      properties: {
        success: { type: "boolean", description: "False if the work could not be done." },
        outputSummary: { type: "string", description: "The result, or what went wrong." },
        nextAgent: { type: "string", description: "Who should carry on. Leave this out if the task is over." },
        metadata: { type: "object", description: "Anything else worth recording." },
      },
      additionalProperties: false,
    },
    execute(declaration, context) {
      context.complete(readDeclaration(declaration, members));
      return "Recorded.";
    },
  };
}

export function handedTo(target: string | undefined): string {
  return `Handed to ${target}.`;
}

/** A tool for each target, whose name a provider accepts whatever the target is called. */
export function handoffTools(targets: readonly string[], handOff: (target: string) => void): Tool[] {
  return targets.map((target, index) => {
    const plain = target.replace(/[^\w-]/g, "_").slice(0, 44);
    return {
      name: HANDOFF_TOOL + (plain === target ? target : `${plain}_${index + 1}`),
      description: `Hand the conversation to ${target}.`,
      parameters: { type: "object", properties: {} },
      execute() {
        handOff(target);
        return handedTo(target);
      },
    };
  });
}
