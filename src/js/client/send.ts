/** Posts a request until the server accepts it. */

import { throwIfAborted } from "../core/errors.js";
import { abortable, sleep } from "./abort.js";
import type { Endpoint } from "./endpoint.js";
import { readText } from "./events.js";
import { Failure, isFetchTimeout, isOutOfCredit, refused, unreachable } from "./failure.js";
import type { Draft } from "./request.js";

/** A server that asks for a longer wait than this gets the usual backoff. */
const MAX_WAIT_MS = 60_000;
const MAX_ERROR_BODY = 2 ** 16;
/** The statuses with which servers reject a field. A cap can be too large for the credit or the rate too. */
const REFUSES_BODY = [400, 402, 413, 416, 422, 429, 500];

/**
 * Resolves with the first successful response. It retries what may be temporary, and adapts the draft to rejections.
 */
export async function send(endpoint: Endpoint, draft: Draft, maxRetries: number, signal: AbortSignal) {
  for (let retries = 0; ; ) {
    throwIfAborted(signal);
    const body = draft.body();
    let response: Response;
    try {
      response = await abortable(endpoint.post(body, signal), signal);
    } catch (thrown) {
      if (thrown instanceof Failure) throw thrown;
      // A server that is silent has the request, and may be billing for it.
      if (retries === maxRetries || isFetchTimeout(thrown)) throw unreachable(thrown);
      await sleep(backoff(retries++), signal);
      continue;
    }
    if (response.ok) return response;

    const text = await errorBody(response, signal);
    const { status, headers } = response;
    const wait = retryAfterMs(headers, text);
    // OpenRouter asks for a wait when requests in progress have reserved the credit.
    const isReserved = status === 402 && wait !== undefined;
    if (!isReserved && REFUSES_BODY.includes(status) && draft.adaptToRejection(text)) continue;
    if (retries === maxRetries || !(isReserved || isRetryable(response, text))) throw refused(status, text);
    await sleep(wait ?? backoff(retries), signal);
    retries++;
  }
}

async function errorBody(response: Response, signal: AbortSignal): Promise<string> {
  let text = "";
  try {
    for await (const piece of readText(response, signal)) {
      text += piece;
      if (text.length > MAX_ERROR_BODY) break;
    }
  } catch {
    // The status says enough when the body breaks off.
  }
  return text.slice(0, MAX_ERROR_BODY);
}

function isRetryable({ status, headers }: Response, body: string): boolean {
  const told = headers.get("x-should-retry");
  if (told === "true" || told === "false") return told === "true";
  return !isOutOfCredit(status, body) && (status === 408 || status === 409 || status === 429 || status >= 500);
}

function retryAfterMs(headers: Headers, body: string): number | undefined {
  const after = headers.get("retry-after") || undefined;
  const untilDate = /[a-z]/i.test(after ?? "") ? Math.max(Date.parse(after ?? "") - Date.now(), 0) : Number.NaN;
  // Gemini says it in the body.
  const delay = Number(/retryDelay\W+([\d.]+)s/.exec(body)?.[1]) * 1000;
  const waits = [Number(headers.get("retry-after-ms") || undefined), Number(after) * 1000, untilDate, delay];
  return waits.find((wait) => wait >= 0 && wait <= MAX_WAIT_MS);
}

function backoff(retries: number): number {
  return Math.min(500 * 2 ** retries, 8000) * (1 - Math.random() / 4);
}
