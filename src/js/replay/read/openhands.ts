/** OpenHands' events. Each is an action or an observation, and `source` is "agent" on both. */

import { isObject } from "../../core/arguments.js";
import type { Usage } from "../../core/shapes.js";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import { type Entry, figure, type Group, type LogFormat, promptOnly, toolResult, translate } from "./format.js";

/** Actions that no model's response asked for. */
const BOOKKEEPING = /^(null|change_agent_state|recall|condensation|condensation_request|loop_recovery)$/;

export const openHands: LogFormat = {
  recognises: ({ source, action, observation, args, extras }) =>
    typeof source === "string" && Boolean((stringOrEmpty(action) && args) || (stringOrEmpty(observation) && extras)),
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
  let counted: Fields = {};
  return translate(events, (event) => {
    const { id, source, action, cause, timestamp } = event;
    const { model_response, tool_call_id } = objectOrEmpty(event.tool_call_metadata);
    if (!action) {
      const call = tool_call_id ?? (actions.delete(cause) ? `event-${cause}` : undefined);
      return call ? [toolResult(call, event.content, isFailure(event), timestamp)] : [];
    }
    // An action with no response attached shows its usage only in the running total.
    const [before, total] = [counted, objectOrEmpty(event.llm_metrics).accumulated_token_usage];
    if (isObject(total)) counted = total;
    const usage = usageBetween(before, counted);
    if (model_response) {
      // The response is copied onto each action that it asked for.
      const response = objectOrEmpty(model_response);
      if (responses.has(response.id)) return [];
      responses.add(response.id ?? response);
      return [{ ...response, timestamp }];
    }
    const { content, thought, ...args } = objectOrEmpty(event.args);
    if (action === "system") return [promptOnly(content, timestamp)];
    if (source !== "agent") return action === "message" ? [{ role: "user", content, timestamp }] : [];
    if (action === "message") return [{ role: "assistant", content, usage, timestamp }];
    if (BOOKKEEPING.test(stringOrEmpty(action))) return [];
    actions.add(id);
    const call = { id: tool_call_id ?? `event-${id}`, name: action, arguments: content ? { ...args, content } : args };
    return [{ role: "assistant", content: thought, tool_calls: [call], usage, timestamp }];
  });
}

/** What was used between two running totals, if anything was. */
function usageBetween(before: Fields, after: Fields): Usage | undefined {
  const added = (key: string) => Math.max(0, figure(after[key]) - figure(before[key]));
  if (!added("prompt_tokens")) return undefined;
  return {
    inputTokens: added("prompt_tokens"),
    outputTokens: added("completion_tokens"),
    cachedInputTokens: added("cache_read_tokens"),
    cacheWriteTokens: added("cache_write_tokens"),
    ...(stringOrEmpty(after.model) && after.model !== "default" && { model: stringOrEmpty(after.model) }),
  };
}

/** The totals that an evaluation states beside a run's events. A cost of 0 is that of a model with no price. */
export function evaluationTotal({ metrics }: Fields): Partial<Usage> {
  const { accumulated_token_usage, accumulated_cost } = objectOrEmpty(metrics);
  const cost = figure(accumulated_cost);
  return { ...usageBetween({}, objectOrEmpty(accumulated_token_usage)), ...(cost > 0 && { cost }) };
}

/** An exit code of -1 is a command that is still running. */
function isFailure({ observation, extras }: Fields): boolean {
  return (
    observation === "error" ||
    figure(objectOrEmpty(objectOrEmpty(extras).metadata).exit_code ?? objectOrEmpty(extras).exit_code) > 0
  );
}
