import { aWrapUp, wordingOf } from "../call/wording.js";
import { policyOf } from "../conditions/policy.js";
import {
  aCount,
  aFunction,
  aList,
  aName,
  anObject,
  anything,
  aSignal,
  expect,
  expectOptions,
  hasMethod,
  isObject,
  type Kind,
  optional,
} from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import { isStep, type Message } from "../core/message.js";
import * as operations from "../engine/operations.js";
import { SETTINGS } from "../run/settings.js";
import type { Answer } from "./answer.js";
import { streamOf } from "./events.js";
import { turnOf } from "./hooks.js";
import { type Plan, plans } from "./plan.js";
import { TeamRun } from "./team-run.js";
import { Turns } from "./turns.js";
import type { Agent, Reply, RunEvent, RunOptions, RunResult, TeamOptions, TurnContext } from "./types.js";

const aRole: Kind = ['"agent" or "user"', (value) => value === "agent" || value === "user"];
const aTask: Kind = [
  "a string, a message or a list of messages",
  (value) => typeof value === "string" || (typeof value === "object" && value !== null),
];
const aDecision: Kind = ["true, false or a reason to deny", (value) => ["boolean", "string"].includes(typeof value)];
const aTracker: Kind = ["a CompletionTracker", (value) => hasMethod(value, "record")];
const aRequirement: Kind = ["true, false or { reminders }", (value) => typeof value === "boolean" || isObject(value)];

/**
 * Agents that take turns until a policy stops them. It checks the task, then each step. A handoff's target or a
 * signal's `nextAgent` speaks next if it is a member; otherwise the next in order does.
 *
 * A team keeps no state between runs, so it can serve many at once.
 */
export class RoundRobinTeam implements Agent {
  /** Its name as a member of another team. */
  readonly name: string;
  readonly #plan: Plan;

  constructor(options: TeamOptions) {
    expectOptions(options, {
      agents: aList,
      terminationCondition: anything,
      name: optional(aName),
      requireCompletion: optional(aRequirement),
      wrapUp: optional(aWrapUp),
      answerFrom: optional(aName),
    });
    const { agents, terminationCondition, name = "team", requireCompletion, wrapUp, answerFrom } = options;
    for (const [index, agent] of agents.entries()) expectAgent(agent, `agents[${index}]`);
    if (isObject(requireCompletion)) expectOptions(requireCompletion, { reminders: aCount }, "requireCompletion");
    const isAgent = (value: unknown) => agents.some((agent) => agent.name === value && agent.role !== "user");
    expect(answerFrom, optional(["the name of a member who is not a person", isAgent]), "answerFrom");
    this.name = name;
    this.#plan = {
      name,
      answerFrom,
      agents: [...agents],
      policy: policyOf(terminationCondition, "terminationCondition"),
      reminders: requireCompletion === true ? 1 : requireCompletion ? requireCompletion.reminders : undefined,
      wrapUp: wordingOf(wrapUp),
    };
    new Turns(this.#plan).free();
    plans.set(this, this.#plan);
  }

  /** Resolves however the run ends, even if an agent or a tool never does. It rejects only on bad arguments. */
  async run(options: RunOptions): Promise<RunResult> {
    return new TeamRun(this.#plan, expectRunOptions(options)).playToResult();
  }

  /**
   * The run as it happens; the last event is always the result. No step begins until your loop has dealt with the
   * events before it. Leaving the loop early cancels the run.
   */
  runStream(options: RunOptions): AsyncIterable<RunEvent> {
    return streamOf((events) => new TeamRun(this.#plan, expectRunOptions(options), { events }));
  }

  /**
   * Takes a turn in another team, as a child of its run, with its conversation as history. It shows only its answer,
   * and declares success only if it completed. If it is stopped, its answer so far is kept as a partial message.
   * An error, a wait for approval and a handoff to an outsider pass on to the outer team.
   */
  async reply(messages: readonly Message[], context: TurnContext): Promise<Reply> {
    const outer = turnOf(context);
    const { monitor: parent, signal } = context;
    // An agent that wraps this team may have changed the conversation, and may not want its answer shown.
    const isMember = outer?.agent === this;
    // Its agents are asked for a final answer only once their own next call is the last.
    const history = isMember ? [] : messages.filter((message) => message !== outer?.team.wrapUp.request);
    const inner = new TeamRun(this.#plan, { history, parent, signal }, { outer, isMember });
    const author = { source: this.name, role: "agent" } as const;
    const played = inner.play().then(() => inner.answer());
    const say = (content: string, partial: boolean): Message => ({
      type: "text",
      ...author,
      content,
      ...(partial && { partial }),
    });
    const remainsOf = ({ answer }: Answer) =>
      (answer === null ? [] : [say(answer, true)]).concat(inner.wrapUp.findings);
    if (isMember) outer.remains = played.then(remainsOf);
    const { answer, answerIsPartial } = await played;
    const { outcome, reason, causes } = inner.run.end();
    if (outcome === "error") throw inner.run.thrown ? inner.run.thrown.error : new Error(reason);
    // After a wrap-up, the outer team first takes the final answer.
    if (outer && !inner.wrapUp.request) inner.run.act(operations.shareBudgetStop);
    if (inner.isAwaitingApproval) {
      if (!outer)
        throw new HaltwiseError("invalid_argument", "is not a team's, so no call can wait for approval", {
          path: "context",
        });
      outer.awaitApproval();
    }
    const isCut =
      parent.stop && (answer === null || (outer && (outcome === "cancelled" || causes[0]?.condition === "budget")));
    if (isCut || inner.isAwaitingApproval || outer?.mustGiveWay) return [];
    const { handoff } = inner;
    if (handoff) {
      const { target, content } = handoff;
      const passedOn: Message = { type: "handoff", ...author, target, content };
      return answer === null || answer === content ? passedOn : [say(answer, answerIsPartial), passedOn];
    }
    const declaration = { success: outcome === "completed" };
    if (outer) outer.declare(declaration, outer.team.wantsDeclaration);
    else context.complete(declaration);
    const said = say(answer ?? "", answer === null ? outcome !== "completed" : answerIsPartial);
    // A refusal stays one in the outer run.
    const finishReason = said.partial && outcome === "failed" && inner.transcript.own.findLast(isStep)?.finishReason;
    return finishReason ? { ...said, finishReason } : said;
  }
}

function expectAgent(agent: Agent, path: string): void {
  expect(agent, anObject, path);
  expect(agent.name, aName, `${path}.name`);
  expect(agent.role, optional(aRole), `${path}.role`);
  expect(agent.reply, aFunction, `${path}.reply`);
}

function expectRunOptions(options: RunOptions): RunOptions {
  expectOptions(options, {
    ...SETTINGS,
    task: optional(aTask),
    history: optional(aList),
    resume: anything,
    decisions: optional(anObject),
    signal: optional(aSignal),
    parent: anything,
    tracker: optional(aTracker),
  });
  if (options.resume !== undefined && options.history !== undefined) {
    throw new HaltwiseError("invalid_argument", "cannot go with `resume`, which has its own messages", {
      path: "history",
    });
  }
  for (const [id, decision] of Object.entries(options.decisions ?? {})) {
    expect(decision, aDecision, `decisions[${JSON.stringify(id)}]`);
    if (options.resume === undefined)
      throw new HaltwiseError("invalid_argument", "need `resume`, the state that waits for them", {
        path: "decisions",
      });
  }
  return options;
}
