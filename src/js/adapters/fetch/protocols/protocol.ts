/** What `monitoredFetch` needs to know of a protocol. */

import type { Usage } from "../../../core/shapes.js";
import type { StreamDecoder } from "../../../formats/decoder.js";
import type { Fields } from "../../../formats/fields.js";
import type { Transcript } from "../../../formats/transcript.js";

/** What a request asks for. */
export type Asked = {
  model: string | undefined;
  isStream: boolean;
  /** The caller's own cap on each choice's output, if it set one. */
  cap: unknown;
  /** How many alternative responses it wants. */
  choices?: unknown;
  /** The conversation. */
  history: unknown;
  /** The provider keeps the earlier messages, so `history` has only the new ones. */
  isContinued?: boolean;
};

/** What to change in a request. */
export type Edits = {
  cap: number | undefined;
  /** Text for the model, which goes after the conversation. */
  note: string;
  forbidsTools: boolean;
};

/** What one server has refused, and so is sent in another way. */
export type Quirks = {
  hostname: string;
  capField?: string;
  refusesStreamOptions?: boolean;
  refusesUserAfterTool?: boolean;
};

export interface Protocol {
  /** The ends of the paths that it is posted to. */
  path: RegExp;
  /** Undefined if the body is not of this protocol. */
  read(body: Fields, path: string): Asked | undefined;
  /** Reads one entry of the conversation. */
  readEntry(entry: Fields, out: Transcript, path: string): void;
  /** The body to send. It is the same object if nothing changes. */
  edit(body: Fields, edits: Edits, quirks: Quirks): Fields;
  /** The quirk that an error shows, if it blames one of our own changes to the body. */
  quirkIn?(error: string, given: Fields, sent: Fields): Partial<Quirks> | undefined;
  /** Starts on the response to a request, of which `given` is the caller's body and `sent` ours. */
  reply(asked: Asked, given: Fields, sent: Fields): Reply;
}

/** How a response that cannot be passed on as it is must change. */
export type Changes = {
  /** For each of its tool calls, in order, whether the client may have it. Those past the end are dropped. */
  allowed: readonly boolean[];
  /** Text to add, for a response that would be left empty. */
  text: string;
  /** Set if the response was cut, and needs an ending: what it was charged. */
  cutFor?: Usage;
};

/** One response on its way to the client. The decoder is given each event before this is. */
export interface Reply {
  readonly decoder: StreamDecoder;
  /** An event of this protocol has come. */
  readonly isRecognised: boolean;
  /** Some part of a call that the client would run has come. */
  readonly hasCalls: boolean;
  /** The provider is running a tool of its own, such as a web search, and so is silent without being idle. */
  readonly isRunningTool?: boolean;
  /** Whether an event goes to the client now, waits for the monitor, waits as the last, or was sent only for us. */
  route(event: Fields): "pass" | "hold" | "last" | "drop";
  /** For each tool call, whether it may run. `mayRun` has the answers for the calls in the decoder's messages. */
  align?(mayRun: readonly boolean[]): boolean[];
  /** The text of the rest of the stream, in place of the events that were held. */
  rewrite(held: readonly Fields[], changes: Changes): string;
  /** The same for a response that came whole. */
  rewriteWhole(response: Fields, changes: Changes): Fields;
}

/** Events as text, for protocols that do not name them. */
export function unnamed(events: readonly Fields[]): string {
  return events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
}

/** Events as text, each named after its type. */
export function named(events: readonly Fields[]): string {
  const nameOf = ({ type }: Fields) => (typeof type === "string" && /^[\w.]+$/.test(type) ? `event: ${type}\n` : "");
  return events.map((event) => nameOf(event) + unnamed([event])).join("");
}

/** An id for something that the provider did not send. */
export function madeUpId(prefix: string): string {
  return `${prefix}haltwise${Math.random().toString(36).slice(2)}`;
}

export function hasAny(list: unknown): boolean {
  return Array.isArray(list) && list.length > 0;
}
