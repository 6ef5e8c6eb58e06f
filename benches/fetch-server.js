/**
 * Streams a scripted text to benches/fetch.js, at `/PROTOCOL/DELTAS/PACE`. The pace "paced" sends one event each
 * millisecond, which is faster than any model writes. "burst" sends them as fast as the client reads.
 */

import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { eventsOf } from "../tests/support/protocol-wire.js";
import { prose } from "./measure.js";

const words = prose.match(/\s*\S{1,6}/g);

const server = createServer(async (request, response) => {
  const [, protocol, deltas, pace] = request.url.split("/");
  const body = JSON.parse(Buffer.concat(await request.toArray()));
  const text = Array.from({ length: Number(deltas) }, (_, index) => words[index % words.length]);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of eventsOf(protocol, { text, usage: [10, text.length] }, body)) {
    if (!response.write(event)) await once(response, "drain");
    if (pace === "paced") await sleep(1);
  }
  response.end();
});
server.listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
