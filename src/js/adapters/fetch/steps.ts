/** The steps whose tools the SDK is running. Their results are seen only when a later request sends them to the model. */

import { type Step, toolCallsIn } from "../../call/step.js";
import { REFUSALS } from "../../call/wording.js";
import type { Message, ToolCall, ToolResult } from "../../core/message.js";
import { parseJson } from "../../core/stringify.js";
import { objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { MessageWriter } from "../../formats/writer.js";
import { leniently } from "./leniently.js";
import type { ModelRequest } from "./request.js";

/** Some calls never get a result, such as one that only carries structured output. Past this many, the oldest step ends. */
const MAX_OPEN = 256;
/** How a thrown error reads as text, and how LangChain, the Agents SDK and MCP servers introduce one. */
const FAILURE = /^(\w{0,40}error(:| (executing|invoking|calling) )|An error occurred while )/i;

/** `passed` are the calls that the client was given, and `refused` the results of the others. */
type OpenStep = { step: Step; passed: ToolCall[]; refused: ToolResult[] };

/** Keeps each step open until a request brings the results of its tool calls. */
export class OpenSteps {
  readonly #source: string;
  #open: OpenStep[] = [];

  constructor(source: string) {
    this.#source = source;
  }

  /** `mayRun` says, for each call of the step, whether the client is given it. If it gets none, the step ends at once. */
  async add(step: Step, mayRun: readonly boolean[]): Promise<void> {
    const calls = toolCallsIn(step.response);
    if (calls.length === 0) return;
    const passed = calls.filter((_, index) => mayRun[index]);
    const refused = calls.flatMap(({ id, name }, index) =>
      mayRun[index] ? [] : [{ id, name, content: REFUSALS[step.refusals[index] ?? "stopped"], isError: true }],
    );
    const open = { step, passed, refused };
    if (passed.length === 0) return this.#end(open, []);
    if (this.#open.push(open) > MAX_OPEN) await this.#end(this.#open.shift() as OpenStep, []);
  }

  /** Ends each step that the request has a result for. */
  async endStepsIn(request: ModelRequest): Promise<void> {
    if (this.#open.length === 0) return;
    const history = readHistory(request);
    // Models do repeat ids, so only the latest result with an id counts, and for one step.
    const byId = new Map(history.flatMap(({ results = [] }) => results.map((result) => [result.id, result] as const)));
    const take = (id: string) => {
      const result = byId.get(id);
      byId.delete(id);
      return result;
    };
    const resultsByStep = new Map<OpenStep, ToolResult[]>();
    const collect = (open: OpenStep, ids: readonly { id: string }[]) => {
      const results = open.passed.flatMap(({ id, name }, index) => {
        const result = take(ids[index]?.id ?? id);
        return result ? [{ ...result, id, name, ...(reportsFailure(result.content) && { isError: true }) }] : [];
      });
      if (results.length > 0) resultsByStep.set(open, results);
    };

    // Where the provider gave no ids, the client makes up its own, so the calls are known by their names and arguments.
    const latest = history.findLast(({ calls }) => calls)?.calls ?? [];
    const signature = signatureOf(latest);
    const same = this.#open.filter(({ passed }) => signatureOf(passed) === signature);
    const match = same.findLast(({ passed }) => passed[0]?.id === latest[0]?.id) ?? same.at(-1);
    if (match) collect(match, latest);
    for (const open of this.#open.toReversed()) if (!resultsByStep.has(open)) collect(open, open.passed);

    this.#open = this.#open.filter((open) => !resultsByStep.has(open));
    for (const [open, results] of resultsByStep) await this.#end(open, results);
  }

  async #end({ step, refused }: OpenStep, found: ToolResult[]): Promise<void> {
    const results = [...found, ...refused];
    await step.end(results.length ? { type: "tool-result", source: this.#source, role: "agent", results } : []);
  }
}

/** Most protocols cannot mark a result as failed, so frameworks say it in words, or as JSON with an `error`. */
function reportsFailure(content: unknown): boolean {
  const value = typeof content === "string" && content.startsWith("{") ? parseJson(content) : content;
  if (typeof value === "string") return FAILURE.test(value);
  // Gemini's results are objects, in which frameworks wrap the text.
  const { error, output, content: wrapped } = objectOrEmpty(value);
  return Boolean(error) || FAILURE.test(stringOrEmpty(output ?? wrapped));
}

/** The calls' names and arguments, however the JSON was spaced. */
function signatureOf(calls: readonly ToolCall[]): string {
  const compact = (input: unknown) => (typeof input === "string" ? input : JSON.stringify(input)).replace(/\s/g, "");
  return JSON.stringify(calls.map((call) => [call.name, compact(call.arguments)]));
}

/** An entry that cannot be read is left out. It is for the provider to refuse. */
function readHistory({ protocol, summary }: ModelRequest): Message[] {
  const out = new MessageWriter(undefined);
  for (const entry of objectsIn(summary.history)) leniently(() => protocol.readEntry(entry, out, "request"));
  leniently(() => out.end());
  return out.end();
}
