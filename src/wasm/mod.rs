//! The WebAssembly binding: the only Rust that knows of JavaScript. It converts, and decides nothing.
//!
//! It is private to the npm package, whose TypeScript classes are the public face. No borrow is held while a user's
//! code runs, so any callback may call back in.

pub mod completion;
pub mod estimate;
pub mod frame;
pub mod monitor;
pub mod policy;
mod runs;
pub mod runtime;
mod snapshot_bytes;
pub mod text;
pub mod turns;
pub mod value;
