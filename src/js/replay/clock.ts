/** A recorded run's clock, which is paused while a person replies, as a team's is. */

import { roleIn } from "../core/message.js";
import { objectOrEmpty, stringOrEmpty } from "../formats/fields.js";
import type { RecordedMessage } from "./types.js";

/** What shows that a user message is an environment's: its sender's name, or how its text opens. */
const ENVIRONMENT = /^(environment|env|observation|tool)$/i;
const OBSERVATION = /^\s*(observation( \d+)?:|<(observation|returncode|tool_response|tool_result)>)/i;

/** The seconds charged by the time of each message that has a timestamp. It is empty if no wait can be measured. */
export function clockOf(messages: RecordedMessage[]): Map<RecordedMessage, number> {
  const times = new Map<RecordedMessage, number>();
  if (!messages.some(({ timestamp }) => timestamp !== undefined)) return times;
  // Nothing is charged up to the first timestamp.
  let [latest, origin, isHeld, isJudged] = [-Infinity, 0, true, false];
  let elapsed = 0;
  for (const message of messages) {
    // Where a person's message has no timestamp, the wait is somewhere before the next that has.
    isHeld ||= isFromPerson(message);
    if (message.timestamp === undefined) continue;
    latest = Math.max(latest, message.timestamp);
    if (isHeld) origin = latest - elapsed;
    else [elapsed, isJudged] = [latest - origin, true];
    times.set(message, elapsed);
    isHeld = false;
  }
  return isJudged ? times : new Map();
}

function isFromPerson(message: RecordedMessage): boolean {
  const { source, content = "", data, results } = message;
  if (Array.isArray(data) && data.some((part) => /approval.response$/.test(stringOrEmpty(objectOrEmpty(part).type))))
    return true;
  return roleIn(message) === "user" && !results && !ENVIRONMENT.test(source) && !OBSERVATION.test(content);
}
