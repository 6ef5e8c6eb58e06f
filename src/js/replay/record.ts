/** `haltwise/record`: keeps a live run as one line of JSON, for `replay` and `tune`. */

import { aFunction, aName, expectOptions, isObject, mismatch, optional } from "../core/arguments.js";
import { isStep, type Message, typeIn } from "../core/message.js";
import type { Stop, Usage } from "../core/shapes.js";
import { toPlainJson } from "../core/stringify.js";
import { Monitor } from "../monitor/monitor.js";
import type { MonitorEvent } from "../run/events.js";
import type { Run as LiveRun } from "../run/run.js";
import type { AskedCall, Moment, Timeline } from "./timeline.js";
import type { RecordedMessage, Run, RunOutcome } from "./types.js";

export type { RecordedMessage, Run, RunOutcome } from "./types.js";

/** How to record a run. */
export type RecordOptions = {
  /** The run's name in a replay. Defaults to a random one. */
  id?: string;
  /** Changes a copy of each message before it is kept. If it throws, the message is kept with no text. */
  redact?(message: Message): Message;
  /** How the run really went, for `tune`. Without it the outcome is "unknown", since a policy's own verdict is no label. */
  outcome?(stop: Stop): RunOutcome | Promise<RunOutcome>;
};

const OPTIONS = { id: optional(aName), redact: optional(aFunction), outcome: optional(aFunction) };

/**
 * Records a run from now on, so call it before the run sees anything. It resolves when the run ends, however it ends,
 * and never rejects. Where a condition fired on whole messages, replaying the same policy gives the same stop.
 *
 * @example
 * const save = (run) => appendFile("runs.jsonl", `${JSON.stringify(run)}\n`);
 * await team.run({ task, onStart: (monitor) => void record(monitor).then(save) });
 */
export function record(monitor: Monitor, options: RecordOptions = {}): Promise<Run> {
  const run = Monitor.runOf(monitor, "monitor");
  expectOptions(options, OPTIONS);
  const { id = randomId(), redact, outcome } = options;
  const recorder = new Recorder(run, redact);
  const unsubscribe = monitor.subscribe((event) => recorder.hear(event));
  return monitor.settled.then(async (stop) => {
    const label = await labelOf(stop, outcome);
    unsubscribe();
    return { id, outcome: label, messages: recorder.messages, haltwise: recorder.timeline };
  });
}

class Recorder {
  readonly messages: RecordedMessage[] = [];
  readonly timeline: Timeline = { version: 1, moments: [] };
  readonly #run: LiveRun;
  readonly #redact: RecordOptions["redact"];
  readonly #calls = new Map<number, AskedCall | undefined>();
  /** The latest request for a call that has been dealt with. */
  #asked: LiveRun["asked"];
  #silence = 0;
  #isWrappingUp = false;

  constructor(run: LiveRun, redact: RecordOptions["redact"]) {
    this.#run = run;
    this.#redact = redact;
  }

  hear(event: MonitorEvent): void {
    if (event.type === "call-start") this.#calls.set(event.call, this.#askedCall());
    else if (event.type === "messages") this.#keep(event.messages, event.time / 1000);
    else if (event.type === "call-end") this.#endCall(event);
    else if (event.type === "usage") this.#add({ usage: { ...event.usage } });
    else if (event.type === "rejection") this.#addVerdict({ rejected: true });
    else if (event.type === "stop") this.#stop(event.stop);
  }

  #stop({ outcome, causes }: Stop): void {
    // Any claim that was waiting has not been accepted, and a replay must not accept it either.
    const { verifier, isInterrupted } = this.#run;
    if (verifier && (isInterrupted || causes[0]?.condition === "verify")) this.#addVerdict({ rejected: true });
    this.#addVerdict({ stopped: outcome });
  }

  #add(moment: Moment): void {
    const run = this.#run;
    // The time of a stop may be a deadline's, which must still be reached.
    const round = (seconds: number) => (run.stop ? seconds : Math.floor(seconds * 1e6) / 1e6);
    const [at, silence] = [round(run.read("elapsed")), round(run.read("longestSilence"))];
    if (silence > this.#silence) this.#silence = moment.silence = silence;
    if (!this.#isWrappingUp && run.read("isWrappingUp")) this.#isWrappingUp = moment.wrapUp = true;
    this.timeline.moments.push({ at, ...moment });
  }

  /** A verdict may be due to a call that was refused, of which no event tells. */
  #addVerdict(verdict: Moment): void {
    const { asked } = this.#run;
    const refused = asked !== this.#asked && !asked?.[1].permit && this.#askedCall();
    if (refused) this.#add({ call: refused });
    this.#add(verdict);
  }

  /** What the latest call asked for, if it came as far as being weighed against the limits. */
  #askedCall(): AskedCall | undefined {
    this.#asked = this.#run.asked;
    const [request, { input, rate, permit } = {}] = this.#asked ?? [];
    if (!request || !input) return undefined;
    const { model, maxOutputTokens, minOutputTokens } = request;
    const quote = rate === undefined ? undefined : { input: input.cost, rate };
    const wrapUp = permit?.wrapsUp || undefined;
    if (permit && request.wrapUp === "any") this.timeline.willWrapUp = true;
    if (wrapUp) this.#isWrappingUp = true;
    return toPlainJson({ model, inputTokens: input.input, quote, maxOutputTokens, minOutputTokens, wrapUp });
  }

  #keep(messages: readonly Message[], timestamp: number): void {
    // What a table of prices made of the usage is in the charges, and not in the messages.
    const charges = this.#run.charges?.filter(({ kind }) => kind === "step" || kind === "message") ?? [];
    const paid = messages.filter(({ usage }) => usage);
    for (const message of messages) {
      const kept: RecordedMessage = { ...this.#redacted(message), timestamp };
      const charged = charges.length === paid.length ? charges[paid.indexOf(message)]?.usage : undefined;
      if (kept.usage && charged?.cost !== undefined) kept.usage.cost = charged.cost;
      this.messages.push(kept);
    }
    this.#asked = this.#run.asked;
    this.#add({ messages: messages.length });
  }

  #redacted(message: Message): Message {
    const redact = this.#redact;
    try {
      const redacted = redact ? redact(toPlainJson(message)) : message;
      if (!isObject(redacted) || typeof redacted.source !== "string") throw mismatch(redacted, "a message", "redact()");
      return toPlainJson(redacted);
    } catch (error) {
      console.error("A message was recorded with no text, because of this:", error);
      const { source, role, usage } = message;
      const type = isStep(message) || typeIn(message) === "text" ? "text" : "event";
      return toPlainJson({ type, source, role, content: "", usage, data: "withheld" });
    }
  }

  #endCall({ call, ending, usage }: Extract<MonitorEvent, { type: "call-end" }>): void {
    const [asked, moment] = [this.#calls.get(call), this.timeline.moments.at(-1)];
    this.#calls.delete(call);
    if (ending !== "finished" || !moment?.messages) {
      if (usage.inputTokens || usage.outputTokens || usage.cost) this.#add({ usage: { ...usage } });
      return;
    }
    // Its response has just been kept. The charge has the price and the model's name, which that may lack.
    moment.call = asked ?? { inputTokens: usage.inputTokens };
    charge(this.messages.slice(-moment.messages), usage);
  }
}

function charge(response: Message[], usage: Usage): void {
  for (const message of response) delete message.usage;
  ((response.findLast(isStep) ?? response.at(-1)) as Message).usage = { ...usage };
}

async function labelOf(stop: Stop, outcome: RecordOptions["outcome"]): Promise<RunOutcome> {
  try {
    const label = outcome ? await outcome(stop) : "unknown";
    if (label === "success" || label === "failure" || label === "unknown") return label;
    throw mismatch(label, '"success", "failure" or "unknown"', "outcome()");
  } catch (error) {
    console.error('A run was recorded with the outcome "unknown", because of this:', error);
    return "unknown";
  }
}

/** Plain JSON, whatever a tool returned. */

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
const randomId = () => `${new Date().toISOString().slice(0, 19)}Z-${Math.random().toString(36).slice(2, 10)}`;
