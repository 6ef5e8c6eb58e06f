/** Recorded runs. This module and `haltwise/replay` are loaded only when there is a transcript. */

import { type Message, type Stop, TerminationCondition } from "haltwise";
import { type ReplayedRun, type Run, readRuns, replay, type Summary } from "haltwise/replay";
import { lacksPrice } from "../advice.js";
import { count } from "../dom.js";
import { inWords } from "../policy/catalogue.js";
import type { PolicyNode } from "../policy/tree.js";

const MAX_MEGABYTES = 20;
const GROUPS = [
  ["good", "Good runs cut"],
  ["failed", "Failed runs cut"],
  ["unknown", "Runs of unknown outcome cut"],
] as const;

export type Replayed = {
  stop: Stop | null;
  /** How many messages come before the stop. */
  cut: number;
  verdict: string;
  heading: string;
  notes: (string | false)[];
};

/** The runs in a file, gzipped or not. The size is counted as it is read, since a small gzip can hold a great deal. */
export async function runsIn(file: File): Promise<Run[]> {
  const unreadable = () => Promise.reject(new Error(`${file.name}: it is damaged, cut short or not a file`));
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer().catch(unreadable));
  const isGzip = first === 0x1f && second === 0x8b;
  const reader = (isGzip ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()).getReader();
  const pieces: BlobPart[] = [];
  for (let size = 0; size <= MAX_MEGABYTES * 2 ** 20; ) {
    const { done, value } = await reader.read().catch(unreadable);
    if (done) return readRuns(await new Blob(pieces).arrayBuffer(), { file: file.name });
    pieces.push(value);
    size += value.length;
  }
  void reader.cancel();
  throw new Error(`${file.name}: this page reads up to ${MAX_MEGABYTES} MB. For more, use: npx haltwise replay`);
}

/** What the policy would have done to each run, and the totals in words if there are several. */
export function replayAll(policy: PolicyNode, recorded: Run[]): { runs: Replayed[]; totals: string[] } {
  const { runs, summary } = replay(TerminationCondition.fromJSON(policy), recorded);
  return {
    runs: runs.map((run, index) => describe(run, recorded[index]?.messages ?? [])),
    totals: runs.length > 1 ? totalsOf(summary) : [],
  };
}

function describe(run: ReplayedRun, messages: Message[]): Replayed {
  const { stop, steps, stoppedAfterStep, tokens, tokensSaved, estimated, notJudged } = run;
  const about = estimated ? "about " : "";
  const size = `${count(steps, "step")}, ${about}${count(tokens, "token")}`;
  if (stop?.causes.every(({ outcome }) => outcome === "error")) {
    const advice =
      stop.causes.some(lacksPrice) &&
      "Cost needs each step's usage, and a price for its model under Prices. Remove Cost to judge the run by the rest.";
    return {
      stop: null,
      cut: messages.length,
      verdict: "Not judged",
      heading: size,
      notes: [`${stop.reason}.`, advice],
    };
  }
  const taken = stoppedAfterStep ?? steps;
  const saving = `${count(steps - taken, "step")} and ${about}${tokensSaved.toLocaleString("en")} of ${count(tokens, "token")}`;
  const lack = (type: string) => (type === "loop" ? "text" : "timestamps");
  return {
    stop,
    cut: stop ? placeOfCut(messages, taken, stop) : messages.length,
    verdict: stop ? inWords(stop.outcome) : "Not stopped",
    heading: stop ? `Would stop after step ${taken} of ${steps}` : size,
    notes: [
      run.cut && `That would have saved ${saving}.`,
      taken === steps && notJudged.length === 0 && "The policy lets every step through.",
      ...notJudged.map((type) => `${inWords(type)} was not judged, since the run has no ${lack(type)}.`),
    ],
  };
}

/** The same counts as `haltwise replay` prints. */
function totalsOf(summary: Summary): string[] {
  const lines = GROUPS.flatMap(([group, title]) => {
    const { runs, cut, steps, stepsSaved, tokensSaved } = summary[group];
    if (runs === 0) return [];
    const tokens = `${summary.estimated ? "about " : ""}${count(tokensSaved, "token")}`;
    const saving =
      group === "good" || cut === 0 ? "" : `, saving ${stepsSaved} of ${count(steps, "step")} and ${tokens}`;
    return `${title}: ${cut} of ${runs}${saving}`;
  });
  return summary.notJudged > 0
    ? [...lines, `Not judged, in whole or in part: ${count(summary.notJudged, "run")}`]
    : lines;
}

/** After the last step taken and its results, or after the evidence if that is later. */
function placeOfCut(messages: Message[], taken: number, { causes }: Stop): number {
  const isStep = ({ type = "text", source, role = source === "user" ? "user" : "agent" }: Message) =>
    role === "agent" && (type === "text" || type === "tool-call");
  const steps = messages.flatMap((message, index) => (isStep(message) ? index : []));
  let cut = Math.max(steps[taken - 1] ?? -1, ...causes.map(({ messageIndex }) => messageIndex ?? -1)) + 1;
  while (messages[cut]?.type === "tool-result") cut++;
  return cut;
}
