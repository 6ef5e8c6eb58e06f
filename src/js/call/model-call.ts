import { anObject, anything, aString, expect, expectOptions, optional } from "../core/arguments.js";
import { asList, isStep, type Message } from "../core/message.js";
import type { DeltaKind, Permit, Refusal, Usage } from "../core/shapes.js";
import { readBatch, readUsage } from "../engine/batch.js";
import { checkBatch } from "../engine/frame.js";
import type { CallRequest } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import type { Submission } from "../run/feed.js";
import type { OpenCall } from "../run/open-calls.js";
import type { Run } from "../run/run.js";
import { type CallObserver, observers } from "./observer.js";
import { Step } from "./step.js";

/**
 * One model call that a monitor has admitted. It is charged once: by `end`, by `fail`, or as aborted when the run is
 * interrupted or ended. `Cap` is `number` if you gave a cap of your own.
 */
export class ModelCall<Cap extends number | undefined = number | undefined> {
  /** The cap to send, if any. */
  readonly maxOutputTokens: Cap;
  /** This is the last affordable call, so it is the one to ask for a final answer. */
  readonly wrapUp: boolean;
  /** What to tell the model with this call: a warning of a loop, or a rejection that `tryComplete` has not returned. */
  readonly notes: readonly string[];
  /** The host asked for a wrap-up, and this call is it. @internal */
  readonly wrapsUp: boolean;
  /** Set as soon as the engine has the response, which is before `end` resolves. @internal */
  step: Step | undefined;

  readonly #run: Run;
  readonly #call: OpenCall;
  readonly #request: CallRequest;
  readonly #observer: CallObserver | undefined;
  #reported: Partial<Usage> = {};
  #controller: AbortController | undefined;
  #unwatch: (() => void) | undefined;
  /** Set once it has been given its response, or has failed. */
  #ending: Promise<Step> | undefined;

  private constructor(run: Run, call: OpenCall, permit: Permit, request: CallRequest) {
    this.maxOutputTokens = permit.maxOutputTokens as Cap;
    this.wrapUp = permit.isLast;
    this.wrapsUp = permit.wrapsUp;
    this.notes = permit.notes;
    this.#run = run;
    this.#call = call;
    this.#request = request;
    this.#observer = observers.get(run);
    this.#observer?.began(this);
    call.onClose = () => {
      this.#unwatch?.();
      if (call.wasCut) this.#controller?.abort(run.abortReason());
    };
    // A hold in a store is renewed until the call ends, so its deadline must not go unnoticed.
    if (call.payment) this.#unwatch = run.watch(() => {});
  }

  /** @internal */
  static of(run: Run, call: OpenCall, permit: Permit, request: CallRequest): ModelCall {
    return new ModelCall(run, call, permit, request);
  }

  /** Aborts when the run stops the call. Reading it arms the deadline's timer until the call ends. */
  get signal(): AbortSignal {
    const [run, call] = [this.#run, this.#call];
    this.#controller ??= new AbortController();
    if (!call.charged && !run.isOver()) this.#unwatch ??= run.watch(() => {});
    if (call.wasCut) this.#controller.abort(run.abortReason());
    return this.#controller.signal;
  }

  /** What it has been charged, once it has ended or been aborted. @internal */
  get charged(): Usage | undefined {
    return this.#call.charged;
  }

  /** Takes a piece of the response as it streams. A provider's empty chunk may be passed as it is. */
  delta(text: string | null | undefined, kind?: DeltaKind): void {
    if (this.#ending) return;
    const observer = this.charged ? undefined : this.#observer;
    this.#run.feed.delta({ source: this.#request.source, text, kind }, this.#call.id);
    if (text) observer?.streamed(this, text, kind ?? "text");
  }

  /** Takes figures that the provider has given so far. Later ones replace earlier ones. They price an aborted call. */
  report(usage: Partial<Usage>): void {
    expect(usage, anObject, "usage", "invalid_message");
    if (this.#ending) return;
    const run = this.#run;
    const given = Object.entries(usage).filter(([, value]) => value !== undefined && value !== null);
    const reported = { ...this.#reported, ...Object.fromEntries(given) };
    const known = readUsage({ inputTokens: 0, outputTokens: 0, model: this.#request.model, ...reported });
    const inputTokens = known.inputTokens || (this.#request.quotedTokens ?? 0);
    const quote = run.pricer?.quote({ ...known, inputTokens }, this.maxOutputTokens);
    run.act(operations.report(this.#call.id, known, quote ?? this.#request.quote));
    this.#request.quote = quote ?? this.#request.quote;
    this.#reported = reported;
  }

  /**
   * Takes the whole response, and the provider's own word for how it ended. Usage that is missing, or all zeros, is
   * estimated. After an abort, this corrects the charge.
   *
   * If the response calls tools, the verdict waits for `step.end()`. After text, a limit that has just been reached
   * waits for `tryComplete()` or the next `beginCall()`, so it is the outcome only if another call was wanted.
   */
  async end(response: Message | readonly Message[], options: { finishReason?: string | null } = {}): Promise<Step> {
    expectOptions(options, { finishReason: anything });
    const finishReason = options.finishReason ?? undefined;
    expect(finishReason, optional(aString), "finishReason");
    if (!this.#ending) {
      const submission = this.#toSubmission(response, finishReason);
      // Listeners run as it is submitted, and must find it ended.
      this.#ending = Promise.resolve() as never;
      this.#ending = this.#run.feed.submitAsync(submission).then(() => this.#close());
    }
    const step = await this.#ending;
    await this.#call.paid;
    return step;
  }

  /** Says that the call failed. It is no step, and costs only what was reported or streamed. You may try again. */
  async fail(): Promise<void> {
    if (!this.#ending) {
      this.#ending = Promise.resolve(Step.of(this.#run, [], []));
      this.#run.act(operations.failCall(this.#call.id));
      this.#run.calls.remove(this.#call);
    }
    await this.#call.paid;
  }

  #close(): Step {
    this.#run.calls.remove(this.#call);
    const step = this.step as Step;
    if (step.refusals.length > 0) this.#observer?.opened(step);
    return step;
  }

  #toSubmission(input: Message | readonly Message[], finishReason: string | undefined): Submission<(Refusal | null)[]> {
    const [run, { id }, { source, model }] = [this.#run, this.#call, this.#request];
    const batch = checkBatch(readBatch(input, "response"));
    const given = asList(input);
    let messages = given;
    const change = (fields: Pick<Message, "finishReason" | "usage">) => {
      const last = messages.findLast(isStep) ?? messages.at(-1);
      messages = messages.map((message) => (message === last ? { ...message, ...fields } : message));
    };

    if (given.every(({ type }) => type === "reasoning")) messages = [...given, { source, role: "agent", content: "" }];
    if (finishReason) change({ finishReason });
    if (!given.some(({ usage }) => usage && usage.inputTokens + usage.outputTokens > 0)) {
      let usage = run.act(operations.callEstimate(id, batch)) ?? undefined;
      const isCostStated = [this.#reported, ...given.map(({ usage }) => usage)].some((part) => part?.cost != null);
      // The response may be the first to name its model, which the quote then knew nothing of.
      if (usage && !isCostStated) usage = run.pricer?.price(usage, true) ?? usage;
      messages = messages.map((message) => (message.usage ? { ...message, usage: undefined } : message));
      change({ usage });
    } else {
      const usages = given.flatMap(({ usage }) => usage ?? []);
      // Some streams report the input at their start, and only the output at their end.
      const lacksInput = this.#reported.inputTokens && usages.length === 1 && !usages[0]?.inputTokens;
      const fill = (usage: Usage): Usage => ({
        ...(lacksInput ? { ...usage, ...this.#reported, cost: usage.cost, outputTokens: usage.outputTokens } : usage),
        model: usage.model ?? this.#reported.model ?? model,
      });
      if (lacksInput || (run.pricer && (this.#reported.model ?? model) !== undefined)) {
        messages = messages.map((message) => (message.usage ? { ...message, usage: fill(message.usage) } : message));
      }
    }
    const submission = run.feed.toSubmission(messages, given, batch, (response) => operations.endCall(id, response));
    const onTaken = (refusals: (Refusal | null)[]) => {
      this.step = Step.of(run, submission.messages, refusals, (results) => this.#observer?.counted(this, results));
      this.#observer?.counted(this, submission.messages);
    };
    return { onTaken, ...submission };
  }
}
