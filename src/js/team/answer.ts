/** Picks a run's answer. The engine says what has substance; this says which messages are replies. */

import { isStep, type Message, roleIn } from "../core/message.js";
import { engine } from "../engine/load.js";
import type { Run } from "../run/run.js";
import { DECLARE_TOOL, HANDOFF_TOOL, handedTo } from "./hooks.js";

/** The part of a result that is its answer. */
export type Answer = { answer: string | null; answerIsPartial: boolean };

/**
 * The last reply with substance or, failing that, the last declared summary, or the words that came with a handoff.
 * Those of the member `preferred` come first. If there is only small talk, the first of it is the answer: the task may
 * have been to translate "thank you".
 */
export function findAnswer(messages: readonly Message[], run: Run, preferred: string | undefined): Answer {
  const latestFirst = [...messages].reverse();
  const own = latestFirst.filter(({ source }) => source === preferred);
  for (const [candidates, textOf, allowsSmallTalk] of [
    [own, replyIn],
    [own, summaryIn],
    [[...own].reverse(), replyIn, true],
    [latestFirst, replyIn],
    [latestFirst, summaryIn],
    [latestFirst, saidInHandingOff],
    [messages, replyIn, true],
  ] as const) {
    for (const message of candidates) {
      const text = textOf(message);
      const answer = text && (allowsSmallTalk ? run.wordsIn(text) : run.answerIn(text));
      if (answer) return { answer, answerIsPartial: isUnfinished(message) };
    }
  }
  return { answer: null, answerIsPartial: false };
}

/** Whether a response was cut short, or ended badly. */
export function isUnfinished({ partial, finishReason }: Message): boolean {
  return Boolean(partial || (finishReason && engine().isUnfinished(finishReason)));
}

/** The text beside a tool call is a reply only if the call declares completion. Otherwise it announces the call. */
function replyIn(message: Message): string | undefined {
  const isReply = message.type !== "tool-call" || message.calls?.some(({ name }) => name === DECLARE_TOOL);
  return isReply && isStep(message) ? message.content : undefined;
}

function summaryIn({ completion }: Message): string | null | undefined {
  return completion?.outputSummary;
}

/** Often a question for the person who is to answer. */
function saidInHandingOff(message: Message): string | undefined {
  const { type, calls, content, target } = message;
  const handsOff = type === "handoff" || calls?.some(({ name }) => name.startsWith(HANDOFF_TOOL));
  return handsOff && roleIn(message) === "agent" && content !== handedTo(target) ? content : undefined;
}
