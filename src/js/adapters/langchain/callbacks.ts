/** What is added to the callbacks of a model call in LangChain. None of it makes a model stream. */

import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { type Fields, objectOrEmpty, stringOrEmpty } from "../../formats/fields.js";
import type { AgentLoop } from "../agent-loop.js";
import type { Exchange } from "../exchange.js";

/** What the callbacks see, and the returned messages leave out. */
export type Observed = {
  /** The model that was called last, which other middleware may have chosen. */
  model?: string | undefined;
  /** Its response, which is lost if LangChain then fails to parse it. */
  response?: AIMessage | undefined;
  /** Where a streamed response's finish reason may be left. */
  info?: Fields | undefined;
};

/** Returns a handler that gives the call its deltas, and fills in `observed`. */
export function callbacksFor(exchange: Exchange, loop: AgentLoop, observed: Observed): BaseCallbackHandler {
  const seen = new Map<number, number>();
  /** OpenAI's searches and other hosted tools, as they start and end. */
  const onProviderEvent = (event: unknown) => {
    const { id, item_id = id, type, status = stringOrEmpty(type).split(".").at(-1) } = objectOrEmpty(event);
    if (/_call\b/.test(stringOrEmpty(type)))
      exchange.setProviderTool(item_id, /in_progress|ing$/.test(stringOrEmpty(status)));
  };
  const handler = BaseCallbackHandler.fromMethods({
    // Retries and fallbacks in other middleware would start a model after the stop. Nothing awaits such a call, so it
    // is left pending for ever. An error here would be logged, and the call tried again.
    handleChatModelStart(_model, _messages, _run, _parent, _extra, _tags, metadata) {
      if (loop.signal.aborted || (!exchange.call.step && loop.run.isOver())) return new Promise(() => {});
      Object.assign(observed, {
        model: stringOrEmpty(metadata?.ls_model_name) || undefined,
        response: undefined,
        info: undefined,
      });
      return undefined;
    },
    handleLLMEnd({ generations }) {
      const { message: response, generationInfo: info } = objectOrEmpty(generations[0]?.[0]);
      Object.assign(observed, { response, info });
    },
    handleLLMNewToken(token, _index, _run, _parent, _tags, fields) {
      const { message, generationInfo } = objectOrEmpty(fields?.chunk);
      const chunk = message as AIMessageChunk | undefined;
      onProviderEvent(objectOrEmpty(generationInfo).tool_outputs);
      for (const block of chunk?.contentBlocks ?? [])
        if (block.type === "reasoning") exchange.delta(block.reasoning, "reasoning");
      exchange.delta(chunk?.text ?? token, "text");
      for (const { args } of chunk?.tool_call_chunks ?? []) exchange.delta(args, "tool-call");
    },
    handleChatModelStreamEvent(event) {
      if (event.event === "provider") onProviderEvent(event.payload);
      if (event.event !== "content-block-delta") return;
      const { delta } = event;
      if (delta.type === "text-delta") exchange.delta(delta.text, "text");
      else if (delta.type === "reasoning-delta") exchange.delta(delta.reasoning, "reasoning");
      else if (delta.type === "tool-call-delta") exchange.delta(delta.args, "tool-call");
      else if (delta.type === "block-delta" && typeof delta.fields.args === "string") {
        // Each of these repeats the arguments so far.
        exchange.delta(delta.fields.args.slice(seen.get(event.index)), "tool-call");
        seen.set(event.index, delta.fields.args.length);
      }
    },
  });
  return Object.assign(handler, { awaitHandlers: true });
}
