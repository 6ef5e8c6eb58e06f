/** The Vercel AI SDK: the parts of model messages, step results, and UI messages. */

import { isError } from "../core/arguments.js";
import { messageOf } from "../core/errors.js";
import { each, type Fields, name, objectAt, objectOrEmpty, objectsIn, text, word } from "./fields.js";
import { plain, roleOf, type Transcript, type Turn } from "./transcript.js";
import { searchesIn, servedBy, toUsage } from "./usage.js";

const DENIED = "The call was denied.";

/** In a model message a tool's output is wrapped as `{type, value}`. */
export function readModelPart(part: Fields, turn: Turn, path: string): boolean {
  const { type, value, reason } = objectOrEmpty(part.output);
  if (part.type !== "tool-result" || !/^((error-)?(text|json)|content|execution-denied)$/.test(word(type))) {
    return readStepPart(part, turn, path);
  }
  // Only the provider's own tools answer inside the assistant's message.
  if (turn.role === "agent") return false;
  const output = type === "execution-denied" ? (reason ?? DENIED) : type === "content" ? plain(value) : value;
  return readStepPart({ ...part, output, isError: /^(error|execution)/.test(word(type)) }, turn, path);
}

function readStepPart(part: Fields, turn: Turn, path: string): boolean {
  const { type } = part;
  if (part.providerExecuted || (type !== "tool-call" && type !== "tool-result" && type !== "tool-error")) return false;
  const id = name(part, "toolCallId", path);
  if (type === "tool-call") turn.call(id, name(part, "toolName", path), part.input ?? part.args, path);
  else {
    const { error } = part;
    const output = isError(error) ? messageOf(error) : (error ?? part.output ?? part.result);
    turn.result(id, text(part, "toolName", path), output, type === "tool-error" || part.isError === true, path);
  }
  return true;
}

/** A step's `response.messages` may repeat earlier steps, so only its own content is read. */
export function readStep(step: Fields, out: Transcript, path: string): void {
  const turn = out.begin("agent");
  if (step.content) turn.read(step.content, `${path}.content`, readStepPart);
  else {
    // Before version 5.
    turn.text = text(step, "text", path);
    turn.reasoning = text(step, "reasoning", path);
    for (const key of ["toolCalls", "toolResults"]) each(step, key, path, (part, at) => readStepPart(part, turn, at));
  }
  const { modelId = objectOrEmpty(step.response).modelId, provider } = objectOrEmpty(step.model);
  turn.usage = toUsage(step.usage, `${path}.usage`, modelId, servedBy(provider), ...billedExtras(step));
  const { raw = step.rawFinishReason, unified = step.finishReason } = objectOrEmpty(step.finishReason);
  // OpenAI gives a refusal an ordinary finish reason, and only the SDK's own tells them apart.
  turn.finish(raw === "stop" && unified === "content-filter" ? "refusal" : raw, unified);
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

/** The assistant's UI message holds all the steps of a turn, and each call holds its own result. */
export function readUiMessage(fields: Fields, out: Transcript, path: string): void {
  const role = roleOf(fields, path);
  let turn: Turn | undefined;
  each(fields, "parts", path, (part, at) => {
    if (part.type === "step-start") {
      turn = undefined;
    } else if (!turn && role === "agent" && word(part.type).startsWith("data-")) {
      // The application wrote this, not the model, so it opens no step.
      out.begin("tool").unread.push(part);
    } else {
      turn ??= out.begin(role);
      turn.readPart(part, at, readUiTool);
      if (part.state === "streaming") turn.partial = true;
    }
  });
}

function readUiTool(part: Fields, turn: Turn, path: string): boolean {
  const type = word(part.type);
  if (part.providerExecuted || !(type.startsWith("tool-") || type === "dynamic-tool")) return false;
  // Before version 5 the call is one level down.
  const isNested = type === "tool-invocation" && part.toolInvocation;
  const call = isNested ? objectAt(part.toolInvocation, `${path}.toolInvocation`) : part;
  const { state } = call;
  if (state === "input-streaming" || state === "partial-call") {
    turn.partial = true;
    return false;
  }
  const id = name(call, "toolCallId", path);
  const tool = isNested || type === "dynamic-tool" ? name(call, "toolName", path) : type.slice("tool-".length);
  turn.call(id, tool, call.input ?? call.rawInput ?? call.args, path);
  if (state === "output-error") turn.result(id, tool, call.errorText, true, path);
  else if (state === "output-denied") turn.result(id, tool, objectOrEmpty(call.approval).reason ?? DENIED, true, path);
  else if (state === "result" || (state === "output-available" && !call.preliminary)) {
    turn.result(id, tool, call.output ?? call.result, false, path);
  }
  return true;
}
