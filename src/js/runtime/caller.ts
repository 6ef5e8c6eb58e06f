/** Traces code to the handler that started it, across `await`, on hosts that have `AsyncLocalStorage`. */

/** A call to a user's handler. */
export type Call = {
  /** Identifies the runtime. */
  runtime: object;
  /** The run that it belongs to. */
  run: { readonly stopped: boolean };
  /** It ended while its run was going on. */
  ended?: boolean;
  /** Few handlers read their signal, so it is made on demand. */
  controller?: AbortController;
};

type Storage = { run<T>(call: Call, work: () => T): T; getStore(): Call | undefined };
type Host = { process?: { getBuiltinModule?(name: string): { AsyncLocalStorage: new () => Storage } | undefined } };

/** Null on a host that has none. It is looked up and not imported, so that bundlers for browsers do not see it. */
let storage: Storage | null | undefined;

/** Runs a handler, so that all it goes on to do can be traced to `call`. */
export function runAs<T>(call: Call, work: () => T): T {
  if (storage === undefined) {
    const hooks = (globalThis as Host).process?.getBuiltinModule?.("node:async_hooks");
    storage = hooks ? new hooks.AsyncLocalStorage() : null;
  }
  return storage ? storage.run(call, work) : work();
}

/** The call that the code now running belongs to, if it is a handler that was cut off when `runtime` stopped. */
export function stoppedCaller(runtime: object): Call | undefined {
  const call = storage?.getStore();
  return call?.runtime === runtime && call.run.stopped && !call.ended ? call : undefined;
}
