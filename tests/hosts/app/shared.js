/** A worker whose requests share runs and a budget. Each path is one request's part, and answers with JSON. */

import { MaxMessageTermination, TimeoutTermination, TokenUsageTermination } from "haltwise";
import { Budget, memoryStore } from "haltwise/budget";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const aborted = (signal) => new Promise((resolve) => signal.addEventListener("abort", resolve));
const verdict = (stop) => stop && `${stop.outcome} by ${stop.causes[0].condition}`;
const tokens = (maxTotalTokens) => new TokenUsageTermination({ maxTotalTokens });
const WHOLE = { inputTokens: 100, maxOutputTokens: 800, minOutputTokens: 800 };
const REPLY = { source: "a", role: "agent", content: "Hi.", usage: { inputTokens: 10, outputTokens: 5 } };

const store = memoryStore({ holdSeconds: 0.6, pollSeconds: 0.1 });
const budget = new Budget({ name: "daily", store, maxTokens: 1000, per: "day" });

const runs = {
  hour: new TimeoutTermination(3600).start(),
  second: new TimeoutTermination(1).start(),
  paying: new MaxMessageTermination(100).start({ budgets: [budget.for("parent")] }),
};
const signalAtModuleScope = runs.hour.signal;
void runs.second.settled;

/** How many requests have got as far as their wait. */
let waiting = 0;
let isReleased = false;
function wait(promise) {
  waiting++;
  return promise;
}
async function released() {
  while (!isReleased) await sleep(10);
}

const parts = {
  async untilWaiting(_, count) {
    while (waiting < Number(count)) await sleep(10);
  },
  release() {
    isReleased = true;
  },
  sleep: (_, ms) => sleep(Number(ms)),
  start(_, kind) {
    runs.shared = (kind === "timeout" ? new TimeoutTermination(2) : tokens(1000)).start();
    runs.inner = runs.shared.child();
  },
  stop: (run) => verdict(run.stop),
  hasAborted: () => signalAtModuleScope.aborted,
  cancel: (run) => void run.cancel(),
  pause: (run) => run.pause(),
  resume: (run) => run.resume(),
  spend: (run) => verdict(run.addUsage({ inputTokens: 2000, outputTokens: 0 })),
  /** Arms every timer, and then ends. */
  arm: (run) => void [run.signal, run.settled, run.child().signal],
  signal: (run) => wait(aborted(run.signal)).then(() => verdict(run.stop)),
  settled: (run) => wait(run.settled).then(verdict),

  /** A child's call to a server that never answers. A subscriber uses a body that only this request may touch. */
  async fetch(run, url) {
    const child = run.child();
    const { body } = await fetch(`${url}/headers`);
    let heard;
    child.subscribe(({ type }) => {
      if (type === "stop") heard = body.cancel().then(() => "heard", String);
    });
    const call = await child.beginCall({ inputTokens: 10, maxOutputTokens: 10 });
    const error = await wait(fetch(url, { signal: call.signal })).catch(({ name }) => name);
    return [error, child.stop.outcome, await heard];
  },
  async fetchWithoutChild(run, url) {
    const call = await run.beginCall({ inputTokens: 10, maxOutputTokens: 10 });
    return wait(fetch(url, { signal: call.signal })).catch(({ name }) => name);
  },

  /** Holds most of the limit until another request says to go on. */
  async hold(run) {
    const call = await run.child().beginCall(WHOLE);
    await wait(released());
    await call.end(REPLY);
  },
  async call(run) {
    const call = await wait(run.child().beginCall(WHOLE));
    await call?.end(REPLY);
    return call && run.usage.inputTokens;
  },
  /** Ends while its call is open, or still waits for room. */
  async abandon(run, seconds) {
    void run.child(seconds ? new TimeoutTermination(Number(seconds)) : undefined).beginCall(WHOLE);
    await sleep(10);
  },
  async pay(_, id) {
    const run = new MaxMessageTermination(100).start({ budgets: [budget.for(id)] });
    const call = await wait(run.beginCall(WHOLE));
    await released();
    await call.end(REPLY);
  },
  async abandonPayment(_, id) {
    await new MaxMessageTermination(100).start({ budgets: [budget.for(id)] }).beginCall(WHOLE);
  },
  async account(_, id) {
    const { spent, held } = await budget.for(id).read();
    return { spent: spent.tokens, held: held.tokens };
  },
};

export default {
  async fetch({ url }) {
    const [part, run, value] = new URL(url).pathname.split("/").slice(1).map(decodeURIComponent);
    return Response.json((await parts[part]?.(runs[run], value)) ?? null);
  },
};
