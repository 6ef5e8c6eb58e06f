use serde::{Deserialize, Serialize};

use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Prices, Resource};
use crate::text::Number;
use crate::{Outcome, Result, Table};

/// Stops once `max` has been spent. Usage that states no cost and has no price stops the run with an error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Cost {
    /// The amount, in the currency of the costs and prices.
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub max: f64,
    /// Prices by model, for usage that states no cost. `name` also prices a dated release, as `name-2026-01-31`.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    #[cfg_attr(feature = "shapes", schemars(with = "std::collections::BTreeMap<String, crate::Price>"))]
    pub prices: Prices,
}

impl Cost {
    fn gauge(&self, run: &Ledger) -> Gauge {
        Gauge::of(Resource::Cost, self.max, run.spent().cost)
    }
}

impl Rule for Cost {
    fn validate(&self) -> Result<()> {
        validate::at_least("max", self.max, 0.0)?;
        self.prices.validate().map_err(|error| error.at("prices"))
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for Cost {
    fn describe(&self) -> String {
        format!("A cost of at most {}", Number(self.max))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        if let Some(why) = &run.live.unknown_cost {
            return Some(Finding::fault(&format!("The cost limit cannot be kept: {why}")));
        }
        let gauge = self.gauge(run);
        let reason = || format!("Reached the cost limit of {}", Number(self.max));
        gauge.standing(run)?.is_spent().then(|| gauge.finding(Outcome::Limit, &reason()))
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        vec![self.gauge(run)]
    }

    fn prices(&self) -> Option<&Prices> {
        Some(&self.prices)
    }
}
