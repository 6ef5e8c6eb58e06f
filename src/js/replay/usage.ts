/** Usage for the steps that lack it: a share of the run's total where one is recorded, or else an estimate. */

import { framingTokens, messageTokens, sum } from "../call/estimate.js";
import { isStep } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import type { RecordedMessage } from "./types.js";

type Figure = "inputTokens" | "outputTokens" | "cachedInputTokens" | "cacheWriteTokens" | "cost";

/** Gives each step that lacks usage and is not `paidFor` an estimate, in place, and returns those estimates. */
export function estimateMissing(messages: RecordedMessage[], paidFor?: Set<RecordedMessage>): Usage[] {
  const estimate = estimator(messages);
  const estimates: Usage[] = [];
  messages.forEach((message, index) => {
    const previous = messages[index - 1];
    if (message.usage || !isStep(message) || (previous?.type === "reasoning" && previous.usage)) return;
    if (paidFor?.has(message)) return;
    message.usage = estimate(index);
    estimates.push(message.usage);
  });
  return estimates;
}

/** Estimates, in place, each figure that is 0 in a usage which is marked as estimated. */
export function estimateUnknownFigures(messages: RecordedMessage[]): void {
  const estimate = estimator(messages);
  for (const [index, { usage }] of messages.entries()) {
    if (!usage?.estimated || (usage.inputTokens && usage.outputTokens)) continue;
    const { inputTokens, outputTokens } = estimate(index);
    usage.inputTokens ||= inputTokens;
    usage.outputTokens ||= outputTokens;
  }
}

/** Shares out, in place, whatever a run's own totals hold beyond the usage of its messages. */
export function addTotals(total: Partial<Usage>, messages: RecordedMessage[]): void {
  const { model } = total;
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
    for (const part of ["cachedInputTokens", "cacheWriteTokens"] as const) {
      const tokens = Math.min(rest(part), rest("inputTokens"));
      if (tokens) share(tokens, added, part, (usage) => usage.inputTokens);
    }
    if (added.length === 1 && !total.estimated) delete added[0]?.estimated;
  }
  const all = [...recorded, ...added];
  const unpriced = all.filter((usage) => usage.cost === undefined);
  // A total that the messages already account for says nothing of the other steps.
  if (cost || total.cost === 0) share(cost, unpriced, "cost", (usage) => usage.inputTokens + usage.outputTokens);
  if (model) for (const usage of all) usage.model ||= model;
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
    const usage: Usage = { inputTokens, outputTokens, estimated: true };
    if (model) usage.model = model;
    return usage;
  };
}
