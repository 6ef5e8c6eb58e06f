/** Each target tries one mutated input, says whether it was accepted, and throws on a find. */

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { HaltwiseError, TerminationCondition, toMessages } from "haltwise";
import { readRuns, replay } from "haltwise/replay";
import { stringify as write } from "../../../dist/core/stringify.js";
import { ask, replaying } from "../../support/chat-client.js";
import { calling, chatAgent, teamOf, throughJson, tool } from "../../support/team.js";
import { fixture } from "../seeds.js";

export { relay, request } from "./fetch.js";

const policy = TerminationCondition.fromJSON({
  type: "or",
  conditions: [
    { type: "maxSteps", max: 6 },
    { type: "tokenUsage", maxTotalTokens: 5000 },
    { type: "textMention", text: "never said" },
    { type: "completion", agents: ["a", "b"] },
    { type: "loop" },
    { type: "repetition" },
  ],
});

const team = () =>
  teamOf(
    [
      chatAgent("a", [calling("t", { q: 1 }), calling("declare_complete", { nextAgent: "b" })], { tools: [tool("t")] }),
      chatAgent("b", [{ text: "Over to you.", reasoning: "Hm.", usage: [9, 3] }, calling("transfer_to_a")], {
        handoffs: ["a"],
      }),
    ],
    policy,
    { requireCompletion: true },
  );

const states = [];
for await (const event of team().runStream({ task: "Go" })) {
  if (event.type === "turn") states.push(throughJson(event.state()));
  if (event.type === "result") states.push(throughJson(event.result.state));
}

const fixtures = (folder, ending) =>
  readdirSync(new URL(`../../fixtures/${folder}`, import.meta.url))
    .filter((file) => file.endsWith(ending))
    .map((file) => fixture(`${folder}/${file}`));
const recordings = [
  ...fixtures("formats", ".json").flatMap((text) => Object.values(JSON.parse(text))),
  states.at(-1).messages,
  { instance_id: "x", resolved: true, trajectory: [{ thought: "Look.", action: "ls", observation: "a.py" }] },
  [{ id: "x", outcome: "success", messages: [{ role: "user", content: "Go", timestamp: "2025-01-02T03:04:05Z" }] }],
];
const delta = {
  content: [{ text: "<think>a</think>b", thinking: [{ text: "c" }] }],
  reasoning_details: [{ type: "reasoning.text", text: "d", index: 0 }],
  tool_calls: [{ id: "1", function: { name: "t", arguments: "{}" }, extra_content: { signature: "e" } }],
};
const streams = [
  ...fixtures("wire", ".sse").map((text) => text.match(/(?<=^data: )\{.*/gm).map((json) => JSON.parse(json))),
  [{ choices: [{ delta }] }, { choices: [{ delta, finish_reason: "stop" }], usage: { total_tokens: 9, cost: 1 } }],
  [{ choices: [{ message: delta }], error: { message: "f", code: 429, metadata: { raw: "g" } } }],
];

/** What `read` answers, or nothing if it refuses in the one way that it may. */
async function unlessRefused(read) {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof HaltwiseError)) throw error;
  }
}

function recording(mutate) {
  const whole = mutate.pick(recordings);
  return mutate.value(mutate.below(4) ? whole : mutate.part([whole]), mutate.pick(recordings));
}

/** A monitor accepts whatever `toMessages` returns. */
export async function messages(mutate) {
  const [input, source] = [recording(mutate), mutate.pick(["ada", undefined])];
  const read = await unlessRefused(() => toMessages(input, { source }));
  if (read) policy.start().check(read);
  return read;
}

/** Whatever `readRuns` returns can be replayed. */
export async function runs(mutate) {
  const value = recording(mutate);
  const lines = [value].flat().map((item) => JSON.stringify(item));
  const text = mutate.text(mutate.pick([JSON.stringify(value), JSON.stringify(value, null, 1), lines.join("\n")]));
  const input = mutate.pick([text, Buffer.from(text), Buffer.from(`\ufeff${text}`, "utf16le")]);
  const read = await unlessRefused(() => readRuns(input));
  if (read) await replay(policy, read);
  return read;
}

/** A monitor accepts whatever a stream yields, and where the reads fall changes nothing. */
export async function stream(mutate) {
  const chunks = [mutate.value(mutate.pick(streams), mutate.pick(streams))].flat().map((item) => JSON.stringify(item));
  const events = [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
  const body = Buffer.from(mutate.text(mutate.below(8) ? events : (chunks[0] ?? "")));
  const cuts = [0, ...Array.from({ length: 6 }, () => mutate.below(body.length)).sort((a, b) => a - b)];
  const outcomes = [];
  for (const reads of [[body], cuts.map((cut, index) => body.subarray(cut, cuts[index + 1]))]) {
    const { error, deltas, messages, said, step } = await ask(replaying(reads, { maxRetries: 0 }));
    if (error && !(error instanceof HaltwiseError)) throw error;
    const monitor = policy.start();
    for (const delta of deltas) monitor.delta(delta);
    monitor.check(messages);
    outcomes.push({ code: error?.code, said, content: step?.content, usage: step?.usage });
  }
  assert.deepEqual(outcomes[1], outcomes[0]);
  return !outcomes[0].code;
}

/** A state is refused, or else the run ends without a stray error and in a state that opens again. */
export async function resume(mutate) {
  const options = { resume: mutate.value(mutate.pick(states)), task: mutate.pick(["More", undefined]) };
  const result = await unlessRefused(() => team().run(options));
  if (result?.error && !(result.error instanceof HaltwiseError)) throw result.error;
  return result && team().run({ resume: throughJson(result.state) });
}

const fail = () => assert.fail("read");
const EXOTIC = [
  (part) => new Map([[part, part]]),
  (part) => new Set([part]),
  (part) => new Error("failed", { cause: part }),
  (part) => Object.assign(Object.create(null), { part }),
  (part) => ({ toJSON: () => part }),
  (part) => ({ valueOf: () => part }),
  (part, mutate) => new Proxy(Object(part), { [mutate.pick(["get", "has", "ownKeys", "getPrototypeOf"])]: fail }),
  (part) => new Proxy([], { get: () => part }),
  (part) => Object.defineProperty(() => {}, "name", { value: part }),
  (_, mutate) => mutate.pick([1n, Number.NaN, Symbol("s"), undefined, /a/, new Date(Number.NaN), new Uint16Array(2)]),
  (part) => ({
    get part() {
      throw part;
    },
  }),
];

/** Any value becomes JSON text, and plain data becomes the text that `JSON.stringify` gives. */
export async function stringify(mutate) {
  const root = [recording(mutate)];
  assert.equal(write(root), JSON.stringify(root));
  const parts = Array.from({ length: 4 }, () => mutate.part(root));
  for (const holder of parts) {
    const wrap = (part) => mutate.pick(EXOTIC)(part, mutate);
    const part = mutate.pick(parts);
    holder[mutate.pick([0, ...Object.keys(holder)])] = mutate.pick([part, wrap(part), wrap(wrap(part))]);
  }
  const text = await unlessRefused(() => write(root));
  return text && JSON.parse(text);
}
