/** What the page can show. The model's side of each scripted scenario is in ../scripted/scripts.ts. */

import type { PolicyNode } from "./policy/tree.js";
import { type Connection, PRESETS } from "./providers.js";
import type { TOOLS } from "./tools.js";

export type AgentSetup = {
  name: string;
  systemMessage: string;
  tools?: (keyof typeof TOOLS)[];
  handoffs?: string[];
  /** An agent with this has no model, and always answers with a message of type `stop`. */
  stopMessage?: string;
};

/** All that a visitor can edit about a run. */
export type Setup = {
  task: string;
  agents: AgentSetup[];
  policy: PolicyNode;
  wrapUp?: boolean;
  requireCompletion?: boolean;
  /** The page offers each of the rest only in a scenario whose setup has it. */
  verify?: boolean;
  needsApproval?: boolean;
  /** The tokens that the runs of a race share, or the text that was typed if that is no number. */
  budget?: number | string;
  connection?: Connection;
};

export type Scenario = {
  id: string;
  kind: "team" | "runtime" | "race" | "own" | "transcript";
  title: string;
  summary: string;
  setup: Setup;
  /** A change that gives the same script another ending. */
  variation?: { label: string; change: Partial<Setup> };
};

export function isScripted({ kind }: Scenario): boolean {
  return kind !== "own" && kind !== "transcript";
}

const any = (...conditions: PolicyNode[]): PolicyNode => ({ type: "or", conditions });
const marker = (phrase = "TASK COMPLETE"): PolicyNode => ({ type: "marker", marker: phrase });
const messages = (max: number): PolicyNode => ({ type: "maxMessages", max });
const steps = (max: number): PolicyNode => ({ type: "maxSteps", max });
const tokens = (maxTotalTokens: number): PolicyNode => ({ type: "tokenUsage", maxTotalTokens });

function agent(name: string, duty: string, ...tools: NonNullable<AgentSetup["tools"]>): AgentSetup {
  return { name, systemMessage: `You are the ${name}. ${duty}`, tools };
}

const FINISH = "When the task is done, end with the line TASK COMPLETE.";

const SUPPORT = agent("support", "Hand legal questions to the user.");
const DESK: AgentSetup = { name: "desk", systemMessage: "", stopMessage: "The ticket has left the agents' queue." };
const DESKS = ["billing", "shipping", "returns", "accounts", "sizing", "warranty", "gifts", "privacy"];

export const SCENARIOS: [Scenario, ...Scenario[]] = [
  {
    id: "finished",
    kind: "team",
    title: "The task is finished",
    summary: "Two agents take turns until one signs off, or a budget runs out.",
    setup: {
      task: "Research and explain quantum computing in simple terms.",
      agents: [agent("researcher", "Find the key facts.", "search"), agent("writer", `Explain them. ${FINISH}`)],
      policy: any(marker(), messages(10), tokens(2000)),
    },
    variation: { label: "allow only 2 messages", change: { policy: any(marker(), messages(2), tokens(2000)) } },
  },
  {
    id: "mentioned",
    kind: "team",
    title: "The stop word is only mentioned",
    summary: "APPROVED comes up three times before anyone means it.",
    setup: {
      task: "Write a release note. The reviewer says APPROVED once it is good.",
      agents: [agent("author", "Write and revise."), agent("reviewer", "End with the line APPROVED when satisfied.")],
      policy: any(marker("APPROVED"), messages(10)),
    },
    variation: {
      label: "match the word anywhere",
      change: { policy: any({ type: "textMention", text: "APPROVED" }, messages(10)) },
    },
  },
  {
    id: "verify",
    kind: "team",
    title: "DONE is sent back",
    summary: "The agent says DONE too soon. A verify function tests its answer, and tells it what failed.",
    setup: {
      task: "Write a regular expression for dates such as 2026-01-31.",
      agents: [agent("coder", "When your pattern is right, end with the line DONE.")],
      policy: any(marker("DONE"), steps(8)),
      verify: true,
    },
    variation: { label: "take its word for it", change: { verify: false } },
  },
  {
    id: "approval",
    kind: "team",
    title: "A tool waits for approval",
    summary: "The refund is not paid until you approve it. Reload the page first, and the call still waits.",
    setup: {
      task: "Order 1042 arrived broken. Refund it.",
      agents: [agent("assistant", FINISH, "refund")],
      policy: any(marker(), steps(8)),
      needsApproval: true,
    },
    variation: { label: "let the tool run unasked", change: { needsApproval: false } },
  },
  {
    id: "wrap-up",
    kind: "team",
    title: "A limit, with a wrap-up",
    summary: "The job needs six steps and has four. The last is spent on an answer, with tools off.",
    setup: {
      task: "Compare five databases for a small web shop, and pick one.",
      agents: [agent("analyst", `Look each one up. ${FINISH}`, "search")],
      policy: any(marker(), steps(4)),
      wrapUp: true,
    },
    variation: { label: "turn the wrap-up off", change: { wrapUp: false } },
  },
  {
    id: "race",
    kind: "race",
    title: "Runs race for one budget",
    summary: "Eight runs start at once. A call must hold its tokens before it is made, so none can overspend.",
    setup: {
      task: "Answer the oldest ticket at your desk.",
      agents: DESKS.map((desk) => agent(desk, "End with the line DONE.")),
      policy: any(marker("DONE"), steps(8)),
      budget: 350,
    },
    variation: { label: "give them 1,000 tokens", change: { budget: 1000 } },
  },
  {
    id: "loop",
    kind: "team",
    title: "A tool loop",
    summary: "The wording changes, but the call and its result do not.",
    setup: {
      task: "Fetch last month's sales export and total it.",
      agents: [agent("assistant", FINISH, "get_export")],
      policy: any(marker(), { type: "loop" }, steps(12)),
    },
    variation: { label: "remove the loop condition", change: { policy: any(marker(), steps(12)) } },
  },
  {
    id: "repetition",
    kind: "team",
    title: "A reply goes in circles",
    summary: "One sentence comes again and again. The response is cut as it streams.",
    setup: {
      task: "Describe our new kettle for the shop's page.",
      agents: [agent("writer", FINISH)],
      policy: any(marker(), { type: "repetition" }, tokens(600)),
    },
    variation: { label: "remove the repetition condition", change: { policy: any(marker(), tokens(600)) } },
  },
  {
    id: "hang",
    kind: "team",
    title: "A request that hangs",
    summary: "The response stalls. The request is aborted, and what had arrived is kept.",
    setup: {
      task: "Summarise yesterday's outage for our customers.",
      agents: [agent("researcher", "Find the key facts."), agent("writer", `Write the summary. ${FINISH}`)],
      policy: any(marker(), { type: "idle", seconds: 3 }, messages(10)),
    },
    variation: {
      label: "use a 5-second timeout",
      change: { policy: any(marker(), { type: "timeout", seconds: 5 }, messages(10)) },
    },
  },
  {
    id: "undeclared",
    kind: "team",
    title: "Completion is never declared",
    summary: "Each agent must declare its work done. One only sounds done, even when reminded.",
    setup: {
      task: "Rename the column users.mail to users.email.",
      agents: [agent("planner", "Plan the change."), agent("coder", "Carry out the plan.")],
      policy: any({ type: "completion" }, messages(8)),
      requireCompletion: true,
    },
    variation: { label: "stop requiring it", change: { requireCompletion: false } },
  },
  {
    id: "handoff",
    kind: "team",
    title: "A handoff to a person",
    summary: "The agent hands a ticket to you. When you continue, the desk's own code closes it with a stop message.",
    setup: {
      task: "A customer asks us to delete their account and all its invoices.",
      agents: [{ ...SUPPORT, handoffs: ["user"] }, DESK],
      policy: any({ type: "handoff", target: "user" }, { type: "stopMessage" }, messages(10)),
    },
    variation: { label: "take the handoff away", change: { agents: [SUPPORT, DESK] } },
  },
  {
    id: "runtime",
    kind: "runtime",
    title: "A handler stops a runtime",
    summary: "Agents publish to each other until an intervention handler catches a termination.",
    setup: {
      task: "Agree on a price for the bicycle.",
      agents: [agent("seller", "Get a good price."), agent("buyer", "End with the line DEAL when you agree.")],
      policy: any(marker("DEAL"), messages(10)),
    },
    variation: { label: "allow only 3 messages", change: { policy: any(marker("DEAL"), messages(3)) } },
  },
  {
    id: "own",
    kind: "own",
    title: "Your own model",
    summary: "Any OpenAI-compatible endpoint, called straight from this page.",
    setup: {
      task: "Research and explain quantum computing in simple terms.",
      agents: [
        agent("researcher", "List the key facts in three short sentences."),
        agent("writer", `Turn the facts into one plain paragraph. ${FINISH}`),
      ],
      policy: any(marker(), messages(6), { type: "loop" }, { type: "repetition" }, { type: "timeout", seconds: 120 }),
      connection: { ...PRESETS.Ollama, apiKey: "" },
    },
  },
  {
    id: "transcript",
    kind: "transcript",
    title: "Your own transcript",
    summary: "See where the policy would have cut a recorded run. Edit the policy and the cut moves.",
    setup: { task: "", agents: [], policy: any({ type: "loop" }, steps(30)) },
  },
];
