/** The samples of an Inspect log in JSON. */

import { sum } from "../../call/estimate.js";
import type { Usage } from "../../core/shapes.js";
import { toText } from "../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import type { RunOutcome } from "../types.js";
import { entriesAt, figure, promptOnly, type RunFormat, toolResult, translate } from "./format.js";

const [CORRECT, INCORRECT] = [new Set<unknown>(["C", 1, true]), new Set<unknown>(["I", "N", 0, false])];

export const inspect: RunFormat = {
  recognises: (sample) => "epoch" in sample && "target" in sample && "messages" in sample,
  read(run) {
    const sample = objectOrEmpty(run.item);
    const events = eventsById(sample);
    const models = Object.entries(objectOrEmpty(sample.model_usage));
    return {
      id: toText(sample.id) + (figure(sample.epoch) > 1 ? `/${sample.epoch}` : ""),
      outcome: outcomeOf(sample),
      messages: translate(entriesAt(run, "messages"), (message) => {
        const event = events.get(message.role === "tool" ? message.tool_call_id : message.id);
        return [fromMessage(message, event ?? {}, objectOrEmpty(sample.attachments))];
      }),
      total: models.length
        ? { ...usageOf(models.map(([, usage]) => objectOrEmpty(usage))), model: models[0]?.[0] }
        : undefined,
    };
  },
};

/** The events that have each response's usage and each result's time, by the id of the message or the call. */
function eventsById({ events }: Fields): Map<unknown, Fields> {
  const found = new Map<unknown, Fields>();
  for (const event of objectsIn(events)) {
    const response = objectOrEmpty(objectsIn(objectOrEmpty(event.output).choices)[0]?.message);
    const id = event.event === "model" ? response.id : event.event === "tool" && event.id;
    if (id) found.set(id, event);
  }
  return found;
}

/** A message's `source` says how it came about, not who spoke. */
function fromMessage(message: Fields, event: Fields, attachments: Fields): Fields {
  const resolve = (text: unknown) => attachments[/^attachment:\/\/(\w+)$/.exec(stringOrEmpty(text))?.[1] ?? ""] ?? text;
  // A `tool_use` part is a tool that the provider ran.
  const parts = objectsIn(message.content).filter(({ type }) => type !== "tool_use");
  const content = Array.isArray(message.content)
    ? parts.map((part) => (part.text ? { ...part, text: resolve(part.text) } : part))
    : resolve(message.content);
  const { role = "", error } = message;
  const timestamp = event.completed ?? event.timestamp;
  // A dataset's worked examples are part of the prompt.
  if (message.source === "input" && (role === "assistant" || role === "tool")) return promptOnly(content);
  if (role === "tool")
    return toolResult(message.tool_call_id, objectOrEmpty(error).message ?? content, Boolean(error), timestamp);
  const calls = objectsIn(message.tool_calls).map((call) => ({
    id: call.id,
    name: call.function,
    args: call.arguments,
  }));
  const { usage } = objectOrEmpty(event.output);
  // A response from Inspect's own cache repeats the usage of the call that filled it.
  const spent = usage && usageOf(event.cache === "read" ? [] : [objectOrEmpty(usage)]);
  return { role, content, tool_calls: calls, usage: spent, model: event.model ?? message.model, timestamp };
}

/** Whether the cache and reasoning are inside the other figures depends on the provider, and shows in the total. */
function usageOf(usages: Fields[]): Usage {
  const all = (key: string) => sum(usages, (usage) => figure(usage[key]));
  const inputOf = (usage: Fields) => {
    const input = figure(usage.input_tokens);
    const cache = figure(usage.input_tokens_cache_read) + figure(usage.input_tokens_cache_write);
    const rest = figure(usage.total_tokens) - input - figure(usage.output_tokens);
    return cache > input || rest === cache || rest === cache + figure(usage.reasoning_tokens) ? input + cache : input;
  };
  return {
    inputTokens: sum(usages, inputOf),
    outputTokens: sum(usages, (usage) =>
      Math.max(figure(usage.output_tokens), figure(usage.total_tokens) - inputOf(usage)),
    ),
    cachedInputTokens: all("input_tokens_cache_read"),
    cacheWriteTokens: all("input_tokens_cache_write"),
    ...(all("total_cost") > 0 && { cost: all("total_cost") }),
  };
}

/** A partial score, or scorers that disagree, is no outcome. */
function outcomeOf({ scores, score }: Fields): RunOutcome {
  const values = Object.values(objectOrEmpty(scores ?? (score && { score }))).map((one) => objectOrEmpty(one).value);
  if (!values.length) return "unknown";
  if (values.every((value) => CORRECT.has(value))) return "success";
  return values.every((value) => INCORRECT.has(value)) ? "failure" : "unknown";
}
