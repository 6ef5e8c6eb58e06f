/** One model call, as a loop of your own makes it. */

import type { ChatModel, Message, Monitor } from "haltwise";
import type { AgentSetup } from "../scenarios.js";

/** `ready` is there if the model takes a while to set up, which no limit on time should count. */
export type Model = ChatModel & { model: string; ready?: Promise<unknown> };

/** Returns the response, or nothing if the monitor refuses the call. It throws if the call fails or is cut. */
export async function respond(
  monitor: Monitor,
  llm: Model,
  { name: agent, systemMessage }: AgentSetup,
  messages: readonly Message[],
  maxOutputTokens?: number,
): Promise<Message[]> {
  const prompt = { systemMessage, messages };
  const call = await monitor.beginCall({ source: agent, model: llm.model, prompt, maxOutputTokens });
  if (!call) return [];
  const response: Message[] = [];
  try {
    const { maxOutputTokens, signal } = call;
    for await (const item of llm.stream({ ...prompt, agent, tools: [], maxOutputTokens, signal })) {
      if ("text" in item) call.delta(item.text, item.kind);
      else response.push(item);
    }
  } catch (error) {
    await call.fail();
    throw error;
  }
  await call.end(response);
  return response;
}
