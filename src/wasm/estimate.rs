//! The token estimate, for prompts and for the usage that a provider did not report.

use wasm_bindgen::prelude::*;

use super::frame;

/// The estimated tokens in the list of texts in the frame.
#[wasm_bindgen(js_name = estimateTokens)]
pub fn estimate_tokens() -> crate::Result<f64> {
    frame::read(|frame| Ok(frame.list(|frame| crate::text::estimate_tokens(frame.text())).iter().sum::<u64>() as f64))
}
