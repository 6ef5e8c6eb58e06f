/** `haltwise/otel`, against OpenTelemetry's own SDK and its in-memory exporters. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { context, metrics, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import * as conventions from "@opentelemetry/semantic-conventions/incubating";
import * as h from "haltwise";
import { instrument } from "haltwise/otel";
import { answer, call, refuses, spend, virtualTime } from "../support/monitor.js";
import { chatAgent, teamOf, tool } from "../support/team.js";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

function sdk(t) {
  const [spans, points] = [new InMemorySpanExporter(), new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE)];
  const tracers = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
  const meters = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter: points })] });
  t.after(() => meters.shutdown());
  async function exported() {
    await Promise.all([tracers.forceFlush(), meters.forceFlush()]);
    const all = points.getMetrics().at(-1)?.scopeMetrics[0].metrics ?? [];
    const byName = Object.fromEntries(all.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
    return { spans: spans.getFinishedSpans(), metrics: byName };
  }
  return { tracers, meters, to: { tracer: tracers.getTracer("test"), meter: meters.getMeter("test") }, exported };
}

const steps = (max) => new h.MaxStepTermination(max);
const names = (spans) => spans.map(({ name }) => name);
const tokens = ({ "gen_ai.client.token.usage": points = [] }, type) =>
  points.reduce((sum, { attributes, value }) => sum + (attributes["gen_ai.token.type"] === type ? value.sum : 0), 0);

/** A run in which every text has the word "private" in it. */
function runTeam(options) {
  const calls = [
    ["search", { query: "private" }],
    ["broken", {}],
  ];
  const script = [
    { reasoning: "private", calls, usage: [100, 10] },
    { text: "It is private.", usage: [200, 20] },
    { text: "Still private.", usage: [300, 30] },
  ];
  const tools = [tool("search", () => "private"), tool("broken", () => Promise.reject(new Error("private")))];
  let claims = 0;
  const policy = new h.TextMentionTermination("private.", { sources: ["ada"] }).or(steps(4));
  return teamOf([chatAgent("ada", script, { tools })], policy).run({
    task: "A private task",
    pricing: { scripted: { input: 1000, output: 2000 } },
    warnAt: 0.5,
    verify: () => ++claims > 1 || "A private objection",
    onStart: (monitor) => instrument(monitor, options),
  });
}

test("a run is a span under the active one, with a span for each model call and tool call", async (t) => {
  const { to, exported } = sdk(t);
  const request = await to.tracer.startActiveSpan("request", (span) =>
    runTeam({ ...to, name: "support" }).then(() => span),
  );
  const { spans } = await exported();
  const [chat, search, broken] = spans;
  const run = spans.at(-1);
  assert.deepEqual(names(spans), [
    ...["chat scripted", "execute_tool search", "execute_tool broken"],
    ...["chat scripted", "chat scripted", "invoke_agent support"],
  ]);
  assert.equal(run.parentSpanContext.spanId, request.spanContext().spanId);
  for (const span of spans.slice(0, -1)) assert.equal(span.parentSpanContext.spanId, run.spanContext().spanId);
  assert.deepEqual([chat.kind, search.kind, run.kind], [SpanKind.CLIENT, SpanKind.INTERNAL, SpanKind.INTERNAL]);

  assert.deepEqual(chat.attributes, {
    "gen_ai.operation.name": "chat",
    "gen_ai.agent.name": "ada",
    "gen_ai.request.model": "scripted",
    "gen_ai.response.model": "scripted",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 10,
    "haltwise.usage.cost": 0.12,
  });
  assert.deepEqual(
    [search, broken].map(({ status, attributes }) => [status.code, attributes["error.type"]]),
    [
      [SpanStatusCode.UNSET, undefined],
      [SpanStatusCode.ERROR, "tool_error"],
    ],
  );
  assert.equal(run.attributes["haltwise.outcome"], "completed");
  assert.deepEqual(run.attributes["haltwise.causes"], ["textMention"]);
  assert.equal(run.attributes["gen_ai.usage.input_tokens"], 600);
  assert.deepEqual(names(run.events), ["haltwise.warning", "haltwise.rejection", "haltwise.cause"]);
});

test("the metrics count each token, operation and stop once", async (t) => {
  const { to, exported } = sdk(t);
  await runTeam({ ...to, name: "support" });
  const { metrics } = await exported();
  assert.deepEqual([tokens(metrics, "input"), tokens(metrics, "output")], [600, 60]);
  assert.deepEqual(
    metrics["gen_ai.client.operation.duration"].map(({ attributes, value }) => [
      attributes["gen_ai.operation.name"],
      value.count,
    ]),
    [
      ["chat", 3],
      ["execute_tool", 1],
      ["execute_tool", 1],
      ["invoke_agent", 1],
    ],
  );
  const [{ attributes, value }] = metrics["haltwise.stops"];
  assert.deepEqual(
    [attributes["haltwise.outcome"], attributes["haltwise.condition"], value],
    ["completed", "textMention", 1],
  );
  assert.ok(Math.abs(metrics["haltwise.run.cost"][0].value.sum - 0.72) < 1e-9);
});

test("no text is sent, and every name outside `haltwise.` is one of the conventions'", async (t) => {
  const { to, exported } = sdk(t);
  await runTeam(to);
  const failing = steps(9).start({ onStart: (monitor) => instrument(monitor, to) });
  failing.check({
    ...spend(9, 1),
    finishReason: "stop",
    usage: { inputTokens: 9, outputTokens: 1, cachedInputTokens: 4, cacheWriteTokens: 2, provider: "openai" },
  });
  failing.end("error", "A private error");
  const { spans, metrics } = await exported();
  const sent = [...spans, ...spans.flatMap(({ events }) => events), ...Object.values(metrics).flat()];
  assert.doesNotMatch(
    JSON.stringify(sent.map(({ name, attributes, status }) => [name, attributes, status])),
    /private/,
  );

  const known = new Set(Object.values(conventions));
  const keys = new Set([...Object.keys(metrics), ...sent.flatMap(({ attributes }) => Object.keys(attributes ?? {}))]);
  const operations = spans.map(({ attributes }) => attributes["gen_ai.operation.name"]);
  assert.ok(keys.size > 20);
  assert.deepEqual(
    [...keys, ...operations].filter((key) => !key.startsWith("haltwise.") && !known.has(key)),
    [],
  );
  assert.deepEqual([spans.at(-1).status.code, spans.at(-1).attributes["error.type"]], [SpanStatusCode.ERROR, "end"]);
});

test("calls that overlap, fail or are cut each get their own span", async (t) => {
  const { to, exported } = sdk(t);
  const monitor = steps(9).start({ onStart: (monitor) => instrument(monitor, to) });
  const [cut, failed, finished] = await Promise.all(
    ["a", "b", "c"].map((model) => monitor.beginCall({ model, inputTokens: 50 })),
  );
  cut.delta("Half");
  await finished.end({ ...call(), usage: { inputTokens: 7, outputTokens: 1 } }, { finishReason: "tool_calls" });
  await failed.fail();
  monitor.cancel();
  const { spans, metrics } = await exported();
  assert.deepEqual(
    spans.map(({ name, attributes: a }) => [
      name,
      a["error.type"] ?? a["haltwise.unfinished"],
      a["gen_ai.usage.input_tokens"],
    ]),
    [
      ["chat c", undefined, 7],
      ["chat b", "failed", undefined],
      ["chat a", "cut", 50],
      ["execute_tool t", true, undefined],
      ["invoke_agent", undefined, 57],
    ],
  );
  assert.deepEqual(spans[0].attributes["gen_ai.response.finish_reasons"], ["tool_calls"]);
  assert.equal(tokens(metrics, "input"), 57);
});

test("a loop that only checks is traced too, through the global providers", async (t) => {
  const { tracers, meters, exported } = sdk(t);
  trace.setGlobalTracerProvider(tracers);
  metrics.setGlobalMeterProvider(meters);
  t.after(() => [trace, metrics].map((api) => api.disable()));
  const monitor = steps(2).start({ onStart: instrument });
  monitor.check([{ ...call(), usage: { inputTokens: 5, outputTokens: 1 } }, answer("ok")]);
  monitor.check(spend(6, 1));
  const found = await exported();
  assert.deepEqual(names(found.spans), ["execute_tool t", "chat", "chat", "invoke_agent"]);
  assert.equal(tokens(found.metrics, "input"), 11);
  assert.deepEqual(found.spans.at(-1).events.at(-1).attributes, {
    "haltwise.condition": "maxSteps",
    "haltwise.outcome": "limit",
    "haltwise.limit": 2,
    "haltwise.observed": 2,
  });
});

test("a run that has stopped, or that only its deadline ends, still has its span", async (t) => {
  const { to, exported } = sdk(t);
  const time = virtualTime(t);
  const stopped = steps(1).start();
  stopped.cancel();
  instrument(stopped, to);
  const abandoned = new h.TimeoutTermination(5).start();
  instrument(abandoned, to);
  await time.pass(5);
  t.mock.restoreAll();
  const { spans } = await exported();
  assert.deepEqual(
    spans.map(({ attributes }) => attributes["haltwise.causes"]),
    [["cancel"], ["timeout"]],
  );
});

test("with no SDK it does nothing, and bad arguments are refused", async () => {
  assert.equal((await runTeam()).stop.outcome, "completed");
  refuses(() => instrument({}), "invalid_argument", "monitor");
  refuses(() => instrument(steps(1).start(), { tracer: "mine" }), "invalid_argument", "tracer");
});
