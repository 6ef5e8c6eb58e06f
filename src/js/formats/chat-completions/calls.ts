/** Tool calls, put together from fragments whose `id` and `index` each provider fills in differently. */

import { isObject } from "../../core/arguments.js";
import { parseJson, toText } from "../../core/stringify.js";
import { objectOrEmpty } from "../fields.js";

/** A tool call, or as much of it as has streamed. `signature` is Gemini's, which must be sent back with the call. */
export type StreamedToolCall = { id: string; name: string; arguments: string; signature?: unknown };

/** Collects the fragments of one response's tool calls. */
export class CallAssembly {
  readonly all: StreamedToolCall[] = [];
  readonly #byId = new Map<string, StreamedToolCall>();
  readonly #byIndex = new Map<unknown, StreamedToolCall>();

  /** Returns the text that the fragment adds. */
  add(fragment: Record<string, unknown>): string {
    const fields = objectOrEmpty(fragment.function ?? fragment.custom);
    const id = toText(fragment.id ?? "");
    const name = toText(fields.name ?? "");
    const text = toText(fields.arguments ?? fields.input ?? "");
    const index = fragment.index ?? undefined;
    if (!id && !name && !text && !fragment.extra_content) return "";

    let call = this.#continued(id, index, name, text);
    if (!call) {
      call = { id: "", name: "", arguments: "" };
      this.all.push(call);
    }
    if (id) this.#byId.set(id, call);
    if (index !== undefined) this.#byIndex.set(index, call);
    const added = (name === call.name ? "" : name) + text;
    call.id ||= id;
    call.name = name || call.name;
    call.arguments += text;
    if (fragment.extra_content) call.signature = fragment.extra_content;
    return added;
  }

  /** The calls, each with an id of its own. Of a truncated response, only those whose arguments are whole. */
  result(partial: boolean): StreamedToolCall[] {
    const ids = new Set<string>();
    return this.all
      .filter((call) => !partial || isWhole(call.arguments))
      .map((call) => {
        const id = call.id && !ids.has(call.id) ? call.id : inventedId();
        ids.add(id);
        return { ...call, id, arguments: call.arguments.trim() ? call.arguments : "{}" };
      });
  }

  /** The call that a fragment extends, unless it opens a new one. */
  #continued(id: string, index: unknown, name: string, text: string): StreamedToolCall | undefined {
    const atIndex = this.#byIndex.get(index);
    if (name && index !== undefined && !atIndex) return undefined;
    const latest = atIndex ?? this.all.at(-1);
    const call = !id || !latest?.id || latest.id === id ? latest : this.#byId.get(id);
    // With no new id or index to go by, a name after whole arguments is the only sign of the next call.
    const startsAgain = call && name && (name !== call.name || text.startsWith("{")) && isWhole(call.arguments);
    return startsAgain ? undefined : call;
  }
}

/** An id for a call, by default a random one. Mistral takes only nine letters or digits. */
export function inventedId(serial = Math.floor(Math.random() * 36 ** 8)): string {
  return `c${serial.toString(36).padStart(8, "0")}`;
}

/** Whether arguments are a JSON object from start to end. */
export function isWhole(text: string): boolean {
  return text.trimEnd().endsWith("}") && isObject(parseJson(text));
}
