//! Tables of prices, and what usage costs by them.

use serde::{Deserialize, Serialize};

use crate::json::{FromJson, ToJson};
use crate::text::Number;
use crate::{Error, Result, Table, Usage};

/// Prices by the name of a model.
pub type Prices = Table<Price>;

/// What a million tokens cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS, schemars::JsonSchema))]
#[cfg_attr(feature = "shapes", ts(optional_fields), schemars(deny_unknown_fields))]
#[serde(rename_all = "camelCase")]
pub struct Price {
    /// A million input tokens.
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub input: f64,
    /// A million output tokens.
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub output: f64,
    /// A million input tokens from the provider's cache. Defaults to `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub cached_input: Option<f64>,
    /// A million input tokens that are written to the cache. Defaults to 1.25 times `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub cache_write: Option<f64>,
    /// A million input tokens that are written to the cache for an hour. Defaults to twice `input`.
    #[serde(rename = "cacheWrite1h", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub cache_write_1h: Option<f64>,
    /// A million input tokens of audio. Without it, the cost of usage that has any is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub audio_input: Option<f64>,
    /// A million output tokens of audio. Without it, the cost of usage that has any is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub audio_output: Option<f64>,
    /// One web search. Without it, the cost of usage that has any is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 0)))]
    pub web_search: Option<f64>,
}

impl Price {
    /// Each key with its price, or its default.
    fn rates(&self) -> [(&'static str, Option<f64>); 8] {
        [
            ("input", Some(self.input)),
            ("output", Some(self.output)),
            ("cachedInput", self.cached_input.or(Some(self.input))),
            ("cacheWrite", self.cache_write.or(Some((1.25 * self.input).min(f64::MAX)))),
            ("cacheWrite1h", self.cache_write_1h.or(Some((2.0 * self.input).min(f64::MAX)))),
            ("audioInput", self.audio_input),
            ("audioOutput", self.audio_output),
            ("webSearch", self.web_search),
        ]
    }

    /// What `usage` costs, or the key of a price that it needs and that is missing.
    pub(crate) fn of(&self, usage: &Usage) -> Result<f64, &'static str> {
        let [cached, written, written_1h, audio_in, audio_out, searches] = usage.parts().map(|part| part.unwrap_or(0));
        let cached = cached.min(usage.input_tokens);
        let written = written.max(written_1h);
        let plain_input = usage.input_tokens.saturating_sub(cached + written + audio_in);
        let plain_output = usage.output_tokens.saturating_sub(audio_out);
        let searches = searches.saturating_mul(1_000_000);
        let counts =
            [plain_input, plain_output, cached, written - written_1h, written_1h, audio_in, audio_out, searches];
        let mut millionths = 0.0;
        for ((key, rate), count) in self.rates().into_iter().zip(counts) {
            if count > 0 {
                millionths += count as f64 * rate.ok_or(key)?;
            }
        }
        Ok((millionths / 1e6).min(f64::MAX))
    }
}

impl Prices {
    pub(crate) fn validate(&self) -> Result<()> {
        for (model, price) in &self.0 {
            for (key, rate) in price.rates() {
                if let Some(rate) = rate.filter(|rate| !(0.0..=f64::MAX).contains(rate)) {
                    return Err(Error::invalid(format!("must be 0 or more, not {}", Number(rate))).at(key).at(model));
                }
            }
        }
        Ok(())
    }

    /// The price of a model. An entry also serves its dated releases, and a router's or a cloud's name for it.
    pub(crate) fn find(&self, model: &str) -> Option<&Price> {
        let longest = || {
            let matches = self.0.iter().filter(|(name, _)| is_name_for(model, name));
            matches.max_by_key(|(name, _)| name.len()).map(|(_, price)| price)
        };
        self.get(model).or_else(longest)
    }
}

/// Whether `model` is `name` with a vendor before it, as `openai/` or `us.anthropic.`, or with a release after it, as
/// `-2026-01-31`, `@20260131` or `-v1:0`.
fn is_name_for(model: &str, name: &str) -> bool {
    let (model, name) = (model.as_bytes(), name.as_bytes());
    let is_start = |start: usize| match model.get(..start) {
        Some([] | [.., b'/']) => true,
        Some([.., letter, b'.']) => letter.is_ascii_alphabetic(),
        _ => false,
    };
    (0..model.len()).any(|start| {
        is_start(start) && model.get(start..).and_then(|rest| rest.strip_prefix(name)).is_some_and(is_release)
    })
}

fn is_release(suffix: &[u8]) -> bool {
    match suffix {
        [] => true,
        [rest @ .., b'-', b'v', b'0'..=b'9', b':', b'0'..=b'9'] => is_release(rest),
        // A date has at least four digits, which tells `gpt-4-0613` from another model such as `claude-sonnet-4-5`.
        [b'-' | b'@', date @ ..] => {
            date.iter().take_while(|byte| byte.is_ascii_digit()).count() >= 4
                && date.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-')
        }
        _ => false,
    }
}
