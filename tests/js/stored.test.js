/** What each release stored opens whole, and carries on where it was. The fixtures are never edited. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { CompletionTracker, RoundRobinTeam, TerminationCondition } from "haltwise";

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

test("there are fixtures", () => assert.ok(readdirSync(fixtures).includes("1")));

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
  });
}
