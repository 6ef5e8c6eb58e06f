/** The entry point without the inlined binary, for apps that serve it as a file. */

export { init } from "../engine/init.js";
export * from "./api.js";
