/**
 * A conversation between agents on a runtime. Each publishes its reply to the next or, once the policy has fired, a
 * Termination. The intervention handler notices that, and the runtime stops.
 *
 * `Conversation` is for teams, so this has as much of its interface as the page uses.
 */

import {
  type Json,
  type Message,
  type Monitor,
  type MonitorEvent,
  RoutedAgent,
  type RunSettings,
  SingleThreadedAgentRuntime,
  type Stop,
  Termination,
  TerminationCondition,
  TerminationHandler,
} from "haltwise";
import { problemOf } from "../problem.js";
import type { AgentSetup, Setup } from "../scenarios.js";
import { type Model, respond } from "./respond.js";

type Store = { getItem(): string | null; setItem(key: string, value: string): void };
type Saved = { messages: Message[]; stop: Stop | null; snapshot?: Json };

export class RuntimeConversation {
  readonly #setup: Setup;
  readonly #llm: Model;
  readonly #settings: RunSettings;
  readonly #storage: Store;
  readonly #saved: Saved;
  #status: "idle" | "running" = "idle";
  #draft: { source: string; text: string } | null = null;
  readonly #listeners = new Set<() => void>();

  constructor(setup: Setup, llm: Model, settings: RunSettings, storage: Store) {
    [this.#setup, this.#llm, this.#settings, this.#storage] = [setup, llm, settings, storage];
    this.#saved = JSON.parse(storage.getItem() ?? "null") ?? { messages: [], stop: null };
    // The page went away in mid-run with no time to stop it.
    if (this.#saved.snapshot) this.#saved.stop ??= this.#policy.start().end("cancelled", "The page was closed");
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  getSnapshot() {
    const { messages, stop } = this.#saved;
    return { status: this.#status, messages, stop, draft: this.#draft, approvals: [], storageError: null };
  }

  send(task: string) {
    return this.#play(this.#policy.start(this.#settings), { type: "text", source: "user", content: task });
  }

  continue() {
    return this.#play(this.#policy.start({ ...this.#settings, snapshot: this.#saved.snapshot }));
  }

  get #policy(): TerminationCondition {
    return TerminationCondition.fromJSON(this.#setup.policy);
  }

  async #play(monitor: Monitor, task?: Message): Promise<{ error?: unknown }> {
    const result: { error?: unknown } = {};
    const handler = new TerminationHandler();
    const runtime = new SingleThreadedAgentRuntime({ interventionHandlers: [handler] });
    for (const member of this.#setup.agents) {
      const create = () => {
        const agent: RoutedAgent = new RoutedAgent().on("text", async () => {
          await respond(monitor, this.#llm, member, this.#saved.messages).catch((error) => {
            if (!monitor.stop) result.error = error;
            monitor.end("error", problemOf(error).text);
          });
          await agent.publishMessage(...this.#next(monitor));
        });
        return agent;
      };
      runtime.register(member.name, create, { topics: [member.name] });
    }

    this.#status = "running";
    this.#saved.stop = null;
    const unsubscribe = monitor.subscribe((event) => this.#show(event, monitor));
    if (task) monitor.check(task);
    runtime.start();
    await runtime.publishMessage(...this.#next(monitor));
    await runtime.stopWhen(() => handler.hasTerminated);
    unsubscribe();
    this.#status = "idle";
    this.#save(monitor);
    for (const listener of this.#listeners) listener();
    return result;
  }

  /** What to publish, and to whom: the agent after the last one to finish a reply. */
  #next({ stop }: Monitor) {
    const { agents } = this.#setup;
    const { messages } = this.#saved;
    const last = messages.findLast(({ source, partial }) => source !== "user" && !partial);
    const { name } = agents[(agents.findIndex(({ name }) => name === last?.source) + 1) % agents.length] as AgentSetup;
    return [stop ? new Termination(stop.reason) : messages.at(-1), { type: name, source: "default" }] as const;
  }

  #show(event: MonitorEvent, monitor: Monitor): void {
    const draft = this.#draft;
    if (event.type === "call-start") this.#draft = { source: event.source, text: "" };
    if (event.type === "delta" && draft) draft.text += event.text;
    if (event.type === "messages") this.#saved.messages.push(...event.messages.filter(({ partial }) => !partial));
    if (event.type === "call-end") this.#draft = null;
    if (event.type === "call-end" && event.ending !== "finished" && draft?.text) {
      const partial: Message = { type: "text", source: draft.source, content: draft.text, partial: true };
      this.#saved.messages.push(partial);
      // The call has been charged. This only gives the message its place in the monitor's count.
      monitor.check({ ...partial, usage: { inputTokens: 0, outputTokens: 0 } });
    }
    if (event.type !== "delta") this.#save(monitor);
    for (const listener of this.#listeners) listener();
  }

  #save(monitor: Monitor): void {
    Object.assign(this.#saved, { stop: monitor.stop, snapshot: monitor.snapshot() });
    this.#storage.setItem("runtime", JSON.stringify(this.#saved));
  }
}
