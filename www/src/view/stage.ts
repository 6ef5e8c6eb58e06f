/** The middle of the page: the conversation and the stop. */

import type { Message, Stop } from "haltwise";
import { plainReason } from "../advice.js";
import { button, byId, type Child, fill, h, setText } from "../dom.js";
import type { Replayed } from "../run/replay.js";
import type { Session } from "../session.js";
import { type Ending, endingOf } from "./ending.js";
import { draftView } from "./message.js";
import { MessageList } from "./message-list.js";
import { stopView } from "./stop.js";
import type { Transcripts } from "./transcripts.js";

const MOST_BEFORE = 200;
const MOST_AFTER = 20;

export function mountStage(session: Session, transcripts: Transcripts): () => void {
  const before = new MessageList(byId("messages"));
  const after = new MessageList(byId("unspent"));
  const card = byId("stop");
  let drawnCard: string | undefined;

  function messagesOnStage(): readonly Message[] {
    const { scenario, setup, runs } = session.screen;
    if (scenario.kind === "transcript") return transcripts.messages;
    if (scenario.kind === "race") return [];
    return runs[0]?.view.messages ?? (scenario.kind === "own" ? [] : [{ source: "user", content: setup.task }]);
  }

  function drawMessages(messages: readonly Message[], cut = messages.length, stop?: Stop | null): void {
    before.show(messages, { start: Math.max(0, cut - MOST_BEFORE), end: cut, total: cut }, stop);
    after.show(messages, { start: cut, end: cut + MOST_AFTER, total: messages.length - cut });
  }

  function actionsFor({ needsPrice }: Ending): Child[] {
    const { screen } = session;
    const { variation, setup } = screen.scenario;
    // The card outlives an edit that changes none of its words, so each button looks its way up when it is pressed.
    const goOn = (index: number) => screen.ways?.[index] && screen.goOn(screen.ways[index]);
    const editPrices = () => document.querySelector<HTMLElement>('input:has(~ [data-path$="prices"])')?.focus();
    const vary = () => screen.run(structuredClone({ ...setup, ...variation?.change }));
    return [
      ...(screen.ways ?? []).map(({ label }, index) => button(label, () => goOn(index))),
      needsPrice && button("Edit Prices", editPrices),
      variation && !screen.isPolicyEdited && button(`Try this: ${variation.label}`, vary, { class: "link" }),
    ].filter(Boolean);
  }

  return () => {
    const { scenario, runs, ways, isPolicyEdited } = session.screen;
    const replayed = scenario.kind === "transcript" ? transcripts.replayed : undefined;
    const ending = endingOf(session.screen);
    const stop = replayed?.stop ?? ending?.stop;
    const run = scenario.kind === "race" ? undefined : runs[0];

    drawMessages(messagesOnStage(), replayed?.cut, stop);
    const draft = run?.view.draft ?? (run?.call && { source: run.call.source, text: "" });
    fill(byId("draft"), draft && draftView(draft, run?.call?.reasoning));
    document.body.dataset.outcome = stop?.outcome ?? "";
    card.hidden = !ending && !replayed;

    // Drawing the same card again would take the focus, or a click, from its buttons.
    const content = JSON.stringify([scenario.id, ending, replayed, ways?.map(({ label }) => label), isPolicyEdited]);
    if (content === drawnCard) return;
    drawnCard = content;
    if (ending) fill(card, ...stopView(ending.stop, ending.heading, ending.notes, actionsFor(ending)));
    else fill(card, ...(replayed ? replayedView(replayed) : []));
    const reasons = stop?.causes.map(plainReason).join("; ");
    setText(byId("announcer"), stop ? `Stopped: ${stop.outcome}. ${reasons}` : (replayed?.verdict ?? ""));
  };
}

function replayedView({ stop, verdict, heading, notes }: Replayed): Child[] {
  if (stop) return stopView(stop, heading, notes);
  const paragraphs = notes.map((note) => note && h("p", { class: "note" }, note));
  return [h("p", { class: "eyebrow" }, heading), h("h3", {}, verdict), ...paragraphs];
}
