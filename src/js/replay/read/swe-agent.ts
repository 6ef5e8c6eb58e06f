/** The trajectories of SWE-agent and mini-swe-agent, as OpenAI chat messages. */

import { isObject } from "../../core/arguments.js";
import type { Usage } from "../../core/shapes.js";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import { toUsage } from "../../formats/usage.js";
import type { Entry } from "./format.js";

/** One recorded message, with what those tools keep in places of their own moved to the usual ones. */
export function fromSweAgent(item: Fields): Fields {
  // SWE-agent shows its model a worked example, which is part of the prompt and not of the run.
  if (item.is_demo === true) return { role: "system", content: item.content };
  if (Array.isArray(item.tool_call_ids)) return { tool_call_id: item.tool_call_ids[0], ...item };
  // mini-swe-agent closes a run with a message that no model sees.
  if (item.role === "exit") return { type: "event", source: "exit", content: item.content };
  if (!isObject(item.extra)) return item;
  const { response, timestamp, cost } = item.extra;
  const { usage, model, created } = objectOrEmpty(response);
  return {
    ...item,
    timestamp: item.timestamp ?? timestamp ?? created,
    // The response is also attached to the complaint about a malformed one, in which case nothing else records it.
    ...(isObject(usage) && { model, usage: cost ? { ...usage, cost } : usage }),
  };
}

/** In those tools' runs, names the sender of each user message after the first step as the environment. */
export function nameObservations({ trajectory, trajectory_format, info }: Fields, entries: Entry[]): Entry[] {
  const isTheirs = objectOrEmpty(info).model_stats || stringOrEmpty(trajectory_format).startsWith("mini-swe-agent");
  if (!isTheirs && !(Array.isArray(trajectory) && isTrajectoryStep(objectOrEmpty(trajectory[0])))) return entries;
  let hasActed = false;
  return entries.map((entry) => {
    const message = objectOrEmpty(entry.item);
    const role = message.is_demo ? "" : stringOrEmpty(message.role).toLowerCase();
    hasActed ||= role === "assistant" || message.object === "response";
    return hasActed && role === "user" ? { ...entry, item: { name: "environment", ...message } } : entry;
  });
}

/** A run's totals. Those tools write a cost of 0 for a model that has no price. */
export function modelStats({ info }: Fields): Usage | undefined {
  const { tokens_sent, tokens_received, instance_cost } = objectOrEmpty(objectOrEmpty(info).model_stats);
  if (!tokens_sent && !instance_cost) return undefined;
  const stats = { inputTokens: tokens_sent ?? 0, outputTokens: tokens_received ?? 0, cost: instance_cost || null };
  return toUsage(stats, "info.model_stats");
}

/** Whether it is a step of SWE-agent's `trajectory`, which is read where the fuller `history` is missing. */
export function isTrajectoryStep(item: Fields): boolean {
  return "action" in item && "observation" in item && !("role" in item);
}

/** The steps that SWE-agent took and left out of its `history`, as it does the one that ends a run. */
export function stepsAfterHistory({ history, trajectory }: Fields): unknown[] {
  if (!Array.isArray(history) || !Array.isArray(trajectory)) return [];
  const taken = history.filter((item) => /^assistant$/i.test(stringOrEmpty(item?.role)) && !item.is_demo).length;
  return trajectory.slice(taken).filter((step) => isObject(step) && isTrajectoryStep(step));
}

/** A response holds its action as text, unless the action was a call. The call is named after its first word. */
export function fromTrajectoryStep({ response, action, observation }: Fields): Fields[] {
  const [said, command] = [stringOrEmpty(response), stringOrEmpty(action).trim()];
  const isWritten = [`\n${command}\n`, `\`${command}\``, `>${command}<`].some((form) => `\n${said}\n`.includes(form));
  if (said && command && !isWritten) {
    const [name = ""] = command.split(/\s/, 1);
    return [
      { role: "assistant", content: said, tool_calls: [{ name, arguments: command.slice(name.length).trim() }] },
      { role: "tool", name, content: observation },
    ];
  }
  return [
    { role: "assistant", content: said || action },
    { role: "user", name: "environment", content: observation },
  ];
}
