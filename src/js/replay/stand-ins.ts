/** Text for the responses whose own was not recorded. As blanks they would all be alike, and look like a loop. */

import { isStep } from "../core/message.js";
import type { RecordedMessage } from "./types.js";

/** Returns the same list if every response was recorded. */
export function withStandIns(messages: RecordedMessage[]): RecordedMessage[] {
  const hasText = messages.some(
    ({ content, calls, results }) =>
      content || calls?.some((call) => !isEmpty(call.arguments)) || results?.some((result) => result.content),
  );
  // Where other messages have text, a blank one really was blank, unless it holds something that was not read.
  const isMissing = (message: RecordedMessage) =>
    isStep(message) &&
    (!hasText || message.data !== undefined) &&
    (message.calls?.length ? message.calls.some((call) => !hasText || call.arguments === undefined) : !message.content);
  if (!messages.some(isMissing)) return messages;
  let followsMissing = false;
  return messages.map((message, index) => {
    if (isStep(message)) followsMissing = isMissing(message);
    if (followsMissing && message.type === "tool-result") {
      const results = (message.results ?? []).map((result, at) => ({
        ...result,
        content: result.content || `(result ${index}.${at})`,
      }));
      return { ...message, results };
    }
    if (!isMissing(message)) return message;
    if (!message.calls?.length) return { ...message, content: `(message ${index})` };
    return { ...message, calls: message.calls.map((call, at) => ({ ...call, arguments: `(call ${index}.${at})` })) };
  });
}

const isEmpty = (value: unknown) =>
  !value || value === "{}" || (typeof value === "object" && !Object.keys(value).length);
