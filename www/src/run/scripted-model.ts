/** The page's way to the scripted endpoint: the local server or, in a static build, a service worker. */

import { OpenAIChat } from "haltwise";
import type { Model } from "./respond.js";

/** Set by the bundler. */
declare const IS_STATIC: boolean;

const WORKER_WAIT_MS = 30_000;
let transport: Promise<typeof fetch> | undefined;

export function scriptedModel(script: string): Model {
  const options = { model: "scripted", baseUrl: `scripted/${script}/v1` };
  if (!IS_STATIC) return new OpenAIChat(options);
  transport ??= findTransport();
  const ready = transport;
  const llm = new OpenAIChat({ ...options, fetch: async (url, init) => (await ready)(url, init) });
  return Object.assign(llm, { ready });
}

async function findTransport(): Promise<typeof fetch> {
  if (await startWorker().catch(() => false)) return fetch;
  // Browsers allow no service worker on plain HTTP, nor in some private windows, so the endpoint runs in the page.
  const { answer } = await import("../../scripted/endpoint.js");
  return (url, options) => answer(new Request(url, options));
}

async function startWorker(): Promise<boolean> {
  const { serviceWorker } = navigator;
  const script = new URL("worker.js", location.href).href;
  const isInControl = () => serviceWorker.controller?.scriptURL === script;
  if (isInControl()) return true;
  const registration = await serviceWorker.register(script);
  const worker = registration.installing ?? registration.waiting ?? registration.active;
  if (!worker) return false;
  return new Promise((resolve) => {
    const advance = () => {
      if (worker.state === "activated") worker.postMessage("claim");
      if (worker.state === "redundant") resolve(false);
    };
    worker.addEventListener("statechange", advance);
    advance();
    serviceWorker.addEventListener("controllerchange", () => isInControl() && resolve(true));
    setTimeout(() => resolve(isInControl()), WORKER_WAIT_MS);
  });
}
