/**
 * An OpenAI-compatible endpoint with scripted replies, at `scripted/<scenario>/v1/chat/completions`.
 * The local server and the static build's service worker both answer with this.
 */

import { type ChatBody, nextLine } from "./model.js";
import { type Line, SCRIPTS } from "./scripts.js";

const ROUTE = /\/scripted\/([\w-]+)\/v1\/chat\/completions$/;
const TOKEN = /\s*\S{1,6}/g;
const TOKEN_MS = 28;

/** Waits before each chunk. A response passes the same object every time, with the number of chunks `sent` so far. */
type Pace = (response: { sent: number; chunks: number; willStall: boolean }) => Promise<unknown>;
const readingPace: Pace = () => new Promise((resolve) => setTimeout(resolve, TOKEN_MS));

export function isScripted(url: string): boolean {
  return ROUTE.test(new URL(url).pathname);
}

export async function answer(request: Request, pace = readingPace): Promise<Response> {
  const name = ROUTE.exec(new URL(request.url).pathname)?.[1] ?? "";
  const parts = Object.hasOwn(SCRIPTS, name) ? SCRIPTS[name] : undefined;
  if (!parts) return refuse(404, `There is no such script. The scripts are ${Object.keys(SCRIPTS).join(", ")}.`);
  if (request.method !== "POST") return refuse(405, "Use POST.");
  const body: unknown = await request.json().catch(() => undefined);
  if (!isChatBody(body)) return refuse(400, "The body must be a chat completion request in JSON, with text messages.");

  const line = nextLine(parts, body);
  const events = [...chunksOf(line, body)].map((chunk) => JSON.stringify(chunk));
  const progress = { sent: 0, chunks: events.length, willStall: line.stallsAfter !== undefined };
  const encoder = new TextEncoder();
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      await pace(progress);
      const event = events[progress.sent++];
      if (!event && progress.willStall) return new Promise(() => {});
      controller.enqueue(encoder.encode(`data: ${event ?? "[DONE]"}\n\n`));
      if (!event) controller.close();
    },
  });
  return new Response(stream, { headers: { "content-type": "text/event-stream", "cache-control": "no-store" } });
}

function* chunksOf({ text, call, stallsAfter }: Line, { messages, max_tokens = Infinity }: ChatBody) {
  const chunk = (fields: object) => ({ object: "chat.completion.chunk", model: "scripted", ...fields });
  const choice = (delta: object, finish?: string) =>
    chunk({ choices: [{ index: 0, delta, finish_reason: finish ?? null }] });
  const tokens = (whole: string): string[] => whole.match(TOKEN) ?? [];

  const deltas: object[] = tokens(stallsAfter ?? text).map((content) => ({ content }));
  for (const [index, piece] of tokens(call ? JSON.stringify(call.arguments) : "").entries()) {
    const opening = {
      id: `call_${messages.length}`,
      type: "function",
      function: { name: call?.name, arguments: piece },
    };
    deltas.push({ tool_calls: [{ index: 0, ...(index === 0 ? opening : { function: { arguments: piece } }) }] });
  }
  const sent = deltas.slice(0, max_tokens);

  yield choice({ role: "assistant" });
  for (const delta of sent) yield choice(delta);
  if (stallsAfter) return;
  yield choice({}, sent.length < deltas.length ? "length" : call ? "tool_calls" : "stop");
  const prompt = Math.ceil(JSON.stringify(messages).length / 4);
  const usage = { prompt_tokens: prompt, completion_tokens: sent.length, total_tokens: prompt + sent.length };
  yield chunk({ choices: [], usage });
}

function isChatBody(body: unknown): body is ChatBody {
  const { messages, tools = [], max_tokens = 1 } = (body ?? {}) as Partial<ChatBody>;
  return (
    Array.isArray(messages) &&
    messages.every((message) => message && typeof (message.content ?? "") === "string") &&
    Array.isArray(tools) &&
    tools.every(Boolean) &&
    Number.isInteger(max_tokens) &&
    max_tokens > 0
  );
}

function refuse(status: number, message: string): Response {
  return Response.json({ error: { message } }, { status });
}
