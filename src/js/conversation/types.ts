import type { Message, ToolCall } from "../core/message.js";
import type { Remaining, Stop } from "../core/shapes.js";
import type { RunSettings } from "../monitor/monitor.js";

/** Where a conversation is saved: `localStorage`, `sessionStorage`, or an object of your own with these methods. */
export type ConversationStorage = {
  /** The text under a key, or null if there is none. */
  getItem(key: string): string | null;
  /** Replaces the text under a key. It may throw when the storage is full. */
  setItem(key: string, value: string): void;
  /** Deletes the text under a key. */
  removeItem(key: string): void;
};

/** Where to save, and the settings for each run of the conversation. */
export type ConversationOptions = RunSettings & {
  /** Without one, the conversation lasts as long as the page. */
  storage?: ConversationStorage;
  /** Its key in the storage. Give each conversation its own. Defaults to "haltwise-conversation". */
  key?: string;
};

/** All that a chat page shows. */
export type ConversationSnapshot = {
  /** `waiting` means that tool calls wait for a person's decision. */
  readonly status: "idle" | "running" | "waiting";
  /** Every message so far. The list stays the same object while a response streams. */
  readonly messages: readonly Message[];
  /** The response in progress. */
  readonly draft: { source: string; text: string } | null;
  /** The tool calls that wait for `decide`. */
  readonly approvals: readonly ToolCall[];
  /** What is left of the latest run's limits. Its seconds tick while it runs and anything is subscribed. */
  readonly remaining: Remaining;
  /** Why the latest run ended. It is null while one runs. */
  readonly stop: Stop | null;
  /** The latest run's answer. It is null while one runs. */
  readonly answer: string | null;
  /** Whether `continue` would get any further, as it does after Stop, a reload or an error. */
  readonly canContinue: boolean;
  /**
   * The storage is full, or has something unreadable. The chat goes on in memory, and what was stored is left alone.
   */
  readonly storageError: Error | null;
};
