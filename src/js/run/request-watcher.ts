/**
 * Keeps watch on workerd, where several requests may share a run. There a timer ends with the request that set it, and
 * clearing it from another does nothing. A request that waits with no timer or I/O of its own is ended as hung.
 *
 * So each request that waits sets an alarm of its own, which sets the next one as it rings.
 */

import { DeadlineWatcher } from "./deadline-watcher.js";

/** How often a waiting request looks for what another one, since ended, may have left undone. */
const POLL_SECONDS = 0.25;
/** How long it goes on looking, so that an abandoned run does not keep a Durable Object awake. */
const PATIENCE_SECONDS = 300;

export class RequestWatcher extends DeadlineWatcher {
  #pollsUntil = 0;

  override add(listener: () => void): () => void {
    const { clock } = this.run;
    if (clock.hasTimers) this.#pollsUntil = clock.now() + PATIENCE_SECONDS;
    this.clearAlarm();
    return super.add(listener);
  }

  protected override dueAt(): number {
    const { clock, family } = this.run;
    // At module scope, where the clock reads 0, setting a timer throws.
    if (!clock.hasTimers || performance.now() === 0) return Number.POSITIVE_INFINITY;
    const now = clock.now();
    const nextPoll = now < this.#pollsUntil ? now + POLL_SECONDS : Number.POSITIVE_INFINITY;
    return Math.min(nextPoll, ...family.map((run) => run.dueAt));
  }

  protected override ring(time: number): void {
    // The latest alarm may be a second one in this request.
    this.clearAlarm();
    super.ring(time);
    // A call whose request has ended takes its turn and never passes it on.
    for (const { calls } of this.run.family) calls.wakeNext();
  }

  /**
   * Another request may stop the parent, and must not run this one's listeners, which use its streams and sockets. A
   * promise's callback runs in the request that made the promise.
   */
  protected override watchParent(listener: () => void): (() => void) | undefined {
    let wake = () => {};
    const listen = async () => {
      for (;;) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        listener();
      }
    };
    const unwatch = super.watchParent(() => wake());
    if (unwatch) void listen();
    return unwatch;
  }
}
