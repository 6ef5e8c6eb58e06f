/** Where requests go, and the credentials that go with them and nowhere else. */

import { aString, expect } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { OpenAIChatOptions } from "./chat.js";
import { Failure } from "./failure.js";

/** The most of a provider's own words that an error repeats. */
const MAX_QUOTED = 500;
const CREDENTIAL = /auth|key|token|secret|cookie|pass|sig|code/i;
const MAX_REDIRECTS = 5;

/** Posts to one Chat Completions address, and keeps its credentials out of errors and redirects. */
export class Endpoint {
  readonly hostname: string;
  readonly #url: URL;
  readonly #headers = new Map([["content-type", "application/json"]]);
  readonly #fetch: typeof fetch | undefined;
  readonly #secrets: string[];
  /** Whether `fetch` could take a credential along if it followed a redirect by itself. */
  readonly #guardsRedirects: boolean;

  constructor({ baseUrl = "https://api.openai.com/v1", apiKey, headers = {}, body, fetch }: OpenAIChatOptions) {
    this.#url = completionsUrl(baseUrl);
    this.hostname = this.#url.hostname;
    this.#fetch = fetch;
    if (apiKey?.trim()) this.#setHeader("authorization", `Bearer ${apiKey.trim()}`, "apiKey");
    for (const [name, value] of Symbol.iterator in headers ? new Headers(headers) : Object.entries(headers)) {
      expect(value, aString, `headers.${name}`);
      this.#setHeader(name, value, `headers.${name}`);
    }
    const inBody = secretsIn(fieldsOf(body));
    this.#secrets = [
      ...secretsIn([...this.#headers, ...this.#url.searchParams]),
      ...secretsInPath(this.#url),
      ...inBody,
      // The longest come first, since one may contain another.
    ].sort((a, b) => b.length - a.length);
    // Browsers remove `Authorization` from a request to another origin. Not every server runtime does.
    const harmless = globalThis.location ? /^(content-type|authorization)$/ : /^content-type$/;
    this.#guardsRedirects = inBody.length > 0 || [...this.#headers].some(([name]) => !harmless.test(name));
  }

  async post(body: string, signal: AbortSignal): Promise<Response> {
    // A browser's fetch refuses to be called as another object's method.
    const send = this.#fetch ?? globalThis.fetch;
    if (!send)
      throw new Failure("model_unreachable", "was not called", "this host has no fetch", "Pass one as `fetch`.");
    const redirect = this.#guardsRedirects ? "manual" : "follow";
    const init: RequestInit = { method: "POST", headers: Object.fromEntries(this.#headers), body, signal, redirect };
    let url = this.#url;
    for (let redirects = 0; ; redirects++) {
      const response = await send(url.href, init);
      // A browser hides where a redirect leads.
      const location = response.type === "opaqueredirect" ? "about:blank" : response.headers.get("location");
      if (!location || response.ok || response.status >= 400) return response;
      response.body?.cancel().catch(() => {});
      url = new URL(location, url);
      if (url.origin !== this.#url.origin || redirects === MAX_REDIRECTS) {
        const advice = "Credentials are sent only to the origin of baseUrl, so set it to the final address.";
        throw new Failure("model_error", "redirected the request", url.host, advice);
      }
    }
  }

  /** Turns a {@link Failure} into an error of one short line, without credentials. Other errors pass through. */
  explain(error: unknown): unknown {
    if (!(error instanceof Failure)) return error;
    const detail = this.#redact(error.detail)
      .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
      .trim();
    const quoted = detail.length > MAX_QUOTED ? `${detail.slice(0, MAX_QUOTED)}…` : detail;
    const address = this.#url.origin + this.#redact(this.#url.pathname);
    const what = `${address} ${error.what}${quoted && `: ${quoted}`}`;
    return new HaltwiseError(error.code, error.advice ? `${what.replace(/\.$/, "")}. ${error.advice}` : what);
  }

  #setHeader(name: string, value: string, path: string): void {
    // Checked here because the platform's own error would quote the value.
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || !/^[\t -~\xa0-\xff]*$/.test(value.trim())) {
      throw new HaltwiseError("invalid_argument", "has a character that an HTTP header cannot carry", { path });
    }
    this.#headers.set(name.toLowerCase(), value.trim());
  }

  #redact(text: string): string {
    for (const secret of this.#secrets) {
      const escaped = JSON.stringify(secret).slice(1, -1);
      const forms = [secret, encodeURIComponent(secret), escaped, escaped.replaceAll("/", "\\/")];
      const pattern = forms.map((form) => form.replace(/\W/g, "\\$&")).join("|");
      // A placeholder key such as "x" is also part of ordinary words.
      text = text.replace(new RegExp(secret.length < 8 ? `(?<!\\w)(${pattern})(?!\\w)` : pattern, "g"), "[redacted]");
    }
    return text;
  }
}

function secretsIn(fields: [name: string, value: string][]): string[] {
  return fields.flatMap(([name, value]) => (CREDENTIAL.test(name) && value.replace(/^(bearer|basic) +/i, "")) || []);
}

/** The strings in JSON at any depth, each with its key, or in a list the list's. */
function fieldsOf(value: unknown, name = ""): [string, string][] {
  if (typeof value === "string") return [[name, value]];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => fieldsOf(inner, Array.isArray(value) ? name : key));
}

/** Gateways take a key as a segment of the path. It has no name there, so it is known by its look. */
function secretsInPath({ pathname }: URL): string[] {
  return pathname.split("/").filter((segment, index, segments) => {
    const before = segments[index - 1] ?? "";
    const looksRandom = segment.length >= 12 && /[\dA-Z_]|^sk-|key|secret|token|[a-z]{20}/.test(segment);
    return segment && (/^(key|token)s?$/.test(before) || (looksRandom && before !== "deployments"));
  });
}

function completionsUrl(baseUrl: string): URL {
  const refuse = (cause: string) => new HaltwiseError("invalid_argument", cause, { path: "baseUrl" });
  let url: URL | undefined;
  try {
    url = new URL(baseUrl, globalThis.location?.href);
  } catch {
    // Refused below, in words that do not quote it.
  }
  if (!url || !/^https?:$/.test(url.protocol)) throw refuse("must be an address that starts with http:// or https://");
  if (url.username || url.password) throw refuse("must not hold a user name or password; use apiKey or headers");
  url.pathname = `${url.pathname.replace(/(\/chat\/completions)?\/*$/, "")}/chat/completions`;
  return url;
}
