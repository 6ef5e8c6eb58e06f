//! Stops an agent that is going round in circles.
//!
//! A step brings nothing new when the same agent has already taken that action and got that result. The condition
//! fires after `repeats` such steps in a row, once the agent has twice come back to something it did since its last
//! new step. So a changed result or a new edit starts the count again, and neither one retry nor one rerun of a test
//! suite is a loop by this rule.
//!
//! An agent that is stuck often rewords its attempt. So the condition also fires after `repeats` + 1 steps in a row
//! that got only errors which the run had seen before, whatever their actions were.

mod history;
mod step;

use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, Table, ToJson};
use crate::ledger::Ledger;
use crate::text::{Hash, join};
use crate::{Json, Message, Outcome, Payload, Result, json};
use history::{History, Stretch};

const UNIT: &str = "steps";
/// With fewer returns than this, the agent may be checking its work, or trying once more.
const RETURNS: u32 = 2;

/// Stops after `repeats` steps in a row that bring nothing new, or after one more than that which get only errors
/// that the run has seen before. One retry is never a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
#[serde(rename_all = "camelCase")]
pub struct Loop {
    /// How many such steps stop the run, 1 or more. The default is 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 1)))]
    pub repeats: Option<u32>,
    /// A higher number by the name of a tool, for tools that poll.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    #[cfg_attr(feature = "shapes", schemars(with = "std::collections::BTreeMap<String, std::num::NonZeroU32>"))]
    pub allow: Table<u32>,
    /// Keys that do not make a call or a result new, at any depth and in JSON text too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_fields: Vec<String>,
}

impl Loop {
    pub(crate) const DEFAULT_REPEATS: u32 = 3;

    fn repeats(&self) -> u32 {
        self.repeats.unwrap_or(Self::DEFAULT_REPEATS)
    }

    /// An allowance covers the whole stretch, since an agent that polls also sleeps and says that it is waiting.
    fn gauge(&self, stretch: &Stretch) -> Gauge {
        let allowances = self.allow.0.iter().filter(|(tool, _)| stretch.allowed.contains(&Hash::of(tool)));
        let limit = allowances.map(|(_, steps)| *steps).fold(self.repeats(), u32::max);
        Gauge::count(limit.into(), stretch.steps.into(), UNIT)
    }

    /// A new action with an old error is weaker evidence than an old action, so it takes one step more.
    fn error_gauge(&self, failing: &Stretch) -> Gauge {
        let gauge = self.gauge(failing);
        Gauge { limit: gauge.limit + 1.0, ..gauge }
    }

    fn error_finding(&self, failing: &Stretch) -> Option<Finding> {
        let gauge = self.error_gauge(failing);
        gauge.is_spent().then(|| stuck(gauge, "got only errors that had been seen before, from", failing))
    }

    fn finding(&self, stretch: &Stretch) -> Option<Finding> {
        let gauge = self.gauge(stretch);
        (gauge.is_spent() && stretch.returns() >= RETURNS)
            .then(|| stuck(gauge, "brought nothing new, repeating", stretch))
    }
}

fn stuck(gauge: Gauge, what: &str, stretch: &Stretch) -> Finding {
    let (steps, names) = (amount(gauge.observed, UNIT), join(&stretch.names, ", "));
    gauge.finding(Outcome::Stuck, &format!("{steps} in a row {what} {names}"))
}

fn warning(gauge: Gauge, what: &str, stretch: &Stretch) -> Finding {
    let reason = format!(
        "You are {what} ({}) and nothing has changed. If that goes on, the run will be stopped. Try a different \
         approach, or give your final answer and say what is in the way.",
        join(&stretch.names, ", ")
    );
    gauge.finding(Outcome::Stuck, &reason)
}

impl Rule for Loop {
    fn validate(&self) -> Result<()> {
        validate::at_least("repeats", self.repeats().into(), 1.0)?;
        let mut allowances = self.allow.0.iter();
        allowances
            .try_for_each(|(tool, steps)| validate::at_least(tool, (*steps).into(), 1.0).map_err(|e| e.at("allow")))
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(Detector { rule: self.clone(), history: History::default() })
    }
}

struct Detector {
    rule: Loop,
    history: History,
}

impl Detector {
    fn finding(&self) -> Option<Finding> {
        let Self { rule, history } = self;
        rule.finding(&history.latest())
            .or_else(|| rule.finding(&history.finished))
            .or_else(|| rule.error_finding(&history.latest_failing()))
            .or_else(|| rule.error_finding(&history.failing))
    }
}

impl Leaf for Detector {
    fn describe(&self) -> String {
        format!("{} in a row that bring nothing new", amount(self.rule.repeats().into(), UNIT))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        self.history.read(message, &self.rule);
        let result = message.results.last().map(|result| result.content);
        self.finding().map(|finding| finding.quoting(result.map_or(message.content, Payload::as_str)))
    }

    fn evaluate(&self, _: &Ledger) -> Option<Finding> {
        self.finding()
    }

    /// Shows the rule that is nearer to firing.
    fn gauges(&self, _: &Ledger) -> Vec<Gauge> {
        let (steps, errors) =
            (self.rule.gauge(&self.history.latest()), self.rule.error_gauge(&self.history.latest_failing()));
        vec![if errors.left() < steps.left() { errors } else { steps }]
    }

    /// Warns when the next step could be the last. The reason is worded for the model, which can still change course.
    fn warning(&self) -> Option<Finding> {
        let (stretch, failing) = (self.history.latest(), self.history.latest_failing());
        let (steps, errors) = (self.rule.gauge(&stretch), self.rule.error_gauge(&failing));
        if stretch.returns() >= RETURNS - 1 && steps.left() <= 1.0 {
            Some(warning(steps, "repeating earlier steps", &stretch))
        } else {
            (errors.left() <= 1.0).then(|| warning(errors, "getting the same errors again", &failing))
        }
    }

    fn save(&self) -> Json {
        json::write(&self.history)
    }

    fn load(&mut self, state: &Json) -> Result<()> {
        let history: History = json::read(state)?;
        validate::require(history.is_bounded(), "seen", "holds more than a loop condition ever keeps")?;
        self.history = history;
        Ok(())
    }
}
