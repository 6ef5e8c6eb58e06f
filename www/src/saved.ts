/** What a reload keeps. It stays in this tab's session storage, with a key for each screen so that one cannot lose another. */

import { type Connection, withoutSecrets } from "./providers.js";

const PREFIX = "haltwise-demo-2:";

export function load<Value>(key: string): Value | undefined {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Returns false if storage is full or forbidden. What it held under `key` is then left as it was. */
export function save(key: string, value: unknown): boolean {
  const json = JSON.stringify(value, (name, part) =>
    name === "connection" && part?.baseUrl !== undefined ? withoutSecrets(part as Connection) : part,
  );
  try {
    sessionStorage.setItem(PREFIX + key, json);
    return true;
  } catch {
    return false;
  }
}
