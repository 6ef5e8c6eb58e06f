/**
 * The AI SDK goes on only after a tool call. So a response that must be answered is given one, of a tool that no
 * condition counts. The model never sees that tool: in later requests its call becomes the user's words.
 */

import { jsonSchema, type Tool } from "ai";
import { objectOrEmpty, word } from "../../formats/fields.js";
import type { Params, Part } from "./relay.js";

export const FEEDBACK = "haltwise_feedback";

export const feedbackTool = {
  type: "dynamic",
  inputSchema: jsonSchema({ type: "object" }),
  execute: (input) => objectOrEmpty(input).feedback,
} as Tool;

/** With no words, the response is sent back as it is. Mistral takes only ids of nine letters or digits. */
export function feedbackCall(feedback: string): Extract<Part, { type: "tool-call" }> {
  const toolCallId = crypto.randomUUID().replaceAll("-", "").slice(0, 9);
  return { type: "tool-call", toolCallId, toolName: FEEDBACK, input: JSON.stringify({ feedback }), dynamic: true };
}

export function isFeedback(part: unknown): boolean {
  return objectOrEmpty(part).toolName === FEEDBACK;
}

/** The request as if the user had answered, and the tool did not exist. */
export function withoutFeedbackTool(params: Params): Params {
  const prompt = params.prompt.flatMap((message): Params["prompt"] => {
    if (typeof message.content === "string" || !message.content.some(isFeedback)) return [message];
    const content = message.content.filter((part) => !isFeedback(part));
    const text = word(objectOrEmpty(objectOrEmpty(message.content.find(isFeedback)).input).feedback);
    const said = text ? [{ role: "user", content: [{ type: "text", text }] }] : [];
    return [...(content.length > 0 ? [{ ...message, content }] : []), ...said] as Params["prompt"];
  });
  const tools = params.tools?.filter(({ name }) => name !== FEEDBACK);
  return { ...params, prompt, ...(tools?.length ? { tools } : { tools: undefined, toolChoice: undefined }) };
}
