/** A recorded conversation as our messages, each with the time at which it was recorded. */

import { isObject } from "../../core/arguments.js";
import { type Fields, invalidMessage, objectAt } from "../../formats/fields.js";
import { readAnyMessage } from "../../formats/index.js";
import { MessageWriter } from "../../formats/writer.js";
import { at } from "../place.js";
import type { RecordedMessage } from "../types.js";
import { estimateUnknownFigures } from "../usage.js";
import type { Entry } from "./format.js";
import { fromSweAgent, fromTrajectoryStep, isTrajectoryStep } from "./swe-agent.js";

/** As seconds this would be the year 5138, and as milliseconds it is 1973. */
const MILLISECONDS_FROM = 1e11;
/** Keys under which formats that are not known here keep their text. */
const TEXT_KEYS = ["message", "text", "value", "body", "msg", "args"];
/** The keys that a message of ours with no content may have. */
const BLANK_KEY =
  /^(source|type|role|usage|models_usage|partial|finishReason|metadata|timestamp|created.*|id|.*[_-]id|.*I[dD])$/;
const ISO_DATE = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?$/i;

export function messagesOf(entries: Entry[]): RecordedMessage[] {
  const conversation = new Conversation();
  for (const entry of entries) conversation.read(entry);
  const messages = conversation.end();
  if (conversation.hasUnknownFigures) estimateUnknownFigures(messages);
  return messages;
}

/** Reads the items of one conversation, one at a time. */
class Conversation extends MessageWriter {
  #timeOfItem: number | undefined;
  /** An item's messages appear only when the next item begins. */
  #timeOfTurn: number | undefined;
  #stamped = 0;
  hasUnknownFigures = false;

  constructor() {
    super(undefined);
  }

  read({ item, place, path }: Entry): void {
    at(place, () => {
      const fields = objectAt(item, path);
      for (const message of isTrajectoryStep(fields) ? fromTrajectoryStep(fields) : [fromSweAgent(fields)]) {
        this.#timeOfItem = timeOf(message);
        expectReadableText(message, path);
        readAnyMessage(this.#markUnknownFigures(message), this, path);
      }
    });
  }

  /** A data frame writes a count that it does not know as NaN, which is read as null. */
  #markUnknownFigures(message: Fields): Fields {
    const key = message.models_usage ? "models_usage" : message.usage_metadata ? "usage_metadata" : "usage";
    const usage = message[key];
    const unknown = isObject(usage) ? unknownFigures(usage) : [];
    if (!unknown.length) return message;
    this.hasUnknownFigures = true;
    const zeros = Object.fromEntries(unknown.map((figure) => [figure, 0]));
    return { ...message, [key]: { ...(usage as Fields), ...zeros, estimated: true } };
  }

  override end(): RecordedMessage[] {
    const messages: RecordedMessage[] = super.end();
    for (let message = messages[this.#stamped]; message; message = messages[++this.#stamped]) {
      if (this.#timeOfTurn !== undefined) message.timestamp = this.#timeOfTurn;
      else if ("timestamp" in message) delete message.timestamp;
    }
    this.#timeOfTurn = this.#timeOfItem;
    return messages;
  }
}

/** The keys of a usage whose count of tokens is null or NaN. A total counts only beside another. */
export function unknownFigures(usage: Fields): string[] {
  const unknown = Object.keys(usage).filter((key) => usage[key] === null || Number.isNaN(usage[key]));
  const counts = unknown.filter((key) => /^(prompt|completion|input|output|total)_?tokens$/i.test(key));
  return counts.some((key) => !key.startsWith("total")) ? counts : [];
}

/** Refuses a message that would be read as blank because its text is somewhere unknown. */
function expectReadableText(message: Fields, path: string): void {
  const { content, role, source, type } = message;
  const refuse = (at: string, expected: string, key: string) =>
    invalidMessage(at, `is in no known format: it has ${JSON.stringify(key)} and no "${expected}"`);
  if (Array.isArray(content)) {
    const index = content.findIndex((part) => part?.value && !part.text && !part.content && !part.output);
    if (index >= 0) throw refuse(`${path}.content[${index}]`, "text", "value");
  }
  if (content !== undefined || message.parts || message.calls || message.results || message.tool_calls) return;
  const isOursAlone = source && !role && (type ?? "text") === "text" && !message.data;
  const key = isOursAlone
    ? Object.keys(message).find((key) => message[key] && !BLANK_KEY.test(key))
    : role && TEXT_KEYS.find((key) => message[key]);
  if (key) throw refuse(path, "content", key as string);
}

function timeOf(fields: Fields): number | undefined {
  const time = fields.timestamp ?? fields.created_at ?? fields.createdAt ?? fields.created;
  if (time === undefined) return undefined;
  const [, day, clock, zone = "Z"] = (typeof time === "string" && ISO_DATE.exec(time)) || [];
  let seconds = Number.NaN;
  if (typeof time === "number") seconds = time < MILLISECONDS_FROM ? time : time / 1000;
  else if (time instanceof Date) seconds = time.getTime() / 1000;
  else if (day) seconds = Date.parse(`${day}T${clock}${zone}`) / 1000;
  return seconds < MILLISECONDS_FROM && Number.isFinite(seconds) ? seconds : undefined;
}
