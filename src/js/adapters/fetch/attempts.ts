/** One request of the client's, and each attempt at sending it. */

import { beginCall } from "../../call/begin.js";
import { lowerCap, raiseCap, reachedCap } from "../../call/cap.js";
import { estimateInput } from "../../call/estimate.js";
import type { ModelCall } from "../../call/model-call.js";
import { abortable } from "../../client/abort.js";
import { MAX_CAP_CHANGES, TEMPORARY_LIMIT } from "../../client/quirks.js";
import { aPositiveCount } from "../../core/arguments.js";
import { throwIfAborted } from "../../core/errors.js";
import type { Stop } from "../../core/shapes.js";
import type { Fields } from "../../formats/fields.js";
import { servedBy } from "../../formats/usage.js";
import type { Quirks } from "./protocols/protocol.js";
import { ResponseRelay } from "./relay.js";
import { type ResponseContext, ResponseReporter } from "./reporter.js";
import type { ModelRequest } from "./request.js";

/** What one model on one server has been found to need, and the size of its latest conversation. */
export type ServerState = Quirks & { largestCap: number; conversationTokens: number };

/** What all the requests of one `monitoredFetch` share. */
export type SendContext = ResponseContext & {
  fetch: typeof fetch;
  /** The wording of the request for a final answer, if there is to be one. */
  wrapUp: string | undefined;
};

/** The statuses with which servers refuse a field, or a cap that is over a rate or a balance. */
const REFUSES_BODY = [400, 402, 413, 422, 429, 500];

/** Sends a request, and sends it again if the server rejects one of the changes that were made to it. */
export class Attempts {
  readonly #context: SendContext;
  readonly #request: ModelRequest;
  readonly #server: ServerState;
  /** What the server's rejections of this request have shown. Later requests use it only if this one succeeds. */
  readonly #found: Partial<ServerState> = {};
  readonly #mayEdit: boolean;
  readonly #choices: number;
  /** The caller's cap on each choice, or infinity. */
  readonly #ownCap: number;
  /** The cap that the server's last rejection called for. */
  #nextCap: { lowest?: number; highest?: number } = {};

  constructor(context: SendContext, request: ModelRequest, server: ServerState) {
    this.#context = context;
    this.#request = request;
    this.#server = server;
    this.#mayEdit = !request.args.isSigned;
    this.#choices = countIn(request.summary.choices) ?? 1;
    this.#ownCap = countIn(request.summary.cap) ?? Infinity;
  }

  async send(): Promise<Response> {
    const { summary, body } = this.#request;
    const earlier = summary.isContinued ? this.#server.conversationTokens : 0;
    const promptTokens = earlier + estimateInput(earlier ? summary.history : body);
    for (let retries = MAX_CAP_CHANGES; ; retries--) {
      const call = await this.#begin(promptTokens);
      if (!call) return this.#stopResponse();
      const response = await this.#attempt(call, promptTokens, retries > 0);
      if (response) return response;
    }
  }

  async #begin(promptTokens: number): Promise<ModelCall | null> {
    const { run, source, wrapUp } = this.#context;
    const { summary, body, args } = this.#request;
    const { signal } = args;
    throwIfAborted(signal);
    const maxOutputTokens = countIn(this.#ownCap * this.#choices);
    const wrapsUp = this.#mayEdit && wrapUp !== undefined;
    const options = { source, model: summary.model, prompt: body, promptTokens, maxOutputTokens, wrapUp: wrapsUp };
    const begun = beginCall(run, options);
    if (!signal) return begun;
    return abortable(begun, signal).catch((error) => {
      begun.then((call) => call?.fail()).catch(() => {});
      throw error;
    });
  }

  /** Returns undefined if the server rejected one of our own changes, and the request should be sent again. */
  async #attempt(call: ModelCall, promptTokens: number, mayRetry: boolean): Promise<Response | undefined> {
    const { run, fetch: send } = this.#context;
    const { args, protocol, body, summary } = this.#request;
    const connection = new AbortController();
    let relay: ResponseRelay | undefined;
    const onStop = () => {
      if (relay) relay.wasStopped = true;
      connection.abort(call.signal.reason);
    };
    const caller = args.signal;
    const onAbort = () => connection.abort(caller?.reason);
    const release = () => caller?.removeEventListener("abort", onAbort);
    caller?.addEventListener("abort", onAbort);
    call.signal.addEventListener("abort", onStop);
    if (call.signal.aborted) onStop();
    if (caller?.aborted) onAbort();

    const cap = this.#capFor(call);
    let sent: Fields;
    let response: Response;
    try {
      throwIfAborted(connection.signal);
      sent = this.#edit(call, cap);
      const init = args.initWith(connection.signal, sent === body ? undefined : sent);
      response = await abortable(Promise.resolve(send(args.input, init)), connection.signal);
      if (!response.ok) {
        const isOurs = REFUSES_BODY.includes(response.status);
        const error = isOurs ? await abortable(response.clone().text(), connection.signal) : "";
        // OpenAI reports a response that used up its cap as an error, and bills it.
        if (reachedCap(error)) call.report({ outputTokens: countIn(cap ?? this.#ownCap) });
        await call.fail();
        release();
        return mayRetry && sent !== body && this.#adaptTo(error, cap, sent) ? undefined : response;
      }
    } catch (error) {
      release();
      await call.fail();
      if (call.signal.aborted && !caller?.aborted) return this.#stopResponse();
      throw error;
    }

    Object.assign(this.#server, this.#found);
    const names = { ...(summary.model && { model: summary.model }), ...servedBy(this.#provider()) };
    const reporter = new ResponseReporter(this.#context, call, protocol.filter(summary, body, sent), names);
    relay = new ResponseRelay(run, reporter, response, connection);
    relay.wasStopped = call.signal.aborted;
    this.#server.conversationTokens = promptTokens;
    const done = relay.run().finally(() => {
      release();
      this.#server.conversationTokens = promptTokens + (call.charged?.outputTokens ?? 0);
    });
    if (summary.isStream) return withBody(response, relay.body, false);

    // The client has seen nothing yet of a response that is not streamed, so a stop can still be reported as an error.
    const [whole] = await Promise.allSettled([new Response(relay.body).arrayBuffer(), done]);
    if (relay.wasStopped && !caller?.aborted) return this.#stopResponse();
    if (whole.status === "rejected") throw whole.reason;
    return withBody(response, whole.value, relay.wasRewritten);
  }

  /** The cap to put in the body, or undefined if the caller's own stands. */
  #capFor({ maxOutputTokens }: ModelCall): number | undefined {
    const allowed = Math.max(1, Math.floor((maxOutputTokens ?? Infinity) / this.#choices));
    if (!this.#mayEdit || allowed >= this.#ownCap) return undefined;
    const { lowest = 1, highest = this.#server.largestCap } = this.#nextCap;
    return Math.min(Math.max(Math.min(allowed, highest), lowest), this.#ownCap);
  }

  #edit(call: ModelCall, cap: number | undefined): Fields {
    const { protocol, body } = this.#request;
    if (!this.#mayEdit) return body;
    const note = [...call.notes, ...(call.wrapsUp ? [this.#context.wrapUp] : [])].join("\n\n");
    return protocol.edit(body, { cap, note, forbidsTools: call.wrapsUp }, { ...this.#server, ...this.#found });
  }

  /**
   * Adjusts whichever of our changes the error is about, or returns false if it is about none. A cap is never left out.
   */
  #adaptTo(error: string, cap: number | undefined, sent: Fields): boolean {
    const highest = cap && lowerCap(error, cap);
    if (highest) {
      this.#nextCap = { highest };
      if (!TEMPORARY_LIMIT.test(error)) this.#found.largestCap = highest;
      return true;
    }
    const quirk = this.#request.protocol.quirkIn?.(error, this.#request.body, sent);
    if (quirk && Object.keys(quirk).every((key) => !(key in this.#found))) {
      Object.assign(this.#found, quirk);
      return true;
    }
    const lowest = cap && cap < this.#ownCap && raiseCap(error, cap);
    if (lowest) this.#nextCap = { lowest };
    return Boolean(lowest);
  }

  /** Vertex's hosts do not have its name in them. */
  #provider(): string {
    const { hostname } = this.#request.args;
    return hostname.endsWith("aiplatform.googleapis.com") ? "vertex" : hostname;
  }

  /** Every SDK throws on status 402 with this body, keeps its message, and does not retry. */
  #stopResponse(): Response {
    const { outcome, reason } = this.#context.run.stop as Stop;
    // The AI SDK reads a Gemini error's message only if it also has a code and a status.
    const error = { type: "haltwise_stop", message: reason, code: 402, status: "HALTWISE_STOP" };
    const headers = { "x-haltwise-stop": outcome, "x-should-retry": "false" };
    return Response.json({ type: "error", error }, { status: 402, statusText: "Payment Required", headers });
  }
}

function countIn(value: unknown): number | undefined {
  return aPositiveCount[1](value) ? Number(value) : undefined;
}

/** The provider's response with another body. */
function withBody(response: Response, body: BodyInit, isRewritten: boolean): Response {
  if (!response.body) return response;
  const { status, statusText, url, redirected, type } = response;
  const headers = new Headers(response.headers);
  if (isRewritten) headers.delete("content-length");
  const fixed = { url: { value: url }, redirected: { value: redirected }, type: { value: type } };
  return Object.defineProperties(new Response(body, { status, statusText, headers }), fixed);
}
