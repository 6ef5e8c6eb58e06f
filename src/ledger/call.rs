//! One model call, from its reservation to its charge.

use serde::{Deserialize, Serialize};

use super::{Spend, Stream, Tally};
use crate::Usage;
use crate::json::{FromJson, ToJson};

/// What a call costs: a fixed part, and a part for each token of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
pub struct Quote {
    /// With no output.
    pub input: f64,
    /// For each token of output.
    pub rate: f64,
}

#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct Call {
    pub id: u64,
    pub stream: Stream,
    /// The input that was expected, overlaid with whatever the provider has reported since.
    pub known: Usage,
    /// The host's own estimate of the prompt, from which the source's next input is worked out.
    pub prompt_tokens: u64,
    /// What the input costs, if there is a price.
    pub input_cost: Option<f64>,
    /// What a call has lately cost, for one that has no price and is aborted before the provider states its cost.
    pub usual_cost: Option<f64>,
    pub hold: Spend,
    /// Something has been streamed or reported, so the provider will bill it.
    pub has_begun: bool,
    /// The cap that was sent, and the place of the limit that set it among those that admitted the call.
    pub cap: Option<u64>,
    pub capped_by: Option<u32>,
    /// The host is asking its budgets for a larger hold.
    pub is_extending: bool,
    /// The run was in a loop when it began, and its model has been warned.
    pub warns: bool,
    /// What it was charged when it was aborted, if it was.
    pub abort_charge: Option<Usage>,
}

impl Call {
    pub fn quote(&self) -> Option<Quote> {
        Some(Quote { input: self.input_cost?, rate: self.stream.rate })
    }

    pub fn set_quote(&mut self, quote: Option<Quote>) {
        self.input_cost = quote.map(|quote| quote.input);
        self.stream.rate = quote.unwrap_or_default().rate;
    }

    /// What it has cost, by the best figures that there are, if it has generated at least `output` tokens.
    pub fn usage(&self, output: u64) -> Usage {
        let output_tokens = self.stream.tokens().max(self.known.output_tokens).max(output);
        let priced = self.input_cost.map(|input| (input + output_tokens as f64 * self.stream.rate).min(f64::MAX));
        Usage { output_tokens, cost: self.known.cost.or(priced), estimated: true, ..self.known.clone() }
    }

    /// What it is charged if it never finishes.
    pub fn usage_if_aborted(&self) -> Usage {
        let usage = self.usage(0);
        Usage { cost: usage.cost.or(self.usual_cost), ..usage }
    }

    pub fn tally(&self) -> Tally {
        let output = self.stream.tokens().max(self.known.output_tokens) as f64;
        let input = Spend { input: self.known.input_tokens as f64, output: 0.0, cost: self.input_cost.unwrap_or(0.0) };
        let mut pending =
            if self.has_begun { input + Spend::output(output, self.stream.rate) } else { Spend::default() };
        pending.cost = self.known.cost.unwrap_or(pending.cost);
        Tally { pending, held: self.hold - pending }
    }
}
