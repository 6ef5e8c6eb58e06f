/** One run of a runtime, up to its stop: it keeps the messages, and does what the pump says. */

import { HaltwiseError } from "../core/errors.js";
import { type Invocation, runAs } from "./caller.js";
import { type Deferred, defer, markHandled, settle } from "./promises.js";
import { Pump, type PumpHost } from "./pump.js";
import { Router } from "./router.js";
import { type AgentId, DropMessage, type InterventionHandler, type MessageContext, type TopicId } from "./types.js";

/** What a run needs from its runtime, which outlasts it. */
export type RuntimeHost = {
  /** Identifies the runtime. */
  runtime: object;
  interventions: readonly InterventionHandler[];
  /** The agent with this key, of the type that the router knows by this number. */
  agent(type: number, key: string): Receiver;
  report(error: unknown): void;
  /** Called whenever the runtime may check whether to stop. */
  checkpoint(): void;
};

export type Receiver = {
  /** Runs the agent's handler, then one of the callbacks. It never throws. */
  receive(message: unknown, context: MessageContext, done: Callback, failed: Callback): void;
};
export type Callback = (outcome: unknown) => void;

type Envelope = { message: unknown } & (
  | { kind: "publish"; sender: AgentId | null; topicId: TopicId }
  | { kind: "send"; sender: AgentId | null; recipient: AgentId; result: Deferred<unknown> }
  | { kind: "response"; sender: AgentId; recipient: AgentId | null; result: Deferred<unknown> }
);

/** Keeps one run's messages, and calls users' handlers with them. */
export class Dispatch implements PumpHost {
  readonly #host: RuntimeHost;
  /** Gone once the run has stopped, which is how late work is known. */
  #router: Router | undefined;
  readonly #pump: Pump;
  #started = false;
  /**
   * The messages in the queue, and the sends that await a response, by ticket: the number that the engine knows each
   * by.
   */
  readonly #envelopes = new Map<number, Envelope>();
  #nextTicket = 0;
  readonly #controllers = new Set<AbortController>();

  constructor(host: RuntimeHost) {
    this.#host = host;
    this.#router = new Router(host.interventions.length);
    this.#pump = new Pump(this.#router, this);
  }

  get started(): boolean {
    return this.#started;
  }

  get stopped(): boolean {
    return !this.#router;
  }

  get idle(): boolean {
    return this.#router?.isIdle ?? true;
  }

  register(type: string, topics: readonly string[]): void {
    this.#router?.register(type, topics);
  }

  start(): void {
    this.#started = true;
    this.#wake();
  }

  /** `except` is the publisher's type, if the topic's source is its key. */
  publish(message: unknown, topicId: TopicId, sender: AgentId | null, except?: number): Promise<void> {
    const ticket = this.#nextTicket;
    this.#router?.enqueue(ticket, (router) => router.publish(ticket, topicId.type, except));
    this.#keep({ kind: "publish", message, sender, topicId });
    return this.#started ? this.#pump.giveWay() : Promise.resolve();
  }

  send(message: unknown, recipient: AgentId, sender: AgentId | null): Promise<unknown> {
    const ticket = this.#nextTicket;
    this.#router?.enqueue(ticket, (router) => router.send(ticket, recipient.type));
    const result = defer();
    this.#keep({ kind: "send", message, sender, recipient, result });
    return result.promise;
  }

  /** Settles every send, aborts every handler, and returns the messages never delivered. */
  stop(): unknown[] {
    const queued = Array.from(this.#router?.stop() ?? [], (ticket) => this.#envelopes.get(ticket));
    this.#router = undefined;
    this.#pump.stop();
    let error: HaltwiseError | undefined;
    for (const envelope of this.#envelopes.values()) {
      if (envelope.kind === "publish") continue;
      error ??= new HaltwiseError("not_running", "The runtime stopped before the message was answered");
      markHandled(envelope.result.promise);
      envelope.result.reject(error);
    }
    this.#envelopes.clear();
    for (const controller of this.#controllers) controller.abort();
    // A handler that returned nothing made no message.
    const isMessage = (envelope?: Envelope) => envelope?.kind !== "response" || envelope.message !== undefined;
    return queued.filter(isMessage).map((envelope) => envelope?.message);
  }

  intervene(ticket: number, index: number): void {
    const envelope = this.#envelopes.get(ticket);
    const handler = this.#host.interventions[index];
    if (!envelope || !handler) return;
    const invocation: Invocation = { runtime: this.#host.runtime, run: this };
    const resume = (pass: boolean) => {
      this.#end(invocation);
      if (!pass) this.#envelopes.delete(ticket);
      this.#router?.resume(pass);
      this.#wake();
    };
    const failed = (error: unknown) => {
      resume(false);
      this.#fail(envelope, error);
    };
    const done = (result: unknown) => {
      if (result === DropMessage && envelope.kind !== "publish") {
        const what = envelope.kind === "send" ? "message" : "response";
        return failed(new HaltwiseError("message_dropped", `Intervention handler ${index} dropped the ${what}`));
      }
      if (result !== undefined) envelope.message = result;
      resume(result !== DropMessage);
    };
    settle(() => runAs(invocation, () => this.#show(envelope, handler, invocation)), done, failed);
  }

  #show(envelope: Envelope, handler: InterventionHandler, invocation: Invocation): unknown {
    switch (envelope.kind) {
      case "publish":
        return handler.onPublish?.(envelope.message, this.#context(envelope, invocation));
      case "send": {
        const { message, recipient } = envelope;
        return handler.onSend?.(message, Object.assign(this.#context(envelope, invocation), { recipient }));
      }
      case "response":
        return handler.onResponse?.(envelope.message, { sender: envelope.sender, recipient: envelope.recipient });
    }
  }

  deliver(ticket: number, type: number): void {
    const envelope = this.#envelopes.get(ticket);
    if (!envelope || envelope.kind === "response") return;
    const invocation: Invocation = { runtime: this.#host.runtime, run: this };
    const finish = () => {
      this.#end(invocation);
      this.#router?.finish();
      this.#wake();
    };
    const done = (message: unknown) => {
      if (envelope.kind === "send" && this.#router) {
        const { sender, recipient, result } = envelope;
        this.#envelopes.set(ticket, { kind: "response", message, sender: recipient, recipient: sender, result });
        this.#router.enqueue(ticket, (router) => router.respond(ticket));
      }
      finish();
    };
    const failed = (error: unknown) => {
      if (envelope.kind === "send") this.#envelopes.delete(ticket);
      finish();
      this.#fail(envelope, error);
    };
    const key = envelope.kind === "send" ? envelope.recipient.key : envelope.topicId.source;
    const agent = this.#host.agent(type, key);
    runAs(invocation, () => agent.receive(envelope.message, this.#context(envelope, invocation), done, failed));
  }

  release(ticket: number): void {
    const envelope = this.#envelopes.get(ticket);
    this.#envelopes.delete(ticket);
    if (envelope?.kind === "response") envelope.result.resolve(envelope.message);
  }

  checkpoint(): void {
    this.#host.checkpoint();
  }

  #keep(envelope: Envelope): void {
    this.#envelopes.set(this.#nextTicket, envelope);
    this.#nextTicket = (this.#nextTicket + 1) >>> 0;
    this.#wake();
  }

  #wake(): void {
    if (this.#started) this.#pump.wake();
  }

  #fail(envelope: Envelope, error: unknown): void {
    if (!this.#router) return;
    if (envelope.kind === "publish") this.#host.report(error);
    else envelope.result.reject(error);
  }

  #context(envelope: Envelope, invocation: Invocation): MessageContext {
    const signal = () => this.#signal(invocation);
    return {
      sender: envelope.sender,
      topicId: envelope.kind === "publish" ? envelope.topicId : null,
      get signal() {
        return signal();
      },
    };
  }

  /** Each invocation has its own, so that the listeners which handlers leave on it do not pile up over a long run. */
  #signal(invocation: Invocation): AbortSignal {
    if (invocation.controller) return invocation.controller.signal;
    invocation.controller = new AbortController();
    if (!invocation.ended && this.#router) this.#controllers.add(invocation.controller);
    else if (!invocation.ended) invocation.controller.abort();
    return invocation.controller.signal;
  }

  #end(invocation: Invocation): void {
    invocation.ended = this.#router !== undefined;
    if (invocation.controller) this.#controllers.delete(invocation.controller);
  }
}
