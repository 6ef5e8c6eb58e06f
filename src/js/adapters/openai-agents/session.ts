/**
 * The SDK writes a run's steps to its session only when the run finishes. After a stop or an error they are written here, or the
 * next turn would not know what its tools had done.
 */

import { type AgentInputItem, type Runner, RunToolCallOutputItem, type Session } from "@openai/agents";
import { UNFINISHED } from "../../call/wording.js";
import type { Fields } from "../../formats/fields.js";
import { LOCAL_CALL, type State } from "./hooks.js";

/** Wraps the caller's session, to know what the SDK has written to it and to write the rest. */
export class SessionKeeper {
  /** For the SDK. Once the steps are saved it takes no more items, since a late tool would have them added out of order. */
  readonly session: Session;
  readonly #target: Session;
  /** The SDK's latest write. Its first is the run's input. */
  #written: Promise<unknown> | undefined;
  #isClosed = false;

  constructor(target: Session) {
    this.#target = target;
    const get = (_: Session, key: string) => {
      const value = Reflect.get(target, key);
      if (typeof value !== "function") return value;
      if (!/^addItems/.test(String(key))) return value.bind(target);
      return async (...args: unknown[]) => {
        if (!this.#isClosed) this.#written = value.apply(target, args);
        await this.#written;
      };
    };
    this.session = new Proxy(target, { get });
  }

  /** `input` is written first, unless the SDK has got to that. */
  async save(state: State, input: AgentInputItem[]): Promise<void> {
    const unsaved = state._generatedItems.slice(state._currentTurnPersistedItemCount);
    // An answer after the last result has not passed the output guardrails.
    const done = unsaved.slice(
      0,
      unsaved.findLastIndex(({ type }) => type.endsWith("output_item") && !type.startsWith("message")) + 1,
    );
    const items = done.flatMap(({ type, rawItem }) => (type === "tool_approval_item" ? [] : rawItem));
    if (items.length === 0) return;
    this.#isClosed = true;
    await this.#written;
    // As in the SDK's own writes, a call's id is left out, since Chat Completions gives all of a response's the same one.
    const hasNoId = ({ type }: Fields) =>
      type === "function_call" || (type === "reasoning" && state._reasoningItemIdPolicy === "omit");
    const steps = (items as Fields[]).map(({ id, ...item }) => (hasNoId(item) || !id ? item : { id, ...item }));
    const addItems = this.#target.addItems as (items: unknown[], context: unknown) => Promise<void>;
    await addItems.call(this.#target, [...(this.#written ? [] : input), ...steps], state._context);
    state._currentTurnPersistedItemCount += done.length;
  }
}

/** For each run's context, what its tools have returned, by call id. */
const toolResults = new WeakMap<object, Map<unknown, string>>();

function onToolEnd(
  context: object,
  _agent: unknown,
  _tool: unknown,
  output: string,
  { toolCall }: { toolCall: object },
) {
  toolResults.get(context)?.set((toolCall as Fields).callId, output);
}

/** A runner may serve a whole server, so it gets one listener however many runs it has. */
export function noteToolResults(runner: Runner, { _context: context }: State): void {
  toolResults.set(context, toolResults.get(context) ?? new Map());
  runner.off("agent_tool_end", onToolEnd).on("agent_tool_end", onToolEnd);
}

/** Records the step that the SDK has not, because one of its tools ignores its signal. */
export function recordOpenStep(state: State): void {
  const { _lastProcessedResponse: response, _generatedItems: items, _currentAgent: agent } = state;
  if (!response?.functions.length || response.newItems.some((item) => items.includes(item))) return;
  const results = response.functions.map(({ toolCall: { name, callId } }) => {
    const text = toolResults.get(state._context)?.get(callId) ?? UNFINISHED;
    const output = { type: "text", text } as const;
    return new RunToolCallOutputItem(
      { type: "function_call_result", name, callId, status: "completed", output },
      agent,
      text,
    );
  });
  const mayStay = ({ type, callId }: Fields) =>
    !LOCAL_CALL.test(String(type)) || results.some(({ rawItem }) => (rawItem as Fields).callId === callId);
  // The SDK still has the old list, from which it makes another if the tool ever returns.
  state._generatedItems = [
    ...items,
    ...response.newItems.filter(({ rawItem }) => mayStay(rawItem as Fields)),
    ...results,
  ];
}
