/** The tool by which a model declares. Small models write strings for booleans, and placeholders for what is optional. */

import { isObject } from "../core/arguments.js";
import type { ToolDefinition } from "../core/chat-model.js";
import type { Declaration } from "../core/shapes.js";
import { parsedIfJson } from "../core/stringify.js";
import { DECLARE_TOOL } from "./hooks.js";

/** What the model is told of it. */
export const DECLARATION_TOOL: ToolDefinition = {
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
};

const PLACEHOLDER = /^(null|nil|undefined|n\/a|)$/;

/**
 * What a model meant by its arguments to `declare_complete`. Whatever is unclear, such as `success: "maybe"`, is left
 * as it is, so that the engine refuses it and the model is told.
 */
export function readDeclaration(args: unknown, members: readonly string[]): Declaration {
  if (!isObject(args)) return args as Declaration;
  const { success, outputSummary, nextAgent, metadata } = args;
  const fields = parsedIfJson(metadata);
  return {
    ...args,
    success: word(success) === "true" || (word(success) === "false" ? false : success),
    // "None" may well be the result, so it is kept here.
    outputSummary: PLACEHOLDER.test(word(outputSummary)) ? undefined : outputSummary,
    nextAgent:
      members.find((name) => name === nextAgent) ?? members.find((name) => word(name) === word(nextAgent ?? "")),
    metadata: PLACEHOLDER.test(word(fields)) || word(fields) === "none" ? undefined : fields,
  } as Declaration;
}

function word(value: unknown): string {
  return isObject(value) ? "{}" : String(value).trim().toLowerCase();
}
