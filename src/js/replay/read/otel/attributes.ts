/** What a span says, in the vocabulary of the GenAI conventions, OpenLLMetry, OpenInference or a framework. */

import { isObject } from "../../../core/arguments.js";
import { parsedIfJson } from "../../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";

export type Call = { id: string; name: string; arguments: unknown };
export type Said = { role: string; text: string; calls: Call[]; results: { id: string; content: unknown }[] };

/** The prefix of the attributes of Google's Agent Development Kit. */
const ADK = "gcp.vertex.agent";

/** The value of the first of these keys that is present. */
const first = (attributes: Fields, ...keys: string[]) =>
  keys.map((key) => attributes[key]).find((value) => value != null);

export function inputOf(attributes: Fields): Said[] {
  const keys = ["gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "ai.prompt.messages"];
  const request = objectOrEmpty(parsedIfJson(attributes[`${ADK}.llm_request`]));
  const system = attributes["gen_ai.system_instructions"] ?? objectOrEmpty(request.config).system_instruction;
  const messages = (listAt(attributes, keys) ?? objectsIn(request.contents)).map((message) => toSaid(message, "user"));
  return system ? [toSaid({ content: parsedIfJson(system) }, "system"), ...messages] : messages;
}

/** The response, if its text or its calls were recorded. */
export function outputOf(attributes: Fields): Said | undefined {
  const keys = ["gen_ai.output.messages", "gen_ai.completion", "llm.output_messages"];
  const messages = listAt(attributes, keys) ?? objectsIn([parsedIfJson(attributes[`${ADK}.llm_response`])]);
  const output = first(attributes, "gen_ai.output", "ai.response.text", "ai.response.object");
  const written = objectsIn(parsedIfJson(attributes["ai.response.toolCalls"] ?? output));
  const calls = written.filter((call) => call["tool.name"] || call.toolName);
  messages.push({ content: calls.length && attributes["gen_ai.output"] ? "" : output, tool_calls: calls });
  // A response in OpenAI's Responses form is recorded as a message for each item.
  const all = messages.map((message) => toSaid(message, "assistant"));
  const said = {
    role: "assistant",
    text: all.map(({ text }) => text).join(""),
    calls: all.flatMap(({ calls }) => calls),
  };
  return said.text || said.calls.length ? { ...said, results: [] } : undefined;
}

/** The call that a tool's span ran, and its result. */
export function toolOf(attributes: Fields): Call & { result: unknown } {
  const at = (...keys: string[]) => first(attributes, ...keys);
  // Where the ADK is told not to record them, it writes both as empty objects.
  const isHidden = at(`${ADK}.tool_response`) === "{}" && at(`${ADK}.tool_call_args`) === "{}";
  const ofAdk = (key: string) => (isHidden ? undefined : at(`${ADK}.${key}`));
  return {
    id: stringOrEmpty(at("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")),
    name: stringOrEmpty(at("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")) || "tool",
    arguments:
      at(
        "gen_ai.tool.call.arguments",
        "gen_ai.tool.args",
        "input.value",
        "ai.toolCall.args",
        "traceloop.entity.input",
        "tool_arguments",
      ) ?? ofAdk("tool_call_args"),
    result:
      at(
        "gen_ai.tool.call.result",
        "gen_ai.output",
        "output.value",
        "ai.toolCall.result",
        "traceloop.entity.output",
        "tool_response",
      ) ?? ofAdk("tool_response"),
  };
}

export function usageOf(attributes: Fields): Fields | undefined {
  // OTLP writes whole numbers as strings.
  const at = (own: string[], ...others: string[]) => {
    const value = first(attributes, ...own.map((key) => `gen_ai.usage.${key}`), ...others);
    return value === undefined || typeof value === "number" ? value : Number.parseFloat(stringOrEmpty(value));
  };
  const input = at(["input_tokens", "prompt_tokens"], "llm.token_count.prompt");
  const outputTokens = at(["output_tokens", "completion_tokens"], "llm.token_count.completion");
  if (input === undefined || outputTokens === undefined) return undefined;
  const details = "llm.token_count.prompt_details";
  const read =
    at(["cache_read.input_tokens", "cache_read_input_tokens"], `${details}.cache_read`, "ai.usage.cachedInputTokens") ??
    0;
  const written =
    at(
      ["cache_creation.input_tokens", "cache_creation_input_tokens"],
      `${details}.cache_write`,
      "ai.usage.inputTokenDetails.cacheWriteTokens",
    ) ?? 0;
  const inputCost = at(["input_cost"]);
  return {
    // Some instrumentations of Anthropic's client leave the cache out of the input, against the conventions.
    inputTokens: read + written > input ? input + read + written : input,
    outputTokens,
    cachedInputTokens: read,
    cacheWriteTokens: written,
    cost:
      at(["cost"], "llm.cost.total") ??
      at([], "haltwise.usage.cost") ??
      (inputCost && inputCost + (at(["output_cost"]) ?? 0)),
    model: stringOrEmpty(first(attributes, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")),
  };
}

/** A list of messages, which is JSON under one key, or is spread over keys such as `gen_ai.prompt.0.role`. */
function listAt(attributes: Fields, keys: string[]): Fields[] | undefined {
  for (const key of keys) {
    const value = parsedIfJson(attributes[key] ?? unflatten(attributes, `${key}.`));
    if (typeof value === "string") return [{ content: value }];
    const list = listOf(objectOrEmpty(value).messages ?? value);
    if (list.length) return list;
  }
  return undefined;
}

function unflatten(attributes: Fields, prefix: string): Fields {
  const root: Fields = Object.create(null);
  for (const [key, value] of Object.entries(attributes)) {
    if (!key.startsWith(prefix)) continue;
    const path = key.slice(prefix.length).split(".");
    const last = path.pop() ?? "";
    let holder = root;
    for (const part of path) {
      if (!isObject(holder[part])) holder[part] = Object.create(null);
      holder = holder[part] as Fields;
    }
    holder[last] = value;
  }
  return root;
}

/** A list, or an object whose keys are its indices. */
function listOf(value: unknown): Fields[] {
  return objectsIn(isObject(value) ? Object.values(value).filter(isObject) : value);
}

/** Gemini and Bedrock name a part's kind by the key that holds it, and the others by its `type`. */
function toPart(part: Fields): Fields {
  const call = first(part, "function_call", "functionCall", "toolUse");
  const result = first(part, "function_response", "functionResponse", "toolResult");
  if (call || result) return { ...objectOrEmpty(call ?? result), type: call ? "tool_call" : "tool_result" };
  return part.thought ? { type: "reasoning" } : objectOrEmpty(part.message_content ?? part);
}

function toSaid(recorded: Fields, defaultRole: string): Said {
  const isWrapped = objectOrEmpty(recorded.content).parts;
  const message = objectOrEmpty(recorded.message ?? (isWrapped ? recorded.content : recorded));
  const body = message.parts ?? message.contents ?? message.content;
  // OpenLLMetry and Strands write a list of parts as JSON.
  const content = /^\[\{"(type|text|toolUse|toolResult|reasoningContent)"/.test(stringOrEmpty(body))
    ? parsedIfJson(body)
    : body;
  const parts = listOf(content).map(toPart);
  const ofType = (type: RegExp) => parts.filter((part) => type.test(stringOrEmpty(part.type)));
  const texts = ofType(/^(|(input_|output_)?text)$/).map((part) => stringOrEmpty(part.text ?? part.content));
  const text =
    stringOrEmpty(content) || texts.join("") || (message.content === body ? "" : stringOrEmpty(message.content));
  const role =
    stringOrEmpty(message.role)
      .toLowerCase()
      .replace(/^(model|ai)$/, "assistant") || defaultRole;

  const written = [...listOf(message.tool_calls), ...ofType(/^tool.(call|use)$/)];
  const calls = written.map((item): Call => {
    const call = objectOrEmpty(item.tool_call ?? item);
    const details = objectOrEmpty(call.function ?? call);
    return {
      id: stringOrEmpty(first(call, "id", "toolCallId", "toolUseId")),
      name: stringOrEmpty(first(details, "name", "toolName", "tool.name")),
      arguments: first(details, "arguments", "input", "args", "tool.args"),
    };
  });
  const results = ofType(/^tool.(call_response|result)$/).map((part) => ({
    id: stringOrEmpty(first(part, "id", "tool_use_id", "toolCallId", "toolUseId")),
    content: first(part, "response", "result", "output", "content"),
  }));
  if (role === "tool" && !results.length) results.push({ id: stringOrEmpty(message.tool_call_id), content: text });
  return { role, text, calls: calls.filter(({ name }) => name), results };
}
