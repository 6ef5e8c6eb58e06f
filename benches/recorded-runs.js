/**
 * Measures the detectors and the tuner on recorded runs: `node benches/recorded-runs.js FOLDER`.
 * Each .jsonl or .jsonl.gz file in the folder is one set of runs with outcomes.
 */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { LoopTermination, MaxStepTermination, RepetitionTermination } from "haltwise";
import { readRuns, replay, tune } from "haltwise/replay";

const SPLITS = 40;
const maxFalseStops = 0.01;

const folder = process.argv[2];
const files = folder ? readdirSync(folder).filter((file) => /\.jsonl(\.gz)?$/.test(file)) : [];
if (!files.length) {
  console.error("Name a folder that holds .jsonl or .jsonl.gz files of runs.");
  process.exit(2);
}
const sets = files.sort().map((file) => {
  const bytes = readFileSync(join(folder, file));
  const runs = readRuns(file.endsWith(".gz") ? gunzipSync(bytes) : bytes, { file });
  return { name: file.replace(/\.jsonl.*/, ""), runs: runs.map((run) => ({ ...run, costs: stepCosts(run) })) };
});

/** A step costs all the characters up to its own end, which needs no tokenizer. */
function stepCosts({ messages }) {
  const size = (value = "") => (typeof value === "string" ? value : JSON.stringify(value)).length;
  let total = 0;
  return messages.flatMap(({ type = "text", source, role = source === "user" ? "user" : "agent", ...message }) => {
    const { content, calls = [], results = [] } = message;
    total += size(content) + sum(calls.map((call) => size(call.name) + size(call.arguments)));
    total += sum(results.map((result) => size(result.content)));
    return role === "agent" && (type === "text" || type === "tool-call") ? total : [];
  });
}

function score(policy, runs) {
  const { runs: replayed, summary } = replay(policy, runs);
  const failed = runs.map((run, index) => ({ ...run, ...replayed[index] })).filter((run) => run.outcome === "failure");
  const saved = sum(failed.map((run) => (run.cut ? sum(run.costs.slice(run.stoppedAfterStep)) : 0)));
  return { ...summary.good, saved: saved / sum(failed.map((run) => sum(run.costs))) };
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

const mean = (numbers) => sum(numbers) / numbers.length;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const header = (...cells) => console.log(`\n| ${cells.join(" | ")} |\n|${"---|".repeat(cells.length)}`);

header("Policy", "Good runs cut", ...sets.map(({ name }) => name), "Mean saved");
for (const [name, policy] of [
  ["loop, default", new LoopTermination()],
  ...[2, 4, 5].map((repeats) => [`loop, repeats ${repeats}`, new LoopTermination({ repeats })]),
  ["repetition, default", new RepetitionTermination()],
  ["a cap of 20 steps", new MaxStepTermination(20)],
]) {
  const scores = sets.map(({ runs }) => score(policy, runs));
  const cuts = sum(scores.map(({ cut }) => cut));
  const good = sum(scores.map(({ runs }) => runs));
  const savings = scores.map(({ saved }) => saved);
  row(
    name,
    `${cuts} of ${good}`,
    ...scores.map(({ saved, cut }) => `${percent(saved)} (${cut})`),
    percent(mean(savings)),
  );
}

let seed = 1;
const random = () => {
  seed = (seed * 48271) % 2147483647;
  return seed;
};
const shuffled = (items) =>
  items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

header("Set", "Good runs tuned on", "Good runs cut", "Saved");
const tuned = [];
for (const { name, runs } of sets) {
  const splits = Array.from({ length: SPLITS }, () => shuffled(runs));
  const half = runs.length >> 1;
  const scores = splits.map((split) => {
    const { policy, fitted } = tune(split.slice(0, half), { maxFalseStops });
    return { ...score(policy, split.slice(half)), tunedOn: fitted.good.runs };
  });
  const [tunedOn, cut, saved] = [(s) => s.tunedOn, (s) => s.cut / s.runs, (s) => s.saved].map((of) =>
    mean(scores.map(of)),
  );
  row(name, Math.round(tunedOn), percent(cut), percent(saved));
  tuned.push({ cut, saved });
}
row("Mean", "", percent(mean(tuned.map(({ cut }) => cut))), percent(mean(tuned.map(({ saved }) => saved))));
