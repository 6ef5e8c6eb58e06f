/** `haltwise/openai-agents`: a monitor for a run of the OpenAI Agents SDK. */

import {
  type Agent,
  type AgentInputItem,
  type CallModelInputFilter,
  Runner,
  RunState,
  type RunStreamEvent,
  type StreamedRunResult,
  type StreamRunOptions,
  user,
} from "@openai/agents";
import { aWrapUp } from "../../call/wording.js";
import { aFunction, anObject, aSignal, expect, hasMethod, type Kind, optional } from "../../core/arguments.js";
import { objectOrEmpty } from "../../formats/fields.js";
import type { Monitor } from "../../monitor/monitor.js";
import { AgentLoop, withinGrace } from "../agent-loop.js";
import { isFromGuardrail, RunHooks, type State } from "./hooks.js";
import { noteToolResults, recordOpenStep, SessionKeeper } from "./session.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound, which no narrower type satisfies
type AnyAgent = Agent<any, any>;
type Input = string | AgentInputItem[] | State;
type Result = StreamedRunResult<unknown, AnyAgent>;

/** The SDK's options for a run, and three more. */
type Options<TContext, TAgent extends AnyAgent> = Omit<StreamRunOptions<TContext, TAgent>, "stream"> & {
  /** Spend the last affordable call on a final answer, with tools off. A string is the wording of the request. */
  wrapUp?: boolean | string;
  /** Runs the agent. Defaults to a `new Runner()`. */
  runner?: Runner;
  /** Called with each of the run's stream events. */
  onEvent?(event: RunStreamEvent): void;
};

const aRunner: Kind = ["a Runner", (value) => hasMethod(value, "run")];
const noStream: Kind = ["left out, since onEvent hears the stream", (value) => !value];

/**
 * Runs an agent, and those that it hands off to, under a monitor. It resolves when the run is over and the monitor has
 * ended.
 *
 * A stop is an ordinary result, and `monitor.stop` says why. The result has a `finalOutput` only if an agent gave one.
 * There is no limit on turns but the policy, unless you pass `maxTurns`.
 */
export async function runWithMonitor<TAgent extends AnyAgent, TContext = undefined>(
  monitor: Monitor,
  agent: TAgent,
  input: string | AgentInputItem[] | RunState<TContext, TAgent>,
  options: Options<TContext, TAgent> = {},
): Promise<StreamedRunResult<TContext, TAgent>> {
  expect(options, anObject, "options");
  const kinds = { wrapUp: aWrapUp, runner: aRunner, onEvent: aFunction, signal: aSignal, stream: noStream };
  for (const [key, kind] of Object.entries(kinds)) expect(objectOrEmpty(options)[key], optional(kind), key);
  const { wrapUp, runner = new Runner(), onEvent, signal, maxTurns, ...rest } = options as Options<unknown, AnyAgent>;
  const loop = new AgentLoop(monitor, wrapUp);
  if (signal) loop.run.cancelOn(signal);
  // The SDK runs a resumed state's approved calls before any hook.
  if (loop.run.isOver()) loop.abort();
  const filter = rest.callModelInputFilter ?? runner.config.callModelInputFilter;
  const hooks = new RunHooks(loop, runner, filter, maxTurns ?? Infinity);

  const host = { loop, runner, hooks, onEvent };
  return loop.failOnError(async () => {
    let result = await runOnce(host, agent, input, rest);
    for (let feedback = await loop.tryComplete(); feedback; feedback = await loop.tryComplete()) {
      hooks.earlierTurns += result.state._currentTurn;
      const { _context: context, _conversationId: conversationId, _previousResponseId: chained } = result.state;
      const previousResponseId = conversationId ? undefined : chained && result.lastResponseId;
      // A session, or the server, has the conversation already.
      const history = rest.session || conversationId || previousResponseId ? [] : result.history;
      const next = { ...rest, context, conversationId, previousResponseId };
      result = await runOnce(host, result.lastAgent ?? agent, [...history, user(feedback)], next);
    }
    return result as never;
  });
}

type Host = {
  loop: AgentLoop;
  runner: Runner;
  hooks: RunHooks;
  onEvent: ((event: RunStreamEvent) => void) | undefined;
};

/** One run of the SDK's own, until the model has answered or the monitor has stopped. */
async function runOnce(
  host: Host,
  agent: AnyAgent,
  input: Input,
  options: Options<unknown, AnyAgent>,
): Promise<Result> {
  const { loop, runner, hooks, onEvent } = host;
  const isKeptByServer = options.conversationId || options.previousResponseId;
  const keeper = options.session && !isKeptByServer ? new SessionKeeper(options.session) : undefined;
  let opening: AgentInputItem[] | undefined = input instanceof RunState ? [] : undefined;
  const callModelInputFilter: CallModelInputFilter = async (args) => {
    const data = await hooks.beforeCall(args, (await started).state);
    opening ??= data.input.slice(Array.isArray(input) ? data.input.length - input.length : -1);
    return data;
  };
  const started: Promise<Result> = runner.run(agent, input, {
    ...options,
    session: keeper?.session ?? options.session,
    // The SDK would throw before the policy had checked the last turn, so the hooks enforce this limit.
    maxTurns: null,
    stream: true,
    signal: loop.signal,
    callModelInputFilter,
  });
  const result = await started;
  const { state } = result;

  // A reader of the stream would see a tool call only after it had started, and an error empties the stream.
  const queue = result as unknown as { _addItem(event: RunStreamEvent): void };
  const addItem = queue._addItem.bind(result);
  queue._addItem = (event) => {
    addItem(event);
    if (event.type === "raw_model_stream_event") hooks.onEvent(event.data, state);
  };
  noteToolResults(runner, state);

  try {
    await loop.race(async () => {
      for await (const event of result) onEvent?.(event);
      await result.completed;
    });
  } catch (error) {
    const next = loop.signal.aborted ? "result" : await hooks.afterError(error, state);
    if (next === "retry") return runOnce(host, agent, state, options);
    if (next === "error") {
      await loop.fail(error).finally(() => loop.abort());
      // What a guardrail has blocked must not be kept. The first error is the one to report.
      if (!isFromGuardrail(error)) await keeper?.save(state, opening ?? []).catch(() => {});
      throw error;
    }
  }
  if (loop.signal.aborted) {
    // The SDK needs a moment to record the step that an abort has ended.
    await withinGrace(result.completed).catch(() => {});
    recordOpenStep(state);
  }
  await hooks.afterRun(state);
  if (loop.signal.aborted || result.error) await keeper?.save(state, opening ?? []);
  return result;
}
