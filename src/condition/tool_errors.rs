use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::Ledger;
use crate::model::usage::add;
use crate::text::quote;
use crate::{Json, Message, Outcome, Result, json};

const UNIT: &str = "failed steps";

/// Stops after `max` steps in a row in which every tool call failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct ToolErrors {
    /// The number of steps, 1 or more. Any success starts the count again.
    #[cfg_attr(feature = "shapes", schemars(range(min = 1)))]
    pub max: u64,
}

impl Rule for ToolErrors {
    fn validate(&self) -> Result<()> {
        validate::at_least("max", self.max as f64, 1.0)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Streak { max: self.max, count: Count::default() })
    }
}

struct Streak {
    max: u64,
    count: Count,
}

#[derive(Default, FromJson, ToJson)]
struct Count {
    /// The failed steps in a row.
    steps: u64,
    /// The results that the latest step still waits for.
    awaited: u64,
    /// Whether all of that step's results so far have failed. `None` before its first.
    failed: Option<bool>,
}

impl Count {
    fn finish_step(&mut self) {
        self.steps = add(self.steps, (self.failed.take() == Some(true)).into());
    }
}

impl Streak {
    fn finding(&self, detail: &str) -> Option<Finding> {
        let gauge = Gauge::count(self.max, self.count.steps, UNIT);
        gauge
            .is_spent()
            .then(|| gauge.finding(Outcome::Stuck, &format!("{} in a row{detail}", amount(gauge.observed, UNIT))))
    }
}

impl Leaf for Streak {
    fn describe(&self) -> String {
        format!("{} in a row", amount(self.max as f64, UNIT))
    }

    /// A step's results may come in several messages, so it is counted once it has them all or the next step starts.
    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let (count, results) = (&mut self.count, message.new_results());
        if message.is_step() {
            count.finish_step();
            count.awaited = message.new_calls().len() as u64;
        }
        let Some(last) = results.last() else { return self.finding("") };
        if results.iter().all(|result| result.is_error) {
            count.failed.get_or_insert(true);
        } else {
            (count.steps, count.failed) = (0, Some(false));
        }
        count.awaited = count.awaited.saturating_sub(results.len() as u64);
        if count.awaited == 0 {
            count.finish_step();
        }
        Some(self.finding(&format!(", the last calling {}", quote(last.name)))?.quoting(last.content.as_str()))
    }

    fn evaluate(&self, _: &Ledger) -> Option<Finding> {
        self.finding("")
    }

    fn gauges(&self, _: &Ledger) -> Vec<Gauge> {
        vec![Gauge::count(self.max, self.count.steps, UNIT)]
    }

    fn save(&self) -> Json {
        json::write(&self.count)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        self.count = match state {
            // Version 1 stored only the streak.
            Json::Number(_) => Count { steps: json::read(state)?, ..Count::default() },
            _ => json::read(state)?,
        };
        Ok(())
    }
}
