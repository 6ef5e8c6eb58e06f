/** What is added to the callbacks of a model call in LangChain. */

import { BaseCallbackHandler, type CallbackHandlerMethods } from "@langchain/core/callbacks/base";
import type { AIMessageChunk } from "@langchain/core/messages";
import type { ModelCall } from "../../call/model-call.js";
import { objectOrEmpty } from "../../formats/fields.js";
import type { AgentLoop } from "../agent-loop.js";

/**
 * Keeps a model from starting once the run has stopped, as retries and fallbacks in other middleware would have it do.
 * Nothing waits for such a call, so it is held for good: an error here would be logged, and tried again.
 */
export function gateOf(call: ModelCall, loop: AgentLoop): BaseCallbackHandler {
  const isShut = () => loop.signal.aborted || (!call.charged && loop.run.isOver());
  return awaited({ handleChatModelStart: () => (isShut() ? new Promise(() => {}) : undefined) });
}

/** Hears the tokens of a model that streams, by either of LangChain's protocols. It does not make one stream. */
export function deltasTo(call: Pick<ModelCall, "delta">): BaseCallbackHandler {
  const seen = new Map<number, number>();
  return awaited({
    handleLLMNewToken(token, _index, _run, _parent, _tags, fields) {
      const chunk = objectOrEmpty(fields?.chunk).message as AIMessageChunk | undefined;
      for (const block of chunk?.contentBlocks ?? [])
        if (block.type === "reasoning") call.delta(block.reasoning, "reasoning");
      call.delta(chunk?.text ?? token, "text");
      for (const { args } of chunk?.tool_call_chunks ?? []) call.delta(args, "tool-call");
    },
    handleChatModelStreamEvent(event) {
      if (event.event !== "content-block-delta") return;
      const { delta } = event;
      if (delta.type === "text-delta") call.delta(delta.text, "text");
      else if (delta.type === "reasoning-delta") call.delta(delta.reasoning, "reasoning");
      else if (delta.type === "tool-call-delta") call.delta(delta.args, "tool-call");
      else if (delta.type === "block-delta" && typeof delta.fields.args === "string") {
        // Each of these repeats the arguments so far.
        call.delta(delta.fields.args.slice(seen.get(event.index)), "tool-call");
        seen.set(event.index, delta.fields.args.length);
      }
    },
  });
}

function awaited(methods: CallbackHandlerMethods): BaseCallbackHandler {
  return Object.assign(BaseCallbackHandler.fromMethods(methods), { awaitHandlers: true });
}
