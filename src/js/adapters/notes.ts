/** What the model is told between steps, such as a warning of a loop, in requests that a framework builds anew each time. */

import { BRIDGE } from "../client/quirks.js";
import type { Role } from "../core/shapes.js";

/** Whether a model's name is one of Mistral's, which need `BRIDGE`. */
export function isMistral(model = ""): boolean {
  return /(mi[sx]|dev|code|mini|magi|pix)s?tral/i.test(model);
}

/** Keeps each note after the tool result that it followed, so that it is not forgotten after one call. */
export class Notes<M> {
  readonly #byCallId = new Map<string, string>();

  constructor(
    /** Returns the id of the tool call whose result a message carries, if it carries one. */
    private readonly callIdOf: (message: M) => string | undefined,
    private readonly makeMessage: (role: Role, text: string) => M,
  ) {}

  /** The conversation with the earlier notes in their places, and the new ones at its end. */
  addTo(conversation: readonly M[], notes: readonly string[], needsBridge: boolean): M[] {
    const toNote = (text: string | undefined, followsResult: boolean) => {
      const bridge = followsResult && needsBridge ? [this.makeMessage("agent", BRIDGE)] : [];
      return text ? [...bridge, this.makeMessage("user", text)] : [];
    };
    const [last, text] = [conversation.at(-1), notes.join("\n\n")];
    const lastId = last && this.callIdOf(last);
    if (text && lastId) this.#byCallId.set(lastId, text);
    // Some providers use the same ids in every response, so a note is placed only once, as late as it can be.
    const unplaced = new Map(this.#byCallId);
    const backwards = [...conversation].reverse().map((message) => {
      const id = this.callIdOf(message) ?? "";
      const note = unplaced.get(id);
      unplaced.delete(id);
      return [message, ...toNote(note, true)];
    });
    return [...backwards.reverse().flat(), ...toNote(lastId ? "" : text, false)] as M[];
  }
}
