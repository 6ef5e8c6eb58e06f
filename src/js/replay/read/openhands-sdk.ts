/** The events of OpenHands' SDK, which its later versions are built on. Each names its `kind`. */

import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { type Entry, figure, groupBy, type LogFormat, promptOnly, toolResult, translate } from "./format.js";

const KIND = /^(SystemPrompt|Message|Action|Observation|AgentError|ConversationStateUpdate)Event$/;

export const openHandsSdk: LogFormat = {
  recognises: ({ kind, source }) => KIND.test(stringOrEmpty(kind)) && typeof source === "string",
  tolerates: ({ kind, source }) => typeof kind === "string" && typeof source === "string",
  /** Each conversation opens with its system prompt. */
  split(events) {
    let count = 0;
    const groups = groupBy(events, ({ kind }) => String(kind === "SystemPromptEvent" ? ++count : count));
    return groups.map(([, group]) => ["", group]);
  },
  read,
};

function read(events: Entry[]): Entry[] {
  /** A response is an action for each of its calls, and only the first has its text. */
  const callsByResponse = new Map<unknown, Fields[]>();
  return translate(events, (event) => {
    const { kind, timestamp, tool_call_id, llm_response_id } = event;
    if (kind === "SystemPromptEvent") return [promptOnly(objectOrEmpty(event.system_prompt).text, timestamp)];
    if (kind === "MessageEvent") {
      const { content, reasoning_content } = objectOrEmpty(event.llm_message);
      if (event.source === "agent") return [{ role: "assistant", content, reasoning_content, timestamp }];
      return [{ role: "user", name: event.source, content, timestamp }];
    }
    if (kind !== "ActionEvent") return tool_call_id ? [resultOf(event)] : [];

    const recorded = objectOrEmpty(event.tool_call);
    const input = objectOrEmpty(recorded.function ?? recorded).arguments ?? event.action;
    const calls = callsByResponse.get(llm_response_id) ?? [];
    if (calls.push({ id: tool_call_id, name: event.tool_name, arguments: input }) > 1) return [];
    if (llm_response_id) callsByResponse.set(llm_response_id, calls);
    const { thought: content, reasoning_content } = event;
    return [{ role: "assistant", content, reasoning_content, tool_calls: calls, timestamp }];
  });
}

/** The result of a call that ran, failed or was rejected. */
function resultOf({ tool_call_id, observation, error, rejection_reason, timestamp }: Fields): Fields {
  if (!observation) return toolResult(tool_call_id, error ?? rejection_reason, true, timestamp);
  const { content, output, is_error, exit_code } = objectOrEmpty(observation);
  const text = objectsIn(content).length ? content : (output ?? stringOrEmpty(content));
  return toolResult(tool_call_id, text, is_error === true || figure(exit_code) > 0, timestamp);
}
