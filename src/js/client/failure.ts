/** The ways in which a request fails, and what to tell a person about each. */

import { isObject } from "../core/arguments.js";
import { type ErrorCode, messageOf } from "../core/errors.js";
import { parsedIfJson, parseJson } from "../core/stringify.js";
import { objectOrEmpty, stringOrEmpty } from "../formats/fields.js";

/** A failed request. It stays inside the client, since `detail` may echo a credential until `Endpoint` redacts it. */
export class Failure {
  constructor(
    readonly code: ErrorCode,
    /** What the endpoint did, as the rest of a sentence that starts with its address. */
    readonly what: string,
    /** The server's or the network's own message. */
    readonly detail = "",
    readonly advice = "",
  ) {}
}

/** Whether Node's `fetch` gave up on a connection that was open, which it does after 300 s without a byte. */
export function isFetchTimeout(thrown: unknown): boolean {
  return /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(stringOrEmpty(objectOrEmpty(objectOrEmpty(thrown).cause).code));
}

function timedOut(code: ErrorCode, thrown: unknown): Failure {
  const advice = "Node's fetch gives up after 300 s of silence. For a slower model, pass a fetch that waits longer.";
  return new Failure(code, "sent nothing for too long", networkMessage(thrown), advice);
}

/** `fetch` threw, so no response came. */
export function unreachable(thrown: unknown): Failure {
  if (isFetchTimeout(thrown)) return timedOut("model_unreachable", thrown);
  const advice = "Check baseUrl, that the server is running and, in a browser, that it allows this origin (CORS).";
  return new Failure("model_unreachable", "could not be reached", networkMessage(thrown), advice);
}

/** The body ended before the response was whole. */
export function truncated(thrown?: unknown): Failure {
  if (isFetchTimeout(thrown)) return timedOut("model_response", thrown);
  return new Failure(
    "model_response",
    "broke off before its response was complete",
    thrown ? networkMessage(thrown) : "",
  );
}

/** The body is not a chat completion. */
export function unreadable(text: string): Failure {
  const advice = "Check baseUrl, and any proxy on the way.";
  return new Failure(
    "model_response",
    "answered with something that is not a chat completion",
    messageInBody(text),
    advice,
  );
}

/** An error that came inside a response with status 200. */
export function reported(error: unknown): Failure {
  return new Failure("model_error", "reported an error", messageIn(error) ?? JSON.stringify(error));
}

/** The server responded with an error status. */
export function refused(status: number, body: string): Failure {
  const failure = (code: ErrorCode, advice = "") =>
    new Failure(code, `answered ${status}`, messageInBody(body), advice);
  if (isOutOfCredit(status, body)) return failure("model_quota", "Check the account's credit and quota.");
  // Gemini and xAI return 400 for a bad key.
  const isBadKey =
    status === 400 && /API_KEY_INVALID|API key (not valid|expired)|(incorrect|valid) API key/i.test(body);
  if (status === 401 || status === 403 || isBadKey)
    return failure("model_auth", "Check apiKey, and that it may use this model.");
  if (status === 404) return failure("model_not_found", "Check model, and baseUrl, which usually ends in /v1.");
  if (status === 429) return failure("model_rate_limit", "This is a rate limit: try later, or raise maxRetries.");
  return failure("model_error");
}

/** Whether an error means that the account has no credit left, so that a retry cannot help. */
export function isOutOfCredit(status: number, body: string): boolean {
  // OpenRouter returns 403 for a spent key, and Anthropic 400 for an empty account.
  const isSpent = status === 403 && /limit exceeded|credits/i.test(body);
  return status === 402 || isSpent || /insufficient_quota|budget_exceeded|credit balance/.test(body);
}

/** The part of a body that was written for people: an error's message, a page's title, or else all of it. */
function messageInBody(body: string): string {
  return messageIn(parseJson(body)) ?? /<title>([^<]+)/i.exec(body)?.[1] ?? body;
}

function messageIn(value: unknown, depth = 0): string | undefined {
  if (typeof value === "string") return value || undefined;
  const error: unknown = Array.isArray(value) ? value[0] : value;
  if (!isObject(error) || depth > 4) return undefined;
  // OpenRouter says only "Provider returned error", and keeps the provider's body in `metadata.raw`.
  const { raw } = objectOrEmpty(error.metadata);
  const inner = typeof raw === "string" ? parsedIfJson(raw) : error.error;
  return messageIn(inner, depth + 1) ?? messageIn(error.message ?? error.detail, depth + 1);
}

/** Node says only "fetch failed", and keeps the reason in `cause`. */
function networkMessage(thrown: unknown): string {
  const { cause } = objectOrEmpty(thrown);
  return isObject(cause) ? `${messageOf(thrown)} (${cause.message || cause.code})` : messageOf(thrown);
}
