import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import "haltwise";
import { z } from "zod";
import { estimateInput, messageTokens } from "../../dist/call/estimate.js";

const bytes = (start = "", size = 500_000) =>
  Buffer.concat([Buffer.from(start, "latin1"), Buffer.alloc(size, "k9Zq\x07")]);
const png = bytes("\x89PNG\r\n\x1a\n");
const data = bytes().toString("base64");
const url = `data:image/png;base64,${data}`;
const result = (content) => ({ type: "tool-result", source: "ada", results: [{ id: "a", name: "look", content }] });
const within = (value, low, high) =>
  assert.ok(value >= low && value <= high, `${value} is not within ${low} to ${high}`);

describe("media costs what media costs", () => {
  for (const [name, picture] of Object.entries({
    "Chat Completions": { type: "image_url", image_url: { url } },
    Responses: { type: "input_image", image_url: url },
    Anthropic: { type: "image", source: { type: "base64", media_type: "image/png", data } },
    Gemini: { inlineData: { mimeType: "image/png", data } },
    Converse: { image: { format: "png", source: { bytes: png } } },
    MCP: { type: "image", data, mimeType: "image/png" },
    "AI SDK": { type: "file", mediaType: "image/png", data: new Uint8Array(bytes()) },
    "Agents SDK": { type: "computer_screenshot", data },
    "a data address": url,
    "bare base64": { screenshot: png.toString("base64") },
    "bare bytes": { screenshot: png },
  })) {
    test(`a picture of 500 kB: ${name}`, () => {
      within(messageTokens(result(picture)), 1000, 2000);
      within(messageTokens(result({ pages: [picture, picture] })), 2000, 4000);
      within(estimateInput([{ role: "user", content: [picture] }]), 1000, 2000);
    });
  }

  test("recordings and documents cost by their size, and a linked picture as any other", () => {
    const cost = (part) => estimateInput([{ role: "user", content: [part] }]);
    within(cost({ type: "input_audio", input_audio: { data, format: "mp3" } }), 500, 2000);
    within(
      cost({ type: "file", file: { filename: "a.pdf", file_data: `data:application/pdf;base64,${data}` } }),
      5000,
      20_000,
    );
    within(cost({ type: "image_url", image_url: { url: "https://example.com/a.png" } }), 1000, 2000);
    within(estimateInput([{ source: "user", content: "See", data: [{ type: "image", image: url }] }]), 1000, 2000);
  });

  test("text that only looks like media is text", () => {
    const prose = "The train leaves at noon. ".repeat(10_000);
    for (const content of [data, { data }, { type: "file", data: prose }, { type: "image", data, caption: prose }]) {
      assert.ok(messageTokens(result(content)) > 50_000);
    }
    assert.ok(
      estimateInput([{ role: "user", content: [{ type: "document", source: { type: "text", data: prose } }] }]) >
        50_000,
    );
    within(messageTokens(result([{ type: "image", url: "https://example.com/a.png" }])), 5, 50);
  });
});

describe("estimateInput", () => {
  const [system, task, found, description] = [
    "Be brief. ",
    "What is the weather? ",
    "It is sunny. ",
    "Looks it up. ",
  ].map((text) => text.repeat(100));
  const args = { city: "Paris ".repeat(300) };
  const schema = z.object({ city: z.string().describe("A city. ".repeat(100)) });
  const parameters = z.toJSONSchema(schema);
  const name = "look";
  const ours = {
    agent: "ada",
    systemMessage: system,
    messages: [
      { source: "user", content: task },
      { type: "tool-call", source: "ada", calls: [{ id: "a", name, arguments: args }] },
      result(found),
    ],
    tools: [{ name, description, parameters }],
    signal: new AbortController().signal,
  };
  const texts = [ours.systemMessage, name, description, JSON.stringify(parameters)].map((content) => ({ content }));
  const framing = 4 * (ours.messages.length + 2);
  const expected = [...texts, ...ours.messages].reduce((sum, message) => sum + messageTokens(message), framing);

  test("our own request is estimated as the sum of its parts", () =>
    within(estimateInput(ours), expected - 20, expected + 20));

  const user = { role: "user", content: task };
  for (const [format, request] of Object.entries({
    "Chat Completions": {
      messages: [
        { role: "system", content: system },
        user,
        {
          role: "assistant",
          content: null,
          tool_calls: [{ id: "a", function: { name, arguments: JSON.stringify(args) } }],
        },
        { role: "tool", tool_call_id: "a", content: found },
      ],
      tools: [{ type: "function", function: { name, description, parameters } }],
    },
    Responses: {
      instructions: system,
      input: [
        user,
        { type: "reasoning", summary: [], encrypted_content: data },
        { type: "function_call", call_id: "a", name, arguments: JSON.stringify(args) },
        { type: "function_call_output", call_id: "a", output: found },
      ],
      tools: [{ type: "function", name, description, parameters }],
    },
    Anthropic: {
      system,
      messages: [
        user,
        {
          role: "assistant",
          content: [
            { type: "thinking", thinking: "", signature: data },
            { type: "redacted_thinking", data },
            { type: "tool_use", id: "a", name, input: args },
          ],
        },
        { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content: found }] },
      ],
      tools: [{ name, description, input_schema: parameters }],
    },
    Gemini: {
      contents: [
        { role: "user", parts: [{ text: task }] },
        { role: "model", parts: [{ functionCall: { name, args }, thoughtSignature: data }] },
        { role: "user", parts: [{ functionResponse: { name, response: { output: found } } }] },
      ],
      config: { systemInstruction: system, tools: [{ functionDeclarations: [{ name, description, parameters }] }] },
    },
    "AI SDK": {
      prompt: [
        { role: "system", content: system },
        user,
        { role: "assistant", content: [{ type: "tool-call", toolCallId: "a", toolName: name, input: args }] },
        {
          role: "tool",
          content: [{ type: "tool-result", toolCallId: "a", toolName: name, output: { type: "text", value: found } }],
        },
      ],
      tools: [{ type: "function", name, description, inputSchema: parameters }],
    },
    "Agents SDK": {
      systemInstructions: system,
      input: [
        user,
        { type: "function_call", callId: "a", name, arguments: JSON.stringify(args) },
        { type: "function_call_result", callId: "a", name, output: { type: "text", text: found } },
      ],
      tools: [{ type: "function", name, description, parameters }],
    },
    LangChain: {
      systemPrompt: system,
      systemMessage: { content: system },
      state: { messages: [user] },
      messages: [
        new HumanMessage(task),
        new AIMessage({
          content: [{ type: "tool_use", id: "a", name, input: args }],
          tool_calls: [{ id: "a", name, args }],
        }),
        new ToolMessage({ tool_call_id: "a", content: found, artifact: data }),
      ],
      tools: [tool(() => "", { name, description, schema })],
    },
  })) {
    test(`the same request for ${format} costs the same`, () =>
      within(estimateInput(request), expected * 0.95, expected * 1.05));
  }

  test("text, nothing, a shape that is not known, and a cycle", () => {
    within(estimateInput(task), 450, 650);
    assert.equal(estimateInput(undefined), 0);
    within(estimateInput({ question: task }), 450, 650);
    const cyclic = { role: "user", content: [task] };
    cyclic.content.push(cyclic, cyclic, cyclic);
    within(estimateInput([cyclic]), 450, 1500);
  });

  test("a conversation that grows is read only where it is new or has changed", () => {
    let reads = 0;
    const part = {
      get text() {
        reads++;
        return task;
      },
    };
    const messages = [{ role: "user", content: [part] }];
    const first = estimateInput({ messages });
    const readsAtFirst = reads;
    messages.push({ role: "assistant", content: task });
    assert.equal(estimateInput({ messages }), 2 * first);
    messages[1].content = "";
    within(estimateInput({ messages }), first, first + 10);
    assert.equal(reads, readsAtFirst);
    messages[0].content.push(task);
    within(estimateInput({ messages }), 2 * first - 10, 2 * first + 10);
  });
});
