/** The race: runs that are all paid from one account, which the browser keeps across reloads. */

import { RoundRobinTeam, type Stop, TerminationCondition } from "haltwise";
import { type Account, Budget, indexedDbStore } from "haltwise/budget";
import type { Setup } from "../scenarios.js";
import { type Model, respond } from "./respond.js";

/** A call with no cap holds all that is free of a budget this small, and the runs would go one at a time. */
const MAX_OUTPUT_TOKENS = 60;
/** That cap, and ample room for the input of a scripted ticket. */
const TOKENS_FOR_A_CALL = 150;

// A page that is closed in mid-call leaves holds behind, which are charged when they expire.
const store = indexedDbStore({ name: "haltwise-demo", holdSeconds: 5, pollSeconds: 0.25, timeoutSeconds: 30 });
const budget = new Budget({ name: "helpdesk", store });

export function newAccountId(): string {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

export function accountOf(id: string, maxTokens: number): Account {
  return budget.for(id, { maxTokens });
}

/** The account's tokens. If the store fails they are all free, since that also ends the runs, whose stop says why. */
export async function readAccount(id: string | undefined, limit: number) {
  const account = id
    ? await accountOf(id, limit)
        .read()
        .catch(() => undefined)
    : undefined;
  const [spent, held] = [account?.spent.tokens ?? 0, account?.held.tokens ?? 0];
  return { spent, held, free: Math.max(0, limit - spent - held) };
}

/** A budget that gives these stopped runs room to go on, if the present one does not. */
export async function higherBudget(id: string | undefined, limit: number, stops: (Stop | null)[]) {
  // Whatever is still held was left behind by a reload, and will be charged.
  const { spent, held, free } = await readAccount(id, limit);
  const refusals = stops.flatMap((stop) => stop?.causes ?? []).filter(({ condition }) => condition === "budget");
  const isShort = free < TOKENS_FOR_A_CALL || refusals.some((cause) => limit <= (cause.limit ?? -1));
  return isShort ? 2 * Math.max(limit, spent + held, TOKENS_FOR_A_CALL) : undefined;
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
