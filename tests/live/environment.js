/** The endpoint to test. Run by itself, this fails before anything is built if none is named. */

import { fail } from "../../scripts/shell.js";

export const {
  HALTWISE_BASE_URL: baseUrl,
  HALTWISE_MODEL: model,
  HALTWISE_API_KEY: apiKey,
  HALTWISE_SLOTS_URL: slotsUrl,
} = process.env;

/** Which of "chat", "responses" and "anthropic" the endpoint serves. Only llama.cpp has slots, and it serves all three. */
export const protocols = (process.env.HALTWISE_PROTOCOLS ?? (slotsUrl ? "chat,responses,anthropic" : "chat")).split(
  ",",
);

if (!baseUrl || !model) {
  fail(
    "The live tests need a real model. Set HALTWISE_BASE_URL (the address up to /chat/completions), " +
      "HALTWISE_MODEL and, if there is a key, HALTWISE_API_KEY.",
  );
}
