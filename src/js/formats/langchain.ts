/** LangChain's messages, from JavaScript or Python: instances, dumps, and the serialised and stored forms. */

import { isObject } from "../core/arguments.js";
import { annex, each, type Fields, isCut, word } from "./fields.js";
import { readChatMessage } from "./openai.js";
import type { Transcript } from "./transcript.js";
import { toUsage } from "./usage.js";

/** A message's `type`, or the name of its class. */
const KIND = /^(human|ai|system|tool|function|chat|generic)(message(chunk)?)?$/i;
/** Content blocks in which providers repeat what `tool_calls` holds. */
const CALL_BLOCK = /^(tool_use|(invalid_)?tool_call(_chunk)?|function_?call|input_json_delta)$/i;

/** Reads the message if it is LangChain's, and says whether it was. */
export function readLangChain(outer: Fields, out: Transcript, outerPath: string): boolean {
  const serialised = outer.lc && Array.isArray(outer.id) ? outer.id.at(-1) : undefined;
  const written = serialised ?? outer.type ?? (typeof outer._getType === "function" && outer._getType());
  const kind = typeof written === "string" && KIND.exec(written)?.[1]?.toLowerCase();
  if (!kind) return false;
  const key = ["kwargs", "data"].find((key) => isObject(outer[key]) && outer.content === undefined);
  const fields = key ? annex(outer[key]) : outer;
  const path = key ? `${outerPath}.${key}` : outerPath;

  const provider = annex(fields.additional_kwargs);
  const metadata = annex(fields.response_metadata);
  const calls = ["tool_calls", "invalid_tool_calls"].flatMap((key) =>
    // A call that could not be parsed may lack even a name.
    each(fields, key, path, (call) => (key === "tool_calls" ? call : { ...call, name: call.name || "invalid" })),
  );
  const { content } = fields;
  const isSaid = (block: unknown) => !CALL_BLOCK.test(word(annex(block).type));
  const message = {
    ...provider,
    role: kind === "chat" || kind === "generic" ? fields.role : kind,
    // createAgent signs every response "model".
    name: fields.name === "model" && kind === "ai" ? undefined : fields.name,
    content: calls.length && Array.isArray(content) ? content.filter(isSaid) : content,
    tool_calls: calls.length ? calls : provider.tool_calls,
    tool_call_id: fields.tool_call_id,
    status: fields.status,
    usage: undefined,
  };
  const turn = readChatMessage(message, out, path);

  const model = metadata.model_name ?? metadata.model;
  turn.usage =
    toUsage(fields.usage_metadata, `${path}.usage_metadata`, model) ??
    toUsage(metadata.tokenUsage ?? metadata.token_usage, `${path}.response_metadata`, model);
  turn.partial = isCut(metadata.finish_reason ?? metadata.stop_reason ?? provider.stop_reason ?? metadata.status);
  return true;
}
