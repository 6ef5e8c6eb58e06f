/** `haltwise tune`: the policy on standard output, and its evidence on standard error. */

import { Tuner } from "../replay/tune.js";
import { eachRun } from "./input.js";
import { scoreLines } from "./score.js";
import { count, type Terminal } from "./terminal.js";

/** Returns whether all the input could be read. If not, it prints no policy. */
export async function tuneCommand(maxFalseStops: number | undefined, paths: string[], terminal: Terminal) {
  const tuner = new Tuner(maxFalseStops);
  const faults = await eachRun(paths, terminal, (run) => tuner.add(run));
  if (faults) {
    terminal.printError(`haltwise: no policy was tuned, because of ${count(faults, "fault")} in the input`);
    return false;
  }
  const { policy, fitted, crossValidated, estimated, warnings } = tuner.finish();
  terminal.print(`${JSON.stringify(policy, null, 2)}\n`);
  await terminal.flush();
  const indent = (line: string) => `  ${line}`;
  if (crossValidated) {
    terminal.printError(
      "Cross-validated, on runs that it was not tuned on, which is what to expect:",
      ...scoreLines(crossValidated, estimated).map(indent),
    );
  }
  terminal.printError("On the runs that it was tuned on:", ...scoreLines(fitted, estimated).map(indent), ...warnings);
  return true;
}
