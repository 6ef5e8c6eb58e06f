/** The Vercel AI SDK: the parts of model messages, step results, and UI messages. */

import { isError } from "../core/arguments.js";
import { messageOf } from "../core/errors.js";
import {
  type Fields,
  mapObjectsAt,
  nameAt,
  objectAt,
  objectOrEmpty,
  objectsIn,
  stringAt,
  stringOrEmpty,
} from "./fields.js";
import { searchesIn, servedBy, toUsage } from "./usage.js";
import { flattenText, type MessageBuilder, type MessageWriter, roleOf } from "./writer.js";

const DENIED = "The call was denied.";

/** In a model message a tool's output is wrapped as `{type, value}`. */
export function readModelPart(part: Fields, builder: MessageBuilder, path: string): boolean {
  const { type, value, reason } = objectOrEmpty(part.output);
  if (part.type !== "tool-result" || !/^((error-)?(text|json)|content|execution-denied)$/.test(stringOrEmpty(type))) {
    return readStepPart(part, builder, path);
  }
  // Only the provider's own tools have results inside the assistant's message.
  if (builder.role === "agent") return false;
  const output = type === "execution-denied" ? (reason ?? DENIED) : type === "content" ? flattenText(value) : value;
  return readStepPart({ ...part, output, isError: /^(error|execution)/.test(stringOrEmpty(type)) }, builder, path);
}

function readStepPart(part: Fields, builder: MessageBuilder, path: string): boolean {
  const { type } = part;
  if (part.providerExecuted || (type !== "tool-call" && type !== "tool-result" && type !== "tool-error")) return false;
  const id = nameAt(part, "toolCallId", path);
  if (type === "tool-call") builder.call(id, nameAt(part, "toolName", path), part.input ?? part.args, path);
  else {
    const { error } = part;
    const output = isError(error) ? messageOf(error) : (error ?? part.output ?? part.result);
    builder.result(id, stringAt(part, "toolName", path), output, type === "tool-error" || part.isError === true, path);
  }
  return true;
}

/** A step's `response.messages` may repeat earlier steps, so only its own content is read. */
export function readStep(step: Fields, out: MessageWriter, path: string): void {
  const builder = out.begin("agent");
  if (step.content) builder.read(step.content, `${path}.content`, readStepPart);
  else {
    // Before version 5.
    builder.text = stringAt(step, "text", path);
    builder.reasoning = stringAt(step, "reasoning", path);
    for (const key of ["toolCalls", "toolResults"])
      mapObjectsAt(step, key, path, (part, at) => readStepPart(part, builder, at));
  }
  const { modelId = objectOrEmpty(step.response).modelId, provider } = objectOrEmpty(step.model);
  builder.usage = toUsage(step.usage, `${path}.usage`, modelId, servedBy(provider), ...billedExtras(step));
  const { raw = step.rawFinishReason, unified = step.finishReason } = objectOrEmpty(step.finishReason);
  // OpenAI gives a refusal an ordinary finish reason, and only the SDK's own tells them apart.
  builder.finish(raw === "stop" && unified === "content-filter" ? "refusal" : raw, unified);
}

/** What providers bill for outside their usage: the service tier, and searches. */
function billedExtras({ providerMetadata, content }: Fields): unknown[] {
  // OpenAI's search has whatever name the user gave the tool, so it is known by its result.
  const searches = objectsIn(content)
    .map((part) => objectOrEmpty(part.providerExecuted && (part.output ?? part.result)).action)
    .flatMap((action) => (action ? { type: "web_search_call", action } : []));
  return objectsIn(Object.values(objectOrEmpty(providerMetadata))).map(({ serviceTier, groundingMetadata }) => ({
    serviceTier,
    ...searchesIn(searches, groundingMetadata),
  }));
}

/** The assistant's UI message contains all the steps of a turn, and each call contains its own result. */
export function readUiMessage(fields: Fields, out: MessageWriter, path: string): void {
  const role = roleOf(fields, path);
  let builder: MessageBuilder | undefined;
  mapObjectsAt(fields, "parts", path, (part, at) => {
    if (part.type === "step-start") {
      builder = undefined;
    } else if (!builder && role === "agent" && stringOrEmpty(part.type).startsWith("data-")) {
      // The application wrote this, not the model, so it opens no step.
      out.begin("tool").unread.push(part);
    } else {
      builder ??= out.begin(role);
      builder.readPart(part, at, readUiTool);
      if (part.state === "streaming") builder.partial = true;
    }
  });
}

function readUiTool(part: Fields, builder: MessageBuilder, path: string): boolean {
  const type = stringOrEmpty(part.type);
  if (part.providerExecuted || !(type.startsWith("tool-") || type === "dynamic-tool")) return false;
  // Before version 5 the call is one level down.
  const isNested = type === "tool-invocation" && part.toolInvocation;
  const call = isNested ? objectAt(part.toolInvocation, `${path}.toolInvocation`) : part;
  const { state } = call;
  if (state === "input-streaming" || state === "partial-call") {
    builder.partial = true;
    return false;
  }
  const id = nameAt(call, "toolCallId", path);
  const tool = isNested || type === "dynamic-tool" ? nameAt(call, "toolName", path) : type.slice("tool-".length);
  builder.call(id, tool, call.input ?? call.rawInput ?? call.args, path);
  if (state === "output-error") builder.result(id, tool, call.errorText, true, path);
  else if (state === "output-denied")
    builder.result(id, tool, objectOrEmpty(call.approval).reason ?? DENIED, true, path);
  else if (state === "result" || (state === "output-available" && !call.preliminary)) {
    builder.result(id, tool, call.output ?? call.result, false, path);
  }
  return true;
}
