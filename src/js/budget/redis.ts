import { aFunction, expect, type Kind, optional } from "../core/arguments.js";
import { parseJson } from "../core/stringify.js";
import type { Units } from "./amounts.js";
import { type AccountRef, type Backend, keyPart, keysOf, type StoreReply } from "./protocol.js";
import { redisScripts, scriptArgument } from "./redis-scripts.js";
import { BudgetStore, checkStoreOptions, type StoreOptions } from "./store.js";

/** Runs `EVAL` through your client, and resolves with its reply. */
export type Evaluate = (script: string, keys: string[], args: string[]) => Promise<unknown>;

/** An empty pair of braces would make Cluster ignore the hash tag that follows it. */
const aPrefix: Kind = [
  'a string that is not empty and has no "{}"',
  (value) => typeof value === "string" && value !== "" && !value.includes("{}"),
];

/**
 * A store in Redis or Valkey, Cluster too, through the client that you have. Every key starts with `prefix`, which is
 * "haltwise" by default. In a cluster, the keys of one prefix share a slot.
 *
 * @example
 * redisStore((script, keys, args) => redis.eval(script, { keys, arguments: args })); // redis
 * redisStore((script, keys, args) => redis.eval(script, keys.length, ...keys, ...args)); // ioredis
 */
export function redisStore(evaluate: Evaluate, options: StoreOptions & { prefix?: string } = {}): BudgetStore {
  expect(evaluate, aFunction, "evaluate");
  checkStoreOptions(options, { prefix: optional(aPrefix) });
  return BudgetStore.on(redisBackend(evaluate, options.prefix ?? "haltwise"), options);
}

/** @internal */
export function redisBackend(evaluate: Evaluate, prefix: string): Backend {
  const scripts = redisScripts();
  const start = `${prefix}:{${keyPart(prefix)}}:`;
  return async (operation) => {
    const keys = keysOf(operation).map((key) => start + key);
    const reply = await evaluate(scripts[operation.type], keys, [scriptArgument(operation)]);
    return readReply(reply, operation.accounts);
  };
}

/** The scripts return a JSON array as text. Some clients give it as a Buffer, and Upstash's parses it. */
function readReply(reply: unknown, accounts: readonly AccountRef[]): StoreReply {
  const numbers = Array.isArray(reply) ? reply : parseJson(String(reply));
  if (!Array.isArray(numbers) || numbers.length !== 2 + 6 * accounts.length || !numbers.every(Number.isFinite)) {
    throw new Error("the function given to redisStore() must return the reply to EVAL");
  }
  const units = (index: number) => numbers.slice(index, index + 3) as unknown as Units;
  return {
    applied: numbers[0] === 1,
    now: numbers[1] as number,
    totals: accounts.map((_, index) => ({
      spent: units(2 + 6 * index),
      held: units(5 + 6 * index),
    })),
  };
}
