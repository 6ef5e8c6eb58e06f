/** Plays the scenarios that scripts/record-autogen-runtime.py recorded. docs/reference/runtime.md lists the differences. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { DropMessage, RoutedAgent, SingleThreadedAgentRuntime } from "haltwise";
import { gate, settled } from "../support/runtime.js";

const { scenarios } = JSON.parse(readFileSync(new URL("../fixtures/runtime-autogen.json", import.meta.url), "utf8"));

/** Our log, where it is meant to differ from autogen-core's. */
const differences = {
  "a slow intervention holds the queue": [
    "intervention 0 sees publish 1",
    "opening",
    "a/default gets 1 from outside (#1)",
    "intervention 0 sees publish 2",
    "a/default gets 2 from outside (#2)",
  ],
  "two interventions replace one message": [
    "intervention 0 sees publish 1",
    "intervention 1 sees publish 2",
    "a/default gets 3 from outside (#1)",
  ],
  "an intervention returns nothing": ["intervention 0 sees publish 1", "a/default gets 1 from outside (#1)"],
  "waiting for idle after a drop": ["intervention 0 sees publish 1"],
  "a factory throws": ["b/default gets 1 from outside (#1)"],
  "stopping with a send in flight": ["a/default gets ask from outside (#1)", "ask is rejected", "restarting"],
  "a stopped handler publishes after a restart": [
    "a/default gets go from outside (#1)",
    "b/default gets go from outside (#1)",
  ],
  "an agent publishes to the default topic": [
    "a/x gets go from outside (#1)",
    "b/x gets go from outside (#1)",
    "a/default gets 1 from a/x (#1)",
    "b/default gets 1 from a/x (#1)",
  ],
  "starting twice, and stopping twice": [],
};

for (const [title, scenario] of Object.entries(scenarios)) {
  test(`${title}: ${title in differences ? "unlike" : "as in"} autogen-core`, async () => {
    assert.deepEqual(await play(scenario), differences[title] ?? scenario.log);
  });
}

test("each listed difference is one", () => {
  for (const [title, log] of Object.entries(differences)) assert.notDeepEqual(log, scenarios[title].log, title);
});

async function play({ agents, interventions = [], steps }) {
  const log = [];
  const opened = gate();
  const name = (id) => (id ? `${id.type}/${id.key}` : "outside");
  const fail = () => {
    throw new Error("scripted");
  };

  const send = (speaker, message, recipient) =>
    speaker.sendMessage(message, recipient).then(
      (answer) => log.push(`${message} is answered with ${answer ?? "nothing"}`),
      () => log.push(`${message} is rejected`),
    );
  const verbs = {
    publish: (speaker, message, type, source) => speaker.publishMessage(message, type && { type, source }),
    send,
    post: (...words) => void send(...words),
    return: (_, message) => message,
    throw: fail,
    wait: () => opened,
    open: () => opened.open(),
    log: (_, text) => void log.push(text),
    register: (_, type) => runtime.register(type, () => makeAgent(agents[type]), { topics: agents[type].topics }),
    settle: settled,
    start: () => runtime.start(),
    stop: () => runtime.stop(),
    idle: () => runtime.stopWhenIdle(),
  };
  const perform = async (speaker, step) => {
    const [verb, ...words] = step.split(" ");
    return verbs[verb](speaker, ...words);
  };

  const makeAgent = (script) => {
    if (script.broken) fail();
    let count = 0;
    return new RoutedAgent().on(String, async function (message, { sender }) {
      log.push(`${name(this.id)} gets ${message} from ${name(sender)} (#${++count})`);
      let answer;
      for (const step of script[message] ?? []) answer = await perform(this, step);
      return answer;
    });
  };

  const interventionHandlers = interventions.map((script, index) => {
    const actions = { nothing: () => {}, drop: () => DropMessage, throw: fail, wait: () => opened };
    const see = (kind) => async (message) => {
      log.push(`intervention ${index} sees ${kind} ${message ?? "nothing"}`);
      const action = script[message] ?? message;
      return action in actions ? actions[action]() : action;
    };
    return { onPublish: see("publish"), onSend: see("send"), onResponse: see("response") };
  });

  const runtime = new SingleThreadedAgentRuntime({ interventionHandlers, onError: () => {} });
  for (const type of Object.keys(agents)) await perform(runtime, `register ${type}`);
  for (const step of steps) await perform(runtime, step).catch(() => log.push(`${step} throws`));
  await runtime.stop();
  return log;
}
