/** `haltwise/ai-sdk`: a monitor for `generateText` and `streamText` of the Vercel AI SDK, versions 6 and 7. */

import type {
  generateText,
  PrepareStepFunction,
  PrepareStepResult,
  StepResult,
  streamText,
  TextStreamPart,
  ToolSet,
} from "ai";
import { aWrapUp } from "../../call/wording.js";
import { anObject, aSignal, expect, expectOptions, optional } from "../../core/arguments.js";
import { HaltwiseError } from "../../core/errors.js";
import { toMessages } from "../../formats/index.js";
import type { Monitor } from "../../monitor/monitor.js";
import { STOPPED } from "../../run/race.js";
import { AgentLoop } from "../agent-loop.js";
import { Notes } from "../notes.js";
import { FEEDBACK, feedbackTool, isFeedback } from "./feedback.js";
import { monitoredModel, type RequestContext } from "./model.js";
import { monitoredCallbacks, monitoredTools } from "./tools.js";

type GenerateOptions<TOOLS extends ToolSet> = Parameters<typeof generateText<TOOLS>>[0];
type StreamOptions<TOOLS extends ToolSet> = Parameters<typeof streamText<TOOLS>>[0];

/** Gives inline callbacks their types. The SDK's function that receives the options checks the rest. */
type Callbacks<TOOLS extends ToolSet> = { tools?: TOOLS } & {
  [Name in Prepare]?: PrepareStep<NoInfer<TOOLS>>;
} & Partial<
    Omit<GenerateOptions<TOOLS>, Inferred> & Omit<StreamOptions<TOOLS>, Inferred | keyof GenerateOptions<TOOLS>>
  >;
type Inferred = "model" | "tools" | "output" | "experimental_output" | "runtimeContext" | "toolsContext" | Prepare;

/** `LanguageModel` is left out here too: it is too large a union for the compiler to intersect with the caller's. */
type Prepare = "prepareStep" | "experimental_prepareStep";
type PrepareStep<TOOLS extends ToolSet> = (
  ...step: Parameters<PrepareStepFunction<TOOLS>>
) => Prepared<TOOLS> | PromiseLike<Prepared<TOOLS>>;
type Prepared<TOOLS extends ToolSet> =
  (Omit<NonNullable<PrepareStepResult<TOOLS>>, "model"> & { model?: unknown }) | undefined;

/**
 * Puts one call of `generateText`, `streamText` or a `ToolLoopAgent` under a monitor, and ends the monitor when it is over.
 *
 * A stop is an ordinary result, and `monitor.stop` says why. Steps go on until the policy, your own `stopWhen` or the
 * model ends them. Your callbacks still run, and your `abortSignal` does what it always does and cancels the monitor.
 *
 * ```js
 * const result = await generateText(withMonitor(monitor, { model, tools, prompt }));
 * ```
 */
export function withMonitor<Options extends { model: unknown }, TOOLS extends ToolSet = Record<never, never>>(
  monitor: Monitor,
  options: Options & (Callbacks<TOOLS> | { model: unknown }),
  settings?: {
    /** Spend the last affordable call on a final answer, with tools off. A string is the wording of the request. */
    wrapUp?: boolean | string;
  },
): NoInfer<Options>;
export function withMonitor(monitor: Monitor, given: Given, settings: { wrapUp?: boolean | string } = {}): Given {
  expect(given, anObject, "options");
  expect(given.abortSignal, optional(aSignal), "options.abortSignal");
  expectOptions(settings, { wrapUp: optional(aWrapUp) }, "settings");
  const loop = new AgentLoop(monitor, settings.wrapUp);
  const options = { ...given, ...monitoredCallbacks(given, loop) };
  if (options.abortSignal) loop.run.cancelOn(options.abortSignal);
  // Version 7 ignores the old name of a callback if it is given the new one.
  const onStep = options.onStepEnd ? "onStepEnd" : "onStepFinish";
  const onEnd = options.onEnd ? "onEnd" : "onFinish";
  const prepareStep = options.prepareStep ?? options.experimental_prepareStep;
  const context: RequestContext = { loop, notes: newNotes(), options };
  let hasStarted = false;

  return {
    ...options,
    tools: { ...monitoredTools(options.tools ?? {}, loop), [FEEDBACK]: feedbackTool },
    experimental_transform: [() => endingWith(loop), ...[options.experimental_transform ?? []].flat()],

    prepareStep(step) {
      // Steering may prepare the first step again.
      if (hasStarted && step.stepNumber === 0 && !options.experimental_steering) throw usedTwice();
      hasStarted = true;
      return loop.failOnError(async () => {
        await loop.checkTask(() => toMessages(step.messages));
        const result = await loop.race(() => prepareStep?.(step));
        const prepared = result === STOPPED ? undefined : result;
        const active = prepared?.activeTools ?? options.activeTools ?? options.experimental_activeTools;
        const forbidsTools = loop.run.verifier && (prepared?.toolChoice ?? options.toolChoice) === "none";
        const model = monitoredModel(prepared?.model ?? step.model, { ...context, forbidsTools });
        const activeTools = active && [...active, FEEDBACK];
        return { ...prepared, model, activeTools, ...(forbidsTools && { toolChoice: "auto" }) };
      });
    },

    stopWhen: ({ steps }) =>
      loop.failOnError(async () => {
        await loop.endStep(toMessages(steps.slice(-1)));
        const isRejected = steps.at(-1)?.toolCalls.some(isFeedback);
        if (!loop.run.poll() && !isRejected && (await loop.race(() => isMet(options, steps))) === true)
          await loop.tryCompleteAfterTools();
        // Going on lets the SDK report the caller's abort in its own way.
        return loop.run.isOver() && !options.abortSignal?.aborted;
      }),

    async [onStep](step: StepResult<ToolSet>) {
      try {
        await loop.failOnError(() => loop.endStepIfComplete(toMessages(step)));
      } finally {
        await options[onStep]?.(step);
      }
    },

    async [onEnd](event: never) {
      await loop.finish();
      return options[onEnd]?.(event);
    },

    async onStepError(event) {
      await loop.fail(event.error);
      return options.onStepError?.(event);
    },
  };
}

/** The options that are read here: those of version 6, and what version 7 adds. */
type Given = Omit<GenerateOptions<ToolSet>, "prompt" | "messages"> &
  Pick<StreamOptions<ToolSet>, "experimental_transform"> & {
    onStepEnd?: GenerateOptions<ToolSet>["onStepFinish"];
    onEnd?: GenerateOptions<ToolSet>["onFinish"];
    prepareCall?: unknown;
    experimental_steering?: unknown;
    onStepError?(event: { error: unknown }): unknown;
  };

/** Whether the caller's own `stopWhen` is met. */
async function isMet(options: Given, steps: StepResult<ToolSet>[]): Promise<boolean> {
  const ask = async (shown: typeof steps) =>
    (await Promise.all([options.stopWhen ?? []].flat().map((condition) => condition({ steps: shown })))).some(Boolean);
  // A ToolLoopAgent gives `prepareCall` its settings and then, if they have no `stopWhen`, one that counts 20 steps.
  const keys = Object.keys(options);
  const mayBeDefault =
    steps.length === 20 && options.prepareCall && keys.indexOf("prepareCall") < keys.indexOf("stopWhen");
  return ask(mayBeDefault ? steps.slice(1) : steps);
}

function newNotes(): RequestContext["notes"] {
  return new Notes(
    ({ role, content }) => (role === "tool" ? content.find((part) => "toolCallId" in part)?.toolCallId : undefined),
    (role, text) => ({ role: role === "user" ? role : "assistant", content: [{ type: "text", text }] }),
  );
}

function usedTwice(): HaltwiseError {
  const cause = "serves one call, and has been used. Start a monitor, and call withMonitor, for each call of an agent";
  return new HaltwiseError("invalid_argument", cause, { path: "monitor" });
}

/** Ends the monitor before a stream's last part is passed on, so that `messageMetadata` can read the stop. */
function endingWith(loop: AgentLoop): TransformStream<TextStreamPart<ToolSet>, TextStreamPart<ToolSet>> {
  return new TransformStream({
    async transform(part, controller) {
      if (part.type === "finish") await loop.finish();
      else if (part.type === "error") await loop.fail(part.error);
      // An abort that is not the caller's is the SDK's own `timeout`.
      else if (part.type === "abort") await loop.fail({ name: "TimeoutError" });
      controller.enqueue(part);
    },
  });
}
