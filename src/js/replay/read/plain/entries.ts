/** Finds the messages of an object that is a run: its list, and what is kept beside the list. */

import { isObject } from "../../../core/arguments.js";
import { parseJson, stringify } from "../../../core/stringify.js";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../../formats/fields.js";
import { inside, type Place, unreadable } from "../../place.js";
import { type Entry, entriesOf } from "../format.js";
import { stepsAfterHistory } from "../swe-agent.js";
import { isConversation, isMessage, isSdkStep } from "./kinds.js";
import { split } from "./split.js";

/** `holder` is the object that has it. */
type List = { path: string; items: unknown[]; holder: Fields };

/** Whether it is a list of messages, or an object in which {@link entriesIn} would find some. */
export function holdsRun(value: unknown): boolean {
  if (!isObject(value)) return isConversation(value);
  if (Array.isArray(parsed(value.messages))) return true;
  const isResult = Array.isArray(value.steps);
  // A completion may have its request beside it.
  return (!isMessage(value) || "choices" in value) && (isResult || listsIn(value).length > 0);
}

export function entriesIn(run: Fields, place: Place): Entry[] {
  const [list, other] = listsIn(run);
  if (list && other) throw twoLists(place, list.path, other.path);
  if (!list && run.messages !== undefined) throw unreadable(inside(place, "messages"), "must be a list of messages");
  if (!list) {
    if (hasSdkSteps(run)) return entriesOf(run.steps, place, "steps");
    if (Array.isArray(run.steps)) return [{ item: run, place, path: "" }];
    throw unreadable(place, 'is not a run: it has no "messages", and no other key holds a list of them');
  }

  const entries = entriesOf(list.items, place, list.path);
  // Anthropic and the AI SDK keep the system prompt beside the messages.
  const system = list.holder.system ?? run.system;
  if (typeof system === "string" || Array.isArray(system)) {
    entries.unshift({ item: { role: "system", content: system }, place, path: "system" });
  }
  if (hasSdkSteps(run)) {
    const steps = entriesOf(run.steps, place, "steps");
    if (split(steps).length > 1) throw twoLists(place, list.path, "steps");
    // What follows the prompt is in the steps too, where it has its usage.
    return [...entries.slice(0, entries.findLastIndex(({ item }) => isPrompt(item)) + 1), ...steps];
  }
  for (const item of stepsAfterHistory(run)) entries.push({ item, place, path: "trajectory" });

  const [path, item] = responseIn(run) ?? [];
  if (path !== undefined) {
    // A logger may have added the response to the messages already.
    if (gist(entries.at(-1)?.item) === gist(item)) entries.pop();
    entries.push({ item, place, path });
  } else if (list.holder === run && holdsRun(run.response) && list.items !== run.response) {
    throw twoLists(place, list.path, "response");
  }
  return entries;
}

/** The lists of messages in an object, or failing that in the objects that it holds. */
function listsIn(holder: Fields, prefix = ""): List[] {
  const hasSpeakers = (items: unknown[]) => items.some((item) => isMessage(item) && ("role" in item || "lc" in item));
  const main = ["messages", "history"].find((key) => Array.isArray(parsed(holder[key])));
  const lists: List[] = [];
  for (const [key, items] of Object.entries(holder)) {
    if (key === "steps" && !prefix && hasSdkSteps(holder)) continue;
    if (key === main || (isConversation(items) && (!main || hasSpeakers(items)))) {
      lists.push({ path: prefix + key, items: parsed(items) as unknown[], holder });
    }
  }
  if (lists.length || prefix || Array.isArray(holder.steps)) return lists;
  return Object.entries(holder).flatMap(([key, value]) => (isObject(value) ? listsIn(value, `${key}.`) : []));
}

/** The response in a log of a request: among the request's keys, or under one of its own. */
function responseIn(run: Fields): [path: string, response: unknown] | undefined {
  const { choices, role, content, usage, model, created, stop_reason } = run;
  if (Array.isArray(choices) && choices.some((choice) => choice?.message))
    return ["", { choices, usage, model, created }];
  if (role === "assistant" && content) return ["", { role, content, usage, model, stop_reason }];
  for (const key of ["response", "completion"]) {
    const value = run[key];
    if (value && typeof value === "string") return [key, { role: "assistant", content: value }];
    if (isMessage(value)) return [key, value];
    if (isMessage(objectOrEmpty(value).body)) return [`${key}.body`, objectOrEmpty(value).body];
  }
  return undefined;
}

/** Who said what, in a message or a completion. */
function gist(item: unknown): string {
  const { choices } = objectOrEmpty(item);
  const {
    role = "assistant",
    content,
    tool_calls,
  } = objectOrEmpty(Array.isArray(choices) ? choices[0]?.message : item);
  return stringify(content || tool_calls ? [role, content || null, tool_calls ?? null] : item);
}

/** A database or a data frame exports a list as JSON text. */
const parsed = (value: unknown) => (typeof value === "string" ? parseJson(value) : value);
const hasSdkSteps = (run: Fields): run is { steps: unknown[] } => Array.isArray(run.steps) && run.steps.some(isSdkStep);
const isPrompt = (item: unknown) => /^(user|system)$/i.test(stringOrEmpty(objectOrEmpty(item).role));

function twoLists(place: Place, ...paths: string[]) {
  const keys = paths.map((path) => JSON.stringify(path)).join(" and ");
  return unreadable(place, `is ambiguous: ${keys} each hold messages; keep one list to a run`);
}
