/** Short ways to write the messages and usage of model calls in a plain loop. */

import assert from "node:assert/strict";
import * as haltwise from "haltwise";

export const tokens = (maxTotalTokens) => new haltwise.TokenUsageTermination({ maxTotalTokens });
export const used = (inputTokens, outputTokens, more) => ({ inputTokens, outputTokens, ...more });
export const reply = (content, usage) => ({ source: "assistant", content, usage });
export const calling = (ids, usage) => ({
  type: "tool-call",
  source: "assistant",
  calls: ids.map((id) => ({ id, name: "search", arguments: { id } })),
  usage,
});
export const results = (ids) => ({
  type: "tool-result",
  source: "assistant",
  results: ids.map((id) => ({ id, name: "search", content: `Found ${id}.` })),
});
export const total = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;
export const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-9, `${actual} is not ${expected}`);
export const isPending = (promise) =>
  Promise.race([promise.then(() => false), new Promise((r) => setImmediate(r, true))]);
export const PRICES = { small: { input: 1000, output: 2000 } };

export function onClock(policy, settings) {
  const time = { now: 0 };
  return [policy.start({ ...settings, clock: () => time.now }), time];
}
