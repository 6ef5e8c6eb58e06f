/** What the model is told between steps, such as a warning of a loop, in requests that a framework builds anew each time. */

import type { Role } from "../core/shapes.js";

/** For a model that wants the assistant to speak between a tool's result and the user, as Mistral's do. */
const BRIDGE = "I have the results.";

export function isMistral(model = ""): boolean {
  return /(mi[sx]|dev|code|mini|magi|pix)s?tral/i.test(model);
}

/** Keeps each note after the tool result that it followed, so that it is not forgotten after one call. */
export class Notes<M> {
  readonly #byCallId = new Map<string, string>();

  constructor(
    /** The id of the tool call that a message answers, if it answers one. */
    private readonly answers: (message: M) => string | undefined,
    private readonly say: (role: Role, text: string) => M,
  ) {}

  /** The conversation with the earlier notes in their places, and the new ones at its end. */
  addTo(conversation: readonly M[], notes: readonly string[], needsBridge: boolean): M[] {
    const spoken = (text: string | undefined, followsResult: boolean) => {
      const bridge = followsResult && needsBridge ? [this.say("agent", BRIDGE)] : [];
      return text ? [...bridge, this.say("user", text)] : [];
    };
    const [last, text] = [conversation.at(-1), notes.join("\n\n")];
    const lastId = last && this.answers(last);
    if (text && lastId) this.#byCallId.set(lastId, text);
    // Some providers use the same ids in every response, so a note is placed only once, as late as it can be.
    const unplaced = new Map(this.#byCallId);
    const backwards = [...conversation].reverse().map((message) => {
      const id = this.answers(message) ?? "";
      const note = unplaced.get(id);
      unplaced.delete(id);
      return [message, ...spoken(note, true)];
    });
    return [...backwards.reverse().flat(), ...spoken(lastId ? "" : text, false)] as M[];
  }
}
