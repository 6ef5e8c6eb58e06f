//! Scanners and formatters for text. Each runs in linear time and knows nothing of conditions.

mod accents;
mod case;
mod chars;
mod cycle;
mod display;
mod estimate;
mod failure;
mod hash;
mod lead_in;
mod marker;
mod punctuation;
mod repetition;
mod reply;
mod small_talk;
mod surroundings;
mod template;
mod tool_json;
mod tool_markup;
mod volatile;
mod word;

pub(crate) use accents::normal_forms;
use case::lowercase;
pub(crate) use chars::chars;
pub(crate) use display::{Number, around, excerpt, join, on_one_line, quote};
pub(crate) use estimate::Estimate;
pub use estimate::estimate_tokens;
pub(crate) use failure::is_failure;
pub(crate) use hash::Hash;
pub(crate) use marker::{before_marker, find_marker};
pub(crate) use repetition::{DEFAULT_REPEATS, RepetitionScan};
pub(crate) use reply::without_thinking;
pub(crate) use small_talk::is_small_talk;
#[cfg(all(target_arch = "wasm32", not(feature = "replay")))]
pub(crate) use template::{REASONING_TAGS, is_mentioned};
pub(crate) use tool_json::{any_value, error_fingerprint, fingerprint};
pub use tool_markup::tool_call_as_text;
