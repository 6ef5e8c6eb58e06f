/** One screen's state, and all that a visitor can do to it. The views only read it. */

import { type PolicyNode, problemsIn } from "./policy/tree.js";
import { type Problem, problemOf } from "./problem.js";
import { type Connection, connect, withoutSecrets } from "./providers.js";
import { newAccountId } from "./run/budget.js";
import { Run, type SavedRun } from "./run/run.js";
import { scriptedModel } from "./run/scripted-model.js";
import { type Way, waysOn } from "./run/ways-on.js";
import { load, save } from "./saved.js";
import type { Scenario, Setup } from "./scenarios.js";

/**
 * "change" follows what a visitor does, and "progress" each piece of a run. "stop" follows the end of a run, and
 * "problem" a run that could not start.
 */
export type News = "change" | "progress" | "stop" | "problem";

type State = {
  setup: Setup;
  /** One run, or one for each agent of a race. */
  runs: SavedRun[];
  /** The account that a race is paid from. */
  accountId?: string;
};

export class Screen {
  readonly scenario: Scenario;
  runs: Run[] = [];
  /** How the stopped runs can go on under the setup as it is now. It is undefined until that is known. */
  ways: Way[] | undefined;
  /** Why the last run could not start, or a file could not be read. */
  problem: Problem | undefined;
  /** The last change that threw something away, until another change follows it. */
  undo: { label: string; act(): void } | undefined;
  isSaved = true;
  readonly #tell: (news: News) => void;
  #state: State;
  /** Counts the times that `ways` went out of date. */
  #revision = 0;

  constructor(scenario: Scenario, tell: (news: News) => void) {
    this.scenario = scenario;
    this.#tell = tell;
    const fresh = { setup: structuredClone(scenario.setup), runs: [] };
    this.#state = load<State>(scenario.id) ?? fresh;
    try {
      this.#restore();
    } catch {
      // Another version of this page stored it.
      this.#state = fresh;
      this.problem = { path: "", text: "What this tab had stored for this screen could not be read." };
    }
    void this.#findWays().then(() => tell("stop"));
  }

  get setup(): Setup {
    return this.#state.setup;
  }

  get accountId(): string | undefined {
    return this.#state.accountId;
  }

  get isRunning(): boolean {
    return this.runs.some((run) => run.isRunning);
  }

  get isPolicyEdited(): boolean {
    return JSON.stringify(this.setup) !== JSON.stringify(this.#withFirstPolicy);
  }

  get #withFirstPolicy(): Setup {
    const { task, agents, connection } = this.setup;
    return { ...this.scenario.setup, ...(connection && { task, agents, connection }) };
  }

  get isValid(): boolean {
    return this.problems.length === 0;
  }

  /** What is wrong in the policy panel. */
  get problems(): Problem[] {
    const { policy, budget } = this.setup;
    const isCount = this.scenario.kind !== "race" || (Number.isSafeInteger(budget) && Number(budget) >= 0);
    return problemsIn(policy).concat(isCount ? [] : { path: "budget", text: "Must be a whole number, 0 or more" });
  }

  /** Makes a change to the setup. Give a `loss`, such as "Marker was removed.", if the visitor may want it undone. */
  edit(change: () => void, loss?: string): void {
    this.#offerUndo(loss);
    change();
    this.problem = undefined;
    this.#commit();
    void this.#findWays();
  }

  /** Starts from the task, with the setup as it is or with `setup` in its place. */
  run(setup = this.setup): void {
    if (this.isRunning || (setup === this.setup && !this.isValid)) return;
    const { kind } = this.scenario;
    const casts = kind === "race" ? setup.agents.map((agent) => [agent]) : [setup.agents];
    const state: State = {
      setup,
      runs: casts.map((agents) => ({ setup: structuredClone({ ...setup, agents }) })),
      accountId: kind === "race" ? newAccountId() : undefined,
    };
    this.#play(() => {
      const runs = this.#open(state, this.#model(setup));
      this.#offerUndo(this.runs.length > 0 ? "The earlier run was replaced." : undefined);
      [this.#state, this.runs] = [state, runs];
      return runs.map((run) => run.send(setup.task));
    });
  }

  /** Puts the scenario's own setup back. It keeps the run, and what the visitor has entered for their own model. */
  resetPolicy(): void {
    this.edit(() => {
      this.#state.setup = structuredClone(this.#withFirstPolicy);
    }, "The policy was reset.");
  }

  usePolicy(policy: PolicyNode): void {
    this.edit(() => {
      this.#state.setup = { ...this.setup, policy };
    });
  }

  goOn({ change, runs, move, ignoresEdits }: Way): void {
    if (this.isRunning || !this.isValid) return;
    const setup = change ? { ...this.setup, ...change } : this.setup;
    this.#play(() => {
      const model = this.#model(setup);
      for (const run of ignoresEdits ? [] : runs) {
        const agents = this.scenario.kind === "race" ? run.saved.setup.agents : setup.agents;
        run.use(structuredClone({ ...setup, agents }), model);
      }
      [this.#state.setup, this.undo] = [setup, undefined];
      return runs.map(move);
    });
  }

  stopNow(reason = "Stop now was pressed"): void {
    for (const run of this.runs) run.stop(reason);
  }

  stopAfterStep(): void {
    for (const run of this.runs) run.stopAfterStep("Stop after this step was pressed");
    this.#tell("change");
  }

  showProblem(problem: Problem): void {
    this.problem = problem;
    this.#tell("change");
    // After any scrolling that the change itself causes.
    queueMicrotask(() => this.#tell("problem"));
  }

  /** If `start` throws, it must do so before it has changed anything. */
  #play(start: () => Promise<unknown>[]): void {
    let endings: Promise<unknown>[];
    try {
      endings = start();
    } catch (error) {
      this.showProblem(problemOf(error));
      return;
    }
    this.ways = this.problem = undefined;
    this.#revision++;
    this.#commit();
    void Promise.all(endings)
      .catch((error) => this.showProblem(problemOf(error)))
      .then(() => this.#findWays())
      .then(() => this.#tell("stop"));
  }

  #model({ connection }: Setup) {
    return connection ? connect(connection) : scriptedModel(this.scenario.id);
  }

  #open({ runs, accountId }: State, model = scriptedModel(this.scenario.id)): Run[] {
    const { kind } = this.scenario;
    const host = { kind, accountId, onProgress: () => this.#tell("progress"), onSave: () => this.#save() };
    return runs.map((saved) => new Run(saved, model, host));
  }

  /** Shows the state's runs. They are given the real model only when they go on. */
  #restore(): void {
    if (!this.setup.policy.conditions) throw new Error("The setup has no policy");
    this.runs = this.#open(this.#state);
  }

  #offerUndo(label: string | undefined): void {
    const before = label === undefined ? undefined : structuredClone(this.#state);
    const act = () => {
      this.stopNow();
      this.edit(() => {
        this.#state = before as State;
        this.#restore();
      });
    };
    this.undo = label === undefined ? undefined : { label, act };
  }

  async #findWays(): Promise<void> {
    const revision = ++this.#revision;
    if (this.isRunning) return;
    const ways = await waysOn(this.setup, this.isValid ? this.runs : [], this.accountId);
    if (revision !== this.#revision) return;
    this.ways = ways;
    this.#tell("change");
  }

  #save(): void {
    this.isSaved = save(this.scenario.id, this.#state, leaveOutSecrets);
  }

  #commit(): void {
    this.#save();
    this.#tell("change");
  }
}

function leaveOutSecrets(key: string, value: unknown): unknown {
  return key === "connection" && value ? withoutSecrets(value as Connection) : value;
}
