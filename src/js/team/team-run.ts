import { hasLeaf } from "../conditions/policy.js";
import { CompletionNotDeclaredError } from "../core/errors.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { isChat, isStep, type Message, roleIn, type ToolCall } from "../core/message.js";
import type { CompletionSignal, Stop } from "../core/shapes.js";
import * as operations from "../engine/operations.js";
import { Monitor } from "../monitor/monitor.js";
import { raceWithStop } from "../run/race.js";
import type { Run } from "../run/run.js";
import { type Answer, findAnswer } from "./answer.js";
import { Approvals, opening } from "./approvals.js";
import type { Events } from "./events.js";
import { DECLARE_TOOL, instruction } from "./hooks.js";
import { InnerRuns } from "./inner-runs.js";
import type { Plan } from "./plan.js";
import { checkEach, openRun, readTask, type SavedInnerRun, type SavedRun, saveRun, withoutApprovals } from "./state.js";
import { type CompletionTracker, signalIn } from "./tracker.js";
import { startsAnew, Transcript } from "./transcript.js";
import { Turn } from "./turn.js";
import type { TurnCalls } from "./turn-calls.js";
import { Turns } from "./turns.js";
import type { RunOptions, RunResult, RunState, UnsavedEvent } from "./types.js";
import { WrapUp } from "./wrap-up.js";

const REMINDER = `You have not declared completion. Finish your work, then call ${DECLARE_TOOL} to say that it is done, or that it cannot be.`;

/** Where a run takes place. */
type Within = {
  events?: Events;
  /** The turn of another team that this run is. */
  outer?: Turn | undefined;
  /** This team is itself the member whose turn that is, so it goes on from the same conversation. */
  isMember?: boolean;
};

/** What a turn knows of the messages that it records. */
type Origin = {
  calls?: TurnCalls;
  /** Those that the monitor has counted already. */
  counted?: ReadonlySet<Message>;
  /** What must be checked with them if they end the run. */
  closing?: (() => Message[]) | undefined;
};

/** One run of a team, from its task to its result. The engine says who speaks and when to stop. */
export class TeamRun {
  readonly plan: Plan;
  readonly outer: Turn | undefined;
  readonly run: Run;
  readonly monitor: Monitor;
  readonly transcript: Transcript;
  readonly approvals: Approvals;
  /** The team requires completion, or its policy waits for it. */
  readonly wantsDeclaration: boolean;
  readonly members: readonly string[];
  readonly wrapUp: WrapUp;
  inner: InnerRuns;

  /** The reader's, which inner teams share. */
  readonly #events: Events | undefined;
  readonly #turns: Turns;
  readonly #tracker: CompletionTracker | undefined;
  readonly #completions: CompletionSignal[];
  /** Empty once it is in the transcript. */
  #task: Message[];
  /** The place in the transcript of the first message that may be the answer. */
  #answerStart: number;
  #turn: Turn | undefined;
  #lastSave: (() => SavedRun) | undefined;

  /** Throws on bad options, and has then started nothing. */
  constructor(plan: Plan, options: RunOptions, { events, outer, isMember }: Within = {}) {
    const { task = [], history = [], resume, decisions, parent, tracker, ...settings } = options;
    const savedInner = outer?.team.inner.take(plan.name);
    const saved = resume === undefined ? savedInner : openRun(resume, plan);
    const parentRun = parent === undefined ? undefined : Monitor.runOf(parent, "parent");
    const newTask = readTask(task);
    checkEach(history, "history");

    this.plan = plan;
    this.outer = outer;
    this.wantsDeclaration = plan.reminders !== undefined || hasLeaf(plan.policy.json, "completion");
    this.members = plan.agents.map(({ name }) => name);
    this.#events = outer ? outer.team.#events : events;
    this.#tracker = tracker;
    this.#completions = saved?.completions ?? [];
    this.inner = new InnerRuns(saved?.inner);
    this.#task = [...(saved?.task ?? []), ...newTask];

    const transcript = new Transcript(isMember ? outer?.team.transcript : undefined, savedInner?.offset);
    this.transcript = transcript;
    const waiting = saved?.approvals ?? [];
    transcript.add(opening(transcript, saved?.messages ?? history, this.#task, waiting));
    this.#answerStart = Math.min(saved?.answerFrom ?? transcript.length, transcript.length);
    this.approvals = new Approvals(waiting, transcript, decisions, outer?.team.approvals);

    this.#turns = new Turns(plan, saved);
    this.monitor = Monitor.start(plan.policy, {
      ...settings,
      snapshot: saved?.monitor,
      snapshotPath: "resume.monitor",
      rearm: newTask.length > 0,
      parent: parentRun,
      pauseOuter: outer?.pause,
      isTeam: true,
      willWrapUp: plan.wrapUp !== undefined,
      findAnswer: () => this.answer().answer,
      onRejection: (feedback) => this.#sendBack(feedback),
    });
    parent?.children?.push(this.monitor);
    this.run = Monitor.runOf(this.monitor, "monitor");
    if (saved?.unseen) this.run.act(operations.passOver(saved.unseen));
    this.wrapUp = new WrapUp(this.run, plan.wrapUp, outer?.team.wrapUp);
    this.wrapUp.isAnswered = saved?.wrappedUp === true;
    outer?.team.inner.live.push(this);
  }

  /** Resolves once the run has stopped and its budgets are settled. It never rejects. */
  async play(): Promise<void> {
    const { run } = this;
    // Reading it keeps the deadline's timer armed for the whole run, so that it is not set anew for each turn.
    const { settled } = run;
    try {
      if (!this.outer) this.send({ type: "start", monitor: this.monitor });
      await this.readerCaughtUp();
      // The turn that waited goes on first, though a new task waits only for calls that were approved.
      const { decisions } = this.approvals;
      if (this.allApprovals().some(({ id }) => !this.hasNewTask || decisions.get(id) === true)) {
        // A switch that was set during the wait comes before any decision.
        run.feed.hearSwitches();
        run.act(operations.stopIfCancelling);
        await this.#move(true);
      }
      if (this.hasNewTask) await this.#takeTask();
      else this.#noticeHandoff();
      for (let isFirst = true; !(await this.#settle()) && !this.outer?.mustGiveWay; isFirst = false) {
        await this.#move(isFirst);
      }
    } catch (error) {
      run.fail(error);
    }
    run.end();
    await settled;
    this.#lastSave = this.#save();
    this.#turns.free();
  }

  async playToResult(): Promise<RunResult> {
    await this.play();
    const stop = this.run.end();
    const save = this.#state;
    let state: RunState | undefined;
    return {
      messages: this.transcript.slice(0),
      stopReason: stop.reason,
      stop,
      status: this.monitor.status(),
      ...this.answer(),
      approvals: this.isAwaitingApproval ? this.allApprovals() : [],
      wrappedUp: this.wrapUp.isAnswered,
      usage: this.monitor.usage,
      completions: [...this.#completions],
      ...this.run.thrown,
      get state() {
        state ??= save();
        return state;
      },
      set state(replacement) {
        state = replacement;
      },
    };
  }

  answer(): Answer {
    return findAnswer(this.transcript.slice(this.#answerStart), this.run, this.plan.answerFrom);
  }

  get hasNewTask(): boolean {
    return this.#task.length > 0;
  }

  get isAwaitingApproval(): boolean {
    return this.run.stop?.causes[0]?.condition === "approval";
  }

  /** The calls that wait for a decision, inner teams' too. */
  allApprovals(): ToolCall[] {
    return this.approvals.waiting.concat(this.inner.approvals());
  }

  /** An agent's handoff to someone who is not a member, if nobody else has spoken since. */
  get handoff(): (Message & { target: string }) | undefined {
    const last = this.transcript.lastHandoff(this.#answerStart);
    return last?.target && !this.members.includes(last.target) ? { ...last, target: last.target } : undefined;
  }

  /** An inner team's progress reaches the reader as an empty delta, which is a chance to save. */
  send(event: UnsavedEvent, state = this.#state): void {
    if (!this.outer) this.#events?.push({ ...event, state });
    else if (event.type !== "delta" || event.text === "") {
      this.outer.team.send({ type: "delta", source: this.outer.agent.name, text: "", kind: "text" });
    }
  }

  endReply(): void {
    this.#turns.endReply();
    this.inner = new InnerRuns();
  }

  /** Adds valid messages to the transcript and checks them. The verdict waits for open calls, until the next step. */
  async record(batch: readonly Message[], { calls, counted, closing }: Origin = {}): Promise<void> {
    const { run, transcript } = this;
    // What an approved call brings to the last task must not end the next.
    if (this.hasNewTask) return this.keepUnread(batch);
    const hasMovedOn = transcript.hasOpenCalls && batch.some(startsAnew);
    let messages = this.publish(batch).filter((_, index) => !counted?.has(batch[index] as Message));
    if (messages.some(({ type }) => type === "handoff")) this.#noticeHandoff();
    const awaitsResults = transcript.hasOpenCalls && !hasMovedOn;
    const author = { source: calls?.source, isAsync: calls?.isAsync };
    if (closing && !awaitsResults && !this.wrapUp.request) {
      const checked = run.checkAsync(messages, { awaitsResults: true, author });
      // The verdict comes at once if it can, for an agent that does not wait.
      if (run.feed.hosted) await checked;
      messages = run.read("status").fired ? this.publish(closing()) : [];
    }
    const step = awaitsResults ? undefined : calls?.takeStep();
    if (step) await step.end(messages);
    else if (messages.length > 0) await run.checkAsync(messages, { awaitsResults, author });
    else if (!awaitsResults && batch.length > 0) run.poll();
    await this.readerCaughtUp();
    // The reader may have asked for a stop.
    if (!transcript.hasOpenCalls && (this.#events || this.outer)) this.#poll();
  }

  /** Adds what is left of a turn after the stop. It is counted and, unless it `isCharged`, so is its usage. */
  keepLate(batch: readonly Message[], isCharged = false): void {
    for (const message of this.publish(batch)) {
      if (message.type === "tool-result") this.run.act(operations.passOver(1));
      else this.run.check(isCharged ? { ...message, usage: { inputTokens: 0, outputTokens: 0 } } : message);
    }
  }

  /** Adds messages that no condition is to read. */
  keepUnread(batch: readonly Message[]): void {
    if (batch.length > 0) this.run.act(operations.passOver(this.publish(batch).length));
  }

  declare(signal: CompletionSignal): void {
    const last = this.#completions.at(-1);
    if (last?.agentId === signal.agentId && last.step === signal.step) this.#completions.pop();
    this.#completions.push(signal);
    try {
      this.#tracker?.record(signal);
    } catch (error) {
      this.run.fail(error, "onCompletion");
    }
  }

  readerCaughtUp(): Promise<unknown> | undefined {
    const events = this.#events;
    return events && raceWithStop(this.run, () => events.caughtUp());
  }

  /** Between steps: notices a graceful stop, of this run or of the teams that it is in. */
  #poll(): Stop | null {
    const outer = this.outer?.team;
    if (outer && !outer.transcript.hasOpenCalls) outer.#poll();
    return this.run.poll();
  }

  /** Between turns: the stop, once any claim of completion has been verified. */
  async #settle(): Promise<Stop | null> {
    this.#poll();
    await this.run.verifier?.settle();
    return this.run.stop;
  }

  async #takeTask(): Promise<void> {
    const { approvals, transcript } = this;
    const results = transcript.withResults(this.#task, approvals.close);
    const task = results.splice(results.indexOf(this.#task[0] as Message));
    this.#task = [];
    approvals.waiting = [];
    this.inner = new InnerRuns();
    this.keepUnread(results);
    this.#answerStart = transcript.length + task.length;
    const recorded = this.record(task);
    this.#turns.takeTask(task);
    await recorded;
  }

  async #move(isFirst: boolean): Promise<void> {
    const { answerFrom } = this.plan;
    const { move, turn, agent } = this.#turns.next();
    if (move === "fail") {
      const error = new CompletionNotDeclaredError(agent.name, turn);
      this.run.thrown = { error };
      this.run.end("failed", error.message);
      return;
    }
    const mayGiveWay = answerFrom && answerFrom !== agent.name && agent.role !== "user" && !this.allApprovals().length;
    if (mayGiveWay && this.wrapUp.offer()) {
      this.#turns.giveTo(answerFrom);
      this.inner = new InnerRuns();
      return this.#move(true);
    }
    const decided = this.approvals.take(this.hasNewTask || this.outer?.mustGiveWay === true);
    const current = new Turn(this, agent, turn, decided);
    this.#turn = current;
    if (this.#events && (move === "speak" || isFirst)) {
      const save = this.outer ? undefined : this.#save();
      this.send({ type: "turn", source: agent.name }, save && (() => saveRun(save())));
    }
    if (move === "remind") {
      this.keepUnread([instruction(REMINDER)]);
      this.#turns.remind();
    }
    await current.play();
    this.#turn = undefined;
    if (!this.run.stop) await yieldToEventLoop();
  }

  /** Nobody here can answer a handoff to an outsider, so it ends the run whatever the policy says. */
  #noticeHandoff(): void {
    const { handoff } = this;
    if (handoff) this.run.act(operations.handOff(handoff.source, handoff.target));
  }

  /** Shows a rejection to everyone, and gives the turn back to the agent whose claim it was. */
  #sendBack(feedback: string): void {
    const claim = this.transcript.own.findLast((message) => isStep(message) || roleIn(message) === "user");
    if (claim && isStep(claim)) this.#turns.giveTo(claim.source);
    this.keepUnread([instruction(feedback)]);
  }

  /** Tells everyone but the monitor: the transcript, the order of turns, the reader and the tracker. */
  publish(batch: readonly Message[]): Message[] {
    const signals = batch.flatMap(signalIn);
    const messages = this.transcript.add(batch);
    this.#turns.hear(messages);
    // A run that goes on after its final answer, under a higher limit, no longer ends on it.
    if (!this.wrapUp.request) this.wrapUp.isAnswered &&= messages.length === 0;
    else this.wrapUp.isAnswered ||= messages.some((message) => isStep(message) && isChat(message));
    for (const message of messages) this.send({ type: "message", message });
    for (const signal of signals) this.declare(signal);
    return messages;
  }

  saveAsInner(): SavedInnerRun {
    return { ...this.#save()(), team: this.plan.name, offset: this.transcript.offset };
  }

  readonly #state = (): RunState => saveRun(this.#save()());

  /** Notes where the run is. The costly part of saving waits until someone asks, as does any fault in a test's state. */
  #save(): () => SavedRun {
    if (this.#lastSave) return this.#lastSave;
    const { transcript } = this;
    const [messageCount, completionCount] = [transcript.own.length, this.#completions.length];
    try {
      const monitor = this.run.snapshot();
      const inProgress = transcript.stamp(this.#turn?.inProgress() ?? []);
      const rest = {
        unseen: inProgress.length - (this.#turn?.calls.unshown.length ?? 0),
        task: this.#task,
        answerFrom: this.#answerStart,
        wrappedUp: this.wrapUp.isAnswered,
        approvals: [...this.approvals.waiting],
        inner: this.inner.save(),
        monitor,
        turns: this.#turns.snapshot(),
      };
      const isCancelled = this.run.stop && !this.isAwaitingApproval;
      return () => {
        const messages = transcript.own.slice(0, messageCount).concat(inProgress);
        const saved = { messages, completions: this.#completions.slice(0, completionCount), ...rest };
        return isCancelled ? withoutApprovals(saved) : saved;
      };
    } catch (error) {
      return () => {
        throw error;
      };
    }
  }
}
