/** Codex's rollouts. Their items are in the form of OpenAI's Responses, with usage in events of its own. */

import { isObject } from "../../core/arguments.js";
import { parseJson } from "../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, word } from "../../formats/fields.js";
import { plain } from "../../formats/transcript.js";
import { type Entry, figure, type Group, groupBy, type LogFormat, promptOnly, toolResult } from "./format.js";

const LINE_TYPE = /^(session_meta|response_item|event_msg|turn_context)$/;
/** How a user message opens if Codex wrote it. */
const CONTEXT = /^\s*(<(environment_context|user_instructions|turn_aborted)>|# AGENTS\.md instructions)/;

export const codex: LogFormat = {
  recognises: (line) => (LINE_TYPE.test(word(line.type)) && isObject(line.payload)) || line.record_type === "state",
  // The first versions wrote a header and bare items.
  tolerates: (line) => typeof line.type === "string" || ("instructions" in line && "timestamp" in line),
  split,
  read: (lines) => new Rollout(lines).messages,
};

function split(lines: Entry[]): Group[] {
  let [id, hasItems] = ["", true];
  return groupBy(lines, ({ type, payload }) => {
    // A fork has its parent's header right after its own.
    if (type === "session_meta" && hasItems) [id, hasItems] = [word(objectOrEmpty(payload).id), false];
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
  /** The response that the next item continues, and the latest one. */
  #open: Response | undefined;
  #latest: Response | undefined;
  /** Usage that came before its response. */
  #early: Entry | undefined;

  constructor(lines: Entry[]) {
    this.#hasUsage = lines.some(({ item }) => objectOrEmpty(objectOrEmpty(item).payload).info);
    for (const entry of lines) {
      const line = objectOrEmpty(entry.item);
      const payload = objectOrEmpty(line.payload ?? line);
      if (line.type === "turn_context") [this.#model, this.#open] = [payload.model, undefined];
      else if (payload.type === "token_count") this.#addUsage(objectOrEmpty(payload.info), entry);
      else if (line.type === "response_item" || !line.payload) this.#addItem(payload, line.timestamp, entry);
    }
    this.#chargeEarlyUsage();
  }

  #addItem(item: Fields, timestamp: unknown, entry: Entry): void {
    const type = word(item.type);
    if (type === "message" && item.role !== "assistant") {
      const isContext = item.role !== "user" || CONTEXT.test(word(objectsIn(item.content)[0]?.text));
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

  /** Most counts are written twice, so one is new only if the running total has changed. */
  #addUsage(info: Fields, entry: Entry): void {
    const [before, total] = [this.#total, objectOrEmpty(info.total_token_usage ?? info.last_token_usage)];
    const added = (key: string) => figure(total[key]) - figure(before[key]);
    if (!figure(total.input_tokens) || (!added("input_tokens") && !added("output_tokens"))) return;
    this.#total = total;
    const count = (key: string) => objectOrEmpty(info.last_token_usage)[key] ?? added(key);
    const usage = {
      inputTokens: count("input_tokens"),
      outputTokens: count("output_tokens"),
      cachedInputTokens: count("cached_input_tokens"),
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
  }
}

/** Only its text shows that a command failed. Its duration is left out, since it would make every result look new. */
function readOutput(output: unknown): [content: unknown, isError: boolean] {
  const text = plain(output);
  if (typeof text !== "string") return [objectOrEmpty(text).content ?? text, objectOrEmpty(text).success === false];
  const json = text.startsWith('{"output"') ? objectOrEmpty(parseJson(text)) : {};
  if (isObject(json.metadata)) return [json.output, Boolean(json.metadata.exit_code)];
  const [header = ""] = /^(?:Exit code|Chunk ID|Wall time): (?:.*\n){1,6}?Output:/.exec(text) ?? [];
  const isError = /^(Exit code:|Process exited with code) -?[1-9]/m.test(header);
  return [header.replace(/^(Wall time|Chunk ID): .*\n/gm, "") + text.slice(header.length), isError];
}
