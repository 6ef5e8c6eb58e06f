//! The engine through its public API. tests/web runs `calls` and `properties` again, in browsers.
#![cfg(not(target_arch = "wasm32"))]
#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod advice;
mod budgets;
mod calls;
mod children;
mod clocks;
mod combinators;
mod components;
mod events;
mod evidence;
mod leaves;
mod loops;
mod policies;
mod prices;
mod properties;
mod script;
mod snapshots;
mod streams;
mod tracker;
mod turns;
mod wrap_up;
