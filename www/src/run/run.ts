/** One conversation on the page, with the figures that its meters and its stop show. */

import { HaltwiseError, type Json, type Monitor, type RunSettings, type Status, type Usage } from "haltwise";
import { Conversation } from "haltwise/conversation";
import type { Scenario, Setup } from "../scenarios.js";
import { accountOf, teamOfOne } from "./budget.js";
import type { Model } from "./respond.js";
import { RuntimeConversation } from "./runtime.js";
import { teamOf } from "./team.js";
import { checkDatePattern } from "./verify.js";

export type SavedRun = {
  /** The setup with which it last ran. */
  setup: Setup;
  /** What its conversation has stored. */
  conversation?: string;
  /** The monitor's figures as of that moment. */
  figures?: { status: Status; usage: Usage; snapshot: Json };
  /** How many messages came before the latest request, from which a cause's `messageIndex` counts. */
  earlier?: number;
  wrappedUp?: boolean;
  errorCode?: string;
};

type Host = { kind: Scenario["kind"]; accountId: string | undefined; onProgress(): void; onSave(): void };

export class Run {
  readonly saved: SavedRun;
  /** The model call that is open. A conversation's draft has only its text, and only once some has come. */
  call: { source: string; reasoning: string } | undefined;
  isStopping = false;
  readonly #host: Host;
  #conversation: Conversation | RuntimeConversation;
  /** Set while a run is in progress. */
  #monitor: Monitor | undefined;

  constructor(saved: SavedRun, model: Model, host: Host) {
    this.saved = saved;
    this.#host = host;
    this.#conversation = this.#open(saved.setup, model);
  }

  /** Its messages, draft, stop and the calls that wait for approval. */
  get view() {
    return this.#conversation.getSnapshot();
  }

  get isRunning(): boolean {
    return this.view.status === "running";
  }

  get status(): Status | undefined {
    return this.#monitor?.status() ?? this.saved.figures?.status;
  }

  /** Takes an edited setup for whatever comes next. It throws if no team can be made of that. */
  use(setup: Setup, model: Model): void {
    this.#conversation = this.#open(setup, model);
    this.saved.setup = setup;
  }

  send(task: string): Promise<void> {
    this.saved.earlier = this.view.messages.length;
    return this.#follow(() => this.#conversation.send(task));
  }

  continue(): Promise<void> {
    return this.#follow(() => this.#conversation.continue());
  }

  decide(callId: string, isApproved: boolean): Promise<void> {
    return this.#follow(() => (this.#conversation as Conversation).decide(callId, isApproved));
  }

  stop(reason: string): void {
    // A decision takes a moment before its run starts.
    if (this.#monitor) this.#monitor.cancel(reason);
    else if (this.isRunning) (this.#conversation as Conversation).stop();
  }

  stopAfterStep(reason: string): void {
    this.isStopping = true;
    if (this.#monitor) this.#monitor.cancel(reason, { graceful: true });
    else this.stop(reason);
  }

  #open(setup: Setup, model: Model): Conversation | RuntimeConversation {
    const { kind, accountId } = this.#host;
    const settings: RunSettings = {
      onStart: (monitor) => this.#watch(monitor, model),
      verify: setup.verify ? checkDatePattern : undefined,
      budgets: accountId ? [accountOf(accountId, Number(setup.budget))] : undefined,
    };
    const storage = {
      getItem: () => this.saved.conversation ?? null,
      setItem: (_key: string, value: string) => this.#store(value),
      removeItem: () => this.#store(undefined),
    };
    if (kind === "runtime") return new RuntimeConversation(setup, model, settings, storage);
    return new Conversation((kind === "race" ? teamOfOne : teamOf)(setup, model), { ...settings, storage });
  }

  #watch(monitor: Monitor, { ready }: Model): void {
    const { saved } = this;
    // A conversation whose agents were edited goes on from its messages alone, with a new monitor.
    if (monitor.usage.inputTokens < (saved.figures?.usage.inputTokens ?? 0)) saved.earlier = this.view.messages.length;
    this.#monitor = monitor;
    monitor.subscribe((event) => {
      if (event.type === "call-start") this.call = { source: event.source, reasoning: "" };
      else if (event.type === "call-end") this.call = undefined;
      else if (event.type === "delta" && event.kind === "reasoning" && this.call) this.call.reasoning += event.text;
      else return;
      this.#host.onProgress();
    });
    if (!ready) return;
    monitor.pause();
    void ready.then(() => monitor.resume());
  }

  #store(conversation: string | undefined): void {
    const monitor = this.#monitor;
    this.saved.conversation = conversation;
    if (monitor) this.saved.figures = { status: monitor.status(), usage: monitor.usage, snapshot: monitor.snapshot() };
    this.#host.onSave();
  }

  async #follow(start: () => Promise<{ wrappedUp?: boolean; error?: unknown }>): Promise<void> {
    const { saved } = this;
    [saved.wrappedUp, saved.errorCode, this.isStopping] = [false, undefined, false];
    const unsubscribe = this.#conversation.subscribe(this.#host.onProgress);
    try {
      const { wrappedUp, error } = await start();
      saved.wrappedUp = wrappedUp;
      saved.errorCode = error instanceof HaltwiseError ? error.code : undefined;
    } finally {
      unsubscribe();
      this.#monitor = undefined;
      this.#host.onSave();
    }
  }
}
