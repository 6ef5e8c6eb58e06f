import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, test } from "node:test";
import { gate, runtimeWith, settled } from "../support/runtime.js";

const notRunning = { name: "HaltwiseError", code: "not_running" };

describe("stop", () => {
  test("with a send in flight: it settles, the queue is reported, and the late reply never shows", async () => {
    const [reply, hold] = [gate(), gate()];
    const [got, responses, signals] = [[], [], []];
    const { runtime, errors } = runtimeWith(
      {
        a(message, { signal }) {
          got.push(message);
          signals.push(signal);
          return message === "slow" ? reply : "fresh";
        },
      },
      {
        onPublish: (_, { signal }) => signals.push(signal) && hold,
        onResponse: (message) => void responses.push(message),
      },
    );
    runtime.start();
    const inFlight = runtime.sendMessage("slow", "a");
    runtime.publishMessage("held");
    const queued = runtime.sendMessage("queued", "a");
    await settled();

    assert.deepEqual(await runtime.stop(), { undelivered: ["held", "queued"] });
    await assert.rejects(inFlight, notRunning);
    await assert.rejects(queued, notRunning);

    runtime.start();
    const again = runtime.sendMessage("again", "a");
    reply.open("late");
    hold.open();
    assert.equal(await again, "fresh");
    await runtime.stopWhenIdle();
    assert.deepEqual({ got, responses, errors }, { got: ["slow", "again"], responses: ["fresh"], errors: [] });
    assert.deepEqual(
      signals.map((signal) => signal.aborted),
      [true, true, false],
    );
  });

  for (const restart of [false, true]) {
    test(`what a stopped handler does ${restart ? "after" : "before"} a restart goes nowhere`, async () => {
      const [go, got, late] = [gate(), [], []];
      const { runtime, errors } = runtimeWith({
        async a(message, context) {
          if (message === "again") return this.publishMessage("fresh");
          await go;
          this.publishMessage("not awaited");
          late.push(context.signal.aborted, await this.sendMessage("late", "b").catch(({ code }) => code));
          throw new Error("late");
        },
        b: (message) => got.push(message),
      });
      runtime.start();
      runtime.sendMessage("first", "a");
      await settled();
      await runtime.stop();
      if (restart) runtime.start();
      go.open();
      await settled();
      runtime.start();
      await runtime.sendMessage("again", "a");
      await runtime.stopWhenIdle();
      assert.deepEqual({ got, late, errors }, { got: ["fresh"], late: [true, "not_running"], errors: [] });
    });
  }

  test("a stopped handler is refused while its agent works in the next run, also through the runtime", async () => {
    const [go, got, late] = [gate(), [], []];
    const { runtime } = runtimeWith({
      async a(message) {
        if (!message.wait) return;
        await go;
        for (const publisher of [this, runtime])
          await publisher.publishMessage(message.wait).catch(({ code }) => late.push(code));
      },
      b: (message) => got.push(message),
    });
    for (const wait of ["old", "new"]) {
      await runtime.stop();
      runtime.start();
      runtime.sendMessage({ wait }, "a");
      await settled();
    }
    go.open();
    await runtime.stopWhenIdle();
    assert.deepEqual({ got, late }, { got: ["new", "new"], late: ["not_running", "not_running"] });
  });

  test("a handler that never ends does not silence its agent in the next run", async () => {
    const { runtime } = runtimeWith({
      a(message) {
        return message === "hang" ? gate() : this.sendMessage({}, "b");
      },
      b: () => "ok",
    });
    runtime.start();
    runtime.sendMessage("hang", "a");
    await settled();
    await runtime.stop();
    runtime.start();
    assert.equal(await runtime.sendMessage("ask", "a"), "ok");
    await runtime.stopWhenIdle();
  });

  test("a response that is held is reported, unless it is nothing", async () => {
    const { runtime } = runtimeWith({ a: (message) => message.answer }, { onResponse: gate });
    const sends = [{ answer: "held" }, {}].map((message) => runtime.sendMessage(message, "a"));
    runtime.start();
    await settled();
    assert.deepEqual(await runtime.stop(), { undelivered: ["held"] });
    for (const send of sends) await assert.rejects(send, notRunning);
  });

  test("a handler may stop and restart its own runtime", async () => {
    const got = [];
    let stopped;
    const { runtime } = runtimeWith({
      a(message) {
        if (message !== 1) return;
        stopped = runtime.stop();
        runtime.start();
        runtime.publishMessage(3);
      },
      b: (message) => got.push(message),
    });
    runtime.publishMessage(1);
    runtime.publishMessage(2);
    runtime.start();
    await settled();
    assert.deepEqual([await stopped, got], [{ undelivered: [2] }, [3]]);
    await runtime.stop();
  });
});

describe("waiting to stop", () => {
  test("may begin just before start()", async () => {
    let heard = 0;
    const { runtime } = runtimeWith({ a: () => heard++ });
    const stopped = runtime.stopWhen(() => heard > 0);
    runtime.start();
    await settled();
    await runtime.publishMessage({});
    await stopped;
    assert.equal(heard, 1);
  });

  test("stopWhen asks after each delivery, and every waiter gets the answer", async () => {
    let count = 0;
    const { runtime } = runtimeWith({ a: async () => count++ });
    for (const message of [1, 2, 3, 4]) runtime.publishMessage(message);
    runtime.start();
    const waiters = [runtime.stopWhen(() => false), runtime.stopWhenIdle(), runtime.stopWhen(() => count === 2)];
    for (const waiter of waiters) assert.deepEqual(await waiter, { undelivered: [3, 4] });
  });

  test("stopWhen asks at once, and in a silent runtime", async () => {
    const { runtime } = runtimeWith({});
    runtime.start();
    runtime.publishMessage(1);
    assert.deepEqual(await runtime.stopWhen(() => true), { undelivered: [1] });
    runtime.start();
    let asked = 0;
    await runtime.stopWhen(() => ++asked === 3);
    assert.equal(asked, 3);
  });

  test("a test that throws rejects its own wait, and loses nothing", async () => {
    let count = 0;
    const { runtime } = runtimeWith({ a: () => ++count });
    runtime.start();
    runtime.publishMessage(1);
    await assert.rejects(
      runtime.stopWhen(() => count > 0 && assert.fail("boom")),
      /boom/,
    );
    assert.equal(await runtime.sendMessage(2, "a"), 2);
    await runtime.stop();
  });

  test("stopWhenIdle waits for running handlers and for what they publish", async () => {
    const got = [];
    const { runtime } = runtimeWith({
      async a() {
        await settled();
        await this.publishMessage("second");
      },
      b: (message) => got.push(message),
    });
    runtime.start();
    await runtime.publishMessage("first");
    assert.deepEqual([await runtime.stopWhenIdle(), got], [{ undelivered: [] }, ["first", "second"]]);
  });

  test("waiting on a runtime that is not running never hangs", async () => {
    const { runtime } = runtimeWith({ a() {} });
    assert.deepEqual(await runtime.stopWhen(() => false), { undelivered: [] });
    await runtime.publishMessage(1);
    await assert.rejects(runtime.stopWhenIdle(), notRunning);
    assert.deepEqual(await runtime.stop(), { undelivered: [1] });
  });
});

describe("what is left behind", () => {
  const node = (code) => {
    const setup = `import { gate, runtimeWith, settled } from "${new URL("../support/runtime.js", import.meta.url)}";`;
    const flags = ["--expose-gc", "--input-type=module", "--eval", setup + code];
    return execFileSync(process.execPath, flags, { encoding: "utf8", timeout: 60_000 }).trim();
  };

  test("a stopped runtime has no timer", () => {
    const printed = node(`
      function answer() { this.publishMessage({}); }
      const { runtime } = runtimeWith({ a: answer, b: answer });
      runtime.start();
      runtime.publishMessage({});
      setTimeout(() => runtime.stop(), 20);
      await runtime.stopWhen(() => false);
      await new Promise(setImmediate);
      console.log(process.getActiveResourcesInfo().includes("Timeout"));`);
    assert.equal(printed, "false");
  });

  test("a runtime that is never stopped lets Node exit, and can be collected", () => {
    const printed = node(`
      async function forget() {
        const { runtime } = runtimeWith({ a: () => runtime }, { onPublish: gate });
        runtime.start();
        await runtime.sendMessage({}, "a");
        await runtime.publishMessage({ runtime });
        return new WeakRef(runtime);
      }
      const forgotten = await forget();
      await settled();
      gc();
      console.log(forgotten.deref());`);
    assert.equal(printed, "undefined");
  });
});
