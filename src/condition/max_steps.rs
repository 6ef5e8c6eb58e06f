use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Resource};

/// Stops after `max` model responses, once the last one's tool calls have their results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct MaxSteps {
    /// The number of responses: text or tool-call messages whose role is agent.
    pub max: u64,
}

impl MaxSteps {
    fn gauge(&self, run: &Ledger) -> Gauge {
        Gauge::of(Resource::Steps, self.max as f64, run.steps as f64)
    }
}

impl Rule for MaxSteps {
    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for MaxSteps {
    fn describe(&self) -> String {
        format!("At most {}", amount(self.max as f64, "steps"))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        let is_over = run.steps > self.max || run.steps == self.max && run.open_tool_calls.is_empty();
        is_over.then(|| self.gauge(run).reached())
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        vec![self.gauge(run)]
    }
}
