/** The policy's editor, its meters, the team's options, and the policy as code or JSON. */

import { type Status, TerminationCondition } from "haltwise";
import { priceExample } from "../advice.js";
import { byId, fill, h, setText } from "../dom.js";
import type { Field } from "../policy/catalogue.js";
import { toCode } from "../policy/code.js";
import { drawEditor, type Edit } from "../policy/editor.js";
import { showStatus } from "../policy/meters.js";
import { optionField } from "../policy/option.js";
import type { Problem } from "../problem.js";
import { resumeCopy } from "../run/ways-on.js";
import type { Setup } from "../scenarios.js";
import type { Screen } from "../screen.js";
import type { Session } from "../session.js";
import { showProblems } from "./field.js";

const CLOCK_MS = 100;
const TEAM_OPTIONS = ["wrapUp", "requireCompletion"] as const;
const OPTIONS = [...TEAM_OPTIONS, "verify", "needsApproval"] as const;
const BUDGET: Field = {
  key: "budget",
  label: "Tokens for all runs",
  description: "The input and output tokens that the runs may spend between them.",
  kind: "number",
  isRequired: true,
};
const FORMATS: Record<string, (setup: Setup) => string> = {
  code: (setup) =>
    toCode(
      setup.policy,
      TEAM_OPTIONS.filter((option) => setup[option]),
    ),
  json: ({ policy }) => `${JSON.stringify(TerminationCondition.fromJSON(policy), null, 2)}\n`,
};

export function mountPolicyPanel(session: Session): () => void {
  const editor = byId("editor");
  const fields = byId<HTMLFieldSetElement>("policy-fields");
  let drawn: Setup | undefined;
  let clock: number | undefined;

  const edit: Edit = (change, loss) => {
    forgetCopy();
    session.screen.edit(change, loss);
  };
  const drawMeters = () => showStatus(editor.firstElementChild as Element, statusOf(session.screen));

  for (const option of OPTIONS) {
    const box = byId<HTMLInputElement>(option);
    box.addEventListener("change", () => edit(() => Object.assign(session.screen.setup, { [option]: box.checked })));
  }
  for (const [name, format] of Object.entries(FORMATS)) {
    byId(`copy-${name}`).addEventListener("click", () => copy(format(session.screen.setup)));
  }
  byId("reset").addEventListener("click", () => {
    session.screen.resetPolicy();
    editor.querySelector<HTMLElement>(".node")?.focus();
  });

  return () => {
    const { screen } = session;
    const { setup, scenario, isRunning } = screen;
    if (drawn !== setup) {
      drawn = setup;
      drawEditor(editor, setup.policy, edit);
      fill(byId("budget"), h("strong", {}, "Shared budget"), optionField(BUDGET, setup, "", edit));
      forgetCopy();
    }
    const problems = isRunning ? [] : screen.problems;
    showProblems(fields, problems.map(withPriceAdvice(setup)));
    for (const name of Object.keys(FORMATS)) byId<HTMLButtonElement>(`copy-${name}`).disabled = problems.length > 0;
    for (const option of OPTIONS) {
      const box = byId<HTMLInputElement>(option);
      box.checked = setup[option] ?? false;
      (box.parentElement as HTMLElement).hidden = !(option in scenario.setup) && !isTeamOption(option);
    }
    byId("team-options").hidden = scenario.kind !== "team" && scenario.kind !== "own";
    byId("budget").hidden = scenario.kind !== "race";
    byId("reset").hidden = isRunning || !screen.isPolicyEdited;
    fields.disabled = isRunning;

    drawMeters();
    // Time passes with no event to say so.
    clearInterval(clock);
    if (isRunning) clock = setInterval(drawMeters, CLOCK_MS);
  };
}

function isTeamOption(option: string): boolean {
  return TEAM_OPTIONS.some((name) => name === option);
}

/** The engine names the key at fault, and an example shows what the whole field should look like. */
function withPriceAdvice({ connection }: Setup): (problem: Problem) => Problem {
  return ({ path, text }) => {
    const key = /\bprices\.?(.*)/.exec(path)?.[1];
    if (key === undefined) return { path, text };
    return {
      path,
      text: `${key && `"${key}": `}${text}. Write it as ${priceExample(connection?.model ?? "scripted")}`,
    };
  };
}

/** The run's figures against the limits as they are now. They are zero if it would start afresh under this policy. */
function statusOf(screen: Screen): Status | undefined {
  const { scenario, isRunning } = screen;
  const [{ policy }, [run]] = [screen.setup, screen.runs];
  if (scenario.kind === "transcript" || scenario.kind === "race" || !(isRunning || screen.isValid)) return undefined;
  if (run && JSON.stringify(run.saved.setup.policy) === JSON.stringify(policy)) return run.status;
  const monitor = (run && resumeCopy(policy, run)) ?? TerminationCondition.fromJSON(policy).start({ clock: () => 0 });
  monitor.end();
  return monitor.status();
}

/** Shows the text too, since a page on plain HTTP has no clipboard. */
async function copy(text: string): Promise<void> {
  const shown = byId("copied-text");
  shown.textContent = text;
  shown.hidden = false;
  try {
    await navigator.clipboard.writeText(text);
    setText(byId("copied"), "Copied.");
  } catch {
    getSelection()?.selectAllChildren(shown);
    setText(byId("copied"), "Selected below.");
  }
}

function forgetCopy(): void {
  byId("copied-text").hidden = true;
  setText(byId("copied"), "");
}
