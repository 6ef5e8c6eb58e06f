import type { TeamRun } from "./team-run.js";
import type { RunEvent } from "./types.js";

/** The events of the run that `begin` makes, which starts when the first is asked for. */
export function streamOf(begin: (events: Events) => TeamRun): AsyncIterable<RunEvent> {
  let team: TeamRun | undefined;
  const cancel = () => team?.run.cancel("The loop that read the run's events was left");

  async function* read(): AsyncGenerator<RunEvent, void> {
    const events = new Events();
    team = begin(events);
    const played = team
      .playToResult()
      .then((result) => events.push({ type: "result", result, state: () => result.state }));
    try {
      for (let last: RunEvent | undefined; last?.type !== "result"; ) {
        for (last of await events.take()) yield last;
      }
    } finally {
      cancel();
      await played;
    }
  }

  const stream = read();
  const leave = stream.return.bind(stream);
  // A generator puts off `return()` until a pending `next()` has its event, and a silent model may never cause one.
  stream.return = () => {
    cancel();
    return leave();
  };
  return stream;
}

/** Carries a run's events to the loop that reads them. */
export class Events {
  #unread: RunEvent[] = [];
  /** Set while the reader has read everything and waits for more. */
  #wakeReader: (() => void) | undefined;
  #wakeWriters: (() => void)[] = [];

  push(event: RunEvent): void {
    this.#unread.push(event);
    this.#wakeReader?.();
    this.#wakeReader = undefined;
  }

  /** Resolves once the reader has dealt with every event so far, so that what it does on one precedes the next step. */
  async caughtUp(): Promise<void> {
    if (!this.#wakeReader) await new Promise<void>((resolve) => this.#wakeWriters.push(resolve));
  }

  /** The events since the last call, as soon as there are any. */
  async take(): Promise<RunEvent[]> {
    if (this.#unread.length === 0) {
      for (const wake of this.#wakeWriters.splice(0)) wake();
      await new Promise<void>((resolve) => {
        this.#wakeReader = resolve;
      });
    }
    return this.#unread.splice(0);
  }
}
