use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::quote;
use crate::{Message, MessageKind, Outcome, Result};

/// Stops when the conversation is handed to `target`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Handoff {
    /// Whom the handoff must be for, often "user".
    #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
    pub target: String,
}

impl Rule for Handoff {
    fn validate(&self) -> Result<()> {
        validate::not_empty("target", &self.target)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for Handoff {
    fn describe(&self) -> String {
        format!("A handoff to {}", self.target)
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        (message.kind == MessageKind::Handoff && message.target == Some(&self.target)).then(|| {
            let reason = format!("{} handed off to {}", quote(message.source), quote(&self.target));
            Finding::new(Outcome::Handoff, &reason).quoting(message.content)
        })
    }
}
