/** The visitor's own model: presets for it, and which parts of its address may be stored. */

import { OpenAIChat } from "haltwise";
import { refuse } from "./problem.js";

export type Connection = {
  baseUrl: string;
  model: string;
  apiKey: string;
  /** A secret was taken out of `baseUrl` when it was stored, and the visitor has not typed in that field since. */
  lostSecret?: boolean;
};

export const PRESETS = {
  Ollama: { baseUrl: "http://localhost:11434/v1", model: "llama3.2" },
  "llama.cpp": { baseUrl: "http://localhost:8080/v1", model: "default" },
  OpenAI: { baseUrl: "https://api.openai.com/v1", model: "gpt-4o-mini" },
  OpenRouter: { baseUrl: "https://openrouter.ai/api/v1", model: "openai/gpt-4o-mini" },
};

const USER_AND_PASSWORD = /(?<=\/\/)[^/?#]*@/;
const SECRET_NAME = /auth|key|token|secret|cookie|pass|sig|code/i;
/** A key's usual prefix, or a long run of letters and digits. */
const SECRET_LOOK = /^sk-|(?=[a-z]*\d)[a-z\d]{20}/i;

/** Throws, with the field as the error's path, if the form cannot work. */
export function connect({ baseUrl, model, apiKey }: Connection): OpenAIChat {
  // The library would take "api.example.com/v1" as a path on this page's host, and send the key there.
  if (!/^https?:\/\//i.test(baseUrl.trim())) throw refuse("baseUrl", "start the address with http:// or https://");
  if (USER_AND_PASSWORD.test(baseUrl)) throw refuse("baseUrl", "take the user name and password out of the address");
  if (!model.trim()) throw refuse("model", "enter the model's name, as your provider spells it");
  return new OpenAIChat({ baseUrl: baseUrl.trim(), model: model.trim(), apiKey, maxRetries: 0 });
}

/** The connection with no API key. Some services take the key in the address, so that is searched too. */
export function withoutSecrets({ baseUrl, model, apiKey, lostSecret }: Connection): Connection {
  const key = apiKey.trim();
  const isSecret = (name: string, value: string) =>
    SECRET_NAME.test(name) || SECRET_LOOK.test(value) || (key.length >= 8 && value.includes(key));

  const [, host = "", path = "", query = ""] = /^((?:[^/?#]*\/\/)?[^/?#]*)([^?#]*)\??([^#]*)/.exec(baseUrl) ?? [];
  const segments = path.split("/").map((segment, index, all) => {
    const name = /^(key|token)s?$/i.exec(all[index - 1] ?? "")?.[0] ?? "";
    return segment && isSecret(name, segment) ? "…" : segment;
  });
  const parameters = query.split("&").filter((parameter) => {
    const [name = "", value = name] = parameter.split("=");
    return parameter && !isSecret(name, value);
  });
  const kept =
    host.replace(USER_AND_PASSWORD, "") + segments.join("/") + (parameters[0] ? `?${parameters.join("&")}` : "");
  return { baseUrl: kept, model, apiKey: "", lostSecret: lostSecret || kept !== baseUrl.replace(/[?&]$/, "") };
}
