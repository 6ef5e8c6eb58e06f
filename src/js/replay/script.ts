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
  totals: number[];
  /** For each step, the lowest limit on tokens under which it would be taken. */
  needs: number[];
  estimated: boolean;
  /** Where each message that is checked stands among all the run's messages. */
  positions: number[];
  /** The moves are those that `record` saw, and not a guess. */
  hasTimeline: boolean;
  willWrapUp: boolean;
  /** Time conditions can be checked. */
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
  const positions: number[] = [];
  const checked = whole.filter(({ role, usage }, at) => (moments || role !== "system" || usage) && positions.push(at));
  const moves = moments ? movesOf(moments, checked) : likelyMoves(checked, clockOf(whole));
  const hasTimes = moves.some(({ at }) => at !== undefined);
  const willWrapUp = Boolean(moments && haltwise?.willWrapUp);
  const { totals, needs, estimated } = tokensOf(moves);
  const [hasTimeline, hasText] = [Boolean(moments), whole === messages];
  return { moves, totals, needs, estimated, positions, hasTimeline, willWrapUp, hasTimes, hasText };
}

/** A call's response is one step, however many messages it has. */
export function stepsIn({ call, messages }: Move): number {
  if (call && messages.length) return 1;
  let steps = 0;
  for (const message of messages) if (isStep(message)) steps++;
  return steps;
}

function movesOf(moments: Moment[], messages: RecordedMessage[]): Move[] {
  let taken = 0;
  return moments.map(({ messages: count = 0, ...moment }) => {
    taken += count;
    return { messages: messages.slice(taken - count, taken), ...moment };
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
    let move = followsReasoning || followsResult ? moves.at(-1) : undefined;
    if (move) move.messages.push(message);
    else {
      move = { messages: [message], at: undefined, call: undefined };
      moves.push(move);
    }
    if (times.size) move.at = times.get(message) ?? move.at;
    if (isResponse) move.call = callFor(move.messages);
    previous = message;
  }
  return moves;
}

/** A reply that used no tokens came from no model. */
function callFor(response: RecordedMessage[]): AskedCall | undefined {
  let [inputTokens, tokens] = [0, 0];
  for (const { usage } of response) {
    inputTokens += usage?.inputTokens ?? 0;
    tokens += tokensIn(usage);
  }
  return tokens ? { inputTokens } : undefined;
}

function tokensOf(moves: Move[]): Pick<Script, "totals" | "needs" | "estimated"> {
  const [totals, needs]: [number[], number[]] = [[], []];
  let [total, need, estimated] = [0, 0, false];
  for (const move of moves) {
    const { call, messages, usage } = move;
    const reserved = call
      ? call.inputTokens + Math.min(call.minOutputTokens ?? 1, call.maxOutputTokens ?? Infinity)
      : 0;
    need = Math.max(need, total + Math.max(reserved, 1));
    total += tokensIn(usage);
    estimated ||= usage?.estimated === true;
    for (const { usage } of messages) {
      total += tokensIn(usage);
      estimated ||= usage?.estimated === true;
    }
    for (let steps = stepsIn(move); steps > 0; steps--) {
      totals.push(total);
      needs.push(need);
    }
    if (totals.length) totals[totals.length - 1] = total;
  }
  return { totals, needs, estimated };
}

const tokensIn = (usage: Usage | undefined) => (usage ? usage.inputTokens + usage.outputTokens : 0);
