/** What the card says of a screen's stopped runs: the stop, notes on it, and the ways on. */

import type { Cause, Outcome, Stop } from "haltwise";
import { adviceFor, priceAdvice } from "../advice.js";
import { count } from "../dom.js";
import type { Run } from "../run/run.js";
import { fitsPolicy, needsPrice } from "../run/ways-on.js";
import type { Screen } from "../screen.js";

export type Ending = { stop: Stop; heading: string; notes: (string | false | undefined)[]; needsPrice: boolean };

/** The outcome that speaks for a race is the first of these that any of its runs has. */
const PRECEDENCE: Outcome[] = ["error", "cancelled", "failed", "handoff", "stuck", "limit", "completed"];

export function endingOf(screen: Screen): Ending | undefined {
  const { scenario, setup, runs, ways } = screen;
  const [run] = runs;
  const stop = ways && run && (scenario.kind === "race" ? jointStop(runs) : withEvidence(run));
  if (!stop) return undefined;

  const { errorCode, wrappedUp } = (runs.find(({ saved }) => saved.errorCode) ?? run).saved;
  const completed = runs.filter(({ view }) => view.stop?.outcome === "completed").length;
  const isUnpriced = runs.some((run) => needsPrice(setup, run));
  const effect = run.view.approvals.length > 0 ? "this call is decided under the old one" : "its counts start afresh";
  const notes = [
    wrappedUp && "The last call went on a final answer, with tools off.",
    scenario.kind === "runtime" &&
      "A Termination was published. The TerminationHandler caught it, and the runtime stopped.",
    scenario.kind === "race" && `${completed} of ${runs.length} runs completed.`,
    scenario.kind === "race" &&
      /reloaded/.test(stop.reason) &&
      "A page that goes away cannot settle its holds, so they are charged in full when they expire.",
    stop.causes.some(({ source }) => source === "user") && "The policy fired on the request, before any agent spoke.",
    adviceFor(errorCode, setup.connection),
    isUnpriced && priceAdvice(setup.connection?.model ?? "scripted"),
    screen.isValid
      ? !fitsPolicy(setup.policy, run) && `The policy has changed in more than its limits, so ${effect}.`
      : "To go on, mend the error in the policy.",
  ];
  return { stop, heading: headingFor(runs), notes, needsPrice: isUnpriced };
}

/** The stop, with each cause's place among all the messages on the page. */
function withEvidence({ view: { stop, messages }, saved }: Run): Stop | undefined {
  if (!stop) return undefined;
  // A stop in mid-response, or for want of a declaration, names no message. The last one is where it happened.
  const isAtLast = messages.at(-1)?.partial || saved.errorCode === "completion_not_declared";
  const place = ({ messageIndex }: Cause) => {
    if (messageIndex !== undefined) return messageIndex + (saved.earlier ?? 0);
    return isAtLast ? messages.length - 1 : undefined;
  };
  return { ...stop, causes: stop.causes.map((cause) => ({ ...cause, messageIndex: place(cause) })) };
}

/** One stop for many runs, with one cause of each kind. */
function jointStop(runs: Run[]): Stop | undefined {
  const stops = runs.flatMap(({ view }) => view.stop ?? []);
  const [first] = stops.sort((a, b) => PRECEDENCE.indexOf(a.outcome) - PRECEDENCE.indexOf(b.outcome));
  if (!first) return undefined;
  const causes = stops.filter(({ outcome }) => outcome === first.outcome).flatMap(({ causes }) => causes);
  const byKind = new Map(causes.map((cause) => [cause.condition, { ...cause, messageIndex: undefined }]));
  return { ...first, causes: [...byKind.values()] };
}

function headingFor(runs: Run[]): string {
  const usages = runs.flatMap(({ saved }) => saved.figures?.usage ?? []);
  const tokens = usages.reduce((sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens, 0);
  const about = usages.some(({ estimated }) => estimated) ? "about " : "";
  return tokens === 0 ? "Stopped" : `Stopped after ${about}${count(tokens, "token")}`;
}
