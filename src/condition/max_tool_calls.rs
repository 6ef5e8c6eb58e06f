use serde::{Deserialize, Serialize};

use super::leaf::{among, amount, passes};
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Resource};
use crate::model::usage::add;
use crate::text::Hash;
use crate::{Json, Message, Result, json};

/// The most calls of one step whose ids are kept.
const MAX_ADMITTED: usize = 128;

/// Stops after `max` tool calls, once they have their results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct MaxToolCalls {
    /// The number of calls.
    pub max: u64,
    /// Count only calls to these tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1), inner(length(min = 1))))]
    pub tools: Option<Vec<String>>,
}

impl Rule for MaxToolCalls {
    fn validate(&self) -> Result<()> {
        validate::names("tools", self.tools.as_deref())
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Counter { rule: self.clone(), calls: Calls::default() })
    }
}

struct Counter {
    rule: MaxToolCalls,
    calls: Calls,
}

#[derive(Default, FromJson, ToJson)]
struct Calls {
    all: u64,
    /// Those made before the latest step, whose results are no longer waited for.
    earlier: u64,
    /// The ids of the latest step's calls that were within the limit, for a run that resumes before they have run.
    #[serde(default)]
    admitted: Vec<Hash>,
}

impl Counter {
    fn gauge(&self) -> Gauge {
        Gauge::of(Resource::ToolCalls, self.rule.max as f64, self.calls.all as f64)
    }
}

impl Leaf for Counter {
    fn describe(&self) -> String {
        format!("At most {}{}", amount(self.rule.max as f64, "tool calls"), among("to", &self.rule.tools))
    }

    fn count(&mut self, message: &Message<'_>) {
        if message.is_step() {
            self.calls.earlier = self.calls.all;
            self.calls.admitted.clear();
        }
        for call in message.new_calls().iter().filter(|call| passes(&self.rule.tools, call.name)) {
            if self.calls.all < self.rule.max && self.calls.admitted.len() < MAX_ADMITTED {
                self.calls.admitted.push(Hash::of(call.id));
            }
            self.calls.all = add(self.calls.all, 1);
        }
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        // A final answer needs no tool, so a run that will wrap up can still afford one.
        let waits = !run.open_tool_calls.is_empty() || run.live.will_wrap_up;
        let calls = if waits { self.calls.earlier } else { self.calls.all };
        (calls >= self.rule.max).then(|| self.gauge().reached())
    }

    fn gauges(&self, _: &Ledger) -> Vec<Gauge> {
        vec![self.gauge()]
    }

    fn is_last_call(&self, run: &Ledger) -> bool {
        self.gauge().left() <= if run.live.will_wrap_up { 0.0 } else { 1.0 }
    }

    fn refuses(&self, tool: &str, id: &str) -> bool {
        self.calls.all > self.rule.max && passes(&self.rule.tools, tool) && !self.calls.admitted.contains(&Hash::of(id))
    }

    fn calls_left(&self, tool: &str) -> Option<u64> {
        passes(&self.rule.tools, tool).then(|| self.rule.max.saturating_sub(self.calls.all))
    }

    fn is_budget(&self) -> bool {
        true
    }

    fn save(&self) -> Json {
        json::write(&self.calls)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        json::read(state).map(|calls| self.calls = calls)
    }
}
