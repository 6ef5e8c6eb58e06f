/** Gemini CLI's chats: one document, or in later versions a header and then a line for each change. */

import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { type Entry, entriesAt, figure, groupBy, type LogFormat, toolResult, translate } from "./format.js";

const isHeader = (record: Fields) => "sessionId" in record && "projectHash" in record;

export const geminiCli: LogFormat = {
  recognises: (record) => isHeader(record) || record.type === "gemini",
  tolerates: (record) => ("id" in record && "type" in record) || Object.keys(record).some((key) => key[0] === "$"),
  split(records) {
    let id = "";
    return groupBy(records, (record) => {
      if (isHeader(record)) id = stringOrEmpty(record.sessionId);
      return id;
    });
  },
  read(records) {
    // A message is written again whenever it changes. One that was rewound is kept, since it was paid for.
    const messages = new Map<unknown, Entry>();
    for (const entry of records.flatMap(messagesIn)) messages.set(objectOrEmpty(entry.item).id ?? entry, entry);
    return translate([...messages.values()], fromMessage);
  },
};

function messagesIn(record: Entry): Entry[] {
  const { $set, messages, type } = objectOrEmpty(record.item);
  if (objectOrEmpty($set).messages) return entriesAt({ ...record, item: $set }, "messages");
  return messages ? entriesAt(record, "messages") : type ? [record] : [];
}

function fromMessage({ type, content, thoughts, toolCalls, tokens, model, timestamp }: Fields): Fields[] {
  const parts = objectsIn([content].flat());
  const text = stringOrEmpty(content) || parts.map((part) => (part.thought ? "" : stringOrEmpty(part.text))).join("");
  // A tool's result may be repeated as a user message. The other types are notices on the screen.
  if (type === "user")
    return parts.some((part) => part.functionResponse) ? [] : [{ role: type, content: text, timestamp }];
  if (type !== "gemini") return [];
  const calls = objectsIn(toolCalls);
  const reasoning = objectsIn(thoughts).map(({ description }) => stringOrEmpty(description));
  const usage = usageOf(objectOrEmpty(tokens));
  return [
    { role: "assistant", content: text, reasoning: reasoning.join("\n"), tool_calls: calls, usage, model, timestamp },
    ...calls.filter(({ result, status }) => result || status === "error").map(resultOf),
  ];
}

function resultOf({ id, result, status, timestamp }: Fields): Fields {
  const { output, error } = objectOrEmpty(objectOrEmpty(objectsIn([result].flat())[0]?.functionResponse).response);
  // A command that failed has the status "success". Its process id is left out, since it makes every result look new.
  const text = stringOrEmpty(output).replace(/\n(Background PIDs|Process Group PGID): .*/g, "");
  const isError = status === "error" || Boolean(error) || /\nExit Code: -?[1-9]\d*(\nSignal: .*)?$/.test(text);
  return toolResult(id, text || (error ?? output ?? result), isError, timestamp);
}

/** `cached` is part of `input`, while `tool` and `thoughts` are counted apart. All zeros means unknown. */
function usageOf({ input, output, cached, thoughts, tool }: Fields): Fields | undefined {
  if (!figure(input) && !figure(output)) return undefined;
  return {
    inputTokens: figure(input) + figure(tool),
    outputTokens: figure(output) + figure(thoughts),
    cachedInputTokens: cached,
  };
}
