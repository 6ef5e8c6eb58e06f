/** One reply by one agent: the context that it is given, and what becomes of its work however it ends. */

import { yieldToEventLoop } from "../core/event-loop.js";
import { asList, isChat, type Message, roleIn, type ToolCall, type ToolResult } from "../core/message.js";
import type { CompletionSignal, DeltaKind, Stop } from "../core/shapes.js";
import { readBatch } from "../engine/batch.js";
import { checkBatch } from "../engine/frame.js";
import { HOOKS, type ModelCall, type TurnHooks } from "./hooks.js";
import { ABANDONED, untilAbandoned } from "./patience.js";
import { ResponseInProgress } from "./response.js";
import type { TeamRun } from "./team-run.js";
import { sign } from "./tracker.js";
import { startsAnew } from "./transcript.js";
import type { Agent, Reply, TurnContext } from "./types.js";

export class Turn {
  readonly #team: TeamRun;
  readonly #agent: Agent;
  readonly #number: number;
  readonly #author: Required<Pick<Message, "source" | "role">>;
  readonly #controller = new AbortController();
  /** Results that are in while other tools of their step still run. */
  readonly #earlyResults = new Map<ToolCall, ToolResult>();
  readonly #holds = new Set<() => void>();
  #response = new ResponseInProgress();
  /** The run's count of spending with no message, when that response began. */
  #sideSpends: number;
  /** Its count of output with no message, at that response's first delta. */
  #sideOutputs = 0;
  /** What an inner team has to show if it is cut. */
  #remains: Promise<Message[]> | undefined;
  #declared: { signal: CompletionSignal; isShown: boolean; isOut?: boolean } | undefined;
  /** The agent's latest message. */
  #last: Message | undefined;
  #hasSpoken = false;
  /** The checks of what the agent has emitted, which it need not have waited for. */
  #checking: Promise<unknown> | undefined;
  /** The run stopped on something that the agent emitted, so whatever it says after that is late. */
  #wasStopped = false;
  /** The agent has returned, or the run has stopped waiting for it. */
  #isOver = false;

  constructor(team: TeamRun, agent: Agent, number: number) {
    this.#team = team;
    this.#agent = agent;
    this.#number = number;
    this.#author = { source: agent.name, role: roleIn({ source: agent.name, role: agent.role }) };
    this.#sideSpends = team.run.sideSpends;
  }

  /** Answers whether the agent finished its reply. If not, the run has stopped, and the turn is still the agent's. */
  async play(): Promise<boolean> {
    try {
      const reply = await this.#awaitReply();
      if (reply !== ABANDONED) return await this.#finish(reply);
      this.#salvage(true, await this.#remains);
      return this.#wasStopped && this.#endsOnChat;
    } catch (error) {
      this.#team.fail(error, this.#agent.name);
      this.#abort();
      this.#salvage(false);
      return false;
    }
  }

  async #awaitReply(): Promise<Reply | typeof ABANDONED> {
    const team = this.#team;
    if (this.#isPerson) this.#hold();
    try {
      await team.readerCaughtUp();
      const reply = () => {
        const wrapUp = this.#isPerson ? undefined : team.wrapUp();
        return this.#agent.reply(team.transcript.messages.concat(wrapUp ?? []), this.#context());
      };
      return await untilAbandoned(team.run, reply, () => this.#abort());
    } finally {
      this.#isOver = true;
      for (const release of this.#holds) release();
      if (this.#checking) await this.#checking;
    }
  }

  #hold(): () => void {
    const { run } = this.#team;
    const release = () => void (this.#holds.delete(release) && run.resume());
    if (!this.#isOver) {
      this.#holds.add(release);
      run.pause();
    }
    return release;
  }

  get #isPerson(): boolean {
    return this.#agent.role === "user";
  }

  get #isListening(): boolean {
    return !this.#isOver && !this.#wasStopped;
  }

  get #endsOnChat(): boolean {
    return this.#last !== undefined && isChat(this.#last);
  }

  #abort(): void {
    this.#isOver = true;
    this.#controller.abort(new DOMException(this.#team.run.stop?.reason, "AbortError"));
  }

  #context(): TurnContext {
    const team = this.#team;
    const declare = (declaration: unknown, isShown: boolean) => {
      if (!this.#isOver) this.#declared = { signal: sign(declaration, this.#agent.name, this.#number), isShown };
    };
    const hooks: TurnHooks = {
      wantsDeclaration: team.wantsDeclaration,
      members: team.members,
      warned: team.warned,
      poll: () => void (team.transcript.hasOpenCalls || team.poll()),
      hold: () => this.#hold(),
      leaveBehind: (inner, remains) => {
        if (inner === this.#agent) this.#remains = remains;
      },
      wrapUp: () => team.wrapUp(),
      beginCall: (call) => {
        if (this.#isListening) this.#beginResponse(call);
      },
      admit: (response) => team.run.admit(response),
      keep: (call, result) => void (this.#isListening && this.#earlyResults.set(call, result)),
      completeQuietly: (declaration) => declare(declaration, team.wantsDeclaration),
    };
    const context: TurnContext = {
      signal: this.#controller.signal,
      turn: this.#number,
      monitor: team.monitor,
      delta: (text, kind) => this.#delta(text, kind ?? "text"),
      emit: (messages) => this.#emit(messages),
      complete: (declaration = {}) => declare(declaration, true),
    };
    return Object.assign(context, { [HOOKS]: hooks });
  }

  #beginResponse(call?: ModelCall): void {
    this.#response = new ResponseInProgress();
    this.#response.call = call;
    this.#sideSpends = this.#team.run.sideSpends;
  }

  #delta(text: string, kind: DeltaKind): void {
    if (!this.#isListening) return;
    const delta = { source: this.#agent.name, text, kind };
    this.#team.run.delta(delta);
    if (!text) return;
    if (!this.#response.hasBegun) this.#sideOutputs = this.#team.run.sideOutputs;
    this.#response.add(text, kind);
    this.#team.events?.push({ type: "delta", ...delta });
  }

  async #emit(input: Message | Message[]): Promise<Stop | null> {
    const { run } = this.#team;
    const messages = this.#isListening ? this.#accept(input, "emit") : [];
    if (messages.length > 0) {
      const noteStop = () => (this.#wasStopped ||= run.stop !== null);
      const checked = this.#team.record(messages, this.#declared && (() => this.#completion())).then(noteStop);
      // Most checks give their verdict at once, and it must hold for an agent that emits again without waiting.
      noteStop();
      this.#checking = Promise.allSettled([this.#checking, checked]).then(() => {});
      if (await checked) return run.stop;
    }
    await yieldToEventLoop();
    return run.tick();
  }

  /** An agent's messages, validated, with the role and the usage that they lack. */
  #accept(input: Message | Message[], name: string): Message[] {
    checkBatch(readBatch(input, name));
    let messages = asList(input).map(
      (message): Message => (this.#isPerson && !message.role ? { ...message, role: "user" } : message),
    );
    if (messages.some(startsAnew)) {
      const { run, transcript } = this.#team;
      // An agent that adds usage or starts a child, and names no model call, has done its own accounts.
      const isAccountedFor = !this.#response.call && run.sideSpends > this.#sideSpends;
      if (!isAccountedFor) messages = this.#response.metered(messages, transcript.shownTo(this.#agent.name));
      const hasUsage = messages.some(({ usage }) => usage) || run.sideOutputs > this.#sideOutputs;
      const isOwnUsage = messages.some(({ usage, source }) => usage && source === this.#agent.name);
      if (this.#response.hasBegun && hasUsage && !isOwnUsage) run.withdrawStream(this.#agent.name);
      this.#beginResponse();
    }
    this.#last = messages.at(-1) ?? this.#last;
    this.#hasSpoken ||= messages.some(isChat);
    return messages;
  }

  /** Takes what the agent returned, and answers whether that finishes its reply. */
  async #finish(reply: Reply | undefined): Promise<boolean> {
    const team = this.#team;
    const declared = this.#declared?.signal;
    const say = (type: "text" | "data", content: string): Message => ({ type, ...this.#author, content });
    const rest = reply === "" ? [] : typeof reply === "string" ? say("text", reply) : (reply ?? []);
    const isEmpty = Array.isArray(rest) && rest.length === 0;

    if (this.#wasStopped || (isEmpty && team.run.stop)) {
      this.#salvage(false, await this.#remains);
      team.keepLate(this.#completion());
      return declared !== undefined || this.#endsOnChat;
    }

    const said = this.#accept(isEmpty && !this.#last ? say("text", "") : rest, "reply");
    // Every turn leaves a chat message, so that the others see something of it and a limit on messages bounds the run.
    const trace = this.#hasSpoken ? [] : say("data", declared?.outputSummary ?? "");
    await team.record(team.transcript.withAllAnswered(said).concat(trace, this.#completion()));
    return true;
  }

  /** The message of the turn's declaration, if it has one that is still to be shown. */
  #completion(): Message[] {
    if (!this.#declared || this.#declared.isOut) return [];
    this.#declared.isOut = true;
    const { signal, isShown } = this.#declared;
    if (isShown) return [{ type: "completion", ...this.#author, completion: signal }];
    this.#team.declare(signal);
    return [];
  }

  /** Keeps what an unfinished turn had produced, counts what it cost, and answers its open calls. */
  #salvage(wasAbandoned: boolean, remains: Message[] = []): void {
    const { run, transcript } = this.#team;
    const response = this.#response;
    const partial = response.cut(this.#author);
    // A request that failed before any output is taken to be free. One that was abandoned may well be billed.
    if (this.#author.role === "agent" && (response.hasBegun || (wasAbandoned && response.call))) {
      const usage = response.usageSoFar(transcript.shownTo(this.#agent.name));
      const last = partial.at(-1);
      if (last) last.usage = usage;
      else run.addUsage({ ...usage, outputTokens: 0 });
    }
    this.#team.keepUnread(remains);
    this.#team.keepLate(transcript.withAllAnswered(partial, this.#earlyResults));
  }
}
