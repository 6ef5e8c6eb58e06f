//! Policies. JavaScript keeps them as plain JSON, so a condition takes no memory here until a run starts.

use wasm_bindgen::prelude::*;

use super::value::{json_to_js, to_json};
use crate::condition::Extent;
use crate::{Condition, Json, Result, json};

/// Validates a policy in any form that we read, and returns our own form of it and its extent.
#[wasm_bindgen(js_name = readPolicy, unchecked_return_type = "[unknown, { depth: number; size: number }]")]
pub fn read_policy(policy: &JsValue) -> Result<JsValue> {
    let condition = Condition::from_json(&to_json(policy))?;
    Ok(json_to_js(&Json::Array(vec![condition.to_json(), json::write(&condition.validate()?)])))
}

/// Throws if a policy of this extent is too large.
#[wasm_bindgen(js_name = checkExtent)]
pub fn check_extent(depth: usize, size: usize) -> Result<()> {
    Extent { depth, size }.check().map(drop)
}
