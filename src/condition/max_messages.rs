use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Resource};
use crate::model::usage::add;

/// Stops once `max` messages have been seen. The task counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
#[serde(rename_all = "camelCase")]
pub struct MaxMessages {
    /// The number of messages.
    pub max: u64,
    /// Also count events inside a turn, such as tool calls and their results.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_agent_event: bool,
}

impl MaxMessages {
    /// Counts chat messages only.
    pub fn new(max: u64) -> Self {
        Self { max, include_agent_event: false }
    }

    fn gauge(&self, run: &Ledger) -> Gauge {
        let events = if self.include_agent_event { run.events } else { 0 };
        Gauge::of(Resource::Messages, self.max as f64, add(run.chat_messages, events) as f64)
    }
}

impl Rule for MaxMessages {
    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for MaxMessages {
    fn describe(&self) -> String {
        format!("At most {}", amount(self.max as f64, "messages"))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        let gauge = self.gauge(run);
        gauge.is_spent().then(|| gauge.reached())
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        vec![self.gauge(run)]
    }

    fn is_last_call(&self, run: &Ledger) -> bool {
        // A call that uses a tool adds two events, the call and its result, and leaves room for no answer after them.
        let most_added = if self.include_agent_event { 2.0 } else { 1.0 };
        self.gauge(run).left() <= most_added
    }
}
