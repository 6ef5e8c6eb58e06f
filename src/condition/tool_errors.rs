use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::model::usage::add;
use crate::monitor::Ledger;
use crate::text::quote;
use crate::{Json, Message, Outcome, Result, json};

const UNIT: &str = "failed tool calls";

/// Stops after `max` failed tool results in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct ToolErrors {
    /// The number of failures, 1 or more. Any success starts the count again.
    #[cfg_attr(feature = "shapes", schemars(range(min = 1)))]
    pub max: u64,
}

impl Rule for ToolErrors {
    fn validate(&self) -> Result<()> {
        validate::at_least("max", self.max as f64, 1.0)
    }

    fn arm(&self) -> Box<dyn Leaf> {
        Box::new(Streak { max: self.max, failures: 0 })
    }
}

struct Streak {
    max: u64,
    failures: u64,
}

impl Streak {
    fn finding(&self, detail: &str) -> Finding {
        let reason = format!("{} in a row{detail}", amount(self.failures as f64, UNIT));
        Gauge::count(self.max, self.failures, UNIT).finding(Outcome::Stuck, &reason)
    }
}

impl Leaf for Streak {
    fn describe(&self) -> String {
        format!("{} in a row", amount(self.max as f64, UNIT))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let mut finding = None;
        for result in message.new_results() {
            self.failures = if result.is_error { add(self.failures, 1) } else { 0 };
            if self.failures >= self.max && finding.is_none() {
                let detail = format!(", the last to {}", quote(result.name));
                finding = Some(self.finding(&detail).quoting(result.content.as_str()));
            }
        }
        finding
    }

    fn judge(&self, _: &Ledger) -> Option<Finding> {
        (self.failures >= self.max).then(|| self.finding(""))
    }

    fn gauges(&self, _: &Ledger) -> Vec<Gauge> {
        vec![Gauge::count(self.max, self.failures, UNIT)]
    }

    fn save(&self) -> Json {
        json::write(&self.failures)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|failures| self.failures = failures)
    }
}
