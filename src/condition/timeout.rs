use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Resource};
use crate::{Outcome, Result};

/// Interrupts the run after `seconds`, counted from its start. Time spent paused is free.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Timeout {
    /// How long the run may take.
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub seconds: f64,
}

impl Timeout {
    fn gauge(&self, run: &Ledger) -> Gauge {
        Gauge::of(Resource::Seconds, self.seconds, run.elapsed)
    }
}

impl Rule for Timeout {
    fn validate(&self) -> Result<()> {
        validate::at_least("seconds", self.seconds, 0.0)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for Timeout {
    fn describe(&self) -> String {
        format!("At most {}", amount(self.seconds, "seconds"))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        let gauge = self.gauge(run);
        gauge.is_spent().then(|| gauge.finding(Outcome::Limit, &format!("Timed out after {}", gauge.amount())))
    }

    fn deadline(&self, _: &Ledger) -> Option<f64> {
        Some(self.seconds)
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        vec![self.gauge(run)]
    }
}
