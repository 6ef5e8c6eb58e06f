use std::mem::replace;

use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::{quote, without_thinking};
use crate::{Json, Message, MessageKind, Outcome, Result, Role, json};

/// Stops at a text message. Without a source, a task given as text is one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct TextMessage {
    /// Stop only at this source's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
    pub source: Option<String>,
}

impl Rule for TextMessage {
    fn validate(&self) -> Result<()> {
        self.source.as_deref().map_or(Ok(()), |source| validate::not_empty("source", source))
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Wait { rule: self.clone(), follows_reasoning: false })
    }
}

struct Wait {
    rule: TextMessage,
    /// The previous message was reasoning. A response that has nothing else ends in a blank text message.
    follows_reasoning: bool,
}

impl Leaf for Wait {
    fn describe(&self) -> String {
        format!("A text message from {}", self.rule.source.as_deref().unwrap_or("anyone"))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let Message { kind, source, role, content, .. } = *message;
        if self.rule.source.as_deref().is_some_and(|wanted| wanted != source) {
            return None;
        }
        let follows_reasoning = replace(&mut self.follows_reasoning, kind == MessageKind::Reasoning);
        let is_only_reasoning = || {
            let has_reasoned = follows_reasoning || !content.trim().is_empty();
            role == Role::Agent && has_reasoned && without_thinking(content).trim().is_empty()
        };
        (kind == MessageKind::Text).then(|| {
            let (outcome, what) = match is_only_reasoning() {
                true => (Outcome::Limit, "ended its reply after only reasoning"),
                false => (Outcome::Completed, "sent a text message"),
            };
            Finding::new(outcome, &format!("{} {what}", quote(source)))
        })
    }

    fn save(&self) -> Json {
        Json::Bool(self.follows_reasoning)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|saved: Option<bool>| self.follows_reasoning = saved == Some(true))
    }
}
