/** Gemini's contents and responses, whose parts have no `type`. `toMessages` leaves them out, for its size. */

import { type Fields, mapObjectsAt, nameAt, objectAt, objectOrEmpty, onlyChoice, stringAt } from "../fields.js";
import { searchesIn, toUsage } from "../usage.js";
import { type MessageBuilder, type MessageWriter, roleOf } from "../writer.js";

/** Reads one entry of a request's `contents`. */
export function readGeminiContent(content: Fields, out: MessageWriter, path: string): void {
  readParts(content, out.begin(roleOf(content, path)), path);
}

/** Reads a whole response. If the prompt was blocked, it has no candidate. */
export function readCandidates(response: Fields, out: MessageWriter, path: string): void {
  const builder = out.begin("agent");
  const { blockReason } = objectOrEmpty(response.promptFeedback);
  const candidate = blockReason ? {} : onlyChoice(response, "candidates", path);
  readParts(objectOrEmpty(candidate.content), builder, `${path}.candidates[0].content`);
  const searches = searchesIn([], candidate.groundingMetadata);
  builder.usage = toUsage(response.usageMetadata, `${path}.usageMetadata`, response.modelVersion, searches);
  builder.finish(blockReason, candidate.finishReason);
}

function readParts(content: Fields, builder: MessageBuilder, path: string): void {
  mapObjectsAt(content, "parts", path, (part, at) => {
    const tool = part.functionCall ?? part.functionResponse;
    if (tool) {
      const where = `${at}.${part.functionCall ? "functionCall" : "functionResponse"}`;
      const details = objectAt(tool, where);
      const [id, called] = [stringAt(details, "id", where), nameAt(details, "name", where)];
      if (part.functionCall) builder.call(id, called, details.args, at);
      else builder.result(id, called, details.response, Boolean(objectOrEmpty(details.response).error), at);
    } else if (part.thought) builder.reasoning += stringAt(part, "text", at);
    else if ("text" in part) builder.read(stringAt(part, "text", at), at);
    else builder.unread.push(part);
  });
}
