/** What a llama.cpp server says of its own work. */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { apiKey, slotsUrl } from "./environment.js";

/** Asserts that the server generated little more than `usage` was charged for. */
export async function assertServerStopped(t, usage) {
  if (!slotsUrl) return t.diagnostic("Set HALTWISE_SLOTS_URL to check that a llama.cpp server stops generating.");

  const { generated, milliseconds } = await untilIdle();
  t.diagnostic(`The server was idle ${milliseconds} ms later, having generated ${generated} tokens.`);
  assert.ok(generated <= usage.outputTokens * 1.5 + 10, `${generated} tokens were generated`);
}

/** Waits until llama.cpp's latest task is over, and says how far it got. The server must have no other client. */
async function untilIdle() {
  const start = performance.now();
  for (;;) {
    const slots = await (
      await fetch(slotsUrl, { headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {} })
    ).json();
    const [latest] = slots.filter((slot) => slot.id_task >= 0).sort((a, b) => b.id_task - a.id_task);
    const generated = [latest.next_token].flat()[0].n_decoded;
    if (!latest.is_processing) return { generated, milliseconds: Math.round(performance.now() - start) };
    await sleep(20);
  }
}
