/**
 * One table of scenarios, in which a plain loop, a team and every adapter get the same stop, usage and order of events.
 * All replies are scripted.
 */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as h from "haltwise";
import { record } from "haltwise/record";
import { HOSTS } from "../support/frameworks.js";
import { assertReplaysAlike } from "../support/recorded.js";
import { SCENARIOS } from "../support/scenarios.js";

const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;

/** What every host must agree on. Deltas depend on streaming, and estimates on the form of the request. */
function outline({ type, messages, ending, usage, feedback, stop }) {
  if (type === "messages")
    return messages.flatMap(({ calls, results }) => (calls ?? results)?.map(({ id }) => id) ?? "text");
  if (type === "call-end") return `${ending} ${usage.estimated ? "" : [usage.inputTokens, usage.outputTokens]}`;
  return type === "delta" || type === "warning" ? [] : `${type} ${feedback ?? stop?.outcome ?? ""}`;
}

/** Runs a row in a host, checks what the row expects, and returns the events. */
async function play(host, row) {
  const live = { log: [] };
  const { policy, tools, onStart, expect, check, hasDeadline = true, mayThrow, replays = true, ...rest } = row(live);
  const { verify, maxRejections, budgets, pricing } = rest;
  const timersBefore = timers();
  const deadline = new h.TimeoutTermination(600);
  const events = [];
  const bounded = hasDeadline ? (policy?.or(deadline) ?? deadline) : policy;
  const outcome = await host.run({
    task: "Find the answer.",
    history: [],
    ...rest,
    policy: bounded,
    tools: { search: ({ page }) => `page ${page}`, ...tools },
    settings: {
      ...{ verify, maxRejections, budgets, pricing },
      onStart(monitor) {
        live.monitor = monitor;
        live.recording = record(monitor);
        monitor.subscribe((event) => events.push(event));
        onStart?.(monitor);
      },
    },
  });
  const { spent, held } = (await budgets?.[0].read()) ?? {};
  const { requests, messages, error } = outcome;
  const { stop, usage } = live.monitor;
  if (expect.error) assert.match(error.message, expect.error);
  else if (!mayThrow) assert.ifError(error);

  const results = messages.flatMap(({ results }) => results ?? []);
  const rejections = new Set(events.flatMap(({ feedback }) => feedback ?? []));
  const found = {
    ends: [stop?.outcome, stop?.causes[0].condition].slice(0, expect.ends.length),
    calls: requests.length,
    usage: usage.estimated ? "estimated" : [usage.inputTokens, usage.outputTokens],
    estimated: usage.estimated,
    answer: messages.findLast(({ content }) => !rejections.has(content))?.content,
    results: results.map(({ content }) => content),
    told: requests.map(({ prompt }) => [...rejections].filter((words) => prompt.includes(words)).join()),
    aborted: requests.at(-1)?.signal.aborted,
    error: expect.error,
    spent,
  };
  assert.deepEqual(Object.fromEntries(Object.keys(expect).map((key) => [key, found[key]])), expect);
  const ids = (list) => list.map(({ id }) => id);
  assert.deepEqual(ids(results), ids(messages.flatMap(({ calls }) => calls ?? [])), "every call has its result");
  assert.equal(timers(), timersBefore, "no timer is left");
  if (held) assert.deepEqual(held, { calls: 0, tokens: 0, cost: 0 }, "no hold is left");
  check?.({ ...outcome, spent });
  if (replays) assert.ok(!assertReplaysAlike(outcome.policy ?? bounded, await live.recording, stop, usage).cut);
  return events.flatMap(outline);
}

for (const [title, row] of Object.entries(SCENARIOS)) {
  describe(title, () => {
    const { needs, countsByEstimate } = row({});
    let first;
    for (const [name, host] of Object.entries(HOSTS)) {
      if (needs && !host.can.includes(needs)) continue;
      test(name, async () => {
        const events = await play(host, row);
        first ??= events;
        // Each host's request has a size of its own, so only the shorter run's steps can be compared.
        const steps = (list) => (countsByEstimate ? [...list.slice(0, 9), list.at(-1)] : list);
        assert.deepEqual(steps(events), steps(first), "the events are those of the plain loop");
      });
    }
  });
}
