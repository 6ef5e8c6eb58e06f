/** Real Redis servers on loopback, and the two popular clients for them. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { needRedis } from "../../scripts/tools.js";

const host = "127.0.0.1";
const ignore = () => {};

async function freePort() {
  const server = createServer().listen(0, host);
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a server that saves nothing. Given the port of one that was stopped, it is that server restarted. */
export async function startRedis({ port, args = [] } = {}) {
  port ??= await freePort();
  const folder = mkdtempSync(join(tmpdir(), "haltwise-redis-"));
  const settings = ["--bind", host, "--port", `${port}`, "--save", "", "--dir", folder, ...args];
  const server = spawn(needRedis(), settings, { stdio: ["ignore", "pipe", "inherit"] });
  const kill = () => server.kill("SIGKILL");
  process.once("exit", kill);
  const exited = once(server, "exit").then(() => {
    process.off("exit", kill);
    rmSync(folder, { recursive: true });
  });
  let log = "";
  await new Promise((resolve, reject) => {
    server.stdout.on("data", (text) => {
      log += text;
      if (log.includes("Ready to accept connections")) resolve();
    });
    exited.then(() => reject(new Error(`redis-server ended:\n${log}`)));
  });
  return {
    port,
    freeze: () => server.kill("SIGSTOP"),
    thaw: () => server.kill("SIGCONT"),
    stop() {
      kill();
      return exited;
    },
  };
}

/** Starts a cluster of three servers, each with a third of the slots. */
export async function startCluster() {
  const nodes = [];
  for (const [first, last] of [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ]) {
    const busPort = await freePort();
    const args = ["--cluster-enabled", "yes", "--cluster-port", `${busPort}`, "--cluster-announce-ip", host];
    const server = await startRedis({ args });
    const { client } = await connect("ioredis", server.port);
    await client.cluster("ADDSLOTSRANGE", first, last);
    for (const other of nodes) await client.cluster("MEET", host, other.port, other.busPort);
    nodes.push({ ...server, busPort, client });
  }
  for (const { client } of nodes) {
    while (!(await client.cluster("INFO")).includes("cluster_state:ok")) await sleep(50);
    client.disconnect();
  }
  return { port: nodes[0].port, stop: () => Promise.all(nodes.map((node) => node.stop())) };
}

/** `kind` is "redis" or "ioredis", and may end in " cluster". `evaluate` is what the manual gives to `redisStore`. */
export async function connect(kind, port) {
  const isCluster = kind.endsWith(" cluster");
  if (kind.startsWith("ioredis")) {
    const { Cluster, Redis } = await import("ioredis");
    const client = (isCluster ? new Cluster([{ host, port }]) : new Redis({ host, port })).on("error", ignore);
    await once(client, "ready");
    const evaluate = (script, keys, args) => client.eval(script, keys.length, ...keys, ...args);
    return { client, evaluate, close: () => client.disconnect() };
  }
  const { createClient, createCluster } = await import("redis");
  const url = `redis://${host}:${port}`;
  const client = (isCluster ? createCluster({ rootNodes: [{ url }] }) : createClient({ url })).on("error", ignore);
  await client.connect();
  const evaluate = (script, keys, args) => client.eval(script, { keys, arguments: args });
  return { client, evaluate, close: () => client.destroy() };
}

/** Runs the scripts at the time that `now` returns, which must be in the future. Keys expire by that time too. */
export function atVirtualTime(evaluate, now) {
  const clock = `
    local virtualNow = tonumber(ARGV[#ARGV])
    for _, key in ipairs(KEYS) do
      local expiresAt = redis.call('PEXPIRETIME', key)
      if expiresAt > 0 and expiresAt <= virtualNow then redis.call('DEL', key) end
    end
  `;
  const time = "{ math.floor(virtualNow / 1000), virtualNow % 1000 * 1000 }";
  return (script, keys, args) => evaluate(clock + script.replace("call('TIME')", time), keys, [...args, `${now()}`]);
}
