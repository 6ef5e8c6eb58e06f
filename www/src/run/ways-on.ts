/** The ways in which stopped runs can go on. The engine is asked, by resuming a copy of each and asking for a call. */

import { type Monitor, TerminationCondition } from "haltwise";
import { lacksPrice } from "../advice.js";
import { type PolicyNode, withHigherLimits } from "../policy/tree.js";
import type { Setup } from "../scenarios.js";
import { higherBudget } from "./budget.js";
import type { Run } from "./run.js";

export type Way = {
  label: string;
  runs: Run[];
  move(run: Run): Promise<void>;
  /** The limits that it raises. */
  change?: Partial<Setup>;
  /** The runs go on with the setup that they had, and not with the one on the page. */
  ignoresEdits?: boolean;
};

const HIGHER = "Continue with a higher limit";
const NEW_REQUEST = "Please go on.";
/** A higher limit must leave room for this many calls, so that the next is not a wrap-up again. */
const AMPLE_CALLS = 3;
/** What a call needs beyond its messages, for the tools' definitions and a short reply. */
const SPARE_TOKENS = 100;
const MOST_DOUBLINGS = 40;

export async function waysOn(setup: Setup, all: Run[], accountId: string | undefined): Promise<Way[]> {
  const unfinished = all.filter(({ view }) => view.stop?.outcome !== "completed");
  const runs = unfinished.length > 0 ? unfinished : all;
  const [first] = runs;
  if (!first || runs.some((run) => needsPrice(setup, run))) return [];

  const [call] = first.view.approvals;
  if (call) {
    // Under another policy the conversation would start afresh, which denies the call.
    const decision = { runs: [first], ignoresEdits: !fitsPolicy(setup.policy, first) };
    return [
      { ...decision, label: "Approve", move: (run) => run.decide(call.id, true) },
      { ...decision, label: "Deny", move: (run) => run.decide(call.id, false) },
    ];
  }

  const resume = (run: Run) => run.continue();
  const askAgain = (run: Run) => run.send(NEW_REQUEST);
  const stops = runs.map(({ view }) => view.stop);
  const budget = accountId ? await higherBudget(accountId, Number(setup.budget), stops) : undefined;
  const policy = await higherLimits(setup, runs);
  const change = budget ? { policy, budget } : { policy };
  // After a handoff the team waits for the user to say something.
  const resumable = runs.filter(({ view }) => view.stop?.outcome !== "handoff");
  const ready = budget ? [] : await thoseThatResume(setup, resumable);
  const freed = budget || policy !== setup.policy ? await thoseThatResume({ ...setup, policy }, resumable) : [];
  // A new request has fresh limits, so it is not offered as a way round one.
  const isAtLimit = freed.length > 0 && first.view.stop?.outcome !== "stuck";

  const ways: Way[] = [];
  if (ready.length > 0) ways.push({ label: "Continue", runs: ready, move: resume });
  else if (!isAtLimit && budget) ways.push({ label: HIGHER, change, runs, move: askAgain });
  else if (!isAtLimit) ways.push({ label: "Continue", runs, move: askAgain });
  if (freed.length > 0) ways.push({ label: HIGHER, change, runs: freed, move: resume });
  return ways;
}

/** A copy of a run's monitor under `policy`, or nothing if the policy has changed in more than its limits. */
export function resumeCopy(policy: PolicyNode, { saved }: Run): Monitor | undefined {
  if (!saved.figures) return undefined;
  try {
    return TerminationCondition.fromJSON(policy).start({ snapshot: saved.figures.snapshot, clock: () => 0 });
  } catch {
    return undefined;
  }
}

export function fitsPolicy(policy: PolicyNode, run: Run): boolean {
  return resumeCopy(policy, run)?.end() !== undefined;
}

/** Whether it stopped for want of a price, and neither the policy nor the model has changed since. */
export function needsPrice({ policy, connection }: Setup, { view, saved }: Run): boolean {
  const isSame = JSON.stringify(policy) === JSON.stringify(saved.setup.policy);
  return isSame && connection?.model === saved.setup.connection?.model && Boolean(view.stop?.causes.some(lacksPrice));
}

/** Asks a copy of the run for one call, with as much input as `calls` calls have, and returns the copy's figures. */
async function tryCall({ policy, agents, connection }: Setup, run: Run, calls: number) {
  const monitor = resumeCopy(policy, run);
  const prompt = Array(calls).fill({ systemMessage: agents[0]?.systemMessage, messages: run.view.messages });
  const model = connection?.model.trim() ?? "scripted";
  const call = await monitor?.beginCall({ model, prompt, minOutputTokens: calls * SPARE_TOKENS });
  const status = monitor?.status();
  monitor?.end();
  return { isAdmitted: Boolean(call), status };
}

async function thoseThatResume(setup: Setup, runs: Run[]): Promise<Run[]> {
  const tries = await Promise.all(runs.map((run) => tryCall(setup, run, 1)));
  return runs.filter((_, index) => tries[index]?.isAdmitted);
}

/** Doubles whatever leaves the runs short of room, until none is. Returns the very same policy if nothing does. */
async function higherLimits(setup: Setup, runs: Run[]): Promise<PolicyNode> {
  let { policy } = setup;
  for (const run of runs) {
    for (let doublings = 0; doublings < MOST_DOUBLINGS; doublings++) {
      const { status } = await tryCall({ ...setup, policy }, run, AMPLE_CALLS);
      const raised = withHigherLimits(policy, status, AMPLE_CALLS);
      if (JSON.stringify(raised) === JSON.stringify(policy)) break;
      policy = raised;
    }
  }
  return policy;
}
