/** The race: a bar of what the shared budget has spent, held and free, and a row for each run. */

import { byId, fill, h, setText } from "../dom.js";
import { inWords } from "../policy/catalogue.js";
import { readAccount } from "../run/budget.js";
import type { Run } from "../run/run.js";
import type { Session } from "../session.js";

const POLL_MS = 100;

export function mountRace(session: Session): () => void {
  let isReading = false;
  let isStale = false;

  /** Reads the account for as long as it may change. Holds that a reload left behind expire with no event. */
  async function drawBudget(): Promise<void> {
    isStale = true;
    if (isReading) return;
    isReading = true;
    while (isStale && session.screen.scenario.kind === "race") {
      isStale = false;
      const { accountId, setup, isValid } = session.screen;
      if (!isValid) break;
      const { spent, held, free } = await readAccount(accountId, Number(setup.budget));
      for (const [id, tokens] of Object.entries({ spent, held, free })) setText(byId(id), tokens.toLocaleString("en"));
      for (const [id, tokens] of Object.entries({ spent, held })) {
        byId(`${id}-bar`).style.width = `${(100 * tokens) / (spent + held + free || 1)}%`;
      }
      isStale ||= held > 0;
      if (held > 0) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    isReading = false;
  }

  return () => {
    const { scenario, runs } = session.screen;
    byId("race").hidden = scenario.kind !== "race";
    if (scenario.kind !== "race") return;
    fill(byId("lanes"), ...runs.map(laneView));
    void drawBudget();
  };
}

function laneView({ view, saved, isRunning, call }: Run): HTMLElement {
  const { messages, draft, stop } = view;
  const state = isRunning ? (call ? "calling" : "waiting") : (stop?.outcome ?? "waiting");
  const reply = messages.findLast(({ source }) => source !== "user")?.content;
  const isRefused = !isRunning && stop?.causes.some(({ condition }) => condition === "budget");
  const words = draft?.text || reply || (isRefused ? "The budget refused its call." : "");
  return h(
    "li",
    { class: "lane", "data-state": state },
    h("span", { class: "source" }, saved.setup.agents[0]?.name),
    h("span", { class: "words" }, words),
    h("span", { class: "state" }, inWords(state)),
  );
}
