import type { TerminationCondition } from "../conditions/condition.js";
import type { ToolDefinition } from "../core/chat-model.js";
import type { Delta, Message, ToolCall } from "../core/message.js";
import type { CompletionSignal, Declaration, Status, Stop, Usage } from "../core/shapes.js";
import type { Monitor, RunSettings } from "../monitor/monitor.js";
import type { CompletionTracker } from "./tracker.js";

/** A function that a model may call. */
export type Tool = ToolDefinition & {
  /** Does the work. What it throws goes back to the model as a failed result. */
  // biome-ignore lint/suspicious/noExplicitAny: the model writes the arguments, and each tool gives them its own type
  execute(args: any, context: ToolContext): unknown;
  /** A call that takes longer than this is aborted and fails, and the run goes on. */
  timeoutSeconds?: number;
  /**
   * Whether a call must wait for a person. The response's other calls run. Then the run ends as `handoff`, with the cause
   * `approval`, and lists the call in `approvals`. Resume it with `decisions`.
   */
  // biome-ignore lint/suspicious/noExplicitAny: as for `execute`
  needsApproval?: boolean | ((args: any) => boolean | Promise<boolean>);
};

/** What a tool can do during its call. Its `signal` also aborts at its timeout, and its pauses end with the call. */
export type ToolContext = TurnContext;

/** What a team is made of. */
export type TeamOptions = {
  /** The members, in the order of their turns. */
  agents: Agent[];
  /** When to stop. */
  terminationCondition: TerminationCondition;
  /** Its name as a member of another team. Defaults to "team". */
  name?: string;
  /**
   * Every agent must end its turn by declaring completion or handing off. One that does not is reminded, by default
   * once; then the run has failed, with `CompletionNotDeclaredError` as its error. People need not declare.
   */
  requireCompletion?: boolean | { reminders: number };
  /**
   * Spend the last affordable call on a final answer, with tools off. A string is the wording of that request.
   * The outcome stays `limit`: a marker or declaration in that answer is not a cause.
   */
  wrapUp?: boolean | string;
  /** The member whose last reply is the `answer`, if it has one, and who is asked for the final answer in a wrap-up. */
  answerFrom?: string;
};

/** Anything that can take a turn: a `ChatAgent`, a person, an endpoint of your own, another team. */
export interface Agent {
  /** Unique in its team. */
  readonly name: string;
  /** `user` for a person: the clocks are paused during the turn, and no declaration is required. */
  readonly role?: "agent" | "user";
  /** Takes a turn, given the conversation so far. */
  reply(messages: readonly Message[], context: TurnContext): Reply | Promise<Reply>;
}

/** What a turn has not emitted already. A turn that yields nothing at all is a blank text message. */
export type Reply = string | Message | Message[];

/** What an agent can do during its turn. Once the turn is over, `delta`, `emit` and `complete` do nothing. */
export type TurnContext = {
  /** Aborts when the run gives up on this turn: at a stop that the agent has not returned from, or at its error. */
  signal: AbortSignal;
  /** Turns taken in this run so far, by anyone. */
  turn: number;
  /** For `beginCall`, `advise`, `pause`, `addUsage` and `child`. The team does the checking. */
  monitor: Monitor;
  /** Reports a piece of the response in progress. If the run aborts it, these pieces are kept as a partial message. */
  delta(text: string, kind?: Delta["kind"]): void;
  /**
   * Adds messages in the middle of a turn. Emit tool calls before running them, then their results: the team gives its
   * verdict on a step once the results are in, though deadlines and `cancel()` interrupt. On a stop, return.
   */
  emit(messages: Message | Message[]): Promise<Stop | null>;
  /** Declares this turn complete, as of its end. */
  complete(declaration?: Declaration): void;
};

/** What to run. */
export type RunOptions = RunSettings & {
  /** What the agents are asked. It is checked like any other message. */
  task?: string | Message | readonly Message[];
  /** Earlier messages, which agents see and no condition does. The budget is fresh. */
  history?: readonly Message[];
  /** Carries on with the same messages, next speaker and budget. With a `task`, that is a new request on the budget. */
  resume?: RunState;
  /**
   * With `resume`, by the id of each call in `approvals`. True runs the call. False or a string denies it, and the model
   * is told, with the string. While any call is undecided the run stops again. A new `task` denies the rest.
   */
  decisions?: Record<string, boolean | string>;
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
  /** A budget shared with other runs. This run is its child. */
  parent?: Monitor;
  /** Receives each declaration. Those that it had before the run satisfy no turn. */
  tracker?: CompletionTracker;
};

/** A saved run. It is versioned, and survives `JSON.stringify`. Whoever has it can edit its budget. */
export type RunState = { readonly version: number; readonly messages: Message[]; readonly [inside: string]: unknown };

/** How a run ended, whichever way that was. */
export type RunResult = {
  /** History and task first. Every tool call has a result, except those in `approvals`. */
  messages: Message[];
  /** `stop.reason`. */
  stopReason: string;
  /** The outcome and its causes. */
  stop: Stop;
  /** Every condition of the policy, with its figures at the end. */
  status: Status;
  /** The last agent reply to this task, without its stop phrase. Thanks or a farewell counts only if that is all. */
  answer: string | null;
  /** Whether that reply was cut short, by a stop or by the provider. */
  answerIsPartial: boolean;
  /** The tool calls that wait for a decision, an inner team's too. Pass `decisions` with `resume`. */
  approvals: ToolCall[];
  /** Whether the last affordable call went on a final answer. */
  wrappedUp: boolean;
  /** All that was spent, before a `resume` too. */
  usage: Usage;
  /** Every declaration, in order. */
  completions: CompletionSignal[];
  /** What was thrown, if that ended the run. */
  error?: unknown;
  /** Pass it as `resume` to carry on. */
  state: RunState;
};

/** What `runStream` yields. */
export type RunEvent = UnsavedEvent & {
  /**
   * Saves the run as it is now or, on a `turn` event, as it was then. Resuming from it never runs a tool call again: one
   * that had no result gets an error which says that it may have taken effect.
   */
  state(): RunState;
};

/** An event, less its `state`. */
export type UnsavedEvent =
  /** The first event. Use the monitor to cancel the run, or to show its status. */
  | { type: "start"; monitor: Monitor }
  | { type: "turn"; source: string }
  /** A piece of a response. One whose text is empty says that an inner team has moved on, so save the run then too. */
  | ({ type: "delta" } & Delta)
  | { type: "message"; message: Message }
  /** The last event. */
  | { type: "result"; result: RunResult };
