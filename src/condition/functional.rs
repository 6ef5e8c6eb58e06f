use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::text::quote;
use crate::{Json, Outcome, Result, json};

/// Stops when a test of your own says so. A policy stores only the test's name: the host runs it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Functional {
    /// Names it in stops, and finds its function again when a policy is loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
    pub name: Option<String>,
    /// The outcome when it fires. Defaults to `completed`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// The test's state at the start of each run. Defaults to `{}`.
    #[serde(default = "no_state", skip_serializing_if = "is_no_state")]
    #[cfg_attr(feature = "shapes", schemars(schema_with = "any_json"))]
    pub state: Json,
}

/// What the host found when it ran the test of a [`Functional`] condition, or looked at an external switch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TestResult {
    /// The condition is not met.
    GoOn,
    /// It is met, perhaps with a reason of the test's own.
    Met(Option<String>),
    /// The test could not be run, for this reason.
    Broken(String),
}

fn is_default(outcome: &Outcome) -> bool {
    *outcome == Outcome::default()
}

#[cfg(feature = "shapes")]
fn any_json(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    true.into()
}

fn no_state() -> Json {
    Json::Object(Vec::new())
}

fn is_no_state(state: &Json) -> bool {
    matches!(state, Json::Object(entries) if entries.is_empty())
}

impl Functional {
    fn title(&self) -> String {
        self.name.as_deref().map_or("A test of your own".into(), |name| format!("The test {}", quote(name)))
    }
}

impl Rule for Functional {
    fn validate(&self) -> Result<()> {
        self.name.as_deref().map_or(Ok(()), |name| validate::not_empty("name", name))
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

// In a run, `state` is the test's state as the host last set it.
impl Leaf for Functional {
    fn describe(&self) -> String {
        self.title()
    }

    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn record_test(&self, result: &TestResult) -> Option<Finding> {
        match result {
            TestResult::GoOn => None,
            TestResult::Met(Some(reason)) => Some(Finding::new(self.outcome, reason)),
            TestResult::Met(None) => Some(Finding::new(self.outcome, &format!("{} was met", self.title()))),
            TestResult::Broken(why) => Some(Finding::fault(&format!("{} failed: {why}", self.title()))),
        }
    }

    fn save(&self) -> Json {
        self.state.clone()
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        // Read, not cloned: a snapshot that contained NaN would never open again.
        json::read(state).map(|state| self.state = state)
    }
}
