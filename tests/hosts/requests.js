/** On workerd, runs and budgets that outlive a request. `app/shared.js` is the worker. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { serveWorker } from "./workerd.js";

/** A server that never finishes an answer. */
async function silentServer(t) {
  const server = createServer(({ url }, response) => url === "/headers" && response.write("Hi"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const CUT = ["AbortError", "cancelled", "heard"];

export function testRequests(app) {
  /** `check` gets a function that makes one request of a fresh worker. */
  function scenario(name, check, ...flags) {
    test(`workerd: ${name}`, { timeout: 30_000 }, async (t) => {
      const origin = await serveWorker(t, app, "shared.js", ...flags);
      const ask = async (part, run = "", value = "") => {
        const response = await fetch(`${origin}/${part}/${run}/${encodeURIComponent(value)}`);
        return response.ok ? response.json() : `status ${response.status}`;
      };
      await check(ask, await silentServer(t));
    });
  }

  async function startsAtFirstRequest(ask) {
    assert.deepEqual([await ask("stop", "hour"), await ask("hasAborted")], [null, false]);
    assert.equal(await ask("settled", "second"), "limit by timeout");
    assert.equal(await ask("stop", "hour"), null);
  }
  scenario("a timeout from module scope counts from the first request", startsAtFirstRequest);
  scenario(
    "so it does with the slim entry",
    startsAtFirstRequest,
    "--alias:haltwise=./slim-edge.js",
    "--alias:haltwise/budget=./node_modules/haltwise/dist/budget/index.js",
  );

  scenario("a shared deadline cuts later requests, though those that armed it have ended", async (ask, url) => {
    await ask("start", "", "timeout");
    await Promise.all([ask("arm", "shared"), ask("arm", "inner")]);
    const waits = [ask("fetch", "shared", url), ask("fetch", "inner", url), ask("fetchWithoutChild", "shared", url)];
    waits.push(ask("signal", "shared"), ask("settled", "shared"));
    await ask("untilWaiting", "", 5);
    await ask("arm", "shared");
    assert.deepEqual(await Promise.all(waits), [CUT, CUT, "AbortError", "limit by timeout", "limit by timeout"]);
  });

  scenario("a deadline that a passing request resumes cuts the others", async (ask, url) => {
    await ask("start", "", "timeout");
    await ask("pause", "shared");
    const waiting = ask("fetch", "shared", url);
    await ask("untilWaiting", "", 1);
    await ask("resume", "shared");
    assert.deepEqual(await waiting, CUT);
  });

  scenario("one request's spending cuts the children of others, each in its own request", async (ask, url) => {
    await ask("start");
    await ask("arm", "inner");
    const waits = [ask("fetch", "shared", url), ask("fetch", "inner", url), ask("settled", "shared")];
    await ask("untilWaiting", "", 3);
    assert.equal(await ask("spend", "shared"), "limit by tokenUsage");
    assert.deepEqual(await Promise.all(waits), [CUT, CUT, "limit by tokenUsage"]);
  });

  scenario("one request cancels the call that another is making on the same run", async (ask, url) => {
    await ask("start");
    const waits = [ask("fetchWithoutChild", "shared", url), ask("signal", "shared")];
    await ask("untilWaiting", "", 2);
    await ask("cancel", "shared");
    assert.deepEqual(await Promise.all(waits), ["AbortError", "cancelled by cancel"]);
  });

  scenario("a call waits for another request's hold, even behind a call whose request has ended", async (ask) => {
    await ask("start");
    const holding = ask("hold", "shared");
    await ask("untilWaiting", "", 1);
    await ask("abandon", "shared");
    const waiting = ask("call", "shared");
    await ask("untilWaiting", "", 2);
    await ask("release");
    assert.deepEqual(await Promise.all([holding, waiting]), [null, 20]);
  });

  scenario("with no finalizers, an abandoned child's hold ends at its deadline", async (ask) => {
    await ask("start");
    await ask("abandon", "shared", 0.5);
    assert.equal(typeof (await ask("call", "shared")), "number");
  });

  scenario("a run from module scope pays from a budget in memory", async (ask) => {
    assert.equal(await ask("call", "paying"), 10);
    assert.deepEqual(await ask("account", "", "parent"), { spent: 15, held: 0 });
  });

  scenario("a budget's hold lasts as long as its request, and another request waits for it", async (ask) => {
    await ask("abandonPayment", "", "gone");
    const paying = [ask("pay", "", "here"), ask("pay", "", "here")];
    await ask("untilWaiting", "", 2);
    await ask("sleep", "", 1500);
    assert.deepEqual(await ask("account", "", "gone"), { spent: 900, held: 0 });
    assert.deepEqual(await ask("account", "", "here"), { spent: 0, held: 900 });
    await ask("release");
    assert.deepEqual(await Promise.all(paying), [null, null]);
    assert.deepEqual(await ask("account", "", "here"), { spent: 30, held: 0 });
  });
}
