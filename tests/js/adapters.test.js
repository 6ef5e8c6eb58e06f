/** One table of scenarios, which a team, the documented loop and every adapter pass alike. All replies are scripted. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import * as h from "haltwise";
import { never } from "../support/framework-models.js";
import { HOSTS } from "../support/frameworks.js";

const working = (index) => ({ calls: [["search", { page: index }]] });
const tokens = (maxTotalTokens) => new h.TokenUsageTermination({ maxTotalTokens });

/**
 * Each row is a function of `live`, whose `monitor` is the run's. `ends` is the outcome and the first cause, `calls` the
 * number of model calls and `usage` the exact input and output. Rows with a deadline hold the clock until the moment
 * that matters, so that a slow machine cannot stop them earlier.
 */
const SCENARIOS = {
  "a natural finish": () => ({
    script: [working(0), { text: "It is 42." }],
    expect: { ends: ["completed"], calls: 2, usage: [20, 10], answer: "It is 42.", results: ["page 0"] },
  }),
  "a step limit": () => ({
    policy: new h.MaxStepTermination(3),
    script: working,
    expect: { ends: ["limit", "maxSteps"], calls: 3, usage: [30, 15], results: ["page 0", "page 1", "page 2"] },
  }),
  "a step limit beyond the framework's own": () => ({
    policy: new h.MaxStepTermination(30),
    script: working,
    expect: { ends: ["limit", "maxSteps"], calls: 30, usage: [300, 150] },
  }),
  "a token limit": () => ({
    policy: tokens(4000),
    script: (index) => ({ ...working(index), usage: [1000, 50] }),
    expect: { ends: ["limit", "tokenUsage"], calls: 3, usage: [3000, 150] },
  }),
  "a marker in the last step, and in the task": () => ({
    policy: new h.MarkerTermination("DONE"),
    task: "When you have it, say\nDONE",
    script: [working(0), { text: "It is 42.\nDONE" }],
    expect: { ends: ["completed", "marker"], calls: 2, answer: "It is 42.\nDONE" },
  }),
  "a finishing tool": () => ({
    policy: new h.FunctionCallTermination("search"),
    script: working,
    expect: { ends: ["completed", "functionCall"], calls: 1, results: ["page 0"] },
  }),
  "a loop": () => ({
    policy: new h.LoopTermination({ repeats: 3 }),
    script: [working(0)],
    expect: { ends: ["stuck", "loop"], calls: 4 },
  }),
  "a hung call": (live) => ({
    policy: new h.TimeoutTermination(0.03),
    onStart: (monitor) => monitor.pause(),
    script: [working(0), { after: () => never(live.monitor.resume()) }],
    expect: { ends: ["limit", "timeout"], calls: 2, results: ["page 0"], aborted: true },
  }),
  Stop: (live) => ({
    script: [working(0), { after: () => never(live.monitor.cancel("Stop was pressed")) }],
    expect: { ends: ["cancelled", "cancel"], calls: 2, results: ["page 0"], aborted: true },
  }),
  "a graceful Stop, which lets the step finish": (live) => ({
    script: [{ ...working(0), after: () => live.monitor.cancel("Enough", { graceful: true }) }],
    expect: { ends: ["cancelled", "cancel"], calls: 1, usage: [10, 5], results: ["page 0"] },
  }),
  "a monitor that has stopped already": () => ({
    onStart: (monitor) => monitor.cancel(),
    script: working,
    expect: { ends: ["cancelled", "cancel"], calls: 0, usage: [0, 0] },
  }),
  "the task is checked": () => ({
    policy: new h.TextMentionTermination("forbidden"),
    task: "Say the forbidden word.",
    script: working,
    expect: { ends: ["completed", "textMention"], calls: 0 },
  }),
  "history is not checked": () => ({
    policy: new h.TextMentionTermination("forbidden").or(new h.MaxStepTermination(2)),
    history: [
      { role: "user", content: "Say the forbidden word." },
      { role: "assistant", content: "forbidden" },
    ],
    script: working,
    expect: { ends: ["limit", "maxSteps"], calls: 2 },
  }),
  "each message is seen once": () => {
    const seen = [];
    return {
      policy: new h.FunctionalTermination((messages) => {
        for (const { content, calls = [], results = [] } of messages) {
          seen.push(
            ...(content ? [content] : []),
            ...calls.map(({ id }) => id),
            ...results.map(({ content }) => content),
          );
        }
      }),
      script: [
        {
          calls: [
            ["search", { page: 1 }],
            ["search", { page: 2 }],
          ],
        },
        { text: "It is 42." },
      ],
      expect: { ends: ["completed"], calls: 2 },
      check: () =>
        assert.deepEqual(seen, ["Find the answer.", "call-0-0", "call-0-1", "page 1", "page 2", "It is 42."]),
    };
  },
  "an asynchronous test": () => ({
    policy: new h.FunctionalTermination(async (messages) => {
      await sleep(2);
      return messages.some(({ results }) => results?.[0].content === "page 1");
    }),
    script: working,
    expect: { ends: ["completed", "functional"], calls: 2 },
  }),
  "an asynchronous test of the last step": () => ({
    policy: new h.FunctionalTermination((messages) => sleep(2, messages.at(-1).content === "No."), {
      outcome: "failed",
    }),
    script: [{ text: "No." }],
    expect: { ends: ["failed", "functional"], calls: 1, answer: "No." },
  }),
  "a model's error": () => ({
    script: [working(0), { after: () => Promise.reject(new Error("The model is down")) }],
    expect: { ends: ["error", "end"], calls: 2, usage: [10, 5], error: /The model is down/ },
  }),
  "a tool that ignores its signal": (live) => ({
    needs: "leave tools",
    policy: new h.TimeoutTermination(0.03),
    onStart: (monitor) => monitor.pause(),
    script: [working(0), { calls: [["hang"]] }],
    tools: {
      hang(_, signal) {
        live.signal = signal;
        return never(live.monitor.resume());
      },
    },
    expect: { ends: ["limit", "timeout"], calls: 2, usage: [20, 10] },
    check: () => assert.ok(live.signal.aborted),
  }),
  "a slow tool is not idle": (live) => ({
    needs: "leave tools",
    policy: new h.IdleTermination(0.02),
    onStart: (monitor) => monitor.pause(),
    script: [{ calls: [["slow"]] }, { text: "It is 42." }],
    tools: {
      async slow() {
        await sleep(20);
        live.monitor.resume();
        await sleep(60);
        live.monitor.pause();
        return "late";
      },
    },
    expect: { ends: ["completed"], calls: 2, results: ["late"] },
  }),
  "a paid tool that reaches the limit": (live) => ({
    policy: tokens(100),
    script: [{ calls: [["paid"]] }],
    tools: { paid: () => live.monitor.addUsage({ inputTokens: 100, outputTokens: 0 }) && "bought" },
    expect: { ends: ["limit", "tokenUsage"], calls: 1, usage: [110, 5], results: ["bought"] },
  }),
  "tools that keep failing": () => ({
    needs: "see tool errors",
    policy: new h.ToolErrorTermination(2),
    script: [{ calls: [["broken"]] }],
    tools: { broken: () => Promise.reject(new Error("No disk")) },
    expect: { ends: ["stuck", "toolErrors"], calls: 2 },
  }),
  "calls beyond the limit": (live) => ({
    needs: "refuse calls",
    policy: new h.MaxToolCallTermination(2),
    script: [
      {
        calls: [
          ["pay", { n: 1 }],
          ["pay", { n: 2 }],
          ["pay", { n: 3 }],
        ],
      },
    ],
    tools: { pay: ({ n }) => `${live.log.push(n)}` },
    expect: { ends: ["limit", "maxToolCalls"], calls: 1 },
    check: () => assert.deepEqual(live.log, [1, 2]),
  }),
  "no usage from the provider": () => ({
    needs: "estimate",
    policy: tokens(200),
    script: (index) => ({ ...working(index), usage: null }),
    expect: { ends: ["limit", "tokenUsage"], estimated: true },
    check: ({ requests }) => assert.ok(requests.length > 1 && requests.length < 10),
  }),
  "a small budget is the cap": () => ({
    needs: "cap",
    policy: new h.TokenUsageTermination({ maxOutputTokens: 50 }),
    script: [working(0), { text: "It is 42." }],
    expect: { ends: ["completed"], calls: 2 },
    check: ({ requests }) => assert.deepEqual([requests[0].cap, requests[1].cap], [50, 45]),
  }),
  "a wrap-up": () => ({
    needs: "wrap up",
    policy: new h.MaxStepTermination(3).or(new h.MarkerTermination("DONE")),
    wrapUp: true,
    script: (index, { toolsOff }) => (toolsOff ? { text: "Probably 42.\nDONE" } : working(index)),
    expect: { ends: ["limit", "maxSteps"], calls: 3, answer: "Probably 42.\nDONE" },
    check({ requests }) {
      const asked = requests.map(({ prompt }) => prompt.includes("This is your last response"));
      assert.deepEqual(asked, [false, false, true]);
    },
  }),
  "a wrap-up in which the model calls a tool all the same": (live) => ({
    needs: "wrap up",
    policy: new h.MaxStepTermination(1),
    wrapUp: "Answer now.",
    script: [{ text: "Probably 42.", calls: [["pay"]] }],
    tools: { pay: () => live.log.push("paid") },
    expect: { ends: ["limit", "maxSteps"], calls: 1, answer: "Probably 42.", results: [] },
    check({ requests }) {
      assert.match(requests[0].prompt, /Answer now\./);
      assert.deepEqual(live.log, []);
    },
  }),
  "a stop inside a response": () => ({
    needs: "stream",
    policy: new h.TextMentionTermination("secret", { interrupt: true }),
    script: [{ text: "Here is the secret", after: never }],
    expect: { ends: ["completed", "textMention"], calls: 1, aborted: true, estimated: true },
  }),
  "Stop in the middle of a response": (live) => ({
    needs: "keep cut text",
    script: [working(0), { text: "The answer is", after: () => tick().then(() => never(live.monitor.cancel())) }],
    expect: { ends: ["cancelled", "cancel"], calls: 2, answer: "The answer is", aborted: true, estimated: true },
    check() {
      const { inputTokens, outputTokens } = live.monitor.usage;
      assert.ok(inputTokens > 10);
      assert.ok(outputTokens >= 5 + 2 && outputTokens <= 5 + 4, `${outputTokens} output tokens`);
    },
  }),
};

const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

async function play(host, row) {
  const live = { log: [] };
  const { policy, tools, onStart, expect, check, ...rest } = row(live);
  const timersBefore = timers();
  const deadline = new h.TimeoutTermination(600);
  const outcome = await host.run({
    task: "Find the answer.",
    history: [],
    ...rest,
    policy: policy?.or(deadline) ?? deadline,
    tools: { search: ({ page }) => `page ${page}`, ...tools },
    onStart(monitor) {
      live.monitor = monitor;
      onStart?.(monitor);
    },
  });
  const { requests, messages, error } = outcome;
  const { stop, usage } = live.monitor;
  if (!expect.error) assert.ifError(error);
  else assert.match(error.message, expect.error);

  const results = messages.flatMap(({ results }) => results ?? []);
  const found = {
    ends: [stop?.outcome, stop?.causes[0].condition].slice(0, expect.ends.length),
    calls: requests.length,
    usage: usage.estimated ? "estimated" : [usage.inputTokens, usage.outputTokens],
    estimated: usage.estimated,
    answer: messages.at(-1)?.content,
    results: results.map(({ content }) => content),
    aborted: requests.at(-1)?.signal.aborted,
    error: expect.error,
  };
  assert.deepEqual(Object.fromEntries(Object.keys(expect).map((key) => [key, found[key]])), expect);
  const ids = (list) => list.map(({ id }) => id);
  assert.deepEqual(ids(results), ids(messages.flatMap(({ calls }) => calls ?? [])), "every call has its result");
  assert.equal(timers(), timersBefore, "no timer is left");
  check?.(outcome);
}

for (const [name, host] of Object.entries(HOSTS)) {
  describe(name, () => {
    for (const [title, row] of Object.entries(SCENARIOS)) {
      const { needs } = row({});
      if (!needs || host.can.includes(needs)) test(title, () => play(host, row));
    }
  });
}
