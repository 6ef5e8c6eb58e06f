/** The stop: its outcome, every cause, and a way to the evidence. */

import type { Cause, Outcome, Stop } from "haltwise";
import { plainReason } from "../advice.js";
import { button, type Child, h } from "../dom.js";
import { inWords } from "../policy/catalogue.js";

const MEANINGS: Record<Outcome, string> = {
  completed: "The policy says the work is done.",
  limit: "A budget ran out.",
  stuck: "The run was making no progress.",
  failed: "The work was not declared a success.",
  cancelled: "It was stopped from outside.",
  handoff: "The run waits for someone else.",
  error: "Something went wrong.",
};

/** Causes from outside the policy. */
const ORIGINS: Partial<Record<Cause["condition"], string>> = { cancel: "You", end: "Run" };

export function stopView(
  stop: Stop,
  heading: string,
  notes: (string | false | undefined)[],
  actions: Child[] = [],
): Child[] {
  return [
    h("p", { class: "eyebrow" }, heading),
    h("div", { class: "verdict" }, h("h3", {}, inWords(stop.outcome)), h("p", {}, MEANINGS[stop.outcome])),
    h("ul", { class: "causes" }, ...stop.causes.map(causeView)),
    ...notes.map((note) => note && h("p", { class: "note" }, note)),
    actions.length > 0 && h("div", { class: "actions" }, ...actions),
  ];
}

function causeView(cause: Cause): HTMLElement {
  const { condition, messageIndex } = cause;
  const goToEvidence = () => document.getElementById(`message-${messageIndex}`)?.focus();
  return h(
    "li",
    {},
    h("span", { class: "condition" }, ORIGINS[condition] ?? inWords(condition)),
    h("span", { class: "reason" }, plainReason(cause)),
    messageIndex !== undefined && button("Show the message", goToEvidence, { class: "link" }),
  );
}
