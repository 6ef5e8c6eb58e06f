/** A class for each kind of leaf. They only name their arguments: the engine validates them and does the work. */

import { aFunction, expect } from "../core/arguments.js";
import type { Json, Outcome } from "../core/shapes.js";
import { hostedTest, type Predicate } from "../run/hosted.js";
import type { Prices } from "../run/settings.js";
import { TerminationCondition } from "./condition.js";
import { leaf } from "./policy.js";

/** Stops once `max` chat messages have been seen. The task counts. Outcome: `limit`. */
export class MaxMessageTermination extends TerminationCondition {
  constructor(
    max: number,
    options?: {
      /** Also count events inside a turn, such as tool calls and their results. */
      includeAgentEvent?: boolean;
    },
    ...extra: []
  ) {
    super(leaf("maxMessages", { max }, options), extra);
  }
}

/**
 * Stops when `text` appears, in the same letter case, anywhere in any message: the task, reasoning, and the values of
 * tool arguments and results. To stop only when an agent means it, use `MarkerTermination`. Outcome: `completed`.
 */
export class TextMentionTermination extends TerminationCondition {
  constructor(
    text: string,
    options?: {
      /** Read only these sources' messages. */
      sources?: string[];
      /** Also match across the deltas of a response's visible text, and abort it there. */
      interrupt?: boolean;
    },
    ...extra: []
  ) {
    super(leaf("textMention", { text }, options), extra);
  }
}

/** Stops at a text message. Without a `source`, a task given as text is one. Outcome: `completed`. */
export class TextMessageTermination extends TerminationCondition {
  constructor(
    options?: {
      /** Stop only at this source's text. */
      source?: string;
    },
    ...extra: []
  ) {
    super(leaf("textMessage", {}, options), extra);
  }
}

/** Interrupts the run after `seconds`, counted from its start and not from construction. Outcome: `limit`. */
export class TimeoutTermination extends TerminationCondition {
  constructor(seconds: number, ...extra: []) {
    super(leaf("timeout", { seconds }), extra);
  }
}

/** Stops at a message of type `stop`. Outcome: `completed`. */
export class StopMessageTermination extends TerminationCondition {
  constructor(...extra: []) {
    super(leaf("stopMessage", {}), extra);
  }
}

/** Stops when the conversation is handed to `target`. Outcome: `handoff`. */
export class HandoffTermination extends TerminationCondition {
  constructor(target: string, ...extra: []) {
    super(leaf("handoff", { target }), extra);
  }
}

/** Stops at any message or event from one of `sources`. Outcome: `completed`. */
export class SourceMatchTermination extends TerminationCondition {
  constructor(sources: string[], ...extra: []) {
    super(leaf("sourceMatch", { sources }), extra);
  }
}

/** Stops at the successful result of a call to the tool `name`. Outcome: `completed`. */
export class FunctionCallTermination extends TerminationCondition {
  constructor(
    name: string,
    options?: {
      /** Go on if the result is an error. Defaults to true. */
      requireSuccess?: boolean;
    },
    ...extra: []
  ) {
    super(leaf("functionCall", { name }, options), extra);
  }
}

/**
 * Stops once any of its limits is reached, in mid-stream if need be, or when the next model call cannot fit. A reply
 * that has no usage is estimated. Outcome: `limit`.
 */
export class TokenUsageTermination extends TerminationCondition {
  constructor(
    limits: {
      /** Input and output together. */
      maxTotalTokens?: number;
      /** Tokens sent. Every call sends the conversation again. */
      maxInputTokens?: number;
      /** Tokens generated, reasoning included. */
      maxOutputTokens?: number;
    },
    ...extra: []
  ) {
    super(leaf("tokenUsage", {}, limits), extra);
  }
}

/**
 * Stops when a test of your own says so. An asynchronous test needs `checkAsync`, which teams use. A test that throws,
 * or that gives `check()` a promise, stops the run with outcome `error`.
 */
// biome-ignore lint/complexity/noBannedTypes: the default state is an empty object
export class FunctionalTermination<S extends Json = {}> extends TerminationCondition {
  constructor(
    test: Predicate<S>,
    options?: {
      /** Names it in stops, and finds the test again in `TerminationCondition.fromJSON`. */
      name?: string;
      /** The outcome when it fires. Defaults to `completed`. */
      outcome?: Outcome;
      /** Copied for each run, passed to the test, which may change it, and kept in snapshots. */
      state?: S;
    },
    ...extra: []
  ) {
    expect(test, aFunction, "test", "invalid_policy");
    super(leaf("functional", {}, options, hostedTest(test)), extra);
  }
}

/**
 * Stops when an agent uses `marker` rather than mentions it: as the whole last line or last sentence of a finished text
 * reply, give or take Markdown, quotes and end punctuation, and never inside a code fence or reasoning.
 * Outcome: `completed`.
 */
export class MarkerTermination extends TerminationCondition {
  constructor(
    marker: string,
    options?: {
      /** Read only the replies of these agents or people. Without it, only agents count. */
      sources?: string[];
      /** Accept the marker in any letter case. */
      ignoreCase?: boolean;
    },
    ...extra: []
  ) {
    super(leaf("marker", { marker }, options), extra);
  }
}

/**
 * Stops when an agent declares completion, with outcome `completed`, or failure, with outcome `failed`. A signal that
 * names a `nextAgent` passes the work on, and does not count, though such a failure withdraws the agent's
 * earlier success.
 */
export class CompletionTermination extends TerminationCondition {
  constructor(
    options?: {
      /** Only these agents count, and all of them must declare. One failure among them is enough. */
      agents?: string[];
    },
    ...extra: []
  ) {
    super(leaf("completion", {}, options), extra);
  }
}

/**
 * Stops after `max` model responses, once the last one's tool calls have their results. A response is a text or
 * tool-call message whose role is `agent`. Outcome: `limit`.
 */
export class MaxStepTermination extends TerminationCondition {
  constructor(max: number, ...extra: []) {
    super(leaf("maxSteps", { max }), extra);
  }
}

/**
 * Stops after `max` tool calls, once they have their results. A `ChatAgent` gives calls beyond the limit an
 * error, and does not run them. Outcome: `limit`.
 */
export class MaxToolCallTermination extends TerminationCondition {
  constructor(
    max: number,
    options?: {
      /** Count only calls to these tools. */
      tools?: string[];
    },
    ...extra: []
  ) {
    super(leaf("maxToolCalls", { max }, options), extra);
  }
}

/**
 * Stops once `max` has been spent, or when the next model call cannot be afforded. The cost is `usage.cost`, or else
 * comes from the run's `pricing` or from `prices`. Outcome: `limit`, or `error` if the cost is unknown.
 */
export class CostTermination extends TerminationCondition {
  constructor(
    max: number,
    options?: {
      /** What a million tokens cost, by model. `name` also prices a dated release, as `name-2026-01-31`. */
      prices?: Prices;
    },
    ...extra: []
  ) {
    super(leaf("cost", { max }, options), extra);
  }
}

/**
 * Interrupts the run when no delta or message has come for `seconds`, here or in a child. It is paused while tool calls
 * are open. Outcome: `stuck`.
 */
export class IdleTermination extends TerminationCondition {
  constructor(seconds: number, ...extra: []) {
    super(leaf("idle", { seconds }), extra);
  }
}

/**
 * Stops when steps keep bringing nothing new, or keep getting errors that the run has seen before. The model is warned
 * first, and one retry is never a loop. Outcome: `stuck`.
 */
export class LoopTermination extends TerminationCondition {
  constructor(
    options?: {
      /** How many such steps in a row. */
      repeats?: number;
      /** A higher number for a tool that polls, by the tool's name. */
      allow?: Record<string, number>;
      /** Keys that do not make a call or a result new, at any depth and inside JSON text too. */
      ignoreFields?: string[];
    },
    ...extra: []
  ) {
    super(leaf("loop", {}, options), extra);
  }
}

/**
 * Stops in mid-stream when a response, its reasoning or a call's arguments go round in circles or turn into endless
 * whitespace. It also stops a response that has more than `repeats` copies of one call. Outcome: `stuck`.
 */
export class RepetitionTermination extends TerminationCondition {
  constructor(
    options?: {
      /** How many times in a row the same text must come. */
      repeats?: number;
    },
    ...extra: []
  ) {
    super(leaf("repetition", {}, options), extra);
  }
}

/** Stops after `max` steps in a row in which every tool call failed. Outcome: `stuck`. */
export class ToolErrorTermination extends TerminationCondition {
  constructor(max: number, ...extra: []) {
    super(leaf("toolErrors", { max }), extra);
  }
}
