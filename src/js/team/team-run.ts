/** One run of a team, from its task to its result. The engine says who speaks and when to stop. */

import { hasLeaf, type Tree } from "../conditions/policy.js";
import { CompletionNotDeclaredError, messageOf } from "../core/errors.js";
import { yieldToEventLoop } from "../core/event-loop.js";
import { asList, isChat, type Message, typeIn } from "../core/message.js";
import type { CompletionSignal, Stop } from "../core/shapes.js";
import { readBatch } from "../engine/batch.js";
import { checkBatch, writeBatch } from "../engine/frame.js";
import { engine } from "../engine/load.js";
import type { TurnsHandle } from "../generated/engine.js";
import { Monitor } from "../monitor/monitor.js";
import { Run } from "../run/run.js";
import { findAnswer } from "./answer.js";
import type { Events } from "./events.js";
import { DECLARE_TOOL, instruction, type TurnHooks } from "./hooks.js";
import { checkEach, openRun, saveRun } from "./state.js";
import { type CompletionTracker, sign } from "./tracker.js";
import { startsAnew, Transcript } from "./transcript.js";
import { Turn } from "./turn.js";
import type { Agent, RunOptions, RunResult, RunState } from "./types.js";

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

export class TeamRun {
  readonly run: Run;
  readonly monitor: Monitor;
  readonly transcript = new Transcript();
  readonly events: Events | undefined;
  readonly wantsDeclaration: boolean;
  readonly warned: Set<string>;
  readonly members: readonly string[];

  readonly #plan: Plan;
  /** The turn of another team that this run is. */
  readonly #outer: TurnHooks | undefined;
  readonly #turns: TurnsHandle;
  readonly #task: Message[];
  readonly #tracker: CompletionTracker | undefined;
  readonly #completions: CompletionSignal[];
  readonly #answerFrom: number;
  #wrapUpRequest: Message | undefined;
  #wrappedUp = false;

  /** Throws on bad options, and has then started nothing. */
  constructor(plan: Plan, options: RunOptions, within: { events?: Events; outer?: TurnHooks | undefined } = {}) {
    const { task = [], history = [], resume, signal, parent, tracker } = options;
    const saved = resume === undefined ? undefined : openRun(resume);
    const parentRun = parent === undefined ? undefined : Monitor.runOf(parent, "parent");
    const tasks = readTask(task);
    checkEach(history, "history");

    const earlier = saved?.messages ?? history;
    const opening = this.transcript.withAllAnswered([...earlier, ...tasks]);
    const taskStart = tasks[0] ? opening.indexOf(tasks[0], earlier.length) : opening.length;
    this.transcript.add(opening.slice(0, taskStart));
    this.#task = opening.slice(taskStart);
    this.#answerFrom = saved && tasks.length === 0 ? Math.min(saved.answerFrom, opening.length) : opening.length;
    this.warned = new Set(saved?.warned);
    this.#completions = saved?.completions ?? [];

    this.#turns = startTurns(plan);
    try {
      if (saved) this.#turns.restore(saved.turns, "resume.turns");
      const snapshot = { snapshot: saved?.monitor, snapshotPath: "resume.monitor", rearm: tasks.length > 0 };
      this.run = new Run(plan.policy, {
        ...snapshot,
        signal,
        parent: parentRun,
        holdOuter: within.outer?.hold,
      });
    } catch (error) {
      this.#turns.free();
      throw error;
    }
    if (plan.wrapUp !== undefined) this.run.handle.planToWrapUp();
    this.monitor = Monitor.of(this.run);
    this.events = within.events;
    this.wantsDeclaration = plan.reminders !== undefined || hasLeaf(plan.policy.json, "completion");
    this.members = plan.agents.map(({ name }) => name);
    this.#plan = plan;
    this.#outer = within.outer;
    this.#tracker = tracker;
  }

  /** Never rejects. */
  async play(): Promise<RunResult> {
    // For the whole run, so that its timer is not set anew for each turn.
    const unwatch = this.run.watch(() => {});
    try {
      this.events?.push({ type: "start", monitor: this.monitor });
      await this.readerCaughtUp();
      await this.#takeTask();
      for (let isFirst = true; !this.poll(); isFirst = false) await this.#move(isFirst);
    } catch (error) {
      this.fail(error);
    }
    unwatch();
    const result = this.#result();
    this.#turns.free();
    return result;
  }

  /** Between steps: notices a graceful stop, of this run or of the teams that it is in. */
  poll(): Stop | null {
    this.#outer?.poll();
    return this.run.poll();
  }

  /**
   * Adds valid messages to the transcript and checks them. The verdict waits for open calls, until the next step.
   * If they end the run, `closing` gives what must be judged with them.
   */
  async record(batch: readonly Message[], closing?: () => Message[]): Promise<void> {
    if (batch.length === 0) return;
    const hasMovedOn = this.transcript.hasOpenCalls && batch.some(startsAnew);
    const messages = this.#publish(batch);
    const isMidStep = this.transcript.hasOpenCalls && !hasMovedOn;
    const check = closing && !this.#wrapUpRequest ? () => this.#publish(closing()) : "check";
    await this.run.checkAsync(messages, isMidStep ? "beginStep" : check);
    await this.readerCaughtUp();
    // The reader may have asked for a stop.
    if (!isMidStep && !this.transcript.hasOpenCalls) this.poll();
  }

  /** Adds what is left of a turn after the stop. Only its usage still counts. */
  keepLate(batch: readonly Message[]): void {
    for (const message of this.#publish(batch)) {
      if (message.type === "tool-result") this.run.handle.passOver(1);
      else this.run.check(message);
    }
  }

  /** Adds messages that no condition is to read. */
  keepUnread(batch: readonly Message[]): void {
    this.run.handle.passOver(this.#publish(batch).length);
  }

  declare(signal: CompletionSignal): void {
    const last = this.#completions.at(-1);
    if (last?.agentId === signal.agentId && last.step === signal.step) this.#completions.pop();
    this.#completions.push(signal);
    try {
      this.#tracker?.record(signal);
    } catch (error) {
      this.fail(error, "onCompletion");
    }
  }

  /**
   * The request for a final answer, from the moment that the next call is the last affordable one. A team with no
   * wording of its own passes on the request of the team that it is in.
   */
  wrapUp(): Message | undefined {
    if (!this.#wrapUpRequest && this.run.advise().wrapUp) {
      const [wording, inherited] = [this.#plan.wrapUp, this.#outer?.wrapUp()];
      this.#wrapUpRequest = wording === undefined ? inherited : instruction(wording);
      if (this.#wrapUpRequest) this.run.handle.beginWrapUp();
    }
    return this.#wrapUpRequest;
  }

  async readerCaughtUp(): Promise<void> {
    if (this.events && !this.run.stop) await this.run.unlessStopped(this.events.caughtUp());
  }

  /** Ends the run with what was thrown, unless it has ended. */
  fail(error: unknown, culprit?: string): void {
    if (this.run.tick()) return;
    this.run.thrown = { error };
    this.run.end("error", culprit ? `${culprit} failed: ${messageOf(error)}` : messageOf(error));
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
    if (move === "speak" || isFirst) this.events?.push({ type: "turn", source: agent.name, state: this.#save() });
    if (move === "remind") {
      this.keepUnread([instruction(REMINDER)]);
      this.#turns.remind();
    }
    if (await new Turn(this, agent, turn).play()) this.#turns.endReply();
    if (!this.run.stop) await yieldToEventLoop();
  }

  /** Tells everyone but the monitor: the transcript, the order of turns, the reader and the tracker. */
  #publish(batch: readonly Message[]): Message[] {
    const signals = batch.flatMap(signalIn);
    const messages = this.transcript.add(batch);
    const steering = messages.filter(({ type }) => type === "handoff" || type === "completion");
    if (steering.length > 0) {
      writeBatch(readBatch(steering));
      this.#turns.hear();
    }
    this.#wrappedUp ||=
      this.#wrapUpRequest !== undefined && messages.some((message) => isChat(message) && message.role !== "system");
    for (const message of messages) this.events?.push({ type: "message", message });
    for (const signal of signals) this.declare(signal);
    return messages;
  }

  /** Notes where the run is. The costly part of saving waits until someone asks, as does any fault in a test's state. */
  #save(): () => RunState {
    const { messages } = this.transcript;
    const completions = this.#completions;
    const [messageCount, completionCount] = [messages.length, completions.length];
    try {
      const rest = {
        answerFrom: this.#answerFrom,
        warned: [...this.warned],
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

  #result(): RunResult {
    const stop = this.run.end();
    const messages = [...this.transcript.messages];
    const save = this.#save();
    let state: RunState | undefined;
    return {
      messages,
      stopReason: stop.reason,
      stop,
      status: this.monitor.status(),
      answer: findAnswer(messages.slice(this.#answerFrom), this.run),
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
