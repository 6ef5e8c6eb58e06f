/** OpenAI's Chat Completions, and the many servers that copy it. */

import {
  CAP_FIELDS,
  capFieldAt,
  capFieldsIn,
  fitThinking,
  isCapFieldRefused,
  ORDER_REFUSED,
  USAGE_REFUSED,
} from "../../../client/quirks.js";
import { isWhole } from "../../../formats/chat-completions/calls.js";
import { readChatMessage } from "../../../formats/chat-completions/messages.js";
import { ChatStreamDecoder } from "../../../formats/chat-completions/stream.js";
import { type Fields, isTruncated, objectOrEmpty, objectsIn, stringOrEmpty } from "../../../formats/fields.js";
import { type Changes, hasAny, type Protocol, type ResponseFilter, type Route } from "./protocol.js";
import { dataEvents, madeUpId } from "./write.js";

export const chatCompletions: Protocol = {
  path: /\/chat\/completions$/,

  read(body) {
    if (!Array.isArray(body.messages)) return undefined;
    const cap = body.max_completion_tokens ?? body.max_tokens;
    return {
      model: stringOrEmpty(body.model),
      isStream: body.stream === true,
      cap,
      choices: body.n,
      history: body.messages,
    };
  },

  readEntry: readChatMessage,

  edit(body, { cap, note, forbidsTools }, quirks) {
    const changed: Fields = {};
    if (body.stream === true && !asksForUsage(body) && !quirks.refusesStreamOptions) {
      changed.stream_options = { ...objectOrEmpty(body.stream_options), include_usage: true };
    }
    if (note) changed.messages = withNote(objectsIn(body.messages), note, quirks.refusesUserAfterTool);
    if (forbidsTools && hasAny(body.tools)) changed.tool_choice = "none";
    if (forbidsTools && hasAny(body.functions)) changed.function_call = "none";
    if (cap === undefined) return Object.keys(changed).length ? { ...body, ...changed } : body;

    const stated = capFieldsIn(body);
    for (const field of stated.length ? stated : [quirks.capField ?? capFieldAt(quirks.hostname)]) changed[field] = cap;
    const edited = { ...body, ...changed };
    fitThinking(edited, cap);
    return edited;
  },

  quirkIn(error, given, sent) {
    const [added] = capFieldsIn(given).length ? [] : capFieldsIn(sent);
    if (added && isCapFieldRefused(error)) return { capField: CAP_FIELDS.find((field) => field !== added) };
    if (sent.stream_options !== given.stream_options && USAGE_REFUSED.test(error))
      return { refusesStreamOptions: true };
    if (sent.messages !== given.messages && ORDER_REFUSED.test(error)) return { refusesUserAfterTool: true };
    return undefined;
  },

  filter: (_, given, sent) => new ChatFilter(given, sent),
};

function asksForUsage(body: Fields): boolean {
  return objectOrEmpty(body.stream_options).include_usage === true;
}

/** Some chat templates refuse two messages of the user's in a row, and Mistral refuses one after a tool's. */
function withNote(messages: Fields[], text: string, joinsTool: boolean | undefined): Fields[] {
  const last = messages.at(-1);
  if (last?.role !== "user" && !(last?.role === "tool" && joinsTool)) {
    return [...messages, { role: "user", content: text }];
  }
  const { content } = last;
  const joined = Array.isArray(content) ? [...content, { type: "text", text }] : `${stringOrEmpty(content)}\n\n${text}`;
  return messages.with(-1, { ...last, content: joined });
}

class ChatFilter implements ResponseFilter {
  readonly decoder = new ChatStreamDecoder();
  isRecognised = false;
  hasCalls = false;
  readonly #request: Fields;
  readonly #hidesUsage: boolean;
  #latest: Fields | undefined;
  /** The indexes of the choices that have begun. */
  readonly #begun = new Set<unknown>();
  #isFinishing = false;

  constructor(given: Fields, sent: Fields) {
    this.#request = given;
    this.#hidesUsage = sent.stream_options !== given.stream_options;
  }

  route(event: Fields): Route {
    const choices = objectsIn(event.choices);
    this.isRecognised ||= Array.isArray(event.choices);
    for (const { index, delta, message, finish_reason } of choices) {
      const { tool_calls, function_call } = objectOrEmpty(delta ?? message);
      this.hasCalls ||= hasAny(tool_calls) || Boolean(function_call);
      this.#isFinishing ||= Boolean(finish_reason);
      this.#begun.add(index ?? 0);
      this.#latest = event;
    }
    // A client that did not ask for usage may assume that every chunk has a choice.
    if (this.#hidesUsage && event.usage && !choices.length && !event.error) return "drop";
    return this.hasCalls || this.#isFinishing ? "buffer" : "pass";
  }

  /**
   * The decoder's messages leave out the calls that a cap truncated. With no finish reason, a call may be truncated
   * too.
   */
  align(mayRun: readonly boolean[]): boolean[] {
    const { calls, finishReason } = this.decoder;
    let next = 0;
    return calls.all.map((call) => {
      if (isTruncated(finishReason) && !isWhole(call.arguments)) return false;
      return Boolean(mayRun[next++]) && (finishReason !== "" || !call.arguments || isWhole(call.arguments));
    });
  }

  rewrite(buffered: readonly Fields[], { allowed, text, abortedUsage }: Changes): string {
    const emptied = (choice: Fields) => ({ ...choice, delta: withoutCalls(choice.delta), finish_reason: null });
    const said = buffered.filter(({ choices }) => hasAny(choices));
    const events = said.map((event): Fields => ({ ...event, choices: objectsIn(event.choices).map(emptied) }));
    const rest = buffered.filter(({ choices }) => !hasAny(choices));
    if (this.decoder.error) return dataEvents([...events, ...rest]);

    const { id = madeUpId("chatcmpl-"), created = Math.floor(Date.now() / 1000), model } = this.#latest ?? {};
    const head = { id, object: "chat.completion.chunk", created, model: model ?? this.#request.model };
    const calls = this.#calls(allowed);
    const delta = {
      ...(!this.#begun.has(0) && { role: "assistant" }),
      ...(text && { content: text }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
    if (Object.keys(delta).length) events.push({ ...head, choices: [{ index: 0, delta, finish_reason: null }] });
    // Some clients throw on "length" where a tool has a parser, so an aborted response ends with "stop".
    const finish_reason = abortedUsage ? "stop" : reasonFor(this.decoder.finishReason, calls.length > 0);
    const choices = [...new Set([0, ...this.#begun])].map((index) => ({ index, delta: {}, finish_reason }));
    events.push({ ...head, choices }, ...rest);
    if (abortedUsage && asksForUsage(this.#request) && !rest.some(({ usage }) => usage)) {
      const { inputTokens: prompt_tokens, outputTokens: completion_tokens } = abortedUsage;
      const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
      events.push({ ...head, choices: [], usage });
    }
    return `${dataEvents(events)}data: [DONE]\n\n`;
  }

  /** Only the first choice was checked, so the others lose all their calls. */
  rewriteWhole(response: Fields, { allowed, text }: Changes): Fields {
    const choices = objectsIn(response.choices).map((choice) => {
      const { tool_calls, content } = objectOrEmpty(choice.message);
      const calls = choice.index ? [] : objectsIn(tool_calls).filter((_, index) => allowed[index]);
      const message = {
        ...withoutCalls(choice.message),
        ...(calls.length > 0
          ? { tool_calls: calls }
          : { content: text ? stringOrEmpty(content) + text : (content ?? "") }),
      };
      return { ...choice, message, finish_reason: reasonFor(stringOrEmpty(choice.finish_reason), calls.length > 0) };
    });
    return { ...response, choices };
  }

  /** Providers mark fragments in many ways, so the calls that are kept are written anew, each in one piece. */
  #calls(allowed: readonly boolean[]): Fields[] {
    const customTools = objectsIn(this.#request.tools).map(({ custom }) => objectOrEmpty(custom).name);
    const kept = this.decoder.calls.all.filter((_, index) => allowed[index]);
    return kept.map(({ id, name, arguments: input, signature }, index) => ({
      index,
      id: id || madeUpId("call_"),
      ...(customTools.includes(name)
        ? { type: "custom", custom: { name, input } }
        : { type: "function", function: { name, arguments: input } }),
      extra_content: signature,
    }));
  }
}

function withoutCalls(message: unknown): Fields {
  return { ...objectOrEmpty(message), tool_calls: undefined, function_call: undefined };
}

function reasonFor(given: string, hasCalls: boolean): string {
  if (hasCalls) return given || "tool_calls";
  return /^(tool_calls|function_call|)$/.test(given) ? "stop" : given;
}
