/** Where requests go, and the credentials that go with them and nowhere else. */

import { aString, expect } from "../core/arguments.js";
import { HaltwiseError } from "../core/errors.js";
import type { OpenAIChatOptions } from "./chat.js";
import { Failure } from "./failure.js";

/** The most of a provider's own words that an error repeats. */
const MAX_QUOTED = 500;
const CREDENTIAL = /auth|key|token|secret|cookie|pass|sig|code/i;

export class Endpoint {
  readonly hostname: string;
  readonly #url: URL;
  readonly #headers = new Headers({ "content-type": "application/json" });
  readonly #fetch: typeof fetch | undefined;

  constructor({ baseUrl = "https://api.openai.com/v1", apiKey, headers = {}, fetch }: OpenAIChatOptions) {
    this.#url = completionsUrl(baseUrl);
    this.hostname = this.#url.hostname;
    this.#fetch = fetch;
    if (apiKey?.trim()) this.#setHeader("authorization", `Bearer ${apiKey.trim()}`, "apiKey");
    for (const [name, value] of Symbol.iterator in headers ? new Headers(headers) : Object.entries(headers)) {
      expect(value, aString, `headers.${name}`);
      this.#setHeader(name, value, `headers.${name}`);
    }
  }

  async post(body: string, signal: AbortSignal): Promise<Response> {
    // A browser's fetch refuses to be called as another object's method.
    const send = this.#fetch ?? fetch;
    return send(this.#url.href, { method: "POST", headers: Object.fromEntries(this.#headers), body, signal });
  }

  /** Words a {@link Failure} for people, on one bounded line and without credentials. Other errors pass through. */
  explain(error: unknown): unknown {
    if (!(error instanceof Failure)) return error;
    const words = this.#redact(error.words)
      .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
      .trim();
    const quoted = words.length > MAX_QUOTED ? `${words.slice(0, MAX_QUOTED)}…` : words;
    const address = this.#url.origin + this.#url.pathname;
    const what = `${address} ${error.what}${quoted && `: ${quoted}`}`;
    return new HaltwiseError(error.code, error.advice ? `${what.replace(/\.$/, "")}. ${error.advice}` : what);
  }

  #setHeader(name: string, value: string, path: string): void {
    // Checked here because the platform's own error would quote the value.
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || !/^[\t -~\xa0-\xff]*$/.test(value.trim())) {
      throw new HaltwiseError("invalid_argument", "has a character that an HTTP header cannot carry", { path });
    }
    this.#headers.set(name, value.trim());
  }

  #redact(text: string): string {
    for (const [name, value] of [...this.#headers, ...this.#url.searchParams]) {
      const secret = CREDENTIAL.test(name) && value.replace(/^(bearer|basic) +/i, "");
      if (!secret) continue;
      const escaped = JSON.stringify(secret).slice(1, -1);
      const forms = [secret, encodeURIComponent(secret), escaped, escaped.replaceAll("/", "\\/")];
      const pattern = forms.map((form) => form.replace(/\W/g, "\\$&")).join("|");
      // A placeholder key such as "x" is also part of ordinary words.
      text = text.replace(new RegExp(secret.length < 8 ? `(?<!\\w)(${pattern})(?!\\w)` : pattern, "g"), "[redacted]");
    }
    return text;
  }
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
