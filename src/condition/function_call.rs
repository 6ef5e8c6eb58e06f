use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::{Hash, quote};
use crate::{Json, Message, Outcome, Result, ToolResult, json};

/// The most calls of one step whose ids are kept.
const MAX_CALLS: usize = 32;

/// Stops at the successful result of a call to one tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
#[serde(rename_all = "camelCase")]
pub struct FunctionCall {
    /// The tool.
    #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
    pub name: String,
    /// Go on if the result is an error. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_success: Option<bool>,
}

impl Rule for FunctionCall {
    fn validate(&self) -> Result<()> {
        validate::not_empty("name", &self.name)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Wait {
            name: self.name.clone(),
            require_success: self.require_success != Some(false),
            calls: Vec::new(),
        })
    }
}

struct Wait {
    name: String,
    require_success: bool,
    /// The ids of the latest step's calls to the tool. In OpenAI's form, a result names its call's id but not the tool.
    calls: Vec<Hash>,
}

impl Leaf for Wait {
    fn describe(&self) -> String {
        let Self { name, require_success, .. } = self;
        format!("A {}result from the tool {name}", if *require_success { "successful " } else { "" })
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let (name, require_success) = (&self.name, self.require_success);
        if !message.new_calls().is_empty() {
            self.calls.clear();
            for call in message.new_calls() {
                if call.name == name && self.calls.len() < MAX_CALLS {
                    self.calls.push(Hash::of(call.id));
                }
            }
        }
        let is_ours = |result: &ToolResult<'_>| match result.name {
            "" => self.calls.contains(&Hash::of(result.id)),
            named => named == name,
        };
        let result =
            message.new_results().iter().find(|result| is_ours(result) && !(require_success && result.is_error))?;
        let reason = format!("The tool {} was called", quote(name));
        Some(Finding::new(Outcome::Completed, &reason).quoting(result.content.as_str()))
    }

    fn save(&self) -> Json {
        json::write(&self.calls)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|calls| self.calls = calls)
    }
}
