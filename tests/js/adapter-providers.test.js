/** Every adapter on the real packages of OpenAI, Anthropic, Gemini and Bedrock. Their responses are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import * as h from "haltwise";
import { genaiPricing } from "haltwise/prices";
import { never } from "../support/framework-models.js";
import { MODELS, PROVIDER_HOSTS } from "../support/provider-hosts.js";
import { scriptedProvider } from "../support/provider-wire.js";

const working = (page) => ({ calls: [["search", { page }]] });
const steps = (max = 9) => new h.MaxStepTermination(max);
const outputLimit = (maxOutputTokens) => new h.TokenUsageTermination({ maxOutputTokens });
const ends = ({ stop }) => `${stop?.outcome} by ${stop?.causes[0].condition}`;
const total = ({ usage }) => usage.inputTokens + usage.outputTokens;

/**
 * Runs `body` as a test in each host that `where` picks. It is given `play(monitor, script, options)`, which resolves
 * with the answer or the error, the requests, and the pages that the tool was asked for.
 */
function each(title, where, body) {
  describe(title, () => {
    for (const host of PROVIDER_HOSTS.filter(where)) {
      async function play(monitor, script, options) {
        const { fetch, requests } = scriptedProvider(host.protocol, script);
        const pages = [];
        const tools = { search: ({ page }) => pages.push(page) && `FINDING-${page}` };
        const ran = host.run({ monitor, fetch, tools, model: MODELS[host.protocol], ...options });
        const answer = await ran.catch((error) => (options?.mayThrow ? error : assert.fail(error)));
        return { answer, requests, pages };
      }
      test(host.name, { timeout: 60_000 }, () => body(play, host));
    }
  });
}

const all = () => true;
const on =
  (...protocols) =>
  ({ protocol }) =>
    protocols.includes(protocol);
const streamedOn =
  (...protocols) =>
  (host) =>
    host.streams && on(...protocols)(host);

each("a tool call and an answer are counted and priced", all, async (play, { protocol }) => {
  const monitor = steps().or(new h.CostTermination(5)).start({ pricing: genaiPricing });
  const { answer, pages } = await play(monitor, [working(1), { text: "It is 42." }]);
  const cost = 2 * genaiPricing({ model: MODELS[protocol], inputTokens: 10, outputTokens: 5 });
  assert.deepEqual([ends(monitor), answer, pages, total(monitor)], ["completed by end", "It is 42.", [1], 30]);
  assert.ok(cost > 0 && Math.abs(monitor.usage.cost - cost) < cost / 100, `$${monitor.usage.cost} for $${cost}`);
});

each(
  "a table of prices knows a cloud's or a router's name for a model",
  on("chat", "anthropic", "converse"),
  async (play, host) => {
    const prices = { "gpt-4o": { input: 1, output: 2 }, "claude-sonnet-4-5": { input: 1, output: 2 } };
    const model = { chat: "openai/gpt-4o", anthropic: "claude-sonnet-4-5@20250929", converse: MODELS.converse }[
      host.protocol
    ];
    const monitor = new h.CostTermination(5, { prices }).start();
    await play(monitor, [{ text: "It is 42." }], { model });
    assert.deepEqual([ends(monitor), monitor.usage.cost.toFixed(6)], ["completed by end", "0.000020"]);

    const unknown = new h.CostTermination(5, { prices: { other: { input: 1, output: 2 } } }).start();
    await play(unknown, [{ text: "It is 42." }], { model });
    assert.equal(unknown.stop.outcome, "error");
  },
);

each("thinking that shows only in the total is counted", on("chat", "gemini"), async (play, { protocol }) => {
  const usage = {
    chat: { prompt_tokens: 100, completion_tokens: 50, total_tokens: 8150 },
    gemini: { promptTokenCount: 100, candidatesTokenCount: 50, thoughtsTokenCount: 8000, totalTokenCount: 8150 },
  }[protocol];
  const monitor = steps().start();
  await play(monitor, [{ text: "It is 42.", usage }]);
  assert.deepEqual([monitor.usage.inputTokens, monitor.usage.outputTokens], [100, 8050]);
});

each("a stream that is cut is charged for the input that was reported", streamedOn("anthropic"), async (play) => {
  const pricing = { "claude-sonnet-4-5": { input: 3, output: 15, cachedInput: 0.3 } };
  for (const [usage, cost] of [
    [{ cache_read_input_tokens: 100_000 }, "0.03"],
    [{ input_tokens: 100_000 }, "0.30"],
  ]) {
    const monitor = steps().start({ pricing });
    monitor.subscribe(({ type }) => type === "delta" && monitor.cancel());
    await play(monitor, [{ text: "I can see", usage, after: never }]);
    assert.deepEqual([monitor.stop.outcome, monitor.usage.cost.toFixed(2)], ["cancelled", cost]);
  }
});

each("so is one of Gemini's", streamedOn("gemini"), async (play) => {
  const monitor = steps().start();
  monitor.subscribe(({ type }) => type === "delta" && setImmediate(() => monitor.cancel()));
  const usage = { promptTokenCount: 100_000, totalTokenCount: 100_005 };
  await play(monitor, [{ text: "I can see", usage, after: never }]);
  assert.deepEqual([monitor.stop.outcome, monitor.usage.inputTokens], ["cancelled", 100_000]);
});

each(
  "a turn that is paused in a search goes on with that search",
  (host) => host.protocol === "anthropic" && !host.name.includes("Agents"),
  async (play) => {
    const monitor = steps().start();
    const begun = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "x" } };
    const found = { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] };
    const script = [
      { items: [begun], ending: "pause_turn" },
      { items: [found], text: "It is 42." },
    ];
    const { answer, requests } = await play(monitor, script, { search: true });
    assert.deepEqual([ends(monitor), answer], ["completed by end", "It is 42."]);
    assert.deepEqual(
      requests[1].body.messages.at(-1).content.map(({ type, input }) => [type, input]),
      [[begun.type, begun.input]],
    );
  },
);

each(
  "a stop inside a response keeps its text",
  ({ streams }) => streams,
  async (play) => {
    const monitor = new h.TextMentionTermination("secret", { interrupt: true }).start();
    const { answer } = await play(monitor, [{ text: "Here is the secret", after: never }]);
    assert.deepEqual([ends(monitor), answer], ["completed by textMention", "Here is the secret"]);
  },
);

each(
  "a screenshot costs what a picture costs, and text what text costs",
  // Anthropic's provider for version 6 drops a picture in the form that version 7 gives it.
  ({ protocol, name }) => protocol === "responses" || (protocol === "anthropic" && !name.includes("AI SDK 7")),
  async (play) => {
    const data = Buffer.from(Array.from({ length: 500_000 }, (_, index) => (index * 2654435761) >>> 13)).toString(
      "base64",
    );
    for (const [result, outcome] of [
      [`data:image/png;base64,${data}`, "completed"],
      ["A line of a long log.\n".repeat(20_000), "limit"],
    ]) {
      const monitor = new h.TokenUsageTermination({ maxTotalTokens: 5000 }).start();
      await play(monitor, [working(1), { text: "It is 42." }], { tools: { search: () => result } });
      assert.equal(monitor.stop.outcome, outcome);
    }
    const monitor = new h.TokenUsageTermination({ maxTotalTokens: 5000 }).start();
    const { requests } = await play(monitor, [working(1), { text: "It is 42." }], { picture: data });
    assert.deepEqual([monitor.stop.outcome, requests[1].sent.includes(data)], ["completed", true]);
  },
);

const BAD_ENDINGS = {
  chat: ["content_filter"],
  responses: ["content_filter"],
  anthropic: ["refusal", "schema_enforcement_failed"],
  gemini: ["SAFETY", "RECITATION", "MALFORMED_FUNCTION_CALL"],
  converse: ["content_filtered", "guardrail_intervened"],
};

each("a refused or blocked response has failed, and its calls do not run", all, async (play, { protocol }) => {
  for (const ending of BAD_ENDINGS[protocol]) {
    for (const reply of [{ text: "Let me" }, working(1)]) {
      const monitor = steps().start();
      const { pages, requests } = await play(monitor, [{ ...reply, ending }], { mayThrow: true });
      assert.deepEqual([monitor.stop.outcome, pages, requests.length, total(monitor)], ["failed", [], 1, 15], ending);
      assert.match(monitor.stop.reason, new RegExp(ending, "i"));
    }
  }
});

// LangChain discards the field in which Chat Completions refuses.
const showsRefusals = ({ protocol, name }) =>
  protocol === "responses" || (protocol === "chat" && !name.includes("LangChain"));

each("so has OpenAI's refusal in words", showsRefusals, async (play) => {
  const monitor = steps().start();
  await play(monitor, [{ refusal: "I cannot help with that." }], { mayThrow: true });
  assert.deepEqual([monitor.stop.outcome, total(monitor)], ["failed", 15]);
});

each("a response that the provider failed is an error", on("responses"), async (play) => {
  const monitor = steps().start();
  const { pages } = await play(monitor, [{ ...working(1), ending: "failed" }], { mayThrow: true });
  assert.deepEqual([monitor.stop.outcome, pages], ["error", []]);
});

each("a paused turn is sent back", on("anthropic"), async (play, { name }) => {
  const monitor = steps().start();
  const { answer, requests } = await play(monitor, [
    { text: "Let me look.", ending: "pause_turn" },
    { text: "It is 42." },
  ]);
  assert.deepEqual([ends(monitor), answer, total(monitor)], ["completed by end", "It is 42.", 30]);
  const [, paused, ...later] = requests[1].turns;
  // The Agents SDK drops the provider's own calls from the history, so it has to ask in words.
  assert.deepEqual([paused.text, later.length], ["Let me look.", name.includes("Agents") ? 1 : 0]);

  const limited = steps(2).start();
  await play(limited, [{ text: "Let me look.", ending: "pause_turn" }]);
  assert.deepEqual([ends(limited), total(limited)], ["limit by maxSteps", 30]);
});

each("a rejection makes a conversation that the provider accepts", all, async (play) => {
  const monitor = steps().start({ verify: ({ answer }) => answer === "It is 4." || "Two tests fail." });
  const script = [{ text: "It is 5." }, working(1), { text: "It is 3." }, { text: "It is 4." }];
  const { answer, requests } = await play(monitor, script);
  assert.deepEqual([ends(monitor), answer, total(monitor)], ["completed by end", "It is 4.", 60]);
  const told = requests[3].turns.filter(({ isModel, text }) => !isModel && text === "Two tests fail.");
  assert.deepEqual([told.length, requests[3].tools], [2, ["search"]]);
});

each("so does a rejection of a finishing tool, or of an empty answer", all, async (play) => {
  for (const [policy, reply] of [
    [new h.FunctionCallTermination("search"), working(1)],
    [steps(), {}],
  ]) {
    let asked = 0;
    const monitor = policy.start({ verify: () => ++asked > 1 || "Two tests fail." });
    const { requests } = await play(monitor, [reply, { text: "It is 4." }, { text: "It is 42." }]);
    assert.equal(monitor.stop.outcome, "completed");
    assert.match(requests.at(-1).sent, /Two tests fail/);
  }
});

const CUT = {
  chat: (cap) => ({ ending: "length", usage: { completion_tokens: cap, total_tokens: 10 + cap } }),
  responses: (cap) => ({ ending: "max_output_tokens", usage: { output_tokens: cap, total_tokens: 10 + cap } }),
  anthropic: (cap) => ({ ending: "max_tokens", usage: { output_tokens: cap } }),
  gemini: (cap) => ({ ending: "MAX_TOKENS", usage: { candidatesTokenCount: cap, totalTokenCount: 10 + cap } }),
  converse: (cap) => ({ ending: "max_tokens", usage: { outputTokens: cap, totalTokens: 10 + cap } }),
};

each("a limit is sent as the cap, and reaching it is a result", all, async (play, { protocol }) => {
  for (const reply of [{ text: "It is" }, {}, working(1)]) {
    const monitor = outputLimit(500).start();
    const { requests, pages } = await play(monitor, (_, { cap }) => ({ ...reply, ...CUT[protocol](cap) }));
    assert.deepEqual(
      [requests.map(({ cap }) => cap), pages, ends(monitor), total(monitor)],
      [[500], [], "limit by tokenUsage", 510],
    );
  }
});

each("OpenAI's error for a cap that was reached is a result, and another is not", on("chat"), async (play) => {
  const monitor = outputLimit(500).start();
  const reached = "Could not finish the message because max_tokens or model output limit was reached.";
  await play(monitor, [{ error: [400, reached] }]);
  assert.deepEqual([monitor.stop.outcome, monitor.usage.outputTokens], ["limit", 500]);

  const other = outputLimit(500).start();
  const { answer } = await play(other, [{ error: [400, "Unknown parameter."] }], { mayThrow: true });
  assert.deepEqual([other.stop.outcome, total(other)], ["error", 0]);
  assert.match(answer.message, /Unknown parameter/);
});

each("a cap that the model refuses is lowered", all, async (play) => {
  const monitor = outputLimit(10_000).start();
  const refusal = { error: [400, "max_tokens is too large. This model supports at most 4096 completion tokens."] };
  const { answer, requests } = await play(monitor, (_, { cap }) => (cap > 4096 ? refusal : { text: "It is 42." }));
  assert.deepEqual([ends(monitor), answer, requests.at(-1).cap], ["completed by end", "It is 42.", 4096]);
});

each("a budget for thinking is lowered with the cap, and only then", on("anthropic", "converse"), async (play) => {
  const [small, tiny, large] = [2000, 600, 1e6].map((limit) => outputLimit(limit).start());
  const sent = async (monitor) => (await play(monitor, [{ text: "It is 42." }], { thinking: 12_000 })).requests[0];
  const [lowered, off, kept] = [await sent(small), await sent(tiny), await sent(large)];
  assert.deepEqual(
    [lowered.cap, lowered.thinking, off.cap, off.thinking, kept.thinking],
    [2000, 1024, 600, undefined, 12_000],
  );
});

each(
  "a search by the provider is neither silence nor a tool call",
  streamedOn("anthropic", "responses"),
  async (play) => {
    for (const [wait, ending] of [
      ["search", "completed by end"],
      ["after", "stuck by idle"],
    ]) {
      let now = 0;
      const monitor = new h.IdleTermination(10).or(new h.MaxToolCallTermination(1)).start({ clock: () => now });
      // The clock moves only once the events so far have had time to arrive.
      async function linger() {
        for (let turn = 0; turn < 100; turn++) await tick();
        now += 60;
        monitor.status();
      }
      await play(monitor, [{ text: "It is 42.", [wait]: linger }], { search: true });
      assert.equal(ends(monitor), ending);
    }
  },
);

each("a wrap-up sees the findings", all, async (play) => {
  const monitor = steps(3).start();
  const script = [working(1), working(2), { text: "Probably 42." }];
  const { answer, requests } = await play(monitor, script, { wrapUp: "Answer now." });
  assert.deepEqual([ends(monitor), answer], ["limit by maxSteps", "Probably 42."]);
  assert.deepEqual(requests[2].sent.match(/FINDING-\d|Answer now/g).sort(), ["Answer now", "FINDING-1", "FINDING-2"]);
});

each("a provider's error is thrown whole, and the reason does not repeat it", all, async (play) => {
  const monitor = steps().start();
  const { answer } = await play(monitor, [{ error: [401, "Incorrect key: sk-scripted"] }], { mayThrow: true });
  assert.match(answer.message, /sk-scripted/);
  assert.equal(monitor.stop.outcome, "error");
  assert.doesNotMatch(JSON.stringify([monitor.stop, monitor.snapshot()]), /sk-scripted/);
});

// The AI SDK's provider refuses a whole response that has such an item.
const readsAnyItem = (host) => host.protocol === "responses" && !host.name.includes("generateText");

each("an item of an unknown type does not end the run", readsAnyItem, async (play) => {
  const monitor = new h.LoopTermination().start();
  const items = [{ type: "sketch", id: "sk_1", status: "completed" }];
  const { answer } = await play(monitor, [{ ...working(1), items }, { text: "It is 42." }]);
  assert.deepEqual([ends(monitor), answer], ["completed by end", "It is 42."]);
});
