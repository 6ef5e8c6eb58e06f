/**
 * Each adapter on each provider's real package. `run({ monitor, fetch, tools, wrapUp, model, thinking, search, picture })`
 * resolves with the text of the last reply. Every request goes to the `fetch` that it is given. With `picture`, the tool
 * returns that PNG in the framework's own form.
 */

import { Readable } from "node:stream";
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatBedrockConverse } from "@langchain/aws";
import { ChatGoogleGenerativeAI } from "@langchain/google-genai";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel } from "@openai/agents";
import { aisdk } from "@openai/agents-extensions/ai-sdk";
import { toMessages } from "haltwise";
import { withMonitor } from "haltwise/ai-sdk";
import { monitorMiddleware } from "haltwise/langchain";
import { runWithMonitor } from "haltwise/openai-agents";
import { createAgent } from "langchain";
import OpenAI from "openai";
import { AI_SDKS } from "./framework-models.js";
import { agentsTools, aiSdkTools, langChainTools } from "./frameworks.js";
import { BEDROCK_MODEL } from "./provider-clients.js";

const [baseURL, apiKey, region, TASK] = ["http://127.0.0.1/v1", "scripted", "us-east-1", "Find the answer."];

export const MODELS = {
  chat: "gpt-4o",
  responses: "gpt-5",
  anthropic: "claude-sonnet-4-5",
  gemini: "gemini-2.5-flash",
  converse: BEDROCK_MODEL,
};

const AI_SDK_PROVIDERS = {
  chat: (fetch) => createOpenAI({ baseURL, apiKey, fetch }).chat,
  responses: (fetch) => createOpenAI({ baseURL, apiKey, fetch }),
  anthropic: (fetch) => createAnthropic({ baseURL, apiKey, fetch }),
  gemini: (fetch) => createGoogleGenerativeAI({ baseURL, apiKey, fetch }),
  converse: (fetch) => createAmazonBedrock({ baseURL, apiKey, fetch, region }),
};

function thinkingOptions(protocol, budgetTokens) {
  const setting = { type: "enabled", budgetTokens };
  if (!budgetTokens) return undefined;
  return protocol === "anthropic" ? { anthropic: { thinking: setting } } : { bedrock: { reasoningConfig: setting } };
}

const aiSdk =
  (sdk, streams) =>
  (protocol) =>
  async ({ monitor, fetch, tools, wrapUp, model, thinking, search, picture }) => {
    const hosted =
      protocol === "anthropic" ? createAnthropic().tools.webSearch_20250305() : createOpenAI().tools.webSearch();
    const options = {
      model: AI_SDK_PROVIDERS[protocol](fetch)(model),
      prompt: TASK,
      tools: {
        ...aiSdkTools(
          sdk,
          tools,
          picture && {
            toModelOutput: () => ({
              type: "content",
              value: [{ type: "image-data", data: picture, mediaType: "image/png" }],
            }),
          },
        ),
        ...(search && { web_search: hosted }),
      },
      providerOptions: thinkingOptions(protocol, thinking),
      onError() {},
    };
    const result = await (streams ? sdk.streamText : sdk.generateText)(withMonitor(monitor, options, { wrapUp }));
    for await (const part of streams ? result.fullStream : []) if (part.type === "error") throw part.error;
    return result.text;
  };

/** AWS's client takes a handler in place of a `fetch`. */
const awsHandler = (fetch) => ({
  async handle({ path, body }) {
    const { status: statusCode, body: stream } = await fetch(path, { body });
    return {
      response: { statusCode, headers: { "content-type": "application/json" }, body: Readable.fromWeb(stream) },
    };
  },
});

const LANGCHAIN_MODELS = {
  chat: (fetch, fields) => new ChatOpenAI({ ...fields, configuration: { baseURL, fetch } }),
  responses: (fetch, fields) => new ChatOpenAI({ ...fields, useResponsesApi: true, configuration: { baseURL, fetch } }),
  anthropic: (fetch, fields, thinking) =>
    new ChatAnthropic({ ...fields, ...thinking, anthropicApiUrl: baseURL, clientOptions: { fetch } }),
  gemini(fetch, fields) {
    // This client has no option for a `fetch` of its own.
    globalThis.fetch = fetch;
    return new ChatGoogleGenerativeAI({ ...fields, baseUrl: baseURL });
  },
  converse: (fetch, { apiKey, ...fields }, { thinking, maxTokens }) =>
    new ChatBedrockConverse({
      ...fields,
      region,
      maxTokens,
      additionalModelRequestFields: thinking && { thinking },
      credentials: { accessKeyId: apiKey, secretAccessKey: apiKey },
      endpointHost: "127.0.0.1",
      clientOptions: { requestHandler: awsHandler(fetch) },
    }),
};

const langChain =
  (streams) =>
  (protocol) =>
  async ({ monitor, fetch, tools, wrapUp, model, thinking, picture }) => {
    const settings = thinking
      ? { maxTokens: thinking + 2000, thinking: { type: "enabled", budget_tokens: thinking } }
      : {};
    const agent = createAgent({
      model: LANGCHAIN_MODELS[protocol](fetch, { model, apiKey, maxRetries: 0 }, settings),
      tools: langChainTools(
        picture
          ? { search: () => [{ type: "image_url", image_url: { url: `data:image/png;base64,${picture}` } }] }
          : tools,
      ),
      middleware: [monitorMiddleware(monitor, { wrapUp })],
    });
    const config = { recursionLimit: Infinity, streamMode: streams ? ["messages", "values"] : ["values"] };
    let state;
    for await (const [mode, value] of await agent.stream({ messages: [TASK] }, config))
      if (mode === "values") state = value;
    return state.messages.at(-1).text;
  };

/** The SDK has OpenAI's two protocols, and reaches the others through the AI SDK's providers. */
export function agentsProviderModel(protocol, fetch, model = MODELS[protocol]) {
  const Model = { chat: OpenAIChatCompletionsModel, responses: OpenAIResponsesModel }[protocol];
  return Model
    ? new Model(new OpenAI({ baseURL, apiKey, fetch }), model)
    : aisdk(AI_SDK_PROVIDERS[protocol](fetch)(model));
}

const agents =
  (protocol) =>
  async ({ monitor, fetch, tools, wrapUp, model, thinking, picture }) => {
    const agent = new Agent({
      name: "assistant",
      model: agentsProviderModel(protocol, fetch, model),
      modelSettings: thinking ? { providerData: { providerOptions: thinkingOptions(protocol, thinking) } } : {},
      tools: agentsTools(
        picture ? { search: () => ({ type: "image", image: { data: picture, mediaType: "image/png" } }) } : tools,
      ),
    });
    const { history } = await runWithMonitor(monitor, agent, TASK, { wrapUp });
    return toMessages(history).at(-1).content;
  };

const FRAMEWORKS = [
  ["AI SDK 6, generateText", aiSdk(AI_SDKS[6], false), false],
  ["AI SDK 6, streamText", aiSdk(AI_SDKS[6], true), true],
  ["AI SDK 7, generateText", aiSdk(AI_SDKS[7], false), false],
  ["AI SDK 7, streamText", aiSdk(AI_SDKS[7], true), true],
  ["LangChain, whole", langChain(false), false],
  ["LangChain, streamed", langChain(true), true],
  ["OpenAI Agents", agents, true],
];

export const PROVIDER_HOSTS = FRAMEWORKS.flatMap(([framework, runOn, streams]) =>
  Object.keys(MODELS).map((protocol) => ({
    name: `${framework}, ${protocol}`,
    protocol,
    streams,
    run: runOn(protocol),
  })),
);
