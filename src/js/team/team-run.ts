/** One run of a team, from its task to its result. The engine says who speaks and when to stop. */

import { wordingOf } from "../call/wording.js";
import { hasLeaf, type Tree } from "../conditions/policy.js";
import { CompletionNotDeclaredError } from "../core/errors.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { asList, isChat, type Message, typeIn } from "../core/message.js";
import type { CompletionSignal, Stop, WrapUpScope } from "../core/shapes.js";
import { readBatch } from "../engine/batch.js";
import { checkBatch, writeBatch } from "../engine/frame.js";
import { engine } from "../engine/load.js";
import * as operations from "../engine/operations.js";
import type { TurnsHandle } from "../generated/engine.js";
import { Monitor } from "../monitor/monitor.js";
import { raceWithStop } from "../run/race.js";
import type { Run } from "../run/run.js";
import { findAnswer } from "./answer.js";
import type { Events } from "./events.js";
import { DECLARE_TOOL, instruction } from "./hooks.js";
import { checkEach, openRun, saveRun } from "./state.js";
import { type CompletionTracker, sign } from "./tracker.js";
import { startsAnew, Transcript } from "./transcript.js";
import { Turn } from "./turn.js";
import type { TurnCalls } from "./turn-calls.js";
import type { Agent, RunEvent, RunOptions, RunResult, RunState } from "./types.js";

const REMINDER = `You have not declared completion. Finish your work, then call ${DECLARE_TOOL} to say that it is done, or that it cannot be.`;

/** A team's options, validated. */
export type Plan = {
  agents: readonly Agent[];
  policy: Tree;
  /** How many reminders a turn gets, if completion is required. */
  reminders: number | undefined;
  /** The wording of the request for a final answer, if there is to be one. */
  wrapUp: string | undefined;
};

/** The order of turns for a plan. It throws if the agents cannot form a team. */
export function startTurns({ agents, reminders }: Plan): TurnsHandle {
  const members = agents.map(({ name, role }) => ({ name, role: role ?? "agent" }));
  return new (engine().TurnsHandle)(members, reminders);
}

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

export class TeamRun {
  readonly run: Run;
  readonly monitor: Monitor;
  readonly transcript: Transcript;
  /** The team requires completion, or its policy waits for it. */
  readonly wantsDeclaration: boolean;
  readonly members: readonly string[];
  /** The request for a final answer, once it has been made. */
  wrapUpRequest: Message | undefined;

  readonly #plan: Plan;
  readonly #events: Events | undefined;
  readonly #outer: TeamRun | undefined;
  readonly #turns: TurnsHandle;
  readonly #task: Message[];
  readonly #tracker: CompletionTracker | undefined;
  readonly #completions: CompletionSignal[];
  /** The place in the transcript of the first message that may be the answer. */
  readonly #answerStart: number;
  #wrappedUp = false;

  /** Throws on bad options, and has then started nothing. */
  constructor(plan: Plan, options: RunOptions, { events, outer, isMember }: Within = {}) {
    const { task = [], history = [], resume, parent, tracker, ...settings } = options;
    const saved = resume === undefined ? undefined : openRun(resume);
    const parentRun = parent === undefined ? undefined : Monitor.runOf(parent, "parent");
    const tasks = readTask(task);
    checkEach(history, "history");

    this.transcript = new Transcript(isMember ? outer?.team.transcript : undefined);
    const earlier = saved?.messages ?? history;
    const opening = this.transcript.withAllAnswered([...earlier, ...tasks]);
    const taskStart = tasks[0] ? opening.indexOf(tasks[0], earlier.length) : opening.length;
    const end = this.transcript.length + opening.length;
    this.transcript.add(opening.slice(0, taskStart));
    this.#task = opening.slice(taskStart);
    this.#answerStart = saved && tasks.length === 0 ? Math.min(saved.answerFrom, end) : end;
    this.#completions = saved?.completions ?? [];
    this.wantsDeclaration = plan.reminders !== undefined || hasLeaf(plan.policy.json, "completion");
    this.members = plan.agents.map(({ name }) => name);
    this.#plan = plan;
    this.#events = events;
    this.#outer = outer?.team;
    this.#tracker = tracker;

    this.#turns = startTurns(plan);
    try {
      if (saved) this.#turns.restore(saved.turns, "resume.turns");
      this.monitor = Monitor.start(plan.policy, {
        ...settings,
        snapshot: saved?.monitor,
        snapshotPath: "resume.monitor",
        rearm: tasks.length > 0,
        parent: parentRun,
        pauseOuter: outer?.pause,
        isTeam: true,
        willWrapUp: plan.wrapUp !== undefined,
        findAnswer: () => this.answer(),
      });
    } catch (error) {
      this.#turns.free();
      throw error;
    }
    this.run = Monitor.runOf(this.monitor, "monitor");
  }

  /** Resolves once the run has stopped and its budgets are settled. It never rejects. */
  async play(): Promise<() => RunState> {
    const { run } = this;
    // Reading it keeps the deadline's timer armed for the whole run, so that it is not set anew for each turn.
    const { settled } = run;
    try {
      this.send({ type: "start", monitor: this.monitor });
      await this.readerCaughtUp();
      await this.#takeTask();
      for (let isFirst = true; !(await this.#settle()); isFirst = false) await this.#move(isFirst);
    } catch (error) {
      run.fail(error);
    }
    run.end();
    await settled;
    const save = this.#save();
    this.#turns.free();
    return save;
  }

  async playToResult(): Promise<RunResult> {
    return this.#result(await this.play());
  }

  answer(): string | null {
    return findAnswer(this.transcript.slice(this.#answerStart), this.run);
  }

  send(event: RunEvent): void {
    this.#events?.push(event);
  }

  /** Adds valid messages to the transcript and checks them. The verdict waits for open calls, until the next step. */
  async record(batch: readonly Message[], { calls, counted, closing }: Origin = {}): Promise<void> {
    const { run, transcript } = this;
    const hasMovedOn = transcript.hasOpenCalls && batch.some(startsAnew);
    let messages = this.publish(batch).filter((_, index) => !counted?.has(batch[index] as Message));
    const awaitsResults = transcript.hasOpenCalls && !hasMovedOn;
    const author = { source: calls?.source };
    if (closing && !awaitsResults && !this.wrapUpRequest) {
      const checked = run.checkAsync(messages, { awaitsResults: true, author });
      // The verdict comes at once if it can, for an agent that does not wait.
      if (run.feed.hosted) await checked;
      messages = run.read("status").fired ? this.publish(closing()) : [];
    }
    const step = awaitsResults ? undefined : calls?.takeStep();
    if (step) await step.end(messages);
    else if (messages.length > 0) await run.checkAsync(messages, { awaitsResults, author });
    else if (!awaitsResults) run.poll();
    await this.readerCaughtUp();
    // The reader may have asked for a stop.
    if (!transcript.hasOpenCalls && (this.#events || this.#outer)) this.#poll();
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

  /** The limits for which it asks for a final answer. A team with no wording of its own follows the one that it is in. */
  get wrapUpScope(): WrapUpScope {
    if (this.#plan.wrapUp !== undefined || this.#outer?.wrapUpRequest) return "any";
    return this.#outer && this.#outer.wrapUpScope !== "never" ? "shared" : "never";
  }

  /** The request for a final answer, if the next call is the last affordable one. */
  offerWrapUp(): Message | undefined {
    const scope = this.wrapUpScope;
    return scope !== "never" && this.run.act(operations.offerWrapUp(scope)) ? this.beginWrapUp() : undefined;
  }

  /** The engine has made the next call a wrap-up. Returns the request for the final answer. */
  beginWrapUp(): Message {
    const inherited = this.#outer?.offerWrapUp();
    const wording = this.#plan.wrapUp;
    this.wrapUpRequest ??= (wording === undefined && inherited) || instruction(wording ?? (wordingOf(true) as string));
    return this.wrapUpRequest;
  }

  readerCaughtUp(): Promise<unknown> | undefined {
    const events = this.#events;
    return events && raceWithStop(this.run, () => events.caughtUp());
  }

  /** Between steps: notices a graceful stop, of this run or of the teams that it is in. */
  #poll(): Stop | null {
    if (this.#outer && !this.#outer.transcript.hasOpenCalls) this.#outer.#poll();
    return this.run.poll();
  }

  /** Between turns: the stop, once any claim of completion has been verified. */
  async #settle(): Promise<Stop | null> {
    this.#poll();
    await this.run.verifier?.settle();
    return this.run.stop;
  }

  async #takeTask(): Promise<void> {
    if (this.#task.length === 0) return;
    await this.record(this.#task);
    writeBatch(readBatch(this.#task));
    this.#turns.takeTask();
  }

  async #move(isFirst: boolean): Promise<void> {
    const [move, turn] = [this.#turns.nextMove(), this.#turns.turn()];
    const agent = this.#plan.agents[this.#turns.speaker()] as Agent;
    if (move === "fail") {
      const error = new CompletionNotDeclaredError(agent.name, turn);
      this.run.thrown = { error };
      this.run.end("failed", error.message);
      return;
    }
    if (move === "speak" || isFirst) this.send({ type: "turn", source: agent.name, state: this.#save() });
    if (move === "remind") {
      this.keepUnread([instruction(REMINDER)]);
      this.#turns.remind();
    }
    if (await new Turn(this, agent, turn).play()) this.#turns.endReply();
    if (!this.run.stop) await yieldToEventLoop();
  }

  /** Tells everyone but the monitor: the transcript, the order of turns, the reader and the tracker. */
  publish(batch: readonly Message[]): Message[] {
    const signals = batch.flatMap(signalIn);
    const messages = this.transcript.add(batch);
    const steering = messages.filter(({ type }) => type === "handoff" || type === "completion");
    if (steering.length > 0) {
      writeBatch(readBatch(steering));
      this.#turns.hear();
    }
    this.#wrappedUp ||=
      this.wrapUpRequest !== undefined && messages.some((message) => isChat(message) && message.role !== "system");
    for (const message of messages) this.send({ type: "message", message });
    for (const signal of signals) this.declare(signal);
    return messages;
  }

  /** Notes where the run is. The costly part of saving waits until someone asks, as does any fault in a test's state. */
  #save(): () => RunState {
    const messages = this.transcript.own;
    const completions = this.#completions;
    const [messageCount, completionCount] = [messages.length, completions.length];
    try {
      const rest = {
        answerFrom: this.#answerStart,
        monitor: this.run.snapshot(),
        turns: this.#turns.snapshot(),
      };
      return () =>
        saveRun({
          messages: messages.slice(0, messageCount),
          completions: completions.slice(0, completionCount),
          ...rest,
        });
    } catch (error) {
      return () => {
        throw error;
      };
    }
  }

  #result(save: () => RunState): RunResult {
    const stop = this.run.end();
    let state: RunState | undefined;
    return {
      messages: this.transcript.slice(0),
      stopReason: stop.reason,
      stop,
      status: this.monitor.status(),
      answer: this.answer(),
      wrappedUp: this.#wrappedUp,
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
}

function readTask(task: string | Message | Message[]): readonly Message[] {
  if (typeof task === "string") return readTask({ type: "text", source: "user", role: "user", content: task });
  checkBatch(readBatch(task, "task"));
  return asList(task);
}

/** The whole signal of a completion message, which an agent may have written by hand. */
function signalIn(message: Message): CompletionSignal[] {
  const { completion } = message;
  if (typeIn(message) !== "completion" || !completion) return [];
  const { agentId, step, timestamp, success, outputSummary, nextAgent, metadata } = completion;
  const signal = sign({ success, outputSummary, nextAgent, metadata }, agentId, step);
  return [Number.isFinite(timestamp) ? { ...signal, timestamp: Number(timestamp) } : signal];
}
