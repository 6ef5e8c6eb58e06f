/**
 * `haltwise/otel`: a run as OpenTelemetry's spans and metrics, by version 1.41 of the GenAI conventions. It sends names
 * and figures only. A stop's reason may quote a message, and so it is left out.
 */

import {
  type Attributes,
  type Context,
  context,
  type Histogram,
  type Meter,
  metrics,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { aName, expectOptions, hasMethod, optional } from "./core/arguments.js";
import { isStep, type Message } from "./core/message.js";
import type { Cause, Stop, Usage } from "./core/shapes.js";
import { Monitor } from "./monitor/monitor.js";
import type { MonitorEvent } from "./run/events.js";

/** Where a run's spans and metrics go. */
export type InstrumentOptions = {
  /** Defaults to the global provider's tracer "haltwise". */
  tracer?: Tracer;
  /** Defaults to the global provider's meter "haltwise". */
  meter?: Meter;
  /** The name of the agent or team. Metrics are grouped by it, so leave out ids. */
  name?: string;
};

const OPTIONS = {
  tracer: optional(["an OpenTelemetry Tracer", (value) => hasMethod(value, "startSpan")]),
  meter: optional(["an OpenTelemetry Meter", (value) => hasMethod(value, "createHistogram")]),
  name: optional(aName),
};

/**
 * Traces a run from now on: a span for the run, under the span that is active, and inside it one for each model call
 * and each tool call. The run's span has the outcome and its causes. No text of a message is sent.
 *
 * @example
 * await team.run({ task, onStart: (monitor) => instrument(monitor, { name: "support" }) });
 */
export function instrument(monitor: Monitor, options: InstrumentOptions = {}): void {
  const run = Monitor.runOf(monitor, "monitor");
  expectOptions(options, OPTIONS);
  const { tracer = trace.getTracer("haltwise"), meter = metrics.getMeter("haltwise"), name } = options;
  const traced = new TracedRun(monitor, tracer, instrumentsOf(meter), name);
  monitor.subscribe((event) => traced.hear(event));
  if (run.stop) traced.hear({ type: "stop", stop: run.stop, time: Date.now() });
  // This arms the deadline, so that the span of a run which nobody waits on still ends.
  else void monitor.settled;
}

type Instruments = ReturnType<typeof instrumentsOf>;

function instrumentsOf(meter: Meter) {
  const histogram = (name: string, unit: string, description: string, first: number, factor: number): Histogram => {
    const explicitBucketBoundaries = Array.from({ length: 14 }, (_, index) => first * factor ** index);
    return meter.createHistogram(name, { unit, description, advice: { explicitBucketBoundaries } });
  };
  return {
    tokens: histogram("gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", 1, 4),
    duration: histogram("gen_ai.client.operation.duration", "s", "GenAI operation duration.", 0.01, 2),
    cost: histogram("haltwise.run.cost", "", "What a run cost, its children included.", 0.0001, 4),
    stops: meter.createCounter("haltwise.stops", { unit: "{run}", description: "Runs by outcome and first cause." }),
  };
}

/** A span that is open, and those of its attributes that metrics are grouped by. */
type Operation = { span: Span; start: number; group: Attributes };

class TracedRun {
  readonly #monitor: Monitor;
  readonly #tracer: Tracer;
  readonly #instruments: Instruments;
  readonly #run: Operation;
  readonly #context: Context;
  readonly #calls = new Map<number, Operation>();
  /** By id, which models do repeat. */
  readonly #tools = new Map<string, Operation[]>();
  /** The latest messages, until the next event shows whether they were a call's response. */
  #latest: { messages: readonly Message[]; since: number; time: number } | undefined;
  #heardAt = Date.now();
  #hasStopped = false;

  constructor(monitor: Monitor, tracer: Tracer, instruments: Instruments, name: string | undefined) {
    this.#monitor = monitor;
    this.#tracer = tracer;
    this.#instruments = instruments;
    this.#context = context.active();
    this.#run = this.#start("invoke_agent", "gen_ai.agent.name", name, this.#heardAt);
    this.#context = trace.setSpan(this.#context, this.#run.span);
  }

  hear(event: MonitorEvent): void {
    const { time } = event;
    if (event.type === "usage") this.#countLateCall(event.usage);
    if (event.type === "delta" || event.type === "usage" || this.#hasStopped) return;
    const response = event.type === "call-end" && event.ending === "finished" ? this.#latest?.messages : undefined;
    if (!response) this.#traceStepsWithNoCall();
    this.#latest = undefined;

    if (event.type === "call-start") this.#calls.set(event.call, this.#startChat(event.source, event.model, time));
    else if (event.type === "call-end") {
      const call = this.#calls.get(event.call);
      this.#calls.delete(event.call);
      if (call) this.#endChat(call, time, event.usage, response, response ? undefined : event.ending);
    } else if (event.type === "messages") {
      this.#latest = { messages: event.messages, since: this.#heardAt, time };
      for (const message of event.messages) this.#traceTools(message, time);
    } else if (event.type === "warning")
      this.#run.span.addEvent("haltwise.warning", ofCause(event.cause), new Date(time));
    else if (event.type === "rejection") this.#run.span.addEvent("haltwise.rejection", new Date(time));
    else if (event.type === "stop") this.#stop(event.stop, time);
    this.#heardAt = time;
  }

  #start(operation: string, key: string, name: string | undefined, start: number, more?: Attributes): Operation {
    const group = { "gen_ai.operation.name": operation, ...(name && { [key]: name }) };
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const options = { kind, startTime: new Date(start), attributes: { ...group, ...more } };
    return {
      span: this.#tracer.startSpan(name ? `${operation} ${name}` : operation, options, this.#context),
      start,
      group,
    };
  }

  #end({ span, start, group }: Operation, time: number, error?: string): void {
    const failure = error ? { "error.type": error } : {};
    if (error) span.setAttributes(failure).setStatus({ code: SpanStatusCode.ERROR });
    span.end(new Date(time));
    this.#instruments.duration.record(Math.max(0, time - start) / 1000, { ...group, ...failure });
  }

  #startChat(source: string, model: string | undefined, time: number): Operation {
    return this.#start("chat", "gen_ai.request.model", model, time, { "gen_ai.agent.name": source });
  }

  #endChat(call: Operation, time: number, usage?: Usage, response: readonly Message[] = [], error?: string): void {
    const { span, group } = call;
    if (usage?.provider) group["gen_ai.provider.name"] = usage.provider;
    if (usage?.model && response.length) group["gen_ai.response.model"] = usage.model;
    const reasons = response.flatMap(({ finishReason }) => finishReason ?? []);
    if (reasons.length) span.setAttribute("gen_ai.response.finish_reasons", reasons);
    span.setAttributes(group);
    if (usage && (usage.inputTokens || usage.outputTokens || usage.cost)) {
      span.setAttributes(ofUsage(usage));
      this.#count(usage, group);
    }
    this.#end(call, time, error);
  }

  #count(usage: Usage, group: Attributes): void {
    const counted = { ...group, ...(usage.estimated && { "haltwise.usage.estimated": true }) };
    this.#instruments.tokens.record(usage.inputTokens, { ...counted, "gen_ai.token.type": "input" });
    this.#instruments.tokens.record(usage.outputTokens, { ...counted, "gen_ai.token.type": "output" });
  }

  /** A call that outlasts the stop is seen only through its usage. Any other usage is a child's or a tool's. */
  #countLateCall(usage: Usage): void {
    const [id, call] = (this.#hasStopped && [...this.#calls][0]) || [];
    if (call && this.#calls.delete(id as number)) this.#count(usage, call.group);
  }

  /** A response that was only checked is taken to have begun at the event before it. */
  #traceStepsWithNoCall(): void {
    const { messages = [], since = 0, time = 0 } = this.#latest ?? {};
    for (const message of messages) {
      const { source, usage } = message;
      if (!usage?.inputTokens && !usage?.outputTokens) continue;
      this.#endChat(this.#startChat(source, usage.model, since), time, usage, isStep(message) ? [message] : []);
    }
  }

  #traceTools({ calls, results }: Message, time: number): void {
    for (const { id, name } of calls ?? []) {
      const tool = this.#start("execute_tool", "gen_ai.tool.name", name, time, { "gen_ai.tool.call.id": id });
      if (!this.#tools.get(id)?.push(tool)) this.#tools.set(id, [tool]);
    }
    for (const { id, isError } of results ?? []) {
      const waiting = this.#tools.get(id) ?? [];
      const tool = waiting.shift();
      if (!waiting.length) this.#tools.delete(id);
      if (tool) this.#end(tool, time, isError ? "tool_error" : undefined);
    }
  }

  #stop({ outcome, causes }: Stop, time: number): void {
    this.#hasStopped = true;
    // These may yet finish, but nothing promises it, and a span that never ends is never sent.
    for (const { span } of [...this.#calls.values(), ...[...this.#tools.values()].flat()]) {
      span.setAttribute("haltwise.unfinished", true).end(new Date(time));
    }
    this.#tools.clear();

    const [{ span, group }, { usage }] = [this.#run, this.#monitor];
    group["haltwise.outcome"] = outcome;
    span.setAttributes({ ...group, ...ofUsage(usage), "haltwise.causes": causes.map((cause) => cause.condition) });
    for (const cause of causes) span.addEvent("haltwise.cause", ofCause(cause), new Date(time));
    this.#instruments.stops.add(1, { ...group, "haltwise.condition": causes[0]?.condition });
    if (usage.cost !== undefined) this.#instruments.cost.record(usage.cost, group);
    this.#end(this.#run, time, outcome === "error" ? causes[0]?.condition : undefined);
  }
}

function ofUsage(usage: Usage): Attributes {
  return known({
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
    "haltwise.usage.cost": usage.cost,
    "haltwise.usage.estimated": usage.estimated || undefined,
  });
}

function ofCause({ condition, name, outcome, limit, observed }: Cause): Attributes {
  return known({
    "haltwise.condition": condition,
    "haltwise.condition.name": name,
    "haltwise.outcome": outcome,
    "haltwise.limit": limit,
    "haltwise.observed": observed,
  });
}

const known = (attributes: Attributes): Attributes =>
  Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined));
