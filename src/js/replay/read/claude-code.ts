/** Claude Code's sessions, and the messages that its SDK and `--output-format stream-json` print. */

import { sum } from "../../call/estimate.js";
import { isObject } from "../../core/arguments.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { type Entry, figure, type Group, groupBy, type LogFormat, promptOnly } from "./format.js";

/** How a user line opens if it only echoes a command that the person ran. */
const ECHO = /^\s*<(command-(name|message)|local-command-\w+|bash-(input|stdout|stderr))>/;

export const claudeCode: LogFormat = {
  recognises: (line) => isSpeech(line) || line.type === "file-history-snapshot" || "leafUuid" in line,
  tolerates: (line) => /^(?!(user|assistant)$)./.test(stringOrEmpty(line.type)) && !("role" in line),
  unpack(record) {
    // This copy of a tool's result is for display, and is often the larger part of the line.
    const { toolUseResult: _, ...item } = objectOrEmpty(record.item);
    return item.uuid || isSpeech(item) || item.type === "result" ? [{ ...record, item }] : [];
  },
  split,
  read,
};

function isSpeech({ type, message, sessionId, session_id, uuid }: Fields): boolean {
  const hasContent = isObject(message) && "content" in message;
  return (type === "user" || type === "assistant") && hasContent && Boolean(sessionId ?? session_id ?? uuid);
}

/** A session is a run, and so is each of its sub-agents. A resumed session changes its id, but keeps its parent. */
function split(lines: Entry[]): Group[] {
  const runOfLine = new Map<unknown, { id: string; isSidechain: boolean }>();
  let latestAgent = "";
  return groupBy(lines, (line) => {
    // Resuming writes earlier lines again.
    if (runOfLine.has(line.uuid)) return undefined;
    const isSidechain = line.isSidechain === true;
    if (isSidechain)
      latestAgent = stringOrEmpty(line.agentId) || (line.parentUuid ? latestAgent : stringOrEmpty(line.uuid));
    const own = [
      stringOrEmpty(line.sessionId ?? line.session_id),
      isSidechain ? latestAgent : stringOrEmpty(line.parent_tool_use_id),
    ];
    const parent = runOfLine.get(line.parentUuid ?? line.logicalParentUuid);
    const run = parent?.isSidechain === isSidechain ? parent : { id: own.filter(Boolean).join("/"), isSidechain };
    if (line.uuid) runOfLine.set(line.uuid, run);
    return isSpeech(line) || line.type === "result" ? run.id : undefined;
  });
}

function read(lines: Entry[]): Entry[] {
  const messages: Entry[] = [];
  const responses = new Map<unknown, Fields>();
  /** The latest line that is no task, unless the model responds to it, as it does to a custom command. */
  let aside: Entry | undefined;
  let turnStart = 0;
  for (const entry of lines) {
    const { type, timestamp, isMeta, isCompactSummary, message, usage: total } = objectOrEmpty(entry.item);
    if (type === "result") {
      messages.push(...uncountedOutput(objectOrEmpty(total), messages.slice(turnStart)));
      turnStart = messages.length;
      continue;
    }
    const { id, model, content, usage, stop_reason } = objectOrEmpty(message);
    if (type === "user") {
      const user = { ...entry, item: { role: "user", content, timestamp } };
      if (isCompactSummary) messages.push({ ...entry, item: promptOnly(content, timestamp) });
      else if (isMeta || ECHO.test(stringOrEmpty(content) || stringOrEmpty(objectsIn(content)[0]?.text))) aside = user;
      else messages.push(user);
      continue;
    }
    // Claude Code writes these itself, as after an API error.
    if (model === "<synthetic>") continue;

    // A response is a line for each block. Each repeats the usage, and only the last has the true figures.
    let response = responses.get(id);
    if (!response) {
      if (aside && objectOrEmpty(messages.at(-1)?.item).role !== "user") messages.push(aside);
      aside = undefined;
      response = { role: "assistant", content: [], model };
      if (id) responses.set(id, response);
      messages.push({ ...entry, item: response });
    }
    const blocks = [response.content, content ?? []].flat();
    Object.assign(response, { content: blocks, usage: usage ?? response.usage, stop_reason, timestamp });
  }
  return messages;
}

/** A stream prints each response before its output is counted, and the true total in the result of the turn. */
function uncountedOutput(total: Fields, turn: Entry[]): Entry[] {
  const outputOf = ({ item }: Entry) => figure(objectOrEmpty(objectOrEmpty(item).usage).output_tokens);
  const outputTokens = figure(total.output_tokens) - sum(turn, outputOf);
  const last = turn.findLast(outputOf);
  if (!last || outputTokens <= 0) return [];
  const usage = { inputTokens: 0, outputTokens, model: objectOrEmpty(last.item).model };
  return [{ ...last, item: { type: "event", source: "usage", usage } }];
}
