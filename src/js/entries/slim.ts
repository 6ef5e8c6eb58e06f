/** The entry point without the inlined binary, for apps that serve it as a file. */

import { adaptToRequests } from "./requests.js";

if (globalThis.navigator?.userAgent === "Cloudflare-Workers") adaptToRequests();

export { init } from "../engine/init.js";
export * from "./api.js";
