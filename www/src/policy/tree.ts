/** A policy as it is being edited: the JSON of `toJSON()`, which may be invalid for the moment. */

import { type Json, type Status, TerminationCondition } from "haltwise";
import { type Problem, problemOf } from "../problem.js";

export type PolicyNode = { type: string; conditions?: PolicyNode[]; [option: string]: Json | PolicyNode[] | undefined };

/** The start of the paths inside a group's child, as `conditions[1].`. */
export function childPath(path: string, index: number): string {
  return `${path}conditions[${index}].`;
}

/** The engine names one fault at a time, so each part is put to it alone before the whole. */
export function problemsIn(node: PolicyNode, path = ""): Problem[] {
  const inParts = node.conditions?.flatMap((child, index) => problemsIn(child, childPath(path, index))) ?? [];
  if (inParts.length > 0) return inParts;
  try {
    TerminationCondition.fromJSON(node);
    return [];
  } catch (error) {
    const problem = problemOf(error);
    return [{ ...problem, path: path + problem.path }];
  }
}

/** A token condition's status has a child for each of its limits, in this order. */
const LIMITS = ["max", "seconds", "maxTotalTokens", "maxInputTokens", "maxOutputTokens"];

/** Limits that each model call takes one from. */
const COUNTS = ["maxMessages", "maxSteps"];

/** The policy with each limit doubled that has fired, or that has no room for so many `calls`. */
export function withHigherLimits(node: PolicyNode, status: Status | undefined, calls: number): PolicyNode {
  if (!status) return node;
  if (node.conditions) {
    const conditions = node.conditions.map((child, index) => withHigherLimits(child, status.children?.[index], calls));
    return { ...node, conditions };
  }
  const keys = node.type === "loop" ? ["repeats"] : LIMITS.filter((key) => typeof node[key] === "number");
  const raised = { ...node };
  for (const [index, key] of keys.entries()) {
    const { fired, limit = 0, observed = 0 } = status.children?.[index] ?? status;
    const isShort = COUNTS.includes(node.type) && limit - observed < calls;
    if (fired || isShort) raised[key] = 2 * limit || 1;
  }
  return raised;
}
