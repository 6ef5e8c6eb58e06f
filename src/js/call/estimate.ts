/**
 * Usage for the calls whose provider reported none. The engine estimates text; this says which text a call contains.
 */

import { isBytes, isObject } from "../core/arguments.js";
import type { Message } from "../core/message.js";
import { stringify } from "../core/stringify.js";
import { estimateTokens } from "../engine/frame.js";
import { objectOrEmpty } from "../formats/fields.js";
import { type Media, mediaOf } from "../formats/media.js";

/** The tokens that a chat template puts around a message or a tool's definition: a role and its delimiters. */
const FRAMING = 4;
/** About what a large picture costs. Providers scale pictures down, so their bytes say nothing. */
const PICTURE = 1600;
/** Inside a value, anything shorter is more likely a name than a file. */
const MIN_MEDIA_BYTES = 200;

/** The fields of a request that the model is shown. Gemini's SDK has the last of them in `config`. */
const REQUEST =
  /^(system(Message|Instructions?)?|instructions|messages|history|input|contents|documents|functions|prompt|handoffs|tool(s|Config)|response_?format|config)$/i;
/** The fields of a message, a part or a tool that contain text or more parts, and those that are sent as JSON. */
const TEXT =
  /^(content|parts|text|thinking|reasoning_content|summary|(tool)?name|(tool)?description|tool(s|_calls|Use|Result|Spec)|function(Call|Response|Declarations)?|systemInstruction)$/i;
const VALUE = /^(arg(ument)?s|input|output|response|parameters(JsonSchema)?|(input_?)?schema)$/i;

/** The fields under which a request may have a mark for the cache, and how deep. */
const CACHE_HOLDERS = "system messages prompt input tools content providerOptions anthropic bedrock openrouter".split(
  " ",
);
const CACHE_DEPTH = 7;

let latestText: { text: unknown; tokens: number } = { text: "", tokens: 0 };

/** By message or tool, its estimate, and the content that it had then. */
const estimates = new WeakMap<object, { content: unknown; length: unknown; tokens: number }>();

/** The estimated tokens in a message's content, media, calls and results, without framing. @internal */
export function messageTokens({ content, calls, results, data }: Message): number {
  return measured(
    () =>
      tokens(content) +
      (data === undefined ? 0 : sum([data].flat(), (part) => mediaTokens(mediaOf(part)))) +
      sum(calls, (call) => tokens(call.name) + tokens(call.arguments)) +
      sum(results, (result) => tokens(result.content)),
  );
}

/** The tokens around a message in a request, where each tool result is a message of its own. @internal */
export function framingTokens({ results }: Message): number {
  return FRAMING * (results?.length || 1);
}

/**
 * The estimated input tokens of a text, a message, a list of messages, or a request in any provider's or framework's
 * form. Each message and tool is read once, so a conversation that grows costs only its new messages.
 * @internal
 */
export function estimateInput(prompt: unknown): number {
  const request = objectOrEmpty(prompt);
  const keys = request.role || request.source ? [] : Object.keys(request).filter((key) => REQUEST.test(key));
  const lists = keys.length ? keys.map((key) => request[key]) : [prompt];
  return sum(lists, (list) => (Array.isArray(list) ? sum(list, entryTokens) : entryTokens(list)));
}

function entryTokens(entry: unknown): number {
  if (!isObject(entry)) return entry ? FRAMING + textTokens(entry) : 0;
  // Applications do shorten old messages in place, and add parts to the last.
  const content = entry.content ?? entry.parts ?? entry.output;
  const length = Array.isArray(content) && content.length;
  let known = estimates.get(entry);
  if (!known || known.content !== content || known.length !== length) {
    const message = entry as Message;
    const isOurs = typeof entry.source === "string" && typeof (content ?? "") === "string" && !entry.tool_calls;
    known = {
      content,
      length,
      tokens: isOurs
        ? framingTokens(message) + messageTokens(message)
        : FRAMING + measured(() => partTokens(entry, new Set())),
    };
    estimates.set(entry, known);
  }
  return known.tokens;
}

/** Instructions are the same text from one call to the next, so the latest estimate is kept. */
function textTokens(text: unknown): number {
  if (text !== latestText.text) latestText = { text, tokens: measured(() => tokens(text)) };
  return latestText.tokens;
}

/**
 * Whether a request asks the provider to cache its input, and for how long. Providers look for the last such mark, which
 * is on the request itself, on its instructions or tools, or near the end of the conversation.
 * @internal
 */
export function cacheWanted(prompt: unknown, depth = 0): "5m" | "1h" | undefined {
  if (typeof prompt !== "object" || prompt === null || depth > CACHE_DEPTH) return undefined;
  const fields = prompt as Record<string, unknown>;
  const mark = fields.cache_control ?? fields.cacheControl ?? fields.cachePoint;
  if (mark) return objectOrEmpty(mark).ttl === "1h" ? "1h" : "5m";
  const inner = Array.isArray(prompt) ? [prompt[0], ...prompt.slice(-3)] : CACHE_HOLDERS.map((key) => fields[key]);
  return inner.reduce<ReturnType<typeof cacheWanted>>(
    (found, item) => found ?? cacheWanted(item, depth + 1),
    undefined,
  );
}

/** Ids, signatures and metadata are not counted. A part that has no known field counts as its JSON. */
function partTokens(part: unknown, seen: Set<unknown>): number {
  if (typeof part !== "object") return tokens(part);
  const fields = objectOrEmpty(part);
  // LangChain has a call in `tool_calls`, and again in the content, under the same id.
  const identity = fields.name && fields.id ? fields.id : part;
  if (seen.has(identity) || fields.type === "redacted_thinking") return 0;
  const inner = (item: unknown) => partTokens(item, seen);
  const keys = Object.keys(fields).filter((key) => TEXT.test(key) || VALUE.test(key));
  const field = (key: string) => (VALUE.test(key) ? tokens(asJsonSchema(fields[key])) : inner(fields[key]));
  if (!keys.length && !Array.isArray(part)) return mediaTokens(mediaOf(part)) || tokens(part);
  seen.add(identity);
  const total = Array.isArray(part) ? sum(part, inner) : sum(keys, field);
  seen.delete(part);
  return total;
}

/** A framework's tool may have a Standard Schema, such as Zod's, whose own fields are not what the model is sent. */
function asJsonSchema(value: unknown): unknown {
  const standard = objectOrEmpty(value)["~standard"] as { jsonSchema: { input(options: object): unknown } } | undefined;
  try {
    return standard ? standard.jsonSchema.input({ target: "draft-07" }) : value;
  } catch {
    // Zod 3 gives no JSON Schema, but has the names of the fields.
    return Object.keys(objectOrEmpty(objectOrEmpty(value).shape));
  }
}

/** The tokens of any media in a value. The rest of it, as text, is left for `measured`. */
function tokens(value: unknown): number {
  if (value === undefined || value === null) return 0;
  let total = 0;
  // A part is met before the content inside it, which may not show by itself what it is.
  let latest: Media | undefined;
  const withoutMedia = (item: unknown) => {
    const media = typeof item === "string" && item.length < MIN_MEDIA_BYTES ? undefined : mediaOf(item);
    if (media?.isInline && media.data !== latest?.data && sizeOf(media) >= MIN_MEDIA_BYTES) latest = media;
    if (!latest || item !== latest.data) return item;
    total += mediaTokens(latest);
    return "";
  };
  const text = typeof value === "string" ? (withoutMedia(value) as string) : stringify(value, withoutMedia);
  unmeasured.push(text);
  return total;
}

/** The texts that `tokens` has met, and left out of its figure. */
let unmeasured: string[] = [];

/** What `count` returns, plus the tokens of the texts that it meets, which cross into the engine together. */
function measured(count: () => number): number {
  const outer = unmeasured;
  unmeasured = [];
  try {
    return count() + estimateTokens(unmeasured);
  } finally {
    unmeasured = outer;
  }
}

function mediaTokens(media: Media | undefined): number {
  if (!media) return 0;
  const { type, isInline } = media;
  if (!isInline || type.startsWith("image")) return PICTURE;
  // Recordings cost about 32 tokens a second at 16 kB a second, and documents about 2,000 a page at 100 kB a page.
  if (/^(audio|video)/.test(type)) return Math.ceil(sizeOf(media) / 500);
  return Math.ceil(/^text|json|xml$/.test(type) ? sizeOf(media) / 4 : Math.max(sizeOf(media) / 50, PICTURE));
}

/** In bytes. */
function sizeOf({ data }: Media): number {
  return isBytes(data) ? data.byteLength : String(data).length * 0.75;
}

/** @internal */
export function sum<T>(items: readonly T[] | undefined, count: (item: T) => number): number {
  return items?.reduce((total, item) => total + count(item), 0) ?? 0;
}
