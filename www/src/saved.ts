/** What a reload keeps. It stays in this tab's session storage, with a key for each screen so that one cannot lose another. */

const PREFIX = "haltwise-demo-2:";

export function load<Value>(key: string): Value | undefined {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Returns false if storage is full or forbidden. What it held under `key` is then left as it was. */
export function save(key: string, value: unknown, replacer?: (key: string, value: unknown) => unknown): boolean {
  try {
    sessionStorage.setItem(PREFIX + key, JSON.stringify(value, replacer));
    return true;
  } catch {
    return false;
  }
}
