/** Random scripted runs under random policies are recorded, and must replay to the stop that they had. */

import { test } from "node:test";
import * as h from "haltwise";
import { record } from "haltwise/record";
import { seeded } from "../support/random.js";
import { assertReplaysAlike } from "../support/recorded.js";
import { agent, person, teamOf, tool } from "../support/team.js";

const SEEDS = Number(process.env.SEEDS ?? 200);
const prices = { scripted: { input: 1000, output: 3000 } };

function world(seed) {
  const random = seeded(seed * 7919);
  const upTo = (most) => 1 + Math.floor(random() * most);
  const pick = (...items) => items[upTo(items.length) - 1];
  let now = 0;
  const leaf = () =>
    pick(
      () => new h.MaxMessageTermination(upTo(12), { includeAgentEvent: pick(true, false) }),
      () => new h.MaxStepTermination(upTo(10)),
      () => new h.MaxToolCallTermination(upTo(6)),
      () => new h.TokenUsageTermination({ maxTotalTokens: upTo(3000) }),
      () => new h.TokenUsageTermination({ maxOutputTokens: upTo(300) }),
      () => new h.CostTermination(upTo(40) / 10, { prices }),
      () => new h.TimeoutTermination(upTo(20) + 0.5),
      () => new h.IdleTermination(upTo(3) + 0.5),
      () => new h.LoopTermination({ repeats: 2 }),
      () => new h.ToolErrorTermination(2),
      () => new h.MarkerTermination("DONE"),
      () => new h.TextMentionTermination("maybe"),
      () => new h.FunctionCallTermination("save"),
      () => new h.SourceMatchTermination(["bo"]),
      () => new h.CompletionTermination(),
      () => new h.FunctionalTermination((_, state) => ++state.checks === 6, { state: { checks: 0 } }),
    )();
  const policy = pick(
    leaf,
    () => leaf().or(leaf()),
    () => leaf().and(leaf()),
  )().or(new h.MaxStepTermination(14));
  const pass = () => {
    now += pick(0, 0, 1, 1, 2, 4);
  };
  const text = () => pick("Let me see.", "It is maybe 4.", "It is 42.\nDONE", `Step ${upTo(99)}.`, `Try ${upTo(99)}.`);
  const usage = () => pick([upTo(400), upTo(60)], [upTo(400), upTo(60)], undefined);
  const toolCall = () => [pick("search", "search", "broken", "save"), { page: upTo(2) }];
  const reply = () => ({
    text: text(),
    usage: usage(),
    reasoning: pick(undefined, undefined, "Hmm."),
    calls: pick(undefined, [toolCall()], [toolCall(), toolCall()]),
  });
  const settings = {
    ...pick(
      {},
      { pricing: prices },
      { pricing: ({ inputTokens, outputTokens }) => (inputTokens + outputTokens) / 1e3 },
    ),
    ...pick({}, {}, { verify: () => pass() ?? pick(true, "Not yet."), maxRejections: 50 }),
  };
  return { pick, upTo, policy, pass, text, reply, settings, clock: () => now };
}

const toUsage = (figures) => figures && { inputTokens: figures[0], outputTokens: figures[1], model: "scripted" };

function toResponse({ text, usage, reasoning, calls }) {
  const asked = calls?.map(([name, value], index) => ({ id: `c${index}`, name, arguments: value }));
  const message = {
    source: "ada",
    content: text,
    usage: toUsage(usage),
    ...(asked && { type: "tool-call", calls: asked }),
  };
  return [...(reasoning ? [{ type: "reasoning", source: "ada", content: reasoning }] : []), message];
}

const resultsOf = (calls) => ({
  type: "tool-result",
  source: "ada",
  results: calls.map(({ id, name }) => ({ id, name, content: "nothing", isError: name === "broken" })),
});

const HOSTS = {
  async "a team"({ pick, policy, pass, text, reply, settings, clock }, onStart) {
    const tools = [tool("search", pass), tool("save"), tool("broken", () => Promise.reject(new Error("No disk")))];
    // It sends no deltas, since a stop in mid-stream is not replayed.
    async function* stream({ agent: source }) {
      pass();
      for (const message of toResponse(reply())) yield { ...message, source };
    }
    const chat = (name) => new h.ChatAgent({ name, llm: { model: "scripted", stream }, tools });
    const bo = pick(
      () => chat("bo"),
      () => agent("bo", () => pass() ?? text()),
      () => agent("bo", (_, context) => void context.complete()),
      () => person("bo", () => pass() ?? text()),
      () => teamOf([chat("cy")], new h.MaxStepTermination(2), { name: "bo" }),
    )();
    const parent = new h.ExternalTermination().start({ clock });
    const team = teamOf([chat("ada"), bo], policy, { wrapUp: pick(false, false, true) });
    await team.run({ task: "Go", parent, ...settings, onStart });
  },

  async "a loop of calls"({ pick, upTo, policy, pass, reply, settings, clock }, onStart) {
    const monitor = policy.start({ clock, ...settings, onStart });
    monitor.check({ source: "user", content: "Go" });
    for (;;) {
      const asked = pick({}, { prompt: "word ".repeat(upTo(300)) }, { inputTokens: upTo(400), maxOutputTokens: 60 });
      const call = await monitor.beginCall({ source: "ada", model: "scripted", ...asked });
      if (!call) return;
      pass();
      if (upTo(8) === 1) {
        if (pick(true, false)) call.report({ inputTokens: upTo(100) });
        await call.fail();
        continue;
      }
      const response = toResponse(reply());
      const [step, { calls }] = [await call.end(response), response.at(-1)];
      if (upTo(8) === 1) monitor.addUsage(toUsage([upTo(200), 0]));
      if (calls) await step.end(pass() ?? resultsOf(calls));
      else if (pick(true, false)) await monitor.tryComplete();
      else if (upTo(2) === 1) await monitor.checkAsync({ source: "user", content: "Go on" });
    }
  },

  async "a loop of checks"({ pick, policy, pass, reply, settings, clock }, onStart) {
    const monitor = policy.start({ clock, ...settings, onStart });
    while (!monitor.stop) {
      pass();
      const response = toResponse(reply());
      const { calls } = response.at(-1);
      const batches = calls ? pick([[...response, resultsOf(calls)]], [response, resultsOf(calls)]) : [response];
      for (const batch of batches) await monitor.checkAsync(batch);
    }
  },
};

for (const [name, host] of Object.entries(HOSTS)) {
  test(`${name} replays to the stop that it had`, async () => {
    for (let seed = 1; seed <= SEEDS; seed++) {
      const made = world(seed);
      let monitor, recording, usage;
      await host(made, (started) => {
        [monitor, recording] = [started, record(started)];
        // Spending after the stop may come too late for the recording, so then only the stop is compared.
        monitor.subscribe(({ type }) => {
          if (type === "stop" || type === "usage") usage = type === "stop" ? monitor.usage : undefined;
        });
      });
      // An inner team's cut call is charged as it stands, and corrected in a way that no event tells.
      if (monitor.signal.aborted) usage = undefined;
      try {
        assertReplaysAlike(made.policy, await recording, monitor.stop, usage);
      } catch (cause) {
        throw new Error(`Seed ${seed}: ${cause.message}`, { cause });
      }
    }
  });
}
