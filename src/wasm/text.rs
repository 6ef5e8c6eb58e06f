//! What the engine knows about chat templates, for the client and the team.

use wasm_bindgen::prelude::*;

use crate::model::ending::Ending;
use crate::text;

/// The reasoning tags, with spaces between them: each opening tag, then its closing one.
#[wasm_bindgen(js_name = reasoningTags)]
pub fn reasoning_tags() -> String {
    text::join(text::REASONING_TAGS.map(|(opening, closing)| [opening, closing]).as_flattened(), " ")
}

/// Whether a reasoning tag is only talked about, given the text on either side.
#[wasm_bindgen(js_name = isTagMentioned)]
pub fn is_tag_mentioned(tag: &str, before: &str, after: &str) -> bool {
    text::is_mentioned(tag, before, after)
}

/// The tool that `reply` tries to call in plain text. `tool_names` has one name on each line.
#[wasm_bindgen(js_name = toolCallAsText)]
pub fn tool_call_as_text(reply: &str, tool_names: &str) -> Option<String> {
    text::tool_call_as_text(reply, &tool_names.split_terminator('\n').collect::<Vec<_>>()).map(Into::into)
}

/// Whether a provider's word for how a response ended says that it was not finished.
#[wasm_bindgen(js_name = isUnfinished)]
pub fn is_unfinished(finish_reason: &str) -> bool {
    Ending::named(finish_reason).is_some()
}
