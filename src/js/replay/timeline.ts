/** What `record` keeps beside a run's messages. Users store it, so a change needs a new version that still reads this one. */

import {
  aBoolean,
  aCount,
  aList,
  anObject,
  aString,
  expect,
  expectOptions,
  isAmount,
  type Kind,
  optional,
} from "../core/arguments.js";
import type { Outcome, Usage } from "../core/shapes.js";
import type { Fields } from "../formats/fields.js";

/** How a run reached its monitor. */
export type Timeline = {
  version: 1;
  /** The host would have spent the last affordable call on a final answer. */
  willWrapUp?: boolean;
  moments: Moment[];
};

/** One thing that reached the monitor. */
export type Moment = {
  /** The run's time in seconds, which leaves out its pauses. */
  at?: number | undefined;
  /** The most that the idle clock had shown by then, if that is more than at the moment before. */
  silence?: number | undefined;
  /** So many of the run's messages came, together. */
  messages?: number;
  /** The call that they are the response to. With no messages, it was refused. */
  call?: AskedCall | undefined;
  /** Spending with no message: a call that was aborted or failed, a child's, or a tool's. */
  usage?: Usage;
  /** Just before this, an agent that makes its calls unseen was asked for a final answer. */
  wrapUp?: boolean;
  /** `verify` did not accept the work. */
  rejected?: boolean;
  /** The run stopped with this outcome. */
  stopped?: Outcome;
};

/** What a call asked of the run's limits. Its input is what was reserved, which may differ from what was billed. */
export type AskedCall = {
  model?: string;
  inputTokens: number;
  /** What the input costs, and each token of output. */
  quote?: { input: number; rate: number };
  maxOutputTokens?: number;
  minOutputTokens?: number;
  wrapUp?: boolean;
};

const anAmount: Kind = ["a number, 0 or more", isAmount];
const aVersion: Kind = ["1; a later version needs a later haltwise", (value) => value === 1];

const MOMENT = {
  at: optional(anAmount),
  silence: optional(anAmount),
  messages: optional(aCount),
  call: optional(anObject),
  usage: optional(anObject),
  wrapUp: optional(aBoolean),
  rejected: optional(aBoolean),
  stopped: optional(aString),
};
const CALL = {
  model: optional(aString),
  inputTokens: aCount,
  quote: optional(anObject),
  maxOutputTokens: optional(aCount),
  minOutputTokens: optional(aCount),
  wrapUp: optional(aBoolean),
};

/** Throws unless `fields` is a sound timeline. @internal */
export function readTimeline(fields: Fields): Timeline {
  expect(fields.version, aVersion, "haltwise.version");
  expectOptions(fields, { version: aVersion, willWrapUp: optional(aBoolean), moments: aList }, "haltwise");
  const timeline = fields as Timeline;
  for (const [index, moment] of timeline.moments.entries()) {
    const path = `haltwise.moments[${index}]`;
    expectOptions(moment, MOMENT, path);
    const { call, usage } = moment;
    if (call) expectOptions(call, CALL, `${path}.call`);
    if (call?.quote) expectOptions(call.quote, { input: anAmount, rate: anAmount }, `${path}.call.quote`);
    if (usage)
      for (const key of ["inputTokens", "outputTokens"] as const) expect(usage[key], aCount, `${path}.usage.${key}`);
  }
  return timeline;
}
