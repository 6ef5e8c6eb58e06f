/** Traces code to the handler that started it, across `await`, on hosts that have `AsyncLocalStorage`. */

/** One invocation of a user's handler. */
export type Invocation = {
  /** Identifies the runtime. */
  runtime: object;
  /** The run that it belongs to. */
  run: { readonly stopped: boolean };
  /** It ended while its run was going on. */
  ended?: boolean;
  /** Few handlers read their signal, so it is made on demand. */
  controller?: AbortController;
};

type Storage = { run<T>(invocation: Invocation, work: () => T): T; getStore(): Invocation | undefined };

/** Null on a host that has none. It is looked up and not imported, so that bundlers for browsers do not see it. */
let storage: Storage | null | undefined;

/** Runs a handler, so that all it goes on to do can be traced to `invocation`. */
export function runAs<T>(invocation: Invocation, work: () => T): T {
  if (storage === undefined) {
    const hooks = globalThis.process?.getBuiltinModule?.("node:async_hooks");
    storage = hooks ? new hooks.AsyncLocalStorage<Invocation>() : null;
  }
  return storage ? storage.run(invocation, work) : work();
}

/** The invocation that the current code belongs to, if that was still running when `runtime` stopped. */
export function stoppedCaller(runtime: object): Invocation | undefined {
  const invocation = storage?.getStore();
  return invocation?.runtime === runtime && invocation.run.stopped && !invocation.ended ? invocation : undefined;
}
