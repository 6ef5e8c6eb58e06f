/** A setup as a round-robin team. */

import { type Agent, ChatAgent, type ChatModel, RoundRobinTeam, TerminationCondition } from "haltwise";
import { refuse } from "../problem.js";
import type { Setup } from "../scenarios.js";
import { TOOLS } from "../tools.js";

/** Throws, with the field as the error's path, if the agents cannot form a team. */
export function teamOf(setup: Setup, llm: ChatModel): RoundRobinTeam {
  if (setup.agents.length === 0) throw refuse("agents", "add at least one agent");

  const agents = setup.agents.map(({ name, systemMessage, tools = [], handoffs, stopMessage }, index): Agent => {
    if (!name.trim()) throw refuse(`agents[${index}].name`, "give this agent a name");
    if (stopMessage) return { name, reply: () => ({ type: "stop", source: name, content: stopMessage }) };
    const needsApproval = setup.needsApproval === true;
    const own = tools.map((tool) => ({ ...TOOLS[tool], needsApproval }));
    return new ChatAgent({ name, llm, systemMessage, tools: own, handoffs });
  });
  return new RoundRobinTeam({
    agents,
    terminationCondition: TerminationCondition.fromJSON(setup.policy),
    wrapUp: setup.wrapUp,
    requireCompletion: setup.requireCompletion,
  });
}
