/** A scripted stand-in for a model. It reads only the conversation, so it goes on rightly after a reload. */

import type { ChatModel, ChatRequest, Message } from "haltwise";

/** The time that one word, or one tool, takes. */
export const work = (): Promise<void> => new Promise((resolve) => setTimeout(resolve, 80));

export const scriptedModel: ChatModel = {
  async *stream(request) {
    const message = nextMessage(request);
    for (const text of message.content?.match(/\S+\s*/g) ?? []) {
      await work();
      request.signal.throwIfAborted();
      yield { source: request.agent, text };
    }
    yield message;
  },
};

function nextMessage({ agent: source, messages }: ChatRequest): Message {
  const asked = messages.findLastIndex((message) => message.source === "user");
  const question = messages[asked]?.content ?? "";
  const results = messages.slice(asked).flatMap((message) => message.results ?? []);
  const say = (content: string): Message => ({ source, content });
  const call = (content: string, name: string, order: number): Message => ({
    type: "tool-call",
    source,
    content,
    calls: [{ id: `call-${messages.length}`, name, arguments: { order } }],
  });

  if (source === "writer") {
    const last = results.at(-1);
    if (last?.isError) return say("Sorry, I cannot confirm that.");
    return say(results.length > 1 ? `I checked ${results.length} orders so far.` : String(last?.content));
  }
  // There are more orders than the policy has steps, so this ends in a wrap-up.
  if (/every|all/i.test(question)) return call("Next one.", "find_order", results.length + 1);
  if (results.length > 0) return say("Notes taken.");
  const order = Number(question.match(/\d+/) ?? 7);
  return /refund/i.test(question) ? call("Refunding it.", "refund", order) : call("Looking.", "find_order", order);
}
