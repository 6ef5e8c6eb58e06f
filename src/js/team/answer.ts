/** Picks a run's answer. The engine says what has substance; this says which messages are replies. */

import { isStep, type Message, roleIn } from "../core/message.js";
import type { Run } from "../run/run.js";
import { DECLARE_TOOL, HANDOFF_TOOL } from "./hooks.js";
import { handedTo } from "./tools.js";

/**
 * The last reply with substance or, failing that, the last declared summary, or the words that came with a handoff. If
 * there is only small talk, the first of it is the answer: the task may have been to translate "thank you".
 */
export function findAnswer(messages: readonly Message[], run: Run): string | null {
  const last = (textOf: (message: Message) => string | null | undefined): string | undefined => {
    for (let index = messages.length - 1; index >= 0; index--) {
      const text = textOf(messages[index] as Message);
      const answer = text ? run.answerIn(text) : undefined;
      if (answer !== undefined) return answer;
    }
    return undefined;
  };
  return (
    last((message) => (isReply(message) ? message.content : undefined)) ??
    last((message) => message.completion?.outputSummary) ??
    last(saidInHandingOff) ??
    firstWords(messages, run)
  );
}

function firstWords(messages: readonly Message[], run: Run): string | null {
  for (const message of messages) {
    const words = isReply(message) && run.wordsIn(message.content ?? "");
    if (words) return words;
  }
  return null;
}

/** The text beside a tool call is a reply only if the call declares completion. Otherwise it announces the call. */
function isReply(message: Message): boolean {
  return (
    isStep(message) &&
    (message.type !== "tool-call" || Boolean(message.calls?.some(({ name }) => name === DECLARE_TOOL)))
  );
}

/** Often a question for the person who is to answer. */
function saidInHandingOff(message: Message): string | undefined {
  const { type, calls, content, target } = message;
  const handsOff = type === "handoff" || calls?.some(({ name }) => name.startsWith(HANDOFF_TOOL));
  return handsOff && roleIn(message) === "agent" && content !== handedTo(target) ? content : undefined;
}
