/** The race: runs that are all paid from one account, which the browser keeps across reloads. */

import { RoundRobinTeam, TerminationCondition } from "haltwise";
import { type Account, Budget, indexedDbStore } from "haltwise/budget";
import type { Setup } from "../scenarios.js";
import { type Model, respond } from "./respond.js";

/** A call with no cap holds all that is free of a budget this small, and the runs would go one at a time. */
const MAX_OUTPUT_TOKENS = 60;

// A page that is closed in mid-call leaves holds behind, which are charged when they expire.
const store = indexedDbStore({ name: "haltwise-demo", holdSeconds: 5, pollSeconds: 0.25, timeoutSeconds: 30 });
const budget = new Budget({ name: "helpdesk", store });

export function newAccountId(): string {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

export function accountOf(id: string, maxTokens: number): Account {
  return budget.for(id, { maxTokens });
}

export function teamOfOne({ agents, policy }: Setup, llm: Model): RoundRobinTeam {
  return new RoundRobinTeam({
    agents: agents.map((agent) => ({
      name: agent.name,
      reply: (messages, { monitor }) => respond(monitor, llm, agent, messages, MAX_OUTPUT_TOKENS),
    })),
    terminationCondition: TerminationCondition.fromJSON(policy),
  });
}
