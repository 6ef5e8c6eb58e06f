use serde::{Deserialize, Serialize};

use super::{Finding, Gauge, Leaf, Outlook, Rule, validate};
use crate::Result;
use crate::model::usage::add;
use crate::monitor::Ledger;

/// Stops once any of its limits on tokens is reached, in mid-stream if need be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        let (input, output) = (run.usage.input_tokens, run.output_tokens());
        [
            self.max_total_tokens.map(|max| Gauge::count(max, add(input, output), "tokens")),
            self.max_input_tokens.map(|max| Gauge::count(max, input, "input tokens")),
            self.max_output_tokens.map(|max| Gauge::count(max, output, "output tokens")),
        ]
    }
}

impl Rule for TokenUsage {
    fn validate(&self) -> Result<()> {
        let cause = "is required, unless there is maxInputTokens or maxOutputTokens";
        validate::require(*self != Self::default(), "maxTotalTokens", cause)
    }

    fn arm(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for TokenUsage {
    fn describe(&self) -> String {
        let amounts: Vec<_> = self.gauges(&Ledger::default()).into_iter().map(Gauge::amount).collect();
        format!("At most {}", amounts.join(", "))
    }

    fn judge(&self, run: &Ledger) -> Option<Finding> {
        self.limits(run).into_iter().flatten().find(|gauge| gauge.is_spent()).map(Gauge::reached)
    }

    fn gauges(&self, run: &Ledger) -> Vec<Gauge> {
        self.limits(run).into_iter().flatten().collect()
    }

    fn outlook(&self, run: &Ledger) -> Outlook {
        let [total, input, output] = self.limits(run);
        let (sent, generated) = run.pace.two_calls();
        let short = |gauge: Option<Gauge>, needed: f64| gauge.is_some_and(|gauge| gauge.left() < needed);
        let room = |gauge: Option<Gauge>| gauge.map_or(0.0, |gauge| run.room_for_answer(gauge.limit));
        Outlook {
            last_call: short(total, sent + generated + room(total))
                || short(input, sent)
                || short(output, generated + room(output)),
            max_output_tokens: [total, output].into_iter().flatten().map(|gauge| gauge.left() as u64).min(),
            warning: run.unmetered_warning(),
        }
    }
}
