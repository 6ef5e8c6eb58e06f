/** Calling users' code, which may return, throw or promise. */

/** Calls `work`, then one of the other two: at once, unless `work` returns a promise. */
export function settle(work: () => unknown, done: (value: unknown) => void, failed: (error: unknown) => void): void {
  let value: unknown;
  try {
    value = work();
    if (isPromise(value)) {
      Promise.resolve(value).then(done, failed);
      return;
    }
  } catch (error) {
    failed(error);
    return;
  }
  done(value);
}

/** Whether `await` would wait for it. */
export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === "function";
}

/** The same promise, whose rejection is no longer an unhandled one. Whoever awaits it still sees it. */
export function markHandled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export type Deferred<T> = { promise: Promise<T>; resolve(value: T): void; reject(error: unknown): void };

/** Like `Promise.withResolvers`, which Node 20 lacks. */
export function defer<T>(): Deferred<T> {
  const deferred = {} as Deferred<T>;
  deferred.promise = new Promise((resolve, reject) => Object.assign(deferred, { resolve, reject }));
  return deferred;
}
