/**
 * Reads one response from the provider's raw events, since reasoning, arguments, hosted tools and the finish reason are
 * only in those. They are of OpenAI's two protocols, or of the AI SDK, through which the Agents SDK reaches other
 * providers.
 */

import { assistant, type ModelResponse } from "@openai/agents";
import type { Message } from "../../core/message.js";
import { type Fields, objectOrEmpty, objectsIn, stringOrEmpty } from "../../formats/fields.js";
import { toMessages } from "../../formats/index.js";
import { type Part, PartRelay } from "../ai-sdk/relay.js";
import type { Exchange } from "../exchange.js";

/** The calls that the provider runs, as Responses names them. */
const HOSTED_CALL = /^(?!function|custom_tool|local_shell|apply_patch|computer)\w+_call$/;

/** Gives the call its deltas, and builds the response's messages at the end. */
export class StreamedResponse {
  /** What OpenAI's events have reported about the whole response. */
  #raw: Fields = {};
  readonly #relay: PartRelay;

  constructor(readonly exchange: Exchange) {
    this.#relay = new PartRelay(exchange, () => {}, false);
  }

  onEvent(event: Fields): void {
    const { exchange } = this;
    const type = stringOrEmpty(event.type);
    const item = objectOrEmpty(event.item);
    const [choice] = objectsIn(event.choices);
    const model = stringOrEmpty(objectOrEmpty(event.response ?? event).model ?? event.modelId);
    if (model && !this.#raw.model) exchange.call.report({ model });
    if (event.response) this.#raw = objectOrEmpty(event.response);

    if (event.choices) {
      const choices = choice?.finish_reason ? [choice] : this.#raw.choices;
      this.#raw = { ...event, model: model || this.#raw.model, usage: event.usage ?? this.#raw.usage, choices };
      const { reasoning, reasoning_content, tool_calls } = objectOrEmpty(choice?.delta);
      exchange.delta(stringOrEmpty(reasoning ?? reasoning_content), "reasoning");
      for (const call of objectsIn(tool_calls))
        exchange.delta(stringOrEmpty(objectOrEmpty(call.function).arguments), "tool-call");
    } else if (!type.includes(".")) {
      // The SDK repeats the text in an event of its own.
      if (type && type !== "text-delta") this.#relay.take(event as Part);
    } else if (/reasoning.*delta$/.test(type)) exchange.delta(stringOrEmpty(event.delta), "reasoning");
    else if (/(arguments|input)\.delta$/.test(type)) exchange.delta(stringOrEmpty(event.delta), "tool-call");
    else if (HOSTED_CALL.test(stringOrEmpty(item.type))) exchange.setProviderTool(item.id, type.endsWith("added"));
  }

  read({
    output,
    usage,
    providerData,
  }: {
    output: ModelResponse["output"];
    usage: unknown;
    providerData?: Fields;
  }): Message[] {
    const { finish, content } = this.#relay;
    const response = finish
      ? { ...finish, type: undefined, content, model: aiSdkModelIn(output) }
      : { output, usage, providerData: { ...this.#raw, ...providerData } };
    return toMessages(response, { source: this.exchange.source });
  }

  /** Returns the response behind an error, if the SDK threw only because that response was truncated or blocked. */
  readFailed(error: unknown): Message[] | undefined {
    const [{ exchange }, { status, choices, usage }] = [this, this.#raw];
    exchange.report(usage);
    if (status !== "incomplete" && !objectsIn(choices)[0]?.finish_reason) return exchange.responseIn(error);
    return this.read({ output: exchange.text ? [assistant(exchange.text)] : [], usage });
  }
}

/** The SDK's wrapper hides a model of the AI SDK, but signs each item that it makes with "provider:model". */
export function aiSdkModelIn(items: readonly unknown[]): { provider: string; modelId: string } | undefined {
  const signed = objectsIn(items).map(({ providerData }) =>
    /^([^:]+):(.+)/.exec(stringOrEmpty(objectOrEmpty(providerData).model)),
  );
  const [, provider, modelId] = signed.findLast(Boolean) ?? [];
  return provider && modelId ? { provider, modelId } : undefined;
}
