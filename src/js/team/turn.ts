import { observers } from "../call/observer.js";
import { REFUSALS, UNFINISHED } from "../call/wording.js";
import { hasMethod } from "../core/arguments.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { asList, isChat, isStep, type Message, roleIn, type ToolCall, type ToolResult } from "../core/message.js";
import type { CompletionSignal, DeltaKind, Stop } from "../core/shapes.js";
import { toText } from "../core/stringify.js";
import { readBatch } from "../engine/batch.js";
import { checkBatch } from "../engine/frame.js";
import { GRACE_SECONDS, raceWithStop, STOPPED } from "../run/race.js";
import { isUnfinished } from "./answer.js";
import { IS_CHAT_AGENT, type Order, refuse, TURN } from "./hooks.js";
import type { TeamRun } from "./team-run.js";
import { sign } from "./tracker.js";
import { startsAnew } from "./transcript.js";
import { TurnCalls } from "./turn-calls.js";
import type { Agent, Reply, TurnContext } from "./types.js";

/** One reply by one agent: the context that it is given, and what becomes of its work however it ends. */
export class Turn {
  readonly team: TeamRun;
  readonly agent: Agent;
  readonly calls: TurnCalls;
  /** Results that are in while other tools of their step still run. */
  readonly earlyResults = new Map<ToolCall, ToolResult>();
  /** Calls that are known not to have begun. */
  readonly unstarted: Set<ToolCall>;
  /** The calls that have waited for approval and are now decided, for the `ChatAgent` that made them to take. */
  readonly decided: Order[];
  /** What the member has to show if it is a team, and is stopped. Its run always resolves, so this is waited for. */
  remains: Promise<Message[]> | undefined;

  readonly #number: number;
  readonly #author: Required<Pick<Message, "source" | "role">>;
  readonly #controller = new AbortController();
  readonly #pauses = new Set<() => void>();
  /** The length of the transcript when the turn began. */
  readonly #start: number;
  #declared: { signal: CompletionSignal; isShown: boolean; isOut?: boolean } | undefined;
  /** The checks of what the agent has emitted, which it need not have waited for. */
  #checking: Promise<unknown> | undefined;
  /** The run stopped on something that the agent emitted, so whatever it says after that is late. */
  #wasStopped = false;
  /** The agent has returned, or the run has stopped waiting for it. */
  #isOver = false;

  constructor(team: TeamRun, agent: Agent, number: number, decided: Order[]) {
    this.decided = decided;
    this.unstarted = new Set(decided.map(({ call }) => call).concat(team.approvals.waiting));
    this.team = team;
    this.agent = agent;
    this.calls = new TurnCalls(team, agent);
    this.#number = number;
    this.#author = { source: agent.name, role: roleIn({ source: agent.name, role: agent.role }) };
    this.#start = team.transcript.length;
  }

  /** Tells the team if the agent finishes its reply. If it does not, the turn is still the agent's. */
  async play(): Promise<void> {
    try {
      const reply = await this.#awaitReply();
      if (reply !== STOPPED) return await this.#finish(reply);
    } catch (error) {
      this.team.run.fail(error, this.agent.name);
      this.#abort();
      return this.#keepPartialWork();
    }
    if (this.#wasStopped && this.#endsOnChat) this.team.endReply();
    this.#keepPartialWork(await this.remains);
  }

  /** The turn must make no further model call: a new task is waiting, or the final answer is another member's to give. */
  get mustGiveWay(): boolean {
    const { hasNewTask, wrapUp, plan, outer } = this.team;
    const { answerFrom = this.agent.name } = plan;
    return Boolean(hasNewTask || (wrapUp.request && answerFrom !== this.agent.name) || outer?.mustGiveWay);
  }

  /** Stops the run until the calls that wait for approval are decided. */
  awaitApproval(): void {
    const { team } = this;
    const names = new Set(team.allApprovals().map(({ name }) => name));
    this.#wasStopped = true;
    team.run.feed.hearSwitches();
    team.run.end("handoff", `Waiting for approval to run ${[...names].join(", ")}`, "approval");
  }

  /** What a saved state adds to the transcript for the work in progress: what the monitor has counted, then the rest. */
  inProgress(): Message[] {
    const { transcript, approvals } = this.team;
    return transcript.withResults([...this.calls.unshown, ...this.#drafts()], (call) => {
      // A call that has not begun may do so as soon as the state is saved.
      return approvals.has(call) ? undefined : (this.earlyResults.get(call) ?? refuse(call, UNFINISHED));
    });
  }

  /** Pauses the run, and returns a function that resumes it. The end of the turn does so too. */
  readonly pause = (): (() => void) => {
    const { run } = this.team;
    const resume = () => void (this.#pauses.delete(resume) && run.resume());
    if (!this.#isOver) {
      this.#pauses.add(resume);
      run.pause();
    }
    return resume;
  };

  /** Unless `isShown`, the declaration is among the run's completions but is no message. */
  declare(declaration: unknown, isShown = true): void {
    if (!this.#isOver) this.#declared = { signal: sign(declaration, this.agent.name, this.#number), isShown };
  }

  async #awaitReply(): Promise<Reply | typeof STOPPED> {
    const { team, agent } = this;
    if (this.#isPerson) this.pause();
    const reply = () => {
      const wrapUp = this.#isPerson || IS_CHAT_AGENT in agent ? undefined : team.wrapUp.offer();
      const conversation = team.transcript.view(wrapUp ? [wrapUp] : []);
      observers.set(team.run, this.calls);
      const answer = agent.reply(conversation, this.#context());
      this.calls.isAsync = hasMethod(answer, "then");
      return answer;
    };
    try {
      await team.readerCaughtUp();
      return await raceWithStop(team.run, reply, { graceSeconds: GRACE_SECONDS, onStop: () => this.#abort() });
    } finally {
      this.#isOver = true;
      observers.delete(team.run);
      for (const resume of this.#pauses) resume();
      if (this.#checking) await this.#checking;
    }
  }

  get #isPerson(): boolean {
    return this.agent.role === "user";
  }

  get #isListening(): boolean {
    return !this.#isOver && !this.#wasStopped;
  }

  get #said(): Message[] {
    return this.team.transcript.slice(this.#start);
  }

  get #endsOnChat(): boolean {
    return this.#said.slice(-1).some(isChat);
  }

  #abort(): void {
    const { run } = this.team;
    this.#isOver = true;
    this.calls.close();
    if (run.hasOpenCalls) run.end();
    this.#controller.abort(run.abortReason());
  }

  #context(): TurnContext {
    const context: TurnContext = {
      signal: this.#controller.signal,
      turn: this.#number,
      monitor: this.team.monitor,
      delta: (text, kind) => this.#delta(text, kind ?? "text"),
      emit: (messages) => this.#emit(messages),
      complete: (declaration = {}) => this.declare(declaration),
    };
    return Object.assign(context, { [TURN]: this });
  }

  #delta(text: string, kind: DeltaKind): void {
    if (!this.#isListening) return;
    if (this.calls.draft.call?.charged) this.calls.draft = { streamed: {} };
    const { call } = this.calls.draft;
    if (call) call.delta(text, kind);
    else this.team.run.delta({ source: this.agent.name, text, kind });
    if (text && !call) this.calls.streamed(call, text, kind);
  }

  async #emit(input: Message | Message[]): Promise<Stop | null> {
    const { run } = this.team;
    const messages = this.#isListening ? this.#read(input, "emit") : [];
    if (messages.length > 0) {
      const noteStop = () => (this.#wasStopped ||= run.stop !== null);
      const checked = this.#record(messages).then(noteStop);
      // Most checks give their verdict at once, and it must hold for an agent that emits again without waiting.
      noteStop();
      this.#checking = Promise.allSettled([this.#checking, checked]).then(() => {});
      if (await checked) return run.stop;
    }
    await yieldToEventLoop();
    return run.isOver() ? run.stop : null;
  }

  /** An agent's messages, validated, with the role that they lack. */
  #read(input: Message | Message[], name: string): Message[] {
    if (!asList(input).every((message) => this.calls.hasCounted(message))) checkBatch(readBatch(input, name));
    return asList(input).map((message) => (this.#isPerson && !message.role ? { ...message, role: "user" } : message));
  }

  /** Records what is new in the agent's messages, and what closes the turn if it has returned. */
  #record(batch: readonly Message[], isLast = false): Promise<void> {
    const { team, calls } = this;
    if (calls.wrapsUp) team.wrapUp.begin();
    const { messages: said, counted } = calls.sortOut(batch);
    const isPaid = (message: Message) => isStep(message) && !message.usage && !counted.has(message);
    let messages = calls.hasCalled
      ? said.map((message) => (isPaid(message) ? { ...message, usage: { inputTokens: 0, outputTokens: 0 } } : message))
      : this.#withEstimates(said);
    if (!calls.draft.call && messages.some(startsAnew)) calls.draft = { streamed: {} };
    if (isLast) {
      // Every turn leaves a chat message, so that the others see something of it and a limit on messages bounds the run.
      const content = this.#declared?.signal.outputSummary ?? "";
      const trace: Message[] = [...this.#said, ...said].some(isChat)
        ? []
        : [{ type: "data", ...this.#author, content }];
      team.approvals.waiting = [];
      messages = team.transcript.withResults(messages, this.#lastResult).concat(trace, this.#completion());
    }
    return team.record(messages, { calls, counted, closing: isLast || !this.#declared ? undefined : this.#completion });
  }

  #withEstimates(messages: readonly Message[]): readonly Message[] {
    if (!messages.some((message) => isStep(message) && !message.usage)) return messages;
    const { run, transcript } = this.team;
    const source = this.agent.name;
    return run.feed.withEstimates(messages, { source, inputTokens: transcript.tokensFor(source) });
  }

  /** Takes what the agent returned. */
  async #finish(reply: Reply | undefined): Promise<void> {
    const { team } = this;
    const say = (content: string): Message[] => [{ type: "text", ...this.#author, content }];
    const rest = reply === "" ? [] : typeof reply === "string" ? say(reply) : (reply ?? []);
    const isEmpty = Array.isArray(rest) && rest.length === 0;

    if (this.#wasStopped || (isEmpty && team.run.stop)) {
      if (!team.isAwaitingApproval && (this.#declared || this.#endsOnChat)) team.endReply();
      this.#keepPartialWork(await this.remains);
      if (!team.isAwaitingApproval) team.keepLate(this.#completion());
      return;
    }
    if (isEmpty && this.mustGiveWay) {
      team.wrapUp.findings = (await this.remains) ?? this.#findings();
      return team.keepUnread(team.wrapUp.findings);
    }

    const { unshown } = this.calls;
    const blank = unshown.length > 0 ? [...unshown] : this.#said.length > 0 ? [] : say("");
    const messages = this.#read(isEmpty ? blank : rest, "reply");
    const ending = this.calls.endOpenCalls(messages);
    if (ending) await ending;
    const recorded = this.#record(messages, true);
    // The reader may save the run while that is awaited. A reply that a limit has cut short is to be taken up again.
    const isCut = team.run.stop?.outcome === "limit" && !this.remains && messages.some(isUnfinished);
    if (!isCut) team.endReply();
    await recorded;
  }

  /** The turn's tool results as a chat message for the member who gives the final answer, whose model would not see them. */
  #findings(): Message[] {
    const results = this.#said.flatMap((message) => message.results ?? []).filter(({ isError }) => !isError);
    const content = results.map(({ name, content }) => `${name}: ${toText(content)}`).join("\n");
    return content && this.team.wrapUp.request ? [{ type: "data", ...this.#author, content }] : [];
  }

  /** The result of a call that is still open when the turn is over. */
  readonly #lastResult = (call: ToolCall): ToolResult | undefined => {
    if (this.team.approvals.has(call)) return undefined;
    return this.earlyResults.get(call) ?? refuse(call, this.unstarted.has(call) ? REFUSALS.stopped : UNFINISHED);
  };

  /** What has been streamed of the response in progress. */
  #drafts(): Message[] {
    const { streamed } = this.calls.draft;
    const kinds = (["reasoning", "text"] as const).filter((type) => streamed[type]);
    return kinds.map((type) => ({ type, ...this.#author, content: streamed[type] as string, partial: true }));
  }

  /** The message of the turn's declaration, if it has one that is still to be shown. */
  readonly #completion = (): Message[] => {
    if (!this.#declared || this.#declared.isOut) return [];
    this.#declared.isOut = true;
    const { signal, isShown } = this.#declared;
    if (isShown) return [{ type: "completion", ...this.#author, completion: signal }];
    this.team.declare(signal);
    return [];
  };

  /** Keeps what an unfinished turn had produced, counts what it cost, and gives its open calls their results. */
  #keepPartialWork(remains: Message[] = []): void {
    const { team, calls } = this;
    const { call, streamed } = calls.draft;
    calls.close();
    team.run.end();
    if (!team.isAwaitingApproval) team.approvals.waiting = [];
    const partial = this.#drafts();
    const last = partial.at(-1);
    const hasBegun = Object.keys(streamed).length > 0;
    const usage = call ? call.charged : hasBegun && this.#withEstimates([{ ...this.#author, content: "" }])[0]?.usage;
    if (usage && last) last.usage = usage;
    else if (usage && !call) team.run.addUsage({ ...usage, outputTokens: 0 });
    team.publish(calls.unshown);
    calls.unshown = [];
    calls.draft = { streamed: {} };
    if (!team.isAwaitingApproval) team.keepUnread(remains);
    team.keepLate(team.transcript.withResults(partial, this.#lastResult), call !== undefined);
  }
}
