use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, TestResult};
use crate::json::{FromJson, ToJson};
use crate::{Json, Outcome, Result, json};

/// Stops at the next check after a switch outside the run is set. The switch is the host's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct External {}

impl Rule for External {
    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Switch { is_set: false })
    }
}

struct Switch {
    /// The host's note that the switch was set and no check has come since, kept here for snapshots.
    is_set: bool,
}

impl Leaf for Switch {
    fn describe(&self) -> String {
        "A request from outside the run".into()
    }

    fn record_test(&self, result: &TestResult) -> Option<Finding> {
        (*result != TestResult::GoOn).then(|| Finding::new(Outcome::Cancelled, "Stopped from outside the run"))
    }

    fn save(&self) -> Json {
        Json::Bool(self.is_set)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|is_set| self.is_set = is_set)
    }
}
