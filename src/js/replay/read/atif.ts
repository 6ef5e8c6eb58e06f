/** The Agent Trajectory Interchange Format, which Harbor and Terminal-Bench write. */

import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { toUsage } from "../../formats/usage.js";
import { at } from "../place.js";
import { entriesAt, promptOnly, type RunFormat, toolResult, translate } from "./format.js";
import { outcomeOf } from "./plain/labels.js";

export const atif: RunFormat = {
  recognises: ({ schema_version }) => stringOrEmpty(schema_version).startsWith("ATIF-"),
  nested: "subagent_trajectories",
  read(run) {
    const fields = objectOrEmpty(run.item);
    const { model_name, extra } = objectOrEmpty(fields.agent);
    const steps = entriesAt(run, "steps");
    // A continuation's totals include the files before it, so totals serve only where the steps state nothing.
    const hasOwnFigures = objectsIn(fields.steps).some((step) => step.metrics || step.is_copied_context);
    const totals = hasOwnFigures || objectOrEmpty(extra).continuation_index ? {} : objectOrEmpty(fields.final_metrics);
    return {
      id: stringOrEmpty(fields.trajectory_id) || stringOrEmpty(fields.session_id),
      outcome: outcomeOf(fields, run.place),
      messages: translate(steps, (step) => fromStep(step, model_name)),
      total: at(run.place, () => toUsage(usageOf(totals, "total_"), "final_metrics", model_name)),
    };
  },
};

function fromStep(step: Fields, defaultModel: unknown): Fields[] {
  const { source, message: content, reasoning_content, timestamp } = step;
  if (step.is_copied_context) return [promptOnly(content)];
  if (source !== "agent") return [{ role: source ?? "", content, timestamp }];
  const calls = objectsIn(step.tool_calls).map((call) => {
    return { id: call.tool_call_id, name: call.function_name, arguments: call.arguments };
  });
  const model = step.model_name ?? defaultModel;
  // A step that called no model costs nothing.
  const usage =
    step.llm_call_count === 0 ? { inputTokens: 0, outputTokens: 0 } : usageOf(objectOrEmpty(step.metrics), "");
  // An agent that acts in plain text has results and no calls.
  const results = objectsIn(objectOrEmpty(step.observation).results).map(({ source_call_id, content, extra }, index) =>
    source_call_id || index < calls.length
      ? toolResult(source_call_id, content, isFailure(objectOrEmpty(extra)))
      : { role: "user", name: "environment", content },
  );
  return [{ role: "assistant", content, reasoning_content, tool_calls: calls, usage, model, timestamp }, ...results];
}

/** The format has no field for a failure, so its writers note one among the extras. */
const isFailure = (extra: Fields) => (extra.is_error ?? extra.tool_result_is_error) === true;

function usageOf(metrics: Fields, prefix: string): Fields | undefined {
  const keys = ["prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"];
  const [inputTokens, outputTokens, cachedInputTokens, cost] = keys.map((key) => metrics[prefix + key]);
  if (typeof inputTokens !== "number" || typeof outputTokens !== "number") return undefined;
  const cacheWriteTokens = objectOrEmpty(metrics.extra)[`${prefix}cache_creation_input_tokens`];
  return { inputTokens, outputTokens, cachedInputTokens, cacheWriteTokens, cost };
}
