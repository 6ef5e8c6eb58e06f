/** Whether memory stays flat over a long run and over many short ones. Needs `node --expose-gc`. */

import * as haltwise from "haltwise";
import { figure, memory, table } from "./measure.js";

const policy = new haltwise.MaxStepTermination(1e15).or(
  new haltwise.MarkerTermination("DONE"),
  new haltwise.LoopTermination(),
  new haltwise.TimeoutTermination(1e6),
);
const say = (index) => ({ source: `agent ${index}`, content: `Finding number ${index}.` });
const team = new haltwise.RoundRobinTeam({
  agents: [{ name: "ada", reply: () => "DONE" }],
  terminationCondition: policy,
});

/** Calls `work` with ranges of indexes, and takes the memory after 1,000 and after `count`. */
async function row(name, count, work) {
  await work(0, 1000);
  const early = await memory();
  const start = performance.now();
  await work(1000, count);
  const each = ((performance.now() - start) * 1000) / (count - 1000);
  return [`${count.toLocaleString("en")} ${name}`, early, await memory(), `${figure(each)} µs`];
}

const monitor = policy.start();
table(
  ["Engine + heap", "After 1,000", "After all", "Each"],
  await row("runs in a synchronous loop, never ended", 100_000, (from, to) => {
    for (let index = from; index < to; index++) policy.start().check(say(index));
  }),
  await row("runs of a team, each awaited", 100_000, async (from, to) => {
    for (let index = from; index < to; index++) await team.run({ task: "Go" });
  }),
  await row("messages in one run", 1_000_000, (from, to) => {
    for (let index = from; index < to; index++) monitor.check(say(index));
  }),
);
