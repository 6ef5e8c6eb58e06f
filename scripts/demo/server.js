/** The demo's local server. It serves a bundle in memory, so no path can lead to another file. */

import { once } from "node:events";
import { createServer } from "node:http";
import { extname } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { bundleDemo, importEndpoint } from "./bundle.js";

const HOST = "127.0.0.1";
const MAX_BODY = 2 ** 24;
export const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

/**
 * Serves the demo on loopback. Port 0 is any free one, as is a busy port if `mayMove`.
 * `pace` replaces the wait between scripted tokens.
 */
export async function serveDemo({ port = 0, mayMove = false, pace } = {}) {
  const [files, endpoint] = await Promise.all([bundleDemo({ isStatic: false }), importEndpoint()]);

  async function respond(request) {
    const { method, headers } = request;
    const url = `http://${HOST}${request.url}`;
    if (!URL.canParse(url)) return new Response("Bad request\n", { status: 400 });
    if (endpoint.isScripted(url)) {
      if (method !== "POST") return endpoint.answer(new Request(url));
      if (!(Number(headers["content-length"]) <= MAX_BODY)) {
        return new Response(`The body needs a Content-Length of at most ${MAX_BODY}\n`, { status: 413 });
      }
      return endpoint.answer(new Request(url, { method, body: request, duplex: "half" }), pace);
    }
    const name = new URL(url).pathname.slice(1) || "index.html";
    if (!files.has(name) || !["GET", "HEAD"].includes(method)) return new Response("Not found\n", { status: 404 });
    const type = `${TYPES[extname(name)]}; charset=utf-8`;
    return new Response(files.get(name), { headers: { "content-type": type, "cache-control": "no-cache" } });
  }

  const server = createServer(async (request, outgoing) => {
    const response = await respond(request);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    // It rejects when the page hangs up, which is what a stop does.
    await pipeline(Readable.fromWeb(response.body), outgoing).catch(() => {});
  });
  const listen = (port) => once(server.listen(port, HOST), "listening");
  await listen(port).catch((error) => (mayMove ? listen(0) : Promise.reject(error)));
  return {
    url: `http://${HOST}:${server.address().port}/`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
