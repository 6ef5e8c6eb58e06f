/** OpenHands' events. Each is an action or an observation, and `source` is "agent" on both. */

import { type Fields, objectOrEmpty, word } from "../../formats/fields.js";
import { type Entry, figure, type Group, type LogFormat, promptOnly, toolResult, translate } from "./format.js";

/** Actions that no model's response asked for. */
const BOOKKEEPING = /^(null|change_agent_state|recall|condensation|condensation_request|loop_recovery)$/;

export const openHands: LogFormat = {
  recognises: ({ source, action, observation, args, extras }) =>
    typeof source === "string" && Boolean((word(action) && args) || (word(observation) && extras)),
  tolerates: (event) => "id" in event && ("action" in event || "observation" in event),
  split,
  read,
};

/** Each run numbers its events from the start. */
function split(events: Entry[]): Group[] {
  const groups: Group[] = [];
  let previous = Infinity;
  for (const event of events) {
    const { id } = objectOrEmpty(event.item);
    if (!groups.length || (typeof id === "number" && id >= 0 && id < previous)) groups.push(["", []]);
    if (typeof id === "number" && id >= 0) previous = id;
    groups.at(-1)?.[1].push(event);
  }
  return groups;
}

function read(events: Entry[]): Entry[] {
  const responses = new Set<unknown>();
  /** The actions of a model that calls no tools, by the id that their observations name as the `cause`. */
  const actions = new Set<unknown>();
  return translate(events, (event) => {
    const { id, source, action, cause, timestamp } = event;
    const { model_response, tool_call_id } = objectOrEmpty(event.tool_call_metadata);
    if (!action) {
      const call = tool_call_id ?? (actions.delete(cause) ? `event-${cause}` : undefined);
      return call ? [toolResult(call, event.content, isFailure(event), timestamp)] : [];
    }
    if (model_response) {
      // The response is copied onto each action that it asked for.
      const response = objectOrEmpty(model_response);
      if (responses.has(response.id)) return [];
      responses.add(response.id ?? response);
      return [{ ...response, timestamp }];
    }
    const { content, thought, ...args } = objectOrEmpty(event.args);
    if (action === "system") return [promptOnly(content, timestamp)];
    if (action === "message") return [{ role: source === "agent" ? "assistant" : "user", content, timestamp }];
    if (source !== "agent" || BOOKKEEPING.test(word(action))) return [];
    actions.add(id);
    const call = { id: tool_call_id ?? `event-${id}`, name: action, arguments: content ? { ...args, content } : args };
    return [{ role: "assistant", content: thought, tool_calls: [call], timestamp }];
  });
}

/** An exit code of -1 is a command that is still running. */
function isFailure({ observation, extras }: Fields): boolean {
  return (
    observation === "error" ||
    figure(objectOrEmpty(objectOrEmpty(extras).metadata).exit_code ?? objectOrEmpty(extras).exit_code) > 0
  );
}
