use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::{join, quote};
use crate::{Message, Outcome, Result};

/// Stops at any message or event from one of these sources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct SourceMatch {
    /// Their names.
    #[cfg_attr(feature = "shapes", schemars(length(min = 1), inner(length(min = 1))))]
    pub sources: Vec<String>,
}

impl Rule for SourceMatch {
    fn validate(&self) -> Result<()> {
        validate::names("sources", Some(&self.sources))
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for SourceMatch {
    fn describe(&self) -> String {
        format!("A message from {}", join(&self.sources, " or "))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let is_wanted = self.sources.iter().any(|source| source == message.source);
        is_wanted.then(|| Finding::new(Outcome::Completed, &format!("{} answered", quote(message.source))))
    }
}
