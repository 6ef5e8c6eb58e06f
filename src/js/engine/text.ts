/** What the engine knows about the markup of chat templates. */

import { engine } from "./load.js";

/** The tags that enclose reasoning: each opening tag, followed by its closing one. */
export function reasoningTags(): string[] {
  return engine().reasoningTags().split(" ");
}

/** How many characters after a tag `isTagMentioned` reads. */
export const TAG_LOOKAHEAD = 5;

/** Whether a reasoning tag is only talked about. `before` is the end of the text so far, or empty if all is blank. */
export function isTagMentioned(tag: string, before: string, after: string): boolean {
  return engine().isTagMentioned(tag, before, after);
}

/** The tool that a reply tries to call in plain text, such as `<function=search>`, if it is one of `toolNames`. */
export function toolCallAsText(reply: string, toolNames: readonly string[]): string | undefined {
  return engine().toolCallAsText(reply, toolNames.join("\n"));
}
