/** `haltwise/fetch`: one policy in any SDK that takes a `fetch`. */

import { aWrapUp, wordingOf } from "../../call/wording.js";
import { aFunction, aName, expectOptions, optional } from "../../core/arguments.js";
import { Monitor } from "../../monitor/monitor.js";
import { Attempts, type SendContext, type ServerState } from "./attempts.js";
import { FetchArguments, readModelRequest } from "./request.js";
import { OpenSteps } from "./steps.js";

/** The options of {@link monitoredFetch}. */
export type MonitoredFetchOptions = {
  /** What sends the requests. Defaults to the global `fetch`. */
  fetch?: typeof fetch;
  /** The agent's name in messages and events. Default "assistant". */
  source?: string;
  /** Spends the last affordable call on a final answer, with no tools. A string is your own wording of that request. */
  wrapUp?: boolean | string;
};

const UNKNOWN_REQUEST =
  "A POST request was passed on unchecked and uncounted, since it is not in the form of Chat Completions, Responses, " +
  "Anthropic's Messages or Gemini";

/**
 * A `fetch` that applies a run's policy to an SDK. Each attempt at a request in OpenAI's Chat Completions or Responses,
 * Anthropic's Messages or Gemini's form is one call of the monitor. Other requests pass untouched.
 *
 * A stop in mid-stream ends the response with the text so far. Once the run has stopped, a request gets status 402, with
 * the reason as its message and the outcome in the header `x-haltwise-stop`. It cannot see the SDK's loop end, so call
 * `monitor.tryComplete()` or `monitor.end()` then. Make one for each run, and do not combine it with an adapter.
 *
 * @example
 * const openai = new OpenAI({ fetch: monitoredFetch(monitor) });
 */
export function monitoredFetch(monitor: Monitor, options: MonitoredFetchOptions = {}): typeof fetch {
  const run = Monitor.runOf(monitor, "monitor");
  expectOptions(options, { fetch: optional(aFunction), source: optional(aName), wrapUp: optional(aWrapUp) });
  // It is taken now, so that the result may itself become the global `fetch`.
  const { fetch: send = fetch, source = "assistant" } = options;
  const warnings = new Set<string>();
  const warnOnce = (reason: string) => {
    if (warnings.has(reason)) return;
    warnings.add(reason);
    run.warn({ condition: "end", name: "monitoredFetch", outcome: "error", reason });
  };
  const steps = new OpenSteps(source);
  const context: SendContext = { run, steps, source, warnOnce, fetch: send, wrapUp: wordingOf(options.wrapUp) };
  const servers = new Map<string, ServerState>();

  return async (input, init) => {
    const args = new FetchArguments(input, init);
    const request = await readModelRequest(args);
    if (!request) {
      // An address may contain a key, so the warning names none.
      if (args.isPost) warnOnce(UNKNOWN_REQUEST);
      return send(input, args.init);
    }
    const { hostname } = args;
    const key = `${hostname} ${request.summary.model}`;
    const server = servers.get(key) ?? { hostname, largestCap: Infinity, conversationTokens: 0 };
    servers.set(key, server);
    await steps.endStepsIn(request);
    return new Attempts(context, request, server).send();
  };
}
