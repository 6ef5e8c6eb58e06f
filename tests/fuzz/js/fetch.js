/** The targets for `haltwise/fetch`, whose decoders read what providers and SDKs write. */

import assert from "node:assert/strict";
import { TerminationCondition } from "haltwise";
import { monitoredFetch } from "haltwise/fetch";
import { eventsOf, post, provider, REQUESTS, streamOf, wholeOf } from "../../support/protocol-wire.js";

const PROTOCOLS = Object.keys(REQUESTS);
const call = (id) => ({ id, name: "look", json: ['{"path":', `"/é${id}"}`] });
const REPLIES = [
  { text: ["Hé", "😀 <think>a</think>", " b"] },
  { reasoning: ["Hm", "."], text: ["One"], calls: [call("1"), call("2")] },
  { calls: [{ id: "1", name: "look", json: ['{"pa'] }], isCapped: true, usage: null },
];
/** Parts that the scripted replies lack. */
const RARE = [
  { type: "error", error: { message: "Busy" } },
  { type: "response.failed", response: { status: "failed", output: [{ type: "web_search_call" }] } },
  { type: "response.refusal.delta", delta: "No", item: { type: "shell_call", call_id: "s", action: {} } },
  { type: "content_block_start", index: 0, content_block: { type: "server_tool_use", id: "s", name: "search" } },
  { usage: { cache_read_input_tokens: 5, cache_creation: { ephemeral_1h_input_tokens: 2 }, iterations: [{}] } },
  { functionCall: { name: "look", willContinue: true, partialArgs: [{ stringValue: "a" }] }, thoughtSignature: "s" },
  { promptFeedback: { blockReason: "SAFETY" }, usageMetadata: { thoughtsTokenCount: 3, cachedContentTokenCount: 99 } },
];

const start = (...limits) =>
  TerminationCondition.fromJSON({
    type: "or",
    conditions: [{ type: "maxSteps", max: 2 }, { type: "loop" }, ...limits],
  }).start();

function mutatedBody(mutate, protocol) {
  const reply = mutate.pick(REPLIES);
  if (mutate.below(4) === 0) return JSON.stringify(mutate.value(wholeOf(protocol, reply), RARE));
  const events = eventsOf(protocol, reply).flatMap(
    (text) => /\{.*\}/.exec(text)?.map((json) => JSON.parse(json)) ?? [],
  );
  if (mutate.below(3) === 0) events.splice(mutate.below(events.length), 0, mutate.pick(RARE));
  const changed = [mutate.value(events, mutate.pick([events, RARE]))].flat();
  const ending = protocol === "chat" ? "data: [DONE]\n\n" : "";
  return changed.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") + ending;
}

/** Whatever a provider sends, the call ends once, nothing stray is thrown, and where the reads fall changes nothing. */
export async function relay(mutate) {
  const protocol = mutate.pick(PROTOCOLS);
  const body = Buffer.from(mutate.text(mutatedBody(mutate, protocol)));
  const cuts = [0, ...Array.from({ length: 6 }, () => mutate.below(body.length)).sort((a, b) => a - b)];
  const limits = mutate.pick([[], [{ type: "maxToolCalls", max: 1 }], [{ type: "tokenUsage", maxOutputTokens: 6 }]]);
  const outcomes = [];
  for (const reads of [[body], cuts.map((cut, index) => body.subarray(cut, cuts[index + 1]))]) {
    const [monitor, events] = [start(...limits), []];
    monitor.subscribe((event) => events.push(event));
    const response = await post(monitoredFetch(monitor, { fetch: async () => streamOf(reads) }), protocol);
    // Only a response that cannot be read is cut with an error.
    await response.text().catch((error) => assert.ok(error.name === "AbortError" && monitor.stop, error));
    const endings = events.flatMap(({ ending }) => ending ?? []);
    assert.equal(endings.length, 1);
    const messages = events.flatMap(({ messages = [] }) => messages);
    const said = messages.map(({ type, content, calls }) => [type, content, calls?.map((call) => call.arguments)]);
    outcomes.push({ endings, said, stop: monitor.stop?.outcome });
    monitor.end();
  }
  assert.deepEqual(outcomes[1], outcomes[0]);
  return outcomes[0].endings[0] === "finished";
}

const HISTORIES = {
  chat: {
    messages: [
      wholeOf("chat", REPLIES[1]).choices[0].message,
      { role: "tool", tool_call_id: "1", content: [{ type: "text", text: "Error: no" }] },
    ],
    ...{ n: 2, max_tokens: 99, tools: [{ custom: { name: "look" } }], reasoning: { max_tokens: 50 } },
  },
  responses: {
    input: [...wholeOf("responses", REPLIES[1]).output, { type: "function_call_output", call_id: "1", output: "{}" }],
    previous_response_id: "r",
  },
  anthropic: {
    messages: [
      wholeOf("anthropic", REPLIES[1]),
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: "a", is_error: true }] },
    ],
    thinking: { type: "enabled", budget_tokens: 2000 },
  },
  gemini: {
    contents: [
      wholeOf("gemini", REPLIES[1]).candidates[0].content,
      { parts: [{ functionResponse: { name: "look", response: { error: "no" } } }] },
    ],
    generationConfig: { candidateCount: 2, thinkingConfig: { thinkingBudget: 2000 } },
  },
};

/** Whatever an SDK sends after a tool call, it is sent on or refused for a stop. It is for the provider to find it wrong. */
export async function request(mutate) {
  const protocol = mutate.pick(PROTOCOLS);
  const monitor = start({ type: "tokenUsage", maxOutputTokens: 1500 });
  const fetch = monitoredFetch(monitor, { fetch: provider(protocol, REPLIES[1]), wrapUp: true });
  await (await post(fetch, protocol)).text();
  const [url, least] = REQUESTS[protocol];
  const body = JSON.stringify(mutate.value({ ...least, ...HISTORIES[protocol] }, HISTORIES) ?? {});
  const response = await fetch(url, { method: "POST", body });
  await response.text();
  assert.ok(response.ok || monitor.stop);
  return monitor.end().outcome === "limit";
}
