/** The body that the client reads. */

/** How far the provider may be read ahead of a slow client. */
const MAX_QUEUED_BYTES = 2 ** 18;

/** A stream that the relay writes to, and that tells it when the client is falling behind. */
export class ClientBody {
  readonly stream: ReadableStream<Uint8Array<ArrayBuffer>>;
  /** It has ended, or the client has cancelled it. */
  isClosed = false;
  #controller!: ReadableStreamDefaultController<Uint8Array>;
  #onDrained: (() => void) | undefined;
  readonly #encoder = new TextEncoder();

  constructor(onCancel: (reason: unknown) => void) {
    this.stream = new ReadableStream(
      {
        start: (controller) => {
          this.#controller = controller as ReadableStreamDefaultController<Uint8Array>;
        },
        pull: () => this.wake(),
        cancel: (reason) => {
          this.isClosed = true;
          onCancel(reason);
        },
      },
      { highWaterMark: 0, size: (chunk) => chunk.byteLength },
    );
  }

  get isFull(): boolean {
    return this.#queued > MAX_QUEUED_BYTES;
  }

  write(chunk: Uint8Array | string): void {
    if (this.isClosed || chunk.length === 0) return;
    this.#controller.enqueue(typeof chunk === "string" ? this.#encoder.encode(chunk) : chunk);
  }

  /** Resolves when the client has read all that was written and wants more, or at `wake()`. */
  drained(): Promise<void> {
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      if (this.isClosed || this.#queued === 0) resolve();
    });
  }

  wake(): void {
    this.#onDrained?.();
    this.#onDrained = undefined;
  }

  close(): void {
    if (!this.isClosed) this.#controller.close();
    this.isClosed = true;
  }

  /** What the client has not read yet is lost. */
  error(reason: unknown): void {
    this.#controller.error(reason);
    this.isClosed = true;
    this.wake();
  }

  get #queued(): number {
    return -(this.#controller.desiredSize ?? 0);
  }
}
