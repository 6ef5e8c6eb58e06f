/** Gemini's contents and responses, whose parts have no `type`. `toMessages` leaves them out, for its size. */

import { each, type Fields, name, objectAt, objectOrEmpty, onlyChoice, text } from "../fields.js";
import { roleOf, type Transcript, type Turn } from "../transcript.js";
import { searchesIn, toUsage } from "../usage.js";

export function readGeminiContent(content: Fields, out: Transcript, path: string): void {
  readParts(content, out.begin(roleOf(content, path)), path);
}

/** A prompt that was blocked has no candidate. */
export function readCandidates(response: Fields, out: Transcript, path: string): void {
  const turn = out.begin("agent");
  const { blockReason } = objectOrEmpty(response.promptFeedback);
  const candidate = blockReason ? {} : onlyChoice(response, "candidates", path);
  readParts(objectOrEmpty(candidate.content), turn, `${path}.candidates[0].content`);
  const searches = searchesIn([], candidate.groundingMetadata);
  turn.usage = toUsage(response.usageMetadata, `${path}.usageMetadata`, response.modelVersion, searches);
  turn.finish(blockReason, candidate.finishReason);
}

function readParts(content: Fields, turn: Turn, path: string): void {
  each(content, "parts", path, (part, at) => {
    const tool = part.functionCall ?? part.functionResponse;
    if (tool) {
      const where = `${at}.${part.functionCall ? "functionCall" : "functionResponse"}`;
      const details = objectAt(tool, where);
      const [id, called] = [text(details, "id", where), name(details, "name", where)];
      if (part.functionCall) turn.call(id, called, details.args, at);
      else turn.result(id, called, details.response, Boolean(objectOrEmpty(details.response).error), at);
    } else if (part.thought) turn.reasoning += text(part, "text", at);
    else if ("text" in part) turn.read(text(part, "text", at), at);
    else turn.unread.push(part);
  });
}
