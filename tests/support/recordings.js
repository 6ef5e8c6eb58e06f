/** Reads the fixtures of other tools' files, and looks into the runs that come of them. */

import { readFileSync } from "node:fs";
import { readRuns } from "haltwise/replay";

export const textOf = (file) => readFileSync(new URL(`../fixtures/recordings/${file}`, import.meta.url), "utf8");
export const load = (file) =>
  file.endsWith("l") ? textOf(file).trim().split("\n").map(JSON.parse) : JSON.parse(textOf(file));
export const jsonl = (records) => records.map((record) => JSON.stringify(record)).join("\n");
export const read = (value) => readRuns(JSON.stringify(value));
export const stepsOf = ({ messages }) =>
  messages.filter(({ role, type }) => role === "agent" && /^(text|tool-call)$/.test(type));
export const tokensOf = (run) => stepsOf(run).map(({ usage }) => usage && [usage.inputTokens, usage.outputTokens]);
export const resultsOf = ({ messages }) => messages.flatMap(({ results = [] }) => results);
export const total = ({ messages }, figure) => messages.reduce((sum, { usage }) => sum + (usage?.[figure] ?? 0), 0);
export const TOKENS = [
  [100, 20],
  [150, 10],
];
