// Generated from the Rust types by `npm run shapes`. Edit those, not this.

/** Any JSON value. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * What a message is. The first four are chat messages; the rest are events inside an agent's turn.
 */
export type MessageType = "text" | "data" | "stop" | "handoff" | "tool-call" | "tool-result" | "reasoning" | "completion" | "event";

/**
 * Who is speaking.
 */
export type Role = "agent" | "user" | "system";

/**
 * Which part of a response a delta belongs to.
 */
export type DeltaKind = "text" | "reasoning" | "tool-call";

/**
 * Tokens and money spent, by one call or by a whole run.
 */
export type Usage = {
/**
 * All tokens sent, cached ones included.
 */
inputTokens: number,
/**
 * All tokens generated, reasoning included.
 */
outputTokens: number,
/**
 * The input tokens that came from the provider's cache.
 */
cachedInputTokens?: number,
/**
 * The input tokens that were written to the provider's cache.
 */
cacheWriteTokens?: number,
/**
 * The part of the cache writes that is kept for an hour.
 */
cacheWrite1hTokens?: number,
/**
 * The input tokens that were audio.
 */
audioInputTokens?: number,
/**
 * The output tokens that were audio.
 */
audioOutputTokens?: number,
/**
 * The web searches that the provider ran.
 */
webSearches?: number,
/**
 * Money, in the currency of your cost limit. A total adds up the parts whose cost was stated or could be priced.
 */
cost?: number,
/**
 * The model, by which a cost limit looks up prices.
 */
model?: string,
/**
 * Who served the call, where that affects the price. A total has none.
 */
provider?: string,
/**
 * The provider's service tier, where that affects the price. A total has none.
 */
serviceTier?: string,
/**
 * Worked out from the text, not reported by the provider. A total is estimated if any part is.
 */
estimated?: boolean, };

/**
 * How a run ended. A stop with several causes takes the first of these that any of them has.
 */
export type Outcome = "error" | "cancelled" | "failed" | "handoff" | "completed" | "stuck" | "limit";

/**
 * The type of a condition, as a policy's JSON names it.
 */
export type ConditionType = "or" | "and" | "maxMessages" | "textMention" | "textMessage" | "timeout" | "stopMessage" | "handoff" | "sourceMatch" | "functionCall" | "tokenUsage" | "external" | "functional" | "marker" | "completion" | "maxSteps" | "maxToolCalls" | "cost" | "idle" | "loop" | "repetition" | "toolErrors";

/**
 * The end of a run: what fired, and on what evidence.
 */
export type Stop = {
/**
 * How the run ended.
 */
outcome: Outcome,
/**
 * For people. Its wording may change; programs read `causes`.
 */
reason: string,
/**
 * Each condition that made the policy fire, in the policy's order. The fired half of an unmet `and` is not here.
 */
causes: Array<Cause>, };

/**
 * One reason for a stop, or for a warning.
 */
export type Cause = {
/**
 * The type of the condition, or what stopped the run from outside the policy.
 */
condition: ConditionType | "cancel" | "end" | "parent",
/**
 * The name of a functional condition.
 */
name?: string,
/**
 * The outcome that this cause alone would give.
 */
outcome: Outcome,
/**
 * For people. Its wording may change.
 */
reason: string,
/**
 * The limit, if the condition has one.
 */
limit?: number,
/**
 * The figure that was held against the limit.
 */
observed?: number,
/**
 * Whose message or delta it fired on.
 */
source?: string,
/**
 * That message's place among all that the run has seen, from 0.
 */
messageIndex?: number,
/**
 * The text that it fired on.
 */
excerpt?: string, };

/**
 * What to know before a model call. Only conditions that would stop the whole policy count.
 */
export type Advice = {
/**
 * The call is probably the last that a limit allows, so it should ask for a final answer.
 */
wrapUp: boolean,
/**
 * The most that the call may generate, if a token or cost limit says.
 */
maxOutputTokens?: number,
/**
 * Conditions that are about to fire, or that lack what they need.
 */
warnings: Array<Cause>, };

/**
 * A condition and how near it is to firing. A token condition with several limits has a child for each.
 */
export type Status = {
/**
 * Its type.
 */
condition: ConditionType,
/**
 * The name of a functional condition.
 */
name?: string,
/**
 * What it waits for, in a phrase.
 */
description: string,
/**
 * Whether it has fired. Inside an `and`, that need not have stopped the run.
 */
fired: boolean,
/**
 * Its limit, if it has one.
 */
limit?: number,
/**
 * The figure that is held against the limit, as it is now or was when it fired.
 */
observed?: number,
/**
 * What the limit counts, in the plural.
 */
unit?: string,
/**
 * Its parts.
 */
children?: Array<Status>, };

/**
 * An agent's word that its work at one step is over.
 */
export type CompletionSignal = {
/**
 * Who declared.
 */
agentId: string,
/**
 * Any index that the caller chooses, from 0. A team uses its turn.
 */
step: number,
/**
 * Whether the work succeeded.
 */
success: boolean,
/**
 * What was done, in the agent's words.
 */
outputSummary: string | null,
/**
 * Who should carry on.
 */
nextAgent: string | null,
/**
 * When it was declared, in milliseconds since the epoch.
 */
timestamp: number,
/**
 * Anything else.
 */
metadata: Record<string, Json>, };

/**
 * What an agent says when it declares.
 */
export type Declaration = {
/**
 * Whether the work succeeded. Defaults to true.
 */
success?: boolean,
/**
 * What was done.
 */
outputSummary?: string,
/**
 * Who should carry on. A signal that names someone passes the work on, and does not end it.
 */
nextAgent?: string,
/**
 * Anything else.
 */
metadata?: Record<string, Json>, };
