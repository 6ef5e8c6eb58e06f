/** Usage for the steps that lack it: a share of the run's total where one is recorded, or else an estimate. */

import { framingTokens, messageTokens, sum } from "../call/estimate.js";
import { isStep } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import { stringify } from "../core/stringify.js";
import { broken, type Fields, objectOrEmpty, word } from "../formats/fields.js";
import { toUsage } from "../formats/usage.js";
import type { RecordedMessage } from "./types.js";

type Figure = "inputTokens" | "outputTokens" | "cachedInputTokens" | "cost";

/** Gives each step that lacks usage an estimate, in place, and answers with those estimates. */
export function estimateMissing(messages: RecordedMessage[]): Usage[] {
  const estimate = estimator(messages);
  const estimates: Usage[] = [];
  messages.forEach((message, index) => {
    const previous = messages[index - 1];
    if (message.usage || !isStep(message) || (previous?.type === "reasoning" && previous.usage)) return;
    message.usage = estimate(index);
    estimates.push(message.usage);
  });
  return estimates;
}

/** Shares out, in place, whatever a run's own totals hold beyond the usage of its messages. */
export function addTotals(run: Fields, messages: RecordedMessage[]): void {
  const total = totalOf(run);
  const model = total.model ?? word(run.model);
  const recorded = messages.map(({ usage }) => usage).filter((usage) => usage !== undefined);
  const rest = (figure: Figure) => Math.max(0, (total[figure] ?? 0) - sum(recorded, (usage) => usage[figure] ?? 0));
  const hasTokens = rest("inputTokens") + rest("outputTokens") > 0;
  if (!hasTokens && total.cost === undefined && !model) return;

  const [cost, added] = [rest("cost"), estimateMissing(messages)];
  if (hasTokens) {
    if (!added.length) {
      // Every step has its own, so this was spent beside them, at a time that is not recorded.
      const last = model || recorded.at(-1)?.model;
      const usage = { inputTokens: 0, outputTokens: 0, ...(last && { model: last }) };
      messages.push({ type: "event", source: "usage", usage });
      added.push(usage);
    }
    share(rest("inputTokens"), added, "inputTokens", (usage) => usage.inputTokens);
    share(rest("outputTokens"), added, "outputTokens", (usage) => usage.outputTokens);
    const cached = Math.min(rest("cachedInputTokens"), rest("inputTokens"));
    if (cached) share(cached, added, "cachedInputTokens", (usage) => usage.inputTokens);
    if (added.length === 1 && !total.estimated) delete added[0]?.estimated;
  }
  const all = [...recorded, ...added];
  const unpriced = all.filter((usage) => usage.cost === undefined);
  // A total that the messages already account for says nothing of the other steps.
  if (cost || total.cost === 0) share(cost, unpriced, "cost", (usage) => usage.inputTokens + usage.outputTokens);
  if (model) for (const usage of all) usage.model ||= model;
}

function totalOf(run: Fields): Partial<Usage> {
  const key = run.totalUsage ? "totalUsage" : "usage";
  if (run[key]) {
    const usage = toUsage(run[key], key);
    if (usage || !/:[1-9]/.test(stringify(run[key]))) return usage ?? {};
    throw broken(key, "must have both input and output tokens");
  }
  // SWE-agent and mini-swe-agent, which write a cost of 0 for a model that has no price.
  const { tokens_sent, tokens_received, instance_cost } = objectOrEmpty(objectOrEmpty(run.info).model_stats);
  if (!tokens_sent && !instance_cost) return {};
  const stats = { inputTokens: tokens_sent ?? 0, outputTokens: tokens_received ?? 0, cost: instance_cost || null };
  return toUsage(stats, "info.model_stats") ?? {};
}

/** Sets a figure in proportion to weight, so that the shares add up to `amount`. Tokens stay whole. */
function share(amount: number, usages: Usage[], figure: Figure, weight: (usage: Usage) => number): void {
  let weightLeft = sum(usages, weight);
  for (const [index, usage] of usages.entries()) {
    const part = amount * (weightLeft ? weight(usage) / weightLeft : 1 / (usages.length - index));
    weightLeft -= weight(usage);
    usage[figure] = figure === "cost" ? part : Math.round(part);
    amount -= usage[figure];
  }
}

/** Each step is sent all that came before it, except reasoning. Ask in order: every message is measured once. */
function estimator(messages: RecordedMessage[]) {
  const model = messages.find((message) => message.usage?.model)?.usage?.model;
  let [measured, sent] = [0, 0];
  return (step: number) => {
    let [inputTokens, outputTokens] = [0, 0];
    for (const message of messages.slice(measured, step + 1)) {
      const tokens = messageTokens(message);
      inputTokens = sent;
      if (message.type === "reasoning" || measured === step) outputTokens += tokens;
      else outputTokens = 0;
      if (message.type !== "reasoning") sent += tokens + framingTokens(message);
      measured++;
    }
    return { inputTokens, outputTokens, estimated: true, ...(model && { model }) };
  };
}
