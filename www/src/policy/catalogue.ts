/** The conditions that the editor offers. Their options and descriptions come from the published schema. */

import schema from "../../../policy.schema.json" with { type: "json" };
import type { PolicyNode } from "./tree.js";

export type Field = {
  key: string;
  label: string;
  description: string;
  kind: "number" | "string" | "boolean" | "array" | "object";
  isRequired: boolean;
};

export type Leaf = {
  label: string;
  className: string;
  description: string;
  fields: Field[];
  /** A valid node to start from. */
  starter: PolicyNode;
};

type Property = { type?: string | string[]; const?: string; description?: string };
type Variant = { description: string; required: string[]; properties: Record<string, Property | undefined> };

/** Each one's class, less "Termination", and first options. `functional` and `external` need code, so are left out. */
const STARTERS: Record<string, [name: string, options?: Omit<PolicyNode, "type">]> = {
  marker: ["Marker", { marker: "TASK COMPLETE" }],
  completion: ["Completion"],
  textMention: ["TextMention", { text: "TASK COMPLETE" }],
  functionCall: ["FunctionCall", { name: "search" }],
  sourceMatch: ["SourceMatch", { sources: ["writer"] }],
  // With no source it would fire on the task, and on every later request.
  textMessage: ["TextMessage", { source: "writer" }],
  stopMessage: ["StopMessage"],
  handoff: ["Handoff", { target: "user" }],
  maxMessages: ["MaxMessage", { max: 10 }],
  maxSteps: ["MaxStep", { max: 10 }],
  maxToolCalls: ["MaxToolCall", { max: 5 }],
  tokenUsage: ["TokenUsage", { maxTotalTokens: 2000 }],
  cost: ["Cost", { max: 0.01, prices: { scripted: { input: 3, output: 15 } } }],
  timeout: ["Timeout", { seconds: 30 }],
  idle: ["Idle", { seconds: 5 }],
  loop: ["Loop"],
  repetition: ["Repetition"],
  toolErrors: ["ToolError", { max: 3 }],
};

export const LEAVES = new Map(
  Object.entries(STARTERS).flatMap(([type, [name, options]]): [string, Leaf][] => {
    const variant = (schema.oneOf as Variant[]).find(({ properties }) => properties.type?.const === type);
    if (!variant) return [];
    const leaf = { label: inWords(type), className: `${name}Termination`, description: variant.description };
    return [[type, { ...leaf, fields: fieldsOf(variant), starter: { type, ...options } }]];
  }),
);

/** "maxMessages" as "Max messages". */
export function inWords(key: string): string {
  return key.charAt(0).toUpperCase() + key.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

function fieldsOf({ properties, required }: Variant): Field[] {
  const options = Object.entries(properties).filter(([key]) => key !== "type" && key !== "$schema");
  return options.map(([key, { type, description = "" } = {}]) => {
    const [kind] = [type].flat();
    return {
      key,
      label: inWords(key),
      description: description.replaceAll("`", ""),
      kind: kind === "integer" ? "number" : (kind as Field["kind"]),
      isRequired: required.includes(key),
    };
  });
}
