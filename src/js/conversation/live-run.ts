/** One run of a conversation's team: it reads the run's events, saves them, and says what the page should show. */

import type { Message } from "../core/message.js";
import type { Remaining } from "../core/shapes.js";
import type { Monitor } from "../monitor/monitor.js";
import { type Plan, plans } from "../team/plan.js";
import { openRun, saveRun } from "../team/state.js";
import type { RoundRobinTeam } from "../team/team.js";
import type { RunEvent, RunOptions, RunResult, RunState } from "../team/types.js";
import { type Log, newId } from "./log.js";
import { isMisfit, refit } from "./refit.js";
import type { Progress } from "./saved.js";
import type { ConversationSnapshot } from "./types.js";

type Show = (changes: Partial<ConversationSnapshot>) => void;

export class LiveRun {
  /** The id of its entry in the log. */
  readonly id = newId();
  readonly #controller = new AbortController();
  /** Undefined once the conversation has been cleared. */
  #page: { log: Log; show: Show } | undefined;
  #continues: string | undefined;
  /** The messages that the team was given, which are in earlier entries. */
  #given: readonly Message[] = [];
  #messages: readonly Message[] = [];
  #draft: ConversationSnapshot["draft"] = null;
  #hasTurns = false;
  #monitor: Monitor | undefined;

  constructor(log: Log, show: Show) {
    this.#page = { log, show };
  }

  get isStopping(): boolean {
    return this.#controller.signal.aborted;
  }

  get remaining(): Remaining | undefined {
    return this.#monitor?.remaining();
  }

  stop(reason?: string): void {
    this.#controller.abort(reason);
  }

  stopIfContinued(): void {
    if (this.#page?.log.isContinued(this.id)) this.stop("The run was continued in another tab");
  }

  /** Stops the run, and keeps the rest of it from the page and the storage. */
  discard(): void {
    this.#page = undefined;
    this.stop();
  }

  /** Runs the team on a new task or, without one, on from the last entry. */
  async play(team: RoundRobinTeam, log: Log, { decisions, ...options }: RunOptions): Promise<RunResult> {
    const { last, messages: history } = log;
    this.#messages = history;
    if (options.task !== undefined) return this.#read(team, { ...options, history });

    // This is saved before anything runs, so that no other tab still offers the same decision.
    const { state: resume, remaining = {} } = last?.progress ?? {};
    this.#continues = last?.id;
    this.#put([], { state: resume, remaining });
    try {
      // A deployment must not undo what the user has just decided.
      const fitted = resume && decisions ? saveRun(refit(openRun(resume), plans.get(team) as Plan)) : resume;
      if (fitted) return await this.#read(team, { ...options, resume: fitted, decisions });
    } catch (error) {
      if (this.#monitor || !isMisfit(error)) throw error;
    }
    return this.#read(team, { ...options, history });
  }

  async #read(team: RoundRobinTeam, options: RunOptions): Promise<RunResult> {
    this.#given = options.resume?.messages ?? options.history ?? [];
    let result: RunResult | undefined;
    for await (const event of team.runStream({ ...options, signal: this.#controller.signal })) {
      if (event.type === "result") result = event.result;
      else this.#hear(event);
    }
    const { messages, stop, answer, approvals } = result as RunResult;
    const state = stateOrNothing(() => (result as RunResult).state);
    this.#put(this.#newIn(messages), { state, remaining: this.remaining ?? {}, ending: { stop, answer, approvals } });
    return result as RunResult;
  }

  #hear(event: Exclude<RunEvent, { type: "result" }>): void {
    switch (event.type) {
      case "start":
        this.#monitor = event.monitor;
        break;
      case "delta": {
        const { source, text, kind = "text" } = event;
        const before = this.#draft?.source === source ? this.#draft.text : "";
        if (kind === "text" && text) this.#draft = { source, text: before + text };
        // An empty delta says that an inner team has got further.
        if (text === "") this.#save(event.state);
        break;
      }
      case "turn":
        this.#hasTurns = true;
        this.#save(event.state);
        break;
      case "message":
        this.#messages = [...this.#messages, event.message];
        this.#draft = null;
        // A task may be many messages, and the first turn saves them all at once.
        if (this.#hasTurns) this.#save(event.state);
    }
    this.#page?.show({ messages: this.#messages, draft: this.#draft, remaining: this.remaining });
  }

  #save(save: () => RunState): void {
    if (!this.#page?.log.isStored) return;
    const state = stateOrNothing(save);
    this.#put(this.#newIn(state?.messages ?? this.#messages), { state, remaining: this.remaining ?? {} });
    // The team waits at each event, so this comes before it starts any tool that the other tab may start too.
    this.stopIfContinued();
  }

  #put(messages: readonly Message[], progress: Progress): void {
    this.#page?.log.put({ id: this.id, continues: this.#continues, messages, progress });
  }

  /** The messages that this run has added. The team may put some between those that it was given. */
  #newIn(messages: readonly Message[]): Message[] {
    let next = 0;
    return messages.filter(({ id }) => {
      const given = this.#given[next];
      const isGiven = given !== undefined && (given.id === undefined || given.id === id);
      if (isGiven) next++;
      return !isGiven;
    });
  }
}

/** A run whose state cannot be saved can still go on from its messages. */
function stateOrNothing(save: () => RunState): RunState | undefined {
  try {
    return save();
  } catch {
    return undefined;
  }
}
