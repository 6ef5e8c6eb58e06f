#!/usr/bin/env node
/** The `haltwise` command. It exits with 1 if input is at fault, and with 2 if the command line is. */

import { readFileSync } from "node:fs";
import { type ParseArgsConfig, parseArgs } from "node:util";
import { HaltwiseError, messageOf } from "../core/errors.js";
import { replayCommand } from "./replay.js";
import { Terminal } from "./terminal.js";
import { tuneCommand } from "./tune.js";

const HELP = `Try a termination policy on recorded agent runs, or find one.

Usage:
  haltwise replay --policy POLICY [--json] [FILE…]
  haltwise tune [--max-false-stops SHARE] [FILE…]

replay shows where each run would have stopped, and what that would have cut and saved.
  --policy POLICY           a file of a condition's JSON, or the JSON itself: '{"type":"loop"}'
  --json                    print { runs, summary } for programs

tune prints the policy that saves most, and its evidence on standard error.
  --max-false-stops SHARE   the share of good runs that may be cut, as 0.01 (the default) or 1%

A FILE is JSON or JSON Lines, gzipped or not, or a folder of them. With none, or -, standard input is read.
A run is a list of messages, or {"id": …, "outcome": "success" or "failure", "messages": […]}. The files of Claude Code,
Codex, Gemini CLI, ATIF, OpenHands, OpenTelemetry, tau-bench, tau2, Inspect and SWE-agent are read as they are.
`;

class UsageError extends Error {}

async function main([command, ...args]: string[], terminal: Terminal): Promise<boolean> {
  if (command === "help" || [command, ...args].some((arg) => arg === "--help" || arg === "-h")) {
    terminal.print(HELP);
    return true;
  }
  if (command === "--version" || command === "-v") {
    terminal.print(`${JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version}\n`);
    return true;
  }
  if (command === "replay") {
    const { values, positionals } = parse(args, { policy: { type: "string" }, json: { type: "boolean" } });
    if (!values.policy) throw new UsageError("replay needs --policy");
    return replayCommand(values.policy, inputs(positionals), values.json ?? false, terminal);
  }
  if (command === "tune") {
    const { values, positionals } = parse(args, { "max-false-stops": { type: "string" } });
    const share = values["max-false-stops"];
    return tuneCommand(share === undefined ? undefined : toShare(share), inputs(positionals), terminal);
  }
  throw new UsageError(`${command ? `there is no command "${command}"; the` : "the"} commands are replay and tune`);
}

function parse<Options extends ParseArgsConfig["options"]>(args: string[], options: Options) {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error).split(/\.\s/)[0]);
  }
}

function inputs(paths: string[]): string[] {
  if (paths.length) return paths;
  if (process.stdin.isTTY) throw new UsageError("name a file of runs, or pipe one in");
  return ["-"];
}

function toShare(text: string): number {
  const share = text.endsWith("%") ? Number(text.slice(0, -1)) / 100 : Number(text);
  if (/^[\d.]/.test(text) && share >= 0 && share <= 1) return share;
  throw new UsageError(`--max-false-stops must be a share from 0 to 1, such as 0.01 or 1%, not "${text}"`);
}

const terminal = new Terminal();
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` has seen enough.
  if (error.code === "EPIPE") process.exit();
  terminal.printError(`haltwise: the output cannot be written: ${error.message}`);
  process.exit(1);
});
try {
  process.exitCode = (await main(process.argv.slice(2), terminal)) ? 0 : 1;
} catch (error) {
  if (!(error instanceof UsageError || error instanceof HaltwiseError)) throw error;
  terminal.printError(`haltwise: ${error.message}`, ...(error instanceof UsageError ? ["See haltwise --help."] : []));
  process.exitCode = error instanceof UsageError ? 2 : 1;
}
await terminal.flush();
