/** LangChain's chat models share no option for an output cap. Each reads it from a field, so a call gets its own copy. */

import { thinkingWithin } from "../../call/cap.js";
import { isObject } from "../../core/arguments.js";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import type { Exchange } from "../exchange.js";

const CAP = /^(max_?(Output_?|Completion_?)?Tokens|numPredict)$/i;
/** The fields that contain more settings, or the model that does the work. */
const NESTED = /^(bound|fields|completions|responses|(model|invocation)Kwargs|additionalModelRequestFields)$/;

/** The model that a name, or `initChatModel`, stands for. */
export async function resolveModel(model: unknown, config: unknown): Promise<Fields> {
  const fields = objectOrEmpty(model);
  return typeof fields._getModelInstance === "function" ? fields._getModelInstance(config) : fields;
}

/** The name of the model, through any binding around it. */
export function nameOf({ model, bound }: Fields): string | undefined {
  return isObject(bound) ? nameOf(bound) : stringOrEmpty(model) || undefined;
}

/** Bedrock's Converse cannot turn tools off, needs them beside any tool call, and wants the roles to take turns. */
export function isBedrock(model: Fields): boolean {
  return isObject(model.bound) ? isBedrock(model.bound) : "supportsToolChoiceValues" in model;
}

/** The caller's own cap. OpenAI's models take -1 for none. */
export function capOf(model: Fields): number | undefined {
  const caps = Object.entries(model).map(([key, value]) =>
    CAP.test(key) ? Number(value) : NESTED.test(key) && isObject(value) ? capOf(value) : undefined,
  );
  return caps.findLast((cap) => cap !== undefined && cap > 0);
}

/**
 * Returns a copy of the model with the exchange's cap. The copy also reports the usage that Claude and Gemini send
 * early in a stream, which LangChain passes on only at the end.
 */
export function modelFor(exchange: Exchange, model: Fields, isOptions = false): Fields {
  const { cap } = exchange;
  const changes: Fields = isOptions && cap !== undefined ? { maxTokens: cap } : {};
  for (const [key, value] of Object.entries(model)) {
    const { budget_tokens: budget } = objectOrEmpty(value);
    // ChatOpenAI builds itself anew from `fields` when it is given tools.
    const inner = NESTED.test(key) && isObject(value) ? modelFor(exchange, value, key === "fields") : value;
    if (inner !== value) changes[key] = inner;
    else if (cap === undefined) continue;
    else if (CAP.test(key)) changes[key] = cap;
    else if (key === "thinking" && typeof budget === "number") {
      const budget_tokens = thinkingWithin(budget, cap);
      changes[key] = budget_tokens ? { ...objectOrEmpty(value), budget_tokens } : { type: "disabled" };
    }
  }
  const { createStreamWithRetry: open, _streamResponseChunks: stream } = model;
  if (typeof open === "function") {
    changes.createStreamWithRetry = async (...args: unknown[]) =>
      reportingEvents(await open.apply(model, args), exchange);
  }
  if (typeof stream === "function" && stringOrEmpty(model.model).includes("gemini")) {
    changes._streamResponseChunks = async function* (this: Fields, ...args: unknown[]) {
      for await (const chunk of stream.apply(this, args)) {
        if (chunk.message.usage_metadata?.input_tokens) exchange.report(chunk.message.usage_metadata);
        yield chunk;
      }
    };
  }
  if (Object.keys(changes).length === 0) return model;
  const Model = model.constructor as new (fields: Fields) => Fields;
  // Private fields cannot be copied, so a class that has them is built again from the arguments that LangChain keeps.
  const hasPrivate = String(Model).includes("this.#");
  const base = hasPrivate ? new Model(objectOrEmpty(model.lc_kwargs)) : Object.create(Object.getPrototypeOf(model));
  return Object.assign(base, model, changes);
}

/** Passes Anthropic's raw events on, and reports their usage and server tools to the exchange. */
function reportingEvents(stream: AsyncIterable<Fields> & { controller: unknown }, exchange: Exchange) {
  return {
    controller: stream.controller,
    async *[Symbol.asyncIterator]() {
      for await (const event of stream) {
        const { type, id, tool_use_id } = objectOrEmpty(event.content_block);
        exchange.report(objectOrEmpty(event.message).usage);
        if (tool_use_id) exchange.setProviderTool(tool_use_id, false);
        else if (type === "server_tool_use" || type === "mcp_tool_use") exchange.setProviderTool(id, true);
        yield event;
      }
    },
  };
}
