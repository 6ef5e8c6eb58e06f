/** What `monitoredFetch` needs to know of a protocol. */

import type { Usage } from "../../../core/shapes.js";
import type { StreamDecoder } from "../../../formats/decoder.js";
import type { Fields } from "../../../formats/fields.js";
import type { MessageWriter } from "../../../formats/writer.js";

/** What a request asks for. */
export type RequestSummary = {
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

/** How to read and edit the requests of one provider's API. */
export interface Protocol {
  /** The ends of the paths that it is posted to. */
  path: RegExp;
  /** Summarises a request. Returns undefined if the body is not of this protocol. */
  read(body: Fields, path: string): RequestSummary | undefined;
  /** Reads one entry of the conversation. */
  readEntry(entry: Fields, out: MessageWriter, path: string): void;
  /** The body to send. It is the same object if nothing changes. */
  edit(body: Fields, edits: Edits, quirks: Quirks): Fields;
  /** Returns the quirk that an error shows, if the error is about one of our own changes to the body. */
  quirkIn?(error: string, given: Fields, sent: Fields): Partial<Quirks> | undefined;
  /** Makes the filter for a response. `given` is the caller's request body, and `sent` is the edited one. */
  filter(summary: RequestSummary, given: Fields, sent: Fields): ResponseFilter;
}

/** How a response that cannot be passed on as it is must change. */
export type Changes = {
  /** For each of its tool calls, in order, whether the client may have it. Those past the end are dropped. */
  allowed: readonly boolean[];
  /** Text to add, for a response that would be left empty. */
  text: string;
  /** Set if the response was aborted, and so needs an ending: the usage that it was charged. */
  abortedUsage?: Usage;
};

/**
 * What becomes of an event: it goes to the client now, is buffered until the monitor has checked the response, is
 * buffered and ends the response, or is dropped because the client did not ask for it.
 */
export type Route = "pass" | "buffer" | "last" | "drop";

/** Decides what the client sees of one response. Its decoder must be given each event first. */
export interface ResponseFilter {
  readonly decoder: StreamDecoder;
  /** An event of this protocol has come. */
  readonly isRecognised: boolean;
  /** Some part of a call that the client would run has come. */
  readonly hasCalls: boolean;
  /** The provider is running a tool of its own, such as a web search, and so is silent without being idle. */
  readonly isRunningTool?: boolean;
  /** Returns what to do with an event. */
  route(event: Fields): Route;
  /** Returns, for each tool call, whether it may run. `mayRun` covers only the calls in the decoder's messages. */
  align?(mayRun: readonly boolean[]): boolean[];
  /** Returns the text of the rest of the stream, in place of the events that were buffered. */
  rewrite(buffered: readonly Fields[], changes: Changes): string;
  /** The same for a response that came whole. */
  rewriteWhole(response: Fields, changes: Changes): Fields;
}

/** Whether a value is a list that is not empty. */
export function hasAny(list: unknown): boolean {
  return Array.isArray(list) && list.length > 0;
}
