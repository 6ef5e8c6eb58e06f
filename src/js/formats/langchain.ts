/** LangChain's messages, from JavaScript or Python: instances, dumps, and the serialised and stored forms. */

import { isObject } from "../core/arguments.js";
import type { Usage } from "../core/shapes.js";
import { readChatMessage } from "./chat-completions/messages.js";
import { type Fields, mapObjectsAt, objectOrEmpty, objectsIn, stringOrEmpty } from "./fields.js";
import { addItem } from "./responses/messages.js";
import { searchesIn, servedBy, toUsage } from "./usage.js";
import type { MessageWriter } from "./writer.js";

/** A message's `type`, or the name of its class. */
const KIND = /^(human|ai|system|tool|function|chat|generic)(message(chunk)?)?$/i;
/** Content blocks in which providers repeat what `tool_calls` holds. */
const CALL_BLOCK = /^(tool_use|(invalid_)?tool_call(_chunk)?|function_?call|input_json_delta)$/i;

/** Reads the message if it is LangChain's, and says whether it was. */
export function readLangChain(outer: Fields, out: MessageWriter, outerPath: string): boolean {
  const serialised = outer.lc && Array.isArray(outer.id) ? outer.id.at(-1) : undefined;
  const written = serialised ?? outer.type ?? (typeof outer._getType === "function" && outer._getType());
  const kind = KIND.exec(stringOrEmpty(written))?.[1]?.toLowerCase();
  if (!kind) return false;
  const key = ["kwargs", "data"].find((key) => isObject(outer[key]) && outer.content === undefined);
  const fields = key ? objectOrEmpty(outer[key]) : outer;
  const path = key ? `${outerPath}.${key}` : outerPath;

  const provider = objectOrEmpty(fields.additional_kwargs);
  const metadata = objectOrEmpty(fields.response_metadata);
  const { content } = fields;
  // A call that could not be parsed may lack even a name. So do the streamed arguments of a tool that Anthropic ran.
  const ranItsOwn = objectsIn(content).some(({ type }) => /^(server|mcp)_tool_use$/.test(stringOrEmpty(type)));
  const invalid = mapObjectsAt(fields, "invalid_tool_calls", path, (call) =>
    ranItsOwn && !call.name ? [] : { ...call, name: call.name || "invalid" },
  );
  const calls = [...mapObjectsAt(fields, "tool_calls", path, (call) => call), ...invalid.flat()];
  const isSaid = (block: unknown) => !CALL_BLOCK.test(stringOrEmpty(objectOrEmpty(block).type));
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
  const builder = readChatMessage(message, out, path);

  // Responses' shell, patch and computer calls, and its own tools, may be here alone.
  mapObjectsAt(provider, "tool_outputs", `${path}.additional_kwargs`, (item, at) => {
    if (!builder.calls.some(({ id }) => id === item.call_id)) addItem(item, builder, at);
  });

  // A stream leaves some of the provider's fields in `additional_kwargs`, and Bedrock's one level down.
  const response = {
    ...provider,
    ...objectOrEmpty(metadata.metadata),
    ...objectOrEmpty(metadata.messageStop),
    ...metadata,
  };
  builder.usage = usageOf(fields, response, path);
  const { finish_reason, stop_reason, finishReason, stopReason, done_reason, incomplete_details, status } = response;
  const reason = objectOrEmpty(incomplete_details).reason;
  builder.finish(reason, stop_reason, finishReason, stopReason, finish_reason, done_reason, status);
  return true;
}

/** LangChain's own figures lack some of what is billed, so the provider's are read beside them. */
function usageOf({ usage_metadata: figures }: Fields, response: Fields, path: string): Usage | undefined {
  const model = response.model_name ?? response.model;
  const more = [
    response.usage,
    response.token_usage,
    // A streamed Anthropic reply keeps its iterations, but not the figures that they add to.
    { ...objectOrEmpty(figures), iterations: objectOrEmpty(response.usage).iterations },
    { serviceTier: response.service_tier },
    servedBy(response.model_provider),
    searchesIn(response.tool_outputs, response.groundingMetadata),
  ];
  return (
    toUsage(figures, `${path}.usage_metadata`, model, ...more) ??
    toUsage(response.tokenUsage ?? response.token_usage, `${path}.response_metadata`, model, ...more)
  );
}
