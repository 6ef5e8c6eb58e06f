/**
 * The SDK writes a run's steps to its session only when the run finishes. After a stop they are written here, or the
 * next turn would not know what its tools had done.
 */

import type { AgentInputItem, Session } from "@openai/agents";
import { UNFINISHED } from "../../call/wording.js";
import type { Fields } from "../../formats/fields.js";
import { LOCAL_CALL, type State } from "./follower.js";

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

  /** `input` is written first, unless the SDK has got to that. `results` are by call id, for a step that is still open. */
  async save(state: State, input: AgentInputItem[], results: Map<string, string>): Promise<void> {
    const unsaved = state._generatedItems.slice(state._currentTurnPersistedItemCount);
    // An answer after the last result has not passed the output guardrails.
    const done = unsaved.slice(
      0,
      unsaved.findLastIndex(({ type }) => type.endsWith("output_item") && !type.startsWith("message")) + 1,
    );
    const items = [
      ...done.flatMap(({ type, rawItem }) => (type === "tool_approval_item" ? [] : rawItem)),
      ...openStep(state, results),
    ];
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

/** The step that the SDK has not recorded, because one of its tools ignores its signal. */
function openStep({ _lastProcessedResponse: response, _generatedItems: items }: State, results: Map<string, string>) {
  if (!response?.functions.length || response.newItems.some((item) => items.includes(item))) return [];
  const said = response.newItems.map(({ rawItem }) => rawItem as Fields);
  const answers = response.functions.map(({ toolCall: { name, callId } }) => {
    const output = { type: "text", text: results.get(callId) ?? UNFINISHED };
    return { type: "function_call_result", name, callId, status: "completed", output };
  });
  const isAnswered = ({ callId }: Fields) => answers.some((answer) => answer.callId === callId);
  return [...said.filter((item) => !LOCAL_CALL.test(String(item.type)) || isAnswered(item)), ...answers];
}
