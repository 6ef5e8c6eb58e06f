/** `haltwise replay`: a row for each run as it is read, then the totals. */

import { readFileSync } from "node:fs";
import { styleText } from "node:util";
import { TerminationCondition } from "../entries/index.js";
import { at, unreadable } from "../replay/place.js";
import { outline } from "../replay/read/json/outline.js";
import { decode } from "../replay/read/json/text.js";
import { isFault, type ReplayedRun, Replayer, type Summary } from "../replay/replay.js";
import { eachRun } from "./input.js";
import { cannotRead } from "./lines.js";
import { scoreLines } from "./score.js";
import { count, number, safe, type Terminal } from "./terminal.js";

type Report = { row(run: ReplayedRun): void; end(summary: Summary, faults: number): void };

/** Returns whether all the input could be read. */
export async function replayCommand(policy: string, paths: string[], json: boolean, terminal: Terminal) {
  const replayer = new Replayer(readPolicy(policy));
  const report = json ? jsonReport(terminal) : tableReport(terminal);
  const faults = await eachRun(paths, terminal, (run) => report.row(replayer.add(run)));
  const summary = replayer.summary();
  if (summary.runs) report.end(summary, faults);
  return faults === 0;
}

function readPolicy(argument: string): TerminationCondition {
  const isInline = argument.trimStart().startsWith("{");
  const file = isInline ? "--policy" : argument;
  let input: string | Uint8Array;
  try {
    input = isInline ? argument : readFileSync(file);
  } catch (error) {
    throw cannotRead(file, error);
  }
  const { text, isValid } = typeof input === "string" ? { text: input, isValid: true } : decode(input, file);
  if (!isValid) throw unreadable({ file }, "the text is not UTF-8 or UTF-16; save it as UTF-8", "invalid_policy");
  const { fault } = outline(text, 1);
  if (fault) throw unreadable({ file, line: fault.line }, fault.cause, "invalid_policy");
  return at({ file }, () => TerminationCondition.fromJSON(text));
}

function jsonReport(terminal: Terminal): Report {
  let before = '{"runs":[\n';
  return {
    row(run) {
      terminal.print(before + safe(JSON.stringify(run)));
      before = ",\n";
    },
    end(summary, faults) {
      terminal.print(`\n],"summary":${JSON.stringify(faults ? { ...summary, faults } : summary)}}\n`);
    },
  };
}

/** The table is printed as it grows, so its first rows set the width of the names. */
const ROWS_AHEAD = 500;
const WIDEST_NAME = 72;

function tableReport(terminal: Terminal): Report {
  const waiting: ReplayedRun[] = [];
  let [width, untimed, textless, errors] = [0, 0, 0, 0];
  const line = (id: string, outcome: string, steps: string, after: string, saved: string) =>
    [id.padEnd(width), outcome.padEnd(7), steps.padStart(5), after.padStart(10), saved.padStart(12)].join("  ");

  const printWaiting = (): void => {
    if (!width) {
      width = Math.min(WIDEST_NAME, Math.max(3, ...waiting.map((run) => safe(run.id).length)));
      terminal.print(`${styleText("bold", `${line("Run", "Outcome", "Steps", "Stop after", "Tokens saved")}  Why`)}\n`);
    }
    for (const run of waiting.splice(0)) {
      const saved = run.cut ? (run.estimated ? "~" : "") + number(run.tokensSaved) : "-";
      const cells = line(safe(run.id), run.outcome, number(run.steps), String(run.stoppedAfterStep ?? "-"), saved);
      const why = run.stop ? [`${run.stop.outcome}: ${safe(run.stop.reason)}`] : [];
      if (run.notJudged.length) why.push(`(${run.notJudged.join(" and ")} not judged)`);
      const text = [cells, ...why].join("  ");
      const colour = ({ success: "red", failure: "green", unknown: "yellow" } as const)[run.outcome];
      terminal.print(`${run.cut ? styleText(colour, text) : text}\n`);
    }
  };

  return {
    row(run) {
      if (run.notJudged.some((type) => type !== "loop")) untimed++;
      if (run.notJudged.includes("loop")) textless++;
      if (isFault(run.stop)) errors++;
      if (waiting.push(run) >= ROWS_AHEAD || width) printWaiting();
    },
    end(summary, faults) {
      printWaiting();
      const lines = ["", ...scoreLines(summary, summary.estimated)];
      if (untimed)
        lines.push(`Time conditions were not judged in ${count(untimed, "run")} with no timestamps to go by.`);
      if (textless) lines.push(`Loops were not judged in ${count(textless, "run")} whose text was not recorded.`);
      if (errors) {
        const note = `The policy could not judge ${count(errors, "run")}. A stop with an error counts as no cut and no saving.`;
        lines.push(styleText("red", note));
      }
      if (faults)
        lines.push(styleText("red", `These figures leave out what could not be read: ${count(faults, "fault")}.`));
      terminal.print(`${lines.join("\n")}\n`);
    },
  };
}
