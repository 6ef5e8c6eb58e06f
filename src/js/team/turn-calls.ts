import type { ModelCall } from "../call/model-call.js";
import type { CallObserver } from "../call/observer.js";
import type { Step } from "../call/step.js";
import { isStep, type Message, typeIn } from "../core/message.js";
import type { DeltaKind } from "../core/shapes.js";
import { IS_CHAT_AGENT } from "./hooks.js";
import type { TeamRun } from "./team-run.js";
import type { Agent } from "./types.js";

/** The model calls of one turn. The monitor counts them as they happen, so the team must not count them again. */
export class TurnCalls implements CallObserver {
  readonly source: string;
  /** The response in progress: its call, if it has one, and what has been streamed. */
  draft: { call?: ModelCall; streamed: Partial<Record<DeltaKind, string>> } = { streamed: {} };
  /** The latest response, if the agent has not shown it yet. */
  unshown: readonly Message[] = [];
  /** The agent has asked for a wrap-up, and has been given one. */
  wrapsUp = false;
  /** The agent has returned a promise, so it may be calling a model without asking. */
  isAsync = false;
  /** It makes its calls through the monitor, so whatever else it says has been paid for. */
  hasCalled = false;
  readonly #team: TeamRun;
  readonly #emitsCalls: boolean;
  readonly #open = new Set<ModelCall>();
  /** What the monitor has counted, and the agent may yet emit or return. */
  readonly #counted: { message: Message; isShown: boolean }[] = [];
  #step: Step | undefined;
  #isOver = false;

  constructor(team: TeamRun, agent: Agent) {
    this.#team = team;
    this.source = agent.name;
    this.#emitsCalls = IS_CHAT_AGENT in agent;
  }

  began(call: ModelCall): void {
    this.#open.add(call);
    this.hasCalled = true;
    this.wrapsUp ||= call.wrapsUp;
    this.draft = { call, streamed: {} };
    this.unshown = [];
  }

  streamed(call: ModelCall | undefined, text: string, kind: DeltaKind): void {
    const { streamed } = this.draft;
    if (call === this.draft.call) streamed[kind] = (streamed[kind] ?? "") + text;
    this.#team.send({ type: "delta", source: this.source, text, kind });
  }

  counted(call: ModelCall, messages: readonly Message[]): void {
    const isResponse = this.#open.delete(call);
    // Results that `takeStep` led to are in the transcript already.
    if (this.#isOver || !(isResponse || this.takeStep())) return;
    if (call === this.draft.call) this.draft = { streamed: {} };
    // Tool use is shown as it happens. Text waits, since the agent may not mean it as its reply.
    const isShown = !isResponse || (!this.#emitsCalls && messages.some((message) => typeIn(message) === "tool-call"));
    for (const message of messages) this.#counted.push({ message, isShown });
    if (isShown) this.#team.publish(messages);
    else this.unshown = messages;
  }

  opened(step: Step): void {
    this.#step = step;
  }

  /** The step that waits for results, for a caller that will end it. */
  takeStep(): Step | undefined {
    const step = this.#step;
    this.#step = undefined;
    return step;
  }

  hasCounted(message: Message): boolean {
    return this.#counted.some((known) => known.message === message);
  }

  /** What the transcript lacks of some messages of the agent's, and which of those the monitor has counted. */
  sortOut(batch: readonly Message[]): { messages: Message[]; counted: Set<Message> } {
    const counted = new Set<Message>();
    const messages = batch.flatMap((message) => {
      const index = this.#counted.findIndex((known) => isSame(known.message, message));
      const [known] = index < 0 ? [] : this.#counted.splice(index, 1);
      if (!known) return message;
      if (known.isShown) return [];
      const { usage } = known.message;
      const whole = { ...known.message, ...message, ...(usage && { usage }) };
      counted.add(whole);
      return whole;
    });
    if (messages.some(isStep)) this.unshown = [];
    return { messages, counted };
  }

  /** Ends the calls that the agent has left open: the latest with its reply, and any others as failed. */
  endOpenCalls(reply: readonly Message[]): Promise<unknown> | undefined {
    if (this.#open.size === 0) return undefined;
    const isKnown = (message: Message) => this.#counted.some((known) => isSame(known.message, message));
    const response = reply.filter((message) => isStep(message) && !isKnown(message)).slice(0, 1);
    const isLatest = (call: ModelCall) => call === this.draft.call && !call.charged && response.length > 0;
    return Promise.all([...this.#open].map((call) => (isLatest(call) ? call.end(response) : call.fail())));
  }

  /** Whatever ends after this is late. */
  close(): void {
    this.#isOver = true;
  }
}

function isSame(a: Message, b: Message): boolean {
  const ids = ({ calls, results }: Message) => (calls ?? results)?.map(({ id }) => id).join() ?? "";
  return typeIn(a) === typeIn(b) && (a.content ?? "").trim() === (b.content ?? "").trim() && ids(a) === ids(b);
}
