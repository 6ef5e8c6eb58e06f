/**
 * The calls that can be made on a run, each as a value for `RunHandle.act`. They write the frame and cross into the
 * engine once. Each stands for the method of Rust's `Monitor` by the same name, which says what it does.
 */

import type {
  AccountLimit,
  Admission,
  Advice,
  Cause,
  Json,
  Outcome,
  Refusal,
  Remaining,
  Spend,
  Status,
  Stop,
  Usage,
  WrapUpScope,
} from "../core/shapes.js";
import * as engine from "../generated/engine.js";
import { Action } from "../generated/engine.js";
import type { Batch, PlainDelta } from "./batch.js";
import { newFrame, writeBatch, writeDelta, writeUsage } from "./frame.js";

/** A call whose result is a `T`. Where the engine gives none, it is null. */
export type Operation<T = void> = (() => unknown) & { result?: T };

/** Who wrote some messages: the source of the deltas before them, the tokens that it was shown, and whether it may have called a model unasked. */
export type Author = { source?: string | undefined; inputTokens?: number | undefined; isAsync?: boolean | undefined };

/** What a call costs with no output, and for each token of output. */
export type Quote = { input: number; rate: number };

export type CallRequest = {
  source: string;
  model: string | undefined;
  inputTokens: number | undefined;
  promptTokens: number;
  /** The request asks the provider to cache its input, for five minutes or for an hour. */
  cache: "5m" | "1h" | undefined;
  maxOutputTokens: number | undefined;
  minOutputTokens: number | undefined;
  wrapUp: WrapUpScope;
  quote?: Quote | undefined;
  /** The input that the quote is for. */
  quotedTokens?: number;
};

/** Where a call stands with its budgets. */
export type BudgetTerms = { reserved: Spend | undefined; hasFreshAccounts: boolean; hasWaitTimedOut: boolean };

export type Readable = {
  stop: Stop | null;
  comingStop: Stop | null;
  usage: Usage;
  streamed: Usage;
  status: Status;
  advice: Advice;
  remaining: Remaining;
  secondsToLive: number | null;
  elapsed: number;
  longestSilence: number;
  isWrappingUp: boolean;
  awaitsResults: boolean;
  snapshot: Json;
};

/** A longer reason is truncated, since the engine keeps it and every snapshot repeats it. */
const MAX_REASON = 16_384;

/** `number` and `flag` are the action's arguments, if it has any. */
function plain<T = void>(action: Action, number = 0, flag = false): Operation<T> {
  return () => engine.act(action, number, flag);
}

/** An operation that first writes the frame. */
function framed<T = void>(write: () => unknown, action: Action, number = 0, flag = false): Operation<T> {
  return () => {
    write();
    return engine.act(action, number, flag);
  };
}

function withTexts<T = void>(texts: (string | undefined)[], action: Action, number = 0, flag = false): Operation<T> {
  const write = () => {
    const frame = newFrame(texts.reduce((length, text) => length + (text?.length ?? 0), 0));
    for (const text of texts) frame.text(text);
  };
  return framed(write, action, number, flag);
}

function writeAuthored(batch: Batch, author: Author | undefined): void {
  writeBatch(batch, author?.source?.length)
    .text(author?.source)
    .optionalNumber(author?.inputTokens)
    .flag(author?.isAsync === true);
}

function writeRequest(request: CallRequest, terms?: BudgetTerms): void {
  const { source, model, cache } = request;
  const frame = newFrame(source.length + (model?.length ?? 0))
    .text(source)
    .text(model)
    .optionalNumber(request.inputTokens)
    .number(request.promptTokens)
    .flag(cache !== undefined)
    .flag(cache === "1h")
    .optionalNumber(request.maxOutputTokens)
    .optionalNumber(request.minOutputTokens)
    .quote(request.quote)
    .text(request.wrapUp)
    .flag(terms !== undefined)
    .flag(terms?.reserved !== undefined);
  if (terms?.reserved) frame.spend(terms.reserved);
  frame.flag(terms?.hasFreshAccounts ?? false).flag(terms?.hasWaitTimedOut ?? false);
}

export const launch = (id: number) => plain(Action.Launch, id);

export const standIn = (spent: Spend) => framed(() => newFrame(0).spend(spent), Action.ReplaceLost);

export const forget = (id: number) => plain(Action.Forget, id);

export function check(batch: Batch, author?: Author, awaitsResults = false): Operation {
  return () => {
    writeAuthored(batch, author);
    return engine.check(awaitsResults);
  };
}

export const estimates = (batch: Batch, author?: Author) =>
  framed<(Usage | null)[]>(() => writeAuthored(batch, author), Action.Estimates);

export function delta(piece: PlainDelta, call = 0): Operation {
  return () => {
    writeDelta(piece);
    return engine.delta(call);
  };
}

export const addUsage = (usage: Usage) => framed(() => writeUsage(usage), Action.AddUsage);

export const passOver = (messages: number) => plain(Action.PassOver, messages);

export const setRate = (rate: number) => plain(Action.SetRate, rate);

export const expectedInput = (request: CallRequest) => framed<Usage>(() => writeRequest(request), Action.ExpectedInput);

export const beginCall = (request: CallRequest, terms?: BudgetTerms) =>
  framed<Admission>(() => writeRequest(request, terms), Action.BeginCall);

/** Like `beginCall`, but a call that is admitted has no result. Its id is its number in the run. */
export const beginRecordedCall = (request: CallRequest) =>
  framed<Admission | null>(() => writeRequest(request), Action.BeginCall, 0, true);

export const report = (call: number, usage: Usage, quote: Quote | undefined) =>
  framed(() => writeUsage(usage).quote(quote), Action.Report, call);

export const callEstimate = (call: number, response: Batch) =>
  framed<Usage | null>(() => writeBatch(response), Action.CallEstimate, call);

export const endCall = (call: number, response: Batch) =>
  framed<(Refusal | null)[]>(() => writeBatch(response), Action.EndCall, call);

/** Like `endCall`, with no result. */
export const endRecordedCall = (call: number, response: Batch) =>
  framed(() => writeBatch(response), Action.EndCall, call, true);

export const failCall = (call: number) => plain(Action.FailCall, call);

export const endStep = (results: Batch) => framed(() => writeBatch(results), Action.EndStep);

export const refusal = (tool: string, id: string) => withTexts<Refusal | null>([tool, id], Action.Refusal);

export const offerWrapUp = (scope: WrapUpScope) => withTexts<boolean>([scope], Action.OfferWrapUp);

export function setAccounts(accounts: AccountLimit[]): Operation {
  const write = () => {
    // An account's other fields take no more room than 20 characters may.
    const frame = newFrame(accounts.reduce((length, { name }) => length + name.length + 20, 0));
    for (const { name, resource, limit, spent, held, usualCost } of accounts)
      frame.text(name).text(resource).number(limit).number(spent).number(held).optionalNumber(usualCost);
  };
  return framed(write, Action.SetAccounts, accounts.length);
}

export const extendCall = (call: number, { reserved, hasFreshAccounts }: BudgetTerms) =>
  framed<Spend | null>(() => newFrame(0).spend(reserved as Spend), Action.ExtendCall, call, hasFreshAccounts);

export const shareBudgetStop = plain(Action.ShareBudgetStop);

export const tryComplete = plain<string | null>(Action.TryComplete);

export const accept = plain(Action.Accept);

export const reject = (feedback: string | undefined) =>
  withTexts<[feedback: string, restarted: number[]] | null>([feedback], Action.Reject);

export const cancel = (reason: string | undefined, isGraceful: boolean) =>
  withTexts([reason?.slice(0, MAX_REASON)], Action.Cancel, 0, isGraceful);

export const handOff = (source: string, target: string) => withTexts([source, target], Action.HandOff);

export const end = (origin: Cause["condition"], outcome: Outcome | undefined, reason: string | undefined) =>
  withTexts([origin, outcome ?? undefined, reason?.slice(0, MAX_REASON)], Action.End);

export const stopIfCancelling = plain(Action.StopIfCancelling);

export const tick = plain(Action.Tick);

export const pause = (isPaused: boolean) => plain(Action.Pause, 0, isPaused);

export const pauseIdle = (isHeld: boolean) => plain(Action.PauseIdle, 0, isHeld);

export const beginTests = plain(Action.BeginTests);

export const hear = (number: number, isBroken: boolean, reason: string | undefined, source: string | undefined) =>
  withTexts([reason?.slice(0, MAX_REASON), source], Action.RecordTest, number, isBroken);

export const endTests = plain(Action.EndTests);

export const hostedState = (number: number) => plain<Json>(Action.HostedState, number);

export function setHostedState(number: number, state: Json): Operation {
  return () => engine.setHostedState(number, state);
}

export const observe = (warnAt: number) => plain(Action.Observe, warnAt);

export const read = <Part extends keyof Readable>(part: Part) => withTexts<Readable[Part]>([part], Action.Read);

export const answerIn = (reply: string, keepsSmallTalk: boolean) =>
  withTexts<string | null>([reply], Action.AnswerIn, 0, keepsSmallTalk);
