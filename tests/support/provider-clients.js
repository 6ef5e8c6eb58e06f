/** Scripted responses in each provider's wire format, and the real client libraries reading them. */

import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import Anthropic from "@anthropic-ai/sdk";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatBedrockConverse } from "@langchain/aws";
import { ChatGoogleGenerativeAI } from "@langchain/google-genai";
import { ChatOpenAI } from "@langchain/openai";
import { OpenAIChatCompletionsModel, OpenAIResponsesModel, setTracingDisabled, withTrace } from "@openai/agents";
import { generateText } from "ai";
import { generateText as generateText7 } from "ai7";
import OpenAI from "openai";

setTracingDisabled(true);
globalThis.AI_SDK_LOG_WARNINGS = false;

export const BEDROCK_MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const outputText = (text) => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  content: [{ type: "output_text", text, annotations: [] }],
});

/** By protocol, a response that says "Hello" with this usage and ending. `more` replaces its fields. */
export const wire = {
  chat: (usage, ending = "stop", more = {}) => ({
    id: "c",
    model: "gpt-4o",
    choices: [{ index: 0, message: { role: "assistant", content: "Hello" }, finish_reason: ending }],
    usage,
    ...more,
  }),
  responses: (usage, ending, more = {}) => ({
    id: "r",
    object: "response",
    created_at: 1,
    model: "gpt-5",
    status: ending ? "incomplete" : "completed",
    incomplete_details: ending && { reason: ending },
    output: [outputText("Hello")],
    usage,
    ...more,
  }),
  anthropic: (usage, ending = "end_turn", more = {}) => ({
    id: "m",
    type: "message",
    role: "assistant",
    model: "claude-sonnet-4-5",
    content: [{ type: "text", text: "Hello" }],
    stop_reason: ending,
    usage,
    ...more,
  }),
  gemini: (usageMetadata, ending = "STOP", more = {}) => ({
    candidates: [{ content: { role: "model", parts: [{ text: "Hello" }] }, finishReason: ending, ...more }],
    modelVersion: "gemini-2.5-flash",
    usageMetadata,
  }),
  converse: (usage, ending = "end_turn") => ({
    output: { message: { role: "assistant", content: [{ text: "Hello" }] } },
    stopReason: ending,
    usage,
  }),
};

const answering = (body) => ({ apiKey: "scripted", fetch: async () => Response.json(body) });

const aiSdk = (model) => ({
  "AI SDK 6": (body) => generateText({ model: model(answering(body), body), prompt: "Hi" }),
  "AI SDK 7": (body) => generateText7({ model: model(answering(body), body), prompt: "Hi" }),
});

const chatOpenAI = (useResponsesApi) => (body) =>
  new ChatOpenAI({ model: body.model, apiKey: "scripted", useResponsesApi, configuration: answering(body) }).invoke(
    "Hi",
  );

const chatAnthropic = (model, clientOptions) => new ChatAnthropic({ model, apiKey: "scripted", clientOptions });

const agents = (Model) => (body) => {
  const request = { input: "Hi", modelSettings: {}, tools: [], handoffs: [], outputType: "text", tracing: false };
  return withTrace("test", () => new Model(new OpenAI(answering(body)), body.model).getResponse(request));
};

async function streamedAnthropic({ content, stop_reason, usage, ...message }) {
  const events = [
    { type: "message_start", message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: content[0].text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
    { type: "message_stop" },
  ];
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  let whole;
  for await (const chunk of await chatAnthropic(message.model, { fetch: async () => new Response(body) }).stream(
    "Hi",
  )) {
    whole = whole?.concat(chunk) ?? chunk;
  }
  return whole;
}

/** This client has no option for a `fetch` of its own. */
async function chatGoogle(body) {
  const { fetch } = globalThis;
  globalThis.fetch = answering(body).fetch;
  try {
    return await new ChatGoogleGenerativeAI({ model: body.modelVersion, apiKey: "scripted" }).invoke("Hi");
  } finally {
    globalThis.fetch = fetch;
  }
}

/** By protocol and library, what the library returns when the provider responds with `body`. */
export const clients = {
  chat: {
    openai: (body) => new OpenAI(answering(body)).chat.completions.create({ model: body.model, messages: [] }),
    ...aiSdk((options, { model }) =>
      createOpenAICompatible({ ...options, name: "scripted", baseURL: "http://127.0.0.1/v1" })(model),
    ),
    LangChain: chatOpenAI(false),
    "Agents SDK": agents(OpenAIChatCompletionsModel),
  },
  responses: {
    openai: (body) => new OpenAI(answering(body)).responses.create({ model: body.model, input: "Hi" }),
    ...aiSdk((options, { model }) => createOpenAI(options)(model)),
    LangChain: chatOpenAI(true),
    "Agents SDK": agents(OpenAIResponsesModel),
  },
  anthropic: {
    anthropic: (body) => new Anthropic(answering(body)).messages.create({ model: "m", max_tokens: 9, messages: [] }),
    ...aiSdk((options, { model }) => createAnthropic(options)(model)),
    LangChain: (body) => chatAnthropic(body.model, answering(body)).invoke("Hi"),
    "LangChain, streamed": streamedAnthropic,
  },
  gemini: {
    ...aiSdk((options, { modelVersion }) => createGoogleGenerativeAI(options)(modelVersion)),
    LangChain: chatGoogle,
  },
  converse: {
    ...aiSdk((options) => createAmazonBedrock({ ...options, region: "us-east-1" })(BEDROCK_MODEL)),
    LangChain: (body) =>
      new ChatBedrockConverse({
        model: BEDROCK_MODEL,
        region: "us-east-1",
        credentials: { accessKeyId: "scripted", secretAccessKey: "scripted" },
        client: { send: async () => body },
      }).invoke("Hi"),
  },
};
