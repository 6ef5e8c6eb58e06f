/** Asks the engine for leave to make a model call, and does the waiting and the reserving that it calls for. */

import { HaltwiseError } from "../core/errors.js";
import type { Admission, WrapUpScope } from "../core/shapes.js";
import type { BudgetTerms, CallRequest } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import { OpenCall, type OpenCalls } from "../run/open-calls.js";
import type { Payment } from "../run/payer.js";
import { raceWithStop } from "../run/race.js";
import type { Run } from "../run/run.js";
import { cacheWanted, estimateInput } from "./estimate.js";
import { ModelCall } from "./model-call.js";
import { observers } from "./observer.js";

/** What you know of a model call before making it. The more you give, the better the limits hold. */
export type CallOptions = {
  /** The name of the agent that makes the call. Default "assistant", or in a team the agent whose turn it is. */
  source?: string;
  /** The model, by which the call is priced. Defaults to the one that this source used last. */
  model?: string;
  /** What the input is estimated from: text, messages, or a request in any provider's form. */
  prompt?: unknown;
  /** The exact size of the input, if you have it, in place of the estimate. */
  inputTokens?: number;
  /** Your own cap on the output, which limits and budgets only lower. */
  maxOutputTokens?: number;
  /**
   * A call that cannot have this much output is refused. The default is 1 for a condition's limit. For a budget it is
   * 256, or your own cap if that is less.
   */
  minOutputTokens?: number;
  /**
   * Says that you will ask for a final answer if the call's `wrapUp` is true. The run then keeps room for that answer,
   * and stops on it as `limit`.
   */
  wrapUp?: boolean;
};

/** What the package's own hosts may add. @internal */
export type HostCallOptions = Omit<CallOptions, "wrapUp"> & {
  /** "shared" is for an inner team, which wraps up only for the limits of the runs that it is inside. */
  wrapUp?: boolean | WrapUpScope;
  /** An estimate of the input that the host already has, in place of `prompt`. */
  promptTokens?: number;
};

/** Null if the run has stopped, or stops now because the call cannot be afforded. @internal */
export async function beginCall(run: Run, options: HostCallOptions): Promise<ModelCall | null> {
  if (run.verifier?.isInsideVerify) {
    throw new HaltwiseError("invalid_argument", "A run makes no call while it waits for verify. Use monitor.child()");
  }
  const request = toRequest(run, options);
  const payment = run.payer?.open();
  let call: ModelCall | undefined;
  let releaseIdle: (() => void) | undefined;
  /** The line that this call was last woken from, whose next call must be woken in turn. */
  let line: OpenCalls | undefined;
  try {
    for (;;) {
      let admission: Admission;
      [admission, call] = attempt(run, request, payment);
      if (call || run.stop) return call ?? null;

      // A call keeps its turn while it reserves, so that one free place does not send the whole line to the store.
      if (!admission.reserve) {
        const nextLine = admission.waitForRun === undefined ? undefined : run.family[admission.waitForRun]?.calls;
        if (line !== nextLine) line?.wakeNext();
        line = nextLine;
      }
      const isForBudget = admission.reserve || admission.waitForBudget;
      const place = isForBudget ? undefined : line?.joinLine();
      releaseIdle ??= run.pauseIdle();
      if (isForBudget) {
        await payment?.pursue(admission);
        continue;
      }
      payment?.release();
      await (place ? raceWithStop(run, () => place.turn).finally(place.leave) : run.verifier?.settle());
    }
  } finally {
    line?.wakeNext();
    if (!call) payment?.release();
    releaseIdle?.();
  }
}

function attempt(run: Run, request: CallRequest, payment: Payment | undefined): [Admission, ModelCall | undefined] {
  let call: ModelCall | undefined;
  run.feed.hearSwitches();
  const onResult = (admission: Admission) => {
    const { permit } = admission;
    // A call that is refused may have stopped a run that this one is inside.
    for (const asker of permit ? [run] : run.family) asker.asked = [request, admission];
    if (!permit) return;
    const open = new OpenCall(permit.id, payment);
    const { source, model } = request;
    run.calls.add(open);
    run.events?.add({ type: "call-start", call: open.id, source, ...(model === undefined ? {} : { model }) });
    call = ModelCall.of(run, open, permit, request);
  };
  const ask = (terms?: BudgetTerms) => run.act(operations.beginCall(request, terms), onResult);
  const admission = payment ? payment.ask(ask) : ask();
  return [admission, call];
}

function toRequest(run: Run, options: HostCallOptions): CallRequest {
  const { model, prompt, inputTokens, maxOutputTokens, minOutputTokens, wrapUp } = options;
  const request: CallRequest = {
    source: options.source ?? observers.get(run)?.source ?? "assistant",
    model,
    inputTokens,
    promptTokens: options.promptTokens ?? (inputTokens === undefined ? estimateInput(prompt) : 0),
    cache: cacheWanted(prompt),
    maxOutputTokens,
    minOutputTokens,
    wrapUp: wrapUp === true ? "any" : wrapUp || "never",
  };
  if (run.pricer) {
    const expected = run.act(operations.expectedInput(request));
    request.model = expected.model;
    request.quotedTokens = expected.inputTokens;
    request.quote = run.pricer.quote(expected, maxOutputTokens);
  }
  return request;
}
