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
condition: ConditionType | "cancel" | "end" | "parent" | "budget" | "verify" | "approval",
/**
 * The name of a functional condition, or of a budget.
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
 * The figure that was compared with the limit.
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
 * Conditions that are about to fire, worded for the model.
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
 * The figure that is compared with the limit, as it was when it fired. Tokens and cost are as they are now.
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

/**
 * What a million tokens cost.
 */
export type Price = {
/**
 * A million input tokens.
 */
input: number,
/**
 * A million output tokens.
 */
output: number,
/**
 * A million input tokens from the provider's cache. Defaults to `input`.
 */
cachedInput?: number,
/**
 * A million input tokens that are written to the cache. Defaults to 1.25 times `input`.
 */
cacheWrite?: number,
/**
 * A million input tokens that are written to the cache for an hour. Defaults to twice `input`.
 */
cacheWrite1h?: number,
/**
 * A million input tokens of audio. Without it, the cost of usage that has any is unknown.
 */
audioInput?: number,
/**
 * A million output tokens of audio. Without it, the cost of usage that has any is unknown.
 */
audioOutput?: number,
/**
 * One web search. Without it, the cost of usage that has any is unknown.
 */
webSearch?: number, };

/**
 * What is left of the tightest limit of each kind. A kind that has no limit is absent.
 */
export type Remaining = {
/**
 * Model calls.
 */
steps?: number,
/**
 * Tool calls.
 */
toolCalls?: number,
/**
 * Tokens, whether the limit is on input, output or both.
 */
tokens?: number,
/**
 * Money.
 */
cost?: number,
/**
 * Run time.
 */
seconds?: number, };

// What follows passes only between the engine and the package.

/**
 * The options that the host gives a run each time that it starts or resumes it. Snapshots contain none of it.
 */
export type EngineSettings = {
/**
 * Prices usage that states no cost, ahead of a cost condition's prices. Children inherit it.
 */
pricing?: Record<string, Price>,
/**
 * The host verifies each claim of completion, and the model may answer this many rejections.
 */
maxRejections?: number,
/**
 * The host is a team: every turn leaves a chat message, and the verdict on a reply waits for the turn's end.
 */
isTeam?: boolean,
/**
 * The host will spend the last affordable call on a final answer.
 */
willWrapUp?: boolean,
/**
 * The run is a recording, which needs no cap on its calls, no advice for its model and no news of charges.
 */
isRecorded?: boolean, };

/**
 * What a limit counts.
 */
export type Resource = "tokens" | "inputTokens" | "outputTokens" | "cost" | "seconds" | "steps" | "toolCalls" | "messages";

/**
 * Tokens and money, without the details of a [`Usage`].
 */
export type Spend = {
/**
 * Input tokens.
 */
input: number,
/**
 * Output tokens.
 */
output: number,
/**
 * Money.
 */
cost: number, };

/**
 * One limit of one account, as the store last gave it.
 */
export type AccountLimit = {
/**
 * The name of its budget.
 */
name: string,
/**
 * What it counts.
 */
resource: Resource,
/**
 * The most that may be spent.
 */
limit: number,
/**
 * What has been spent.
 */
spent: number,
/**
 * What other calls have reserved.
 */
held: number,
/**
 * What its calls have cost on average.
 */
usualCost?: number, };

/**
 * The limits for which a host would spend the last affordable call on a final answer.
 */
export type WrapUpScope = "never" | "shared" | "any";

/**
 * The result of a [`CallRequest`]. If it is empty, the run has stopped or has a claim to verify.
 */
export type Admission = {
/**
 * The call may be made.
 */
permit?: Permit,
/**
 * Reserve this much in all from the budgets, and ask again.
 */
reserve?: Spend,
/**
 * Ask again when a hold has ended on the run that is this many levels up, where 0 is this one.
 */
waitForRun?: number,
/**
 * Ask again when a hold may have ended in the budgets' store.
 */
waitForBudget: boolean,
/**
 * What the call's input was taken to be, margin included. Set only if this run or an ancestor is observed.
 */
input?: Spend,
/**
 * With that, what a token of output costs, if the call has a price.
 */
rate?: number, };

/**
 * Permission to make one call.
 */
export type Permit = {
/**
 * Names the call from now on.
 */
id: number,
/**
 * The cap to send.
 */
maxOutputTokens?: number,
/**
 * This is the last affordable call.
 */
isLast: boolean,
/**
 * It is to ask for a final answer, and the run stops on that.
 */
wrapsUp: boolean,
/**
 * What to tell the model.
 */
notes: Array<string>, };

/**
 * Why a tool call must not run.
 */
export type Refusal = "stopped" | "cutShort" | "badEnding" | "repeated" | "overLimit";

/**
 * What has happened to a run since the host last asked.
 */
export type News = {
/**
 * What calls were charged and, once the run is observed, whatever else was.
 */
charges: Array<Charge>,
/**
 * Limits that have come near.
 */
warnings?: Array<Cause>,
/**
 * What proposes that the work is done. The host must verify it.
 */
claim?: Array<Cause>,
/**
 * The run has stopped.
 */
stop?: Stop,
/**
 * For each condition that the host tests, whether it still should.
 */
listening?: Array<boolean>,
/**
 * A call that has outgrown what its budgets have reserved for it.
 */
outgrown?: number,
/**
 * A hold on this run's limits has ended, so a call that waits may now fit.
 */
hasFreed: boolean, };

/**
 * One entry in the ledger.
 */
export type Charge = {
/**
 * What it is for.
 */
kind: ChargeKind,
/**
 * How much.
 */
usage: Usage,
/**
 * The id of the call, if it is for one.
 */
call?: number, };

/**
 * What a charge is for.
 */
export type ChargeKind = "finished" | "cut" | "failed" | "step" | "message" | "usage" | "child";
