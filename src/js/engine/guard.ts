/**
 * Notices when a call into the engine does not come back, as after a stack overflow or a failed allocation. Rust's
 * memory may then be in any state, so `load.ts` starts the engine afresh. The build puts this between the generated
 * glue and the engine's exports.
 */

/** The engine that is running. */
export const instance: { memory?: WebAssembly.Memory; isBroken: boolean } = { isBroken: false };

export function guard(exports: WebAssembly.Exports): WebAssembly.Exports {
  const guarded = Object.entries(exports).map(([name, item]) => {
    if (typeof item !== "function") return [name, item];
    const call = (...values: unknown[]) => {
      try {
        return item(...values);
      } catch (error) {
        // There may be no stack left for anything more. Errors in a user's input do not come this way.
        instance.isBroken = true;
        throw error;
      }
    };
    return [name, call];
  });
  instance.memory = exports.memory as WebAssembly.Memory;
  return Object.fromEntries(guarded);
}
