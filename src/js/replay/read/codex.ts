/** Codex's rollouts. Their items are in the form of OpenAI's Responses, with usage in events of its own. */

import { isObject } from "../../core/arguments.js";
import { parseJson } from "../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { flattenText } from "../../formats/writer.js";
import { type Entry, figure, type Group, groupBy, type LogFormat, promptOnly, toolResult } from "./format.js";

const LINE_TYPE = /^(session_meta|response_item|event_msg|turn_context)$/;
/** How a user message opens if Codex wrote it. */
const CONTEXT =
  /^\s*(<(environment_context|user_instructions|turn_aborted|skill|subagent_notification)>|# AGENTS\.md instructions)/;

export const codex: LogFormat = {
  recognises: (line) =>
    (LINE_TYPE.test(stringOrEmpty(line.type)) && isObject(line.payload)) ||
    line.record_type === "state" ||
    isOldHeader(line),
  tolerates: (line) => typeof line.type === "string",
  // The other events repeat the items, for display.
  unpack(record) {
    const { type, payload } = objectOrEmpty(record.item);
    return type === "event_msg" && objectOrEmpty(payload).type !== "token_count" ? [] : [record];
  },
  split,
  read: (lines) => new Rollout(lines).messages,
};

/** The first versions wrote a header and then bare items. */
function isOldHeader(line: Fields): boolean {
  const isKnown = (key: string) => /^(id|timestamp|instructions|git|cwd)$/.test(key);
  return "instructions" in line && "timestamp" in line && Object.keys(line).every(isKnown);
}

function split(lines: Entry[]): Group[] {
  let [id, hasItems] = ["", true];
  return groupBy(lines, (line) => {
    const { type, payload } = line;
    if (isOldHeader(line)) id = stringOrEmpty(line.id);
    // A fork has its parent's header right after its own.
    if (type === "session_meta" && hasItems) [id, hasItems] = [stringOrEmpty(objectOrEmpty(payload).id), false];
    hasItems ||= type === "response_item";
    return id;
  });
}

type Response = { output: Fields[]; model: unknown; usage?: Fields | undefined; timestamp?: unknown };

/** Versions differ in whether usage comes before or after its response. Either way it is what divides two of them. */
class Rollout {
  readonly messages: Entry[] = [];
  readonly #hasUsage: boolean;
  #model: unknown;
  #total: Fields = {};
  /** The responses whose usage came in a record of its own. From the first of those on, the running total is a copy. */
  readonly #recorded = new Set<unknown>();
  /** A sub-agent's lines before this one are a copy of its parent's. */
  #firstOwnLine = 0;
  /** The response that the next item continues, and the latest one. */
  #open: Response | undefined;
  #latest: Response | undefined;
  /** Usage that came before its response. */
  #early: Entry | undefined;

  constructor(lines: Entry[]) {
    this.#hasUsage = lines.some(({ item }) => {
      const { info, usage } = objectOrEmpty(objectOrEmpty(item).payload);
      return info ?? usage;
    });
    for (const entry of lines) this.#addLine(objectOrEmpty(entry.item), entry);
    this.#chargeEarlyUsage();
  }

  #addLine(line: Fields, entry: Entry): void {
    const { type, ordinal, timestamp } = line;
    const payload = objectOrEmpty(line.payload ?? line);
    if (type === "session_meta") this.#firstOwnLine ||= figure(payload.subagent_history_start_ordinal);
    else if (type === "turn_context") [this.#model, this.#open] = [payload.model, undefined];
    else if (typeof ordinal === "number" && ordinal < this.#firstOwnLine) {
      if (payload.type === "message") this.messages.push({ ...entry, item: promptOnly(payload.content) });
    } else if (type === "token_usage_record") this.#addRecord(payload, entry);
    else if (payload.type === "token_count") this.#addRunningTotal(objectOrEmpty(payload.info), entry);
    else if (type === "compacted") this.#chargeEarlyUsage();
    else if (type === "response_item" || !line.payload) this.#addItem(payload, timestamp, entry);
  }

  #addItem(item: Fields, timestamp: unknown, entry: Entry): void {
    const type = stringOrEmpty(item.type);
    if ((type === "message" && item.role !== "assistant") || type === "agent_message") {
      const isContext = item.role !== "user" || CONTEXT.test(stringOrEmpty(objectsIn(item.content)[0]?.text));
      const message = isContext ? promptOnly(item.content, timestamp) : { ...item, timestamp };
      this.messages.push({ ...entry, item: message });
      this.#open = undefined;
      if (!isContext) this.#latest = undefined;
    } else if (type.endsWith("_call_output")) {
      this.messages.push({ ...entry, item: toolResult(item.call_id, ...readOutput(item.output), timestamp) });
      if (!this.#hasUsage) this.#open = undefined;
    } else if (type === "message" || type === "reasoning" || type.endsWith("_call")) {
      if (!this.#open) {
        const { usage } = objectOrEmpty(this.#early?.item) as Partial<Response>;
        this.#early = undefined;
        this.#open = this.#latest = { output: [], model: this.#model, usage };
        this.messages.push({ ...entry, item: this.#open });
      }
      const shell = { type: "function_call", name: "shell", call_id: item.call_id ?? item.id, arguments: item.action };
      this.#open.output.push(type === "local_shell_call" ? shell : item);
      this.#open.timestamp = timestamp;
    }
  }

  /** A record never comes before its response. */
  #addRecord({ response_id, usage }: Fields, entry: Entry): void {
    if (!isObject(usage) || this.#recorded.has(response_id)) return;
    this.#recorded.add(response_id ?? usage);
    this.#addUsage((key) => usage[key], entry);
    this.#chargeEarlyUsage();
  }

  /** Most counts are written twice, so one is new only if the running total has changed. */
  #addRunningTotal(info: Fields, entry: Entry): void {
    if (this.#recorded.size) return;
    const [before, total] = [this.#total, objectOrEmpty(info.total_token_usage ?? info.last_token_usage)];
    const added = (key: string) => figure(total[key]) - figure(before[key]);
    if (!figure(total.input_tokens) || (!added("input_tokens") && !added("output_tokens"))) return;
    this.#total = total;
    this.#addUsage((key) => objectOrEmpty(info.last_token_usage)[key] ?? added(key), entry);
  }

  #addUsage(count: (key: string) => unknown, entry: Entry): void {
    const usage = {
      inputTokens: count("input_tokens"),
      outputTokens: count("output_tokens"),
      cachedInputTokens: count("cached_input_tokens"),
      cacheWriteTokens: count("cache_write_input_tokens"),
      model: this.#model,
    };
    this.#open = undefined;
    if (this.#latest && !this.#latest.usage) this.#latest.usage = usage;
    else {
      this.#chargeEarlyUsage();
      this.#early = { ...entry, item: { type: "event", source: "usage", usage } };
    }
  }

  /** Usage that no response followed was spent on something else, such as summarising the history. */
  #chargeEarlyUsage(): void {
    if (this.#early) this.messages.push(this.#early);
    this.#early = undefined;
  }
}

/** Only its text shows that a command failed. Its duration is left out, since it would make every result look new. */
function readOutput(output: unknown): [content: unknown, isError: boolean] {
  const text = flattenText(output);
  if (typeof text !== "string") return [objectOrEmpty(text).content ?? text, objectOrEmpty(text).success === false];
  const json = text.startsWith('{"output"') ? objectOrEmpty(parseJson(text)) : {};
  if (isObject(json.metadata)) return [json.output, Boolean(json.metadata.exit_code)];
  const [header = ""] = /^(?:Exit code:|Chunk ID:|Wall time:|Script) (?:.*\n){1,6}?Output:/.exec(text) ?? [];
  const isError = /^((Exit code:|Process exited with code) -?[1-9]|Script failed)/m.test(header);
  return [header.replace(/^(Wall time|Chunk ID):? .*\n/gm, "") + text.slice(header.length), isError];
}
