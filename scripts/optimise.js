/** Makes a WebAssembly binary small, with Binaryen, the library behind `wasm-opt`. */

/**
 * The standard library's ways to panic, none of which returns. In WebAssembly each puts a message together, has nowhere
 * to print it, and traps. They are made to trap at once, and the code for the messages then falls away.
 */
const PANICS =
  /^core[^:<]*::(panicking::|slice::index::slice_index_fail|result::unwrap_failed|cell::panic_already)|^alloc[^:<]*::raw_vec::handle_error/;

/** `binary` must have its functions' names. The result has none. */
export async function optimise(binary) {
  const { default: binaryen } = await import("binaryen");
  const module = binaryen.readBinary(binary);
  for (let index = 0; index < module.getNumFunctions(); index++) {
    const func = module.getFunctionByIndex(index);
    if (PANICS.test(binaryen.getFunctionInfo(func).name)) binaryen.Function.setBody(func, module.unreachable());
  }

  // The same as -Os. -Oz compresses no better.
  binaryen.setOptimizeLevel(2);
  binaryen.setShrinkLevel(1);
  // The lowest addresses are the far end of Rust's stack.
  binaryen.setLowMemoryUnused(true);
  binaryen.setZeroFilledMemory(true);
  module.runPasses(["flatten", "rereloop"]);
  module.optimize();
  module.optimize();
  // Copies of a generic function then lie side by side, where they compress best.
  module.runPasses(["reorder-functions-by-name", "strip-debug", "strip-target-features"]);
  if (!module.validate()) throw new Error("Binaryen made a binary that is not valid");
  return module.emitBinary();
}
