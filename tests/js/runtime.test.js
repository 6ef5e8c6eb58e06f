import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { DefaultTopicId, DropMessage, RoutedAgent, SingleThreadedAgentRuntime } from "haltwise";
import { gate, runtimeWith } from "../support/runtime.js";

const boom = new Error("boom");
const throwers = {
  throws: () => {
    throw boom;
  },
  rejects: () => Promise.reject(boom),
  "returns a value whose then throws": () =>
    new Proxy(
      {},
      {
        get() {
          throw boom;
        },
      },
    ),
};

describe("routing", () => {
  test("the nearest class wins, then the type, then Object", async () => {
    class Animal {}
    class Dog extends Animal {}
    class Puppy extends Dog {}
    const agent = new RoutedAgent();
    for (const kind of [Object, Animal, "ping", Dog, String, "__proto__"]) agent.on(kind, () => kind);
    const { runtime } = runtimeWith({});
    runtime.register("a", () => agent);
    runtime.start();
    const rows = [
      [new Puppy(), Dog],
      [Object.assign(new Animal(), { type: "ping" }), Animal],
      [{ type: "ping" }, "ping"],
      [Object.assign(Object.create(null), { type: "__proto__" }), "__proto__"],
      [{ type: "constructor" }, Object],
      [{ type: Dog.prototype }, Object],
      ["ping", String],
      [null, undefined],
      [undefined, undefined],
    ];
    for (const [message, kind] of rows) assert.equal(await runtime.sendMessage(message, "a"), kind);
    await runtime.stop();
  });

  test("a message and its answer are the caller's own objects", async () => {
    const message = { count: 1n };
    message.self = message;
    const { runtime } = runtimeWith({ echo: (received) => received }, { onSend() {}, onResponse() {} });
    runtime.start();
    assert.equal(await runtime.sendMessage(message, "echo"), message);
    await runtime.stop();
  });

  test("handlers and interventions are told how a message came", async () => {
    const seen = [];
    const see = (who) => (_, context) => {
      const { signal, ...rest } = { ...context };
      seen.push([who, rest, signal?.aborted]);
    };
    const { runtime } = runtimeWith(
      {
        a(message, context) {
          see("a")(message, context);
          return this.sendMessage({}, { type: "b", key: "\ud800" });
        },
      },
      { onPublish: see("publish"), onSend: see("send"), onResponse: see("response") },
    );
    runtime.register("b", () => new RoutedAgent().on(Object, see("b")), { topics: [] });
    const topicId = { type: "default", source: "room" };
    runtime.publishMessage({}, topicId);
    topicId.source = "changed too late";
    runtime.start();
    await runtime.stopWhenIdle();

    const a = { type: "a", key: "room" };
    const b = { type: "b", key: "\ud800" };
    const published = { sender: null, topicId: { type: "default", source: "room" } };
    assert.deepEqual(seen, [
      ["publish", published, false],
      ["a", published, false],
      ["send", { sender: a, topicId: null, recipient: b }, false],
      ["b", { sender: a, topicId: null }, false],
      ["response", { sender: b, recipient: a }, undefined],
    ]);
  });

  test("an agent is made at its first message, and knows its id in its constructor", async () => {
    const made = [];
    class Named extends RoutedAgent {
      constructor() {
        super();
        made.push(this.id.key);
      }
    }
    const { runtime } = runtimeWith({});
    runtime.register("a", () => new Named());
    assert.deepEqual(made, []);
    for (const source of ["x", "__proto__", "x"]) runtime.publishMessage({}, { ...DefaultTopicId, source });
    runtime.start();
    await runtime.stopWhenIdle();
    assert.deepEqual(made, ["x", "__proto__"]);
    assert.throws(() => new Named(), { code: "not_running" });
    await assert.rejects(new RoutedAgent("Loner").publishMessage({}), { code: "not_running", message: /Loner/ });
  });

  test("a handler may register, publish and send", async () => {
    const { runtime, errors } = runtimeWith({
      async a() {
        runtime.register("b", () => new RoutedAgent().on(Number, (number) => number + 1));
        await this.publishMessage(0);
        return runtime.sendMessage(1, "b");
      },
    });
    runtime.start();
    assert.equal(await runtime.sendMessage({}, "a"), 2);
    await runtime.stopWhenIdle();
    assert.deepEqual(errors, []);
  });
});

describe("interventions", () => {
  test("a falsy value replaces a message, and only undefined leaves it", async () => {
    for (const value of [null, 0, "", false, undefined]) {
      const { runtime } = runtimeWith({ a: () => "answer" }, { onResponse: () => value });
      runtime.start();
      assert.equal(await runtime.sendMessage({}, "a"), value === undefined ? "answer" : value);
      await runtime.stop();
    }
  });

  for (const method of ["onSend", "onResponse"]) {
    test(`a drop in ${method} rejects the send`, async () => {
      const { runtime, errors } = runtimeWith({ a: () => "answer" }, {}, { [method]: async () => DropMessage });
      runtime.start();
      await assert.rejects(runtime.sendMessage({}, "a"), { code: "message_dropped", message: /handler 1/ });
      assert.deepEqual([await runtime.stopWhenIdle(), errors], [{ undelivered: [] }, []]);
    });
  }

  test("one that publishes behind a long queue does not wait for itself", async () => {
    let last;
    const onPublish = (message) => (message === 0 ? runtime.publishMessage("extra") : undefined);
    const { runtime } = runtimeWith({ a: (message) => (last = message) }, { onPublish });
    for (let index = 0; index < 2000; index++) runtime.publishMessage(index);
    runtime.start();
    await runtime.stopWhenIdle();
    assert.equal(last, "extra");
  });
});

describe("errors", () => {
  for (const [how, fail] of Object.entries(throwers)) {
    test(`a handler that ${how} is reported, and the others go on`, async () => {
      const got = [];
      const { runtime, errors } = runtimeWith({ bad: fail, good: (message) => got.push(message) });
      runtime.start();
      await runtime.publishMessage(1);
      await assert.rejects(runtime.sendMessage(2, "bad"), boom);
      await runtime.publishMessage(3);
      await runtime.stopWhenIdle();
      assert.deepEqual({ got, errors }, { got: [1, 3], errors: [boom, boom] });
    });

    test(`an intervention that ${how} stops only its message`, async () => {
      const got = [];
      const see = (message) => (message === "bad" ? fail() : undefined);
      const echo = (message) => (got.push(message) && message === "ask" ? "bad" : undefined);
      const { runtime, errors } = runtimeWith({ echo }, { onPublish: see, onSend: see, onResponse: see });
      runtime.start();
      await runtime.publishMessage("bad");
      await assert.rejects(runtime.sendMessage("bad", "echo"), boom);
      await assert.rejects(runtime.sendMessage("ask", "echo"), boom);
      await runtime.publishMessage("good");
      await runtime.stopWhenIdle();
      assert.deepEqual({ got, errors }, { got: ["ask", "good"], errors: [boom] });
    });

    test(`an onError that ${how} is logged`, async (t) => {
      const log = t.mock.method(console, "error", () => {});
      const runtime = new SingleThreadedAgentRuntime({ onError: fail });
      runtime.register("a", () => null);
      runtime.start();
      await runtime.publishMessage({});
      await runtime.stopWhenIdle();
      assert.equal(log.mock.calls[0].arguments[1], boom);
    });
  }

  test("with no onError, errors go to the console", async (t) => {
    const log = t.mock.method(console, "error", () => {});
    const runtime = new SingleThreadedAgentRuntime();
    runtime.register("a", throwers.throws);
    runtime.start();
    await runtime.publishMessage({});
    await runtime.stopWhenIdle();
    assert.equal(log.mock.calls[0].arguments[1], boom);
  });

  test("a factory that failed is tried again, and must make a new RoutedAgent", async () => {
    const agent = new RoutedAgent().on(Object, () => "ok");
    const tries = [throwers.throws, throwers.rejects, () => ({}), () => agent, () => agent];
    const { runtime } = runtimeWith({});
    runtime.register("a", () => tries.shift()());
    runtime.start();
    await assert.rejects(runtime.sendMessage({}, "a"), boom);
    await assert.rejects(runtime.sendMessage({}, "a"), /"a" must return a RoutedAgent, not a promise/);
    await assert.rejects(runtime.sendMessage({}, "a"), /"a" must return a RoutedAgent$/);
    assert.equal(await runtime.sendMessage({}, "a"), "ok");
    await assert.rejects(runtime.sendMessage({}, { type: "a", key: "other" }), /a new agent for each key/);
    await runtime.stop();
  });

  test("bad arguments are refused by place, and change nothing", async () => {
    const { runtime } = runtimeWith({ a: () => "first" });
    const make = () => new RoutedAgent();
    const create = (options) => () => new SingleThreadedAgentRuntime(options);
    const rows = [
      [create({ interventionHandler: [] }), "interventionHandler"],
      [create({ interventionHandlers: [{}, null] }), "interventionHandlers[1]"],
      [create({ interventionHandlers: [{ onSend: 1 }] }), "interventionHandlers[0].onSend"],
      [() => runtime.register("a", make), "type"],
      [() => runtime.register("", make), "type"],
      [() => runtime.register("\ud800", make), "type"],
      [() => runtime.register("b", make()), "factory"],
      [() => runtime.register("b", make, { topics: "news" }), "topics"],
      [() => runtime.register("b", make, { topics: ["news", 1] }), "topics[1]"],
      [() => runtime.publishMessage({}, "news"), "topicId"],
      [() => runtime.publishMessage({}, { type: "x".repeat(1001), source: "s" }), "topicId.type"],
      [() => runtime.publishMessage({}, { type: "news" }), "topicId.source"],
      [() => runtime.sendMessage({}), "recipient"],
      [() => runtime.sendMessage({}, { type: "a" }), "recipient.key"],
      [() => runtime.sendMessage({}, "b"), "recipient", "unknown_recipient"],
      [() => runtime.stopWhen(true), "test"],
      [() => runtime.stopWhen(async () => false), "test"],
      [() => make().on(undefined, () => {}), "kind"],
      [() => make().on(make, () => {}), "kind"],
      [() => make().on("ping"), "handler"],
    ];
    for (const [call, path, code = "invalid_argument"] of rows) {
      await assert.rejects(async () => call(), { name: "HaltwiseError", code, path });
    }
    runtime.start();
    assert.equal(await runtime.sendMessage({}, "a"), "first");
    assert.deepEqual(await runtime.stop(), { undelivered: [] });
  });
});

describe("load", () => {
  const loops = {
    "publish at once": function () {
      this.publishMessage({});
    },
    "publish after a few promises": async function () {
      for (let turn = 0; turn < 9; turn++) await null;
      await this.publishMessage({});
    },
    "send in a loop": async function (message) {
      while (message === "go") await this.sendMessage({}, "a");
    },
    "publish in a loop": async function (message) {
      while (message === "go") await this.publishMessage({});
    },
  };
  for (const [how, handler] of Object.entries(loops)) {
    test(`timers and I/O get through while agents ${how} for ever`, async () => {
      let count = 0;
      const { runtime, errors } = runtimeWith({ a: handler, b: handler }, { onPublish: () => void count++ });
      runtime.start();
      await runtime.publishMessage("go");
      for (const wait of [setTimeout, setImmediate, setTimeout]) await new Promise((resolve) => wait(resolve));
      await runtime.stop();
      assert.ok(count > 0);
      assert.deepEqual(errors, []);
    });
  }

  test("the pump yields even if the clock stands still", async (t) => {
    t.mock.timers.enable({ apis: ["Date"] });
    const { runtime } = runtimeWith({ a: loops["publish at once"], b: loops["publish at once"] });
    runtime.start();
    await runtime.publishMessage({});
    await new Promise((resolve) => setTimeout(resolve));
    assert.equal((await runtime.stop()).undelivered.length, 2);
  });

  test("the queue takes 100,000 messages and refuses the next", async () => {
    const { runtime } = runtimeWith({ a() {} });
    for (let index = 0; index < 100_000; index++) runtime.publishMessage(index);
    const refusal = { code: "limit_exceeded", message: /100000/ };
    await assert.rejects(runtime.publishMessage("more"), refusal);
    await assert.rejects(runtime.sendMessage("more", "a"), refusal);
    const { undelivered } = await runtime.stop();
    assert.deepEqual([undelivered.length, undelivered.at(-1)], [100_000, 99_999]);
  });

  test("a publisher that awaits does not outrun a slower pump", async () => {
    let delivered = 0;
    const slow = { async onPublish() {} };
    const { runtime } = runtimeWith({ a: () => delivered++ }, slow, slow, slow);
    runtime.start();
    for (let index = 0; index < 10_000; index++) await runtime.publishMessage(index);
    assert.ok(delivered > 8000, `${delivered} delivered`);
    await runtime.stop();
  });

  test("a publisher that awaits is slowed by an intervention that waits for I/O, and timers fire", async () => {
    let [delivered, longest, fired] = [0, 0, false];
    const { runtime } = runtimeWith({ a: () => delivered++ }, { onPublish: () => new Promise(setImmediate) });
    runtime.start();
    setTimeout(() => (fired = true));
    for (let sent = 0; sent < 5000; sent++) {
      await runtime.publishMessage({});
      longest = Math.max(longest, sent - delivered);
    }
    assert.ok(fired && longest < 2000, `${longest} were queued`);
    await runtime.stop();
  });

  test("a publisher waits longer as the queue grows, until the runtime stops", async (t) => {
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const { runtime } = runtimeWith({ a() {} }, { onPublish: gate });
    for (let index = 1; index < 50_000; index++) runtime.publishMessage(index);
    runtime.start();
    const isQueuedAfter = async (ms) => {
      const queued = runtime.publishMessage({}).then(() => true);
      t.mock.timers.tick(ms);
      return Promise.race([queued, new Promise((resolve) => setImmediate(resolve, false))]);
    };
    assert.deepEqual([await isQueuedAfter(100), await isQueuedAfter(25)], [false, true]);
    const waiting = runtime.publishMessage({});
    await runtime.stop();
    await waiting;
  });

  test("an intervention may await a publish while the queue is long", async () => {
    let audits = 0;
    const audit = {
      async onPublish(message) {
        await null;
        if (message !== "audit") await runtime.publishMessage("audit");
      },
    };
    const { runtime } = runtimeWith({ a: (message) => message === "audit" && audits++ }, audit);
    for (let index = 0; index < 1500; index++) runtime.publishMessage(index);
    runtime.start();
    await runtime.stopWhenIdle();
    assert.equal(audits, 1500);
  });

  test("the pump yields by the monotonic clock, though the date is set back", async (t) => {
    let [now, inRow, longest] = [0, 0, 0];
    t.mock.method(performance, "now", () => now);
    t.mock.method(Date, "now", () => -now);
    const { runtime } = runtimeWith({
      a() {
        now++;
        longest = Math.max(longest, ++inRow);
      },
    });
    for (let index = 0; index < 500; index++) runtime.publishMessage(index);
    const stopped = runtime.stopWhenIdle();
    runtime.start();
    for (; now < 500; inRow = 0) await new Promise(setImmediate);
    await stopped;
    assert.ok(longest <= 25, `${longest} in a row`);
  });

  test("sends are answered while timers are mocked, and after they are restored", async (t) => {
    let now = 0;
    t.mock.method(performance, "now", () => (now += 20));
    t.mock.timers.enable({ apis: ["setTimeout"] });
    const { runtime } = runtimeWith({ a: () => "ok" });
    runtime.start();
    assert.equal(await runtime.sendMessage({}, "a"), "ok");
    t.mock.timers.reset();
    assert.equal(await runtime.sendMessage({}, "a"), "ok");
    await runtime.stop();
  });

  test("a held runtime holds up no other", async () => {
    const [held, free] = [{ onSend: gate }, {}].map((handler) => runtimeWith({ a: () => "ok" }, handler).runtime);
    held.start();
    free.start();
    held.sendMessage("held", "a");
    assert.equal(await free.sendMessage({}, "a"), "ok");
    assert.deepEqual([await held.stop(), await free.stop()], [{ undelivered: ["held"] }, { undelivered: [] }]);
  });
});
