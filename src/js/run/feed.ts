/** Gets messages and deltas into the engine: reads them, prices them, and runs the user's own tests on them. */

import { asList, type Delta, isStep, type Message } from "../core/message.js";
import type { DeltaKind, Usage } from "../core/shapes.js";
import { type Batch, readBatch, readDelta } from "../engine/batch.js";
import { checkBatch } from "../engine/frame.js";
import type { Author, Operation } from "../engine/operations.js";
import * as operations from "../engine/operations.js";
import { Hosted, type HostedLeaf, type TestResult, withoutWaiting } from "./hosted.js";
import { raceWithStop, STOPPED } from "./race.js";
import type { Run } from "./run.js";

/** Messages on their way in, and the call on the engine that takes them. */
export type Submission<T> = { messages: readonly Message[]; operation: Operation<T>; onTaken?(result: T): void };

/** How to check messages that come from no call. */
export type CheckOptions = {
  /** The verdict waits for the next check, which brings the results of their tool calls. */
  awaitsResults?: boolean;
  author?: Author;
};

export class Feed {
  readonly hosted: Hosted | undefined;
  readonly #run: Run;
  /** The end of the line of asynchronous checks. */
  #queue: Promise<unknown> | undefined;
  /** By call or source, the first half of a surrogate pair that a delta ended on. */
  #halfCharacters: Map<string | number, string> | undefined;
  /** The sources that have streamed with no call since the latest messages. */
  #streaming: Set<string> | undefined;

  constructor(run: Run, leaves: readonly HostedLeaf[]) {
    this.#run = run;
    this.hosted = leaves.length > 0 ? new Hosted(leaves, run) : undefined;
  }

  /** Whether anything but the engine will look at messages. If not, they need no preparing. */
  get isPlain(): boolean {
    const run = this.#run;
    return !(this.hosted || run.events || run.pricer || run.verifier);
  }

  /** A check of messages that come from no call. Bad input throws, and changes nothing. */
  toCheck(input: Message | readonly Message[], { awaitsResults, author }: CheckOptions = {}): Submission<void> {
    const run = this.#run;
    const batch = readBatch(input);
    const given = asList(input);
    const messages = run.events || run.pricer ? this.withEstimates(given, author, batch) : given;
    return this.toSubmission(messages, given, batch, (priced) => operations.check(priced, author, awaitsResults));
  }

  /** Copies of the steps that have no usage, with the estimate that a check would charge for each. */
  withEstimates(messages: readonly Message[], author?: Author, batch = readBatch(messages)): readonly Message[] {
    if (!messages.some((message) => isStep(message) && !message.usage)) return messages;
    const estimates = this.#run.act(operations.estimates(batch, author));
    if (estimates.length === 0) return messages;
    return messages.map((message, index) => (estimates[index] ? { ...message, usage: estimates[index] } : message));
  }

  /** Prices `messages`. `batch` is what was read of `given`, and serves again if nothing has changed. */
  toSubmission<T>(
    messages: readonly Message[],
    given: readonly Message[],
    batch: Batch,
    toOperation: (batch: Batch) => Operation<T>,
  ): Submission<T> {
    const { pricer } = this.#run;
    if (this.hosted || pricer) checkBatch(batch);
    const read = messages === given ? batch : readBatch(messages);
    if (!pricer) return { messages, operation: toOperation(read) };
    const priced = read.messages.map((plain, index) => {
      const [message, usage] = [messages[index] as Message, plain.usage && pricer.price(plain.usage)];
      if (usage?.cost === plain.usage?.cost) return message;
      plain.usage = usage;
      return { ...message, usage: { ...(message.usage as Usage), cost: usage?.cost } };
    });
    return { messages: priced, operation: toOperation(read) };
  }

  /** Submits at once. A test that returns a promise is a fault, and a claim of completion waits. */
  submit<T>(submission: Submission<T>): T {
    return this.#takeWith(submission, withoutWaiting(this.#test(submission.messages)));
  }

  /** Submits in the order of the calls, and waits for the user's tests and for `verify`, unless the run stops. */
  async submitAsync<T>(submission: Submission<T>): Promise<T> {
    const { hosted } = this;
    const take = () => this.#takeWhileTesting(submission);
    let result: T;
    if (hosted) {
      const taken = this.#queue && !hosted.isTesting ? this.#queue.then(take, take) : take();
      this.#queue = taken;
      result = await taken.finally(() => {
        if (this.#queue === taken) this.#queue = undefined;
      });
    } else {
      result = this.#take(submission);
    }
    if (this.#run.verifier) await this.#run.verifier.settle();
    return result;
  }

  /** Tells the engine of any external switch that has been set, for the verdict that follows. */
  hearSwitches(): void {
    this.#hear(withoutWaiting(this.#test(undefined)), undefined);
  }

  /** `call` is the id of the call that the delta belongs to, if it has one. */
  delta(input: Delta, call?: number): void {
    const delta = readDelta(input);
    const { source, text: piece } = delta;
    const key = call ?? source;
    const text = (this.#halfCharacters?.get(key) ?? "") + piece;
    const endsInHalf = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    delta.text = endsInHalf ? text.slice(0, -1) : text;
    const { events, pricer, payer } = this.#run;
    if (call === undefined && (pricer || payer) && piece && !this.#streaming?.has(source)) {
      this.#streaming = (this.#streaming ?? new Set<string>()).add(source);
      this.#run.setRate(source);
      payer?.watchStreams();
    }
    const kind = (delta.kind ?? "text") as DeltaKind;
    const announce = events && piece ? () => events.add({ type: "delta", source, text: piece, kind }) : undefined;
    this.#run.act(operations.delta(delta, call), announce);
    if (endsInHalf) this.#halfCharacters = (this.#halfCharacters ?? new Map()).set(key, text.slice(-1));
    else this.#halfCharacters?.delete(key);
  }

  /** Starts one of the user's tests anew, with its first state. */
  restartTest(number: number): void {
    this.hosted?.open(number, this.#run.act(operations.hostedState(number)));
  }

  #test(messages: readonly Message[] | undefined) {
    if (!this.hosted || this.#run.tick()) return [];
    return this.hosted.test(messages);
  }

  async #takeWhileTesting<T>(submission: Submission<T>): Promise<T> {
    const run = this.#run;
    const answers = this.#test(submission.messages);
    if (!answers.some((answer) => answer instanceof Promise))
      return this.#takeWith(submission, withoutWaiting(answers));
    // The messages count as they arrive, however long the tests take.
    run.act(operations.beginTests);
    const result = this.#take(submission);
    const results = await raceWithStop(run, () => Promise.all(answers));
    if (results !== STOPPED) this.#hear(results, submission.messages);
    run.act(operations.endTests);
    return result;
  }

  #takeWith<T>(submission: Submission<T>, results: (TestResult | undefined)[]): T {
    if (!results.some(Boolean)) return this.#take(submission);
    this.#run.act(operations.beginTests);
    const result = this.#take(submission);
    this.#hear(results, submission.messages);
    this.#run.act(operations.endTests);
    return result;
  }

  #take<T>({ messages, operation, onTaken }: Submission<T>): T {
    const run = this.#run;
    this.#streaming = undefined;
    return run.act(operation, (result) => {
      if (messages.length > 0) run.events?.add({ type: "messages", messages });
      run.verifier?.note(messages);
      onTaken?.(result);
    });
  }

  #hear(results: (TestResult | undefined)[], messages: readonly Message[] | undefined): void {
    const run = this.#run;
    for (const result of results) {
      if (!result) continue;
      run.act(operations.hear(result.number, result.isBroken, result.reason, messages?.at(-1)?.source));
      if ("error" in result && !run.stop) run.thrown ??= { error: result.error };
    }
  }
}
