/** The results of tau-bench and tau2, in which an agent serves a simulated user. */

import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import type { RunOutcome } from "../types.js";
import { entriesAt, type RunFormat, toolResult, translate } from "./format.js";

export const tauBench: RunFormat = {
  recognises: (run) => "traj" in run && "reward" in run && "task_id" in run,
  read: (run) => ({
    ...labelsOf(objectOrEmpty(run.item), objectOrEmpty(run.item).reward),
    messages: entriesAt(run, "traj"),
  }),
};

export const tau2: RunFormat = {
  recognises: (run) => "messages" in run && "task_id" in run && "reward_info" in run,
  read: (run) => ({
    ...labelsOf(objectOrEmpty(run.item), objectOrEmpty(objectOrEmpty(run.item).reward_info).reward),
    messages: translate(entriesAt(run, "messages"), fromMessage),
  }),
};

/** The trials of one task share its id. */
function labelsOf({ id, task_id, trial }: Fields, reward: unknown): { id: string; outcome: RunOutcome } {
  const name = [task_id, trial].filter((part) => typeof part === "string" || typeof part === "number").join("/");
  return {
    id: stringOrEmpty(id) || name,
    outcome: typeof reward !== "number" ? "unknown" : reward > 0.999999 ? "success" : "failure",
  };
}

/** The simulated user has usage and tools of its own, which are not the agent's. */
function fromMessage(message: Fields): Fields[] {
  const { role, content, tool_calls, usage, cost, timestamp } = message;
  if (message.tool_messages) return objectsIn(message.tool_messages).flatMap(fromMessage);
  if (role === "tool") {
    return message.requestor === "user"
      ? []
      : [toolResult(message.tool_call_id ?? message.id, content, message.error === true, timestamp)];
  }
  if (role !== "assistant") return content || !tool_calls ? [{ role: role ?? "", content, timestamp }] : [];
  // The agent's greeting is fixed text, which costs nothing.
  const tokens = usage ?? (cost === 0 ? { inputTokens: 0, outputTokens: 0 } : undefined);
  const { model } = objectOrEmpty(message.raw_data);
  return [{ role, content, tool_calls, usage: tokens && { ...tokens, cost }, model, timestamp }];
}
