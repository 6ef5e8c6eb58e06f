/** The heading, the buttons that start and stop a run, the notices, and Undo. */

import { byId, setText } from "../dom.js";
import { isScripted } from "../scenarios.js";
import type { Session } from "../session.js";

export function mountControls(session: Session): () => void {
  const run = byId<HTMLButtonElement>("run");
  const stopNow = byId<HTMLButtonElement>("stop-now");
  const stopLater = byId<HTMLButtonElement>("stop-later");
  run.addEventListener("click", () => session.screen.run());
  stopNow.addEventListener("click", () => session.screen.stopNow());
  stopLater.addEventListener("click", () => session.screen.stopAfterStep());
  byId("undo").addEventListener("click", () => session.screen.undo?.act());
  byId("dismiss").addEventListener("click", () => session.screen.edit(() => {}));
  addEventListener("keydown", ({ key }) => key === "Escape" && session.screen.stopNow("Escape was pressed"));

  // A click often moves another button under the pointer, which the second half of a double click would press.
  const ignoreRepeat = (event: MouseEvent) => {
    if (event.detail > 1 && (event.target as Element).closest("button")) event.stopPropagation();
  };
  addEventListener("click", ignoreRepeat, { capture: true });
  // So would a key that is held down, as the focus moves on.
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && (event.target as Element).closest("button")) event.preventDefault();
  });

  return () => {
    const { screen } = session;
    const { scenario, runs, isRunning, problem, undo, isSaved } = screen;
    const isInvalid = !isRunning && !screen.isValid;
    setText(byId("title"), scenario.title);
    setText(byId("summary"), scenario.summary);
    byId("scripted").hidden = !isScripted(scenario);
    byId("controls").hidden = scenario.kind === "transcript";
    byId("waiting").hidden = scenario.kind === "transcript" || runs.length > 0;

    run.disabled = isRunning || isInvalid;
    run.classList.toggle("primary", runs.length === 0);
    setText(run, runs.length > 0 ? "Run again" : "Run");
    stopNow.disabled = stopLater.disabled = !isRunning;
    stopNow.classList.toggle("primary", isRunning);
    const isStopping = isRunning && runs.some((run) => run.isStopping);
    setText(stopLater, isStopping ? "Finishing this step…" : "Stop after this step");

    byId("undo-bar").hidden = !undo;
    setText(byId("undo-label"), undo?.label ?? "");
    const notices = [
      isInvalid && "The policy has an error. It is marked beside its field.",
      (scenario.kind !== "own" || !problem?.path) && problem?.text,
      !isSaved && "The browser would not store the latest changes to this screen, so a reload will lose them.",
      runs.some(({ view }) => view.storageError) && "The conversation that this tab had stored could not be read.",
    ];
    setText(byId("notice"), notices.filter(Boolean).join(" "));
  };
}
