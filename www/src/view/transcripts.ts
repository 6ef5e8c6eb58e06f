/** Takes transcripts, dropped anywhere on the page or chosen, and replays the policy over them. */

import type { Message } from "haltwise";
import type { Run } from "haltwise/replay";
import { byId, fill, h, setText } from "../dom.js";
import { problemOf } from "../problem.js";
import type { Replayed } from "../run/replay.js";
import { sampleTranscript } from "../sample-transcript.js";
import { load, save } from "../saved.js";
import { SCENARIOS, type Scenario } from "../scenarios.js";
import type { Session } from "../session.js";
import { isStopBesidePolicy, revealStop } from "./follow.js";

const SCENARIO = SCENARIOS.find(({ kind }) => kind === "transcript") as Scenario;
/** Browsers store about five million characters for a tab, and the other screens need their share. */
const MAX_STORED_CHARACTERS = 2_000_000;

/** The files' names are stored apart from their runs, so that the page can say which files it could not keep. */
type Choice = { files: string[]; shown: number };

export class Transcripts {
  readonly #session: Session;
  #choice = load<Choice>("files");
  #runs = load<Run[]>("recorded-runs") ?? [];
  #isStored = true;
  #replayer: typeof import("../run/replay.js") | undefined;
  /** The last replay, under the last policy that was valid. */
  #replay: { policy: string; of: Run[]; runs: Replayed[] } | undefined;

  constructor(session: Session) {
    this.#session = session;
    const input = byId<HTMLInputElement>("file");
    const list = byId<HTMLSelectElement>("recorded-run");
    byId("choose-file").addEventListener("click", () => input.click());
    byId("sample").addEventListener("click", () => this.#open([sampleTranscript()]));
    input.addEventListener("change", () => {
      const files = [...(input.files ?? [])];
      input.value = "";
      void this.#open(files);
    });
    list.addEventListener("change", () =>
      this.#choose({ files: this.#choice?.files ?? [], shown: list.selectedIndex }),
    );
    addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
    addEventListener("drop", (event) => {
      const files = [...(event.dataTransfer?.files ?? [])];
      if (files.length > 0) event.preventDefault();
      void this.#open(files);
    });
    if (this.#runs.length > 0) {
      void this.#loadReplayer().then(() => ["change", "stop"].map((type) => session.dispatchEvent(new Event(type))));
    }
  }

  /** The messages of the run that is shown. */
  get messages(): Message[] {
    return this.#runs[this.#choice?.shown ?? 0]?.messages ?? [];
  }

  /** What the policy does to that run. */
  get replayed(): Replayed | undefined {
    return this.#replay?.of === this.#runs ? this.#replay.runs[this.#choice?.shown ?? 0] : undefined;
  }

  draw(): void {
    const { screen } = this.#session;
    const { scenario, setup } = screen;
    byId("transcript").hidden = scenario !== SCENARIO;
    if (scenario !== SCENARIO) return;
    const names = this.#choice?.files.join(", ");
    const hasRuns = this.#runs.length > 0;
    const lost = names && !hasRuns && `The reload could not keep ${names}. Choose it again.`;
    const unstored = !this.#isStored && "The browser cannot store this much, so choose it again after a reload.";
    byId("recorded-runs").hidden = this.#runs.length < 2;
    setText(byId("file-name"), (hasRuns && names) || "Drop transcripts anywhere on this page");
    setText(byId("file-notice"), lost || unstored || "");

    // An edit moves the cut, and the page follows once the other views have drawn it.
    if (this.replayed && isStopBesidePolicy()) queueMicrotask(revealStop);
    // A field is invalid for a moment as it is retyped, and the cut stays where it was.
    const policy = JSON.stringify(setup.policy);
    if (!hasRuns || !screen.isValid || (this.#replay?.policy === policy && this.#replay.of === this.#runs)) return;
    this.#replayAll(policy);
  }

  #replayAll(policy: string): void {
    const { screen } = this.#session;
    if (!this.#replayer) return;
    try {
      const { runs, totals } = this.#replayer.replayAll(screen.setup.policy, this.#runs);
      this.#replay = { policy, of: this.#runs, runs };
      const label = ({ id }: Run, index: number) => `${id}: ${runs[index]?.verdict.toLowerCase()}`;
      const list = byId<HTMLSelectElement>("recorded-run");
      list.replaceChildren();
      for (const [index, run] of this.#runs.entries()) list.add(h("option", { value: run.id }, label(run, index)));
      list.selectedIndex = this.#choice?.shown ?? 0;
      fill(byId("totals"), ...totals.map((line) => h("li", {}, line)));
    } catch (error) {
      screen.problem = problemOf(error);
    }
  }

  async #loadReplayer() {
    this.#replayer ??= await import("../run/replay.js");
    return this.#replayer;
  }

  /** A file that cannot be read is named and left out. If none can be, the page stays as it is. */
  async #open(files: File[]): Promise<void> {
    const session = this.#session;
    const from = session.screen;
    const read: { name: string; runs: Run[] }[] = [];
    const faults: string[] = [];
    for (const file of files) {
      try {
        const runs = await (await this.#loadReplayer()).runsIn(file);
        if (runs.length === 0) throw new Error(`${file.name}: it holds no runs`);
        read.push({ name: file.name, runs });
      } catch (error) {
        faults.push((error as Error).message);
      }
    }

    if (read.length > 0) {
      const screen = session.screenOf(SCENARIO);
      // The policy that the file was dropped on comes along, unless that would replace edits.
      const takesPolicy = !screen.isPolicyEdited && from.isValid;
      if (takesPolicy) screen.usePolicy(structuredClone(from.setup.policy));
      this.#runs = read.flatMap(({ runs }) => runs);
      const fits = JSON.stringify(this.#runs).length <= MAX_STORED_CHARACTERS;
      this.#isStored = fits && save("recorded-runs", this.#runs);
      if (!this.#isStored) save("recorded-runs", []);
      screen.problem = undefined;
      this.#choose({ files: read.map(({ name }) => name), shown: 0 });
      // The visitor may have moved on while a large file was read.
      if (session.screen === from) session.open(SCENARIO);
      revealStop();
    }
    if (faults.length > 0) {
      const rest = read.length > 0 ? " The figures are for the other files." : "";
      session.screen.showProblem({ path: "", text: `${faults.join(". ")}.${rest}` });
    }
  }

  #choose(choice: Choice): void {
    this.#choice = choice;
    save("files", choice);
    this.#session.dispatchEvent(new Event("change"));
  }
}
