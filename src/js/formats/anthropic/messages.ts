/** The content blocks of Anthropic's Messages. Their envelope is read as OpenAI's is. */

import { type Fields, name, text } from "../fields.js";
import { plain, type Turn, thinkingIn } from "../transcript.js";

export function readBlock(block: Fields, turn: Turn, path: string): boolean {
  switch (block.type) {
    case "thinking":
      turn.reasoning += thinkingIn(block);
      return true;
    case "tool_use":
      turn.call(text(block, "id", path), name(block, "name", path), block.input, path);
      return true;
    case "tool_result":
      turn.result(name(block, "tool_use_id", path), "", plain(block.content), block.is_error === true, path);
      return true;
    default:
      return false;
  }
}
