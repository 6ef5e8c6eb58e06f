/** A conversation's entries, in memory and in a storage that other tabs write to as well. */

import { isError } from "../core/arguments.js";
import { messageOf } from "../core/errors.js";
import type { Message } from "../core/message.js";
import { type Entry, readEntries, writeEntries } from "./saved.js";
import { threadOf } from "./thread.js";
import type { ConversationStorage } from "./types.js";

export class Log {
  /** Why the storage could not be read or written, the last time that it was tried. */
  error: Error | null = null;

  readonly #storage: ConversationStorage | undefined;
  readonly #key: string;
  #entries: readonly Entry[] = [];
  #messages: readonly Message[] | undefined;
  /** The ids of the entries that were made here, and of those that have changes which are not stored. */
  readonly #own = new Set<string>();
  readonly #unsaved = new Set<string>();
  /** The stored text as it was last read or written, and why it is unreadable if it is. */
  #text: string | null = null;
  #unreadable: Error | null = null;

  constructor(storage: ConversationStorage | undefined, key: string) {
    this.#storage = storage;
    this.#key = key;
    this.refresh();
  }

  get isStored(): boolean {
    return this.#storage !== undefined;
  }

  get last(): Entry | undefined {
    return this.#entries.at(-1);
  }

  get messages(): readonly Message[] {
    this.#messages ??= threadOf(this.#entries);
    return this.#messages;
  }

  /** Whether another run has taken up this entry's. */
  isContinued(id: string): boolean {
    return this.#entries.some(({ continues }) => continues === id);
  }

  /** Adds an entry, or replaces the one that has its id. */
  put(entry: Omit<Entry, "revision">): void {
    this.#own.add(entry.id);
    this.#unsaved.add(entry.id);
    const earlier = this.#entries.find(({ id }) => id === entry.id);
    const next = { ...entry, revision: (earlier?.revision ?? 0) + 1 };
    this.#set(earlier ? this.#entries.map((old) => (old === earlier ? next : old)) : [...this.#entries, next]);
    this.refresh();
  }

  /** Takes in what other tabs have stored, and stores what they lack. */
  refresh(mayBeOverwritten = false): void {
    const storage = this.#storage;
    if (!storage) return;
    try {
      const text = storage.getItem(this.#key) ?? null;
      if (text !== this.#text) this.#read(text, mayBeOverwritten);
      if (!this.#unreadable && this.#unsaved.size > 0) {
        const next = writeEntries(this.#entries);
        storage.setItem(this.#key, next);
        this.#text = next;
        this.#unsaved.clear();
      }
      this.error = this.#unreadable;
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  /** Calls `listener` when another tab has changed the conversation. Returns the function that stops that. */
  watch(listener: () => void): () => void {
    const hear = ({ key, newValue }: StorageEvent): void => {
      if (key !== null && key !== this.#key) return;
      // Storage has no lock, so of two tabs that save at the same moment one overwrites the other, which learns it here.
      this.refresh(newValue !== null);
      listener();
    };
    globalThis.addEventListener?.("storage", hear);
    return () => globalThis.removeEventListener?.("storage", hear);
  }

  clear(): void {
    this.#set([]);
    this.#own.clear();
    this.#unsaved.clear();
    try {
      this.#storage?.removeItem(this.#key);
      this.#text = this.#unreadable = this.error = null;
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  #read(text: string | null, mayBeOverwritten: boolean): void {
    this.#text = text;
    try {
      this.#merge(text === null ? [] : readEntries(text), mayBeOverwritten);
      this.#unreadable = null;
    } catch (thrown) {
      this.#unreadable = asError(thrown);
    }
  }

  /** The later revision of each entry wins. An entry that is no longer stored was cleared, unless it may be overwritten. */
  #merge(stored: readonly Entry[], mayBeOverwritten: boolean): void {
    const merged = new Map(stored.map((entry) => [entry.id, entry]));
    for (const entry of this.#entries) {
      const { id, revision } = entry;
      const other = merged.get(id);
      if (this.#own.has(id) && (other ? other.revision < revision : mayBeOverwritten)) this.#unsaved.add(id);
      if (other ? other.revision <= revision : this.#unsaved.has(id)) {
        merged.set(id, { ...entry, progress: entry.progress ?? other?.progress });
      }
    }
    this.#set([...merged.values()]);
  }

  #set(entries: readonly Entry[]): void {
    for (const entry of entries.slice(0, -1)) entry.progress = undefined;
    this.#entries = entries;
    this.#messages = undefined;
  }

  /** The same fault keeps the same error, so that it does not count as a change. */
  #fail(thrown: unknown): void {
    if (this.error?.message !== messageOf(thrown)) this.error = asError(thrown);
  }
}

/** An id for an entry, which no other tab will choose. */
export function newId(): string {
  return Math.random().toString(36).slice(2);
}

function asError(thrown: unknown): Error {
  return isError(thrown) ? thrown : new Error(messageOf(thrown), { cause: thrown });
}
