/** Servers on loopback, each of which ends with its test. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

/** Serves a folder's files as they are, and answers with its origin. */
export async function serveFiles(t, folder, headers = {}) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    const body = await readFile(join(folder, pathname)).catch(() => undefined);
    response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(pathname)] ?? "text/plain", ...headers });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Starts the program that `commandFor(port)` names, and answers with its origin once it takes requests. */
export async function serveWith(t, cwd, commandFor) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");

  const [command, ...args] = commandFor(String(port));
  const child = spawn(command, args, { cwd, stdio: ["pipe", "ignore", "inherit"] });
  const exited = once(child, "exit");
  // Asked politely, workerd would wait for the requests that a failed test has left open.
  t.after(() => child.kill(command.endsWith("workerd") ? "SIGKILL" : "SIGTERM") && exited);
  const origin = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${origin}/ready`).catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${command} ended with status ${child.exitCode}`);
    await sleep(100, undefined, { signal: t.signal });
  }
  return origin;
}
