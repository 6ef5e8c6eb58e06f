/** A small team for a conversation, and a storage to save it in. */

import { MaxStepTermination, TextMessageTermination } from "haltwise";
import { calling, chatAgent, teamOf, tool } from "./team.js";

/** A clerk who calls `find` or `refund` if the question says so, and then a writer. It reads only the conversation. */
export function shop({ steps = 5, also, execute, ...members } = {}) {
  const find = tool("find", execute);
  const refund = { ...tool("refund", execute), needsApproval: true };
  const script = ({ messages }) => {
    const { source, content } = messages.at(-1);
    if (source !== "user") return "Noted.";
    return /^Refund/.test(content) ? calling("refund") : /^Find/.test(content) ? calling("find") : "Noted.";
  };
  const { clerk = chatAgent("clerk", script, { tools: [find, refund] }) } = members;
  const { writer = chatAgent("writer", ["Here you are."]) } = members;
  const policy = new TextMessageTermination({ source: writer.name }).or(new MaxStepTermination(steps));
  return { team: teamOf([clerk, writer], also ? policy.or(also) : policy), clerk, writer, find, refund };
}

/** A storage of one item. `writes` has every text that was written to it. */
export function storageWith(text = null) {
  return {
    text,
    writes: [],
    isFull: false,
    getItem() {
      return this.text;
    },
    setItem(_, next) {
      if (this.isFull) throw new DOMException("The quota has been exceeded", "QuotaExceededError");
      this.writes.push(next);
      this.text = next;
    },
    removeItem() {
      this.text = null;
    },
  };
}

/** Resolves once a conversation's snapshot passes a test. */
export function until(chat, isThere) {
  return new Promise((resolve) => {
    const look = () => {
      if (!isThere(chat.getSnapshot())) return;
      unsubscribe();
      resolve();
    };
    const unsubscribe = chat.subscribe(look);
    look();
  });
}
