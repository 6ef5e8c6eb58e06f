/** Budgets and accounts: their options, periods and keys. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Budget, indexedDbStore, memoryStore, redisStore } from "haltwise/budget";
import { limitsToUnits, toUnits } from "../../dist/budget/amounts.js";

const store = memoryStore();
const budget = (options) => new Budget({ name: "daily", store, ...options });

for (const [per, timeZone, now, resetsAt] of [
  ["day", undefined, "2031-03-04T23:59:59.999Z", "2031-03-05T00:00Z"],
  ["day", undefined, "2031-03-05T00:00Z", "2031-03-06T00:00Z"],
  ["month", "Asia/Tokyo", "2031-01-31T14:59Z", "2031-01-31T15:00Z"],
  ["month", "Asia/Tokyo", "2031-01-31T15:00Z", "2031-02-28T15:00Z"],
  ["month", "UTC", "2032-02-01T00:00Z", "2032-03-01T00:00Z"],
  ["week", "UTC", "2026-01-04T12:00Z", "2026-01-05T00:00Z"],
  ["week", "Pacific/Auckland", "2025-12-28T11:00Z", "2026-01-04T11:00Z"],
  ["hour", "Asia/Kathmandu", "2025-06-01T10:00Z", "2025-06-01T10:15Z"],
  // Days of 23 and of 25 hours, the hour that comes twice, and a midnight that is skipped.
  ["day", "America/New_York", "2025-03-09T05:00Z", "2025-03-10T04:00Z"],
  ["day", "America/New_York", "2025-11-02T04:00Z", "2025-11-03T05:00Z"],
  ["hour", "America/New_York", "2025-11-02T05:30Z", "2025-11-02T06:00Z"],
  ["hour", "America/New_York", "2025-11-02T06:30Z", "2025-11-02T07:00Z"],
  ["day", "America/Santiago", "2024-09-07T12:00Z", "2024-09-08T04:00Z"],
]) {
  test(`the ${per} in ${timeZone ?? "the default zone"} that contains ${now} ends at ${resetsAt}`, async (t) => {
    t.mock.method(Date, "now", () => Date.parse(now));
    const account = budget({ per, timeZone }).for("ada");
    assert.deepEqual((await account.read()).resetsAt, new Date(resetsAt));
    const keyAt = (time) => account.at(time).key;
    assert.notEqual(keyAt(Date.parse(resetsAt)), keyAt(Date.parse(now)));
    assert.equal(keyAt(Date.parse(resetsAt) - 1), keyAt(Date.parse(now)));
  });
}

test("an account has the budget's limits, except those that it replaces", async () => {
  const nothing = { cost: 0, tokens: 0, calls: 0 };
  const account = budget({ maxCost: 2, maxCalls: 9 }).for("ada", { maxCost: 20, maxCalls: undefined, maxTokens: 0 });
  const limits = { maxCost: 20, maxCalls: 9, maxTokens: 0 };
  assert.deepEqual(await account.read(), { spent: nothing, held: nothing, limits, resetsAt: null });
});

test("no two names and ids share a key, even once it is encoded as UTF-8", () => {
  const texts = [
    "a",
    "A",
    "a:b",
    "b",
    "b:c",
    "c",
    "a%003ab",
    "{a}",
    "}",
    " ",
    "é",
    "e\u0301",
    "\ud800",
    "\ufffd",
    "\0",
  ];
  const keys = [...texts, "a:ever", "__proto__"].flatMap((name) =>
    texts.flatMap((id) => [undefined, "day", "week"].map((per) => budget({ name, per }).for(id).at(0).key)),
  );
  assert.equal(new Set(keys.map((key) => Buffer.from(key).toString())).size, keys.length);
  assert.doesNotMatch(keys.join(), /[{}]/);
});

test("money is rounded up to billionths, but not for an error of floating point", () => {
  const nanos = (cost) => toUnits({ cost, tokens: 0, calls: 0 })[0];
  assert.deepEqual([0.1, 0.1 + 0.2, 1.1 * 3, 1e-12, 0.0000010001].map(nanos), [1e8, 3e8, 3.3e9, 1, 1001]);
  assert.deepEqual(limitsToUnits({ maxCost: 0.3 - 0.1 }), [2e8, Infinity, Infinity]);
});

for (const [message, make] of [
  [/^name: is required/, () => new Budget({ store })],
  [/^store: is required, and must be a store/, () => new Budget({ name: "daily" })],
  [/^store: must be a store/, () => budget({ store: new Map() })],
  [/^maxcost: unknown key/, () => budget({ maxcost: 1 })],
  [/^maxCost: must be a finite number, 0 or more, not NaN/, () => budget({ maxCost: Number.NaN })],
  [/^maxCalls: must be a whole number/, () => budget({ maxCalls: 1.5 })],
  [/^per: must be "hour", "day"/, () => budget({ per: "year" })],
  [/^timeZone: "Mars\/Base" is not an IANA time zone/, () => budget({ per: "day", timeZone: "Mars/Base" })],
  [/^timeZone: /, () => budget({ timeZone: "Mars/Base" })],
  [/^id: is required/, () => budget().for(undefined)],
  [/^id: must be a string that is not empty/, () => budget().for("")],
  [/^limits.maxCost: must be/, () => budget().for("ada", { maxCost: -1 })],
  [/^holdSeconds: must be a number of seconds above 0/, () => memoryStore({ holdSeconds: 0 })],
  [/^prefix: unknown key/, () => indexedDbStore({ prefix: "app" })],
  [/^evaluate: must be a function/, () => redisStore({})],
  [/^prefix: must be/, () => redisStore(async () => {}, { prefix: "a{}" })],
]) {
  test(`bad input: ${message.source}`, () => assert.throws(make, { code: "invalid_argument", message }));
}

test("a store that cannot work says why", async () => {
  const read = (store) => budget({ store }).for("ada").read();
  await assert.rejects(read(indexedDbStore()), { code: "store_unavailable", message: /has no IndexedDB/ });
  await assert.rejects(read(redisStore(async () => {})), { message: /must return the reply to EVAL/ });
  const throwing = redisStore(() => assert.fail("The client is closed"));
  await assert.rejects(read(throwing), { code: "store_unavailable", message: /The client is closed/ });
});
