/** Keeps the end of a growing conversation in view, unless the visitor has scrolled up to read. */

import { byId } from "../dom.js";
import type { Session } from "../session.js";

export function mountFollow(session: Session): () => void {
  const end = byId("end");
  let wasRunning = false;
  let isFollowing = true;
  let scrolledTo = 0;

  return () => {
    const { isRunning, scenario } = session.screen;
    const hasStarted = !wasRunning;
    wasRunning = isRunning;
    // A race is read from its bar, at the top.
    if (!isRunning || scenario.kind === "race") return;
    if (hasStarted) isFollowing = true;
    else if (scrollY !== scrolledTo) {
      const { bottom } = end.getBoundingClientRect();
      isFollowing = bottom > 0 && bottom < innerHeight + 80;
    }
    if (isFollowing) end.scrollIntoView({ block: "nearest" });
    scrolledTo = scrollY;
  };
}

/** Brings the stop into view, with as much of the conversation above it as fits. */
export function revealStop(): void {
  const card = byId("stop");
  if (!card.hidden) card.scrollIntoView({ block: card.getBoundingClientRect().top < 0 ? "end" : "nearest" });
}

/** Whether the stop is on screen, in a layout where scrolling to it would not take the editor away. */
export function isStopBesidePolicy(): boolean {
  const { top, bottom, right } = byId("stop").getBoundingClientRect();
  return bottom > 0 && top < innerHeight && right < byId("editor").getBoundingClientRect().left;
}

/** Brings into view why a run did not start, or a file was not read. */
export function revealProblem(): void {
  document.querySelector("main .error:not(:empty)")?.scrollIntoView({ block: "center" });
}
