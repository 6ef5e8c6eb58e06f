import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  DefaultTopicId,
  ExternalTermination,
  FunctionalTermination,
  IdleTermination,
  MaxMessageTermination,
  RoutedAgent,
  SingleThreadedAgentRuntime,
  Termination,
  TerminationHandler,
  TimeoutTermination,
} from "haltwise";
import { gate, runtimeWith, settled } from "../support/runtime.js";

const say = (content) => ({ source: "ada", content });

/** A runtime, not yet started, whose one agent keeps what it gets. */
function watched(condition) {
  const [handler, got] = [new TerminationHandler(condition), []];
  const { runtime, errors } = runtimeWith({ a: (message) => got.push(message) }, handler);
  return { handler, runtime, errors, got, fired: () => runtime.stopWhen(() => handler.hasTerminated) };
}

describe("a published Termination", () => {
  class OwnTermination {
    constructor(reason) {
      this.reason = reason;
    }
  }
  class OwnHandler {
    terminationValue = null;
    async onPublish(message) {
      if (message instanceof OwnTermination) this.terminationValue = message;
      return message;
    }
    get hasTerminated() {
      return this.terminationValue !== null;
    }
  }

  for (const [Signal, Handler] of [
    [Termination, TerminationHandler],
    [OwnTermination, OwnHandler],
  ]) {
    test(`stops the runtime, with ${Handler.name}`, async () => {
      class Message {}
      class AnAgent extends RoutedAgent {
        received = 0;
        constructor() {
          super("MyAgent");
          this.on(Message, async () => {
            if (++this.received > 3) await this.publishMessage(new Signal("Enough"), DefaultTopicId);
          });
        }
      }
      const handler = new Handler();
      const runtime = new SingleThreadedAgentRuntime({ interventionHandlers: [handler] });
      runtime.register("my_agent", () => new AnAgent());
      runtime.start();
      for (let i = 0; i < 4; i++) await runtime.publishMessage(new Message(), DefaultTopicId);
      await runtime.stopWhen(() => handler.hasTerminated);
      assert.deepEqual(handler.terminationValue, new Signal("Enough"));
    });
  }

  for (const condition of [undefined, new MaxMessageTermination(1)]) {
    test(`stands if it is first, ${condition ? "with" : "without"} a condition`, async () => {
      const { handler, runtime, got } = watched(condition);
      assert.deepEqual([handler.hasTerminated, handler.terminationValue, handler.stop], [false, null, null]);
      const messages = [new Termination("First"), say("1"), new Termination("Second")];
      for (const message of messages) runtime.publishMessage(message);
      runtime.start();
      await runtime.stopWhenIdle();
      assert.equal(handler.terminationValue, messages[0]);
      const { outcome, reason, causes } = handler.stop;
      assert.deepEqual([outcome, reason, causes[0].condition, got], ["completed", "First", "end", messages]);
    });
  }
});

describe("a condition", () => {
  test("stops agents that would answer each other for ever, at its limit", async () => {
    const handler = new TerminationHandler(new MaxMessageTermination(5));
    function answer({ content }) {
      return this.publishMessage(say(`${content}+`));
    }
    const { runtime } = runtimeWith({ a: answer, b: answer }, handler);
    runtime.start();
    runtime.sendMessage(say("sent"), "a");
    const { undelivered } = await runtime.stopWhen(() => handler.hasTerminated);
    assert.deepEqual([undelivered, handler.stop.causes[0].observed], [[say("sent+++++")], 5]);
    assert.deepEqual(handler.terminationValue, new Termination(handler.stop.reason));
  });

  test("counts only messages, reports a malformed one, and holds none back", async () => {
    const { handler, runtime, errors, got } = watched(new MaxMessageTermination(2));
    const values = [
      ...["text", 7, [say("listed")], { content: "no source" }, { source: 1 }],
      ...[{ source: "a", type: "ping" }, { source: "a", role: "admin" }, say({ degrees: 20 })],
      ...[{ ...say("bad"), usage: { inputTokens: -1, outputTokens: 0 } }, say("good")],
    ];
    for (const value of values) runtime.publishMessage(value);
    runtime.start();
    await runtime.stopWhenIdle();
    assert.deepEqual([handler.hasTerminated, got], [false, values]);
    assert.deepEqual(
      errors.map(({ path }) => path),
      ["message.usage.inputTokens"],
    );
  });

  test("counts a message that has text and a type or role of the app's own", async () => {
    const { handler, runtime, fired } = watched(new MaxMessageTermination(3));
    const values = [{ type: "chat" }, { role: "assistant" }, { type: "chat", role: "bot" }, {}];
    for (const value of values) runtime.publishMessage({ source: "a", content: "Hi", ...value });
    runtime.start();
    assert.equal((await fired()).undelivered.length, 2);
    assert.equal(handler.stop.outcome, "limit");
  });

  test("keeps its state across a restart", async () => {
    const { handler, runtime } = watched(new MaxMessageTermination(2));
    for (const expected of [false, true, true]) {
      runtime.start();
      await runtime.publishMessage(say("one more"));
      await runtime.stopWhenIdle();
      assert.equal(handler.hasTerminated, expected);
    }
  });

  for (const Condition of [TimeoutTermination, IdleTermination]) {
    test(`${Condition.name} counts only the time that the runtime runs, and fires in silence`, async (t) => {
      let seconds = 0;
      t.mock.method(performance, "now", () => seconds * 1000);
      const { handler, runtime, fired } = watched(new Condition(10));
      const after = (passed) => {
        seconds += passed;
        return handler.hasTerminated;
      };
      assert.equal(after(100), false);
      runtime.start();
      assert.equal(after(6), false);
      await runtime.stop();
      assert.equal(after(100), false);
      runtime.start();
      assert.equal(after(3), false);
      const stopped = fired();
      seconds += 2;
      await stopped;
      assert.equal(handler.stop.causes[0].limit, 10);
    });
  }

  test("an external switch fires in silence, and a stopped runtime does not use it up", async () => {
    const external = new ExternalTermination();
    const [earlier, next, running] = [watched(external), watched(external), watched(external)];
    earlier.runtime.start();
    await earlier.runtime.stop();
    external.set();
    next.runtime.start();
    await next.fired();
    running.runtime.start();
    const stopped = running.fired();
    external.set();
    await stopped;
    assert.deepEqual(
      [earlier, next, running].map(({ handler }) => handler.stop?.outcome),
      [undefined, "cancelled", "cancelled"],
    );
  });

  test("an async test is awaited, and asked only about messages", async () => {
    const asked = [];
    const { runtime, fired } = watched(
      new FunctionalTermination(async (messages) => {
        await settled();
        return asked.push(messages) === 2;
      }),
    );
    for (const content of ["1", "2", "3"]) runtime.publishMessage(say(content));
    runtime.start();
    assert.deepEqual(await fired(), { undelivered: [say("2"), say("3")] });
    assert.deepEqual(asked, [[say("1")], [say("2")]]);
  });

  test("a test that never answers leaves no timer once the runtime stops", async () => {
    const { handler, runtime } = watched(new FunctionalTermination(gate).or(new TimeoutTermination(600)));
    runtime.start();
    runtime.publishMessage(say("held"));
    await settled();
    assert.deepEqual(await runtime.stop(), { undelivered: [say("held")] });
    await new Promise(setImmediate);
    assert.deepEqual([process.getActiveResourcesInfo().includes("Timeout"), handler.stop], [false, null]);
  });

  test("works from inside a handler of your own", async () => {
    const inner = new TerminationHandler(new MaxMessageTermination(1));
    const { runtime } = runtimeWith({}, { onPublish: (message, context) => inner.onPublish(message, context) });
    runtime.start();
    runtime.publishMessage(say("1"));
    await runtime.stopWhen(() => inner.hasTerminated);
    assert.equal(inner.stop.outcome, "limit");
  });
});

test("bad arguments are refused by name", () => {
  assert.throws(() => new TerminationHandler({ type: "timeout" }), { code: "invalid_policy", path: "condition" });
  assert.throws(() => new Termination(), { code: "invalid_argument", path: "reason" });
});
