/** Conditions, tools and agents that the tests of a team's endings share. */

import {
  ChatAgent,
  CompletionTermination,
  MarkerTermination,
  MaxStepTermination,
  TextMessageTermination,
  TokenUsageTermination,
} from "haltwise";
import { throughJson, tool, toolResults } from "./team.js";

export const steps = (max) => new MaxStepTermination(max);
export const tokens = (limits) => new TokenUsageTermination(limits);
export const done = new MarkerTermination("DONE");
export const answered = new TextMessageTermination({ source: "a" });
export const declared = new CompletionTermination().or(steps(5));
export const broken = (name) => tool(name, () => Promise.reject(new Error("Disk full")));
export const failures = (result) => toolResults(result).map(({ isError }) => isError === true);
export const resume = (team, { state }, options) => team.run({ resume: throughJson(state), ...options });

/** An agent "a" whose model always gives these messages. */
export function responding(messages, options) {
  const llm = {
    async *stream() {
      for (const message of messages) yield { source: "a", ...message };
    },
  };
  return new ChatAgent({ name: "a", llm, ...options });
}
