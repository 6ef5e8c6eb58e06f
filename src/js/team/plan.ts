import type { Tree } from "../conditions/policy.js";
import type { Agent } from "./types.js";

/** A team's options, validated. */
export type Plan = {
  name: string;
  agents: readonly Agent[];
  policy: Tree;
  /** How many reminders a turn gets, if completion is required. */
  reminders: number | undefined;
  /** The wording of the request for a final answer, if there is to be one. */
  wrapUp: string | undefined;
  answerFrom: string | undefined;
};

/** The plan of each team, for the teams that it is a member of. */
export const plans = new WeakMap<Agent, Plan>();
