/** Tells a model's request from any other, and reads it. */

import { asBytes, isBytes, isObject } from "../../core/arguments.js";
import { parseJson } from "../../core/stringify.js";
import type { Fields } from "../../formats/fields.js";
import { anthropic } from "./protocols/anthropic.js";
import { chatCompletions } from "./protocols/chat-completions.js";
import { gemini } from "./protocols/gemini.js";
import type { Protocol, RequestSummary } from "./protocols/protocol.js";
import { responses } from "./protocols/responses.js";

const PROTOCOLS = [chatCompletions, responses, anthropic, gemini];
/** Headers that sign the exact bytes of the body, which therefore must not be edited. */
const SIGNATURES = ["x-amz-content-sha256", "content-digest", "content-md5", "digest", "signature"];

/** The arguments of one call of `fetch`. */
export class FetchArguments {
  readonly input: RequestInfo | URL;
  init: RequestInit | undefined;
  readonly #request: Request | undefined;
  /** Empty where the address is relative, as it may be in a page. */
  readonly hostname: string;
  readonly path: string;

  constructor(input: RequestInfo | URL, init: RequestInit | undefined) {
    this.input = input;
    this.init = init;
    this.#request = typeof input === "object" && "url" in input ? input : undefined;
    const address = this.#request?.url ?? String(input);
    const url = URL.canParse(address) ? new URL(address) : undefined;
    this.hostname = url?.hostname ?? "";
    this.path = (url?.pathname ?? address.replace(/[?#].*/s, "")).replace(/\/$/, "");
  }

  get isPost(): boolean {
    return (this.init?.method ?? this.#request?.method)?.toUpperCase() === "POST";
  }

  get signal(): AbortSignal | undefined {
    return this.init?.signal ?? this.#request?.signal;
  }

  get isSigned(): boolean {
    const headers = this.#headers();
    return SIGNATURES.some((name) => headers.has(name)) || /^AWS4-/.test(headers.get("authorization") ?? "");
  }

  /** The `init` with which to send it under another signal, and with another body if one is given. */
  initWith(signal: AbortSignal, body: Fields | undefined): RequestInit {
    if (!body) return { ...this.init, signal };
    const headers = this.#headers();
    const edited = { ...this.init, signal, body: JSON.stringify(body) };
    if (!headers.has("content-length")) return edited;
    headers.delete("content-length");
    return { ...edited, headers };
  }

  /** The body as text, unless it is a form. A body that can be read only once is replaced by its bytes. */
  async text(): Promise<string | undefined> {
    const body = this.init?.body ?? this.#request?.clone().body;
    if (typeof body === "string") return body;
    if (isBytes(body)) return new TextDecoder().decode(asBytes(body));
    if (!body || !("getReader" in body || "arrayBuffer" in body || Symbol.asyncIterator in body)) return undefined;
    const bytes = await new Response(body).arrayBuffer();
    this.init = { ...this.init, body: bytes };
    return new TextDecoder().decode(bytes);
  }

  #headers(): Headers {
    return new Headers(this.init?.headers ?? this.#request?.headers);
  }
}

/** A request for a model's response. */
export type ModelRequest = { args: FetchArguments; protocol: Protocol; body: Fields; summary: RequestSummary };

/** Undefined if the request is in none of the protocols. Hosts and prefixes vary, so the path's end and the body decide. */
export async function readModelRequest(args: FetchArguments): Promise<ModelRequest | undefined> {
  const protocol = args.isPost && PROTOCOLS.find(({ path }) => path.test(args.path));
  if (!protocol) return undefined;
  const body = parseJson((await args.text()) ?? "");
  if (!isObject(body)) return undefined;
  const summary = protocol.read(body, args.path);
  return summary && { args, protocol, body, summary: { ...summary, model: summary.model || undefined } };
}
