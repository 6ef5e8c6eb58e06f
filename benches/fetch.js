/**
 * What `monitoredFetch` adds to each provider's own client: CPU time for a streamed response, and memory on a long one.
 * The responses are scripted, and come over HTTP from another process, whose time is not counted. Needs `--expose-gc`.
 */

import { fork } from "node:child_process";
import { once } from "node:events";
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import * as haltwise from "haltwise";
import { monitoredFetch } from "haltwise/fetch";
import OpenAI from "openai";
import { figure, median, memory, table } from "./measure.js";

const DELTAS = 500;
const [WARM_UP, ROUNDS] = [3, 15];
const LONG = 200_000;

const policy = new haltwise.TokenUsageTermination({ maxTotalTokens: 1e9 }).or(
  new haltwise.MarkerTermination("DONE"),
  new haltwise.LoopTermination(),
  new haltwise.IdleTermination(600),
  new haltwise.TimeoutTermination(3600),
);

const messages = [{ role: "user", content: "Go" }];
const settings = (baseURL, fetch) => ({ apiKey: "none", baseURL, fetch });
/** Each is the client's plainest way to stream, which keeps nothing, and so is the cheapest. */
const STREAMS = {
  chat: (...args) => new OpenAI(settings(...args)).chat.completions.create({ model: "m", messages, stream: true }),
  responses: (...args) => new OpenAI(settings(...args)).responses.create({ model: "m", input: "Go", stream: true }),
  anthropic: (...args) =>
    new Anthropic(settings(...args)).messages.create({ model: "m", messages, max_tokens: 1e6, stream: true }),
  gemini: (baseUrl, fetch) =>
    new GoogleGenAI({ apiKey: "none", httpOptions: { baseUrl, fetch } }).models.generateContentStream({
      model: "m",
      contents: "Go",
    }),
};

const server = fork(new URL("fetch-server.js", import.meta.url));
const [port] = await once(server, "message");
const open = (protocol, deltas, pace, fetch) =>
  STREAMS[protocol](`http://127.0.0.1:${port}/${protocol}/${deltas}/${pace}`, fetch);

/** Microseconds of CPU time for each delta, with any thread's time for collecting garbage. */
async function cpu(protocol, pace, isMonitored) {
  const start = process.cpuUsage();
  const monitor = isMonitored && policy.start();
  for await (const _ of await open(protocol, DELTAS, pace, monitor ? monitoredFetch(monitor) : fetch));
  const { user, system } = process.cpuUsage(start);
  if (monitor && (monitor.stop || monitor.usage.outputTokens !== DELTAS))
    throw new Error("The run was not as scripted");
  if (monitor) monitor.end();
  return (user + system) / DELTAS;
}

async function compare(protocol, pace) {
  // They take turns, so that a machine whose speed wanders treats both alike.
  const rounds = [];
  const scale = pace === "burst" ? 10 : 1;
  for (let round = -WARM_UP * scale; round < ROUNDS * scale; round++) {
    const times = [await cpu(protocol, pace, false), await cpu(protocol, pace, true)];
    if (round >= 0) rounds.push(times);
  }
  const times = [0, 1].map((index) => `${figure(median(rounds.map((round) => round[index])))} µs`);
  const added = median(rounds.map(([alone, monitored]) => monitored / alone - 1));
  return [protocol, pace, ...times, `${(added * 100).toFixed(0)}%`];
}

async function memoryAlong(protocol) {
  const monitor = policy.start();
  const row = [protocol];
  let count = 0;
  for await (const _ of await open(protocol, LONG + 20_000, "burst", monitoredFetch(monitor))) {
    if ([LONG / 10, LONG / 2, LONG].includes(++count)) row.push(await memory());
  }
  monitor.end();
  return row;
}

const [times, sizes] = [[], []];
for (const pace of ["burst", "paced"]) for (const protocol in STREAMS) times.push(await compare(protocol, pace));
table(["CPU time for each delta", "Events", "The client alone", "With monitoredFetch", "Added"], ...times);
for (const protocol in STREAMS) sizes.push(await memoryAlong(protocol));
console.log();
table(["Engine + heap", ...[LONG / 10, LONG / 2, LONG].map((count) => `After ${figure(count)} events`)], ...sizes);
server.disconnect();
