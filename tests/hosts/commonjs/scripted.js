/** A scripted model behind a `fetch`, made of Node's own modules since jsdom has no `Response`. */

const { ReadableStream } = require("node:stream/web");

// Whatever misses the scripted model must fail, and not reach a provider.
process.env.OPENAI_AGENTS_DISABLE_TRACING = "1";
if (globalThis.fetch) globalThis.fetch = (url) => Promise.reject(new Error(`A request was meant for ${url}`));

/** Streams one reply for each request, as Chat Completions. */
exports.scriptedFetch = (replies) => {
  const left = [...replies];
  return async () => {
    const choices = [{ index: 0, delta: { role: "assistant", content: left.shift() }, finish_reason: "stop" }];
    const events = `data: ${JSON.stringify({ id: "scripted", choices })}\n\ndata: [DONE]\n\n`;
    const headers = new Map([["content-type", "text/event-stream"]]);
    return { ok: true, status: 200, headers, body: ReadableStream.from([Buffer.from(events)]) };
  };
};
