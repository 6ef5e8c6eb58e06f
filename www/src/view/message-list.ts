/** A list of messages that touches only the rows that changed, so a screen reader hears each message once. */

import type { Message, Stop } from "haltwise";
import { count, h } from "../dom.js";
import { messageView } from "./message.js";

type Row = { message: Message; evidence: string; element: HTMLElement };

export class MessageList {
  readonly #container: HTMLElement;
  readonly #omitted = h("p", { class: "hint omitted" });
  #rows = new Map<number, Row>();

  constructor(container: HTMLElement) {
    this.#container = container;
    container.append(this.#omitted);
  }

  /** Shows `messages` from `start` up to `end`, and says how many of `total` that leaves out. */
  show(
    messages: readonly Message[],
    { start, end, total }: Record<"start" | "end" | "total", number>,
    stop?: Stop | null,
  ): void {
    const rows = new Map<number, Row>();
    for (const [offset, message] of messages.slice(start, end).entries()) {
      const index = start + offset;
      const causes = stop?.causes.filter(({ messageIndex }) => messageIndex === index) ?? [];
      const evidence = JSON.stringify(causes);
      const old = this.#rows.get(index);
      const isSame = old?.message === message && old.evidence === evidence;
      rows.set(index, isSame ? old : { message, evidence, element: messageView(message, index, causes) });
    }
    for (const [index, row] of this.#rows) if (rows.get(index) !== row) row.element.remove();
    let previous: Element = this.#omitted;
    for (const { element } of rows.values()) {
      if (!element.isConnected) previous.after(element);
      previous = element;
    }
    this.#rows = rows;
    this.#omitted.hidden = total === rows.size;
    this.#omitted.textContent = `${count(total - rows.size, "more message")} not shown`;
    this.#container.hidden = rows.size === 0;
  }
}
