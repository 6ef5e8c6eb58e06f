/** Reads recorded runs. Each tool's format has a file here, and `plain/` reads lists of messages from anywhere else. */

import { aString, asBytes, expectOptions, isBytes, mismatch, optional } from "../../core/arguments.js";
import type { Run } from "../types.js";
import { FileReader } from "./file.js";
import { runOrThrow } from "./found.js";
import { decode } from "./json/text.js";

/**
 * Reads recorded runs from JSON or JSON Lines: the output of `record`, conversations in any form that `toMessages`
 * reads, or the files of Claude Code, Codex, Gemini CLI, ATIF, OpenHands, OpenTelemetry, tau-bench, tau2, Inspect,
 * SWE-agent and mini-swe-agent. Bytes may be UTF-8 or UTF-16.
 * What is broken, ambiguous or in no known format throws a `HaltwiseError` that names the line and the cause.
 */
export function readRuns(
  text: string | Uint8Array | ArrayBuffer,
  options: {
    /** The name of the file, for errors and for runs that have no id. */
    file?: string;
  } = {},
): Run[] {
  expectOptions(options, { file: optional(aString) });
  if (typeof text !== "string" && !isBytes(text)) throw mismatch(text, "a string or bytes", "text");
  const { file = "" } = options;
  const reader = new FileReader(file);
  const decoded = typeof text === "string" ? { text, isValid: true } : decode(asBytes(text), file);
  const isValid = (line: string) => decoded.isValid || !line.includes("\uFFFD");
  const runs = decoded.text.split("\n").flatMap((line) => reader.push(line, isValid(line)).map(runOrThrow));
  return [...runs, ...reader.end().map(runOrThrow)];
}
