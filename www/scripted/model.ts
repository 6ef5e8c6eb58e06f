/** Picks the scripted model's next line from the request alone, as a real model would have to. */

import type { Line, Part } from "./scripts.js";

export type ChatBody = {
  messages: { role: string; content?: string | null; tool_calls?: unknown[] }[];
  tools?: { function?: { name?: string } }[];
  max_tokens?: number;
};

const DECLARE = "declare_complete";

export function nextLine(parts: Record<string, Part>, { messages, tools = [] }: ChatBody): Line {
  const name = /^You are the (\w+)/.exec(messages[0]?.content ?? "")?.[1];
  const part = Object.entries(parts).find(([agent]) => agent === name)?.[1];
  if (!part) return { text: "I am a script, and have no lines for this agent." };

  const offers = (tool: string) => tools.some((offered) => offered.function?.name === tool);
  const replies = messages.filter(({ role }) => role === "assistant");
  const wasSaid = ({ text, call, opening, afterError }: Line) =>
    replies.some(({ content, tool_calls }) => {
      if (opening) return content?.startsWith(opening);
      return (content === text || content === afterError) && (!call || call.name === DECLARE || tool_calls);
    });
  const said = part.lines.filter(wasSaid).length;
  const line = part.lines[said] ?? (part.afterwards[(replies.length - said) % part.afterwards.length] as Line);

  if (offers(DECLARE) && !part.neverDeclares) {
    const isReminded = messages.at(-1)?.content?.includes(DECLARE);
    const isDone = said === part.lines.length && !line.call;
    const nextAgent = isDone ? undefined : Object.keys(parts).find((agent) => agent !== name);
    if (isReminded || isDone) return { text: "My part is done.", call: { name: DECLARE, arguments: { nextAgent } } };
  }
  if (line.call && !offers(line.call.name)) return { text: part.withoutTools?.(said) ?? line.text };
  const hasFailed = messages.findLast(({ role }) => role === "tool")?.content?.startsWith("Error");
  if (line.afterError && hasFailed) return { text: line.afterError };
  const hasStalled = replies.some(({ content }) => content === line.stallsAfter);
  return line.stallsAfter && hasStalled ? { text: line.text } : line;
}
