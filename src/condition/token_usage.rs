use serde::{Deserialize, Serialize};

use super::{Finding, Gauge, Leaf, Rule, validate};
use crate::Result;
use crate::json::{FromJson, ToJson};
use crate::ledger::{Ledger, Resource};
use crate::text::join;

/// Stops once any of its limits on tokens is reached, in mid-stream if need be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
#[cfg_attr(feature = "shapes", schemars(extend("anyOf" = [
    { "required": ["maxTotalTokens"], "properties": { "maxTotalTokens": { "type": "integer" } } },
    { "required": ["maxInputTokens"], "properties": { "maxInputTokens": { "type": "integer" } } },
    { "required": ["maxOutputTokens"], "properties": { "maxOutputTokens": { "type": "integer" } } },
])))]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    /// Input and output together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_total_tokens: Option<u64>,
    /// Tokens sent. Every call sends the conversation again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_input_tokens: Option<u64>,
    /// Tokens generated, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
}

impl TokenUsage {
    /// A limit on input and output together.
    pub fn total(max: u64) -> Self {
        Self { max_total_tokens: Some(max), ..Self::default() }
    }

    /// The total, input and output gauges, where there is a limit.
    fn limits(&self, run: &Ledger) -> [Option<Gauge>; 3] {
        let spent = run.spent();
        let gauge = |resource, max: Option<u64>| Some(Gauge::of(resource, max? as f64, spent.in_terms_of(resource)));
        [
            gauge(Resource::Tokens, self.max_total_tokens),
            gauge(Resource::InputTokens, self.max_input_tokens),
            gauge(Resource::OutputTokens, self.max_output_tokens),
        ]
    }
}

impl Rule for TokenUsage {
    fn validate(&self) -> Result<()> {
        let cause = "is required, unless there is maxInputTokens or maxOutputTokens";
        validate::require(*self != Self::default(), "maxTotalTokens", cause)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for TokenUsage {
    fn describe(&self) -> String {
        let amounts: Vec<_> = self.gauges(&Ledger::default()).into_iter().map(Gauge::amount).collect();
        format!("At most {}", join(&amounts, ", "))
    }

    fn evaluate(&self, run: &Ledger) -> Option<Finding> {
        for gauge in &self.limits(run) {
            if let Some(gauge) = gauge
                && gauge.is_spent()
            {
                return Some(gauge.reached());
            }
        }
        None
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        self.limits(run).into_iter().flatten().collect()
    }
}
