/** Short ways to feed a monitor and to read its stops. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { HaltwiseError } from "haltwise";

export const say = (content = "", source = "a") => ({ source, content });
export const spend = (inputTokens, outputTokens) => ({ ...say(), usage: { inputTokens, outputTokens } });
export const call = (value = {}) => ({
  ...say(),
  type: "tool-call",
  calls: [{ id: "1", name: "t", arguments: value }],
});
export const answer = (content, isError) => ({
  ...say(),
  type: "tool-result",
  results: [{ id: "1", name: "t", content, isError }],
});

/** A stop in a few words, as "limit by timeout". */
export const verdict = (stop) =>
  stop && `${stop.outcome} by ${stop.causes.map((cause) => cause.condition).join(" and ")}`;

/** A value as it comes back from a database: through text, and with its keys in another order. */
export function stored(value) {
  const isObject = (item) => item?.constructor === Object;
  return JSON.parse(JSON.stringify(value), (_, item) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).reverse()) : item,
  );
}

/** Asserts that `action` throws a HaltwiseError with this code and path, and perhaps with these words. */
export function refuses(action, code, path, words = /./) {
  assert.throws(action, (error) => {
    assert.ok(error instanceof HaltwiseError, `${action} threw ${error}`);
    assert.deepEqual([error.code, error.path], [code, path], error.message);
    assert.match(error.message, words);
    return true;
  });
}

/** The values in a fixture that has one a line. */
export function readLines(file) {
  const text = readFileSync(new URL(`../fixtures/${file}`, import.meta.url), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** Takes over the host's clock and timers for the length of the test `t`. */
export function virtualTime(t) {
  const timers = new Set();
  let now = 0;
  t.mock.method(performance, "now", () => now);
  t.mock.method(globalThis, "clearTimeout", (timer) => timers.delete(timer));
  t.mock.method(globalThis, "setTimeout", (ring, ms) => {
    // As real hosts do, it fires at once if the wait does not fit in 31 bits.
    const timer = { ring, due: now + (ms < 2 ** 31 ? ms : 1) };
    timers.add(timer);
    return timer;
  });
  return {
    /** How many timers are set. */
    pending: () => setImmediate().then(() => timers.size),
    /** Moves the clock with no timer ringing, as in a background tab. */
    skip(seconds) {
      now += seconds * 1000;
    },
    async pass(seconds) {
      const end = now + seconds * 1000;
      for (;;) {
        await setImmediate();
        const [next] = [...timers].sort((a, b) => a.due - b.due);
        if (!next || next.due > end) break;
        now = Math.max(now, next.due);
        timers.delete(next);
        next.ring();
      }
      now = end;
    },
  };
}
