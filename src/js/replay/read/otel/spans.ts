/** Spans, out of the envelopes in which OTLP, Tempo, Jaeger and the SDKs' own exporters write them. */

import { toText } from "../../../core/stringify.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";
import { asAttributes, eventsOf } from "./events.js";
import { attributesOf } from "./values.js";

/** Times are in seconds. Only a model's or a tool's span keeps its attributes. */
export type Span = {
  trace: string;
  id: string;
  parent: string;
  kind: "model" | "tool" | "other";
  start: number;
  end: number;
  failed: boolean;
  /** Why it failed, if it says. */
  error: string;
  attributes: Fields;
};

const traceOf = (span: Fields) => span.traceId ?? span.traceID ?? objectOrEmpty(span.context).trace_id ?? span.trace_id;
const idOf = (span: Fields) =>
  span.spanId ?? span.spanID ?? objectOrEmpty(span.context).span_id ?? span.span_id ?? span.id;

function isSpan(value: Fields): boolean {
  const isTimed = value.startTimeUnixNano ?? value.start_time ?? value.startTime ?? value.duration;
  return Boolean(isTimed !== undefined && traceOf(value) && idOf(value) && (value.name || value.operationName));
}

const resourcesOf = (value: Fields) => value.resourceSpans ?? value.resource_spans ?? value.batches;
const scopesOf = (value: Fields) => value.scopeSpans ?? value.scope_spans ?? value.instrumentationLibrarySpans;

export function holdsSpans(value: Fields): boolean {
  if (value.resourceSpans || objectOrEmpty(value.trace).resourceSpans || isSpan(value)) return true;
  const [resources, { spans }] = [resourcesOf(value), value];
  if (Array.isArray(resources)) return Boolean(scopesOf(objectOrEmpty(resources[0])));
  return Array.isArray(spans) && isSpan(objectOrEmpty(spans[0])) && !value.messages;
}

export function spansIn(value: Fields): Span[] {
  if (isSpan(value)) return [toSpan(value)];
  return objectsIn(resourcesOf(value) ?? scopesOf(value) ?? value.spans ?? (value.trace && [value.trace])).flatMap(
    spansIn,
  );
}

function toSpan(span: Fields): Span {
  const attributes = attributesOf(span.attributes ?? span.tags);
  const kind = kindOf(attributes);
  const parent =
    span.parentSpanId ??
    span.parent_span_id ??
    span.parent_id ??
    span.parentId ??
    objectOrEmpty(span.parent).span_id ??
    objectOrEmpty(span.parentSpanContext ?? objectsIn(span.references)[0]).spanId ??
    objectsIn(span.references)[0]?.spanID;
  const start = seconds(
    span.startTimeUnixNano ?? span.start_time_unix_nano ?? span.start_time ?? span.startTime ?? span.timestamp,
  );
  const end = span.endTimeUnixNano ?? span.end_time_unix_nano ?? span.end_time ?? span.endTime;
  const { code, status_code, message, description } = objectOrEmpty(span.status);
  const isMarkedFailed = attributes.error === true || Boolean(attributes["error.type"]);
  return {
    trace: toText(traceOf(span)),
    id: toText(idOf(span)),
    parent: toText(parent ?? ""),
    kind,
    start,
    end: end === undefined ? start + Number(span.duration) / 1e6 : seconds(end),
    failed: code === 2 || /error/i.test(stringOrEmpty(code ?? status_code ?? span.status_code)) || isMarkedFailed,
    error: stringOrEmpty(message ?? description),
    attributes: kind === "other" ? {} : { ...asAttributes(eventsOf(span, attributes), kind === "tool"), ...attributes },
  };
}

function kindOf(attributes: Fields): Span["kind"] {
  const operation = stringOrEmpty(
    attributes["openinference.span.kind"] ?? attributes["gen_ai.operation.name"] ?? attributes["llm.request.type"],
  );
  if (/^(execute_tool|tool)$/i.test(operation) || attributes["traceloop.span.kind"] === "tool") return "tool";
  if (attributes["ai.toolCall.name"] || (!operation && attributes["gen_ai.tool.name"])) return "tool";
  if (operation)
    return /^(chat|text_completion|completion|generate_content|call_llm|llm)$/i.test(operation) ? "model" : "other";
  const hasResponse = Object.keys(attributes).some((key) =>
    /^gen_ai\.(usage\.(output|completion)_|completion|output\.)/.test(key),
  );
  return hasResponse || /\.do(Generate|Stream)$/.test(stringOrEmpty(attributes["ai.operationId"])) ? "model" : "other";
}

/** A date, a pair of seconds and nanoseconds, or a count since the epoch whose size shows its unit. */
function seconds(time: unknown): number {
  if (Array.isArray(time)) return Number(time[0]) + Number(time[1]) / 1e9;
  const count = typeof time === "number" ? time : Number(stringOrEmpty(time) || Number.NaN);
  if (Number.isNaN(count)) return Date.parse(stringOrEmpty(time)) / 1000;
  return count / (count > 1e17 ? 1e9 : count > 1e14 ? 1e6 : count > 1e11 ? 1e3 : 1);
}
