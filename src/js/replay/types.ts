import type { Message } from "../core/message.js";
import type { Timeline } from "./timeline.js";

/** A message of a recorded run. `timestamp` is in seconds, where the recording has one. */
export type RecordedMessage = Message & { timestamp?: number };

/** How a recorded run really ended. A policy should spare a `success` and cut a `failure` short. */
export type RunOutcome = "success" | "failure" | "unknown";

/** A recorded run. */
export type Run = {
  id: string;
  outcome: RunOutcome;
  messages: RecordedMessage[];
  /** What `record` adds, so that a replay meets the messages as the live run did. Keep it as it is. */
  haltwise?: Timeline;
};

/** A {@link Run}, a list of messages in any form that `toMessages` reads, or an object that holds such a list. */
export type RunInput = Run | readonly unknown[] | object;
