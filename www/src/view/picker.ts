/** The list of scenarios. */

import { button, byId, h } from "../dom.js";
import { isScripted, SCENARIOS, type Scenario } from "../scenarios.js";
import type { Session } from "../session.js";

export function mountPicker(session: Session): () => void {
  const buttons = SCENARIOS.map((scenario) => {
    const element = button(scenario.title, () => session.open(scenario));
    byId(isScripted(scenario) ? "scenarios" : "yours").append(h("li", {}, element));
    return { scenario, element };
  });
  let shown: Scenario | undefined;
  return () => {
    if (shown === session.screen.scenario) return;
    shown = session.screen.scenario;
    for (const { scenario, element } of buttons) {
      element.ariaCurrent = String(scenario === shown);
      if (scenario !== shown) continue;
      // On a phone the list scrolls sideways.
      const { left, right } = element.getBoundingClientRect();
      element.closest("nav")?.scrollBy((left + right - innerWidth) / 2, 0);
    }
  };
}
