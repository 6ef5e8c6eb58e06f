/** What went wrong, for programs. Later releases may add codes. */
export type ErrorCode =
  /** An argument or option is malformed. */
  | "invalid_argument"
  /** A policy is malformed. */
  | "invalid_policy"
  /** A message, a delta or a usage figure is malformed. */
  | "invalid_message"
  /** A snapshot or run state is corrupt. */
  | "invalid_snapshot"
  /** A snapshot or run state was written by a newer release. */
  | "snapshot_version"
  /** A snapshot or run state belongs to another policy or another team. */
  | "snapshot_mismatch"
  /** A recording of runs is broken or ambiguous. */
  | "invalid_run"
  /** Input is beyond one of the stated limits. */
  | "limit_exceeded"
  /** A message was sent to an agent type that is not registered. */
  | "unknown_recipient"
  /** An intervention handler dropped a sent message or its response. */
  | "message_dropped"
  /** The runtime has stopped, or has not started. */
  | "not_running"
  /** An agent did not declare that its work was over. */
  | "completion_not_declared"
  /** The WebAssembly engine could not be loaded. */
  | "engine_unavailable"
  /** A budget's store failed, or did not reply in time. */
  | "store_unavailable"
  /** A model's endpoint did not respond: it is down, the address is wrong, or the browser refused it (CORS). */
  | "model_unreachable"
  /** The endpoint returned 401 or 403. */
  | "model_auth"
  /** The endpoint returned 404: it has no such model or no such path. */
  | "model_not_found"
  /** The endpoint still returned 429 after the retries. */
  | "model_rate_limit"
  /** The account has no credit or quota left. */
  | "model_quota"
  /** The provider reported any other error, by its status or inside a response. */
  | "model_error"
  /** The response broke off, or is not a chat completion. */
  | "model_response"
  | (string & {});

/** Every error that haltwise throws. Tell them apart by `code`, which also works across copies of the package. */
export class HaltwiseError extends Error {
  override name = "HaltwiseError";
  /** What went wrong, for programs. */
  readonly code: ErrorCode;
  /** Where in the input, as `conditions[1].max`. */
  declare readonly path?: string;

  constructor(code: ErrorCode, message: string, options: { path?: string; cause?: unknown } = {}) {
    // A message shows only the ends of a very long path.
    const { path = "" } = options;
    const place = path.length > 120 ? `${path.slice(0, 50)}…${path.slice(-50)}` : path;
    super(place ? `${place}: ${message}` : message, "cause" in options ? { cause: options.cause } : {});
    this.code = code;
    if (options.path) this.path = options.path;
  }
}

/** An agent had to declare completion at a step, and did not. */
export class CompletionNotDeclaredError extends HaltwiseError {
  override name = "CompletionNotDeclaredError";
  /** The agent that did not declare. */
  readonly agentId: string;
  /** The step at which it had to. In a team this is the turn. */
  readonly step: number;

  constructor(agentId: string, step: number) {
    super("completion_not_declared", `Agent ${JSON.stringify(agentId)} did not declare completion at step ${step}`);
    this.agentId = agentId;
    this.step = step;
  }
}

/**
 * The message of anything that can be thrown. It never throws itself.
 * @internal
 */
export function messageOf(thrown: unknown): string {
  try {
    const message = (thrown as Error | null)?.message;
    return typeof message === "string" && message ? message : String(thrown);
  } catch {
    return "an error that cannot be shown";
  }
}

/**
 * Throws the reason of a signal that has aborted. In Jest 29's jsdom, signals have no such method of their own.
 * @internal
 */
export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw signal.reason;
}
