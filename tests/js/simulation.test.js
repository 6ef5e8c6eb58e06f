/** Many runs at once, with overlapping calls, cuts, failures, children, parking and snapshots, on seeded dice. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as haltwise from "haltwise";
import { tokens, total } from "../support/call.js";
import { parkAll } from "../support/crossings.js";
import { stored } from "../support/monitor.js";
import { seeded } from "../support/random.js";

const PRICES = { small: { input: 1000, output: 3000 } };
const sum = (items, figure) => items.reduce((all, item) => all + figure(item), 0);
const settle = () => new Promise(setImmediate);

/** Plays one world, and returns it once every run inside the outermost has ended. */
async function simulate(seed, limit) {
  const random = seeded(seed);
  const below = (count) => Math.floor(random() * count);
  const pick = (items) => items[below(items.length)];
  let now = 0;
  const runs = [];
  const calls = [];

  /** Each call's charges: the one of its `call-end`, and then any correction. */
  const adopt = (monitor, policy, parent) => {
    const run = { monitor, policy, parent, endings: new Map(), started: 0, heard: 0 };
    monitor.subscribe((event) => {
      if (event.type === "call-start") run.started++;
      if (event.type === "call-end") run.endings.set(event.call, (run.endings.get(event.call) ?? 0) + 1);
      if (event.usage) run.heard += total(event.usage);
    });
    runs.push(run);
    return run;
  };
  const outermost = adopt(tokens(limit).start({ clock: () => now, pricing: PRICES }), tokens(limit));
  const policies = () => [
    tokens(500 + below(5000)),
    new haltwise.TimeoutTermination(1 + below(20)),
    new haltwise.IdleTermination(2 + below(5)).or(new haltwise.MaxStepTermination(1 + below(4))),
    new haltwise.CostTermination(1 + below(5)),
  ];
  const inner = () => pick(runs.slice(1)) ?? outermost;
  const take = () => calls.splice(below(calls.length), 1)[0];

  const start = () => {
    const [parent, policy] = [below(2) ? outermost : pick(runs), pick(policies())];
    adopt(parent.monitor.child(policy), policy, parent);
  };
  const begin = () => {
    const [run, inputTokens] = [inner(), 10 + below(300)];
    const request = { source: pick(["a", "b"]), model: "small", inputTokens, maxOutputTokens: 1 + below(200) };
    void run.monitor.beginCall(request).then((call) => call && calls.push({ run, call, inputTokens, streamed: 0 }));
  };
  const stream = () => {
    const open = pick(calls);
    // The provider honours the cap. Each of these pieces is estimated at a little under one token.
    if (open && open.streamed++ < open.call.maxOutputTokens) open.call.delta(" word");
  };
  const finish = async (open = take()) => {
    if (!open) return;
    const { call, inputTokens, streamed } = open;
    const usage = { inputTokens, outputTokens: Math.min(streamed + below(200), call.maxOutputTokens) };
    const toolCalls = [{ id: "1", name: "search", arguments: {} }];
    const step = await call.end(
      below(2) ? { source: "a", content: "More.", usage } : { source: "a", calls: toolCalls, usage },
    );
    if (below(4)) await step.end({ source: "a", results: [{ id: "1", name: "search", content: "" }] });
  };
  const save = () => {
    const { monitor, policy } = pick(runs);
    const resumed = policy.start({ snapshot: stored(monitor.snapshot()), clock: () => now });
    assert.equal(total(resumed.usage), total(monitor.usage), `seed ${seed}`);
  };
  const stopOne = (how) => () => runs.length > 1 && inner().monitor[how]();
  const moves = [start, start, begin, begin, begin, begin, stream, stream, stream, finish, finish, finish];
  moves.push(
    () => take()?.call.fail(),
    () => {
      now += random();
    },
    stopOne("cancel"),
    stopOne("end"),
    save,
    parkAll,
  );

  for (let move = 0; move < 300; move++) {
    await pick(moves)();
    await settle();
    assert.ok(total(outermost.monitor.usage) <= limit, `seed ${seed}: the limit holds`);
  }
  for (const { monitor } of runs.slice(1)) monitor.end();
  await settle();
  while (calls.length > 0) await (below(2) ? finish() : take().call.fail());
  return runs;
}

test("each call is charged once, everywhere, and no hold is left", async () => {
  let [charged, cut] = [0, 0];
  for (let seed = 1; seed <= 25; seed++) {
    const limit = 50_000;
    const runs = await simulate(seed, limit);
    for (const { monitor, endings, started, heard } of runs) {
      const { usage } = monitor;
      assert.ok([...endings.values()].every((count) => count === 1) && endings.size <= started, `seed ${seed}`);
      assert.ok(
        Math.abs((usage.cost ?? 0) - usage.inputTokens / 1000 - (3 * usage.outputTokens) / 1000) < 1e-6,
        `seed ${seed}`,
      );
      assert.equal(heard, total(usage), `seed ${seed}: events add up to the usage`);
      charged += endings.size;
      cut += Number(usage.estimated === true);
    }
    const [outermost] = runs;
    const children = runs.filter(({ parent }) => parent === outermost);
    const spent = total(outermost.monitor.usage);
    if (outermost.started === 0)
      assert.equal(
        spent,
        sum(children, ({ monitor }) => total(monitor.usage)),
        `seed ${seed}`,
      );
    const last = await outermost.monitor.beginCall({ inputTokens: 0 });
    assert.equal(last.maxOutputTokens, limit - spent, `seed ${seed}: all that is left is free`);
  }
  assert.ok(charged > 300 && cut > 30, `${charged} calls were charged, and ${cut} runs had one cut`);
});

test("a tight limit holds throughout", async () => {
  let refused = 0;
  for (let seed = 100; seed < 115; seed++) {
    const [{ monitor }] = await simulate(seed, 2000);
    assert.ok(total(monitor.usage) <= 2000, `seed ${seed}`);
    refused += Number(monitor.stop?.outcome === "limit");
  }
  assert.ok(refused >= 5, `only ${refused} worlds reached the limit`);
});

test("thousands of open calls keep their holds, settings and events while they are parked", async () => {
  const parent = tokens(3000 * 20 + 7).start({ pricing: PRICES });
  let ended = 0;
  const onStart = (monitor) =>
    monitor.subscribe(({ type }) => {
      ended += Number(type === "call-end");
    });
  const request = { model: "small", inputTokens: 10, maxOutputTokens: 10 };
  const calls = await Promise.all(
    Array.from({ length: 3000 }, () => parent.child(undefined, { onStart }).beginCall(request)),
  );
  parkAll();
  assert.equal((await parent.beginCall({ inputTokens: 0, maxOutputTokens: 7 })).maxOutputTokens, 7);
  for (const call of calls) await call.end({ source: "a", content: "", usage: { inputTokens: 10, outputTokens: 5 } });
  assert.deepEqual([total(parent.usage), Math.round(parent.usage.cost), ended], [45_000, 75, 3000]);
});
