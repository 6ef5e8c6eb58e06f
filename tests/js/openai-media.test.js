/** Pictures, audio and files in what OpenAIChat sends. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MaxStepTermination, toMessages } from "haltwise";
import { ask, connect, sent } from "../support/chat-client.js";
import { chatTeam, verdict } from "../support/chat-team.js";

const bytes = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.alloc(500_000, "picture")]);
const png = bytes.toString("base64");
const pdf = btoa("%PDF-1.7 a page");
const address = "https://example.com/cat.png";
const question = { type: "text", text: "What is this?" };
const picture = (url = `data:image/png;base64,${png}`) => ({ type: "image_url", image_url: { url } });
const asking = (part) => toMessages({ role: "user", content: [question, part] });

describe("a part is sent, in whichever tool's form it came", () => {
  const detailed = { type: "image_url", image_url: { url: address, detail: "low" } };
  const audio = { type: "input_audio", input_audio: { data: "SUQzBA==", format: "mp3" } };
  const file = { type: "file", file: { filename: "a.pdf", file_data: `data:application/pdf;base64,${pdf}` } };
  for (const [name, part, expected] of [
    ["Chat Completions' picture", detailed, detailed],
    ["its audio", audio, audio],
    ["its file", file, file],
    ["Responses' picture", { type: "input_image", image_url: address }, picture(address)],
    ["Anthropic's", { type: "image", source: { type: "base64", media_type: "image/png", data: png } }, picture()],
    ["Anthropic's address", { type: "image", source: { type: "url", url: address } }, picture(address)],
    ["the AI SDK's bytes", { type: "image", image: new Uint8Array(bytes) }, picture()],
    ["its URL", { type: "image", image: new URL(address) }, picture(address)],
    ["its PDF", { type: "file", mediaType: "application/pdf", filename: "a.pdf", data: pdf }, file],
    ["LangChain's audio", { type: "audio", mimeType: "audio/mpeg", data: "SUQzBA==" }, audio],
    ["LangChain's picture", { type: "image_url", image_url: address }, picture(address)],
  ]) {
    test(name, async () => {
      const { body } = await sent({}, { messages: asking(part) });
      assert.deepEqual(body.messages, [{ role: "user", content: [question, expected] }]);
    });
  }
});

test("every agent of a team sees the task's picture, which is estimated as a picture, also after resuming", async (t) => {
  const { team, server } = await chatTeam(t, [{ text: "A cat", usage: null }], new MaxStepTermination(2));
  const result = await team.run({ task: asking({ type: "image", image: new Uint8Array(bytes) }) });
  assert.equal(verdict(result), "limit maxSteps");
  assert.ok(result.usage.inputTokens > 2000 && result.usage.inputTokens < 5000, `${result.usage.inputTokens}`);
  assert.deepEqual(server.requests[1].body.messages[0].content, [
    question,
    picture(),
    { type: "text", text: "ada: A cat" },
  ]);

  const { team: later, server: next } = await chatTeam(t, ["A dog"], new MaxStepTermination(3));
  await later.run({ resume: JSON.parse(JSON.stringify(result.state)) });
  assert.deepEqual(next.requests[0].body.messages[0].content, [question, picture()]);
});

test("a tool's picture follows all of the results, since a result can only be text", async (t) => {
  const calls = ["a", "b"].map((id) => ({ id, name: "look", arguments: {} }));
  const shot = { content: [{ type: "image", mimeType: "image/png", data: png }] };
  const results = [shot, { type: "image", url: address }].map((content, at) => ({ ...calls[at], content }));
  const messages = [
    { type: "tool-call", source: "ada", calls },
    { type: "tool-result", source: "ada", results },
  ];
  const { llm, server } = await connect(t, ["Hi"]);
  assert.ifError((await ask(llm, { messages })).error);
  assert.deepEqual(
    server.requests[0].body.messages.slice(2).map(({ content }) => content),
    [
      '{"content":["(attached below)"]}',
      JSON.stringify({ type: "image", url: address }),
      [{ type: "text", text: "Attached to the result of look:" }, picture()],
    ],
  );
});

test("a part that cannot be sent is an error, and nothing is sent", async (t) => {
  const { llm, server } = await connect(t, ["Hi"]);
  for (const part of [
    { type: "file", mediaType: "video/mp4", data: "AAAAIGZ0eXA=" },
    { type: "input_image", file_id: "file_1" },
    { type: "document", source: { type: "url", url: "https://example.com/a.pdf" } },
    { type: "image" },
  ]) {
    const { error } = await ask(llm, { messages: asking(part) });
    assert.deepEqual([error.code, error.path], ["invalid_message", "messages[0].data[0]"]);
  }
  assert.deepEqual(server.requests, []);
});

test("an application's own data is not media", async () => {
  for (const data of [{ type: "profile", url: address }, { rows: [1, 2] }, [{ type: "documentation" }], "text", 7]) {
    const { body } = await sent({}, { messages: [{ type: "data", source: "user", content: "See", data }] });
    assert.deepEqual(body.messages, [{ role: "user", content: "See" }]);
  }
});
