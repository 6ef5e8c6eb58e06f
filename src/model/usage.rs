//! What a model call, or a whole run, has spent.

use serde::{Deserialize, Serialize};

use crate::json::{FromJson, MAX_INTEGER, ToJson};

/// Tokens and money spent, by one call or by a whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// All tokens sent, cached ones included.
    pub input_tokens: u64,
    /// All tokens generated, reasoning included.
    pub output_tokens: u64,
    /// The input tokens that came from the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
    /// The input tokens that were written to the provider's cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of the cache writes that is kept for an hour.
    #[serde(rename = "cacheWrite1hTokens", skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u64>,
    /// The input tokens that were audio.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audio_input_tokens: Option<u64>,
    /// The output tokens that were audio.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audio_output_tokens: Option<u64>,
    /// The web searches that the provider ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_searches: Option<u64>,
    /// Money, in the currency of your cost limit. A total adds up the parts whose cost was stated or could be priced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The model, by which a cost limit looks up prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Who served the call, where that affects the price. A total has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The provider's service tier, where that affects the price. A total has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<String>,
    /// Worked out from the text, not reported by the provider. A total is estimated if any part is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "shapes", ts(as = "Option<bool>", optional))]
    pub estimated: bool,
}

impl Usage {
    /// Usage as a provider reported it.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Input and output together.
    pub fn total_tokens(&self) -> u64 {
        add(self.input_tokens, self.output_tokens)
    }

    /// The optional counts, in the order of their declaration.
    pub(crate) fn parts(&self) -> [Option<u64>; 6] {
        [
            self.cached_input_tokens,
            self.cache_write_tokens,
            self.cache_write_1h_tokens,
            self.audio_input_tokens,
            self.audio_output_tokens,
            self.web_searches,
        ]
    }

    pub(crate) fn parts_mut(&mut self) -> [&mut Option<u64>; 6] {
        [
            &mut self.cached_input_tokens,
            &mut self.cache_write_tokens,
            &mut self.cache_write_1h_tokens,
            &mut self.audio_input_tokens,
            &mut self.audio_output_tokens,
            &mut self.web_searches,
        ]
    }

    /// Whether there is nothing in it to pay for.
    pub(crate) fn is_nothing(&self) -> bool {
        self.total_tokens() == 0 && self.web_searches.unwrap_or(0) == 0
    }

    /// Takes back what [`Usage::add`] added.
    pub(crate) fn subtract(&mut self, other: &Usage) {
        self.input_tokens = self.input_tokens.saturating_sub(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_sub(other.output_tokens);
        for (total, part) in self.parts_mut().iter_mut().zip(&other.parts()) {
            if let (Some(left), Some(part @ 1..)) = (**total, *part) {
                **total = (left > part).then(|| left - part);
            }
        }
        self.cost = self.cost.map(|cost| (cost - other.cost.unwrap_or(0.0)).max(0.0));
        self.estimated &= self.total_tokens() > 0;
    }

    /// Adds `other` to this total, which names no model.
    pub(crate) fn add(&mut self, other: &Usage) {
        self.input_tokens = add(self.input_tokens, other.input_tokens);
        self.output_tokens = add(self.output_tokens, other.output_tokens);
        for (index, (total, part)) in self.parts_mut().iter_mut().zip(&other.parts()).enumerate() {
            // Only the cached input is kept when it is zero.
            if let Some(part) = part.filter(|part| *part > 0 || index == 0) {
                **total = Some(add(total.unwrap_or(0), part));
            }
        }
        if let Some(cost) = other.cost {
            self.cost = Some((self.cost.unwrap_or(0.0) + cost).min(f64::MAX));
        }
        self.estimated |= other.estimated;
    }
}

/// Adds counts, stopping at the largest that JSON holds exactly.
pub(crate) fn add(a: u64, b: u64) -> u64 {
    a.saturating_add(b).min(MAX_INTEGER)
}
