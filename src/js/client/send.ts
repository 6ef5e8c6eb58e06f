/** Posts a request until the server accepts it. Nothing is retried after that, so no output arrives twice. */

import { abortable, sleep } from "./abort.js";
import type { Endpoint } from "./endpoint.js";
import { readText } from "./events.js";
import { isOutOfCredit, refused, unreachable } from "./failure.js";
import type { Draft } from "./request.js";

/** A server that asks for a longer wait than this gets the usual backoff. */
const MAX_WAIT_MS = 60_000;
const MAX_ERROR_BODY = 2 ** 16;

export async function send(endpoint: Endpoint, draft: Draft, maxRetries: number, signal: AbortSignal) {
  for (let retries = 0; ; ) {
    signal.throwIfAborted();
    const body = draft.body();
    let response: Response;
    try {
      response = await abortable(endpoint.post(body, signal), signal);
    } catch (thrown) {
      if (retries === maxRetries) throw unreachable(thrown);
      await sleep(backoff(retries++), signal);
      continue;
    }
    if (response.ok) {
      draft.accepted();
      return response;
    }

    const text = await errorBody(response, signal);
    if (draft.concede(response.status, text)) continue;
    if (retries === maxRetries || !mayPass(response, text)) throw refused(response.status, text);
    await sleep(askedWait(response.headers) ?? backoff(retries), signal);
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

function mayPass({ status, headers }: Response, body: string): boolean {
  const told = headers.get("x-should-retry");
  if (told === "true" || told === "false") return told === "true";
  return !isOutOfCredit(status, body) && (status === 408 || status === 409 || status === 429 || status >= 500);
}

function askedWait(headers: Headers): number | undefined {
  const after = headers.get("retry-after") || undefined;
  const untilDate = /[a-z]/i.test(after ?? "") ? Math.max(Date.parse(after ?? "") - Date.now(), 0) : Number.NaN;
  const waits = [Number(headers.get("retry-after-ms") || undefined), Number(after) * 1000, untilDate];
  return waits.find((wait) => wait >= 0 && wait <= MAX_WAIT_MS);
}

function backoff(retries: number): number {
  return Math.min(500 * 2 ** retries, 8000) * (1 - Math.random() / 4);
}
