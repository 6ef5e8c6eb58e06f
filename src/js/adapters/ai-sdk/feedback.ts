/**
 * The AI SDK continues its loop only after a tool call. So to send the model feedback, the adapter appends a call of
 * this tool, which no condition counts. The model never sees the tool: in later requests its call is replaced by a user
 * message.
 */

import { jsonSchema, type Tool } from "ai";
import { inventedId } from "../../formats/chat-completions/calls.js";
import { objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import type { Params, Part } from "./relay.js";

/** The name of the feedback tool. */
export const FEEDBACK = "haltwise_feedback";

/** Returns the feedback that it is called with. */
export const feedbackTool = {
  type: "dynamic",
  inputSchema: jsonSchema({ type: "object" }),
  execute: (input) => objectOrEmpty(input).feedback,
} as Tool;

/** A call of the feedback tool. With empty feedback, the response is sent back to the model as it is. */
export function feedbackCall(feedback: string): Extract<Part, { type: "tool-call" }> {
  const toolCallId = inventedId();
  return { type: "tool-call", toolCallId, toolName: FEEDBACK, input: JSON.stringify({ feedback }), dynamic: true };
}

/** Whether a part is a call or a result of the feedback tool. */
export function isFeedback(part: unknown): boolean {
  return objectOrEmpty(part).toolName === FEEDBACK;
}

/** Returns the request without the feedback tool, and with each of its calls as a user message. */
export function withoutFeedbackTool(params: Params): Params {
  const prompt = params.prompt.flatMap((message): Params["prompt"] => {
    if (typeof message.content === "string" || !message.content.some(isFeedback)) return [message];
    const content = message.content.filter((part) => !isFeedback(part));
    const text = stringOrEmpty(objectOrEmpty(objectOrEmpty(message.content.find(isFeedback)).input).feedback);
    const said = text ? [{ role: "user", content: [{ type: "text", text }] }] : [];
    return [...(content.length > 0 ? [{ ...message, content }] : []), ...said] as Params["prompt"];
  });
  const tools = params.tools?.filter(({ name }) => name !== FEEDBACK);
  return { ...params, prompt, ...(tools?.length ? { tools } : { tools: undefined, toolChoice: undefined }) };
}
