/** OpenTelemetry's traces. A trace that called a model is a run, and its spans may come in any order. */

import { type Fields, objectOrEmpty } from "../../../formats/fields.js";
import { type Entry, groupBy, type LogFormat, promptOnly, toolResult } from "../format.js";
import { type Call, inputOf, outputOf, type Said, toolOf, usageOf } from "./attributes.js";
import { asAttributes, distinct, type LoggedEvent, loggedEventsIn } from "./events.js";
import { holdsSpans, type Span, spansIn } from "./spans.js";

export const openTelemetry: LogFormat = {
  // A collector may write all its signals to one file.
  recognises: (record) => holdsSpans(record) || Array.isArray(record.resourceLogs ?? record.resourceMetrics),
  unpack(record) {
    const fields = objectOrEmpty(record.item);
    return [...spansIn(fields), ...loggedEventsIn(fields)].map((item) => ({ ...record, item }));
  },
  split: (records) => groupBy(records, ({ trace }) => trace as string),
  read(entries) {
    // An export that was retried repeats its spans.
    const byId = new Map<string, Entry>();
    const logs = new Map<string, LoggedEvent[]>();
    for (const entry of entries) {
      const item = entry.item as Span | LoggedEvent;
      if ("id" in item) byId.set(item.id, entry);
      else if (!logs.get(item.span)?.push(item)) logs.set(item.span, [item]);
    }
    const spans = new Map([...byId].map(([id, { item }]) => [id, withLogs(item as Span, logs.get(id) ?? [])]));
    return messagesOf(innermost(spans)).map(([item, span]) => ({ ...(byId.get(span.id) as Entry), item }));
  },
};

function withLogs(span: Span, events: LoggedEvent[]): Span {
  return { ...span, attributes: { ...asAttributes(distinct(events), span.kind === "tool"), ...span.attributes } };
}

/**
 * The spans of model calls and tools, in order. A framework and a client may each trace one call, so a span that has
 * another of its kind inside is left out, after handing down what only it recorded.
 */
function innermost(spans: Map<string, Span>): Span[] {
  const relevant = [...spans.values()].filter(({ kind }) => kind !== "other");
  const inner = new Map<Span, Span[]>();
  for (const span of relevant) {
    let outer = spans.get(span.parent);
    for (let depth = 0; outer?.kind === "other" && depth < spans.size; depth++) outer = spans.get(outer.parent);
    if (!outer || outer === span || outer.kind !== span.kind) continue;
    if (span.kind === "tool" && toolOf(span.attributes).name !== toolOf(outer.attributes).name) continue;
    if (!inner.get(outer)?.push(span)) inner.set(outer, [span]);
  }
  for (const span of [...inner.keys()].sort((one, other) => one.start - other.start || other.end - one.end)) {
    const [only, other] = inner.get(span) ?? [];
    if (only && !other) only.attributes = { ...span.attributes, ...only.attributes };
  }
  // JavaScript's SDK starts spans on whole milliseconds, so a quick tool may seem to start with the call after it.
  const milliseconds = ({ start, end }: Span) => Math.floor((end - start) * 1000);
  return relevant
    .filter((span) => !inner.has(span))
    .sort((one, other) => one.start - other.start || milliseconds(one) - milliseconds(other));
}

type Tool = ReturnType<typeof toolOf> & { span: Span };
type Step = { span: Span; input: Said[]; output: Said | undefined; usage: Fields | undefined; tools: Tool[] };

/** Each model call with the tools that ran for it. A call that failed and brought nothing is no step. */
function stepsOf(spans: Span[]): Step[] {
  const steps: Step[] = [];
  const callers = new Map<string, Step>();
  /** For each tool, the steps whose calls of it have not run yet. A sub-agent's steps may come between two of them. */
  const waiting = new Map<string, Step[]>();
  for (const span of spans) {
    const { attributes } = span;
    if (span.kind === "tool") {
      const tool = { ...toolOf(attributes), span };
      // Google's ADK adds a span that sums up the calls of one response.
      if (tool.name.startsWith("(merged")) continue;
      const byName = waiting.get(tool.name)?.pop();
      (callers.get(tool.id) ?? byName ?? steps.at(-1))?.tools.push(tool);
      continue;
    }
    const step = {
      span,
      input: inputOf(attributes),
      output: outputOf(attributes),
      usage: usageOf(attributes),
      tools: [],
    };
    if (!span.failed || step.output || step.usage) steps.push(step);
    for (const { id, name } of step.output?.calls ?? []) {
      if (id) callers.set(id, step);
      if (!waiting.get(name)?.push(step)) waiting.set(name, [step]);
    }
  }
  return steps;
}

function messagesOf(spans: Span[]): [message: Fields, span: Span][] {
  const steps = stepsOf(spans);
  const prompts = new Set<string>();
  return steps.flatMap((step, index) => {
    // Every call is sent the whole conversation, of which only what follows the last response is new.
    const lastResponse = step.input.findLastIndex(({ role }) => role === "assistant");
    const news = step.input.flatMap(({ role, text }, at) => {
      const key = `${at} ${text}`;
      if (!text || (index > 0 && (at <= lastResponse || role === "tool")) || prompts.has(key)) return [];
      if (lastResponse < 0) prompts.add(key);
      const timestamp = step.span.start;
      return role === "user" && at > lastResponse
        ? [{ role, content: text, timestamp }]
        : [promptOnly(text, timestamp)];
    });
    const messages = [...news, ...fromStep(step, steps[index + 1]?.input ?? [])];
    return messages.map((message): [Fields, Span] => [message, step.span]);
  });
}

/** A response and its results. What their own spans lack may be in the input of the next call. */
function fromStep({ span, output, usage, tools }: Step, nextInput: Said[]): Fields[] {
  const repeatedAt = nextInput.findLastIndex(({ role }) => role === "assistant");
  const said = output ?? nextInput[repeatedAt];
  const sent = nextInput.slice(repeatedAt + 1).flatMap(({ results }) => results);
  const calls: Call[] = [];
  const results: Fields[] = [];
  const unused = new Set(tools);
  for (const [index, call] of (said?.calls.length ? said.calls : tools).entries()) {
    const candidates = [...unused];
    const tool = candidates.find(({ id }) => id && id === call.id) ?? candidates.find(({ name }) => name === call.name);
    if (tool) unused.delete(tool);
    const id = call.id || `${span.id}-${index}`;
    calls.push({ id, name: call.name, arguments: call.arguments ?? tool?.arguments });
    const result = call.id && sent[index]?.id ? sent.find(({ id }) => id === call.id) : sent[index];
    const content = result?.content ?? tool?.result ?? tool?.span.error;
    if (tool || result) results.push(toolResult(id, content, tool?.span.failed ?? false, tool?.span.end));
  }
  const isRecorded = calls.length ? calls.every((call) => call.arguments !== undefined) : said !== undefined;
  const response = {
    ...(calls.length ? { type: "tool-call", calls } : { type: "text" }),
    ...{ source: "assistant", role: "agent", content: said?.text ?? "", usage, timestamp: span.end },
    ...(!isRecorded && { data: { spanId: span.id } }),
  };
  return [response, ...results];
}
