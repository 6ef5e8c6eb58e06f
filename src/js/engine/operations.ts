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
import type { Batch, PlainDelta } from "./batch.js";
import { newFrame, writeBatch, writeDelta, writeUsage } from "./frame.js";
import type { Engine } from "./load.js";

/** A call whose result is a `T`. Where the engine gives none, it is null. */
export type Operation<T = void> = ((engine: Engine) => unknown) & { result?: T };

/** Who wrote some messages: the source of the deltas before them, and the tokens that it was shown. */
export type Author = { source?: string | undefined; inputTokens?: number | undefined };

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
};

/** Where a call stands with its budgets. */
export type BudgetTerms = { reserved: Spend | undefined; hasFreshAccounts: boolean; isOutOfPatience: boolean };

export type Readable = {
  stop: Stop | null;
  comingStop: Stop | null;
  usage: Usage;
  status: Status;
  advice: Advice;
  remaining: Remaining;
  secondsToLive: number | null;
  elapsed: number;
  awaitsResults: boolean;
  snapshot: Json;
};

/** A longer reason is cut, since the engine keeps it and every snapshot repeats it. */
const MAX_REASON = 16_384;

/** An operation that first writes the frame. */
function framed<T = void>(write: () => unknown, call: (engine: Engine) => unknown): Operation<T> {
  return (engine) => {
    write();
    return call(engine);
  };
}

function withTexts<T = void>(texts: (string | undefined)[], call: (engine: Engine) => unknown): Operation<T> {
  return framed(() => {
    const frame = newFrame(texts.reduce((length, text) => length + (text?.length ?? 0), 0));
    for (const text of texts) frame.text(text);
  }, call);
}

function writeAuthored(batch: Batch, author: Author | undefined): void {
  writeBatch(batch, author?.source?.length).text(author?.source).optionalNumber(author?.inputTokens);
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
  frame.flag(terms?.hasFreshAccounts ?? false).flag(terms?.isOutOfPatience ?? false);
}

export const launch =
  (id: number): Operation =>
  (engine) =>
    engine.launch(id);

export const forget =
  (id: number): Operation =>
  (engine) =>
    engine.forget(id);

export const check =
  (batch: Batch, author?: Author, awaitsResults = false): Operation =>
  (engine) => {
    writeAuthored(batch, author);
    return engine.check(awaitsResults);
  };

export const estimates = (batch: Batch, author?: Author) =>
  framed<(Usage | null)[]>(
    () => writeAuthored(batch, author),
    (engine) => engine.estimates(),
  );

export const delta =
  (piece: PlainDelta, call = 0): Operation =>
  (engine) => {
    writeDelta(piece);
    return engine.delta(call);
  };

export const addUsage = (usage: Usage) =>
  framed(
    () => writeUsage(usage),
    (engine) => engine.addUsage(),
  );

export const passOver =
  (messages: number): Operation =>
  (engine) =>
    engine.passOver(messages);

export const expectedInput = (request: CallRequest) =>
  framed<Usage>(
    () => writeRequest(request),
    (engine) => engine.expectedInput(),
  );

export const beginCall = (request: CallRequest, terms?: BudgetTerms) =>
  framed<Admission>(
    () => writeRequest(request, terms),
    (engine) => engine.beginCall(),
  );

export const report = (call: number, usage: Usage, quote: Quote | undefined) =>
  framed(
    () => writeUsage(usage).quote(quote),
    (engine) => engine.report(call),
  );

export const callEstimate = (call: number, response: Batch) =>
  framed<Usage | null>(
    () => writeBatch(response),
    (engine) => engine.callEstimate(call),
  );

export const endCall = (call: number, response: Batch) =>
  framed<(Refusal | null)[]>(
    () => writeBatch(response),
    (engine) => engine.endCall(call),
  );

export const failCall =
  (call: number): Operation =>
  (engine) =>
    engine.failCall(call);

export const endStep = (results: Batch) =>
  framed(
    () => writeBatch(results),
    (engine) => engine.endStep(),
  );

export const refusal = (tool: string, id: string) =>
  withTexts<Refusal | null>([tool, id], (engine) => engine.refusal());

export const offerWrapUp = (scope: WrapUpScope) => withTexts<boolean>([scope], (engine) => engine.offerWrapUp());

export const setAccounts =
  (accounts: AccountLimit[]): Operation =>
  (engine) =>
    engine.setAccounts(accounts);

export const extendCall = (call: number, { reserved, hasFreshAccounts }: BudgetTerms) =>
  framed<Spend | null>(
    () => newFrame(0).spend(reserved as Spend),
    (engine) => engine.extendCall(call, hasFreshAccounts),
  );

export const tryComplete: Operation<string | null> = (engine) => engine.tryComplete();

export const accept: Operation = (engine) => engine.accept();

export const reject = (feedback: string | undefined) =>
  withTexts<[feedback: string, ...restarted: number[]] | null>([feedback], (engine) => engine.reject());

export const cancel = (reason: string | undefined, isGraceful: boolean) =>
  withTexts([reason?.slice(0, MAX_REASON)], (engine) => engine.cancel(isGraceful));

export const handOff = (source: string, target: string) => withTexts([source, target], (engine) => engine.handOff());

export const end = (origin: Cause["condition"], outcome: Outcome | undefined, reason: string | undefined) =>
  withTexts([origin, reason?.slice(0, MAX_REASON)], (engine) => engine.end(outcome));

export const shareBudgetStop: Operation = (engine) => engine.shareBudgetStop();

export const tick: Operation = (engine) => engine.tick();

export const pause =
  (isPaused: boolean): Operation =>
  (engine) =>
    engine.pause(isPaused);

export const holdIdle =
  (isHeld: boolean): Operation =>
  (engine) =>
    engine.holdIdle(isHeld);

export const beginTests: Operation = (engine) => engine.beginTests();

export const hear = (number: number, isBroken: boolean, reason: string | undefined, source: string | undefined) =>
  withTexts([reason?.slice(0, MAX_REASON), source], (engine) => engine.hear(number, isBroken));

export const endTests: Operation = (engine) => engine.endTests();

export const hostedState =
  (number: number): Operation<Json> =>
  (engine) =>
    engine.hostedState(number);

export const setHostedState =
  (number: number, state: Json): Operation =>
  (engine) =>
    engine.setHostedState(number, state);

export const observe =
  (warnAt: number): Operation =>
  (engine) =>
    engine.observe(warnAt);

export const read = <Part extends keyof Readable>(part: Part) =>
  withTexts<Readable[Part]>([part], (engine) => engine.read());

export const answerIn = (reply: string, keepsSmallTalk: boolean) =>
  withTexts<string | null>([reply], (engine) => engine.answerIn(keepsSmallTalk));
