/** Turns a recorded run into what a live one would have given its monitor: calls, their responses, and other messages. */

import { sum } from "../call/estimate.js";
import { isStep } from "../core/message.js";
import type { Usage } from "../core/shapes.js";
import { clockOf } from "./clock.js";
import { withStandIns } from "./stand-ins.js";
import type { AskedCall, Moment } from "./timeline.js";
import type { RecordedMessage, Run } from "./types.js";
import { estimateMissing } from "./usage.js";

/** A moment with its messages in place of their number. */
export type Move = Omit<Moment, "messages"> & { messages: RecordedMessage[] };

export type Script = {
  moves: Move[];
  /** The running total of tokens after each step. */
  totals: Float64Array;
  /** For each step, the lowest limit on tokens under which it would be taken. */
  needs: Float64Array;
  estimated: boolean;
  /** Where each message that is checked stands among all the run's messages. */
  positions: number[];
  /** The moves are those that `record` saw, and not a guess. */
  hasTimeline: boolean;
  willWrapUp: boolean;
  /** Time can be judged. */
  hasTimes: boolean;
  /** What every response said was recorded. */
  hasText: boolean;
};

/** Gives each step that lacks usage an estimate, in place. */
export function toScript({ messages, haltwise }: Run): Script {
  // Once messages have been added or removed, the timeline no longer says which is which.
  const fits = haltwise && sum(haltwise.moments, (moment) => moment.messages ?? 0) === messages.length;
  const moments = fits ? haltwise.moments : undefined;
  estimateMissing(messages, moments && paidFor(movesOf(moments, messages)));
  const whole = withStandIns(messages);
  // A live run sends its system prompt to the model, and never shows it to the monitor.
  const positions = [...whole.keys()].filter((at) => moments || whole[at]?.role !== "system" || whole[at].usage);
  const checked = positions.map((index) => whole[index] as RecordedMessage);
  const moves = moments ? movesOf(moments, checked) : likelyMoves(checked, clockOf(whole));
  const hasTimes = moves.some(({ at }) => at !== undefined);
  const willWrapUp = Boolean(moments && haltwise?.willWrapUp);
  return {
    moves,
    ...tokensOf(moves),
    positions,
    hasTimeline: Boolean(moments),
    willWrapUp,
    hasTimes,
    hasText: whole === messages,
  };
}

/** A call's response is one step, however many messages it has. */
export function stepsIn({ call, messages }: Move): number {
  return call && messages.length ? 1 : messages.filter(isStep).length;
}

function movesOf(moments: Moment[], messages: RecordedMessage[]): Move[] {
  let taken = 0;
  return moments.map(({ messages: count = 0, ...moment }) => {
    taken += count;
    return { ...moment, messages: messages.slice(taken - count, taken) };
  });
}

/** The messages whose tokens were charged with another of their batch, or just before it, as an inner team's are. */
function paidFor(moves: Move[]): Set<RecordedMessage> {
  const isPaidFor = ({ messages }: Move, index: number) =>
    moves[index - 1]?.usage || messages.some(({ usage }) => usage);
  return new Set(moves.filter(isPaidFor).flatMap(({ messages }) => messages));
}

/** For a run with no timeline: a response comes with its reasoning, and the results of its tool calls come together. */
function likelyMoves(messages: RecordedMessage[], times: Map<RecordedMessage, number>): Move[] {
  const moves: Move[] = [];
  let previous: RecordedMessage | undefined;
  for (const message of messages) {
    const isResponse = isStep(message);
    const followsReasoning = previous?.type === "reasoning" && (isResponse || message.type === "reasoning");
    const followsResult = previous?.type === "tool-result" && message.type === "tool-result";
    if (!followsReasoning && !followsResult) moves.push({ messages: [], at: undefined, call: undefined });
    const move = moves.at(-1) as Move;
    move.messages.push(message);
    move.at = times.get(message) ?? move.at;
    if (isResponse) move.call = callFor(move.messages);
    previous = message;
  }
  return moves;
}

/** A reply that used no tokens came from no model. */
function callFor(response: RecordedMessage[]): AskedCall | undefined {
  if (!response.some(({ usage }) => tokensIn(usage))) return undefined;
  return { inputTokens: sum(response, ({ usage }) => usage?.inputTokens ?? 0) };
}

function tokensOf(moves: Move[]): Pick<Script, "totals" | "needs" | "estimated"> {
  const [totals, needs]: [number[], number[]] = [[], []];
  let [total, estimated] = [0, false];
  for (const move of moves) {
    const { call, messages, usage } = move;
    const reserved = call
      ? call.inputTokens + Math.min(call.minOutputTokens ?? 1, call.maxOutputTokens ?? Infinity)
      : 0;
    const need = Math.max(needs.at(-1) ?? 0, total + Math.max(reserved, 1));
    total += tokensIn(usage) + sum(messages, (message) => tokensIn(message.usage));
    estimated ||= Boolean(usage?.estimated) || messages.some((message) => message.usage?.estimated);
    for (let steps = stepsIn(move); steps > 0; steps--) {
      totals.push(total);
      needs.push(need);
    }
    if (totals.length) totals[totals.length - 1] = total;
  }
  return { totals: new Float64Array(totals), needs: new Float64Array(needs), estimated };
}

const tokensIn = (usage: Usage | undefined) => (usage ? usage.inputTokens + usage.outputTokens : 0);
