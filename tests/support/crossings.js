/** Looks inside the engine. Import it before the first run starts. */

import { parkEverything } from "../../dist/engine/evictable.js";

/** How often each of the engine's exports has been called. */
export const crossings = new Map();

const { Instance } = WebAssembly;
WebAssembly.Instance = new Proxy(Instance, {
  construct(_, args) {
    const instance = new Instance(...args);
    const counted = Object.entries(instance.exports).map(([name, item]) => {
      const count = (...values) => {
        crossings.set(name, (crossings.get(name) ?? 0) + 1);
        return item(...values);
      };
      return [name, typeof item === "function" ? count : item];
    });
    return Object.defineProperty(instance, "exports", { value: Object.fromEntries(counted) });
  },
});

/** Moves every run out of the engine, as a busy server would over time. */
export const parkAll = parkEverything;
