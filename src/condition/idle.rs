use serde::{Deserialize, Serialize};

use super::leaf::amount;
use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::Ledger;
use crate::{Outcome, Result};

/// Interrupts the run when no delta or message has come for `seconds`. Its clock is paused while tool calls are open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Idle {
    /// The longest silence allowed.
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub seconds: f64,
}

impl Rule for Idle {
    fn validate(&self) -> Result<()> {
        validate::at_least("seconds", self.seconds, 0.0)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Idle {
    fn gauge(&self, silence: f64) -> Gauge {
        Gauge { limit: self.seconds, observed: silence, unit: "seconds", resource: None }
    }
}

impl Leaf for Idle {
    fn describe(&self) -> String {
        format!("Silent for {}", amount(self.seconds, "seconds"))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        self.deadline(run).filter(|deadline| run.elapsed >= *deadline).map(|deadline| {
            let gauge = self.gauge(self.seconds + (run.elapsed - deadline));
            gauge.finding(Outcome::Stuck, &format!("Nothing arrived for {}", gauge.amount()))
        })
    }

    fn deadline(&self, run: &Ledger) -> Option<f64> {
        (!run.is_waiting()).then_some(run.quiet_since + self.seconds)
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        vec![self.gauge(if run.is_waiting() { 0.0 } else { run.elapsed - run.quiet_since })]
    }
}
