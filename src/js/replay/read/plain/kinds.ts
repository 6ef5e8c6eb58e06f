/** Tells what a recorded value is meant to be. Reading it tells whether it is a sound one. */

import { isObject } from "../../../core/arguments.js";
import type { Fields } from "../../../formats/fields.js";
import { isTrajectoryStep } from "../swe-agent.js";

const BODIES = ["content", "data", "call_id", "callId", "summary"];
/** The keys of a model response in the OpenAI Agents SDK, which has no tag. */
const AGENTS_RESPONSE = /^(output|usage|(response|request)_?id|providerData)$/i;

/** Whether it is a message or a response, in any form. */
export function isMessage(value: unknown): value is Fields {
  if (!isObject(value) || Array.isArray(value.messages) || Array.isArray(value.history)) return false;
  if ("role" in value || "lc" in value) return true;
  const hasBody = BODIES.some((key) => key in value);
  const isOurs = "source" in value && (hasBody || "type" in value || Object.keys(value).length === 1);
  return isOurs || ("type" in value && hasBody) || isResponse(value);
}

function isResponse(value: Fields): boolean {
  const { choices, object, output, usage } = value;
  if (Array.isArray(choices) || object === "response" || isSdkStep(value)) return true;
  const hasItems = Array.isArray(output) && output.every((item) => item?.type);
  return hasItems && isObject(usage) && Object.keys(value).every((key) => AGENTS_RESPONSE.test(key));
}

/** Whether it is one of an AI SDK result's `steps`. The result has the same keys, and those steps besides. */
export function isSdkStep(value: unknown): boolean {
  if (!isObject(value) || !value.finishReason || value.steps || value.role) return false;
  return Array.isArray(value.content ?? value.toolCalls);
}

export function isConversation(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.some((item) => isMessage(item) || (isObject(item) && isTrajectoryStep(item)));
}
