/** One message of the conversation, with the evidence of a stop marked in it. */

import type { Cause, Message } from "haltwise";
import { type Child, h } from "../dom.js";
import { inWords, LEAVES } from "../policy/catalogue.js";

const MAX_SHOWN = 4000;

export function messageView(message: Message, index: number, causes: Cause[]): HTMLElement {
  const { type = "text", source, role = source === "user" ? "user" : "agent", partial } = message;
  const show = (value: unknown) => marked(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), causes);
  const line = (kind: string, label: string, ...parts: Child[]) =>
    h("p", { class: `line ${kind}` }, h("span", { class: "label" }, label), " ", h("code", {}, ...parts));
  const { content, calls = [], results = [], completion, target } = message;

  const body = h(
    "div",
    { class: "body" },
    content && h("p", { class: "text" }, ...show(content)),
    type === "text" && !content?.trim() && h("p", { class: "hint" }, "A blank message"),
    ...calls.map((call) => line("call", "Calls", ...show(call.name), "(", ...show(call.arguments), ")")),
    ...results.map(({ isError, content }) =>
      line(isError ? "fault" : "", isError ? "Error" : "Result", ...show(content)),
    ),
    completion && line("signal", completion.success === false ? "Failed" : "Done", ...show(describe(completion))),
    target && line("signal", "Handoff", target),
    partial && h("p", { class: "tag cut" }, "Cut short"),
    ...causes.map(({ condition }) =>
      h("p", { class: "tag" }, LEAVES.has(condition) ? `${inWords(condition)} fired here` : "Stopped here"),
    ),
  );
  const isSequel = type === "tool-result" || type === "completion";
  const classes = [
    "message",
    role,
    type === "reasoning" && type,
    isSequel && "sequel",
    causes.length > 0 && "evidence",
  ];
  const speaker = h("p", { class: "source" }, h("span", { class: isSequel && "visually-hidden" }, source));
  return h("div", { class: classes.filter(Boolean).join(" "), id: `message-${index}`, tabindex: "-1" }, speaker, body);
}

export function draftView({ source, text }: Record<"source" | "text", string>, reasoning = ""): HTMLElement {
  const body = h(
    "div",
    { class: "body" },
    reasoning && h("p", { class: "hint" }, reasoning),
    h("p", { class: "text" }, text),
  );
  return h("div", { class: "message agent draft" }, h("p", { class: "source" }, source), body);
}

function describe({ agentId, outputSummary, nextAgent }: NonNullable<Message["completion"]>): string {
  return `${agentId} declared${outputSummary ? ` “${outputSummary}”` : ""}${nextAgent ? `, next is ${nextAgent}` : ""}`;
}

/** The text with a cause's excerpt marked. A long one is shortened, around the mark if it has one. */
function marked(text: string, causes: Cause[]): Child[] {
  for (const { condition, excerpt } of causes) {
    if (!excerpt) continue;
    // A marker is the end of its reply, and may have been mentioned before that.
    const at = condition === "marker" ? text.lastIndexOf(excerpt) : text.indexOf(excerpt);
    if (at < 0) continue;
    const before = at > MAX_SHOWN ? `…${text.slice(at - MAX_SHOWN, at)}` : text.slice(0, at);
    return [before, h("mark", {}, excerpt), ...marked(text.slice(at + excerpt.length), [])];
  }
  const hidden = text.length - MAX_SHOWN;
  return hidden > 0
    ? [text.slice(0, MAX_SHOWN), h("span", { class: "hint" }, `… and ${hidden} more characters`)]
    : [text];
}
