/** Joins the session to the views. */

import { byId } from "./dom.js";
import { Session } from "./session.js";
import { mountControls } from "./view/controls.js";
import { mountFollow, revealProblem, revealStop } from "./view/follow.js";
import { mountModelForm } from "./view/model-form.js";
import { mountPicker } from "./view/picker.js";
import { mountPolicyPanel } from "./view/policy-panel.js";
import { mountRace } from "./view/race.js";
import { mountStage } from "./view/stage.js";
import { Transcripts } from "./view/transcripts.js";

const session = new Session();
const transcripts = new Transcripts(session);
const views = [
  () => transcripts.draw(),
  mountPicker(session),
  mountControls(session),
  mountModelForm(session),
  mountPolicyPanel(session),
  mountRace(session),
  mountStage(session, transcripts),
  mountFollow(session),
];

let frame: number | undefined;

function draw(): void {
  if (frame !== undefined) cancelAnimationFrame(frame);
  frame = undefined;
  const focused = document.activeElement?.closest("#controls, #stop, #undo-bar") && document.activeElement;
  for (const view of views) view();
  // The button that had the keyboard's focus may just have gone.
  if (focused && (!focused.checkVisibility() || focused.matches(":disabled"))) focusOnStage();
}

/** Puts the focus on Stop during a run, and otherwise just before the ways to go on. */
function focusOnStage(): void {
  const id = session.screen.isRunning ? "stop-now" : byId("stop").hidden ? "title" : "stop";
  byId(id).focus({ preventScroll: true });
}

session.addEventListener("change", draw);
// Tokens can come much faster than a screen shows them.
session.addEventListener("progress", () => {
  frame ??= requestAnimationFrame(draw);
});
session.addEventListener("stop", () => {
  // The focus waits on the title while there is no card, and a reload leaves it nowhere.
  if (document.activeElement?.matches("body, #title") && !byId("stop").hidden) focusOnStage();
  revealStop();
});
session.addEventListener("problem", revealProblem);
session.addEventListener("open", () => {
  focusOnStage();
  revealStop();
});
// A conversation is saved at every step anyway. Stopping it keeps the half-written reply too, and counts its tokens.
for (const type of ["beforeunload", "pagehide"]) {
  addEventListener(type, () => session.screen.stopNow("The page was reloaded or left"));
}

history.scrollRestoration = "manual";
draw();
