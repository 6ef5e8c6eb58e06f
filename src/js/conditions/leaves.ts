/** A class for each kind of leaf. They only name their arguments: the engine validates them and does the work. */

import { aFunction, expect } from "../core/arguments.js";
import type { Json, Outcome } from "../core/shapes.js";
import { hostedTest, type Predicate } from "../monitor/hosted.js";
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
  ) {
    super(leaf("maxMessages", { max }, options));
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
      /** Also match across the deltas of a response's visible text, and cut it there. */
      interrupt?: boolean;
    },
  ) {
    super(leaf("textMention", { text }, options));
  }
}

/** Stops at a text message. Without a `source`, a task given as text is one. Outcome: `completed`. */
export class TextMessageTermination extends TerminationCondition {
  constructor(options?: {
    /** Stop only at this source's text. */
    source?: string;
  }) {
    super(leaf("textMessage", {}, options));
  }
}

/** Interrupts the run after `seconds`, counted from its start and not from construction. Outcome: `limit`. */
export class TimeoutTermination extends TerminationCondition {
  constructor(seconds: number) {
    super(leaf("timeout", { seconds }));
  }
}

/** Stops at a message of type `stop`. Outcome: `completed`. */
export class StopMessageTermination extends TerminationCondition {
  constructor() {
    super(leaf("stopMessage", {}));
  }
}

/** Stops when the conversation is handed to `target`. Outcome: `handoff`. */
export class HandoffTermination extends TerminationCondition {
  constructor(target: string) {
    super(leaf("handoff", { target }));
  }
}

/** Stops at any message or event from one of `sources`. Outcome: `completed`. */
export class SourceMatchTermination extends TerminationCondition {
  constructor(sources: string[]) {
    super(leaf("sourceMatch", { sources }));
  }
}

/** Stops at the result of a call to the tool `name`. Outcome: `completed`. */
export class FunctionCallTermination extends TerminationCondition {
  constructor(
    name: string,
    options?: {
      /** Go on if the result is an error. */
      requireSuccess?: boolean;
    },
  ) {
    super(leaf("functionCall", { name }, options));
  }
}

/**
 * Stops once any of its limits is reached, in mid-stream if need be. `check()` invents no usage, but `advise()` warns
 * of steps that had none; teams, adapters and replay attach a flagged estimate. Outcome: `limit`.
 */
export class TokenUsageTermination extends TerminationCondition {
  constructor(limits: {
    /** Input and output together. */
    maxTotalTokens?: number;
    /** Tokens sent. Every call sends the conversation again. */
    maxInputTokens?: number;
    /** Tokens generated, reasoning included. */
    maxOutputTokens?: number;
  }) {
    super(leaf("tokenUsage", {}, limits));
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
  ) {
    expect(test, aFunction, "test", "invalid_policy");
    super(leaf("functional", {}, options, hostedTest(test)));
  }
}

/**
 * Stops when an agent uses `marker` rather than mentions it: as the whole last line or last sentence of a finished text
 * reply, give or take Markdown, quotes and end punctuation, and never inside a code fence or `<think>`.
 * Outcome: `completed`.
 */
export class MarkerTermination extends TerminationCondition {
  constructor(
    marker: string,
    options?: {
      /** Read only these agents' replies. */
      sources?: string[];
      /** Accept the marker in any letter case. */
      ignoreCase?: boolean;
    },
  ) {
    super(leaf("marker", { marker }, options));
  }
}

/**
 * Stops when an agent declares completion, with outcome `completed`, or failure, with outcome `failed`. A signal that
 * names a `nextAgent` passes the work on, and does not count.
 */
export class CompletionTermination extends TerminationCondition {
  constructor(options?: {
    /** Only these agents count, and all of them must declare. One failure among them is enough. */
    agents?: string[];
  }) {
    super(leaf("completion", {}, options));
  }
}

/**
 * Stops after `max` model responses, once the last one's tool calls have their results. A response is a text or
 * tool-call message whose role is `agent`. Outcome: `limit`.
 */
export class MaxStepTermination extends TerminationCondition {
  constructor(max: number) {
    super(leaf("maxSteps", { max }));
  }
}

/**
 * Stops after `max` tool calls, once they have their results. A `ChatAgent` answers calls beyond the limit with an
 * error, and does not run them. Outcome: `limit`.
 */
export class MaxToolCallTermination extends TerminationCondition {
  constructor(
    max: number,
    options?: {
      /** Count only calls to these tools. */
      tools?: string[];
    },
  ) {
    super(leaf("maxToolCalls", { max }, options));
  }
}

/**
 * Stops once `max` has been spent, by `usage.cost` or else by the price of `usage.model`. Outcome: `limit`, or `error`
 * for usage that has neither.
 */
export class CostTermination extends TerminationCondition {
  constructor(
    max: number,
    options?: {
      /** What a million tokens cost, by model. `name` also prices a dated release, as `name-2026-01-31`. */
      prices?: Record<string, { input: number; output: number; cachedInput?: number }>;
    },
  ) {
    super(leaf("cost", { max }, options));
  }
}

/**
 * Interrupts the run when no delta or message has come for `seconds`, here or in a child. It is held while tool calls
 * are open. Outcome: `stuck`.
 */
export class IdleTermination extends TerminationCondition {
  constructor(seconds: number) {
    super(leaf("idle", { seconds }));
  }
}

/**
 * Stops when steps keep bringing nothing new, or keep getting errors that the run has seen before. It warns through
 * `advise()` first, and one retry is never a loop. Outcome: `stuck`.
 */
export class LoopTermination extends TerminationCondition {
  constructor(options?: {
    /** How many such steps in a row. */
    repeats?: number;
    /** A higher number for a tool that polls, by the tool's name. */
    allow?: Record<string, number>;
    /** Keys that do not make a call or a result new, at any depth and inside JSON text too. */
    ignoreFields?: string[];
  }) {
    super(leaf("loop", {}, options));
  }
}

/**
 * Stops in mid-stream when a response, its reasoning or a call's arguments go round in circles or turn into endless
 * whitespace. It also stops a response that has more than `repeats` copies of one call. Outcome: `stuck`.
 */
export class RepetitionTermination extends TerminationCondition {
  constructor(options?: {
    /** How many times in a row the same text must come. */
    repeats?: number;
  }) {
    super(leaf("repetition", {}, options));
  }
}

/** Stops after `max` steps in a row in which every tool call failed. Outcome: `stuck`. */
export class ToolErrorTermination extends TerminationCondition {
  constructor(max: number) {
    super(leaf("toolErrors", { max }));
  }
}
