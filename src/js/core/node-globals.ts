/**
 * Globals that every host has, but that Jest's jsdom environment hides. There they come from Node's own modules, which
 * are looked up and not imported, so that bundlers for browsers do not see them.
 *
 * The build imports the two text classes into every script that constructs one, wasm-bindgen's among them.
 */

export const TextEncoder = globalThis.TextEncoder ?? globalThis.process?.getBuiltinModule("node:util").TextEncoder;
export const TextDecoder = globalThis.TextDecoder ?? globalThis.process?.getBuiltinModule("node:util").TextDecoder;

/** A new channel, in a host that has them. */
export function newMessageChannel(): MessageChannel | undefined {
  const Channel =
    globalThis.MessageChannel ?? globalThis.process?.getBuiltinModule?.("node:worker_threads")?.MessageChannel;
  return Channel && new Channel();
}
