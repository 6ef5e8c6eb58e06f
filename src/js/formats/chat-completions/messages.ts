/** OpenAI's Chat Completions. Anthropic and the AI SDK put their own parts in the same `{role, content}`. */

import { readModelPart } from "../ai-sdk.js";
import { readBlock } from "../anthropic/messages.js";
import {
  type Fields,
  invalidMessage,
  isTruncated,
  mapObjectsAt,
  nameAt,
  objectAt,
  objectOrEmpty,
  onlyChoice,
  stringAt,
  stringOrEmpty,
} from "../fields.js";
import { toUsage } from "../usage.js";
import { flattenText, type MessageBuilder, type MessageWriter, type PartReader, roleOf } from "../writer.js";

const readAnyPart: PartReader = (part, builder, path) =>
  readBlock(part, builder, path) || readModelPart(part, builder, path);

/** Reads one `{role, content}` message. */
export function readChatMessage(fields: Fields, out: MessageWriter, path: string): MessageBuilder {
  const role = roleOf(fields, path);
  const { content } = fields;
  if (role === "tool") {
    const builder = out.begin(role);
    const id = stringAt(fields, "tool_call_id", path);
    const hasParts =
      !id &&
      Array.isArray(content) &&
      content.some((part) => /^tool[-_]/.test(stringOrEmpty(objectOrEmpty(part).type)));
    if (hasParts) builder.read(content, `${path}.content`, readAnyPart);
    else builder.result(id, stringAt(fields, "name", path), flattenText(content), isFailure(fields), path);
    return builder;
  }

  const builder = out.begin(role, stringAt(fields, "name", path) || stringOrEmpty(fields.source));
  builder.read(content, `${path}.content`, readAnyPart);
  builder.refuse(stringOrEmpty(fields.refusal));
  const reasoning = fields.reasoning_content || fields.reasoning;
  if (typeof reasoning === "string") builder.reasoning ||= reasoning;
  if (fields.tool_calls) mapObjectsAt(fields, "tool_calls", path, (call, at) => readCall(call, builder, at));
  if (fields.function_call && !builder.calls.length) readCall(fields, builder, path, "function_call");
  if (fields.usage) builder.usage = toUsage(fields.usage, `${path}.usage`, fields.model);
  builder.finish(fields.finish_reason, fields.stop_reason);
  builder.partial ||= isTruncated(fields.status);
  return builder;
}

/** Reads a whole completion, which must have one choice. */
export function readCompletion(fields: Fields, out: MessageWriter, path: string): void {
  const choice = onlyChoice(fields, "choices", path);
  if (choice.delta && !choice.message)
    throw invalidMessage(path, "is a chunk of a stream; give its text to a monitor's delta()");
  const at = `${path}.choices[0].message`;
  const builder = readChatMessage({ role: "assistant", ...objectAt(choice.message, at) }, out, at);
  builder.usage = toUsage(fields.usage, `${path}.usage`, fields.model, { serviceTier: fields.service_tier });
  builder.finish(choice.finish_reason);
}

/** A call's details are under `function`, or `custom` for free text. LangChain has them on the call itself. */
function readCall(
  call: Fields,
  builder: MessageBuilder,
  path: string,
  key = call.custom ? "custom" : "function",
): void {
  const at = call[key] ? `${path}.${key}` : path;
  const details = call[key] ? objectAt(call[key], at) : call;
  const input = details.arguments ?? details.args ?? details.input;
  builder.call(stringAt(call, "id", path), nameAt(details, "name", at), input, path);
}

function isFailure({ status, is_error, isError }: Fields): boolean {
  return status === "error" || is_error === true || isError === true;
}
