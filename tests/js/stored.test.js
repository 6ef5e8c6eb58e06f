/** What each release stored opens whole, and carries on where it was. The fixtures are never edited. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { CompletionTracker, RoundRobinTeam, TerminationCondition } from "haltwise";
import { chatAgent, teamOf, tool } from "../support/team.js";

const fixtures = new URL("../fixtures/stored/", import.meta.url);
const functions = {
  count(messages, state) {
    state.seen += messages.length;
    return state.seen >= state.most;
  },
};
const load = (policy) => TerminationCondition.fromJSON(policy, { functions });
const firedOn = (stop) => stop?.causes.map(({ condition }) => condition) ?? [];
const figures = ({ condition, fired, limit, observed, children }) => ({
  condition,
  fired,
  limit,
  observed,
  children: children?.map(figures),
});

test("there are fixtures", () => assert.deepEqual(readdirSync(fixtures), ["1", "2"]));

for (const version of readdirSync(fixtures)) {
  const read = (name) => JSON.parse(readFileSync(new URL(`${version}/${name}.json`, fixtures), "utf8"));

  describe(`version ${version}`, () => {
    test("a policy with every condition and option", () => {
      assert.deepEqual(load(read("policy")).toJSON(), read("policy"));
    });

    const { snapshot, usage, status, sequels } = read("monitor");
    const resume = (clock = () => 0) => load(read("policy")).start({ snapshot, clock });

    test("a monitor in mid-response has its figures", () => {
      assert.equal(resume().stop, null);
      // Version 1 kept the cost apart from the usage, where only the cost condition's figure showed it.
      const cost = status.children.find(({ condition }) => condition === "cost").observed;
      assert.deepEqual(resume().usage, { cost, ...usage });
      assert.deepEqual(figures(resume().status()), figures(status));
    });

    for (const { name, events, fires } of sequels) {
      test(`a monitor remembers ${name}`, () => {
        let now = 0;
        const monitor = resume(() => now);
        for (const [method, argument] of events) {
          assert.equal(monitor.stop, null);
          if (method === "wait") now += argument;
          else monitor[method](argument);
        }
        assert.deepEqual(firedOn(monitor.stop), fires);
      });
    }

    test("a tracker", () => {
      const { snapshot, signals } = read("tracker");
      assert.deepEqual(new CompletionTracker({ snapshot }).getAllCompletions(), signals);
    });

    test("a team's run stays stopped, and goes on under a higher limit", async () => {
      const { state, stop, usage, nextSpeaker } = read("run");
      const agents = ["ada", "bob"].map((name) => ({ name, reply: () => "More." }));
      const run = (max) =>
        new RoundRobinTeam({ agents, terminationCondition: load({ type: "maxSteps", max }) }).run({ resume: state });

      const same = await run(stop.causes[0].limit);
      assert.deepEqual(
        [same.messages, same.stop, same.usage, same.completions],
        [state.messages, stop, usage, state.completions],
      );
      const { messages } = await run(stop.causes[0].limit + 1);
      assert.deepEqual(
        messages.slice(state.messages.length).map(({ source }) => source),
        [nextSpeaker],
      );
    });

    // Version 1 had no approvals.
    if (version === "1") return;

    test("a call that waits in an inner team still waits, and runs once when approved", async () => {
      const { state, approvals, usage } = read("approval");
      const [find, refund] = [tool("find"), { ...tool("refund"), needsApproval: true }];
      const clerk = chatAgent("clerk", [{ text: "Refunded.", usage: [5, 1] }], { tools: [find, refund] });
      const desk = teamOf([clerk], load({ type: "textMessage", source: "clerk" }), { name: "desk" });
      const team = teamOf([desk], load({ type: "maxSteps", max: 1 }));

      const same = await team.run({ resume: state });
      assert.deepEqual([same.approvals, same.usage, refund.runs], [approvals, usage, []]);
      const result = await team.run({ resume: state, decisions: { [approvals[0].id]: true } });
      assert.deepEqual([result.answer, find.runs, refund.runs], ["Refunded.", [], [{ dollars: 50 }]]);
      assert.equal(result.usage.inputTokens, usage.inputTokens + 5);
    });
  });
}
