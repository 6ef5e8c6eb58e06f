//! The binding in `src/wasm` and the engine's model calls and properties, in a real browser: `npm test -- wasm`.
#![cfg(target_arch = "wasm32")]
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../engine/calls.rs"]
mod calls;
#[path = "../engine/properties/mod.rs"]
mod properties;
mod runtime;
#[path = "../engine/script.rs"]
mod script;
mod text;

wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);
