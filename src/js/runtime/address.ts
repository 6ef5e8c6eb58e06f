/** Checked copies of the names that messages are routed by. */

import { aName, expect, isObject, type Kind, mismatch } from "../core/arguments.js";
import { type AgentId, DefaultTopicId, type TopicId } from "./types.js";

/** The engine keeps these names as UTF-8, in which all lone surrogates would be the same character. */
export const aTypeName: Kind = [
  "a well-formed string of 1 to 1000 characters",
  (value) => typeof value === "string" && value !== "" && value.length <= 1000 && !/\p{Cs}/u.test(value),
];

export function readTopic(topicId: unknown): TopicId {
  if (topicId === undefined || topicId === DefaultTopicId) return DefaultTopicId;
  if (!isObject(topicId)) throw mismatch(topicId, "an object with a type and a source", "topicId");
  const { type, source } = topicId;
  expect(type, aTypeName, "topicId.type");
  expect(source, aName, "topicId.source");
  return Object.freeze({ type, source } as TopicId);
}

export function readRecipient(recipient: unknown): AgentId {
  if (!isObject(recipient)) {
    if (typeof recipient !== "string") throw mismatch(recipient, "an agent's type or its id", "recipient");
    expect(recipient, aTypeName, "recipient");
    return Object.freeze({ type: recipient, key: DefaultTopicId.source });
  }
  const { type, key } = recipient;
  expect(type, aTypeName, "recipient.type");
  expect(key, aName, "recipient.key");
  return Object.freeze({ type, key } as AgentId);
}
