/** `state()` on the events of a run. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ChatAgent, MarkerTermination, TextMessageTermination, TimeoutTermination } from "haltwise";
import { total } from "../support/call.js";
import { crossings } from "../support/crossings.js";
import { steps } from "../support/endings.js";
import { seeded } from "../support/random.js";
import { gate } from "../support/runtime.js";
import {
  agent,
  calling,
  chatAgent,
  contents,
  never,
  speakers,
  teamOf,
  throughJson,
  tool,
  toolResults,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

const countCrossings = () => [...crossings.values()].reduce((sum, count) => sum + count, 0);

/** The state at the first event that passes the test. The run is then cancelled. */
async function saveAt(team, isWanted, options) {
  let state;
  await watch(
    team,
    (event, monitor) => {
      if (state || !isWanted(event)) return;
      state = throughJson(event.state());
      monitor.cancel();
    },
    options,
  );
  return state;
}

describe("a state that is saved", () => {
  test("at the start holds the task", async () => {
    const team = teamOf([agent("a", "Hi")], steps(1));
    const result = await team.run({ resume: await saveAt(team, ({ type }) => type === "start") });
    assert.deepEqual([contents(result), result.answer], [["Go", "Hi"], "Hi"]);
  });

  test("at a turn's last message goes on with the next agent", async () => {
    const team = teamOf([chatAgent("a", ["One"]), agent("b", "Two")], steps(2));
    const resume = await saveAt(team, ({ message }) => message?.source === "a");
    assert.deepEqual(speakers(await team.run({ resume })), ["user", "a", "b"]);
  });

  test("in mid-stream keeps the text so far, and what it cost", async () => {
    const a = chatAgent("a", [
      { text: "Half", hang: true },
      { text: "The rest", usage: [10, 2] },
    ]);
    const team = teamOf([a], new TextMessageTermination({ source: "a" }));
    const resume = await saveAt(team, ({ type }) => type === "delta");
    const { messages, usage, stop } = await team.run({ resume });
    assert.deepEqual(messages.slice(0, 2), resume.messages);
    assert.deepEqual([messages[1].content, messages[1].partial, stop.causes[0].messageIndex], ["Half", true, 2]);
    assert.ok(usage.inputTokens > 10 && usage.outputTokens > 2);
  });

  test("while a tool runs has the results that are in, and says that the other may have taken effect", async () => {
    let latest;
    const saved = gate();
    const pay = tool("pay", () => setImmediate(() => saved.open(latest.state())) && never());
    const a = chatAgent("a", [{ calls: [["look"], ["pay"]] }, "Unsure"], { tools: [tool("look"), pay] });
    const team = teamOf([a], steps(2));
    await watch(team, (event, monitor) => {
      latest = event;
      saved.then(() => monitor.cancel());
    });
    const [looked, paid] = toolResults(await team.run({ resume: await saved }));
    assert.deepEqual([looked.content, paid.isError, pay.runs.length], ["ok", true, 1]);
    assert.match(paid.content, /may have taken effect/);
  });

  test("at a call that needs approval still asks for it, even at the last step allowed", async () => {
    const pay = { ...tool("pay"), needsApproval: async () => true };
    const team = teamOf([chatAgent("a", [calling("pay")], { tools: [pay] })], steps(1));
    const result = await team.run({ resume: await saveAt(team, ({ message }) => message?.calls) });
    assert.deepEqual([verdict(result), result.approvals.length], [["handoff", "approval"], 1]);
  });

  test("during a pause has its clocks running again", async () => {
    const { parent, pass } = virtualTime();
    const pausing = (_, { monitor, delta }) => monitor.pause() ?? delta("Wait") ?? never();
    const team = teamOf([agent("a", pausing, () => pass(20) ?? "Late")], new TimeoutTermination(10).or(steps(5)));
    const resume = await saveAt(team, ({ type }) => type === "delta", { task: "Go", parent });
    assert.deepEqual(verdict(await team.run({ resume, parent })), ["limit", "timeout"]);
  });
});

test("saving at any event and resuming runs no tool twice, and refunds nothing", async () => {
  const seen = { saves: 0, inner: 0, approvals: 0, unfinished: 0 };
  for (let seed = 1; seed <= 8; seed++) {
    const random = seeded(seed);
    const pick = (items) => items[Math.floor(random() * items.length)];
    /** What has happened outside the run. Every call that a model makes has a serial number of its own. */
    let world = { ran: [], denied: [] };
    let serial = 0;
    const execute = async ({ serial }) => {
      world.ran.push(serial);
      if (random() < 0.3) await new Promise(setImmediate);
    };
    const tools = [
      { name: "look", execute },
      { name: "pay", execute, needsApproval: () => random() < 0.7 },
    ];
    const llm = {
      async *stream({ agent: source }) {
        yield { source, text: "So" };
        const calls = Array.from({ length: pick([0, 1, 1, 2]) }, () => {
          return { id: `call-${++serial}`, name: pick(["look", "pay"]), arguments: { serial } };
        });
        const content = pick(["So on.", "So on.", "So.\nDONE"]);
        const step = calls.length > 0 ? { calls } : { content };
        yield { source, ...step, usage: { inputTokens: 100, outputTokens: 10 } };
      },
    };
    const member = (name) => new ChatAgent({ name, llm, tools });
    const innermost = teamOf([member("d")], steps(2), { name: "innermost" });
    const inner = teamOf([seed > 4 ? innermost : member("b"), member("c")], new MarkerTermination("DONE").or(steps(2)));
    const wrapped = { name: "wrapped", reply: (messages, context) => inner.reply(messages, context) };
    const team = teamOf([member("a"), [inner, wrapped, member("e")][seed % 3]], steps(5));

    /** Runs to the end, and decides each call as it comes up. */
    async function finish(options, onEvent = () => {}) {
      for (let result = await watch(team, onEvent, options); ; ) {
        if (result.approvals.length === 0) return result;
        const { id, arguments: args } = pick(result.approvals);
        const decision = random() < 0.7;
        if (!decision) world.denied.push(args.serial);
        result = await watch(team, onEvent, { resume: throughJson(result.state), decisions: { [id]: decision } });
      }
    }

    // A reload loses all that came after the latest save, which is any time before the next event is dealt with.
    const saves = [];
    await finish({ task: "Go" }, (event, monitor) => {
      if (saves.length > 0) saves.at(-1).ran = [...world.ran];
      saves.push({ state: throughJson(event.state()), ran: [...world.ran], spent: total(monitor.usage) });
    });
    assert.deepEqual(
      world.ran.filter((call) => world.denied.includes(call)),
      [],
    );

    for (const [index, { state, ran, spent }] of saves.entries()) {
      const where = `seed ${seed}, event ${index}`;
      const { usage } = await team.run({ resume: state, signal: AbortSignal.abort() });
      assert.ok(total(usage) >= spent, where);
      world = { ran, denied: [] };
      const result = await finish({ resume: state });
      assert.equal(new Set(world.ran).size, world.ran.length, where);
      assert.deepEqual(verdict(result), ["limit", "maxSteps"], where);
      const ids = (key) =>
        result.messages
          .flatMap((message) => message[key] ?? [])
          .map(({ id }) => id)
          .sort();
      assert.deepEqual(ids("results"), ids("calls"), where);
      seen.saves++;
      seen.inner += state.inner.length;
      seen.approvals += state.approvals.length;
      seen.unfinished += state.unseen;
    }
  }
  for (const [what, count] of Object.entries(seen)) assert.ok(count > 10, `${count} ${what}`);
});

describe("the work of", () => {
  /** Messages that count how often they are read. */
  function watched(length) {
    const reads = { count: 0 };
    const data = {
      toJSON: () => ++reads.count,
    };
    return { reads, history: Array.from({ length }, () => ({ source: "user", content: "Hello", data })) };
  }

  test("a delta is one call on the engine, and saves nothing, however long the chat", async () => {
    for (const length of [10, 1000]) {
      const work = async (words) => {
        const [{ reads, history }, before] = [watched(length), countCrossings()];
        const team = teamOf([chatAgent("a", [" word".repeat(words)])], steps(1));
        await watch(team, () => {}, { history, task: "Go" });
        return [countCrossings() - before, reads.count];
      };
      await work(1);
      const [few, many] = [await work(100), await work(300)];
      assert.deepEqual([many[0] - few[0], many[1] - few[1]], [200, 0]);
    }
  });

  for (const [how, play] of [
    ["run", (team) => team.run({ task: "Go" })],
    ["runStream", (team) => watch(team, () => {})],
  ]) {
    test(`a tool step in ${how} is at most 10 calls on the engine`, async (t) => {
      const count = async (max) => {
        const a = chatAgent("a", [calling("search")], { tools: [tool("search")] });
        const before = countCrossings();
        await play(teamOf([a], steps(max).or(new TimeoutTermination(600), new MarkerTermination("DONE"))));
        return countCrossings() - before;
      };
      await count(1);
      const each = ((await count(60)) - (await count(10))) / 50;
      t.diagnostic(`${each} calls`);
      assert.ok(each >= 3 && each <= 10, `${each}`);
    });
  }
});
