/** Gemini's `generateContent`, also as Vertex serves it. */

import { thinkingWithin } from "../../../call/cap.js";
import { type Fields, objectOrEmpty, objectsIn } from "../../../formats/fields.js";
import { readGeminiContent } from "../../../formats/gemini/messages.js";
import { GeminiStreamDecoder } from "../../../formats/gemini/stream.js";
import { type Changes, hasAny, type Protocol, type ResponseFilter, type Route } from "./protocol.js";
import { dataEvents } from "./write.js";

/** The smallest budget for thinking that every Gemini model takes. Some cannot have it switched off. */
const LEAST_THINKING = 512;

export const gemini: Protocol = {
  path: /:(generateContent|streamGenerateContent)$/,

  read(body, path) {
    if (!body.contents) return undefined;
    const config = objectOrEmpty(field(body, "generationConfig"));
    return {
      model: /models\/([^/:]+):\w+$/i.exec(path)?.[1],
      isStream: path.endsWith(":streamGenerateContent"),
      cap: field(config, "maxOutputTokens"),
      choices: field(config, "candidateCount"),
      history: body.contents,
    };
  },

  readEntry: (entry, out, path) => readGeminiContent({ role: "user", ...entry }, out, path),

  edit(body, { cap, note, forbidsTools }) {
    let edited = body;
    if (note) edited = { ...edited, contents: withNote(objectsIn([body.contents].flat()), note) };
    if (forbidsTools && hasAny(body.tools)) {
      edited = withField(edited, "toolConfig", (config) =>
        withField(config, "functionCallingConfig", () => ({ mode: "NONE" })),
      );
    }
    return cap === undefined ? edited : withField(edited, "generationConfig", (config) => withCap(config, cap));
  },

  filter: () => new GeminiFilter(),
};

/** The API takes each name in camel case or in snake case. This is the one that an object uses. */
function spelling(fields: Fields, name: string): string {
  const snake = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return snake in fields ? snake : name;
}

function field(fields: Fields, name: string): unknown {
  return fields[spelling(fields, name)];
}

function withField(fields: Fields, name: string, change: (inner: Fields) => unknown): Fields {
  return { ...fields, [spelling(fields, name)]: change(objectOrEmpty(field(fields, name))) };
}

/** Thinking counts against the cap, and would leave no room for an answer. */
function withCap(config: Fields, cap: number): Fields {
  const capped = withField(config, "maxOutputTokens", () => cap);
  const budget = field(objectOrEmpty(field(config, "thinkingConfig")), "thinkingBudget");
  if (typeof budget !== "number") return capped;
  const fitted = thinkingWithin(budget, cap) ?? Math.min(budget, LEAST_THINKING);
  return withField(capped, "thinkingConfig", (thinking) => withField(thinking, "thinkingBudget", () => fitted));
}

/** A message of tool results may contain nothing else, so the note follows it as a message of its own. */
function withNote(contents: Fields[], text: string): Fields[] {
  const last = contents.at(-1);
  const parts = objectsIn([last?.parts].flat());
  const isUsers = last && last.role !== "model" && !parts.some((part) => field(part, "functionResponse"));
  if (isUsers) return contents.with(-1, { ...last, parts: [...parts, { text }] });
  return [...contents, { role: "user", parts: [{ text }] }];
}

const partsOf = ({ content }: Fields) => objectsIn(objectOrEmpty(content).parts);

class GeminiFilter implements ResponseFilter {
  readonly decoder = new GeminiStreamDecoder();
  isRecognised = false;
  hasCalls = false;
  /** The index of the latest call that `#filter` has met. */
  #call = -1;
  /** Gemini signs only the first call of a response, and wants that signature back on the first that it is shown. */
  #signature: unknown;

  route({ candidates, promptFeedback, usageMetadata }: Fields): Route {
    this.isRecognised ||= Boolean(candidates ?? promptFeedback ?? usageMetadata);
    this.hasCalls ||= objectsIn(candidates).some((candidate) => partsOf(candidate).some((part) => part.functionCall));
    return this.hasCalls || this.decoder.finishReason ? "buffer" : "pass";
  }

  rewrite(buffered: readonly Fields[], changes: Changes): string {
    const { abortedUsage } = changes;
    const events = buffered.map((event) => this.#filter(event, abortedUsage ? { ...changes, text: "" } : changes));
    if (abortedUsage) {
      const { inputTokens: promptTokenCount, outputTokens: candidatesTokenCount } = abortedUsage;
      const content = { role: "model", parts: [{ text: changes.text }] };
      const totalTokenCount = promptTokenCount + candidatesTokenCount;
      const usageMetadata = { promptTokenCount, candidatesTokenCount, totalTokenCount };
      events.push({ candidates: [{ content, finishReason: "MAX_TOKENS", index: 0 }], usageMetadata });
    }
    return dataEvents(events);
  }

  rewriteWhole(response: Fields, changes: Changes): Fields {
    return this.#filter(response, changes);
  }

  /** Only the first candidate was checked, so the others lose all their calls. */
  #filter(event: Fields, { allowed, text }: Changes): Fields {
    if (!hasAny(event.candidates)) return event;
    const candidates = objectsIn(event.candidates).map((candidate) => {
      const parts = partsOf(candidate).flatMap((part) => {
        if (!part.functionCall) return [part];
        return candidate.index ? [] : this.#keep(part, allowed);
      });
      const added = candidate.finishReason ? text : "";
      // Google's client leaves an exchange out of its history if a chunk has no parts.
      if (added || !parts.length) parts.push({ text: added });
      return { ...candidate, content: { role: "model", ...objectOrEmpty(candidate.content), parts } };
    });
    return { ...event, candidates };
  }

  #keep(part: Fields, allowed: readonly boolean[]): Fields[] {
    if (objectOrEmpty(part.functionCall).name) this.#call++;
    const thoughtSignature = part.thoughtSignature ?? this.#signature;
    const isKept = allowed[this.#call];
    this.#signature = isKept ? undefined : thoughtSignature;
    return isKept ? [{ ...part, thoughtSignature }] : [];
  }
}
