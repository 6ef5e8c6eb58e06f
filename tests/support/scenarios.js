/** The scripted scenarios that a plain loop, a team and every adapter must all pass. */

import assert from "node:assert/strict";
import { setTimeout as sleep, setImmediate as tick } from "node:timers/promises";
import * as h from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";
import { tokens } from "./call.js";
import { never } from "./framework-models.js";

const working = (index) => ({ calls: [["search", { page: index }]] });
const marker = new h.MarkerTermination("DONE");

const account = (limits) => new Budget({ name: "daily", store: memoryStore(), ...limits }).for("user");

/**
 * Each row is a function of `live`, whose `monitor` is the run's. `ends` is the outcome and the first cause, `calls` the
 * number of model calls, `usage` the exact input and output, `told` the rejections in each request and `spent` the
 * budget's count. Rows with a deadline pause the clock until the moment that matters, so that a slow machine cannot
 * stop them earlier. Each run is also recorded and replayed, unless `replays` is false
 * because its stop needs a delta or a promise.
 */
export const SCENARIOS = {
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
    replays: false,
    policy: new h.FunctionalTermination(async (messages) => {
      await sleep(2);
      return messages.some(({ results }) => results?.[0].content === "page 1");
    }),
    script: working,
    expect: { ends: ["completed", "functional"], calls: 2 },
  }),
  "an asynchronous test of the last step": () => ({
    replays: false,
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
    policy: tokens(200),
    countsByEstimate: true,
    script: (index) => ({ ...working(index), usage: null }),
    expect: { ends: ["limit", "tokenUsage"], estimated: true },
    check: ({ requests }) => assert.ok(requests.length > 1 && requests.length < 10),
  }),
  "a small budget is the cap": () => ({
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
    replays: false,
    needs: "stream",
    policy: new h.TextMentionTermination("secret", { interrupt: true }),
    script: [{ text: "Here is the secret", after: never }],
    expect: { ends: ["completed", "textMention"], calls: 1, aborted: true, estimated: true },
  }),
  "Stop in the middle of a response": (live) => ({
    needs: "stream",
    script: [working(0), { text: "The answer is", after: () => tick().then(() => never(live.monitor.cancel())) }],
    expect: { ends: ["cancelled", "cancel"], calls: 2, answer: "The answer is", aborted: true, estimated: true },
    check() {
      const { inputTokens, outputTokens } = live.monitor.usage;
      assert.ok(inputTokens > 10);
      assert.ok(outputTokens >= 5 + 2 && outputTokens <= 5 + 4, `${outputTokens} output tokens`);
    },
  }),
  "an answer on the last step that a limit allows": () => ({
    policy: new h.MaxStepTermination(2),
    script: [working(0), { text: "It is 42." }],
    expect: { ends: ["completed"], calls: 2, usage: [20, 10], answer: "It is 42." },
  }),
  "a model that stops without its marker": (live) => ({
    needs: "take one turn",
    policy: marker,
    script: [{ text: "I will fetch it now." }],
    expect: { ends: ["failed", "end"], calls: 1 },
    check: () => assert.match(live.monitor.stop.reason, /DONE/),
  }),
  "a model that stops without its declaration": () => ({
    needs: "take one turn",
    policy: new h.CompletionTermination(),
    script: [{ text: "I will fetch it now." }],
    expect: { ends: ["failed", "end"], calls: 1 },
  }),
  "verify sends back a model that stopped without its finishing tool": (live) => ({
    needs: "take one turn",
    policy: new h.FunctionCallTermination("search"),
    verify({ causes }) {
      live.log.push(causes.map(({ condition }) => condition).join());
      return causes[0].condition !== "end" || "Call search.";
    },
    script: [{ text: "I will fetch it now." }, working(1)],
    expect: { ends: ["completed", "functionCall"], calls: 2, told: ["", "Call search."] },
    check: () => assert.deepEqual(live.log, ["end", "functionCall"]),
  }),
  "verify rejects an answer, and accepts the next": (live) => ({
    policy: marker,
    async verify({ answer }) {
      live.log.push(answer);
      return sleep(2, answer === "It is 4." || "Two tests fail.");
    },
    script: [{ text: "It is 5.\nDONE" }, working(1), { text: "It is 4.\nDONE" }],
    expect: {
      ends: ["completed", "marker"],
      usage: [30, 15],
      answer: "It is 4.\nDONE",
      told: ["", "Two tests fail.", "Two tests fail."],
    },
    check({ requests }) {
      assert.deepEqual(live.log, ["It is 5.", "It is 4."]);
      assert.match(requests[2].prompt, /It is 5\./);
    },
  }),
  "verify rejects a finishing tool's call": (live) => ({
    policy: new h.FunctionCallTermination("submit"),
    verify: () => live.log.push("asked") > 1 || "Two tests fail.",
    script: [{ calls: [["submit"]] }, working(1), { calls: [["submit"]] }],
    tools: { submit: () => "sent" },
    expect: { ends: ["completed", "functionCall"], usage: [30, 15], told: ["", "Two tests fail.", "Two tests fail."] },
  }),
  "verify accepts at once": () => ({
    verify: () => true,
    script: [{ text: "It is 42." }],
    expect: { ends: ["completed"], calls: 1, answer: "It is 42." },
  }),
  "verify rejects once too often": () => ({
    verify: () => "No.",
    maxRejections: 2,
    script: (index) => ({ text: `It is ${index}.` }),
    expect: { ends: ["failed", "verify"], calls: 3, usage: [30, 15] },
  }),
  "verify rejects, and no call is left": () => ({
    policy: new h.MaxStepTermination(2),
    verify: () => "No.",
    script: (index) => ({ text: `It is ${index}.` }),
    expect: { ends: ["limit", "maxSteps"], calls: 2, answer: "It is 1." },
  }),
  "verify rejects, and the budget has no call left": () => ({
    budgets: [account({ maxCalls: 1 })],
    verify: () => "No.",
    script: [{ text: "It is 5." }],
    expect: { ends: ["limit", "budget"], calls: 1, spent: { calls: 1, tokens: 15, cost: 0 } },
  }),
  "verify hangs, and Stop is pressed": (live) => ({
    verify({ signal }) {
      live.signal = signal;
      return never(setImmediate(() => live.monitor.cancel()));
    },
    script: [{ text: "It is 42." }],
    expect: { ends: ["cancelled", "cancel"], calls: 1, answer: "It is 42." },
    check: () => assert.ok(live.signal.aborted),
  }),
  "verify throws": () => ({
    verify: () => Promise.reject(new Error("No test runner")),
    script: [{ text: "It is 42." }],
    mayThrow: true,
    expect: { ends: ["error", "verify"], calls: 1, answer: "It is 42." },
  }),
  "a warning of a loop is told before the stop": () => ({
    policy: new h.LoopTermination({ repeats: 3 }),
    script: (_, { prompt }) => (/repeat/i.test(JSON.stringify(prompt)) ? { text: "It is 42." } : working(0)),
    expect: { ends: ["completed"], calls: 4 },
  }),
  "sixty copies of one call": (live) => ({
    policy: new h.RepetitionTermination(),
    script: [{ calls: Array(60).fill(["pay", { to: "Ada" }]) }],
    tools: { pay: () => `${live.log.push("paid")}` },
    expect: { ends: ["stuck", "repetition"], calls: 1 },
    check: () => assert.deepEqual(live.log, []),
  }),
  "sixty different calls, and three rolls of a die": (live) => ({
    policy: new h.RepetitionTermination(),
    script: [
      { calls: Array.from({ length: 60 }, (_, to) => ["pay", { to }]) },
      { calls: Array(3).fill(["pay"]) },
      { text: "Paid." },
    ],
    tools: { pay: () => `${live.log.push("paid")}` },
    expect: { ends: ["completed"], calls: 3 },
    check: () => assert.equal(live.log.length, 63),
  }),
  "a large output limit is the cap too": () => ({
    policy: new h.TokenUsageTermination({ maxOutputTokens: 5000 }),
    script: [{ text: "It is 42." }],
    expect: { ends: ["completed"], calls: 1 },
    check: ({ requests }) => assert.equal(requests[0].cap, 5000),
  }),
  "no limit that would ever stop the run": (live) => ({
    policy: new h.MaxMessageTermination(10),
    needs: "take one turn",
    hasDeadline: false,
    script: working,
    expect: { ends: ["limit"], calls: 100 },
    check: () => assert.match(live.monitor.stop.reason, /MaxStepTermination/),
  }),
  "a limit of more than a hundred steps": () => ({
    policy: new h.MaxStepTermination(101),
    needs: "take one turn",
    hasDeadline: false,
    script: working,
    expect: { ends: ["limit", "maxSteps"], calls: 101 },
  }),
  "a budget of calls": () => ({
    budgets: [account({ maxCalls: 2 })],
    script: working,
    expect: { ends: ["limit", "budget"], calls: 2, usage: [20, 10], spent: { calls: 2, tokens: 30, cost: 0 } },
  }),
  "a budget that is spent already": () => ({
    budgets: [account({ maxCalls: 0 })],
    script: working,
    expect: { ends: ["limit", "budget"], calls: 0, spent: { calls: 0, tokens: 0, cost: 0 } },
  }),
  "a budget of money has the last call when the run returns": () => ({
    budgets: [account({ maxCost: 1000 })],
    pricing: ({ inputTokens, outputTokens }) => (inputTokens + outputTokens) / 100,
    script: [working(0), { text: "It is 42." }],
    expect: { ends: ["completed"], calls: 2, spent: { calls: 2, tokens: 30, cost: 0.3 } },
  }),
  "a budget keeps no hold for a call that failed": () => ({
    budgets: [account({ maxTokens: 100_000 })],
    script: [working(0), { after: () => Promise.reject(new Error("The model is down")) }],
    expect: { ends: ["error", "end"], error: /The model is down/, spent: { calls: 1, tokens: 15, cost: 0 } },
  }),
  "a budget pays for a call that was cut": (live) => ({
    budgets: [account({ maxTokens: 100_000 })],
    script: [{ after: () => never(live.monitor.cancel()) }],
    expect: { ends: ["cancelled", "cancel"], calls: 1, estimated: true },
    check({ spent }) {
      const { inputTokens, outputTokens } = live.monitor.usage;
      assert.deepEqual(spent, { calls: 1, tokens: inputTokens + outputTokens, cost: 0 });
    },
  }),
};
