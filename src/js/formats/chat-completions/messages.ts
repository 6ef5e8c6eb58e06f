/** OpenAI's Chat Completions. Anthropic and the AI SDK put their own parts in the same `{role, content}`. */

import { readModelPart } from "../ai-sdk.js";
import { readBlock } from "../anthropic/messages.js";
import { broken, each, type Fields, isCut, name, objectAt, objectOrEmpty, onlyChoice, text, word } from "../fields.js";
import { type PartReader, plain, roleOf, type Transcript, type Turn } from "../transcript.js";
import { toUsage } from "../usage.js";

const readAnyPart: PartReader = (part, turn, path) => readBlock(part, turn, path) || readModelPart(part, turn, path);

export function readChatMessage(fields: Fields, out: Transcript, path: string): Turn {
  const role = roleOf(fields, path);
  const { content } = fields;
  if (role === "tool") {
    const turn = out.begin(role);
    const id = text(fields, "tool_call_id", path);
    const hasParts =
      !id && Array.isArray(content) && content.some((part) => /^tool[-_]/.test(word(objectOrEmpty(part).type)));
    if (hasParts) turn.read(content, `${path}.content`, readAnyPart);
    else turn.result(id, text(fields, "name", path), plain(content), isFailure(fields), path);
    return turn;
  }

  const turn = out.begin(role, text(fields, "name", path) || (typeof fields.source === "string" ? fields.source : ""));
  turn.read(content, `${path}.content`, readAnyPart);
  turn.refuse(word(fields.refusal));
  const reasoning = fields.reasoning_content || fields.reasoning;
  if (typeof reasoning === "string") turn.reasoning ||= reasoning;
  if (fields.tool_calls) each(fields, "tool_calls", path, (call, at) => readCall(call, turn, at));
  if (fields.function_call && !turn.calls.length) readCall(fields, turn, path, "function_call");
  if (fields.usage) turn.usage = toUsage(fields.usage, `${path}.usage`, fields.model);
  turn.finish(fields.finish_reason, fields.stop_reason);
  turn.partial ||= isCut(fields.status);
  return turn;
}

export function readCompletion(fields: Fields, out: Transcript, path: string): void {
  const choice = onlyChoice(fields, "choices", path);
  if (choice.delta && !choice.message)
    throw broken(path, "is a chunk of a stream; give its text to a monitor's delta()");
  const at = `${path}.choices[0].message`;
  const turn = readChatMessage({ role: "assistant", ...objectAt(choice.message, at) }, out, at);
  turn.usage = toUsage(fields.usage, `${path}.usage`, fields.model, { serviceTier: fields.service_tier });
  turn.finish(choice.finish_reason);
}

/** A call's details are under `function`, or `custom` for free text. LangChain has them on the call itself. */
function readCall(call: Fields, turn: Turn, path: string, key = call.custom ? "custom" : "function"): void {
  const at = call[key] ? `${path}.${key}` : path;
  const details = call[key] ? objectAt(call[key], at) : call;
  const input = details.arguments ?? details.args ?? details.input;
  turn.call(text(call, "id", path), name(details, "name", at), input, path);
}

function isFailure({ status, is_error, isError }: Fields): boolean {
  return status === "error" || is_error === true || isError === true;
}
