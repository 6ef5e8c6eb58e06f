//! The vocabulary: messages, usage, stops and errors.

pub(crate) mod ending;
pub(crate) mod error;
pub(crate) mod message;
pub(crate) mod stop;
pub(crate) mod usage;
