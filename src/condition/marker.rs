use std::mem::replace;

use serde::{Deserialize, Serialize};

use super::leaf::{among, passes};
use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::{before_marker, find_marker, normal_forms, quote};
use crate::{Json, Message, MessageKind, Outcome, Result, Role, json};

/// Stops when an agent uses a phrase rather than mentions it: as the whole last line or last sentence of a finished
/// text reply, give or take Markdown, quotes and end punctuation, and never inside a code fence or reasoning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
#[serde(rename_all = "camelCase")]
pub struct Marker {
    /// The phrase.
    #[cfg_attr(feature = "shapes", schemars(pattern(r"\S")))]
    pub marker: String,
    /// Read only the replies of these agents or people. Without it, only agents count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1), inner(length(min = 1))))]
    pub sources: Option<Vec<String>>,
    /// Accept the phrase in any letter case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_case: bool,
}

impl Marker {
    /// Waits for any agent to end a reply with `marker`.
    pub fn new(marker: impl Into<String>) -> Self {
        Self { marker: marker.into(), ..Self::default() }
    }
}

impl Rule for Marker {
    fn validate(&self) -> Result<()> {
        validate::not_empty("marker", self.marker.trim())?;
        validate::names("sources", self.sources.as_deref())
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Wait { rule: self.clone(), spellings: normal_forms(&self.marker), has_begun: false })
    }
}

struct Wait {
    rule: Marker,
    /// The marker as it was given, and with its accents composed and decomposed.
    spellings: Vec<String>,
    /// A message other than instructions has come, so the next one is not the task.
    has_begun: bool,
}

impl Leaf for Wait {
    fn describe(&self) -> String {
        format!("A reply{} that ends with {}", among("from", &self.rule.sources), quote(&self.rule.marker))
    }

    fn is_required(&self) -> bool {
        true
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let Message { kind, source, role, content, partial, .. } = *message;
        let is_first = role != Role::System && !replace(&mut self.has_begun, true);
        let may_stop = role == Role::Agent || role == Role::User && self.rule.sources.is_some();
        if kind != MessageKind::Text || partial || !may_stop || !passes(&self.rule.sources, source) {
            return None;
        }
        let found = self.spellings.iter().find_map(|marker| find_marker(content, marker, self.rule.ignore_case))?;
        // A task has the source "user", which may also be a person's name, and may end by spelling out the marker.
        if is_first && role == Role::User && source == "user" && found.start > 0 {
            return None;
        }
        let reason = format!("{} ended with {}", quote(source), quote(&self.rule.marker));
        Some(Finding::new(Outcome::Completed, &reason).quoting(content.get(found)?.trim()))
    }

    fn trim_reply<'a>(&self, reply: &'a str) -> Option<&'a str> {
        self.spellings.iter().find_map(|marker| before_marker(reply, marker, self.rule.ignore_case))
    }

    fn save(&self) -> Json {
        Json::Bool(self.has_begun)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|saved: Option<bool>| self.has_begun = saved != Some(false))
    }
}
