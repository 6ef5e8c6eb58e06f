/** Scripted models and agents, and short ways to run them as a team. */

import assert from "node:assert/strict";
import { ChatAgent, ExternalTermination, RoundRobinTeam } from "haltwise";

/**
 * A model that follows a script: a reply for each request, the last one repeating, or a function of the request and
 * its index. A reply is a string or `{ text, reasoning, calls, usage, partial, hang }`. Text is streamed a word at a
 * time, `calls` are `[name, arguments]`, `usage` is `[input, output]`, and `hang` never finishes.
 */
export function scriptedModel(script) {
  const requests = [];
  const replyTo = typeof script === "function" ? script : (_, index) => script[Math.min(index, script.length - 1)];
  return {
    model: "scripted",
    requests,
    async *stream(request) {
      const source = request.agent;
      const reply = await replyTo(request, requests.push(request) - 1);
      const { text = "", reasoning, calls, usage, partial, hang } = typeof reply === "string" ? { text: reply } : reply;
      if (reasoning) yield { source, kind: "reasoning", text: reasoning };
      for (const word of text.split(/(?= )/)) yield { source, text: word };
      if (hang) await never();
      if (reasoning) yield { type: "reasoning", source, content: reasoning };
      const callOf = ([name, value = {}], place) => ({
        id: `call-${request.messages.length}-${place}`,
        name,
        arguments: value,
      });
      yield {
        ...(calls ? { type: "tool-call", calls: calls.map(callOf) } : { type: "text" }),
        source,
        content: text,
        ...(usage && { usage: { inputTokens: usage[0], outputTokens: usage[1], model: "scripted" } }),
        ...(partial && { partial }),
      };
    },
  };
}

/** A `ChatAgent` on a scripted model, with that model's `requests`. */
export function chatAgent(name, script, options) {
  const llm = scriptedModel(script);
  return Object.assign(new ChatAgent({ name, llm, ...options }), { requests: llm.requests });
}

/** An agent that gives these replies in turn, the last one repeating. A function is called as its `reply`. */
export function agent(name, ...replies) {
  const turns = [];
  return {
    name,
    turns,
    reply(messages, context) {
      const reply = replies[Math.min(turns.push({ messages, context }), replies.length) - 1];
      return typeof reply === "function" ? reply(messages, context) : reply;
    },
  };
}

export const person = (name, ...replies) => ({ ...agent(name, ...replies), role: "user" });

/** A tool that notes the arguments of each of its `runs`. */
export function tool(name, execute = () => "ok") {
  const runs = [];
  return {
    name,
    runs,
    execute(value, context) {
      runs.push(value);
      return execute(value, context);
    },
  };
}

/** A model's reply that calls one tool. */
export const calling = (name, value) => ({ calls: [[name, value]] });

export const teamOf = (agents, terminationCondition, options) =>
  new RoundRobinTeam({ agents, terminationCondition, ...options });

/** Runs a new team on the task "Go". */
export const run = (agents, condition, options) => teamOf(agents, condition, options).run({ task: "Go" });

/** Streams a run past `onEvent`, which also gets the run's monitor, and resolves with the result. */
export async function watch(team, onEvent, options = { task: "Go" }) {
  let monitor;
  for await (const event of team.runStream(options)) {
    monitor ??= event.monitor;
    await onEvent(event, monitor);
    if (event.type === "result") return event.result;
  }
  assert.fail("the stream ended without a result");
}

/** A parent on a virtual clock, which its children follow. */
export function virtualTime(condition = new ExternalTermination()) {
  let now = 0;
  const parent = condition.start({ clock: () => now });
  return {
    parent,
    pass(seconds) {
      now += seconds;
    },
  };
}

export const never = () => new Promise(() => {});
export const throughJson = (value) => JSON.parse(JSON.stringify(value));

export const speakers = ({ messages }) => messages.map(({ source }) => source);
export const types = ({ messages }) => messages.map(({ type }) => type);
export const contents = ({ messages }) => messages.map(({ content }) => content);
export const toolResults = ({ messages }) => messages.flatMap(({ results }) => results ?? []);

/** The outcome, then the condition of each cause. */
export const verdict = ({ stop }) => [stop.outcome, ...stop.causes.map(({ condition }) => condition)];

/** Asserts that each message with tool calls is followed by one result for each. */
export function assertAllAnswered({ messages }) {
  const ids = (items) => items?.map(({ id }) => id);
  for (const [index, { calls }] of messages.entries()) {
    if (calls) assert.deepEqual(ids(messages[index + 1]?.results), ids(calls));
  }
}
