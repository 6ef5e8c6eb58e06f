/** One agent: an instance of a registered type. */
export type AgentId = {
  /** The name that its factory was registered under. */
  type: string;
  /** Tells the instances of a type apart. */
  key: string;
};

/** Where a message is published. */
export type TopicId = {
  /** The agent types that subscribe to this get the message. */
  type: string;
  /** The key of the instance that gets it, in each of those types. */
  source: string;
};

/** How a message came. */
export type MessageContext = {
  /** The agent that it is from, or null if it came from outside. */
  sender: AgentId | null;
  /** Where it was published, or null if it was sent. */
  topicId: TopicId | null;
  /** Aborts if the runtime stops while this handler is running. */
  signal: AbortSignal;
};

/** The topic that agents subscribe and publish to unless told otherwise. */
export const DefaultTopicId: Readonly<TopicId> = /* @__PURE__ */ Object.freeze({ type: "default", source: "default" });

/** What an intervention handler returns to drop a message. */
export const DropMessage: unique symbol = /* @__PURE__ */ Symbol.for("haltwise.DropMessage");

/**
 * Sees messages before they are delivered. Each method returns a message to replace it, {@link DropMessage} to drop
 * it, or undefined to leave it. A method may be async, and the queue waits for it.
 */
export interface InterventionHandler {
  /** Sees each published message once. What it throws goes to `onError`, and the message is dropped. */
  onPublish?(message: unknown, context: MessageContext): unknown;
  /** Sees each sent message. What it throws goes to the sender. */
  onSend?(message: unknown, context: MessageContext & { recipient: AgentId }): unknown;
  /** Sees each response to a send. What it throws goes to whoever awaits the response. */
  onResponse?(message: unknown, context: { sender: AgentId; recipient: AgentId | null }): unknown;
}

/** What a runtime returns when it stops. */
export type Stopped = {
  /** The messages that were never delivered, in order, including one that an intervention was working on. */
  undelivered: unknown[];
};

/**
 * The key of the method by which one of our own intervention handlers learns that its runtime has started.
 * @internal
 */
export const onStart: unique symbol = /* @__PURE__ */ Symbol("onStart");

/**
 * The method takes the runtime's way to report an error, and returns a function to call at the stop.
 * @internal
 */
export type RunObserver = { [onStart]?(report: (error: unknown) => void): () => void };
