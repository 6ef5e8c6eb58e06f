import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  CompletionTermination,
  CostTermination,
  FunctionalTermination,
  HandoffTermination,
  LoopTermination,
  MarkerTermination,
  MaxMessageTermination,
  MaxToolCallTermination,
  TextMentionTermination,
  TimeoutTermination,
  TokenUsageTermination,
  ToolErrorTermination,
} from "haltwise";
import { resume, steps } from "../support/endings.js";
import { seeded } from "../support/random.js";
import {
  agent,
  assertAllAnswered,
  calling,
  chatAgent,
  contents,
  person,
  run,
  speakers,
  teamOf,
  throughJson,
  tool,
  verdict,
  virtualTime,
  watch,
} from "../support/team.js";

describe("resuming", () => {
  test("after 3 of 5 steps takes 2 more, and half of an `and` stays met", async () => {
    const agents = [agent("a", "READY", "more"), agent("b", "more")];
    const team = teamOf(agents, steps(5).and(new TextMentionTermination("READY")));
    const first = await watch(
      team,
      ({ type }, monitor) => type === "message" && agents[0].turns[1] && monitor.cancel(),
    );
    assert.deepEqual(speakers(first), ["user", "a", "b", "a"]);
    const second = await resume(team, first);
    assert.deepEqual(speakers(second).slice(4), ["b", "a"]);
    assert.deepEqual(verdict(second), ["completed", "maxSteps", "textMention"]);
    assert.deepEqual(second.messages.slice(0, 4), first.messages);
    assert.equal(new Set(second.messages.map(({ id }) => id)).size, 6);
  });

  test("after Stop gives the turn back to the agent that was cut, with its partial text", async () => {
    const a = chatAgent("a", [{ text: "Half", hang: true }, "The rest"]);
    const team = teamOf([a, agent("b", "b")], steps(3));
    const first = await watch(team, ({ type }, monitor) => type === "delta" && monitor.cancel());
    assert.deepEqual(contents(await resume(team, first)), ["Go", "Half", "The rest", "b"]);
  });

  test("after an error tries the turn again", async () => {
    const team = teamOf([agent("a", () => Promise.reject(new Error("Offline")), "Back"), agent("b", "b")], steps(1));
    const second = await resume(team, await team.run({ task: "Go" }));
    assert.deepEqual([contents(second), "error" in second], [["Go", "Back"], false]);
  });

  test("at a limit takes no turn until the limit is higher", async () => {
    const a = chatAgent("a", [{ text: "More", usage: [10, 5] }]);
    const first = await run([a], steps(2));
    const again = await resume(teamOf([a], steps(2)), first);
    assert.deepEqual([verdict(again), again.answer, a.requests.length], [["limit", "maxSteps"], "More", 2]);
    const higher = await resume(teamOf([a], steps(3)), again);
    assert.deepEqual([a.requests.length, higher.usage.inputTokens], [3, 30]);
  });

  test("a finished run stays finished, but a follow-up goes on with the budget that is left", async () => {
    const a = agent("a", "It is 42.\nDONE", "Thanks!");
    const team = teamOf([a], new MarkerTermination("DONE").or(steps(3)));
    const first = await team.run({ task: "Go" });
    assert.deepEqual((await resume(team, first)).stop, first.stop);
    const second = await resume(team, first, { task: "Why?" });
    assert.deepEqual(contents(second).slice(2), ["Why?", "Thanks!", "Thanks!"]);
    assert.deepEqual([verdict(second), second.answer], [["limit", "maxSteps"], "Thanks!"]);
    await resume(team, second, { task: "Please?" });
    assert.equal(a.turns.length, 3);
  });

  test("a handoff is answered by a task that hands back", async () => {
    const a = chatAgent("a", [calling("transfer_to_user"), "Booked.\nDONE"], { handoffs: ["user"] });
    const team = teamOf([a, agent("b", "b")], new HandoffTermination("user").or(new MarkerTermination("DONE")));
    const first = await team.run({ task: "Book a flight" });
    assert.equal(first.stop.outcome, "handoff");
    const second = await resume(team, first, {
      task: { type: "handoff", source: "user", target: "a", content: "Oslo" },
    });
    assert.deepEqual([second.stop.outcome, second.answer], ["completed", "Booked."]);
  });

  test("carries the time that was spent, and not the time in between", async () => {
    const { parent, pass } = virtualTime();
    const team = (max) => teamOf([agent("a", () => pass(10) ?? "More")], new TimeoutTermination(45).or(steps(max)));
    const first = await team(2).run({ task: "Go", parent });
    pass(1000);
    const second = await resume(team(99), first, { parent });
    assert.deepEqual([verdict(second), second.messages.length], [["limit", "timeout"], 6]);
  });

  test("a missing declaration stays a failure, until a new task", async () => {
    const a = chatAgent("a", ["Prose", "Prose", calling("declare_complete")]);
    const team = teamOf([a], new CompletionTermination(), { requireCompletion: true });
    const first = await team.run({ task: "Go" });
    assert.equal((await resume(team, first)).stop.outcome, "failed");
    assert.equal((await resume(team, first, { task: "Declare it" })).stop.outcome, "completed");
  });

  test("leaves the state as it was, so it can be used twice", async () => {
    const a = agent("a", (_, { complete }) => complete() ?? "More");
    const { state } = await run([a], steps(1));
    const before = throughJson(state);
    for (const max of [2, 3])
      assert.equal((await teamOf([a], steps(max)).run({ resume: state })).completions.length, max);
    assert.deepEqual(state, before);
  });
});

describe("a state is refused by name if it", () => {
  const agents = [agent("a", "one")];
  for (const [what, spoil, code, path] of [
    ["is null", () => null, "invalid_snapshot", "resume"],
    ["is still text", JSON.stringify, "invalid_snapshot", "resume"],
    ["is a monitor's snapshot", () => steps(1).start().snapshot(), "invalid_snapshot", "resume.messages"],
    ["is newer", (state) => ({ ...state, version: 99 }), "snapshot_version", "resume.version"],
    ["has a bad message", (state) => ({ ...state, messages: [{}] }), "invalid_snapshot", "resume.messages[0].source"],
  ]) {
    test(what, async () => {
      const { state } = await run(agents, steps(1));
      await assert.rejects(teamOf(agents, steps(1)).run({ resume: spoil(state) }), { code, path });
    });
  }

  test("has lost or spoilt any of its parts", async () => {
    const { state } = await run(agents, steps(1));
    for (const key of Object.keys(state)) {
      for (const value of [undefined, null, "text", -1, {}, [7]]) {
        const resumed = teamOf(agents, steps(1)).run({ resume: { ...state, [key]: value } });
        await assert.rejects(resumed, { code: "invalid_snapshot", path: /^resume/ }, `${key} as ${value}`);
      }
    }
  });

  test("is another policy's or another team's", async () => {
    const first = await run(agents, steps(1));
    const mismatch = (path) => ({ code: "snapshot_mismatch", path });
    await assert.rejects(resume(teamOf(agents, new MaxMessageTermination(1)), first), mismatch(/^resume.monitor/));
    await assert.rejects(resume(teamOf([agent("z", "z")], steps(1)), first), mismatch(/^resume.turns/));
  });
});

describe("random runs", () => {
  const NAMES = ["a", "b", "c"];
  const pickWith = (random) => (items) => items[Math.floor(random() * items.length)];

  /** A team whose members' replies depend on the seed and the length of the conversation alone. */
  function randomTeam(seed, { maxSteps = 25, wrapUp = true } = {}) {
    const pickAt = (place) => {
      const random = seeded(seed * 7919 + place * 104_729);
      random();
      return pickWith(random);
    };
    const pick = pickAt(-1);
    const script = ({ messages, agent: name }) => {
      const choose = pickAt(messages.length);
      const reply = choose([
        { text: `Point ${messages.length}` },
        { text: choose(["READY", "Thanks!", "", "That is all.\nDONE"]), reasoning: "Hm" },
        calling("search", { page: choose([1, 2, messages.length]) }),
        { text: "Looking", calls: [["search"], ["broken"]] },
        calling(`transfer_to_${choose(NAMES.filter((other) => other !== name))}`),
        calling("declare_complete", { outputSummary: "Summed up", nextAgent: choose([...NAMES, undefined]) }),
      ]);
      return { ...reply, usage: choose([undefined, [messages.length * 5, 10]]) };
    };
    const tools = [tool("search", ({ page }) => ({ page })), tool("broken", () => Promise.reject(new Error("No")))];
    const member = (name) => chatAgent(name, script, { tools, handoffs: NAMES, maxStepsPerTurn: 1000 });
    const leaf = () =>
      pick([
        new MaxMessageTermination(12, { includeAgentEvent: pick([true, false]) }),
        new MaxToolCallTermination(7),
        new TokenUsageTermination({ maxTotalTokens: 2000 }),
        new CostTermination(1, { prices: { scripted: { input: 500, output: 1000 } } }),
        new TextMentionTermination("READY"),
        new MarkerTermination("DONE"),
        new CompletionTermination({ agents: ["a", "b"] }),
        new ToolErrorTermination(2),
        new LoopTermination(),
        new FunctionalTermination(
          (batch, state) => {
            state.seen += batch.length;
            return state.seen > 30;
          },
          { state: { seen: 0 } },
        ),
      ]);
    const agents = [member("a"), member("b"), pick([member("c"), person("c", "Carry on")])];
    return teamOf(agents, steps(maxSteps).or(leaf(), leaf().and(leaf())), {
      requireCompletion: pick([false, { reminders: 2 }]),
      wrapUp: pick([false, true]) && wrapUp,
    });
  }

  /** A result, less what differs from run to run. */
  function essence({ messages, completions, stop, usage, answer, wrappedUp }) {
    const text = JSON.stringify({ messages, completions, stop, usage, answer, wrappedUp }, (key, value) =>
      key === "timestamp" || (key === "id" && !value.startsWith("call-")) ? undefined : value,
    );
    return JSON.parse(text);
  }

  test("saved at any turn and resumed, end as if they had never stopped", async () => {
    const outcomes = new Set();
    for (let seed = 1; seed <= 40; seed++) {
      const saves = [];
      const whole = await watch(randomTeam(seed), (event) => event.type === "turn" && saves.push(event.state));
      outcomes.add(whole.stop.outcome);
      for (const [turn, save] of saves.entries()) {
        const resumed = await resume(randomTeam(seed), { state: save() });
        assert.deepEqual(essence(resumed), essence(whole), `seed ${seed}, turn ${turn}`);
      }
    }
    assert.deepEqual([...outcomes].sort(), ["completed", "failed", "limit", "stuck"]);
  });

  /** Streams a run, and cancels it at the event whose place among all is `fraction` of the way through. */
  async function cancelled(team, fraction, options) {
    let events = 0;
    const whole = await watch(team, () => events++);
    let left = Math.floor(fraction * events);
    return { whole, cut: await watch(team, (_, monitor) => left-- === 0 && monitor.cancel(undefined, options)) };
  }

  test("stopped gracefully at any event and resumed, end as if they had never stopped", async () => {
    const random = seeded(1);
    for (let seed = 1; seed <= 60; seed++) {
      const team = randomTeam(seed, { wrapUp: false });
      const { whole, cut } = await cancelled(team, random(), { graceful: true });
      assert.deepEqual(essence(await resume(team, cut)), essence(whole), `seed ${seed}`);
    }
  });

  test("stopped at once at any event, have every call answered and can be resumed to an end", async () => {
    const random = seeded(2);
    for (let seed = 1; seed <= 60; seed++) {
      const team = randomTeam(seed);
      const { cut } = await cancelled(team, random());
      const resumed = await resume(team, cut);
      assertAllAnswered(resumed);
      assert.deepEqual(resumed.messages.slice(0, cut.messages.length), throughJson(cut.messages), `seed ${seed}`);
      assert.doesNotMatch(resumed.stop.outcome, /cancelled|error/, `seed ${seed}: ${resumed.stopReason}`);
    }
  });

  test("given one more step at a time, end as if they had had them all", async () => {
    for (let seed = 1; seed <= 20; seed++) {
      const team = (maxSteps) => randomTeam(seed, { maxSteps, wrapUp: false });
      let result = await team(1).run({ task: "Go" });
      for (let maxSteps = 2; maxSteps <= 15; maxSteps++) result = await resume(team(maxSteps), result);
      assert.deepEqual(essence(result), essence(await team(15).run({ task: "Go" })), `seed ${seed}`);
    }
  });
});
