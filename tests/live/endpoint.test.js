/** Runs against the real model that the environment names. `npm run test:live` builds first. */

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ChatAgent,
  MaxMessageTermination,
  OpenAIChat,
  RoundRobinTeam,
  TextMentionTermination,
  TimeoutTermination,
  TokenUsageTermination,
} from "haltwise";
import { apiKey, baseUrl, model } from "./environment.js";
import { assertServerStopped } from "./slots.js";

const LONG_TASK = "Write a story of at least three thousand words about a lighthouse keeper. Begin at once.";

test("two agents talk until the policy stops them", async (t) => {
  const llm = new OpenAIChat({ model, baseUrl, apiKey });
  const team = new RoundRobinTeam({
    agents: [
      new ChatAgent({ name: "researcher", llm, systemMessage: "Give the key facts, briefly." }),
      new ChatAgent({ name: "writer", llm, systemMessage: "Explain the facts simply, then say TASK COMPLETE." }),
    ],
    terminationCondition: new MaxMessageTermination(10).or(new TextMentionTermination("TASK COMPLETE")),
  });
  const result = await team.run({ task: "Research and explain quantum computing in simple terms." });
  t.diagnostic(`${result.stop.outcome}: ${result.stopReason}`);
  assert.ifError(result.error);
  assert.match(result.stop.causes[0].condition, /^(maxMessages|textMention)$/);
  assert.ok(result.messages.some(({ source, content }) => source === "researcher" && content));
  assert.ok(result.usage.inputTokens > 0 && result.usage.outputTokens > 0);
});

test("a token limit is passed on as the request's cap", async (t) => {
  const result = await tellStory(t, new TokenUsageTermination({ maxOutputTokens: 20 }));
  assert.equal(result.stop.causes[0].condition, "tokenUsage");
  assert.ok(result.usage.outputTokens <= 25, `${result.usage.outputTokens} tokens`);
});

test("a token limit cuts a response that has no cap", async (t) => {
  const body = { max_tokens: null, max_completion_tokens: null };
  const result = await tellStory(t, new TokenUsageTermination({ maxOutputTokens: 20 }), body);
  await assertCut(t, result, "tokenUsage");
});

test("a timeout cuts a response", async (t) => {
  // Endpoints differ a hundredfold in speed, so the clock is held until the first words.
  const result = await tellStory(t, new TimeoutTermination(0.3), {}, { holdClock: true });
  await assertCut(t, result, "timeout");
});

async function tellStory(t, terminationCondition, body = {}, { holdClock = false } = {}) {
  const llm = new OpenAIChat({ model, baseUrl, apiKey, body: { temperature: 0, ...body } });
  const team = new RoundRobinTeam({ agents: [new ChatAgent({ name: "writer", llm })], terminationCondition });
  let held;
  for await (const event of team.runStream({ task: LONG_TASK })) {
    if (event.type === "start" && holdClock) {
      held = event.monitor;
      held.pause();
    } else if (event.type === "delta") {
      held?.resume();
      held = undefined;
    } else if (event.type === "result") {
      const { stop, usage, error } = event.result;
      t.diagnostic(`${stop.outcome}: ${stop.reason} (${JSON.stringify(usage)})`);
      assert.ifError(error);
      return event.result;
    }
  }
}

async function assertCut(t, { stop, messages, usage }, condition) {
  assert.deepEqual([stop.outcome, stop.causes[0].condition], ["limit", condition]);
  assert.ok(messages.at(-1).partial && messages.at(-1).content, "the text so far is kept");
  assert.ok(usage.estimated, "the stream was cut before its usage came");
  await assertServerStopped(t, usage);
}
