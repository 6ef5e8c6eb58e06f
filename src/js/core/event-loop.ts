/** Lets timers, clicks and I/O through, which a chain of promises that resolve at once would starve. */

import { newMessageChannel } from "./node-globals.js";

/** The longest stretch of such work, in milliseconds. It bounds how late a Stop can be. */
const STRETCH_MS = 2;
/** The same in calls, for hosts whose clock stands still while code runs. */
const STRETCH_CALLS = 256;

let lastYield = 0;
let calls = 0;

/** Yields to the event loop if it is time to. */
export function yieldToEventLoop(): Promise<void> | undefined {
  if (++calls < STRETCH_CALLS && performance.now() - lastYield < STRETCH_MS) return undefined;
  return nextTask().then(() => {
    lastYield = performance.now();
    calls = 0;
  });
}

/** Resolves in a later task. It uses a message and not a timer, which a background tab delays and tests may mock. */
export function nextTask(): Promise<unknown> {
  const channel = newMessageChannel();
  if (!channel) return new Promise((resolve) => setTimeout(resolve));
  const { port1, port2 } = channel;
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(0);
  }).finally(() => port1.close());
}
