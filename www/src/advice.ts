/** The library's reasons speak to programmers. These speak of what to change on this page. */

import type { Cause } from "haltwise";
import type { Connection } from "./providers.js";

const FORM = "under “Model, agents and task”";
/** The end of a failed request's reason, where it names options of `OpenAIChat`. */
const ADVICE_FOR_CODE = /\. (Check (apiKey|baseUrl|model,)|This is a rate limit|Credentials are sent only).*$/s;

export function plainReason({ reason, outcome }: Cause): string {
  if (outcome === "error") return reason.replace(ADVICE_FOR_CODE, ".");
  return reason.replace(
    /^Agent (".*") did not declare completion at step \d+$/s,
    "$1 did not declare its work done, even when reminded",
  );
}

export function lacksPrice({ condition, outcome }: Cause): boolean {
  return condition === "cost" && outcome === "error";
}

export function priceExample(model: string): string {
  return JSON.stringify({ [model.trim()]: { input: 3, output: 15 } });
}

export function priceAdvice(model: string): string {
  return `In the Cost condition, Prices needs the model's name and what a million tokens cost, as in ${priceExample(model)}`;
}

/** What to do about the error that ended a run. There is no `connection` if the model is scripted. */
export function adviceFor(code: string | undefined, connection: Connection | undefined): string | undefined {
  if (code === "completion_not_declared") {
    return "To let such a turn pass, untick “Require agents to declare completion” and run it again.";
  }
  if (!connection) {
    return code?.startsWith("model_") ? "Start the server of this page again if it is down, then continue." : undefined;
  }
  const isOllama = connection.baseUrl.includes(":11434");
  switch (code) {
    case "model_auth":
      return `Enter a valid key ${FORM}, then continue.`;
    case "model_rate_limit":
      return "The provider is limiting requests. Wait a moment, then continue.";
    case "model_quota":
      return `Add credit with your provider, or enter another key ${FORM}, then continue.`;
    case "model_not_found":
      if (isOllama) return `To get the model, run: ollama pull ${connection.model}`;
      return `Check Model ${FORM}, and Base URL, which usually ends in /v1.`;
    case "model_response":
      return `Continue to ask again. If that fails too, check Base URL ${FORM}.`;
    case "model_unreachable":
      return corsAdvice(connection, isOllama);
    default:
      return undefined;
  }
}

function corsAdvice({ apiKey }: Connection, isOllama: boolean): string {
  const { origin } = location;
  const hasKey = apiKey.trim() !== "";
  const headers = hasKey ? "content-type, authorization" : "content-type";
  const fix = isOllama
    ? `start Ollama with OLLAMA_ORIGINS=${origin}`
    : `have it send “Access-Control-Allow-Origin: ${origin}” and “Access-Control-Allow-Headers: ${headers}”`;
  const keyless = hasKey ? " If it needs no key, empty the API key field." : "";
  return `Check Base URL. A page cannot tell a server that is down from one that refuses it (CORS). If yours is up, ${fix}.${keyless}`;
}
