/** Everything that the package exports, whichever way the engine's binary arrives. */

export type { CallOptions } from "../call/begin.js";
export type { ModelCall } from "../call/model-call.js";
export type { Step } from "../call/step.js";
export { OpenAIChat } from "../client/chat.js";
export { ExternalTermination, TerminationCondition } from "../conditions/condition.js";
export * from "../conditions/leaves.js";
export type { ChatModel, ChatRequest, ToolDefinition } from "../core/chat-model.js";
export { CompletionNotDeclaredError, HaltwiseError } from "../core/errors.js";
export type { Delta, Message, ToolCall, ToolResult } from "../core/message.js";
export type {
  Advice,
  Cause,
  CompletionSignal,
  ConditionType,
  Declaration,
  DeltaKind,
  Json,
  MessageType,
  Outcome,
  Price,
  Remaining,
  Status,
  Stop,
  Usage,
} from "../core/shapes.js";
export { toMessages } from "../formats/index.js";
export { Monitor, type RunSettings, type StartOptions } from "../monitor/monitor.js";
export type { MonitorEvent } from "../run/events.js";
export type { Predicate } from "../run/hosted.js";
export type { Claim, Prices, Pricing } from "../run/settings.js";
export { RoutedAgent } from "../runtime/agent.js";
export { SingleThreadedAgentRuntime } from "../runtime/runtime.js";
export { Termination, TerminationHandler } from "../runtime/termination.js";
export type { AgentId, InterventionHandler, MessageContext, TopicId } from "../runtime/types.js";
export { DefaultTopicId, DropMessage } from "../runtime/types.js";
export { ChatAgent } from "../team/chat-agent.js";
export { RoundRobinTeam } from "../team/team.js";
export { type StandardSchema, tool } from "../team/tool.js";
export { CompletionTracker } from "../team/tracker.js";
export type {
  Agent,
  Reply,
  RunEvent,
  RunOptions,
  RunResult,
  RunState,
  TeamOptions,
  Tool,
  ToolContext,
  TurnContext,
} from "../team/types.js";
