/**
 * Every way to run an agent under a policy, behind one interface.
 *
 * `run({ policy, script, tools, history, task, wrapUp, settings })` resolves with `{ requests, messages, error }`. `tools`
 * maps names to `(input, signal) => output`, and `messages` is the conversation that the caller is left with. `can`
 * lists what it supports beyond the basics.
 */

import { Agent, tool as agentsTool } from "@openai/agents";
import { ChatAgent, RoundRobinTeam, TextMessageTermination, toMessages } from "haltwise";
import { withMonitor } from "haltwise/ai-sdk";
import { monitorMiddleware } from "haltwise/langchain";
import { runWithMonitor } from "haltwise/openai-agents";
import { createAgent, tool as langChainTool } from "langchain";
import OpenAI from "openai";
import { AI_SDKS, agentsModel, aiSdkModel, langChainModel, player } from "./framework-models.js";
import { recipe } from "./recipes.js";

const SCHEMA = { type: "object", properties: {}, required: [], additionalProperties: true };
const MANAGED = ["wrap up", "leave tools", "see tool errors"];

export const aiSdkTools = (sdk, tools, options) =>
  Object.fromEntries(
    Object.entries(tools).map(([name, run]) => [
      name,
      sdk.tool({
        inputSchema: sdk.jsonSchema(SCHEMA),
        execute: (input, { abortSignal }) => run(input, abortSignal),
        ...options,
      }),
    ]),
  );

export const langChainTools = (tools) =>
  Object.entries(tools).map(([name, run]) =>
    langChainTool(async (input, { signal }) => run(input, signal), { name, description: name, schema: SCHEMA }),
  );

export const agentsTools = (tools, options) =>
  Object.entries(tools).map(([name, run]) => {
    const execute = (input, _context, { signal }) => run(input, signal);
    return agentsTool({ name, description: name, parameters: SCHEMA, strict: false, execute, ...options });
  });

/** A host that is handed a monitor, and throws its errors. */
function host(can, makeModel, play) {
  return {
    can: [...can, "take one turn"],
    async run({ policy, script, history, task, settings, ...rest }) {
      const { model, requests } = makeModel(script);
      const monitor = policy.start(settings);
      const messages = [...history, { role: "user", content: task }];
      return play({ monitor, model, messages, ...rest }).then(
        (left) => ({ requests, messages: toMessages(left) }),
        (error) => ({ requests, messages: [], error }),
      );
    },
  };
}

function aiSdk(sdk, isStreamed) {
  const can = [...MANAGED, ...(isStreamed ? ["stream"] : [])];
  const play = async ({ monitor, model, messages, tools, wrapUp }) => {
    const options = withMonitor(monitor, { model, messages, tools: aiSdkTools(sdk, tools), onError() {} }, { wrapUp });
    const result = await (isStreamed ? sdk.streamText : sdk.generateText)(options);
    for await (const part of isStreamed ? result.fullStream : []) if (part.type === "error") throw part.error;
    return (await result.responseMessages) ?? (await result.response).messages;
  };
  return host(can, (script) => aiSdkModel(sdk, script), play);
}

function langChain(isStreamed) {
  const can = [...MANAGED, ...(isStreamed ? ["stream"] : [])];
  return host(can, langChainModel, async ({ monitor, model, messages, tools, wrapUp }) => {
    const middleware = [monitorMiddleware(monitor, { wrapUp })];
    const agent = createAgent({ model, tools: langChainTools(tools), middleware });
    const config = { recursionLimit: Infinity };
    if (!isStreamed) return agent.invoke({ messages }, config);
    let state;
    for await (const [mode, value] of await agent.stream(
      { messages },
      { ...config, streamMode: ["messages", "values"] },
    )) {
      if (mode === "values") state = value;
    }
    return state;
  });
}

const agents = host([...MANAGED, "stream"], agentsModel, async ({ monitor, model, messages, tools, wrapUp }) => {
  const agent = new Agent({ name: "assistant", model, tools: agentsTools(tools) });
  const items = messages.map(({ role, content }) =>
    role === "user"
      ? { role, content }
      : { role, status: "completed", content: [{ type: "output_text", text: content }] },
  );
  return (await runWithMonitor(monitor, agent, items, { wrapUp })).history;
});

function openAiClient(script) {
  const { requests, next } = player(script);
  async function fetch(_url, { body, signal }) {
    const aborted = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const { messages, max_completion_tokens: cap } = JSON.parse(body);
    const { text, calls, usage, whole } = next({ signal, prompt: messages, cap });
    const failure = await Promise.race([aborted, whole().catch((error) => error)]);
    if (failure) return Response.json({ error: { message: failure.message } }, { status: 400 });
    const tool_calls = calls.map(({ id, name, input }) => ({
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const message = { role: "assistant", content: text, ...(calls.length > 0 && { tool_calls }) };
    return Response.json({
      choices: [{ message }],
      usage: usage && { prompt_tokens: usage[0], completion_tokens: usage[1] },
    });
  }
  return { requests, model: new OpenAI({ apiKey: "none", baseURL: "http://127.0.0.1/v1", fetch }) };
}

const runLoop = await recipe("runLoop");
const ownLoop = host([], openAiClient, ({ monitor, model: client, messages, tools }) =>
  runLoop(monitor, client, { model: "scripted", messages }, async (call, signal) =>
    tools[call.name](JSON.parse(call.arguments), signal),
  ),
);

function messageOf({ text, calls, usage }) {
  return {
    source: "assistant",
    content: text,
    usage: usage ? { inputTokens: usage[0], outputTokens: usage[1] } : undefined,
    ...(calls.length > 0 && {
      type: "tool-call",
      calls: calls.map(({ id, name, input }) => ({ id, name, arguments: input })),
    }),
  };
}

/** Rejects as soon as the signal aborts. */
const until = (signal, work) =>
  new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });

/** A loop on the public API alone, which does all that an adapter does. The others' events are compared with its own. */
async function plainLoop({ monitor, model: next, messages: opening, tools, wrapUp }) {
  const messages = toMessages(opening);
  const tell = (content) => messages.push({ source: "user", content });
  const answer = async (step, { id, name, arguments: input }) => {
    try {
      if (step.refusal(id)) throw new Error(step.refusal(id));
      return { id, name, content: await until(monitor.signal, async () => tools[name](input, monitor.signal)) };
    } catch (error) {
      return { id, name, content: error.message, isError: true };
    }
  };
  await monitor.checkAsync(messages.at(-1));
  for (;;) {
    const call = await monitor.beginCall({ prompt: messages, wrapUp: Boolean(wrapUp) });
    if (!call) return monitor.settled.then(() => messages);
    const toolsOff = Boolean(wrapUp) && call.wrapUp;
    call.notes.forEach(tell);
    if (toolsOff) tell(wrapUp === true ? "This is your last response." : wrapUp);
    const reply = next({ signal: call.signal, cap: call.maxOutputTokens, toolsOff, prompt: messages });
    let content = "";
    try {
      await until(call.signal, async () => {
        for await (const text of reply.deltas) {
          content += text;
          call.delta(text);
        }
      });
    } catch (error) {
      if (!call.signal.aborted) throw await call.fail().then(() => monitor.end("error") && error);
      if (content) await call.end(messages[messages.push({ source: "assistant", content, partial: true }) - 1]);
      continue;
    }
    const response = messageOf(toolsOff ? { ...reply, calls: [] } : reply);
    messages.push(response);
    const step = await call.end(response);
    if (response.calls) {
      const results = await Promise.all(response.calls.map((one) => answer(step, one)));
      messages.push({ type: "tool-result", source: "assistant", results });
      await step.end(messages.at(-1));
    } else {
      const { feedback } = await monitor.tryComplete();
      if (feedback) tell(feedback);
    }
  }
}

function plainModel(script) {
  const { requests, next } = player(script);
  return { requests, model: next };
}

const team = {
  can: [...MANAGED, "stream"],
  async run({ policy, script, tools, history, task, wrapUp, settings }) {
    const { requests, next } = player(script);
    async function* stream({ agent: source, signal, maxOutputTokens, tools, messages }) {
      const reply = next({ signal, cap: maxOutputTokens, toolsOff: tools.length === 0, prompt: messages });
      for await (const text of reply.deltas) yield { source, text };
      yield messageOf(reply);
    }
    const agent = new ChatAgent({
      name: "assistant",
      llm: { stream },
      tools: Object.entries(tools).map(([name, run]) => ({ name, execute: (input, { signal }) => run(input, signal) })),
    });
    // A team takes turns for ever, where a framework's loop ends at the first answer.
    const terminationCondition = policy.or(new TextMessageTermination({ source: "assistant" }));
    const team = new RoundRobinTeam({ agents: [agent], terminationCondition, wrapUp });
    const { messages, error } = await team.run({ task, history: toMessages(history), ...settings });
    return { requests, messages, error, policy: terminationCondition };
  },
};

export const HOSTS = {
  "a plain loop": host([...MANAGED, "stream"], plainModel, plainLoop),
  "the manual's loop": ownLoop,
  "a team": team,
  "AI SDK 6, generateText": aiSdk(AI_SDKS[6], false),
  "AI SDK 6, streamText": aiSdk(AI_SDKS[6], true),
  "AI SDK 7, generateText": aiSdk(AI_SDKS[7], false),
  "AI SDK 7, streamText": aiSdk(AI_SDKS[7], true),
  "LangChain, invoke": langChain(false),
  "LangChain, stream": langChain(true),
  "OpenAI Agents": agents,
};
