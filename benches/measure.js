/** What the benchmarks share. */

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { engineMemory } from "../dist/engine/load.js";

/** English prose, as one flat string. */
export const prose = JSON.parse(readFileSync(new URL("prose.json", import.meta.url), "utf8")).English.join(" ");

/** The message that a check is timed on, here and in AutoGen. */
export const content = Buffer.from(
  prose
    .replace(/[^ -~]/g, " ")
    .repeat(4)
    .slice(0, 2048),
).toString();

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/**
 * The microseconds that a call takes, for the function that each of `preparers` makes: the median of 201 rounds. They
 * take turns, so that a machine whose speed wanders treats all alike.
 */
export function microseconds(preparers, calls = 10_000) {
  const time = (prepare) => {
    const call = prepare();
    const start = performance.now();
    for (let index = 0; index < calls; index++) call(index);
    return ((performance.now() - start) * 1000) / calls;
  };
  const rounds = Array.from({ length: 201 }, () => preparers.map(time));
  return preparers.map((_, index) => median(rounds.map((round) => round[index])));
}

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/** The engine's memory, which never shrinks and so shows its peak, and the JavaScript heap after a collection. */
export async function memory() {
  const engine = engineMemory().buffer.byteLength;
  await sleep(10);
  globalThis.gc();
  return `${megabytes(engine)} + ${megabytes(process.memoryUsage().heapUsed)}`;
}

/** A number to three significant figures. */
export function figure(value) {
  return Number(value.toPrecision(3)).toLocaleString("en");
}

/** Prints a Markdown table. */
export function table(header, ...rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log([line(header), `|${"---|".repeat(header.length)}`, ...rows.map(line)].join("\n"));
}
