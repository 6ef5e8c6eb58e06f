/** Items of OpenAI's Responses and of its Agents SDK, where one response is a run of several items. */

import {
  type Fields,
  invalidMessage,
  isTruncated,
  mapObjectsAt,
  nameAt,
  objectOrEmpty,
  objectsIn,
  stringAt,
  stringOrEmpty,
} from "../fields.js";
import { searchesIn, toUsage } from "../usage.js";
import { flattenText, type MessageBuilder, type MessageWriter } from "../writer.js";

/** The calls that the application runs, and their results. All but the first two are named after their type. */
const TOOL = /^(?:function|custom_tool|(shell|local_shell|apply_patch|computer))_call(_output|_result)?$/;
/** Items that reply to the model, or are about the conversation, and so are no part of a response. */
const ASIDE = /_(output|result|response)$|^(compaction\w*|item_reference)$/;
/** Hosted tools, and the other known items that no condition reads. */
const UNREAD =
  /^\w+_call(_output|_result)?$|^(mcp_\w+|tool_search_output|program\w*|compaction\w*|item_reference|unknown)$/;

/** The turns that items opened, which the next item may continue. */
const itemised = new WeakSet<MessageBuilder>();
/** For each writer, the ids of the shell calls that the provider ran in a container of its own. */
const hosted = new WeakMap<MessageWriter, Set<unknown>>();

/** Whether an object is an item of a known type. */
export function isItem({ type, role, source, content }: Fields): boolean {
  if (typeof type !== "string" || source !== undefined) return false;
  if (type !== "message") return type === "reasoning" || UNREAD.test(type);
  const parts = /^assistant$/i.test(stringOrEmpty(role)) ? objectsIn(content) : [];
  return parts.some((part) => /^(output_text|refusal)$/.test(stringOrEmpty(part.type)));
}

/** Whether what no reader knows is an item of a newer type: it has an item's ids, or follows another item. */
export function isUnknownItem(item: Fields, { builder }: MessageWriter): boolean {
  const hasId = /^[a-z]+_\w/.test(stringOrEmpty(item.id)) || item.call_id || item.callId || (item.id && item.status);
  return /^[a-z][a-z\d_]*$/.test(stringOrEmpty(item.type)) && Boolean(hasId || (builder && itemised.has(builder)));
}

/** An item in a list, where only the order shows which response it belongs to. */
export function readItem(item: Fields, out: MessageWriter, path: string): void {
  const type = stringOrEmpty(item.type);
  const [, builtIn, isResult] = TOOL.exec(type) ?? [];
  if (isHosted(item)) hosted.set(out, (hosted.get(out) ?? new Set()).add(callId(item, path)));
  const isAside = ASIDE.test(type) && !(isResult && hosted.get(out)?.has(callId(item, path)));
  if (isAside) {
    const builder = out.begin("tool");
    if (isResult)
      builder.result(
        callId(item, path),
        builtIn ?? stringAt(item, "name", path),
        outputOf(item),
        item.status === "failed",
        path,
      );
    else builder.unread.push(item);
    return;
  }
  const open = out.builder && itemised.has(out.builder) ? out.builder : undefined;
  const hasAnswered = open?.text && !open.calls.length && (type === "message" || type === "reasoning");
  const builder = open && !hasAnswered ? open : out.begin("agent");
  itemised.add(builder);
  addItem(item, builder, path);
}

/** Reads a whole response. */
export function readResponse(response: Fields, out: MessageWriter, path: string): void {
  const builder = out.begin("agent");
  const answered = answeredIn(response.output);
  mapObjectsAt(response, "output", path, (item, at) => {
    if (answered.has(idOf(item))) builder.unread.push(item);
    else if (/^(function|custom_tool)_call_/.test(stringOrEmpty(item.type))) {
      throw invalidMessage(at, "is a tool result inside one response; pass the items as a list");
    } else addItem(item, builder, at);
  });

  // The Agents SDK keeps the provider's response beside its own, and each hosted tool's item inside its own.
  const raw = { ...objectOrEmpty(response.providerData), ...response };
  const searches = searchesIn(
    objectsIn(response.output).map((item) => ({ ...item, ...objectOrEmpty(item.providerData) })),
  );
  const more = [
    objectOrEmpty(response.providerData).usage,
    response.rawUsage,
    { serviceTier: raw.service_tier },
    searches,
  ];
  builder.usage = toUsage(response.usage, `${path}.usage`, raw.model, ...more);
  builder.finish(objectOrEmpty(raw.incomplete_details).reason, raw.status, objectsIn(raw.choices)[0]?.finish_reason);
}

/** Adds one item of a response. An item of a type that is not known here is carried unread. */
export function addItem(item: Fields, builder: MessageBuilder, path: string): void {
  const type = nameAt(item, "type", path);
  const [, builtIn] = TOOL.exec(type) ?? [];
  if (type === "message") builder.read(item.content, `${path}.content`);
  else if (isCall(item)) {
    const input = item.arguments ?? item.input ?? item.actions ?? item.action ?? item.operation;
    builder.call(callId(item, path), builtIn ?? nameAt(item, "name", path), input, path);
  } else if (type === "reasoning") {
    const texts = ["content", "summary"].map((key) =>
      mapObjectsAt(item, key, path, (part, at) => stringAt(part, "text", at)),
    );
    builder.reasoning += texts.find((list) => list.length)?.join("\n") ?? "";
  } else builder.unread.push(item);
  builder.partial ||= isTruncated(item.status);
}

/** Whether an item is a call of the kind that the application runs. */
export function isCall(item: Fields): boolean {
  const [isTool, , isResult] = TOOL.exec(stringOrEmpty(item.type)) ?? [];
  return Boolean(isTool) && !isResult && !isHosted(item);
}

/** The ids of the shell calls whose output is in the response itself, which the provider has run. */
export function answeredIn(output: unknown): Set<unknown> {
  return new Set(objectsIn(output).flatMap((item) => (item.type === "shell_call_output" ? [idOf(item)] : [])));
}

function isHosted({ environment, providerData }: Fields): boolean {
  return stringOrEmpty(objectOrEmpty(environment ?? objectOrEmpty(providerData).environment).type).startsWith(
    "container",
  );
}

function outputOf({ output }: Fields): unknown {
  return objectOrEmpty(output).type === "text" ? objectOrEmpty(output).text : flattenText(output);
}

function idOf(item: Fields): unknown {
  return item.callId ?? item.call_id;
}

/** The output of a local shell call has the call's id as its own. */
function callId(item: Fields, path: string): string {
  const isOwnId = item.type === "local_shell_call_output" && !item.call_id;
  return nameAt(item, isOwnId ? "id" : "callId" in item ? "callId" : "call_id", path);
}
