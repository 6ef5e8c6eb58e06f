/** A server's day: a million short runs on one parent, beside 400 slow ones. Needs `node --expose-gc`. */

import assert from "node:assert/strict";
import * as haltwise from "haltwise";
import { figure, memory, table } from "./measure.js";

const RUNS = 1_000_000;
const policy = new haltwise.MaxStepTermination(1e15).or(
  new haltwise.MarkerTermination("DONE"),
  new haltwise.LoopTermination(),
  new haltwise.TimeoutTermination(1e6),
);
const usage = { inputTokens: 100, outputTokens: 10 };
const request = { inputTokens: 100, maxOutputTokens: 50 };
const { signal } = new AbortController();
const parent = new haltwise.TokenUsageTermination({ maxTotalTokens: 1e15 }).start({ signal });

// Each slow run always has a call open. Now and then that one ends, and the next begins.
const slow = Array.from({ length: 400 }, () => ({ monitor: parent.child(policy) }));
for (const run of slow) run.call = await run.monitor.beginCall(request);

const rows = [];
let [start, calls] = [performance.now(), 0];
for (let count = 1; count <= RUNS; count++) {
  const monitor = parent.child(policy);
  await (await monitor.beginCall(request)).end({ source: "assistant", content: "DONE", usage });
  calls++;
  if (count % 5 === 0) {
    const run = slow[(count / 5) % slow.length];
    await run.call.end({ source: "assistant", content: `Finding number ${count}.`, usage });
    run.call = await run.monitor.beginCall(request);
    calls++;
  }
  if (count % (RUNS / 5) === 0) {
    const each = ((performance.now() - start) * 1000) / (RUNS / 5);
    rows.push([count.toLocaleString("en"), await memory(), `${figure(each)} µs`]);
    start = performance.now();
  }
}
assert.equal(parent.usage.inputTokens, calls * usage.inputTokens);
parent.end();
table(["Short runs so far", "Engine + heap", "Each"], ...rows);
