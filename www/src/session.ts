/** The page's screens, and which of them is open. */

import { load, save } from "./saved.js";
import { isScripted, SCENARIOS, type Scenario } from "./scenarios.js";
import { type News, Screen } from "./screen.js";

/** It passes on the open screen's news as events, and fires "open" when a visitor has chosen a screen. */
export class Session extends EventTarget {
  readonly #screens = new Map<Scenario, Screen>();
  #scenario = SCENARIOS.find(({ id }) => id === load("open")) ?? SCENARIOS[0];

  get screen(): Screen {
    return this.screenOf(this.#scenario);
  }

  screenOf(scenario: Scenario): Screen {
    const tell = (news: News) => scenario === this.#scenario && this.dispatchEvent(new Event(news));
    const screen = this.#screens.get(scenario) ?? new Screen(scenario, tell);
    this.#screens.set(scenario, screen);
    return screen;
  }

  /** Opens a screen as it was left. A scripted scenario that has not been played starts at once. */
  open(scenario: Scenario): void {
    if (scenario !== this.#scenario) this.screen.stopNow("Another screen was opened");
    this.#scenario = scenario;
    save("open", scenario.id);
    if (isScripted(scenario) && this.screen.runs.length === 0) this.screen.run();
    for (const type of ["change", "open"]) this.dispatchEvent(new Event(type));
  }
}
