/** Lets a team follow the model calls that an agent makes on its monitor, whether directly or through an adapter. */

import type { Message } from "../core/message.js";
import type { DeltaKind } from "../core/shapes.js";
import type { Run } from "../run/run.js";
import type { ModelCall } from "./model-call.js";
import type { Step } from "./step.js";

export type CallObserver = {
  /** The source of a call that names none. */
  readonly source: string;
  began(call: ModelCall): void;
  streamed(call: ModelCall, text: string, kind: DeltaKind): void;
  /** The monitor has counted the call's response, or the results of its tool calls. */
  counted(call: ModelCall, messages: readonly Message[]): void;
  /** A response has ended, and its tool calls wait for results. */
  opened(step: Step): void;
};

/** A call keeps the observer that its run had when it began. */
export const observers = new WeakMap<Run, CallObserver>();
