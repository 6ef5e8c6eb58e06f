/** The content blocks of Anthropic's Messages. Their envelope is read as OpenAI's is. */

import { type Fields, nameAt, stringAt } from "../fields.js";
import { flattenText, type MessageBuilder, thinkingIn } from "../writer.js";

/** Reads a block of thinking, a tool call or a tool result. Returns false for any other block. */
export function readBlock(block: Fields, builder: MessageBuilder, path: string): boolean {
  switch (block.type) {
    case "thinking":
      builder.reasoning += thinkingIn(block);
      return true;
    case "tool_use":
      builder.call(stringAt(block, "id", path), nameAt(block, "name", path), block.input, path);
      return true;
    case "tool_result":
      builder.result(nameAt(block, "tool_use_id", path), "", flattenText(block.content), block.is_error === true, path);
      return true;
    default:
      return false;
  }
}
